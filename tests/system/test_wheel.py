"""pip gives a command and a Python package that work in a new environment, away from the repository."""

import json
import os
import subprocess
import sys

import pytest

JOB = 'param n = 1\njob "a" { accelerator = "h100", chips = n, image = "a", privileged = n == 2 }'
USE = f"""
import json, pickle, warnings
import accelc

job = {JOB!r}
seen = {{"yaml": accelc.build(text=job, params={{"n": 8}}, namespace="ml"), "plan": accelc.plan("train.accel")}}
seen["clean"] = accelc.lint(text=seen["yaml"])
with warnings.catch_warnings(record=True) as caught:
    accelc.build(text=job, params={{"n": 2}})
seen["warned"] = [each.category.__name__ for each in caught]
try:
    accelc.lint(text=seen["yaml"].replace("gpu: 8", "gpu: 999"))
except accelc.AccelcError as error:
    seen["refused"] = [pickle.loads(pickle.dumps(error)).diagnostics, str(error)]
seen["keys"] = [list(shape.__annotations__) for shape in (accelc.Workload, accelc.Estimate, accelc.Diagnostic)]
print(json.dumps(seen))
"""


def wheel(root, folder):
    subprocess.run(["maturin", "build", "--profile=ci", "--out", folder], cwd=root, check=True)
    return next(folder.glob("*.whl"))


def git_url(root, folder):
    subprocess.run(["git", "clone", "--quiet", root, folder / "clone"], check=True)
    return f"git+{(folder / 'clone').as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_pip_install(source, root, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env/bin"
    # Unoptimized, and with the dependencies that other installations have built, this takes much less time.
    quickly = {"MATURIN_PEP517_ARGS": "--profile=dev", "CARGO_TARGET_DIR": str(root / "target/install")}
    subprocess.run(
        [programs / "pip", "install", "--quiet", source(root, tmp_path)], env=os.environ | quickly, check=True
    )
    (empty := tmp_path / "empty").mkdir()

    def run(*words):
        return subprocess.check_output(words, cwd=empty, env={}, text=True)

    run(programs / "accelc", "init")
    assert "google.com/tpu: 4" in run(programs / "accelc", "build")
    seen = json.loads(run(programs / "python", "-c", USE))
    assert "nvidia.com/gpu: 8" in seen["yaml"] and "namespace: ml" in seen["yaml"]
    assert (seen["clean"], seen["warned"]) == ([], ["AccelcWarning"])
    (diagnostic, *_), message = seen["refused"]
    assert diagnostic["rule"] == "chip-count" and message.startswith("<stdin>:")
    workload = seen["plan"]["workloads"][0]
    assert seen["keys"] == [list(workload), list(workload["estimate"]), list(diagnostic)]
