"""pip gives a command and a Python package that work in a new environment, away from the repository."""

import json
import subprocess
import sys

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
try:
    accelc.run("train.accel")
except accelc.ClusterError as error:
    seen["without_kubectl"] = str(error)
seen["keys"] = [list(shape.__annotations__) for shape in (accelc.Workload, accelc.Estimate, accelc.Diagnostic)]
print(json.dumps(seen))
"""


def test_pip_install(root, quick_build, tmp_path):
    """The wheel is made from a git URL, so this also shows that a clone has all that a build needs."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env/bin"
    subprocess.run(["git", "clone", "--quiet", root, tmp_path / "clone"], check=True)
    command = [programs / "pip", "wheel", "--quiet", f"git+{(tmp_path / 'clone').as_uri()}"]
    subprocess.run(command, cwd=tmp_path, env=quick_build | {"MATURIN_PEP517_ARGS": "--profile=dev"}, check=True)
    subprocess.run([programs / "pip", "install", "--quiet", next(tmp_path.glob("*.whl"))], check=True)
    (empty := tmp_path / "empty").mkdir()

    def run(*words):
        return subprocess.check_output(words, cwd=empty, env={"PATH": str(empty)}, text=True)

    run(programs / "accelc", "init")
    assert "kind: Job" in run(programs / "accelc", "build")
    seen = json.loads(run(programs / "python", "-c", USE))
    assert "nvidia.com/gpu: 8" in seen["yaml"] and "namespace: ml" in seen["yaml"]
    assert (seen["clean"], seen["warned"]) == ([], ["AccelcWarning"])
    (diagnostic, *_), message = seen["refused"]
    assert diagnostic["rule"] == "chip-count" and message.startswith("<stdin>:")
    assert "install kubectl" in seen["without_kubectl"]
    workload = seen["plan"]["workloads"][0]
    assert seen["keys"] == [list(workload), list(workload["estimate"]), list(diagnostic)]
