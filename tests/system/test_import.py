"""What `import` makes is stored by the real API server just as its input is."""

from pathlib import Path

import yaml

OF_EACH_REQUEST = ["uid", "creationTimestamp", "annotations", "managedFields"]


def stored(plane, text):
    objects = {}
    for one in plane.apply(text, dry_run="server"):
        own = one["metadata"].get("annotations", {})
        own.pop("kubectl.kubernetes.io/last-applied-configuration")
        metadata = {key: value for key, value in one["metadata"].items() if key not in OF_EACH_REQUEST}
        whole = yaml.safe_dump({**one, "metadata": metadata | {"annotations": own}})
        # A Job's id is also in its selector and in the labels of its pods.
        objects[one["kind"], metadata["name"]] = whole.replace(one["metadata"]["uid"], "")
    return objects


def test_whole_objects_stay_as_they_are(accelc, plane):
    working = yaml.safe_load_all(Path(__file__).with_name("working.yaml").read_text())
    text = yaml.safe_dump_all(one for one in working if one["kind"] != "StatefulSet")
    source = accelc("import", "-", text=text)
    assert stored(plane, accelc("build", "-", text=source)) == stored(plane, text)
