"""Runs one case of tests/rig/cases, and holds what happened against its marks."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import yaml
from harness import api
from harness.api import Json
from harness.marks import Marks
from harness.plane import plural_of

from .kubelet import Conditions
from .kubernetes import Kubernetes
from .machine import APP
from .scope import ending
from .site import Hpc
from .store import name_of

ALIVE_ON_SLURM = {"PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "REQUEUED", "SIGNALING"}


def how_it_ended(item: Json) -> str | None:
    status = item.get("status", {})
    of_kind = status.get("phase") or status.get("jobDeploymentStatus") or status.get("state", {}).get("phase")
    word = (ending(item) or {}).get("type") or of_kind
    if word in ("Complete", "Completed", "Succeeded"):
        return "Complete"
    return f"Failed {status}" if word in ("Failed", "Terminated") else None


class Case(Marks):
    def __init__(self, path: Path, folder: Path) -> None:
        super().__init__(path, "#>")
        self.path, self.folder = path, folder
        self.deadline = time.monotonic() + float(self.first("limit", "300"))

    def build(self, accelc: Path) -> str:
        self.folder.mkdir()
        built = subprocess.run([accelc, "build", "--root=..", self.path], cwd=self.path.parent, capture_output=True)
        assert built.returncode == 0, built.stderr.decode()
        (self.folder / "output").write_bytes(built.stdout)
        return built.stdout.decode()

    def output(self) -> str:
        return "".join(path.read_text(errors="replace") for path in sorted(self.folder.glob("*.log")))

    def has_printed(self, lines: str) -> bool:
        output = self.output()
        return all(line in output for line in lines.split(" and "))

    def on_kubernetes(self, manifest: str, cluster: Kubernetes) -> str:
        delays = {pattern: float(seconds) for pattern, seconds in map(str.split, self.every("delay"))}
        conditions = Conditions(self.folder, delays, float(self.first("dns-lag", "0")))
        workload = list(yaml.safe_load_all(manifest))[-1]
        plural, name = f"{workload['apiVersion']}/{plural_of(workload['kind'])}", name_of(workload)
        evictions = [text.split(" after ") for text in self.every("evict")]
        with cluster.namespace(conditions, self.first("pod-security", "privileged")) as namespace:
            cluster.plane.kubectl(f"apply --validate=strict -n {namespace} -f -", manifest)
            if workload["kind"] == "CronJob":
                plural, name = "jobs", f"{name}-{int(time.time()) // 60}"
                cluster.plane.kubectl(f"create job {name} --from=cronjob/{name_of(workload)} -n {namespace}")
            plural = plural.removeprefix("batch/v1/").removeprefix("v1/")
            while time.monotonic() < self.deadline:
                if ended := how_it_ended(cluster.store.get(plural, namespace, name) or {}):
                    return self.once_all_have_stopped(ended, cluster, namespace)
                if evictions and self.has_printed(evictions[0][1]):
                    evict(evictions.pop(0)[0], cluster, namespace)
                time.sleep(0.2)
        return "Hung"

    def once_all_have_stopped(self, ended: str, cluster: Kubernetes, namespace: str) -> str:
        for pod in list(cluster.kubelet.pods.values()):
            if pod.namespace == namespace:
                pod.join(max(self.deadline - time.monotonic(), 0))
                if pod.is_alive():
                    return f"Left {pod.name} running"
        return ended

    def on_slurm(self, site: Hpc) -> str:
        shutil.copytree(APP, self.folder, dirs_exist_ok=True)
        (self.folder / "shared").mkdir()
        env = site.environment | {"HOME": str(site.own_folder(self.folder)), "RIG_SHARED": f"{self.folder}/shared"}
        submit = site.as_user("sbatch", "--parsable", "--open-mode=append", "output")
        env["SBATCH_OUTPUT"] = f"{self.folder}/%j.log"
        subprocess.run(submit, cwd=self.folder, env=env, check=True, capture_output=True)
        due = [mark for mark in ("preempt", "cancel") if self.every(mark)]
        while True:
            rows = site.slurm.run("squeue", "--noheader", "--states=all", "--format=%i %T %Z").splitlines()
            states = {job: state for job, state, folder in map(str.split, rows) if folder == str(self.folder)}
            if states and not ALIVE_ON_SLURM & set(states.values()):
                return max(states.values()).replace("COMPLETED", "Complete")
            if time.monotonic() > self.deadline:
                site.slurm.run("scancel", *states)
                return "Hung"
            if due and self.has_printed(self.first(due[0]).removeprefix("after ")):
                urgent = ["sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true"]
                site.slurm.run(*(urgent if due.pop(0) == "preempt" else ["scancel", *states]))
            time.sleep(1)

    def faults(self, ended: str) -> list[str]:
        printed = sorted(re.findall(r"RIG (.*?) GIR", self.output()))
        expected = self.first("ends", "Complete")
        found = [] if ended.startswith(expected) else [f"it ended as {ended!r}, not {expected!r}"]
        if self.every("prints") and printed != sorted(self.every("prints")):
            found.append(f"it printed {printed}")
        found += [f"it did not print {line!r}" for line in self.every("includes") if line not in printed]
        return found + [f"it printed {line!r}" for line in self.every("omits") if line in printed]


def evict(pattern: str, cluster: Kubernetes, namespace: str) -> None:
    for name in map(name_of, cluster.store.every("pods", namespace)):
        if re.search(pattern, name):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            cluster.store.call("POST", api.path("pods", namespace, name) + "/eviction", eviction)
