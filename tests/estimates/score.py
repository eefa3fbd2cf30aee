"""Holds `accelc plan` against published measurements. README.md describes them.

usage: python3 tests/estimates/score.py ACCELC [FOLDER] [-v]    (-v prints every row)
"""

import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
GIB = 2**30
PRELUDE = """\
accelerator "h100-96gb" extends "h100" { memory = 95Gi, bandwidth = 2400 }
model "m" { config = "config.json" }
"""
CHIPS = {"rtx4090": "rtx-4090", "ascend-32gb": "ascend-910b4"}
TRAINERS = {"hf-trainer": "transformers", "nemo-automodel": "torchtitan"}
IN_RANGE = "the speed is in its range, whose ends are at most 3.5 times apart"
Row = dict[str, str]


@dataclass
class Answer:
    estimate: dict[str, Any]
    refusal: str
    warned: bool

    def part(self, name: str) -> float | None:
        return (self.estimate.get("parts") or {}).get(name)


def fields(**values: object) -> str:
    return ", ".join(f"{name} = {json.dumps(value)}" for name, value in values.items() if value not in (None, ""))


def hardware(row: Row) -> str:
    chips = int(row["chips"])
    slices = chips // 256 if row["chip"] == "tpu-v6e" and chips > 256 else None
    network = "rdma" if chips > 8 and not row["chip"].startswith("tpu") else None  # the published runs had a fabric
    return fields(
        accelerator=CHIPS.get(row["chip"], row["chip"]),
        chips=chips // (slices or 1),
        slices=slices,
        network=network,
        image="example.com/a:1",
    )


def training_block(row: Row, check_memory: bool | None = None) -> str:
    stages, local = int(row["pp"] or 1), int(row["local_batch"] or 0)
    micro = int(row["micro_batch"] or max(1, local // stages))
    settings = fields(
        model="m",
        trainer=TRAINERS.get(row["framework"], row["framework"]),
        method=row["method"],
        lora_rank=row["lora_rank"],
        lora_targets=row["lora_targets"],
        zero={"none": 0, "zero1": 1, "zero2": 2}.get(row["sharding"], 3),
        tensor_parallel=row["tp"],
        pipeline_parallel=row["pp"],
        context_parallel=row["cp"],
        expert_parallel=row["ep"],
        sequence=row["seq_len"],
        micro_batch=micro,
        accumulation=max(1, local // micro),
        recompute=row["recompute"].replace("offload", "full"),
        precision=row["precision"] if row["precision"] in ("fp8", "nvfp4") else "bf16",
        master_weights=row["precision"] != "pure-bf16",
        loss=row["loss"],
        compile={"yes": True, "no": False}.get(row["compiled"]),
        check_memory=check_memory,
    )
    return f"training {{ {settings} }}"


def training(row: Row) -> str:
    return f'job "j" {{ {hardware(row)}, command = "true"\n  {training_block(row)} }}'


def service(row: Row, config: Path, more: str) -> str:
    plain = row["weights"] in ("bf16", "fp16", "fp32")
    says_itself = "quantization_config" in config.read_text()
    stored = fields(precision=row["weights"]) if plain else "" if says_itself else fields(quantization=row["weights"])
    engine = "sglang" if row.get("engine") == "sglang" else "vllm"  # accelc knows no others
    return f'service "s" {{ {hardware(row)}, engine = "{engine}", model = "m"\n  {stored}\n  {more} }}'


def start_up(row: Row) -> str:
    batch = row["max_num_batched_tokens"]
    return fields(
        tensor_parallel=row["tp"],
        pipeline_parallel=row["pp"],
        data_parallel=row["dp"],
        expert_parallel=int(row["dp"] or 1) > 1 or None,
        context=row["max_model_len"],
        memory_fraction=float(row["gpu_memory_utilization"] or 0.9),
        kv_precision="fp8" if row["kv_dtype"].startswith("fp8") else None,
        args=["--max-num-batched-tokens", batch] if batch else None,
    )


def under_load(row: Row) -> str:
    load = fields(input=row["input_tokens"], output=row["output_tokens"], concurrency=row["batch"])
    copies = int(row.get("dp") or 1)
    settings = fields(
        context=int(row["input_tokens"]) + int(row["output_tokens"]),
        memory_fraction=0.95,
        tensor_parallel=row.get("tp"),
        data_parallel=copies if copies > 1 else None,
        expert_parallel=copies > 1 or None,
        kv_precision="fp8" if row.get("kv_dtype", "").startswith("fp8") else None,
    )
    return f"{settings}\n  load {{ {load} }}"


def split(row: Row) -> tuple[Row, int, str]:
    """The row of one decoding replica, the number of those, and the fields that add the prefill."""
    if not row.get("prefill_chips"):
        return row, 1, ""
    decode, prefill, copies = (
        int(row["tp"]) * int(row["dp"]),
        int(row["prefill_tp"]) * int(row["prefill_dp"]),
        int(row["prefill_dp"]),
    )
    replicas = (int(row["chips"]) - int(row["prefill_chips"])) // decode
    settings = fields(
        chips=prefill,
        replicas=int(row["prefill_chips"]) // prefill,
        tensor_parallel=row["prefill_tp"],
        data_parallel=copies,
        expert_parallel=copies > 1,
    )
    replica = row | {"chips": str(decode), "batch": str(max(1, round(int(row["batch"]) / replicas)))}
    return replica, replicas, f"\n  replicas = {replicas}, prefill {{ {settings} }}"


def output_rate(row: Row) -> float | None:
    share = int(row["output_tokens"]) / (int(row["input_tokens"]) + int(row["output_tokens"]))
    return float(row["output_tokens_per_s"] or float(row["total_tokens_per_s"] or 0) * share) or None


class Score:
    def __init__(self, accelc: Path, folder: Path, verbose: bool) -> None:
        self.accelc, self.folder, self.verbose = accelc, folder, verbose
        self.errors: dict[str, list[float | None]] = {}
        self.outcomes: dict[str, list[bool]] = {}

    def rows(self, name: str) -> list[Row]:
        path = self.folder / name
        return list(csv.DictReader(path.open())) if path.exists() else []

    def config(self, model: str) -> Path:
        return next(path for place in (self.folder, HERE) if (path := place / f"configs/{model}.json").exists())

    def ask(self, model: str, program: str) -> Answer:
        with tempfile.TemporaryDirectory() as work:
            shutil.copy(self.config(model), f"{work}/config.json")
            Path(work, "a.accel").write_text(PRELUDE + program)
            command = [str(self.accelc), "plan", "a.accel", "--json", "--message-format=json"]
            done = subprocess.run(command, cwd=work, capture_output=True, text=True, timeout=60)
        found = [json.loads(line) for line in done.stderr.splitlines()]
        estimate = {} if done.returncode else json.loads(done.stdout)["workloads"][0].get("estimate") or {}
        refusal = "; ".join(d["message"] for d in found if d["severity"] == "error")
        return Answer(
            estimate,
            refusal,
            any(d["severity"] == "warning" and "GiB" in d["message"] + (d["help"] or "") for d in found),
        )

    def compare(self, quantity: str, label: str, said: float | None, measured: float) -> None:
        error = None if said is None else abs(said / measured - 1)
        self.errors.setdefault(quantity, []).append(error)
        if self.verbose:
            estimate, miss = ("-", "") if error is None else (f"{said:.4g}", f"{error:7.1%}")
            print(f"{label:8} {quantity:22} {estimate:>10} {measured:>10.4g} {miss}")

    def within_range(self, answer: Answer, measured: float) -> None:
        if self.folder.name == "recent":
            low, high = answer.estimate.get("tokens_per_second_range") or (0, 0)
            self.outcomes.setdefault(IN_RANGE, []).append(low <= measured <= high <= 3.5 * low)

    def outcome(self, row: Row, answer: Answer, ran: bool) -> None:
        right = not answer.refusal if ran else "GiB" in answer.refusal or "divi" in answer.refusal or answer.warned
        self.outcomes.setdefault("ran, and is not refused" if ran else "failed, and is flagged", []).append(right)
        if ran:
            self.outcomes.setdefault("ran, and gets no warning", []).append(not answer.refusal and not answer.warned)
        if self.verbose and not right:
            print(f"{row['id']:8} {row['outcome']}, but: {answer.refusal or 'nothing is said'}")

    def models(self) -> None:
        for row in self.rows("models.csv"):
            program = 'service "s" { accelerator = "b200", engine = "vllm", model = "m", check_memory = false }'
            self.compare(
                "parameters",
                row["name"],
                self.ask(row["name"], program).estimate.get("parameters"),
                int(row["parameters"]),
            )

    def trainings(self) -> None:
        for row in self.rows("training.csv"):
            answer = self.ask(row["model"], training(row))
            self.outcome(row, answer, row["outcome"] == "ran")
            peak, speed = answer.estimate.get("memory_bytes"), answer.estimate.get("tokens_per_second")
            if row["allocated_gib"]:
                self.compare(
                    "training memory",
                    row["id"],
                    peak and (peak - (answer.part("overhead") or 0)) / GIB,
                    float(row["allocated_gib"]),
                )
            elif row["reserved_gib"]:
                self.compare("training memory", row["id"], peak and peak / GIB, float(row["reserved_gib"]))
            if row["tokens_per_s_per_chip"] and int(row["seq_len"]) <= 8192:
                self.compare(
                    "training speed",
                    row["id"],
                    speed and speed / int(row["chips"]),
                    float(row["tokens_per_s_per_chip"]),
                )
                self.within_range(answer, float(row["tokens_per_s_per_chip"]) * int(row["chips"]))

    def servings(self) -> None:
        for row in self.rows("serving.csv"):
            answer = self.ask(row["model"], service(row, self.config(row["model"]), start_up(row)))
            self.outcome(row, answer, row["outcome"] == "started")
            for quantity, part, column in (
                ("serving weights", "weights", "weights_gib"),
                ("serving KV cache", "kv_cache", "kv_gib"),
            ):
                if row["outcome"] == "started" and float(row[column] or 0) > 5:
                    said = answer.part(part)
                    self.compare(quantity, row["id"], said and said / GIB, float(row[column]))

    def loads(self) -> None:
        for row in self.rows("serving-throughput.csv") + self.rows("serving-latency.csv"):
            if row["chip"] == "mi300x" and self.folder == HERE:  # see README.md
                continue
            replica, replicas, prefill = split(row)
            answer = self.ask(row["model"], service(replica, self.config(row["model"]), under_load(replica) + prefill))
            if "engine" in row:
                self.outcome({**row, "outcome": "ran"}, answer, True)
            if measured := output_rate(row):
                self.compare("serving speed", row["id"], answer.estimate.get("tokens_per_second"), measured / replicas)
                self.within_range(answer, measured / replicas)
            for quantity, key in (("time to first token", "ttft_ms"), ("time per output token", "tpot_ms")):
                if row.get(key):
                    self.compare(quantity, row["id"], answer.estimate.get(key), float(row[key]))


def spread(errors: list[float]) -> tuple[float, float]:
    return statistics.median(errors), sorted(errors)[(len(errors) * 4 - 1) // 5]


# The greatest median error, and (for this folder's rows) the greatest error of the best four in five.
TARGETS = {
    "parameters": (0.001, 0.005),
    "serving weights": (0.02, 0.05),
    "serving KV cache": (0.05, 0.12),
    "training memory": (0.10, 0.20),
    "training speed": (0.15, 0.30),
    "serving speed": (0.15, 0.30),
    "time per output token": (0.40, 0.60),
    "time to first token": (0.50, 0.80),
}
SHARES = {
    "ran, and is not refused": 1.0,
    "ran, and gets no warning": 0.85,
    "failed, and is flagged": 0.75,
    IN_RANGE: 0.75,
}
# In the other folders, two sources on one set-up differ by about this much.
RECENT_MEDIANS = {"training memory": 0.15, "training speed": 0.22, "serving speed": 0.22, "time per output token": 0.33}


def main() -> int:
    places = [Path(word).resolve() for word in sys.argv[1:] if word != "-v"]
    if not places:
        sys.exit(__doc__)
    score = Score(places[0], places[1] if len(places) > 1 else HERE, "-v" in sys.argv)
    score.models()
    score.trainings()
    score.servings()
    score.loads()
    met = []
    for quantity, found in score.errors.items():
        errors, given = (
            [1.0 if error is None else error for error in found],
            [error for error in found if error is not None],
        )
        median, most = spread(errors)
        target = RECENT_MEDIANS.get(quantity, TARGETS[quantity][0]) if score.folder != HERE else TARGETS[quantity][0]
        met.append(median <= target and (most <= TARGETS[quantity][1] or score.folder != HERE))
        figures = f"median {median:.1%}, four in five {most:.1%}, worst {max(errors):.1%}"
        print(f"{'ok  ' if met[-1] else 'FAIL'} {quantity}: {len(errors)} rows, {figures}")
        if len(given) < len(errors):
            rest = "; the others: median {:.1%}, four in five {:.1%}".format(*spread(given)) if given else ""
            print(f"       {len(errors) - len(given)} have no estimate and count as 100%{rest}")
    for claim, rights in score.outcomes.items():
        met.append(sum(rights) >= int(SHARES[claim] * len(rights)))
        print(f"{'ok  ' if met[-1] else 'FAIL'} {claim}: {sum(rights)} of {len(rights)}")
    print(f"score: {sum(met)} passed, {len(met) - sum(met)} failed")
    return 0 if met and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
