"""A real Slurm in a scratch folder. Its GPUs are empty files."""

import contextlib
import os
import secrets
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .processes import daemon, eventually, output_of, unused_ports


@dataclass
class Node:
    name: str
    host: str = "localhost"
    address: str = "127.0.0.1"
    # The words before `slurmd`, which give the node namespaces of its own.
    wrapper: list[str] = field(default_factory=list)


@dataclass
class Site:
    nodes: list[Node] = field(default_factory=lambda: [Node("n1"), Node("n2")])
    gpus: int = 4
    partitions: list[str] = field(default_factory=lambda: ["PartitionName=gpu Nodes=n[1-2] Default=YES"])
    settings: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


class Slurm:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.folder = folder
        own = {"PATH": os.environ["PATH"], "HOME": str(folder), "SLURM_CONF": str(folder / "slurm.conf")}
        self.environment = own | environment

    def attempt(self, *words: str, text: str | None = None) -> subprocess.CompletedProcess[str]:
        return subprocess.run(words, cwd=self.folder, env=self.environment, input=text, capture_output=True, text=True)

    def run(self, *words: str, text: str | None = None) -> str:
        return output_of(self.attempt(*words, text=text)).strip()

    def states(self, name: str) -> list[str]:
        """The last states of a job, or of all runs of an array, once nothing of it is left to run."""
        eventually(lambda: not self.run("squeue", "--noheader", f"--name={name}"), 300)
        return sorted(self.run("squeue", "--noheader", f"--name={name}", "--states=all", "--format=%T").split())

    def printed_by(self, script: str) -> str:
        """Submits a batch script, waits for it, and gives what it printed."""
        for old in self.folder.glob("job-*.out"):
            old.unlink()
        self.run("sbatch", "--wait", "--output=job-%j.out", "--error=job.err", text=script)
        return "".join(path.read_text() for path in self.folder.glob("job-*.out"))


def configure(folder: Path, site: Site) -> None:
    controller, *ports = unused_ports(1 + len(site.nodes))
    settings = {
        "ClusterName": "tests",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "SlurmctldPort": str(controller),
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "SlurmUser": folder.owner(),
        "SlurmdUser": folder.owner(),
        # A requeued job waits until its old credential has expired.
        "AuthInfo": f"socket={folder}/munge,cred_expire=5",
        "SchedulerParameters": "sched_interval=1,bf_interval=1,batch_sched_delay=0",
        "StateSaveLocation": str(folder),
        "SlurmctldPidFile": f"{folder}/slurmctld.pid",
        "SlurmdPidFile": f"{folder}/%n.pid",
        "SlurmdSpoolDir": f"{folder}/%n.spool",
        "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/pgid",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "DefMemPerCPU": "1000",
        "ReturnToService": "2",
        "GresTypes": "gpu",
    } | site.settings
    lines = [f"{name}={value}" for name, value in settings.items() if value]
    lines.append(f"NodeName=DEFAULT CPUs=64 RealMemory=500000 Gres=gpu:a100:{site.gpus}")
    for node, port in zip(site.nodes, ports, strict=True):
        lines.append(f"NodeName={node.name} NodeHostname={node.host} NodeAddr={node.address} Port={port}")
    (folder / "slurm.conf").write_text("\n".join(lines + site.partitions) + "\n")
    (folder / "gres.conf").write_text(f"Name=gpu Type=a100 File={folder}/gpu[0-{site.gpus - 1}]\n")
    for index in range(site.gpus):
        (folder / f"gpu{index}").touch()
    (folder / "key").touch(mode=0o600)
    (folder / "key").write_text(secrets.token_hex())


@contextlib.contextmanager
def slurm_cluster(folder: Path, site: Site) -> Iterator[Slurm]:
    configure(folder, site)
    slurm = Slurm(folder, site.environment)
    files = {"key-file": "key", "socket": "munge", "pid-file": "munged.pid", "seed-file": "munged.state"}
    with contextlib.ExitStack() as stack:

        def start(*words: str) -> None:
            stack.enter_context(daemon(folder, *words, env=slurm.environment))

        start("munged", "--foreground", "--force", *(f"--{flag}={folder / name}" for flag, name in files.items()))
        eventually((folder / "munge").exists)
        start("slurmctld", "-D")
        for node in site.nodes:
            start(*node.wrapper, "slurmd", "-D", "-N", node.name)
        eventually(lambda: set(slurm.run("sinfo", "--Node", "--noheader", "--format=%T").split()) == {"idle"})
        stack.callback(slurm.attempt, "scancel", "--me")
        yield slurm
