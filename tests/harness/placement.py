"""Applies a case's output to the control plane, and holds the stored objects and placed pods against its marks."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator

import yaml

from . import derived, fleet
from . import pods as kubelet
from .api import Json, path
from .case import Case, contains
from .plane import Plane, as_list
from .processes import eventually, wait_for

HOST_VARIABLE = re.compile(r"ACCEL_COORDINATOR|ACCEL_ROLE_\w+|PET_MASTER_ADDR|MASTER_ADDR")
MARKS = ("pods", "has", "hasnt", "prints", "over")
OWNERS = ["jobs", "deployments", "replicasets", "daemonsets", "statefulsets", "services", "resourceclaimtemplates"]


def run_main_container(pod: Json) -> str:
    container = pod["spec"]["containers"][0]
    env = kubelet.environment(pod, container)
    command = [kubelet.expand(word, env) for word in container.get("command", []) + container.get("args", [])]
    with tempfile.TemporaryDirectory() as folder:
        env = {"PATH": os.environ["PATH"]} | env
        return subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=60).stdout


def place_of(pod: Json, claims: list[Json], case: Case) -> tuple[set[str], dict[str, int]]:
    """The pools that could have taken a pod, and its devices. One that claims its chips is judged where it landed."""
    if claimed := kubelet.claimed_gpus(pod, claims):
        return {pod["spec"]["nodeName"].rpartition("-")[0]}, kubelet.devices(pod) | {"claimed": claimed}
    return kubelet.possible_pools(pod, case.extra_pools()), kubelet.devices(pod)


def check_pods(case: Case, plane: Plane) -> Iterator[str]:
    wanted = [re.findall(r"^(\d+) on (\S+)(?: with (\d+))?$", text)[0] for text in case.every("pods")]
    total = sum(int(count) for count, _, _ in wanted)
    wait_for(lambda: sum("nodeName" in pod["spec"] for pod in plane.api.every("pods")) >= total, 30)
    pods = plane.api.every("pods")
    for pod in pods:
        if "nodeName" not in pod["spec"]:
            yield f"{pod['metadata']['name']} is not scheduled: {pod['status'].get('conditions')}"
            return
    if len(pods) != total:
        yield f"{len(pods)} pods, wanted {total}"
    claims = plane.api.every("resourceclaims")
    places = [place_of(pod, claims, case) for pod in pods]
    for count, names, chips in wanted:
        if names == "any":
            matching = [devices for _, devices in places if not devices]
        else:
            matching = [devices for pools, devices in places if pools == set(names.split("|"))]
            matching = [devices for devices in matching if not chips or int(chips) in devices.values()]
        if len(matching) != int(count):
            seen = sorted({(tuple(sorted(pools)), str(devices)) for pools, devices in places})
            yield f"wanted {count} pods bound to exactly {names} with {chips} chips; pods can go to {seen}"


def check_slices(plane: Plane) -> Iterator[str]:
    nodes = [node["metadata"] for node in plane.api.every("nodes")]
    slice_of = {node["name"]: node["labels"].get(fleet.NODE_POOL) for node in nodes}
    pods = plane.api.every("pods")
    used = {(pod["metadata"]["labels"]["job-name"], slice_of.get(pod["spec"].get("nodeName"))) for pod in pods}
    if not len(used) == len({job for job, _ in used}) == len({pool for _, pool in used}):
        yield f"each Job must have one slice to itself: {sorted(used, key=str)}"


def check_fragments(case: Case, objects: list[Json]) -> Iterator[str]:
    latest = {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]): item for item in objects}
    for mark, is_wanted in (("has", True), ("hasnt", False)):
        for text in case.every(mark):
            kind, _, fragment = text.partition(" ")
            of_kind = [item for item in latest.values() if item["kind"] == kind]
            if any(contains(item, yaml.safe_load(fragment or "{}")) for item in of_kind) != is_wanted:
                yield f"{'no' if is_wanted else 'an unwanted'} {text}"


def admit_suspended_jobs(plane: Plane) -> None:
    """As a queue would."""
    for job in plane.api.every("jobs"):
        if job["spec"].get("suspend"):
            place = path("jobs", job["metadata"]["namespace"], job["metadata"]["name"])
            plane.api.call("PATCH", place, {"spec": {"suspend": False}}, "merge-patch+json")


def check_stored(case: Case, plane: Plane, stored: list[Json]) -> Iterator[str]:
    plane.create([child for item in stored for child in derived.children(item)])
    admit_suspended_jobs(plane)
    if case.every("pods"):
        yield from check_pods(case, plane)
    if case.every("sliced"):
        yield from check_slices(plane)
    pods, services = plane.api.every("pods"), plane.api.every("services")
    for pod in pods:
        for name, host in kubelet.environment(pod, pod["spec"]["containers"][0]).items():
            if HOST_VARIABLE.fullmatch(name) and not kubelet.resolves(host, pod, pods, services):
                yield f"{pod['metadata']['name']}: {name}={host} names no pod"
    yield from check_fragments(case, stored + pods)
    if case.every("prints"):
        yield from case.check_printed("".join(run_main_container(pod) for pod in pods))


def clear(plane: Plane, stored: list[Json]) -> None:
    def delete_all(plurals: list[str]) -> bool:
        found = [(plural, item["metadata"]) for plural in plurals for item in plane.api.every(plural)]
        for plural, metadata in found:
            plane.api.delete(plural, metadata["namespace"], metadata["name"], gracePeriodSeconds=0)
        return not found

    # Nothing here would finish deleting a namespace.
    if own := [item for item in stored if item["kind"] != "Namespace"]:
        plane.kubectl("delete --ignore-not-found --wait=false -f -", as_list(own))
    delete_all(OWNERS)
    eventually(lambda: delete_all(["pods", "resourceclaims"]))


def check(case: Case, output: str, plane: Plane) -> Iterator[str]:
    stored = [item for pool in case.extra_pools() for item in fleet.objects_of(pool)]
    try:
        plane.create(stored)
        if case.every("over"):
            stored += plane.apply(case.path.read_text())
        stored += plane.apply(output)
        yield from check_stored(case, plane, stored)
    finally:
        clear(plane, stored)
