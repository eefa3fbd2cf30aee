"""A real Slurm whose nodes each have a network and a host name, with a user who is not root, and a real sshd."""

import contextlib
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.processes import eventually
from harness.slurm import Node, Site, Slurm, slurm_cluster

from .machine import GATEWAY, QUIET, SYSTEM_USERS, USER, USER_ID, shell

# Only Slurm knows the names a1 and a2. A job in `urgent` preempts one in `spare`.
HOSTS = {"n1": "n1", "n2": "n2", "p1": "p1", "p2": "p2", "a1": "host-a1", "a2": "host-a2"}
ADDRESSES = {name: f"10.244.200.{index + 1}" for index, name in enumerate(HOSTS)}
PARTITIONS = [
    "PartitionName=gpu Nodes=n[1-2] Default=YES",
    "PartitionName=aliased Nodes=a[1-2] MaxTime=4:00:00",
    "PartitionName=spare Nodes=p[1-2] PriorityTier=1 GraceTime=20",
    "PartitionName=urgent Nodes=p[1-2] PriorityTier=2",
]
SETTINGS = {
    "SlurmctldHost": f"localhost({GATEWAY})",
    "CommunicationParameters": "",
    "ProctrackType": "proctrack/linuxproc",
    "PreemptType": "preempt/partition_prio",
    "PreemptMode": "REQUEUE",
    "MpiDefault": "none",
}
SSH_PORT = 2222


def node(name: str, tools: Path) -> Node:
    script = (
        f"mkdir tmp-{name}; hostname {HOSTS[name]}; ip link set lo up; "
        f"ip link add name eth0 type veth peer name {name} netns 1; "
        f"ip addr add {ADDRESSES[name]}/16 dev eth0; ip link set eth0 up; "
        f"nsenter -t 1 -n ip link set {name} master pods up; "
        f'mount -t overlay -o ro,lowerdir={tools}/layer/usr:/usr overlay /usr; exec "$@"'
    )
    return Node(name, HOSTS[name], ADDRESSES[name], ["unshare", "-num", "sh", "-ec", script, "node"])


def replace_system_files(folder: Path, home: Path) -> None:
    files = {
        "hosts": "127.0.0.1 localhost\n" + "".join(f"{ADDRESSES[name]} {host}\n" for name, host in HOSTS.items()),
        "resolv.conf": "nameserver 127.0.0.1\n",
        "passwd": f"{SYSTEM_USERS}{USER}:*:{USER_ID}:{USER_ID}::{home}:/bin/bash\n",
        "group": f"root:x:0:\n{USER}:x:{USER_ID}:\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
        shell(f"mount --bind {folder / name} /etc/{name}")
    shell("hostname localhost; mount -t tmpfs -o mode=755 tmpfs /run; mkdir /run/sshd")


class Hpc:
    def __init__(self, slurm: Slurm, tools: Path, home: Path) -> None:
        self.slurm, self.tools, self.home = slurm, tools, home
        self.environment = slurm.environment | {"HOME": str(home), "USER": USER}
        self.sshd: subprocess.Popen[bytes] | None = None

    def own_folder(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, USER_ID, USER_ID)
        return folder

    def as_user(self, *words: str | Path) -> list[str]:
        return ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups", *map(str, words)]

    def make_keys(self) -> Path:
        """Gives the configuration with which ssh reaches the host `login`."""
        folder = self.slurm.folder
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "identity"], check=True)
        self.own_folder(self.home)
        shutil.copy(folder / "identity.pub", self.home / "keys")
        lines = ["Host login", f"HostName {GATEWAY}", f"Port {SSH_PORT}", f"User {USER}", "LogLevel ERROR"]
        lines += [f"IdentityFile {folder}/identity", "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null"]
        (folder / "ssh_config").write_text("\n".join(lines) + "\n")
        return folder / "ssh_config"

    def start_sshd(self) -> None:
        """In a process namespace of its own, so that its sessions end with it."""
        layer = self.tools / "layer"
        options = {
            "ListenAddress": f"{GATEWAY}:{SSH_PORT}",
            "HostKey": layer / "etc/ssh/ssh_host_ed25519_key",
            "AuthorizedKeysFile": self.home / "keys",
            "StrictModes": "no",
            "PidFile": "none",
            "SetEnv": " ".join(f"{name}={value}" for name, value in self.slurm.environment.items() if name != "HOME"),
        }
        words = ["unshare", "--pid", "--fork", "--kill-child", f"{layer}/usr/sbin/sshd", "-De", "-f", "/dev/null"]
        words += [f"-o{name}={value}" for name, value in options.items()]
        env = os.environ | {"LD_LIBRARY_PATH": str(layer / "usr/lib/x86_64-linux-gnu")}
        with (self.slurm.folder / "sshd.log").open("a") as log:
            self.sshd = subprocess.Popen(words, env=env, stderr=log)
        eventually(self.is_listening)

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((GATEWAY, SSH_PORT)) == 0

    def kill_sshd(self) -> None:
        if self.sshd:
            self.sshd.kill()
            self.sshd.wait()
        eventually(lambda: not self.is_listening())

    def logins(self) -> int:
        return (self.slurm.folder / "sshd.log").read_text().count("Accepted publickey")


@contextlib.contextmanager
def hpc(folder: Path, tools: Path) -> Iterator[Hpc]:
    home = folder.parent / "home"
    replace_system_files(folder, home)
    environment = QUIET | {"PATH": f"{tools}/env/bin:/usr/sbin:/usr/bin:{tools}/apptainer/bin"}
    settings = SETTINGS | {"TmpFS": f"{folder}/tmp-%n", "AuthInfo": f"socket={folder}/munge,cred_expire=20"}
    site = Site([node(name, tools) for name in HOSTS], 16, PARTITIONS, settings, environment)
    with slurm_cluster(folder, site) as slurm:
        cluster = Hpc(slurm, tools, home)
        shell(f"mount --bind {cluster.make_keys()} /etc/ssh/ssh_config")
        cluster.start_sshd()
        yield cluster
