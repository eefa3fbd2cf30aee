"""The cluster's DNS for headless Services."""

import socket
import struct
import threading

from harness.api import Json

from .store import has_labels, name_of

ADDRESS, POINTER = 1, 12
FOUND, UNKNOWN_NAME = 0x8580, 0x8583
Zone = dict[str, list[str]]


def is_ready(pod: Json) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


def is_listed(pod: Json, service: Json) -> bool:
    spec = service["spec"]
    is_alive = "podIP" in pod["status"] and pod["status"]["phase"] not in ("Succeeded", "Failed")
    is_open = spec.get("publishNotReadyAddresses") or (is_ready(pod) and "deletionTimestamp" not in pod["metadata"])
    return bool(spec.get("clusterIP") == "None" and is_alive and is_open and has_labels(pod, spec["selector"]))


def zone(services: list[Json], pods: list[Json]) -> Zone:
    found: Zone = {}
    for service in services:
        domain = f"{name_of(service)}.{service['metadata']['namespace']}.svc.cluster.local"
        for pod in (pod for pod in pods if is_listed(pod, service)):
            address = pod["status"]["podIP"]
            host = pod["spec"].get("hostname") if pod["spec"].get("subdomain") == name_of(service) else None
            own = f"{host or address.replace('.', '-')}.{domain}"
            found.setdefault(domain, []).append(address)
            found.setdefault(own, []).append(address)
            found[".".join(reversed(address.split("."))) + ".in-addr.arpa"] = [own]
    return found


class Server:
    def __init__(self, address: str) -> None:
        self.zones: dict[str, Zone] = {}
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind((address, 53))
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            query, asker = self.socket.recvfrom(1024)
            self.socket.sendto(self.answer(query), asker)

    def answer(self, query: bytes) -> bytes:
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode().lower())
            at += size + 1
        name = ".".join(labels)
        (kind,) = struct.unpack("!H", query[at + 1 : at + 3])
        values = next((each[name] for each in list(self.zones.values()) if name in each), [])
        records = []
        if name.endswith(".arpa") and kind == POINTER:
            records = [b"".join(bytes([len(part)]) + part.encode() for part in f"{own}.".split(".")) for own in values]
        elif kind == ADDRESS:
            records = [socket.inet_aton(address) for address in values]
        head = query[:2] + struct.pack("!5H", FOUND if values else UNKNOWN_NAME, 1, len(records), 0, 0)
        answers = b"".join(struct.pack("!HHHIH", 0xC00C, kind, 1, 5, len(record)) + record for record in records)
        return head + query[12 : at + 5] + answers
