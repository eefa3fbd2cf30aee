"""accelc and the real scheduler are given the same pods and nodes, and must agree."""

import json
import random
import subprocess

import pytest
from harness.processes import eventually

CASES = 120
TEAM = {"key": "team", "value": "a", "effect": "NoSchedule"}


def node(name, labels, room, taints=()):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | {"kubernetes.io/hostname": name}},
        "spec": {"taints": list(taints)},
        "status": {"capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def random_node(draw, case, index):
    room = {
        "cpu": draw.choice(["4", "8", "16"]),
        "memory": draw.choice(["16Gi", "32Gi", "64Gi"]),
        "ephemeral-storage": draw.choice(["50Gi", "200Gi"]),
        "pods": draw.choice(["1", "2", "110"]),
        "nvidia.com/gpu": draw.choice(["2", "4"]),
    } | draw.choice([{}, {"rdma/hca": "1"}, {"rdma/hca": "2"}])
    labels = {"case": case, "zone": draw.choice("aab"), "nvidia.com/gpu.product": "NVIDIA-L4"}
    return node(f"{case}-{index}", labels, room, [TEAM] if draw.random() < 0.2 else [])


def random_job(draw, case):
    """The job's text, and its number of pods."""

    def size():
        return f"{draw.choice([4, 8, 12, 24])}Gi"

    pods = draw.choice([1, 1, 2, 3])
    choices = [
        f"cpu = {draw.choice([1, 3, 6])}",
        draw.choice([f"memory = {size()}", f"limits = {{ memory = {size()} }}"]),
        f"disk = {draw.choice([20, 100])}Gi",
        'resources = { "rdma/hca" = 1 }',
        "host_network = true, ports = [9000]",
        'tolerations = [{ key = "team", operator = "Exists" }]',
        f'patch = {{ container = {{ resources = {{ requests = {{ cpu = "{draw.choice([2, 7])}" }} }} }} }}',
        f'sidecar "s" {{ memory = {size()} }}',
        f'init "i" {{ memory = {size()}, cpu = {draw.choice([1, 6])} }}',
    ]
    fields = draw.sample(choices, draw.randint(1, 4))
    zone = draw.choice(["", "", ', zone = "a"'])
    fields.append(f'node_selector = {{ case = "{case}"{zone} }}')
    fields.append(f'accelerator = "l4", nodes = {pods}, chips_per_node = {draw.choice([1, 2])}')
    lines = "\n".join(fields)
    return f'job "{case}" {{ image = "a", namespace = "fit"\n{lines}\n}}', pods


def settled(plane, selection, expected):
    """Every pod, once the scheduler has placed it or given up on it."""

    def probe():
        pods = json.loads(plane.kubectl(f"get pods {selection} -o json"))["items"]
        is_decided = all(pod["spec"].get("nodeName") or pod["status"].get("conditions") for pod in pods)
        return len(pods) == expected and is_decided and pods

    return eventually(probe)


@pytest.fixture
def scratch(plane):
    """The control plane, whose nodes with the label `case` are removed afterwards."""
    yield plane
    plane.kubectl("delete nodes -l case --wait=false")


def test_random_pods_get_the_same_verdict(accelc, binary, scratch, tmp_path):
    draw = random.Random(1)
    verdicts, texts, sizes, nodes = {}, {}, {}, []
    for case in (f"c{number}" for number in range(CASES)):
        own = [random_node(draw, case, index) for index in range(draw.randint(1, 3))]
        texts[case], sizes[case] = random_job(draw, case)
        (tmp_path / "nodes.json").write_text(json.dumps({"items": own}))
        command = [binary, "check", "-", "--inventory", "nodes.json"]
        checked = subprocess.run(command, cwd=tmp_path, input=texts[case], text=True, capture_output=True)
        verdicts[case] = checked.returncode == 0
        nodes += own
    scratch.kubectl("create -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))
    # Without an inventory every job builds, also one that cannot be placed.
    scratch.apply(accelc("build", "-", "--platform", "generic", text="\n".join(texts.values())))

    pods = settled(scratch, "-n fit", sum(sizes.values()))
    pending = {pod["metadata"]["labels"]["job-name"] for pod in pods if not pod["spec"].get("nodeName")}
    assert [texts[case] for case, fits in verdicts.items() if fits == (case in pending)] == []
    assert CASES / 4 < len(pending) < CASES * 3 / 4


def test_jobs_of_one_name_get_a_slice_each(accelc, scratch):
    def host(index):
        labels = {
            "case": "slices",
            "cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice",
            "cloud.google.com/gke-tpu-topology": "4x4",
            "cloud.google.com/gke-nodepool": f"slice-{index % 3}",
        }
        return node(f"slice-{index % 3}-{index}", labels, {"google.com/tpu": "4", "pods": "110", "cpu": "8"})

    scratch.kubectl("create -f -", "\n".join(json.dumps(host(index)) for index in range(12)))
    job = 'job "mesh" { accelerator = "v6e-16", image = "a" }'
    scratch.apply("".join(accelc("build", "-", "-n", namespace, text=job) for namespace in ["one", "two", "three"]))

    def places():
        pods = settled(scratch, "-A -l job-name=mesh", 12)
        return all(pod["spec"].get("nodeName") for pod in pods) and pods

    pairs = {(pod["metadata"]["namespace"], pod["spec"]["nodeName"].split("-")[1]) for pod in eventually(places)}
    assert len(pairs) == len({slice_ for _, slice_ in pairs}) == 3
