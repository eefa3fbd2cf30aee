"""A real Apptainer on real Slurm, with an image that is made here from this machine's shell."""

import os
import re
import subprocess

import pytest
from stand_ins.desk import Desk

PROGRAM = 'echo "$ACCEL_NODE_RANK $WHOSE $(cat /etc/note /data/note /inside) $1"'
JOB = """cluster "hpc" {
  scheduler = "slurm", container = "%s"
  pool "cpu" { accelerator = "cpu", nodes = 2, queue = "gpu" }
}
job "train" {
  accelerator = "cpu", nodes = 2, image = "%s"
  env = { WHOSE = "the job's $HOME" }
  files = { "/etc/note" = "file " }
  mount "/data" { host = "%s" }
  code { from = "." }
  command = "sh program.sh"
}
"""


@pytest.fixture(scope="module")
def image(place, hpc):
    tree = place / "image"
    programs = ["/bin/sh", "/bin/cat", "/bin/sleep"]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    (tree / ".singularity.d/env").mkdir(parents=True)
    subprocess.run(["cp", "--parents", "--dereference", *programs, *set(libraries), tree], check=True)
    (tree / "inside").write_text("image")
    (tree / ".singularity.d/env/90-environment.sh").write_text("export WHOSE=image\n")
    subprocess.run(["apptainer", "build", place / "a.sif", tree], env=hpc.environment, check=True)
    yield place / "a.sif"
    subprocess.run(["rm", "-rf", hpc.home / ".accelc"], check=True)


def test_variables_files_mounts_and_words_reach_the_container(hpc, binary, place, image):
    folder, data = hpc.own_folder(place / "work/apptainer"), place / "data"
    os.mkdir(data)
    (data / "note").write_text("mount ")
    # Apptainer unpacks the image, since the machine may keep FUSE from a user who is not root.
    desk = Desk(binary, folder, hpc.environment | {"APPTAINER_UNSQUASH": "true"}, hpc.as_user())
    desk.write(JOB % ("apptainer", image, data))
    desk.write(PROGRAM, "program.sh")
    lines = sorted(line for line in desk.call("run", "--", "`id`").stdout.splitlines() if "the job's" in line)
    assert lines == [f"[node {rank}] {rank} the job's $HOME file mount image `id`" for rank in range(2)]
