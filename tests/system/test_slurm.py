"""MPI tasks, arrays and jobs that resume, on a real Slurm."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.processes import eventually
from harness.slurm import Site, slurm_cluster

SITE = """cluster "hpc" {
  scheduler = "slurm", mpi = "pmi2"
  pool "gpu" { accelerator = "a100-80gb", nodes = 2, cpu = 32 }
}
template "t" { accelerator = "a100-80gb" }
"""
JOBS = {
    # The first attempt saves when it is told to stop, and exits with 0.
    "resumes": """resume = true, timeout = 5s, grace = 50s, script = '''
        if [ -e saved ]; then echo continued >>resumes.log; exit 0; fi
        trap 'touch saved; echo saved >>resumes.log; exit 0' TERM
        sleep 600 & wait
        '''""",
    "fails": "resume = true, retries = 1, script = 'echo tried >>fails.log; exit 3'",
    "ranks": """framework = "mpi", nodes = 2, chips_per_node = 2
        script = 'echo "$PMI_RANK/$PMI_SIZE on $ACCEL_NODE_RANK" >>ranks.log'""",
    # Run 1 fails once, and run 2 always.
    "runs": """array = 4, retries = 1, script = '''
        echo "$ACCEL_ARRAY_INDEX $PET_MASTER_PORT $SLURMD_NODENAME" >>runs.log
        sleep 2
        [ "$ACCEL_ARRAY_INDEX" != 2 ]
        [ "$ACCEL_ARRAY_INDEX" != 1 ] || [ "$(grep -c '^1 ' runs.log)" = 2 ]
        '''""",
}


def submit(slurm, binary, name, fields, *flags):
    source = f'{SITE}job "{name}" extends "t" {{ {fields}\n}}'
    slurm.run("sbatch", *flags, text=subprocess.check_output([binary, "build", "-"], input=source, text=True))


def with_late_watcher(folder):
    """The flags for a job whose overlapping steps reach Slurm late, as on a busy node."""
    folder.mkdir()
    delay = 'case " $* " in *" --overlap "*) sleep 3 ;; esac'
    (folder / "srun").write_text(f'#!/bin/sh\n{delay}\nexec {shutil.which("srun")} "$@"\n')
    (folder / "srun").chmod(0o755)
    return f"--chdir={folder}", f"--export=ALL,PATH={folder}:{os.environ['PATH']}"


@pytest.fixture(scope="module")
def slurm(binary, tmp_path_factory):
    """A cluster to which all jobs have been given, so that their waits overlap."""
    with slurm_cluster(tmp_path_factory.mktemp("slurm"), Site(gpus=8)) as slurm:
        for name, fields in JOBS.items():
            submit(slurm, binary, name, fields)
        submit(slurm, binary, "late", JOBS["resumes"], *with_late_watcher(slurm.folder / "late"))
        yield slurm


def log(slurm, name):
    return (slurm.folder / f"{name}.log").read_text().splitlines()


def test_each_chip_gets_a_rank(slurm):
    assert slurm.states("ranks") == ["COMPLETED"]
    assert sorted(log(slurm, "ranks")) == ["0/4 on 0", "1/4 on 0", "2/4 on 1", "3/4 on 1"]


def test_each_run_of_an_array_is_retried_alone(slurm):
    assert slurm.states("runs") == ["COMPLETED", "COMPLETED", "COMPLETED", "FAILED"]
    indexes, ports, nodes = zip(*(line.split() for line in log(slurm, "runs")), strict=True)
    assert sorted(indexes) == list("011223")
    assert len(set(ports)) == 4 > len(set(nodes))


def test_failures_use_up_the_retries_of_a_job_that_resumes(slurm):
    assert slurm.states("fails") == ["FAILED"]
    assert log(slurm, "fails") == ["tried", "tried"]


def test_a_program_that_saves_at_the_time_limit_is_continued(slurm):
    assert slurm.states("resumes") == ["COMPLETED"]
    assert log(slurm, "resumes") == ["saved", "continued"]


def test_it_is_continued_even_if_the_step_that_watches_for_the_signal_is_slow_to_start(slurm):
    assert slurm.states("late") == ["COMPLETED"]
    assert log(slurm, "late/resumes") == ["saved", "continued"]


def test_the_private_folder_ends_with_a_job_that_is_cancelled(slurm, binary):
    # With `retries`, the script itself removes nothing when it is cancelled.
    fields = """nodes = 2, chips_per_node = 1, retries = 1, training { model = "qwen3-0.6b" }
        script = 'echo "$ACCEL_CONFIG" >>cancelled.log; sleep 600'"""
    submit(slurm, binary, "cancelled", fields)
    eventually(lambda: (slurm.folder / "cancelled.log").exists() and len(log(slurm, "cancelled")) == 2)
    folder = Path(log(slurm, "cancelled")[0])
    assert (folder / "training.json").exists() and folder.stat().st_mode & 0o077 == 0
    slurm.run("scancel", "--name=cancelled")
    assert slurm.states("cancelled") == ["CANCELLED"]
    assert not folder.exists()
