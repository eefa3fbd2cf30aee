"""One kubelet for all nodes: it runs the pods that the scheduler binds, keeps DNS current, and serves their logs."""

import contextlib
import re
import ssl
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from . import dns
from .container import Container
from .machine import GATEWAY, Image
from .pod import Pod
from .store import Store, name_of

PORT = 10250


@dataclass
class Conditions:
    """How the nodes treat one namespace."""

    folder: Path
    # Pods whose name matches start so many seconds late.
    delays: dict[str, float] = field(default_factory=dict)
    dns_lag: float = 0
    zones: list[tuple[float, dns.Zone]] = field(default_factory=list)


class Kubelet:
    def __init__(self, store: Store, images: dict[str, Image], certificates: Path) -> None:
        self.store, self.images = store, images
        self.namespaces: dict[str, Conditions] = {}
        self.pods: dict[str, Pod] = {}
        self.dns = dns.Server(GATEWAY)
        self.serve_logs(certificates)

    def act(self) -> None:
        for namespace, conditions in list(self.namespaces.items()):
            pods = self.store.every("pods", namespace)
            conditions.zones.append((time.monotonic(), dns.zone(self.store.every("services", namespace), pods)))
            while conditions.zones and time.monotonic() - conditions.zones[0][0] >= conditions.dns_lag:
                self.dns.zones[namespace] = conditions.zones.pop(0)[1]
            for pod in (pod for pod in pods if pod["spec"].get("nodeName")):
                uid, name = pod["metadata"]["uid"], name_of(pod)
                if uid not in self.pods:
                    delay = sum(seconds for pattern, seconds in conditions.delays.items() if re.search(pattern, name))
                    self.pods[uid] = Pod(self.store, pod, self.images, conditions.folder, delay)
                    self.pods[uid].start()
                if "deletionTimestamp" in pod["metadata"]:
                    self.pods[uid].stopping.set()
                    if not self.pods[uid].is_alive():
                        self.store.delete("pods", namespace, name, gracePeriodSeconds=0, preconditions={"uid": uid})

    def abandon(self, namespace: str) -> None:
        del self.namespaces[namespace]
        for pod in [pod for pod in list(self.pods.values()) if pod.namespace == namespace]:
            pod.stopping.set()
            for container in list(pod.containers.values()):
                container.kill()

    def container(self, namespace: str, pod: str, name: str) -> Container | None:
        own = [each for each in list(self.pods.values()) if (each.namespace, each.name) == (namespace, pod)]
        return own[-1].containers.get(name) if own else None

    def serve_logs(self, certificates: Path) -> None:
        find = self.container

        class Logs(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                address = urlsplit(self.path)
                container = find(*address.path.split("/")[2:])
                self.send_response(200 if container else 400)
                self.end_headers()
                with contextlib.suppress(OSError):
                    if container:
                        self.write_log(container, dict(parse_qsl(address.query)))
                    else:
                        self.wfile.write(b"container is waiting to start: ContainerCreating")

            def write_log(self, container: Container, wish: dict[str, str]) -> None:
                sent = max(len(container.lines) - int(wish["tailLines"]), 0) if "tailLines" in wish else 0
                while True:
                    is_last = bool(container.ended) or "follow" not in wish
                    lines = container.lines[sent:]
                    sent += len(lines)
                    for stamp, line in lines:
                        if stamp >= wish.get("sinceTime", "").rstrip("Z"):
                            self.wfile.write(f"{stamp} ".encode() + line if "timestamps" in wish else line)
                    if is_last:
                        return
                    container.reader.join(0.2)

            def log_message(self, *_: object) -> None:
                """Requests are not logged."""

        server = ThreadingHTTPServer((GATEWAY, PORT), Logs)
        secure = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        secure.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
        server.socket = secure.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
