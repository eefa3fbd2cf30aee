"""What the stand-in of an operator does to the objects that its workload owns."""

import copy
from collections.abc import Generator
from dataclasses import dataclass

from harness import api
from harness.api import Json

from .store import Store, has_labels, name_of, now

# A stand-in yields while it waits.
Steps = Generator[None, None, None]
Labels = dict[str, str]


@dataclass
class Scope:
    store: Store
    plural: str
    workload: Json

    @property
    def name(self) -> str:
        return name_of(self.workload)

    @property
    def namespace(self) -> str:
        return str(self.workload["metadata"]["namespace"])

    def create(self, plural: str, name: str, metadata: Json | None = None, **fields: object) -> None:
        owner = {key: self.workload[key] for key in ("apiVersion", "kind")}
        owner |= {"name": self.name, "uid": self.workload["metadata"]["uid"], "controller": True}
        body = {"metadata": (metadata or {}) | {"name": name, "ownerReferences": [owner]}} | fields
        self.store.create(plural, self.namespace, body)

    def service(self, name: str, selector: Labels, lists_unready: bool) -> None:
        spec = {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": lists_unready}
        self.create("services", name, spec=spec)

    def pod(self, name: str, template: Json) -> None:
        self.create("pods", name, template.get("metadata"), spec=template["spec"])

    def pods(self, selector: Labels) -> list[Json]:
        return [pod for pod in self.store.every("pods", self.namespace) if has_labels(pod, selector)]

    def remove_running(self, selector: Labels) -> None:
        for pod in self.pods(selector):
            if pod["status"]["phase"] not in ("Succeeded", "Failed"):
                self.store.delete("pods", self.namespace, name_of(pod))

    def verdict(self, job: str) -> Json | None:
        return ending(self.store.get("jobs", self.namespace, job) or {})

    def report(self, **status: object) -> None:
        path = api.path(self.plural, self.namespace, self.name) + "/status"
        self.store.call("PATCH", path, {"status": status}, "merge-patch+json")

    def end(self, condition: str, reason: str, **status: object) -> None:
        ended = {"type": condition, "status": "True", "reason": reason, "message": reason, "lastTransitionTime": now()}
        self.report(conditions=[ended], **status)


def ending(item: Json) -> Json | None:
    """The condition with which an object has ended."""
    conditions = item.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] in ("Complete", "Completed", "Succeeded", "Failed")), None)


def marked(template: Json, marks: Labels, **spec: object) -> Json:
    template = copy.deepcopy(template)
    for place in ("labels", "annotations"):
        template.setdefault("metadata", {}).setdefault(place, {}).update(marks)
    template["spec"].update(spec)
    return template


def add_env(template: Json, values: Json) -> Json:
    """Gives the main container, with these variables after its own."""
    main: Json = template["spec"]["containers"][0]
    main["env"] = main.get("env", []) + [{"name": name, "value": str(value)} for name, value in values.items()]
    return main


def add_volume(template: Json, name: str, path: str, source: Json) -> None:
    template["spec"].setdefault("volumes", []).append({"name": name} | source)
    template["spec"]["containers"][0].setdefault("volumeMounts", []).append({"name": name, "mountPath": path})
