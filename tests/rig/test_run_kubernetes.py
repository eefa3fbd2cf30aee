"""`run` and its companions, through the real kubectl and API server."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from harness.processes import eventually
from stand_ins.desk import Desk
from stand_ins.kubelet import Conditions

KINDS = "jobs,pods,configmaps,services,deployments,secrets,jobsets,trainjobs,trainingruntimes"
HOLD = 'command = "python without_framework.py hold save=2"'


def job(fields, size="nodes = 2, chips_per_node = 1", name="train", keyword="job"):
    start = 'accelerator = "h100", network = "tcp", image = "example.com/rig/all:1"\n  code { from = "." }'
    return f'{keyword} "{name}" {{\n  {start}\n  {size}\n  {fields}\n}}\n'


class Team:
    def __init__(self, cluster, binary, folder, namespace):
        self.cluster, self.binary, self.folder, self.namespace = cluster, binary, folder, namespace

    def kubectl(self, words, text=None):
        return self.cluster.plane.kubectl(f"-n {self.namespace} {words}", text)

    def objects(self):
        return sorted(self.kubectl(f"get {KINDS} -o name").split())

    def desk(self, user, token=None):
        """A user who may do all within the namespace, and nothing outside it."""
        config = self.folder / f"{user}.json"
        self.cluster.plane.write_config(config, token or f"{self.cluster.plane.api.token}-{user}")
        settings = json.loads(config.read_text())
        settings["contexts"][0]["context"]["namespace"] = self.namespace
        config.write_text(json.dumps(settings))
        self.kubectl(f"create rolebinding {user} --clusterrole=cluster-admin --user={user}")
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder.parent), "KUBECONFIG": str(config), "USER": "me"}
        return Desk(self.binary, self.folder / user, env)

    def admin(self):
        return self.desk("admin", self.cluster.plane.api.token)


@pytest.fixture
def team(cluster, binary, place, request):
    name = re.sub(r"\W", "-", request.node.name)
    folder = place / "work" / (name[5:35] + name[35:][-10:])
    with cluster.namespace(Conditions(folder)) as namespace:
        yield Team(cluster, binary, folder, namespace)


@pytest.fixture
def desk(team):
    return team.desk("first-user")


def test_from_a_folder_to_a_finished_job(desk, team):
    desk.write(job('command = "torchrun with_torch.py"'))
    done = desk.call("run")
    assert "[node 0] RIG rank 0/2 sum 3" in done.stdout and "[node 1] RIG rank 1/2 sum 3" in done.stdout
    assert f"on context tests, namespace {team.namespace}" in done.stderr and "\x1b" not in done.stderr
    assert re.search(r"succeeded after \d.*, for about \$\d", done.stderr), done.stderr
    ((name, run),) = desk.runs().items()
    assert run.items() >= {"job": "train", "owner": "first-user", "cluster": "tests", "state": "succeeded"}.items()
    assert "RIG rank 1/2 sum 3 GIR" in desk.call("logs", "train", "--rank", "1").stdout.splitlines()
    assert desk.why(name, 0) == []
    # Without accelc, the job's other objects go with it too.
    team.kubectl(f"delete job {name}")
    eventually(lambda: not team.objects())


@pytest.mark.parametrize("kind", ["Pod", "JobSet", "PyTorchJob", "TrainJob", "VolcanoJob", "MPIJob", "RayJob"])
def test_every_kind_runs_and_is_removed(desk, team, kind):
    size = "chips = 1" if kind in ("Pod", "RayJob") else "nodes = 2, chips_per_node = 1"
    desk.write(job(f'kind = "{kind}", command = "python without_framework.py"', size))
    assert "RIG rank 0 done GIR" in desk.call("run").stdout
    desk.call("cancel", "train")
    eventually(lambda: not team.objects())
    assert desk.runs() == {}


def test_words_stay_text_and_a_log_cannot_drive_the_terminal(desk):
    desk.write("import sys\nprint(sys.argv[1:])\nprint('\\x1b]0;title\\x07\\x1b[2Jplain\\x07\\x9b')", "echo.py")
    desk.write(job('command = "python echo.py"', "chips = 1"))
    words = ["$(ACCEL_PORT)", "`id`; 'x' \"y\"", "$$", "--lr", "a\nb"]
    assert desk.call("run", "--", *words).stdout == f"{words}\nplain\\u{{7}}\\u{{9b}}\n"


def test_arrays_and_pipelines_mark_their_lines(desk):
    desk.write(job('array = 3, array_limit = 2, command = "python without_framework.py"', "chips = 1"))
    assert sorted(desk.call("run").stdout.splitlines()) == [f"[run {n}] RIG rank {n} done GIR" for n in range(3)]
    desk.write(
        job(
            'role "first" { command = "echo one" }\n  role "second" { command = "echo two", after = "first" }',
            "chips = 1",
        )
    )
    assert desk.call("run").stdout == "[first 0] one\n[second 0] two\n"
    assert desk.call("logs", "train", "--role", "second", "--rank", "0").stdout == "two\n"


def test_a_restart_is_followed(desk):
    desk.write(job('retries = 1, command = "python without_framework.py fail-once=1"'))
    assert "[node 1] RIG rank 1 done GIR" in desk.call("run").stdout


def test_a_failure_is_explained_at_the_line_to_change(desk):
    program = (
        "import os, time\nif os.environ['ACCEL_NODE_RANK'] == '1':\n"
        "    raise RuntimeError('CUDA out of ' + 'memory. Tried to allocate 2.00 GiB')\n"
        "print('DistBackendError: remote process exited or there was a network error', flush=True)\ntime.sleep(20)"
    )
    desk.write(program, "fit.py")
    training = 'training {\n    model = "llama-3.2-1b", sequence = 2048, zero = 3\n    micro_batch = 4\n  }'
    desk.write(job(f'command = "python fit.py"\n  {training}'))
    said = desk.call("run", status=3).stderr
    assert "a chip ran out of memory" in said and "node 1 ended with status 1" in said
    (found,) = desk.why("train", 1)
    assert (found["file"], found["line"], found["related"][0]["file"]) == ("a.accel", 8, "node 1")
    assert "`micro_batch = 2`" in found["help"]


def test_an_unknown_failure_shows_the_last_lines_without_secrets(desk):
    desk.write("print('HF_TOKEN=hf_' + 'a' * 34)\nraise ValueError('no such split')", "fit.py")
    desk.write(job('command = "python fit.py"', "chips = 1"))
    said = desk.call("run", status=3).stderr
    assert "knows no cause: ValueError: no such split" in said and "HF_TOKEN=***" in said and "aaaa" not in said


def test_sockets_are_found_while_it_runs(desk):
    desk.write(job('script = "echo NCCL INFO Using network Socket; sleep 2"'))
    assert desk.call("run").stderr.count("over TCP sockets") == 1
    assert [found["severity"] for found in desk.why("train", 0)] == ["warning"]


def test_pending_is_explained_against_the_nodes_or_without_them(desk, team):
    desk.write(job(HOLD, "chips = 1").replace('"h100"', '"a100-80gb"'))
    name = desk.submit()
    eventually(lambda: "didn't match" in (desk.runs()[name]["reason"] or ""))
    assert desk.runs()[name]["state"] == "queued"
    said = [found["message"] for found in desk.why(name, 0)]
    assert "no node has the labels" in said[0] and "may not list the nodes" in said[1]
    admin = team.admin()
    for other_name in (name, f"job/{name}", team.kubectl("get pods -o name").strip()):
        (found,) = admin.why(other_name, 1)
        assert "would stay Pending: pool `h100`" in found["message"]


def test_a_missing_image_is_explained_while_it_waits(desk):
    desk.write(job(HOLD, "chips = 1").replace("rig/all", "rig/none"))
    with desk.start("run") as run:
        run.expect("the node cannot pull the image")
        assert "a.accel:2:" in run.text() and "is starting: ErrImagePull" in run.text()


def test_ctrl_c_only_stops_watching_and_cancel_gives_the_grace(desk, team):
    desk.write(job(HOLD))
    with desk.start("run") as run:
        run.expect("rank 1 holds")
        run.expect("rank 0 holds")
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.wait() == 130 and "accelc cancel train-" in run.text()
    (name,) = desk.runs()
    assert desk.runs()[name]["state"] == "running"
    with desk.start("logs", "--follow", "train") as logs:
        logs.expect("rank 1 holds")
        desk.call("cancel", "train")
        assert logs.wait() == 0 and "was cancelled" in logs.text()
    eventually(lambda: not team.objects())
    assert sum(log.read_text().count("saved") for log in team.folder.glob("*.log")) == 2
    assert "there is no run" in desk.call("cancel", name, status=1).stderr


def test_replace_cancels_only_ones_own_runs_and_only_once_accepted(desk, team):
    other = team.desk("second-user")
    for one in (desk, other):
        one.write(job(HOLD, "chips = 1"))
    theirs, first = other.submit(), desk.submit()
    second = desk.call("run", "--detach")
    assert f"accelc cancel {first}" in second.stderr and theirs not in second.stderr
    team.kubectl("create quota few --hard=count/jobs.batch=3")
    eventually(lambda: '"used"' in team.kubectl("get quota few -o json"))
    before = team.objects()
    assert "ResourceQuota `few`" in desk.call("run", "--replace", status=4).stderr
    assert [name for name in team.objects() if not name.startswith("pod/")] == [
        name for name in before if not name.startswith("pod/")
    ]
    team.kubectl("delete quota few")
    third = desk.submit("--replace")
    assert set(desk.runs()) == {third} and set(desk.runs("--all")) == {third, theirs}
    assert "is second-user's" in desk.call("cancel", theirs, status=1).stderr
    desk.call("cancel", "--force", theirs)
    assert other.runs() == {}


def test_a_workload_that_run_did_not_make_is_left_alone(desk, team):
    desk.write(job(HOLD, "chips = 1"))
    team.kubectl("apply -f -", desk.call("build").stdout)
    desk.call("cancel", "train", status=1)
    assert "was not made by" in desk.call("cancel", "job/train", status=1).stderr
    desk.await_output("job/train", "rank 0 holds")
    assert desk.runs() == {}


def test_shared_objects_go_with_the_last_run_but_never_a_claim(desk, team):
    claim = 'spec = { accessModes = ["ReadWriteMany"], resources = { requests = { storage = "1Gi" } } }'
    objects = (
        f'objects = [{{ apiVersion = "v1", kind = "PersistentVolumeClaim", '
        f'metadata = {{ name = "data" }}, {claim} }},\n'
        '{ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "settings" }, data = { a = "b" } }]'
    )
    desk.write(job(f"{HOLD}\n  {objects}", "chips = 1"))
    first, second = desk.submit(), desk.submit()
    desk.call("cancel", first)
    eventually(lambda: not any(first in name for name in team.objects()))
    assert "configmap/settings" in team.objects()
    desk.call("cancel", second)
    eventually(lambda: not team.objects())
    assert team.kubectl("get pvc -o name").split() == ["persistentvolumeclaim/data"]


@pytest.mark.parametrize("size", ["chips = 1", "nodes = 2, chips_per_node = 1"])
def test_a_service_is_applied_under_its_name_for_its_owner(desk, team, size):
    text = job('command = "python -m http.server 8000", port = 8000, health = "/"', size, "chat", "service")
    desk.write(text)
    assert "chat is ready at http://chat" in desk.call("run").stderr
    desk.call("run", "--detach")
    assert list(desk.runs()) == ["chat"]
    other = team.desk("second-user")
    other.write(text)
    assert "is first-user's" in other.call("run", status=4).stderr
    desk.call("cancel", "chat")
    eventually(lambda: not team.objects())


def ask_router(team):
    """The text of an answer, or None while the router has no replica to send it to."""
    pods = json.loads(team.kubectl("get pods -l accelc/service=chat -o json"))["items"]
    body = json.dumps({"model": "Qwen/Qwen3-4B", "prompt": "hello", "max_tokens": 4}).encode()
    for pod in pods:
        address = f"http://{pod['status'].get('podIP', '127.0.0.1')}:8000/v1/completions"
        request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), opener.open(request, timeout=20) as answer:
            return json.load(answer)["choices"][0]["text"]
    return None


@pytest.mark.parametrize(("engine", "nodes"), [("vllm", 1), ("sglang", 2)])
def test_a_request_passes_the_real_router_and_prefill_and_then_decode(engine, nodes, desk, team):
    text = f'''service "chat" {{
      engine = "{engine}", model = "qwen3-4b", accelerator = "h100", network = "tcp", grace = 1s
      nodes = {nodes}, chips_per_node = 1
      %s
    }}'''
    desk.write(text % "prefill { nodes = 1, replicas = 2 }")
    assert "chat is ready at http://chat." in desk.call("run").stderr
    assert re.fullmatch(r"hello, prefill on chat-prefill-\S+, decode on chat-decode-\S+", ask_router(team) or "")
    account = f"--as=system:serviceaccount:{team.namespace}:chat-router"
    assert "secrets" not in team.kubectl(f"auth can-i --list {account}")

    # Without `prefill` the router spreads whole requests, and the two sides give their chips back.
    desk.write(text % "router {}")
    assert "chat-prefill is no longer a part of it" in desk.call("run").stderr
    eventually(lambda: (ask_router(team) or "").startswith("hello, engine on chat-engine-"), 120)
    assert list(desk.runs()) == ["chat"]
    desk.call("cancel", "chat")
    eventually(lambda: not team.objects() and not team.kubectl("get roles,leaderworkersets -o name"))


def test_a_schedule_is_applied_once(desk, team):
    desk.write(job(f'{HOLD}, schedule = "0 3 1 1 *"', "chips = 1"))
    for _ in range(2):
        assert "runs on its schedule" in desk.call("run").stderr
    assert team.kubectl("get cronjobs -o name").split() == ["cronjob.batch/train"]
    assert "0 3 1 1 *" in desk.runs()["train"]["reason"]


def test_several_workloads_need_a_yes(desk, team):
    desk.write(job('command = "echo a"', "chips = 1", "a") + job('command = "false"', "chips = 2", "b"))
    assert "2 workloads with 3 chips" in desk.call("run", status=1).stderr
    assert b"nothing was submitted" in desk.at_terminal("run", typed="n\n") and team.objects() == []
    assert "[a node 0] a" in desk.call("run", "--yes", status=3).stdout


def test_a_terminal_gets_one_line_that_changes(desk):
    desk.write(job('script = "echo first; sleep 3; echo last"', "chips = 1"))
    shown = desk.at_terminal("run").decode()
    assert re.search(r"\[\ds\] train-\w+ is running", shown)
    left = [re.sub(r"\x1b\[[0-9;?]*\w", "", line.split("\x1b[2K")[-1]) for line in shown.split("\r\n")]
    assert left[-4:-2] == ["first", "last"] and "succeeded" in left[-2] and "is running" not in "".join(left)


def test_what_is_missing_or_refused_is_named_and_leaves_nothing(desk, team):
    desk.write(job(HOLD))
    assert "log in again" in team.desk("expired", "no-such-token").call("status", status=4).stderr
    assert "no context to use" in desk.call("run", "--context", "elsewhere", status=4).stderr
    assert "forbidden" in desk.call("run", "--namespace", "kube-system", status=4).stderr
    desk.write(job(f'{HOLD}, kind = "MSJob", framework = "mindspore"'))
    definition = team.kubectl("get crd msjobs.mindspore.gitee.com -o json")
    team.kubectl("delete crd msjobs.mindspore.gitee.com")
    desk.env["HOME"] = str(desk.programs)
    try:
        assert "its operator is not installed" in desk.call("run", status=4).stderr
    finally:
        team.kubectl("create -f -", re.sub(r'"resourceVersion": "\d+",', "", definition))
    assert team.objects() == []
    desk.env["PATH"] = "/nonexistent"
    assert "`kubectl` is not installed" in desk.call("run", status=4).stderr


def test_a_quota_on_pods_is_explained(desk, team):
    team.kubectl("create quota gpus --hard=requests.nvidia.com/gpu=1")
    eventually(lambda: '"used"' in team.kubectl("get quota gpus -o json"))
    desk.write(job(HOLD, "chips = 2"))
    with desk.start("run") as run:
        run.expect("ResourceQuota `gpus` has no room")


def test_an_answer_that_is_lost_submits_nothing_twice(desk, team):
    lose = 'real "$@" >/dev/null; echo "read: connection reset by peer" >&2; exit 1'
    desk.wrap("kubectl", f'if [[ " $* " == *" create "* ]]; then {lose}; fi; real "$@"')
    desk.write(job('command = "true"'))
    desk.call("run")
    assert len(team.kubectl("get jobs -o name").split()) == 1


def test_the_server_dies_in_a_submit_and_in_a_watch(desk, team):
    plane, flag = team.cluster.plane, desk.programs / "created"
    desk.wrap("kubectl", f'real "$@" || exit; [[ " $* " != *" create "* ]] || ! mkdir {flag} 2>/dev/null || sleep 2')
    desk.write(
        "import os, time\nfor n in range(9999):\n    print(n, flush=True)\n    time.sleep(0.1)\n"
        "    if os.path.exists('/shared/end'): break",
        "count.py",
    )
    desk.write(job('command = "python count.py"', "chips = 1"))
    with desk.start("run") as run:
        eventually(flag.exists)
        plane.kill_server()
        time.sleep(3)
        plane.start_server()
        run.expect("\n10\n")
        plane.kill_server()
        run.expect("the connection is broken")
        plane.start_server()
        (team.folder / "shared/end").touch()
        assert run.wait() == 0, run.text()
        numbers = [line for line in run.text().splitlines() if line.isdigit()]
    (log,) = team.folder.glob("*.log")
    assert numbers == log.read_text().split() and len(desk.runs()) == 1


def test_the_calls_of_a_watch_do_not_grow_with_the_pods(desk):
    calls = desk.programs / "calls"
    desk.wrap("kubectl", f'echo "$*" >>{calls}; real "$@"')
    desk.write(job('array = 12, command = "sleep 4"', "chips = 1"))
    desk.call("run")
    assert "pod/" not in calls.read_text() and "--selector=accelc/run" in calls.read_text()


def test_init_writes_a_cluster_on_which_the_first_job_runs(team):
    admin = team.admin()
    admin.call("init", "--context", "tests")
    assert re.search(r'accelerator += "h100"\n +nodes += 8', (admin.folder / "cluster.accel").read_text())
    first = admin.folder / "train.accel"
    first.write_text(re.sub(r'"python:.*"', '"example.com/rig/all:1"', first.read_text()))
    assert "[node 1] rank 1 of 2 has joined" in admin.call("run", "--deny-warnings").stdout


def test_the_python_package_runs_lists_and_cancels(desk):
    desk.write(job(HOLD))
    program = f"""
import json, accelc, accelc._command
accelc._command.binary = lambda: {desk.command[0]!r}
(name,) = accelc.run("a.accel", args=["--flag"])
(run,) = accelc.status("train")
accelc.cancel(name)
print(json.dumps([run["name"] == name, list(run) == list(accelc.Run.__annotations__)]))
"""
    env = desk.env | {"PYTHONPATH": str(Path(__file__).parents[2] / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=desk.folder, env=env)) == [
        True,
        True,
    ]
    eventually(lambda: desk.runs() == {})
