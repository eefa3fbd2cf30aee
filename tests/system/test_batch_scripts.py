"""Batch scripts pass shellcheck, with every container runtime."""

import subprocess

import pytest


@pytest.mark.parametrize("container", ["none", "apptainer", "pyxis"])
@pytest.mark.parametrize("way", ["chips = 16", "array = 3", "resume = true, timeout = 1h", 'framework = "mpi"'])
def test_shellcheck(accelc, container, way):
    source = f"""
    cluster "hpc" {{ scheduler = "slurm", container = "{container}", pool "p" {{ accelerator = "h100", nodes = 2 }} }}
    job "a" {{
      accelerator = "h100", {way}, cpu = 4, retries = 2, image = "example.com/a:1", workdir = "/tmp"
      setup = "module load cuda", script = 'echo "$1" `id`', args = ["it's", "$(WHO)"]
      env = {{ WHO = "rank $(ACCEL_NODE_RANK)" }}, files = {{ "/tmp/a b" = "one\\ntwo" }}
      mount "/data" {{ host = "/data" }}
    }}"""
    subprocess.run(["shellcheck", "-"], input=accelc("build", "-", text=source), text=True, check=True)
