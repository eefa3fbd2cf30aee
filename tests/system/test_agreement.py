"""`lint` has an error where the real API server refuses a manifest, and none where it takes one that could run."""

import copy
import json
import random
import subprocess
from pathlib import Path

import yaml
from harness.api import path
from harness.plane import plural_of
from harness.processes import Refused

WORKING = list(yaml.safe_load_all(Path(__file__).with_name("working.yaml").read_text()))
OTHER_TYPES = ["some text", 7, True, ["a"], {"a": "b"}]
OTHER_TEXTS = ["", "Not_valid!", "other", "a" * 300, "../up", "1x"]
OTHER_NUMBERS = [-1, 0, 70_000, 1.5, 2**40]
# The server takes these, and then the pod does not run.
BEYOND_THE_SERVER = ("no image name", "cannot pull the image", "cannot have 70000", "cannot have 4294967295")
# One run lists at most 1,000 findings.
FILES_OF_A_RUN = 200


def places(value, trail=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, part in parts:
        if (*trail, key) not in [("apiVersion",), ("kind",), ("metadata", "namespace")]:
            yield (*trail, key)
            yield from places(part, (*trail, key))


def spoilt(manifest, trail, way, choices):
    manifest = copy.deepcopy(manifest)
    holder = manifest
    for step in trail[:-1]:
        holder = holder[step]
    key, value = trail[-1], holder[trail[-1]]
    if way == "drop":
        del holder[key]
    elif way == "misspell" and isinstance(key, str):
        at = choices.randrange(len(key))
        holder[key[:at] + key[at] + key[at:]] = holder.pop(key)
    elif way == "type":
        holder[key] = choices.choice([other for other in OTHER_TYPES if type(other) is not type(value)])
    elif way == "value" and type(value) in (str, int):
        holder[key] = choices.choice(OTHER_TEXTS if isinstance(value, str) else OTHER_NUMBERS)
    else:
        return None
    return manifest


def refusal(plane, manifest):
    """Why the server refuses it, or the pods that a controller would make of it."""
    address = path(f"{manifest['apiVersion']}/{plural_of(manifest['kind'])}", "default")
    try:
        stored = plane.api.call("POST", f"{address}?dryRun=All&fieldValidation=Strict", manifest)
    except Refused as refused:
        return str(refused)
    spec = stored.get("spec", {})
    template = spec.get("jobTemplate", {}).get("spec", spec).get("template")
    return template and refusal(plane, {"apiVersion": "v1", "kind": "Pod", **template, "metadata": {"name": "a"}})


def errors_by_file(binary, folder, manifests):
    for index, manifest in enumerate(manifests):
        file = folder / str(index // FILES_OF_A_RUN) / str(index) / "a.yaml"
        file.parent.mkdir(parents=True)
        file.write_text(yaml.safe_dump(manifest))
    runs = [
        subprocess.run([binary, "lint", "--message-format=json"], cwd=part, capture_output=True, text=True)
        for part in folder.iterdir()
    ]
    assert all(run.returncode in (0, 1) for run in runs)
    found = [json.loads(line) for run in runs for line in run.stderr.splitlines()]
    return {int(Path(one["file"]).parent.name): one for one in found if one["severity"] == "error"}


def test_the_unspoilt_pass_both(binary, plane, tmp_path):
    assert not any(refusal(plane, manifest) for manifest in WORKING)
    assert errors_by_file(binary, tmp_path, WORKING) == {}


def test_each_field_spoilt_in_each_way(binary, plane, tmp_path):
    choices = random.Random(0)
    ways = ["drop", "misspell", "type", "value", "value", "value"]
    changes = [(manifest, trail, way) for manifest in WORKING for trail in places(manifest) for way in ways]
    made = [(f"{way} {trail}", spoilt(manifest, trail, way, choices)) for manifest, trail, way in changes]
    names, manifests = zip(*{json.dumps(one): (name, one) for name, one in made if one}.values(), strict=True)
    errors = errors_by_file(binary, tmp_path, manifests)
    refusals = {index: why for index, manifest in enumerate(manifests) if (why := refusal(plane, manifest))}
    missed = [f"{names[index]}: {why[-120:]}" for index, why in refusals.items() if index not in errors]
    false = [
        f"{names[index]}: {error['message']} ({error['rule']})"
        for index, error in errors.items()
        if index not in refusals and not any(words in error["message"] for words in BEYOND_THE_SERVER)
    ]
    print(f"Of {len(manifests)}, the server refuses {len(refusals)}, and lint misses {len(missed)}.", *missed, sep="\n")
    assert not false, "\n".join(false)
    assert len(missed) <= 0.05 * len(refusals)
