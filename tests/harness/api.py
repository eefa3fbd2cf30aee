"""A small client of the API server, for what is asked too often to start kubectl each time."""

import http.client
import json
import ssl
import threading
from pathlib import Path
from typing import Any

from .processes import Refused

Json = dict[str, Any]

GROUPS: dict[str, str] = {
    "jobs": "batch/v1",
    "cronjobs": "batch/v1",
    "deployments": "apps/v1",
    "replicasets": "apps/v1",
    "daemonsets": "apps/v1",
    "statefulsets": "apps/v1",
    "resourceclaims": "resource.k8s.io/v1",
    "resourceclaimtemplates": "resource.k8s.io/v1",
}


def path(plural: str, namespace: str | None = None, name: str = "") -> str:
    """`plural` is as in `pods`, or with its API version, as in `ray.io/v1/rayjobs`."""
    version, _, plural = plural.rpartition("/")
    version = version or GROUPS.get(plural, "v1")
    start = "/api/v1" if version == "v1" else f"/apis/{version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{start}{scope}/{plural}/{name}".rstrip("/")


class Api:
    def __init__(self, address: str, certificate: Path, token: str) -> None:
        self.address, self.certificate, self.token = address, certificate, token
        self.local = threading.local()

    def exchange(self, method: str, path: str, body: Json | None, form: str) -> tuple[int, Json]:
        if not getattr(self.local, "link", None):
            trust = ssl.create_default_context(cafile=self.certificate)
            self.local.link = http.client.HTTPSConnection(self.address, context=trust, timeout=120)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{form}"}
        self.local.link.request(method, path, json.dumps(body) if body else None, headers)
        answer = self.local.link.getresponse()
        return answer.status, json.loads(answer.read())

    def call(self, method: str, path: str, body: Json | None = None, form: str = "json") -> Json | None:
        """The answer, or None if the object is missing or exists already."""
        try:
            status, data = self.exchange(method, path, body, form)
        except (OSError, http.client.HTTPException):
            # The server closes a connection that has been idle.
            self.local.link = None
            status, data = self.exchange(method, path, body, form)
        if status in (404, 409):
            return None
        if status >= 400:
            raise Refused(data.get("message"))
        return data

    def get(self, plural: str, namespace: str | None, name: str) -> Json | None:
        return self.call("GET", path(plural, namespace, name))

    def every(self, plural: str, namespace: str | None = None) -> list[Json]:
        found = self.call("GET", path(plural, namespace)) or {"items": [], "kind": ""}
        return [{"kind": found["kind"].removesuffix("List")} | item for item in found["items"]]

    def delete(self, plural: str, namespace: str | None, name: str = "", **options: object) -> None:
        self.call("DELETE", path(plural, namespace, name), {"propagationPolicy": "Background"} | options)
