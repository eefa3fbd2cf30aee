"""The rig's own machine: its network, its users, and the images that it can run."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

APP = Path(__file__).resolve().parents[1] / "app"
GATEWAY = "10.244.0.1"
USER = "researcher"
USER_ID = 1717
# They keep the frameworks from looking for chips and clouds, and let Ray start on a busy machine.
QUIET: dict[str, str] = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_raylet_start_wait_time_s": "180",
    "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "DS_ACCELERATOR": "cpu",
    "OMP_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}
SYSTEM_USERS = "root:x:0:0::/root:/bin/bash\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n"


@dataclass
class Image:
    prefix: Path
    layers: list[Path]
    files: dict[str, str]
    env: dict[str, str] = field(default_factory=dict)


def shell(line: str) -> None:
    subprocess.run(["sh", "-ec", line], check=True)


def make_bridge() -> None:
    # Without an address of its own a bridge borrows a pod's, and loses it when that pod ends.
    shell("ip link set lo up; ip link add name pods address 02:00:00:00:00:01 type bridge")
    shell(f"ip addr add {GATEWAY}/16 dev pods; ip link set pods up")


def images(tools: Path) -> dict[str, Image]:
    """By the last part of an image's name."""
    server = (tools / "layer/usr/share/openssh/sshd_config").read_text()
    client = (tools / "layer/etc/ssh/ssh_config").read_text()
    stock = {"/etc/ssh/sshd_config": server, "/etc/ssh/ssh_config": client}
    trusting = stock | {"/etc/ssh/ssh_config": "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n" + client}
    lax = trusting | {"/etc/ssh/sshd_config": "StrictModes no\n" + server}
    plain, linked = [tools / "layer"], [tools / "linked", tools / "layer"]
    engine = Image(tools / "env", plain, stock, {"PATH": f"/app/engines:{tools}/env/bin:/usr/bin"})
    router = Image(tools / "env", plain, stock)
    return {
        "vllm-openai": engine,
        "sglang": engine,
        "vllm-router": router,
        "sgl-model-gateway": router,
        "all": Image(tools / "env", plain, stock),
        "ray-2.60": Image(tools / "env", plain, stock, {"PYTHONPATH": str(tools / "env/ray-2.60")}),
        "ompi4": Image(tools / "ompi4", linked, lax),
        "ompi4-off-path": Image(tools / "ompi4", plain, lax),
        "ompi4-stock-ssh": Image(tools / "ompi4", linked, stock),
        "ompi4-stock-sshd": Image(tools / "ompi4", linked, trusting),
    }
