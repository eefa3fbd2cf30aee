"""A node list from a real API server, given back as `inventory`, yields jobs that a real scheduler places."""

import json

import pytest
from harness.processes import eventually

TPU = {"cloud.google.com/gke-tpu-accelerator": "tpu-v5-lite-podslice"}
NPU = {"accelerator": "huawei-Ascend910", "accelerator-type": "module-910b-8"}
# Each pool has a look-alike, on which a loose selector could land.
POOLS = {
    "h100": (2, "nvidia.com/gpu", 4, {"nvidia.com/gpu.product": "NVIDIA-H100-PCIe"}),
    "t4": (3, "nvidia.com/gpu", 8, {"nvidia.com/gpu.product": "Tesla-T4"}),
    "slice": (4, "google.com/tpu", 4, TPU | {"cloud.google.com/gke-tpu-topology": "4x4"}),
    "host": (4, "google.com/tpu", 4, TPU | {"cloud.google.com/gke-tpu-topology": "2x2"}),
    "b3": (2, "huawei.com/Ascend910", 8, NPU | {"node.kubernetes.io/npu.chip.name": "910B3"}),
    "b4": (2, "huawei.com/Ascend910", 8, NPU | {"node.kubernetes.io/npu.chip.name": "910B4"}),
    "gaudi": (1, "habana.ai/gaudi", 8, {}),
}
JOBS = """
cluster "found" { inventory = "nodes" }
template "t" { image = "a", namespace = "placed" }
job "h100" extends "t" { accelerator = "h100", chips = 8 }
job "slice" extends "t" { accelerator = "v5e-16" }
job "b3" extends "t" { accelerator = "910b3", chips = 16 }
job "gaudi" extends "t" { accelerator = "habana", chips = 2 }
"""


def node(name, resource, chips, labels):
    room = {"cpu": "64", "memory": "512Gi", "hugepages-2Mi": "100Gi", "pods": "110", resource: str(chips)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | {"kubernetes.io/hostname": name}},
        "spec": {"taints": [{"key": resource, "value": "present", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


@pytest.fixture(scope="module")
def fleet(plane):
    nodes = [node(f"{pool}-{index}", *shape) for pool, (count, *shape) in POOLS.items() for index in range(count)]
    plane.kubectl("create -f -", "\n".join(map(json.dumps, nodes)))
    return plane


def test_jobs_land_on_their_own_pools(accelc, fleet, tmp_path):
    def build(form):
        (tmp_path / "nodes").write_text(fleet.kubectl(f"get nodes,pods -A -o {form}"))
        return accelc("build", "-", text=JOBS)

    def hosts():
        pods = json.loads(fleet.kubectl("get pods -n placed -o json"))["items"]
        placed = [(pod["metadata"]["labels"]["job-name"], pod["spec"].get("nodeName")) for pod in pods]
        return len(placed) == 9 and all(host for _, host in placed) and placed

    manifests = build("json")
    assert build("yaml") == manifests
    fleet.apply(manifests)
    assert all(host.startswith(f"{job}-") for job, host in eventually(hosts))

    rows = json.loads(accelc("inventory", "-", "--json", text=fleet.kubectl("get nodes,pods -A -o json")))
    in_use = {row["model"]: (row["in_use"], row["total"]) for row in rows}
    assert [in_use[model] for model in ["h100-pcie", "t4", "tpu-v5e"]] == [(8, 8), (0, 24), (16, 32)]
