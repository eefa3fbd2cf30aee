"""Writes stdlib/kubernetes-fields.txt, against which `patch` is checked.

usage: kubectl get --raw /openapi/v3/api/v1 | python3 .ci/kubernetes_fields.py > stdlib/kubernetes-fields.txt
"""

import json
import sys
from typing import Any

Schema = dict[str, Any]
ROOTS = ["io.k8s.api.core.v1.PodSpec", "io.k8s.api.core.v1.Service"]


def type_name(schema: Schema, schemas: dict[str, Schema], wanted: list[str]) -> str:
    """The name of a type. The objects that it refers to are added to `wanted`."""
    schema = schema.get("allOf", [schema])[0]
    if "$ref" in schema:
        name: str = schema["$ref"].rsplit("/", 1)[1]
        if "properties" not in schemas[name]:
            return "scalar" if "oneOf" in schemas[name] else "any"
        if name not in wanted:
            wanted.append(name)
        return name.rsplit(".", 1)[1]
    if schema["type"] == "array":
        return f"[{type_name(schema['items'], schemas, wanted)}]"
    if schema["type"] == "object":
        return f"{{{type_name(schema['additionalProperties'], schemas, wanted)}}}"
    return str(schema["type"])


def main() -> None:
    schemas: dict[str, Schema] = json.load(sys.stdin)["components"]["schemas"]
    wanted = list(ROOTS)
    # A workload's own spec is its operator's business, so only its outline is known.
    lines = ["Object apiVersion:string kind:string metadata:ObjectMeta spec:any"]
    for name in wanted:
        fields = (f"{key}:{type_name(field, schemas, wanted)}" for key, field in schemas[name]["properties"].items())
        lines.append(" ".join([name.rsplit(".", 1)[1], *fields]))
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main()
