"""A real control plane, with the stand-ins around it."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from harness import api, fleet
from harness.api import Json
from harness.plane import CONTROLLERS, Plane, control_plane

from . import api_service
from .kubelet import PORT, Conditions, Kubelet
from .machine import GATEWAY, images
from .operators import STAND_INS, Operators
from .store import Store

NODES = {"h100": 8, "cpu": 2}


def node(pool: str, index: int) -> Json:
    described = fleet.node(pool, index)
    described["status"]["addresses"] = [{"type": "InternalIP", "address": GATEWAY}]
    described["status"]["daemonEndpoints"] = {"kubeletEndpoint": {"Port": PORT}}
    return described


class Kubernetes:
    def __init__(self, plane: Plane, tools: Path) -> None:
        self.plane = plane
        self.store = Store(plane.api, ["pods", "jobs", "services", *STAND_INS])
        self.kubelet = Kubelet(self.store, images(tools), plane.folder)
        self.operators = Operators(self.store)
        api_service.forward_to(plane.api.address)
        self.numbers = itertools.count()
        plane.create([node(pool, index) for pool, count in NODES.items() for index in range(count)])
        self.store.on_every_change(self.act)

    def act(self) -> None:
        self.operators.act()
        self.kubelet.act()

    @contextlib.contextmanager
    def namespace(self, conditions: Conditions, security: str = "privileged") -> Iterator[str]:
        name = f"team-{next(self.numbers)}"
        labels = {"pod-security.kubernetes.io/enforce": security}
        self.store.call("POST", api.path("namespaces"), {"metadata": {"name": name, "labels": labels}})
        (conditions.folder / "shared").mkdir(parents=True, exist_ok=True)
        (conditions.folder / "shared").chmod(0o777)
        self.kubelet.namespaces[name] = conditions
        try:
            yield name
        finally:
            for plural in ["cronjobs", "deployments", "replicasets", *STAND_INS, "jobs", "pods"]:
                self.store.delete(plural, name, gracePeriodSeconds=0)
            self.kubelet.abandon(name)


@contextlib.contextmanager
def kubernetes(folder: Path, tools: Path) -> Iterator[Kubernetes]:
    with control_plane(folder, None, CONTROLLERS + ",garbagecollector,resourcequota") as plane:
        yield Kubernetes(plane, tools)
