"""The Service `kubernetes`, through which pods reach the API server. In a cluster, kube-proxy forwards it."""

import contextlib
import socket
import threading

from .machine import shell

ADDRESS = "10.96.0.1"
PORT = 443


def pump(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def forward_to(server: str) -> None:
    shell(f"ip addr add {ADDRESS}/32 dev pods")
    listener = socket.create_server((ADDRESS, PORT))
    host, port = server.split(":")

    def accept() -> None:
        while True:
            ends = listener.accept()[0], socket.create_connection((host, int(port)))
            for pair in (ends, ends[::-1]):
                threading.Thread(target=pump, args=pair, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
