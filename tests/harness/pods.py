"""What the kubelet, cluster DNS and the scheduler would make of a pod."""

import re

from .api import Json
from .fleet import EXTRA, FLEET, node

ORDINARY = re.compile(r"cpu|memory|ephemeral-storage|hugepages-.*")


def expand(text: str, env: dict[str, str]) -> str:
    """The kubelet's rule: $(NAME) is replaced when NAME is known, and $$ is one $."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else env.get(m[1], m[0]), text)


def environment(pod: Json, container: Json) -> dict[str, str]:
    env: dict[str, str] = {}
    for item in container.get("env", []):
        path = item.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
        if keyed := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
            env[item["name"]] = pod["metadata"].get(keyed[1], {}).get(keyed[2], "")
        elif path:
            part, field = path.split(".")
            env[item["name"]] = str(pod[part].get(field, ""))
        else:
            env[item["name"]] = expand(item.get("value", ""), env)
    return env


def resolves(host: str, asker: Json, pods: list[Json], services: list[Json]) -> bool:
    """Whether cluster DNS would give the asking pod an address for this pod host name."""
    if host in ("localhost", "127.0.0.1"):
        return True
    namespace = asker["metadata"]["namespace"]
    host = re.sub(rf"\.{namespace}(\.svc(\.cluster\.local)?)?$", "", host) if host.count(".") > 1 else host
    return any(
        host == f"{pod['spec'].get('hostname')}.{service['metadata']['name']}"
        and pod["spec"].get("subdomain") == service["metadata"]["name"]
        and service["spec"].get("clusterIP") == "None"
        and service["spec"].get("selector", {"": ""}).items() <= pod["metadata"].get("labels", {}).items()
        and pod["metadata"]["namespace"] == service["metadata"]["namespace"] == namespace
        for pod in pods
        for service in services
    )


def devices(pod: Json) -> dict[str, int]:
    total: dict[str, int] = {}
    sidecars = [c for c in pod["spec"].get("initContainers", []) if c.get("restartPolicy") == "Always"]
    for container in pod["spec"]["containers"] + sidecars:
        for key, value in container.get("resources", {}).get("limits", {}).items():
            if not ORDINARY.fullmatch(key):
                total[key] = total.get(key, 0) + int(value)
    return total


def claimed_gpus(pod: Json, claims: list[Json]) -> int:
    """The GPUs that the scheduler allocated to the claims which the pod's containers use."""
    used = {
        claim["name"]
        for container in pod["spec"]["containers"]
        for claim in container.get("resources", {}).get("claims", [])
    }
    names = {
        item.get("resourceClaimName") for item in pod["status"].get("resourceClaimStatuses", []) if item["name"] in used
    }
    allocations = [claim["status"].get("allocation", {}) for claim in claims if claim["metadata"]["name"] in names]
    return sum(
        result["driver"] == "gpu.nvidia.com"
        for one in allocations
        for result in one.get("devices", {}).get("results", [])
    )


def holds(rule: Json, labels: dict[str, str]) -> bool:
    key, values = rule["key"], rule.get("values", [])
    return {
        "In": labels.get(key) in values,
        "NotIn": labels.get(key) not in values,
        "Exists": key in labels,
        "DoesNotExist": key not in labels,
    }.get(rule["operator"], True)


def possible_pools(pod: Json, extra: list[str]) -> set[str]:
    """Every pool that the scheduler could have chosen, so that landing on the right one by luck doesn't pass."""
    spec = pod["spec"]
    required = (
        spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})
    )
    terms = required.get("nodeSelectorTerms", [{}])
    tolerated = {item.get("key") for item in spec.get("tolerations", [])}
    pools = set()
    for pool, shape in (FLEET | {name: EXTRA[name] for name in extra}).items():
        first = node(pool, 0)
        labels = first["metadata"]["labels"]
        if (
            spec.get("nodeSelector", {}).items() <= labels.items()
            and any(all(holds(rule, labels) for rule in term.get("matchExpressions", [])) for term in terms)
            and all(int(shape.get("has", {}).get(key, 0)) >= count for key, count in devices(pod).items())
            and (None in tolerated or {taint["key"] for taint in first["spec"]["taints"]} <= tolerated)
        ):
            pools.add(pool)
    return pools
