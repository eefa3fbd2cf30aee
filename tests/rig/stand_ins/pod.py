"""Runs the containers of a bound pod in namespaces of their own, and reports on them as a kubelet would."""

import base64
import itertools
import re
import subprocess
import threading
import time
from pathlib import Path

from harness import api
from harness.api import Json

from . import api_service
from .container import Container
from .machine import APP, GATEWAY, QUIET, SYSTEM_USERS, Image, shell
from .store import Store, name_of, now

NUMBERS = itertools.count(2)


def expand(text: str, env: dict[str, str]) -> str:
    return re.sub(r"\$(\$|\((.*?)\))", lambda found: "$" if found[1] == "$" else env.get(found[2], found[0]), text)


class Pod(threading.Thread):
    def __init__(self, store: Store, pod: Json, images: dict[str, Image], folder: Path, delay: float) -> None:
        super().__init__(daemon=True)
        self.store, self.pod, self.spec, self.images, self.delay = store, pod, pod["spec"], images, delay
        self.name, self.namespace = name_of(pod), pod["metadata"]["namespace"]
        self.number = next(NUMBERS)
        self.address = f"10.244.{self.number // 250}.{self.number % 250 + 2}"
        self.shared, self.folder = folder / "shared", folder / f"pod-{self.number}"
        self.log = folder / f"{self.number:03}-{self.name}.log"
        self.hostname = self.spec.get("hostname", self.name)
        self.stopping = threading.Event()
        self.began = now()
        self.deadline = time.monotonic() + self.spec.get("activeDeadlineSeconds", 1e9)
        self.containers: dict[str, Container] = {}
        self.waiting: Json = {"reason": "ContainerCreating"}
        self.mounted: list[Path] = []

    def data(self, plural: str, name: str) -> dict[str, str]:
        data: dict[str, str] = (self.store.call("GET", api.path(plural, self.namespace, name)) or {})["data"]
        return {key: base64.b64decode(text).decode() for key, text in data.items()} if plural == "secrets" else data

    def value(self, source: Json) -> str:
        if path := source.get("fieldRef", {}).get("fieldPath"):
            if keyed := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
                return str(self.pod["metadata"].get(keyed[1], {}).get(keyed[2], ""))
            part, key = path.split(".")
            return self.address if key == "podIP" else str(self.pod[part].get(key, ""))
        ((form, reference),) = source.items()
        return self.data("secrets" if form == "secretKeyRef" else "configmaps", reference["name"])[reference["key"]]

    def in_memory(self, path: Path, size: str) -> Path:
        path.mkdir(parents=True)
        shell(f"mount -t tmpfs -o size={size} tmpfs {path}")
        self.mounted.append(path)
        return path

    def make_volume(self, volume: Json) -> Path:
        path = self.folder / "volumes" / volume["name"]
        if "persistentVolumeClaim" in volume:
            return self.shared
        # A Secret's folder is in memory too, and so has the mode 1777.
        if "secret" in volume or volume.get("emptyDir", {}).get("medium") == "Memory":
            self.in_memory(path, "50%")
        else:
            path.mkdir(parents=True)
            path.chmod(0o777)
        for key, plural, name in (("configMap", "configmaps", "name"), ("secret", "secrets", "secretName")):
            for file, text in self.data(plural, volume[key][name]).items() if key in volume else []:
                (path / file).write_text(text)
                (path / file).chmod(volume[key]["defaultMode"])
        return Path(path)

    def make_sandbox(self) -> None:
        words = ["unshare", "-nui", "sh", "-c", f"hostname {self.hostname}; echo; exec cat"]
        self.pause = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        next(iter(self.pause.stdout or []))
        shell(f"ip link add name v{self.number} master pods up type veth peer name eth0 netns {self.pause.pid}")
        inside = f"ip link set lo up; ip addr add {self.address}/16 dev eth0; ip link set eth0 up"
        inside += f"; ip route add {api_service.ADDRESS} via {GATEWAY}"
        shell(f"nsenter -t {self.pause.pid} -n sh -ec '{inside}'")
        self.in_memory(self.folder / "shm", "64m")
        self.volumes = {volume["name"]: self.make_volume(volume) for volume in self.spec.get("volumes", [])}

    def account_files(self) -> Path:
        """What the kubelet projects for a pod's service account."""
        path = api.path("serviceaccounts", self.namespace, self.spec["serviceAccountName"]) + "/token"
        issued = self.store.call("POST", path, {"spec": {}}) or {}
        folder = self.folder / "account"
        folder.mkdir(exist_ok=True)
        (folder / "token").write_text(issued["status"]["token"])
        (folder / "namespace").write_text(self.namespace)
        (folder / "ca.crt").write_text(self.store.server.certificate.read_text())
        return folder

    def name_files(self) -> dict[str, str]:
        domain = f"{self.namespace}.svc.cluster.local"
        full = f"{self.hostname}.{self.spec['subdomain']}.{domain} " if "subdomain" in self.spec else ""
        searches = [domain, "svc.cluster.local", "cluster.local", *self.spec.get("dnsConfig", {}).get("searches", [])]
        return {
            "/etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n{self.address} {full}{self.hostname}\n",
            "/etc/resolv.conf": f"search {' '.join(searches)}\nnameserver {GATEWAY}\noptions ndots:5\n",
            "/etc/hostname": self.hostname + "\n",
            "/etc/passwd": SYSTEM_USERS,
            "/etc/shadow": "root:*:1::::::\n",
            "/etc/environment": "",
        }

    def image_of(self, described: Json) -> Image | None:
        return self.images.get(described["image"].rsplit("/", 1)[-1].split(":")[0])

    def start_container(self, described: Json, image: Image) -> Container:
        env: dict[str, str] = {}
        for item in described.get("env", []):
            source = item.get("valueFrom")
            env[item["name"]] = self.value(source) if source else expand(item.get("value", ""), env)
        security = self.spec.get("securityContext", {}) | described.get("securityContext", {})
        user = security.get("runAsUser", 0)
        mounts = {"/dev/shm": (self.folder / "shm", False), "/shared": (self.shared, False), "/app": (APP, True)}
        mounts[str(image.prefix)] = (image.prefix, True)
        for mount in described.get("volumeMounts", []):
            path = self.volumes[mount["name"]] / mount.get("subPath", "")
            mounts[mount["mountPath"]] = (path, mount.get("readOnly", False))
        if "serviceAccountName" in self.spec:
            mounts["/var/run/secrets/kubernetes.io/serviceaccount"] = (self.account_files(), True)
            env |= {"KUBERNETES_SERVICE_HOST": api_service.ADDRESS, "KUBERNETES_SERVICE_PORT": str(api_service.PORT)}
        of_image = {"PATH": f"{image.prefix}/bin:/usr/sbin:/usr/bin", "HOSTNAME": self.hostname}
        start = {
            "pod": self.pause.pid,
            "scratch": str(self.folder / "scratch"),
            "layers": [str(layer) for layer in image.layers],
            "files": self.name_files() | image.files,
            "mounts": [(str(source), target, flag) for target, (source, flag) in mounts.items()],
            "workdir": described.get("workingDir", "/app"),
            "user": user,
            "group": security.get("runAsGroup", 0),
            "env": of_image | {"HOME": "/" if user else "/root"} | image.env | env | QUIET,
            "argv": [expand(word, env) for word in described.get("command", []) + described.get("args", [])],
        }
        self.containers[described["name"]] = Container(described, start, self.folder, self.log)
        return self.containers[described["name"]]

    def report(self, phase: str, is_ready: bool = False) -> None:
        def describe(described: Json) -> Json:
            running = self.containers.get(described["name"])
            state = running.state() if running else {"waiting": self.waiting}
            constant = {"name": described["name"], "image": described["image"], "imageID": "", "restartCount": 0}
            return constant | {"ready": is_ready, "state": state}

        status = {
            "phase": phase,
            "startTime": self.began,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "conditions": [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": now()}],
            "containerStatuses": [describe(each) for each in self.spec["containers"]],
            "initContainerStatuses": [describe(each) for each in self.spec.get("initContainers", [])],
        }
        body = {"metadata": {"uid": self.pod["metadata"]["uid"]}, "status": status}
        path = api.path("pods", self.namespace, self.name) + "/status"
        self.store.call("PATCH", path, body, "strategic-merge-patch+json")

    def goes_on(self) -> bool:
        return not self.stopping.wait(0.1) and time.monotonic() < self.deadline

    def finish(self, containers: list[Container]) -> bool:
        """Waits for these, stops them if the pod is to end, and says whether all succeeded."""
        while not all(container.ended for container in containers) and self.goes_on():
            pass
        for container in containers:
            container.stop(self.spec.get("terminationGracePeriodSeconds", 30))
        return not any(container.process.returncode for container in containers)

    def run_containers(self, sidecars: list[Container]) -> bool:
        for described in self.spec.get("initContainers", []) + self.spec["containers"]:
            image = self.image_of(described)
            if not image:
                self.waiting = {"reason": "ErrImagePull", "message": f"{described['image']}: not found"}
                self.report("Pending")
                self.stopping.wait()
            if not image or self.stopping.is_set():
                return False
            container = self.start_container(described, image)
            if described.get("restartPolicy") == "Always":
                sidecars.append(container)
            elif described not in self.spec["containers"] and not self.finish([container]):
                return False
        main = [self.containers[described["name"]] for described in self.spec["containers"]]
        self.report("Running")
        while not any(container.ended for container in main) and self.goes_on():
            if all(container.is_ready(self.address) for container in main):
                self.report("Running", is_ready=True)
                break
            self.stopping.wait(2)
        return self.finish(main)

    def run(self) -> None:
        sidecars: list[Container] = []
        self.report("Pending")
        self.stopping.wait(self.delay)
        self.make_sandbox()
        has_succeeded = self.run_containers(sidecars)
        self.stopping.set()
        self.finish(sidecars)
        self.pause.communicate()
        shell("; ".join(f"umount -l {path}" for path in self.mounted))
        self.report("Succeeded" if has_succeeded else "Failed")
