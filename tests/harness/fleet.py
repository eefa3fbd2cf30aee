"""Nodes that are shaped like real ones, from fleet.yaml and extra-pools.yaml."""

import math
from pathlib import Path

import yaml

from .api import Json

HERE = Path(__file__).resolve().parent
FLEET: dict[str, Json] = yaml.safe_load((HERE / "fleet.yaml").read_text())
EXTRA: dict[str, Json] = yaml.safe_load((HERE / "extra-pools.yaml").read_text())
NODE_POOL = "cloud.google.com/gke-nodepool"
DEVICE_CLASSES: dict[str, tuple[str, str]] = {
    "gpu.nvidia.com": ("gpu.nvidia.com", "gpu"),
    "mig.nvidia.com": ("gpu.nvidia.com", "mig"),
    "compute-domain-default-channel.nvidia.com": ("compute-domain.nvidia.com", "channel"),
}


def node(pool: str, index: int) -> Json:
    shape = (FLEET | EXTRA)[pool]
    name = f"{pool}-{index}"
    amounts = {"cpu": 96, "memory": "700Gi", "ephemeral-storage": "2000Gi", "pods": 110} | shape.get("has", {})
    room = {key: str(value) for key, value in amounts.items()}
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    labels |= {key: str(value) for key, value in shape.get("labels", {}).items()}
    if topology := labels.get("cloud.google.com/gke-tpu-topology"):  # each slice is a node pool
        hosts = math.prod(map(int, topology.split("x"))) // shape["has"]["google.com/tpu"]
        labels[NODE_POOL] = f"{pool}-slice-{index // hosts}"
    taints = [each if isinstance(each, dict) else {"key": each, "value": "present"} for each in shape.get("taints", [])]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": [taint | {"effect": "NoSchedule"} for taint in taints]},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def resource_slice(name: str, driver: str, kind: Json) -> Json:
    """What a node's driver would publish for dynamic resource allocation."""
    device = {
        "attributes": {key: {"string": value} for key, value in kind["attributes"].items()},
        "capacity": {key: {"value": value} for key, value in kind.get("capacity", {}).items()},
    }
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": f"{name}-{driver}"},
        "spec": {
            "driver": driver,
            "nodeName": name,
            "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": f"device-{index}"} | device for index in range(kind["count"])],
        },
    }


def objects_of(pool: str) -> list[Json]:
    shape = (FLEET | EXTRA)[pool]
    made: list[Json] = []
    for index in range(shape["count"]):
        made.append(node(pool, index))
        made += [resource_slice(f"{pool}-{index}", *each) for each in shape.get("devices", {}).items()]
    return made


def site() -> list[Json]:
    """The usual nodes, the classes of devices, and a namespace that enforces the restricted level of Pod Security."""
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    made: list[Json] = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "restricted", "labels": level}}]
    for name, (driver, kind) in DEVICE_CLASSES.items():
        test = f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'"
        head = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": name}}
        made.append(head | {"spec": {"selectors": [{"cel": {"expression": test}}]}})
    return made + [item for pool in FLEET for item in objects_of(pool)]
