"""All that accelc emits passes a real API server's strict validation, and reads back as written."""

import json
import random
import shlex
import subprocess
from itertools import product

from harness.plane import control_plane
from harness.processes import eventually


def test_examples(accelc, accepted, root, tmp_path):
    accelc("build", root / "examples", "-o", "out")
    files = sorted((tmp_path / "out").rglob("*.yaml"))
    assert accepted("".join(file.read_text() for file in files)) > len(files)


def test_every_chip_with_every_kind(accepted, exported):
    assert accepted(exported("every_chip_with_every_kind", "ACCELC_MATRIX")) > 200


def test_whatever_builds_with_a_patch(accepted, exported):
    assert accepted(exported("lint_finds_nothing_in_the_output", "ACCELC_PATCHED")) > 200


def test_every_device_plugin_and_queue(accelc, accepted, root):
    assert accepted(accelc("infra", root / "tests/infra.accel", "--cluster", "lab")) > 25


def literal(text):
    return '"' + "".join(f"\\u{{{ord(character):x}}}" for character in text) + '"'


def test_any_text_reads_back(accelc, plane, exported):
    texts = {f"k{index}": text for index, text in enumerate(json.loads(exported("awkward_texts", "ACCELC_TEXTS")))}

    def entries(prefix):
        return "\n".join(f'"{prefix}{key}" = {literal(text)}' for key, text in texts.items())

    source = f"""job "a" {{
      accelerator = "cpu", image = "a", args = [{", ".join(map(literal, texts.values()))}]
      annotations = {{ {entries("")} }}, env = {{ {entries("")} }}, files = {{ {entries("/")} }}
    }}"""
    files, job = plane.apply(accelc("build", "-", text=source), dry_run="server")
    container = job["spec"]["template"]["spec"]["containers"][0]
    assert files["data"] == texts
    assert job["spec"]["template"]["metadata"]["annotations"] == texts
    # The kubelet reads `$$` as one `$`.
    assert [word.replace("$$", "$") for word in container["args"]] == list(texts.values())
    variables = {variable["name"]: variable.get("value", "").replace("$$", "$") for variable in container["env"]}
    assert {key: variables[key] for key in texts} == texts


def test_every_machine_with_every_kind(accelc, accepted):
    kinds = ["Job", "JobSet", "PyTorchJob", "TrainJob", "VolcanoJob", "RayJob", "MPIJob"]
    ways = [f'job "{{}}" extends "t" {{{{ kind = "{kind}", {{}} }}}}' for kind in kinds]
    ways += ['job "{}" extends "t" {{ schedule = "@daily", {} }}', 'service "{}" extends "t" {{ {} }}']
    machines = json.loads(accelc("machines", "--json"))
    by_fabric = {(machine["fabric"], machine["accelerator"]): machine for machine in machines if machine["fabric"]}
    hardware = [f'machine_type = "{machine["name"]}", nodes = 2' for machine in by_fabric.values()]
    hardware += ['accelerator = "h100", nodes = 2, allocation = "dra", platform = "gke", queue = "q"']
    lines = [way.format(f"w{index}", fields) for index, (way, fields) in enumerate(product(ways, hardware))]
    source = "\n".join(['template "t" { image = "example.com/a:1", command = "run" }', *lines])
    assert accepted(accelc("build", "-", text=source)) > len(lines)


def test_a_schedule_builds_exactly_if_the_server_takes_it(binary, plane):
    items = ["*", "?", "0", "5", "07", "7", "+5", "60", "SUN", "sat", "JAN", "L", "", "1-5", "5-1", "SAT-SUN", "1-2-3"]
    steps = ["", "", "", "/5", "/0", "/", "/90", ",1"]
    choices = random.Random(0)
    for _ in range(150):
        fields = ["*"] * 5
        fields[choices.randrange(5)] = choices.choice(items) + choices.choice(steps)
        schedule = " ".join(fields)
        source = f'job "a" {{ accelerator = "cpu", image = "a", schedule = "{schedule}" }}'
        built = subprocess.run([binary, "build", "-"], input=source, capture_output=True, text=True)
        command = ["create", "cronjob", "a", "--image=a", f"--schedule={schedule}", "--dry-run=server"]
        assert (built.returncode == 0) == (plane.attempt(shlex.join(command)).returncode == 0), schedule


def test_the_claim_of_a_bucket_binds(accelc, schemas, tmp_path):
    source = """job "a" {
      accelerator = "l4", image = "a", namespace = "default"
      mount "/data" { bucket = "s3://ml.data/text", read_only = true }
    }"""
    with control_plane(tmp_path, schemas, "persistentvolume-binder-controller") as plane:
        plane.apply(accelc("build", "-", text=source))
        assert eventually(lambda: plane.kubectl("get pvc --output=jsonpath={..phase}") == "Bound")
