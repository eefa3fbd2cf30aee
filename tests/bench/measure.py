"""The time and the memory of a command."""

import random
import statistics
import subprocess
import sys
import time


def milliseconds(command: list[str], status: int | None = 0) -> float:
    """Without a `status`, any will do."""
    start: float = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if status not in (None, done.returncode):
        sys.exit(f"{command} ended with {done.returncode}")
    return (time.perf_counter() - start) * 1000


def medians(commands: list[list[str]], rounds: int, status: int | None = 0) -> list[float]:
    """In milliseconds. The commands take turns, so that a busy moment slows all of them.

    Their order is shuffled, since whatever follows a large program finds the processor's caches cold.
    """
    times: list[list[float]] = [[] for _ in commands]
    order = random.Random(0)
    for _ in range(rounds):
        for index in order.sample(range(len(commands)), len(commands)):
            times[index].append(milliseconds(commands[index], status))
    return [statistics.median(of_one) for of_one in times]


def peak_mib(command: list[str]) -> float:
    # A child's peak starts at its parent's size, so a small program has to be the parent.
    timed = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(timed.stderr.split()[-1]) / 1024
