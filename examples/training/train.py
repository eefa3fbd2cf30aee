"""Trains a language model with the settings of a `training` block. usage: torchrun train.py TOKENS.pt"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import deepspeed
import torch
import transformers


def read(name: str) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads((Path(os.environ["ACCEL_CONFIG"]) / name).read_text())
    return settings


def main() -> None:
    config, settings = read("deepspeed.json"), read("training.json")
    training = settings["training"]
    config["optimizer"] = {"type": "AdamW", "params": {"lr": training["learning_rate"]}}
    warmup = {"warmup_max_lr": training["learning_rate"], "warmup_num_steps": training["warmup_steps"]}
    config["scheduler"] = {"type": "WarmupLR", "params": warmup}

    dtype = getattr(torch, settings["model"]["dtype"])
    model = transformers.AutoModelForCausalLM.from_pretrained(settings["model"]["name"], dtype=dtype)
    engine, *_ = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)

    # One row of token ids for each sample.
    tokens = torch.load(sys.argv[1])
    torch.manual_seed(torch.distributed.get_rank())
    while engine.global_steps < training["max_steps"]:
        batch = tokens[torch.randint(len(tokens), (training["batch_size"],))].to(engine.device)
        engine.backward(engine(input_ids=batch, labels=batch).loss)
        engine.step()


if __name__ == "__main__":
    main()
