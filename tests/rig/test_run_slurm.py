"""`run` and its companions on real Slurm without accounting, here and through a real sshd, and on this machine."""

import os
import re
import signal
import subprocess
import time

import pytest
from harness.processes import eventually
from stand_ins.desk import Desk

HOLD = 'command = "python without_framework.py hold save=2"'


def job(fields, size="nodes = 2, chips_per_node = 1", site='login = "login"', keyword="job"):
    pool = 'accelerator = "a100-80gb", nodes = 2, chips_per_node = 4, cpu = 8, memory = 16Gi, queue = "gpu", price = 90'
    return (
        f'cluster "hpc" {{\n  scheduler = "slurm"\n  {site}\n  pool "gpu" {{ {pool} }}\n}}\n'
        f'{keyword} "train" {{\n  accelerator = "a100-80gb"\n  code {{ from = "." }}\n  {size}\n  {fields}\n}}\n'
    )


@pytest.fixture
def desk(hpc, binary, place, request):
    """The laptop's user is root, and the cluster's is not."""
    folder = place / "work" / re.sub(r"\W", "-", "slurm" + request.node.name[4:40])
    desk = Desk(binary, folder, hpc.environment | {"HOME": f"{folder}-bin", "USER": "me"})
    profile = f'echo "Welcome"; export PATH={desk.programs}:{hpc.environment["PATH"]}\n'
    (hpc.home / ".bash_profile").write_text(profile)
    desk.programs.chmod(0o777)
    yield desk
    hpc.slurm.run("scancel", "--signal=KILL", "--partition=gpu", "--full")
    hpc.slurm.run("scancel", "--partition=gpu")
    eventually(lambda: not hpc.slurm.run("squeue", "--noheader", "--partition=gpu"))
    subprocess.run(["rm", "-rf", hpc.home / ".accelc"], check=True)


def queue(hpc):
    return hpc.slurm.run("squeue", "--noheader", "--partition=gpu", "--format=%i").split()


def test_from_a_folder_to_a_finished_job_with_one_login(desk, hpc):
    desk.write(job('command = "torchrun with_torch.py", install = "echo made >made.txt"'))
    calls, logins, start = desk.programs / "calls", hpc.logins(), time.monotonic()
    desk.wrap("squeue", f'echo >>{calls}; real "$@"')
    done = desk.call("run")
    assert hpc.logins() == logins + 1 and len(calls.read_text()) <= 3 + (time.monotonic() - start) / 3
    assert "[node 0] RIG rank 0/2 sum 3" in done.stdout and "[node 1] RIG rank 1/2 sum 3" in done.stdout
    assert (
        re.search(r"succeeded after \d.*, for about \$0\.\d*[1-9]|\$[1-9]", done.stderr)
        and "Welcome" not in done.stdout
    )
    ((name, run),) = desk.runs().items()
    assert run.items() >= {"job": "train", "owner": "researcher", "cluster": "hpc", "state": "succeeded"}.items()
    assert "RIG rank 1/2 sum 3 GIR" in desk.call("logs", "train", "--rank", "1").stdout.splitlines()
    assert "has ended already" in desk.call("cancel", name).stderr
    assert (hpc.home / ".accelc/runs" / name / "code/made.txt").read_text() == "made\n"


def test_without_a_login_the_commands_run_here(desk, hpc):
    here = Desk(desk.command[0], hpc.own_folder(desk.folder), hpc.environment, hpc.as_user())
    here.write(job('command = "python without_framework.py"', site='run_folder = "~/.accelc/other place"'))
    logins = hpc.logins()
    assert "[node 1] RIG rank 1 done" in here.call("run").stdout
    assert hpc.logins() == logins and (hpc.home / ".accelc/other place" / next(iter(here.runs()))).is_dir()


def test_words_stay_text(desk):
    desk.write("import sys\nprint(sys.argv[1:])", "echo.py")
    desk.write(job('command = "python echo.py"', "chips = 1"))
    words = ["$(ACCEL_PORT)", "`id`; 'x' \"y\" \\", "$HOME", "\n#SBATCH --hold", "%j"]
    assert f"{words}" in desk.call("run", "--", *words).stdout.splitlines()


def test_arrays_roles_and_retries(desk):
    desk.write(job('array = 3, command = "python without_framework.py"', "chips = 1"))
    lines = desk.call("run").stdout.splitlines()
    assert all(f"[run {n}] RIG rank {n} done GIR" in lines for n in range(3))
    desk.write(
        job(
            'role "lead" { script = "sleep 2; echo one" }\n  role "other" { script = "echo two; sleep 99" }',
            "chips = 1",
        )
    )
    lines = desk.call("run").stdout.splitlines()
    assert "[lead 0] one" in lines and "[other 0] two" in lines
    desk.write(job('retries = 1, script = "test -e tried || { touch tried; exit 1; }; echo again"', "chips = 1"))
    assert "again" in desk.call("run").stdout


@pytest.mark.parametrize(("first", "status"), [("true", 0), ("false", 3)])
def test_a_pipeline_leaves_nothing_in_the_queue(desk, hpc, first, status):
    desk.write(
        job(f'role "a" {{ command = "{first}" }}\n  role "b" {{ command = "echo later", after = "a" }}', "chips = 1")
    )
    assert ("[b 0] later" in desk.call("run", status=status).stdout) == (status == 0)
    assert queue(hpc) == []


def test_a_service_prints_its_address(desk, hpc):
    desk.write(
        job(
            'command = "python -m http.server 8123", port = 8123, health = "/", timeout = 1h',
            "chips = 1",
            keyword="service",
        )
    )
    assert re.search(r"is ready at http://10\.244\.200\.\d:8123", desk.call("run").stderr)
    desk.call("cancel", "train")
    eventually(lambda: not queue(hpc))


def test_a_failure_names_the_first_rank(desk):
    desk.write("import os, time\nif os.environ['ACCEL_NODE_RANK'] == '1': import peft\ntime.sleep(60)", "fit.py")
    desk.write(job('command = "python fit.py"'))
    assert "Python lacks the module 'peft'" in desk.call("run", status=3).stderr
    (found,) = desk.why("train", 1)
    assert found["file"] == "a.accel" and found["related"][0]["file"] == "node 1"


def test_cancel_gives_a_grace_longer_than_the_sites_and_then_ends_it(desk, hpc):
    desk.write(job('grace = 40s, timeout = 1h, command = "python without_framework.py hold save=35"', "chips = 1"))
    saver = desk.submit()
    desk.write(
        job('grace = 3s, timeout = 1h, retries = 2, command = "python without_framework.py hold save=999"', "chips = 1")
    )
    deaf = desk.submit()
    for name in (saver, deaf):
        desk.await_output(name, "rank 0 holds")
    desk.call("cancel", saver, deaf)
    eventually(lambda: not queue(hpc))
    assert "rank 0 saved" in desk.call("logs", saver).stdout
    assert [run["state"] for run in desk.runs().values()] == ["cancelled", "cancelled"]


def test_waiting_replacing_and_other_peoples_jobs(desk, hpc):
    theirs = hpc.slurm.run("sbatch", "--parsable", "--job-name=train", "--nodes=2", "--exclusive", "--wrap=sleep 600")
    desk.write(job(HOLD))
    first = desk.submit()
    eventually(lambda: "Resources" in desk.runs()[first]["reason"])
    assert [found["severity"] for found in desk.why(first, 0)] == ["note"]
    second = desk.submit("--replace")
    assert {name: run["state"] for name, run in desk.runs().items()} == {first: "cancelled", second: "queued"}
    assert "was not made by" in desk.call("cancel", theirs, status=1).stderr and theirs in queue(hpc)
    late = hpc.slurm.run("sbatch", "--parsable", "--partition=aliased", "--time=9:00:00", "--wrap=true")
    eventually(lambda: "PartitionTimeLimit" in hpc.slurm.run("squeue", f"--jobs={late}"))
    assert "more time than its partition" in desk.why(late, 1)[0]["message"]
    hpc.slurm.run("scancel", late)
    assert "there is no run" in desk.call("why", "987654", status=1).stderr


def test_a_refusal_leaves_nothing(desk, hpc):
    desk.write(job(HOLD).replace('queue = "gpu"', 'queue = "none"'))
    assert "nvalid partition" in desk.call("run", status=4).stderr
    assert list((hpc.home / ".accelc/runs").iterdir()) == [] and desk.runs() == {}
    assert "cannot log in" in desk.call("status", "--login", "stranger@login", status=4).stderr


def test_sshd_dies_in_a_submit_and_in_a_watch(desk, hpc):
    flag, end = desk.programs / "submitted", desk.programs / "end"
    desk.wrap("sbatch", f'real "$@" && touch {flag} && sleep 30')
    desk.write(
        job(f'script = "for ((n = 0; ; n++)); do echo $n; sleep 0.2; [ ! -e {end} ] || break; done"', "chips = 1")
    )
    with desk.start("run") as run:
        eventually(flag.exists)
        hpc.kill_sshd()
        hpc.start_sshd()
        run.expect("\n5\n")
        hpc.kill_sshd()
        run.expect("the connection is broken")
        hpc.start_sshd()
        assert len(queue(hpc)) == 1
        end.touch()
        assert run.wait() == 0, run.text()
        numbers = [line for line in run.text().splitlines() if line.isdigit()]
    (log,) = hpc.home.glob(".accelc/runs/*/node-0.log")
    assert numbers == log.read_text().split()


def test_init_writes_a_cluster_on_which_the_first_job_runs(desk):
    assert "taken for a100-40gb" in desk.call("init", "--login", "login").stderr
    assert re.search(r"max_time += 4h", (desk.folder / "cluster.accel").read_text())
    assert "[node 1] rank 1 of 2 has joined" in desk.call("run", "--deny-warnings").stdout


def test_a_rehearsal_runs_real_torchrun_and_ctrl_c_ends_it(desk):
    text = 'job "train" { accelerator = "h100", nodes = 8, network = "tcp", image = "a", code {}, command = "%s" }'
    desk.write(text % "torchrun with_torch.py")
    assert "[node 1] RIG rank 3/4 sum 10" in desk.call("run", "--local").stdout
    desk.write(text % "torchrun without_framework.py hold save=1 of-the-rehearsal")
    with desk.start("run", "--local") as run:
        eventually(lambda: run.text().count("holds") == 4)
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.wait() == 130 and run.text().count("saved") == 4
    assert subprocess.run(["pgrep", "-f", "of-the-rehearsal"]).returncode == 1
