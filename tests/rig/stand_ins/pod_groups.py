"""The operators that make their pods directly: the Training Operator 1.9, Volcano 1.15 and LeaderWorkerSet."""

from .dns import is_ready
from .scope import Scope, Steps, add_env, marked
from .store import name_of, now

KUBEFLOW = "training.kubeflow.org/"
LWS = "leaderworkerset.sigs.k8s.io/"


def pytorch_job(scope: Scope) -> Steps:
    """After pkg/controller.v1/pytorch/envvar.go. It has no retries, and no container that waits for the master."""
    spec, selector = scope.workload["spec"], {KUBEFLOW + "job-name": scope.name}
    roles = spec["pytorchReplicaSpecs"].items()
    places = [(role.lower(), index, group) for role, group in roles for index in range(group["replicas"])]
    master = {"MASTER_ADDR": f"{scope.name}-master-0", "MASTER_PORT": 23456}
    for rank, (role, index, group) in enumerate(places):
        own = selector | {KUBEFLOW + "replica-type": role, KUBEFLOW + "replica-index": str(index)}
        template = marked(group["template"], own, restartPolicy="Never")
        of_torchrun = master | {"NODE_RANK": rank, "NNODES": len(places), "NPROC_PER_NODE": spec["nprocPerNode"]}
        add_env(template, master | {"RANK": rank, "WORLD_SIZE": len(places) * int(spec["nprocPerNode"])})
        add_env(template, {f"PET_{name}": value for name, value in of_torchrun.items()})
        scope.service(f"{scope.name}-{role}-{index}", own, lists_unready=False)
        scope.pod(f"{scope.name}-{role}-{index}", template)
    while True:
        phases = {name_of(pod): pod["status"]["phase"] for pod in scope.pods(selector)}
        if "Failed" in phases.values() or phases.get(f"{scope.name}-master-0") == "Succeeded":
            scope.remove_running(selector)
            state = "Failed" if "Failed" in phases.values() else "Succeeded"
            return scope.end(state, f"PyTorchJob{state}")
        yield


def volcano_job(scope: Scope) -> Steps:
    """After pkg/controllers/job/state/ and the plugin svc."""
    spec, selector = scope.workload["spec"], {"volcano.sh/job-name": scope.name}
    first = spec["tasks"][0]
    deciding = selector | ({"volcano.sh/task-spec": first["name"]} if "policies" in first else {})
    scope.service(scope.name, selector, lists_unready=True)
    for left in reversed(range(spec["maxRetry"])):
        for task in spec["tasks"]:
            for index in range(task["replicas"]):
                name = f"{scope.name}-{task['name']}-{index}"
                marks = selector | {"volcano.sh/task-index": str(index), "volcano.sh/task-spec": task["name"]}
                scope.pod(name, marked(task["template"], marks, hostname=name, subdomain=scope.name))
        while not any(pod["status"]["phase"] == "Failed" for pod in scope.pods(selector)):
            if all(pod["status"]["phase"] == "Succeeded" for pod in scope.pods(deciding)):
                scope.remove_running(selector)
                return scope.report(state={"phase": "Completed", "lastTransitionTime": now()})
            yield
        scope.remove_running(selector)
        for pod in scope.pods(selector) if left else []:
            scope.store.delete("pods", scope.namespace, name_of(pod))
        while left and scope.pods(selector):
            yield
    scope.report(state={"phase": "Failed" if spec["maxRetry"] > 1 else "Terminated", "lastTransitionTime": now()})


def leader_worker_set(scope: Scope) -> Steps:
    """After pkg/webhooks/pod_webhook.go. It has one replica, and no rollouts."""
    group, selector = scope.workload["spec"]["leaderWorkerTemplate"], {LWS + "name": scope.name}
    scope.service(scope.name, selector, lists_unready=True)
    leader = f"{scope.name}-0.{scope.name}.{scope.namespace}"
    for index in range(group["size"]):
        name = f"{scope.name}-0-{index}" if index else f"{scope.name}-0"
        marks = selector | {LWS + "group-index": "0", LWS + "worker-index": str(index)}
        template = group["workerTemplate" if index else "leaderTemplate"]
        template = marked(template, marks, hostname=name, subdomain=scope.name)
        own = template["spec"]["containers"][0].pop("env", [])
        first = {"LWS_LEADER_ADDRESS": leader, "LWS_GROUP_SIZE": group["size"], "LWS_WORKER_INDEX": index}
        add_env(template, first)["env"] += own
        scope.pod(name, template)
    while not all(map(is_ready, scope.pods(selector))):
        yield
    scope.report(replicas=1, readyReplicas=1, updatedReplicas=1)
