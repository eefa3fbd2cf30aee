"""The MPI Operator 0.8, after pkg/controller/mpi_job_controller.go."""

import base64
import subprocess
import tempfile
from pathlib import Path

from harness.api import Json

from .dns import is_ready
from .pod_groups import KUBEFLOW
from .scope import Scope, Steps, add_env, add_volume, marked
from .store import name_of


def make_keys() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder) / "key"
        subprocess.run(["openssl", "ecparam", "-name", "secp521r1", "-genkey", "-noout", "-out", key], check=True)
        public = subprocess.run(["ssh-keygen", "-yf", key], check=True, capture_output=True).stdout
        files = {"id_rsa": key.read_bytes(), "id_rsa.pub": public, "authorized_keys": public}
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def member(scope: Scope, role: str, host: str) -> Json:
    group = scope.workload["spec"]["mpiReplicaSpecs"][role]
    marks = {KUBEFLOW + "job-name": scope.name, KUBEFLOW + "job-role": role.lower()}
    template = marked(group["template"], marks, hostname=host, subdomain=scope.name)
    template["spec"]["restartPolicy"] = group["restartPolicy"]
    secret = {"secretName": f"{scope.name}-ssh", "defaultMode": 0o600}
    add_volume(template, "ssh-auth", "/root/.ssh", {"secret": secret})
    add_env(template, {"K_MPI_JOB_ROLE": role.lower()})
    return template


def worker(scope: Scope, name: str) -> Json:
    template = member(scope, "Worker", name)
    template["spec"]["dnsConfig"] = {"searches": [f"{scope.name}.{scope.namespace}.svc.cluster.local"]}
    main = template["spec"]["containers"][0]
    if not main.get("command") and not main.get("args"):
        main["command"] = ["/usr/sbin/sshd", "-De"]
    return template


def launcher(scope: Scope) -> Json:
    spec = scope.workload["spec"]
    template = member(scope, "Launcher", f"{scope.name}-launcher")
    add_volume(template, "mpi-job-config", "/etc/mpi", {"configMap": {"name": f"{scope.name}-config"}})
    settings = {
        "orte_keep_fqdn_hostnames": "true",
        "orte_default_hostfile": "/etc/mpi/hostfile",
        "plm_rsh_args": "-o ConnectionAttempts=10",
        "orte_set_default_slots": spec["slotsPerWorker"],
    }
    add_env(template, {f"OMPI_MCA_{name}": value for name, value in settings.items()})
    add_env(template, {"NVIDIA_VISIBLE_DEVICES": "", "NVIDIA_DRIVER_CAPABILITIES": ""})
    limits = {key: value for key, value in spec["runPolicy"].items() if key != "cleanPodPolicy"}
    return limits | {"template": template, "podReplacementPolicy": "Failed"}


def mpi_job(scope: Scope) -> Steps:
    spec, selector = scope.workload["spec"], {KUBEFLOW + "job-name": scope.name}
    of_workers = selector | {KUBEFLOW + "job-role": "worker"}
    workers = [f"{scope.name}-worker-{index}" for index in range(spec["mpiReplicaSpecs"]["Worker"]["replicas"])]
    hosts = "".join(f"{name}.{scope.name}.{scope.namespace}.svc slots={spec['slotsPerWorker']}\n" for name in workers)
    scope.create("secrets", f"{scope.name}-ssh", data=make_keys())
    scope.create("configmaps", f"{scope.name}-config", data={"hostfile": hosts})
    scope.service(scope.name, selector, lists_unready=False)
    is_launched = False
    while not (verdict := scope.verdict(f"{scope.name}-launcher")):
        for name in set(workers) - set(map(name_of, scope.pods(of_workers))):
            scope.pod(name, worker(scope, name))
        if not is_launched and all(map(is_ready, scope.pods(of_workers))):
            scope.create("jobs", f"{scope.name}-launcher", spec=launcher(scope))
            is_launched = True
        yield
    scope.remove_running(of_workers)
    scope.end("Failed" if verdict["type"] == "Failed" else "Succeeded", verdict["reason"])
