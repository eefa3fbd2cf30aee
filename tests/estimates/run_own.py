"""Runs the rows of own/training.csv that have no outcome yet through `accelc run`, and fills them in.

usage: python3 tests/estimates/run_own.py ACCELC CLUSTER.accel CHIP    (a Slurm cluster; own/README.md says more)
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from score import HERE, Row, Score, fields, training_block

OWN = HERE / "own"


def measure(accelc: Path, cluster: Path, config: Path, row: Row) -> Row:
    job = fields(accelerator=row["chip"], chips=1, command=["python3", "trial.py", json.dumps(row)])
    # A run that accelc would refuse is tried too, to learn whether that is right.
    parts = [job, 'code { from = "." }', training_block(row, check_memory=False)]
    with tempfile.TemporaryDirectory() as work:
        shutil.copy(OWN / "trial.py", work)
        shutil.copy(config, f"{work}/config.json")
        program = f'model "m" {{ config = "config.json" }}\njob "{row["id"]}" {{ {", ".join(parts)} }}\n'
        Path(work, "job.accel").write_text(f"{cluster.read_text()}\n{program}")
        done = subprocess.run([accelc, "run"], cwd=work, capture_output=True, text=True)
    print(done.stdout, done.stderr, flush=True)
    if done.returncode == 0:
        measured: Row = json.loads(done.stdout.rpartition("measured ")[2].splitlines()[0])
        return measured | {"outcome": "ran"}
    return {"outcome": "oom"} if "a chip ran out of memory" in done.stderr else {}


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    accelc, cluster, chip = Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3]
    runs = Score(accelc, OWN, verbose=False)
    rows = runs.rows("training.csv")
    for row in rows:
        if row["chip"] == chip and not row["outcome"]:
            row |= measure(accelc, cluster, runs.config(row["model"]), row)
            with (OWN / "training.csv").open("w") as file:
                table = csv.DictWriter(file, row, lineterminator="\n")
                table.writeheader()
                table.writerows(rows)


if __name__ == "__main__":
    main()
