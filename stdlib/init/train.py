"""Fits a line on several ranks, which average their gradients. It needs only Python: put your own program here."""

import argparse
import os
import random
import socket
import struct
import time

RANK: int = int(os.environ.get("RANK", "0"))
RANKS: int = int(os.environ.get("WORLD_SIZE", "1"))
MASTER: tuple[str, int] = (os.environ.get("MASTER_ADDR", "127.0.0.1"), int(os.environ.get("MASTER_PORT", "29500")))


def join() -> list[socket.socket]:
    """Rank 0 gets a connection to each other rank, and each of those one to rank 0."""
    if RANK == 0:
        with socket.create_server(("127.0.0.1" if MASTER[0] == "127.0.0.1" else "", MASTER[1])) as server:
            return [server.accept()[0] for _ in range(RANKS - 1)]
    while True:
        try:
            return [socket.create_connection(MASTER)]
        except OSError:
            time.sleep(0.5)  # Its node may start later than this one.


def receive(peer: socket.socket) -> float:
    return float(struct.unpack("d", peer.recv(8, socket.MSG_WAITALL))[0])


def average(value: float, peers: list[socket.socket]) -> float:
    if RANK > 0:
        peers[0].sendall(struct.pack("d", value))
        return receive(peers[0])
    mean: float = (value + sum(receive(peer) for peer in peers)) / RANKS
    for peer in peers:
        peer.sendall(struct.pack("d", mean))
    return mean


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--lr", type=float, default=0.5)
    options = parser.parse_args()
    peers: list[socket.socket] = join()
    print(f"rank {RANK} of {RANKS} has joined")

    random.seed(RANK)
    samples: list[float] = [random.uniform(-2, 2) for _ in range(1000)]
    slope: float = 0.0
    for epoch in range(1, options.epochs + 1):
        gradient: float = sum((slope - 3) * x * x for x in samples) / len(samples)
        slope -= options.lr * average(gradient, peers)
        if RANK == 0:
            print(f"epoch {epoch}: the slope is {slope:.3f}, and should be 3")


if __name__ == "__main__":
    main()
