"""The table of docs/kinds.md, from the cases that have passed."""

from collections import defaultdict
from pathlib import Path

import yaml

# The first of these that a case's text has tells what it runs.
PROGRAMS: dict[str, str] = {
    "rig/ompi4": "Open MPI 4",
    "with_mpi": "Open MPI 5",
    "with_ray": "Ray",
    "with_jax": "JAX",
    "with_lightning": "Lightning",
    "accelerate launch": "accelerate",
    "deepspeed": "DeepSpeed",
    "torchrun": "torchrun",
    "per-chip": "a task for each chip",
    "": "plain programs",
}
COLUMNS: list[str] = ["has run to its end", "has had its grace", "has been restarted"]


def kind_of(output: str) -> str:
    if output.startswith("#!"):
        return "Slurm"
    last = list(yaml.safe_load_all(output))[-1]
    return "VolcanoJob" if "volcano" in last["apiVersion"] else str(last["kind"])


def column_of(path: Path) -> str | None:
    """A case that is meant to fail, and shows no grace, has none."""
    if "grace" in path.stem:
        return COLUMNS[1]
    if "#> ends" in path.read_text():
        return None
    return COLUMNS[2] if "resume" in path.stem or "retry" in path.stem else COLUMNS[0]


def table(passed: list[Path], outputs: Path) -> str:
    cells: dict[tuple[str, str], set[str]] = defaultdict(set)
    for path in passed:
        if column := column_of(path):
            program = next(name for sign, name in PROGRAMS.items() if sign in path.read_text())
            cells[kind_of((outputs / path.stem / "output").read_text()), column].add(program)
    rows = [["kind", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    for kind in sorted({kind for kind, _ in cells}):
        rows.append([kind, *(", ".join(sorted(cells[kind, column], key=str.lower)) for column in COLUMNS)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
