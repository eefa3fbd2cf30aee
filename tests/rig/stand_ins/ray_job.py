"""KubeRay 1.7, after ray-operator/controllers/ray/: common/pod.go, common/job.go and rayjob_controller.go."""

import secrets
import time

from harness.api import Json

from .dns import is_ready
from .scope import Labels, Scope, Steps, add_env, add_volume, marked
from .store import now


def start_options(main: Json, head: str | None) -> Json:
    requests, limits = (main.get("resources", {}).get(side, {}) for side in ("requests", "limits"))
    options: Json = {"metrics-export-port": 8080, "dashboard-agent-listen-port": 52365}
    options |= {"address": f"{head}:6379"} if head else {"dashboard-host": "0.0.0.0"}
    if cores := str(limits.get("cpu") or requests.get("cpu") or ""):
        options["num-cpus"] = -(-int(cores[:-1]) // 1000) if cores.endswith("m") else cores
    if size := limits.get("memory"):
        options["memory"] = int(size[:-2]) * 1024 ** ("KMGT".index(size[-2]) + 1)
    for resource, count in limits.items():
        if resource.endswith("gpu"):
            options["num-gpus"] = count
    return options


def node(group: Json, marks: Labels, login: Labels, head: str | None) -> Json:
    """`head` is the address of the head, for any other node."""
    template = marked(group["template"], marks)
    main = add_env(template, login | {"RAY_ADDRESS": f"{head or '127.0.0.1'}:6379"})
    flags = " ".join(
        f"--{name}={value}" for name, value in (start_options(main, head) | group["rayStartParams"]).items()
    )
    line = f"ulimit -n 65536; ray start {'' if head else '--head'} --block {flags}"
    own = " ".join(main.get("command", []) + main.get("args", []))
    main.update(command=["/bin/bash", "-c", "--"], args=[f"{own} && {line}" if own else line])
    if head:
        wait = f"until ray health-check --address {head}:6379 &>/dev/null; do sleep 5; done"
        inherited = {key: main.get(key) for key in ("image", "env", "securityContext")}
        waiter = {"name": "wait-gcs-ready", "command": ["bash", "-c", wait]} | inherited
        template["spec"].setdefault("initContainers", []).append(waiter)
    if not any(mount["mountPath"] == "/dev/shm" for mount in main.get("volumeMounts", [])):
        add_volume(template, "shared-mem", "/dev/shm", {"emptyDir": {"medium": "Memory"}})
    return template


def submitter(spec: Json, login: Labels, head: str) -> Json:
    """It also asks Ray for the job's status, which KubeRay does by itself."""
    address = f"http://{head}:8265"
    line = (
        f"until wget -qO- {address}/api/gcs_healthz | grep -q success; do sleep 2; done; "
        f"ray job submit --address {address} --no-wait --submission-id run -- {spec['entrypoint'].strip()} ; "
        f"ray job logs --address {address} --follow run; "
        f'wget -qO- --header "Authorization: Bearer $RAY_AUTH_TOKEN" {address}/api/jobs/run | grep -q SUCCEEDED'
    )
    image = spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"]
    plain = {"spec": {"restartPolicy": "Never", "containers": [{"name": "submitter", "image": image}]}}
    template = marked(spec.get("submitterPodTemplate", plain), {})
    add_env(template, login)["command"] = ["/bin/bash", "-ce", "--", line]
    return template


def ray_job(scope: Scope) -> Steps:
    """One attempt."""
    spec, selector = scope.workload["spec"], {"ray.io/cluster": scope.name}
    cluster, of_head = spec["rayClusterSpec"], selector | {"ray.io/node-type": "head"}
    head = f"{scope.name}-head-svc.{scope.namespace}.svc.cluster.local"
    login = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()} if "authOptions" in cluster else {}
    deadline = time.monotonic() + spec.get("activeDeadlineSeconds", 1e9)
    scope.service(f"{scope.name}-head-svc", of_head, lists_unready=True)
    scope.pod(f"{scope.name}-head", node(cluster["headGroupSpec"], of_head, login, None))
    for group in cluster["workerGroupSpecs"]:
        for index in range(group["replicas"] * group["numOfHosts"]):
            scope.pod(f"{scope.name}-{group['groupName']}-{index}", node(group, selector, login, head))
    # A head that lists ports has only those in its Service, and the job needs the one called dashboard.
    ports = cluster["headGroupSpec"]["template"]["spec"]["containers"][0].get("ports", [{"name": "dashboard"}])
    while not all(map(is_ready, scope.pods(selector))) or all(port["name"] != "dashboard" for port in ports):
        yield
    scope.create("jobs", scope.name, spec={"backoffLimit": 0, "template": submitter(spec, login, head)})
    scope.report(jobDeploymentStatus="Running")
    while not (verdict := scope.verdict(scope.name)) and time.monotonic() < deadline:
        yield
    scope.remove_running(selector)
    if verdict and verdict["type"] == "Complete":
        scope.report(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED", endTime=now())
    else:
        scope.report(jobDeploymentStatus="Failed", reason="AppFailed" if verdict else "DeadlineExceeded", endTime=now())
