"""JobSet 0.12 (pkg/controllers/), and Kubeflow Trainer 2.3 on top of it (pkg/runtime/framework/plugins/)."""

import copy
from collections.abc import Generator

from harness import api
from harness.api import Json

from .scope import Scope, Steps, add_env, ending, marked

PREFIX = "jobset.sigs.k8s.io/"
JOB_SETS = "jobset.x-k8s.io/v1alpha2/jobsets"


def attempt(scope: Scope, made: list[str], restarts: int) -> Generator[None, None, str | None]:
    """Runs the Jobs once, and gives the reason of the first that fails."""
    spec = scope.workload["spec"]
    groups = {group["name"]: group for group in spec["replicatedJobs"]}
    jobs = {name: [f"{scope.name}-{name}-{i}" for i in range(each.get("replicas", 1))] for name, each in groups.items()}
    while True:
        verdicts = {job: verdict for job in made if (verdict := scope.verdict(job))}
        failed = [verdict for verdict in verdicts.values() if verdict["type"] == "Failed"]
        if failed:
            return str(min(failed, key=lambda verdict: verdict["lastTransitionTime"])["reason"])
        done = {name for name in groups if set(jobs[name]) <= set(verdicts)}
        if done >= set(spec.get("successPolicy", {}).get("targetReplicatedJobs") or groups):
            return None
        for name, group in groups.items():
            is_due = all(earlier["name"] in done for earlier in group.get("dependsOn", []))
            for index, job in enumerate(jobs[name] if is_due and jobs[name][0] not in made else []):
                own = {"jobset-name": scope.name, "replicatedjob-name": name, "job-index": index}
                marks = {PREFIX + key: str(value) for key, value in (own | {"restart-attempt": restarts}).items()}
                body = group["template"]["spec"]
                template = marked(body["template"], marks, subdomain=scope.name)
                scope.create("jobs", job, {"labels": marks}, spec=body | {"template": template})
                made.append(job)
        yield


def job_set(scope: Scope) -> Steps:
    policy = scope.workload["spec"].get("failurePolicy", {})
    scope.service(scope.name, {PREFIX + "jobset-name": scope.name}, lists_unready=True)
    restarts = counted = 0
    while True:
        made: list[str] = []
        reason = yield from attempt(scope, made, restarts)
        is_free = any(reason in rule["onJobFailureReasons"] for rule in policy.get("rules", []))
        goes_on = reason and (is_free or counted < policy.get("maxRestarts", 0))
        for job in made:
            if goes_on or not scope.verdict(job):
                scope.store.delete("jobs", scope.namespace, job, propagationPolicy="Foreground")
        if not goes_on:
            state = "Failed" if reason else "Completed"
            return scope.end(state, reason or "AllJobsCompleted", terminalState=state)
        restarts, counted = restarts + 1, counted + (not is_free)
        scope.report(restarts=restarts, restartsCountTowardsMax=counted)
        while any(scope.store.get("jobs", scope.namespace, job) for job in made):
            yield


def train_job(scope: Scope) -> Steps:
    trainer = scope.workload["spec"]["trainer"]
    path = api.path("trainer.kubeflow.org/v1alpha1/trainingruntimes", scope.namespace, scope.name)
    runtime: Json = (scope.store.call("GET", path) or {})["spec"]
    spec = copy.deepcopy(runtime["template"]["spec"])
    body, nodes = spec["replicatedJobs"][0]["template"]["spec"], trainer["numNodes"]
    body.update(completionMode="Indexed", completions=nodes, parallelism=nodes)
    if "torch" in runtime["mlPolicy"]:
        sizes = {"PET_NNODES": nodes, "PET_NPROC_PER_NODE": trainer["numProcPerNode"]}
        master = {"PET_MASTER_ADDR": f"{scope.name}-node-0-0.{scope.name}", "PET_MASTER_PORT": 29500}
        index = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
        add_env(body["template"], sizes | master)["env"].append({"name": "PET_NODE_RANK", "valueFrom": index})
    scope.create(JOB_SETS, scope.name, apiVersion="jobset.x-k8s.io/v1alpha2", kind="JobSet", spec=spec)
    while not (verdict := ending(scope.store.get(JOB_SETS, scope.namespace, scope.name) or {})):
        yield
    scope.end("Failed" if verdict["type"] == "Failed" else "Complete", verdict["reason"])
