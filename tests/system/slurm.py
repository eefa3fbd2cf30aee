"""A real Slurm of two nodes on loopback, in a scratch folder. Its GPUs are empty files."""

import os
import secrets
import subprocess

from plane import eventually, unused_ports

NODES = ["left", "right"]


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": os.environ["PATH"], "SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = []

    def configure(self):
        folder, (controller, *ports) = self.folder, unused_ports(1 + len(NODES))
        settings = {
            "ClusterName": "tests",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmctldPort": controller,
            "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
            "SlurmUser": folder.owner(),
            "SlurmdUser": folder.owner(),
            # A requeued job waits until its old credential has expired.
            "AuthInfo": f"socket={folder}/munge,cred_expire=5",
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
            "StateSaveLocation": folder,
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "%n.pid",
            "SlurmdSpoolDir": folder / "%n.spool",
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/pgid",
            "SelectType": "select/cons_tres",
            "GresTypes": "gpu",
        }
        lines = [f"{name}={value}" for name, value in settings.items()]
        for name, port in zip(NODES, ports, strict=True):
            lines.append(f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=32 Gres=gpu:8")
        lines.append(f"PartitionName=all Nodes={','.join(NODES)} Default=YES")
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/device[0-7]\n")
        for index in range(8):
            (folder / f"device{index}").touch()
        (folder / "key").touch(mode=0o600)
        (folder / "key").write_text(secrets.token_hex())

    def start(self):
        self.configure()
        files = {"key-file": "key", "socket": "munge", "pid-file": "munged.pid", "seed-file": "munged.state"}
        self.spawn(
            "munged", "--foreground", "--force", *(f"--{flag}={self.folder / name}" for flag, name in files.items())
        )
        eventually((self.folder / "munge").exists)
        self.spawn("slurmctld", "-D")
        for name in NODES:
            self.spawn("slurmd", "-D", "-N", name)
        eventually(lambda: self.run("sinfo", "--noheader", "--format=%D %T") == f"{len(NODES)} idle")

    def stop(self):
        self.attempt("scancel", "--me")
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()

    def spawn(self, *words):
        with (self.folder / f"{words[0]}.log").open("a") as log:
            self.daemons.append(subprocess.Popen(words, env=self.environment, stdout=log, stderr=log))

    def attempt(self, *words, text=None):
        return subprocess.run(words, cwd=self.folder, env=self.environment, input=text, capture_output=True, text=True)

    def run(self, *words, text=None):
        done = self.attempt(*words, text=text)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def states(self, name):
        """The last states of a job, or of all runs of an array, once nothing of it is left to run."""

        def ended():
            return not self.run("squeue", "--noheader", f"--name={name}")

        eventually(ended, patience=300)
        return sorted(self.run("squeue", "--noheader", f"--name={name}", "--states=all", "--format=%T").split())
