"""Servers that end with the test, and waiting for them."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class Refused(Exception):
    """A server or its client did not accept something."""


def unused_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def wait_for(probe: Callable[[], T], seconds: float) -> T | None:
    """The first true thing that `probe` gives, or None if the time runs out."""
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        with contextlib.suppress(Refused):
            if result := probe():
                return result
        time.sleep(0.1)
    return None


def eventually(probe: Callable[[], T], seconds: float = 90) -> T:
    result = wait_for(probe, seconds)
    if result is None:
        raise TimeoutError(f"it did not come true within {seconds} seconds")
    return result


@contextlib.contextmanager
def daemon(folder: Path, *command: str, env: dict[str, str] | None = None) -> Iterator[None]:
    with (folder / f"{command[0]}.log").open("a") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=env)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode:
        raise Refused(done.stderr.strip()[-4000:] or f"{done.args[0]} exited with {done.returncode}")
    return done.stdout
