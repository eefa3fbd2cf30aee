"""Trains a model of random weights on random tokens with Transformers' Trainer, and prints its speed and its memory.

usage: python3 trial.py ROW    (a row of training.csv as JSON; the model's config.json is in the current folder)
"""

import json
import statistics
import sys
import time
from itertools import pairwise
from typing import Any

import peft
import torch
import transformers

GIB = 2**30
STEPS = 8
# These allocate the optimizer's state, and compile.
FIRST_STEPS = 3


def load(row: dict[str, str]) -> Any:
    has_master_weights = row["method"] == "full" and row["precision"] == "mixed"
    config = transformers.AutoConfig.from_pretrained(".")
    config.use_cache = False
    with torch.device("cuda"):
        dtype = torch.float32 if has_master_weights else torch.bfloat16
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    if row["method"] == "full":
        return model
    targets = "all-linear" if row["lora_targets"] == "all" else [f"{letter}_proj" for letter in row["lora_targets"]]
    adapters = peft.LoraConfig(r=int(row["lora_rank"]), target_modules=targets, task_type="CAUSAL_LM")
    return peft.get_peft_model(model, adapters)


def main() -> None:
    row: dict[str, str] = json.loads(sys.argv[1])
    batch, micro_batch, sequence = int(row["local_batch"]), int(row["micro_batch"]), int(row["seq_len"])
    model = load(row)
    samples = torch.randint(model.config.vocab_size, (STEPS * batch, sequence))
    settings = transformers.TrainingArguments(
        max_steps=STEPS,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=batch // micro_batch,
        gradient_checkpointing=row["recompute"] == "full",
        torch_compile=row["compiled"] == "yes",
        bf16=True,
        save_strategy="no",
        disable_tqdm=True,
    )
    ends: list[float] = []

    def end_step(*_: object, **__: object) -> None:
        torch.cuda.synchronize()
        ends.append(time.perf_counter())

    clock = transformers.TrainerCallback()
    clock.on_step_end = end_step
    data = [{"input_ids": sample, "labels": sample} for sample in samples]
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    transformers.Trainer(model=model, args=settings, train_dataset=data, callbacks=[clock]).train()

    seconds = statistics.median(later - earlier for earlier, later in pairwise(ends[FIRST_STEPS - 1 :]))
    measured = {
        "tokens_per_s_per_chip": round(batch * sequence / seconds),
        "allocated_gib": round(torch.cuda.max_memory_allocated() / GIB, 2),
        "reserved_gib": round(torch.cuda.max_memory_reserved() / GIB, 2),
    }
    print("measured", json.dumps(measured))


if __name__ == "__main__":
    main()
