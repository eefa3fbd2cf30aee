"""`lint` agrees with the real sbatch and srun: what they refuse is an error, and what they take is not."""

import json
import re
import subprocess

import pytest
from harness.slurm import Site, slurm_cluster

# A plugin or the site's own tables decide these, and so does the state of the cluster.
OF_THE_SITE = "allocation failure|Invalid (node name|license|qos)|Unable to allocate"
DIRECTIVES = """
--nodes=2|--nodes 2|-N2|-N 1-2|--nodes=two|--nodes=2.5|--nodes=$N|--nodes = 2|--node=2|--nodez=2|—nodes=2
nodes=2|--nodes
--ntasks=0|--ntasks=2|--ntasks-per-node=-1|--tasks-per-node=2|--ntasks_per_node=2|-c 4|-c x|--cpus=4|--cpus-per=4
--time=10|--time=1:30|--time=1-12|--time=1-00:00:00|--time=48:00:00|--time=2h|--time=1d|--time=1:2:3:4|--time=UNLIMITED
--mem=1G|--mem=1GB|--mem=1g|--mem=1Gi|--mem=1.5G|--mem=0|--mem=lots|--mem=1G --mem-per-cpu=1G|--tmp=x
--gpus=1|--gpus=a100:1|--gres=gpu:1|--gres=gpu:a100:1|--gpus-per-node=2|--gpus=1 --cpus-per-gpu=2 --cpus-per-task=2
--array=0-3|--array=0-7:2%2|--array=1,3|--exclusive|--exclusive=user|--exclusive=yes|--requeue|--no-requeue=1
--mail-type=END,FAIL|--mail-type=finish|--open-mode=append|--open-mode=x|--job-name="a b"|--job-name=a b|-J a # note
--cpu-bind=cores|--label|--mpi=pmix|--kill-on-bad-exit|--output=%x-%j.out|-o|-Y|--hold -N1|--signal=B:USR1@90
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm"), Site()) as slurm:
        yield slurm


def has_error(binary, script):
    done = subprocess.run([binary, "lint", "-", "--message-format=json"], input=script, capture_output=True, text=True)
    return any(json.loads(line)["severity"] == "error" for line in done.stderr.splitlines())


def test_directives_and_their_values(binary, slurm):
    differing = {}
    for words in DIRECTIVES.strip().replace("\n", "|").split("|"):
        script = f"#!/bin/bash\n#SBATCH {words}\nhostname\n"
        done = slurm.attempt("sbatch", "--test-only", text=script)
        is_refused = done.returncode != 0 and not re.search(OF_THE_SITE, done.stderr)
        if has_error(binary, script) != is_refused:
            differing[words] = done.stderr
    assert differing == {}


@pytest.mark.parametrize("program", ["sbatch", "srun"])
def test_every_option_that_the_program_lists_is_known(binary, slurm, program):
    listed = set(re.findall(r"^ +(?:-\w, )?(--[a-z][\w-]+)", slurm.run(program, "--help"), re.MULTILINE))
    assert len(listed) > 70
    unknown = []
    for option in sorted(listed):
        line = f"#SBATCH {option}=1\n" if program == "sbatch" else f"#SBATCH -N1\nsrun {option}=1 hostname\n"
        done = subprocess.run([binary, "lint", "-"], input=f"#!/bin/bash\n{line}", capture_output=True, text=True)
        # The help names a few options that the program itself has dropped.
        if "error[E205]" in done.stderr and "unrecognized" not in slurm.attempt(program, f"{option}=1", "-V").stderr:
            unknown.append(option)
    assert unknown == []
