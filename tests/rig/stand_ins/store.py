"""The API server's objects as its watches report them, and one loop that acts on every change."""

import contextlib
import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable

from harness import api
from harness.api import Api, Json
from harness.processes import Refused

BROKEN = (OSError, http.client.HTTPException, json.JSONDecodeError)


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def has_labels(item: Json, labels: dict[str, str]) -> bool:
    return bool(labels.items() <= item["metadata"].get("labels", {}).items())


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Store:
    def __init__(self, server: Api, plurals: list[str]) -> None:
        self.server = server
        self.items: dict[str, dict[str, Json]] = {plural: {} for plural in plurals}
        self.removed: set[str] = set()
        self.changed = threading.Event()
        for plural in plurals:
            threading.Thread(target=self.watch, args=(plural,), daemon=True).start()

    def call(self, method: str, path: str, body: Json | None = None, form: str = "json") -> Json | None:
        """Waits for a server that is down."""
        while True:
            with contextlib.suppress(*BROKEN):
                return self.server.call(method, path, body, form)
            time.sleep(0.5)

    def watch(self, plural: str) -> None:
        trust = ssl.create_default_context(cafile=self.server.certificate)
        while True:
            with contextlib.suppress(Refused, *BROKEN):
                listed = self.call("GET", api.path(plural)) or {"items": [], "metadata": {"resourceVersion": ""}}
                self.items[plural] = {item["metadata"]["uid"]: item for item in listed["items"]}
                link = http.client.HTTPSConnection(self.server.address, context=trust)
                since = f"?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
                link.request("GET", api.path(plural) + since, headers={"Authorization": f"Bearer {self.server.token}"})
                for line in link.getresponse():
                    self.note(plural, json.loads(line))
            time.sleep(0.5)

    def note(self, plural: str, event: Json) -> None:
        if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
            raise Refused(event)
        uid = event["object"]["metadata"]["uid"]
        if event["type"] == "DELETED":
            self.removed.add(uid)
        self.items[plural][uid] = event["object"]
        self.changed.set()

    def every(self, plural: str, namespace: str | None = None) -> list[Json]:
        known = [item for uid, item in list(self.items[plural].items()) if uid not in self.removed]
        return [item for item in known if namespace in (None, item["metadata"]["namespace"])]

    def get(self, plural: str, namespace: str, name: str) -> Json | None:
        return next((item for item in self.every(plural, namespace) if name_of(item) == name), None)

    def create(self, plural: str, namespace: str, body: Json) -> None:
        made = self.call("POST", api.path(plural, namespace), body)
        if made and plural in self.items:
            self.items[plural].setdefault(made["metadata"]["uid"], made)

    def delete(self, plural: str, namespace: str, name: str = "", **options: object) -> None:
        self.call("DELETE", api.path(plural, namespace, name), {"propagationPolicy": "Background"} | options)

    def on_every_change(self, act: Callable[[], None]) -> None:
        """Also acts now and then, for what follows from time alone."""

        def loop() -> None:
            while True:
                self.changed.wait(0.5)
                self.changed.clear()
                with contextlib.suppress(Refused):
                    act()

        threading.Thread(target=loop, daemon=True).start()
