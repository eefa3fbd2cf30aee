"""Prints each measured run that has a speed, with its program, as JSON. src/report/calibration.rs fits to these."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import score
from score import HERE, Row, Score

LATENCIES = ("ttft", "tpot")


def describe(runs: Score, row: Row, program: str, measured: dict[str, float]) -> dict[str, Any]:
    answers = next((other for other in runs.rows("predictions.csv") if other["id"] == row["id"]), {})
    # aiconfigurator's repository holds a sample of InferenceX's runs, so the two are one source.
    is_inferencex = "InferenceX" in row["source"] or "aiconfigurator" in row["source"]
    return {
        "id": row["id"],
        "source": "InferenceX" if is_inferencex else "/".join(row["source"].split("/")[2:5]),
        "config": str(runs.config(row["model"])),
        "program": score.PRELUDE + program,
        "measured": list(measured.items()),
        "other": [(name, float(text) / 1000) for name in LATENCIES if (text := answers.get(f"aic_{name}_ms"))],
    }


def published(folder: Path) -> Iterator[dict[str, Any]]:
    runs = Score(Path(), folder, verbose=False)
    for row in runs.rows("training.csv"):
        if row["tokens_per_s_per_chip"] and int(row["seq_len"]) <= 8192:
            speed = float(row["tokens_per_s_per_chip"]) * int(row["chips"])
            yield describe(runs, row, score.training(row), {"training": speed})
    for row in runs.rows("serving-throughput.csv") + runs.rows("serving-latency.csv"):
        if row["chip"] == "mi300x" and folder == HERE:  # see README.md
            continue
        replica, replicas, prefill = score.split(row)
        measured = {name: float(row[f"{name}_ms"]) / 1000 for name in LATENCIES if row.get(f"{name}_ms")}
        if rate := score.output_rate(row):
            measured["serving"] = rate / replicas
        program = score.service(replica, runs.config(row["model"]), score.under_load(replica) + prefill)
        yield describe(runs, row, program, measured)


if __name__ == "__main__":
    print(json.dumps([*published(HERE), *published(HERE / "recent"), *published(HERE / "own")]))
