"""Writes stdlib/kubernetes-fields.txt from the schema that an API server publishes.

usage: KUBECONFIG=… python3 .ci/kubernetes_fields.py > stdlib/kubernetes-fields.txt
"""

import json
import subprocess
from typing import Any

Schema = dict[str, Any]

# The kinds that stand beside workloads, by their apiVersion.
KINDS = {
    "v1": ["ConfigMap", "Namespace", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"],
    "apps/v1": ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
    "autoscaling/v2": ["HorizontalPodAutoscaler"],
    "batch/v1": ["CronJob", "Job"],
    "policy/v1": ["PodDisruptionBudget"],
    "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding"],
    "resource.k8s.io/v1": ["ResourceClaimTemplate"],
}
# Only the server writes these.
UNCHECKED = {"status", "managedFields"}
SCALARS = {"Quantity": "quantity", "IntOrString": "scalar"}


def get(path: str) -> Schema:
    answer: Schema = json.loads(subprocess.check_output(["kubectl", "get", "--raw", path]))
    return answer


def short(name: str) -> str:
    return name.rsplit(".", 1)[1]


def type_name(schema: Schema, schemas: dict[str, Schema], wanted: list[str]) -> str:
    """The name of a type. The objects that it refers to are added to `wanted`."""
    schema = schema.get("allOf", [schema])[0]
    if "$ref" in schema:
        name: str = schema["$ref"].rsplit("/", 1)[1]
        if "properties" not in schemas[name]:
            return SCALARS.get(short(name), "any")
        if name not in wanted:
            wanted.append(name)
        return short(name)
    if "enum" in schema:
        return f"({'|'.join(choice for choice in schema['enum'] if choice)})"
    if schema["type"] == "array":
        return f"[{type_name(schema['items'], schemas, wanted)}]"
    if schema["type"] == "object":
        return f"{{{type_name(schema['additionalProperties'], schemas, wanted)}}}"
    return {"int64": "long", "byte": "base64"}.get(schema.get("format", ""), str(schema["type"]))


def type_line(name: str, schemas: dict[str, Schema], wanted: list[str]) -> str:
    fields = []
    for key, field in schemas[name]["properties"].items():
        mark = "!" if key in schemas[name].get("required", []) else ""
        fields.append(f"{key}{mark}:{'any' if key in UNCHECKED else type_name(field, schemas, wanted)}")
    return " ".join([short(name), *fields])


def main() -> None:
    version = get("/version")
    print(f"# Kubernetes {version['major']}.{version['minor']}. Made by .ci/kubernetes_fields.py.")
    schemas: dict[str, Schema] = {}
    wanted: list[str] = []
    for api_version, kinds in KINDS.items():
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        served = sorted({resource["kind"] for resource in get(path)["resources"] if "/" not in resource["name"]})
        print(f"@{api_version}", *served)
        own = get(f"/openapi/v3{path}")["components"]["schemas"]
        schemas |= own
        wanted += [name for name in own if name.startswith("io.k8s.api.") and short(name) in kinds]
    lines = [type_line(name, schemas, wanted) for name in wanted]
    assert len({short(name) for name in wanted}) == len(wanted), "two types have one name"
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main()
