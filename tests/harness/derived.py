"""The objects that an operator would make of a manifest, for cases in which no operator runs."""

import copy

from .api import Json


def owned(api: str, kind: str, owner: Json, name: str, spec: Json, meta: Json | None = None) -> Json:
    metadata = copy.deepcopy(meta or {}) | {"name": name, "namespace": owner["metadata"]["namespace"]}
    metadata.pop("creationTimestamp", None)
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": copy.deepcopy(spec)}


def pod_of(owner: Json, name: str, template: Json) -> Json:
    return owned("v1", "Pod", owner, name, template["spec"], template.get("metadata"))


def of_jobset(jobset: Json) -> list[Json]:
    name = jobset["metadata"]["name"]
    subdomain = jobset["spec"].get("network", {}).get("subdomain", name)
    selector = {"jobset.sigs.k8s.io/jobset-name": name}
    made = [owned("v1", "Service", jobset, subdomain, {"clusterIP": "None", "selector": selector})]
    for group in jobset["spec"]["replicatedJobs"]:
        for i in range(group.get("replicas", 1)):
            job = owned("batch/v1", "Job", jobset, f"{name}-{group['name']}-{i}", group["template"]["spec"])
            job["spec"].setdefault("completionMode", "Indexed")
            template = job["spec"]["template"]
            template["spec"].setdefault("restartPolicy", "OnFailure")
            template["spec"]["subdomain"] = subdomain
            marks = selector | {
                "jobset.sigs.k8s.io/job-index": str(i),
                "jobset.sigs.k8s.io/replicatedjob-name": group["name"],
            }
            for place in ("labels", "annotations"):
                template.setdefault("metadata", {}).setdefault(place, {}).update(marks)
            made.append(job)
    return made


def of_volcano(job: Json) -> list[Json]:
    name = job["metadata"]["name"]
    selector = {"volcano.sh/job-name": name}
    named = bool({"svc", "pytorch"} & job["spec"].get("plugins", {}).keys())
    made = [owned("v1", "Service", job, name, {"clusterIP": "None", "selector": selector})] if named else []
    for task in job["spec"]["tasks"]:
        for i in range(task.get("replicas", 1)):
            pod = pod_of(job, f"{name}-{task['name']}-{i}", task["template"])
            for place in ("labels", "annotations"):
                pod["metadata"].setdefault(place, {}).update(selector | {"volcano.sh/task-index": str(i)})
            if named:
                pod["spec"] |= {"hostname": pod["metadata"]["name"], "subdomain": name}
            made.append(pod)
    return made


def of_leader_worker_set(lws: Json) -> list[Json]:
    name, group, prefix = lws["metadata"]["name"], lws["spec"]["leaderWorkerTemplate"], "leaderworkerset.sigs.k8s.io/"
    selector, size = {prefix + "name": name}, group.get("size", 1)
    made = [owned("v1", "Service", lws, name, {"clusterIP": "None", "selector": selector})]
    for r in range(lws["spec"].get("replicas", 1)):
        for i in range(size):
            template = group["workerTemplate"] if i else group.get("leaderTemplate", group["workerTemplate"])
            pod = pod_of(lws, f"{name}-{r}-{i}" if i else f"{name}-{r}", template)
            indexes = {prefix + "group-index": str(r), prefix + "worker-index": str(i)}
            pod["metadata"].setdefault("labels", {}).update(selector | indexes)
            pod["spec"] |= {"hostname": pod["metadata"]["name"], "subdomain": name}
            leader = f"{name}-{r}.{name}.{lws['metadata']['namespace']}"
            given = {"LWS_LEADER_ADDRESS": leader, "LWS_GROUP_SIZE": str(size), "LWS_WORKER_INDEX": str(i)}
            for container in pod["spec"]["containers"]:
                container["env"] = [{"name": key, "value": value} for key, value in given.items()] + container.get(
                    "env", []
                )
            made.append(pod)
    return made


def of_ray_job(job: Json) -> list[Json]:
    name, cluster = job["metadata"]["name"], job["spec"]["rayClusterSpec"]
    return [pod_of(job, f"{name}-head", cluster["headGroupSpec"]["template"])] + [
        pod_of(job, f"{name}-{group['groupName']}-{i}", group["template"])
        for group in cluster.get("workerGroupSpecs", [])
        for i in range(group["replicas"] * group.get("numOfHosts", 1))
    ]


def of_compute_domain(domain: Json) -> list[Json]:
    request = {"name": "channel", "exactly": {"deviceClassName": "compute-domain-default-channel.nvidia.com"}}
    name = domain["spec"]["channel"]["resourceClaimTemplate"]["name"]
    return [
        owned(
            "resource.k8s.io/v1", "ResourceClaimTemplate", domain, name, {"spec": {"devices": {"requests": [request]}}}
        )
    ]


def children(stored: Json) -> list[Json]:
    """The built-in objects that this object's operator would create."""
    spec, name = stored.get("spec", {}), stored["metadata"]["name"]
    if stored["kind"] == "JobSet":
        return of_jobset(stored)
    if stored["kind"] == "LeaderWorkerSet":
        return of_leader_worker_set(stored)
    if stored["kind"] == "RayJob":
        return of_ray_job(stored)
    if stored["kind"] == "ComputeDomain":
        return of_compute_domain(stored)
    if stored["kind"] == "CronJob":
        return [
            owned(
                "batch/v1",
                "Job",
                stored,
                f"{name}-29000000",
                spec["jobTemplate"]["spec"],
                spec["jobTemplate"].get("metadata"),
            )
        ]
    if stored["apiVersion"].startswith("batch.volcano.sh/"):
        return of_volcano(stored)
    groups: Json = next((value for key, value in spec.items() if key.lower().endswith("replicaspecs")), {})
    return [
        pod_of(stored, f"{name}-{role.lower()}-{i}", group["template"])
        for role, group in groups.items()
        for i in range(group.get("replicas", 1))
    ]
