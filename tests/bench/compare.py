"""Writes one sweep of TPU jobs with accelc and with each general language that is installed, and prints a table.

usage: python3 tests/bench/compare.py target/release/accelc    (it needs GNU time)
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from measure import medians, peak_mib

# For each number of jobs, how often it is timed.
ROUNDS: dict[int, int] = {1: 201, 1_000: 21, 10_000: 9}
# The others take too long for the largest sweep.
FAST: tuple[str, ...] = ("accelc", "jrsonnet")


def commands(accelc: str, count: int) -> dict[str, list[str]]:
    setting: str = f"count={count}"
    every: dict[str, list[str]] = {
        "accelc": [accelc, "build", "jobs.accel", "--set", setting],
        "jrsonnet": ["jrsonnet", "jobs.jsonnet", "--ext-str", setting, "-y", "-f", "yaml"],
        "Jsonnet": ["jsonnet", "jobs.jsonnet", "--ext-str", setting, "-y"],
        "Helm": ["helm", "template", "sweep", "chart", "--set", setting, "--kubeconfig", os.devnull],
        "CUE": ["cue", "export", "jobs.cue", "-t", setting, "-e", "objects", "--out", "yaml"],
    }
    installed = {tool: command for tool, command in every.items() if shutil.which(command[0])}
    return {tool: command for tool, command in installed.items() if count <= 1_000 or tool in FAST}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    accelc: str = str(Path(sys.argv[1]).resolve())
    os.chdir(Path(__file__).parent / "sweep")
    print("| jobs | tool | time | against accelc | memory |\n|---|---|---|---|---|")
    for count, rounds in ROUNDS.items():
        tools = commands(accelc, count)
        for tool, command in tools.items():
            written: int = subprocess.run(command, capture_output=True, check=True).stdout.count(b"Indexed")
            if written != count:
                sys.exit(f"{tool} wrote {written} jobs in place of {count}")
        times: list[float] = medians(list(tools.values()), rounds)
        for (tool, command), time in zip(tools.items(), times, strict=True):
            print(f"| {count:,} | {tool} | {time:,.1f} ms | {time / times[0]:.2f} | {peak_mib(command):.0f} MiB |")


if __name__ == "__main__":
    main()
