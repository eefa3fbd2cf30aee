"""Gives what accelc writes for every built-in model, on a spread of chips and counts, to an engine's own code.

usage: python check.py ACCELC vllm|sglang [CONFIGS]

Each command goes through the engine's parser. vLLM then also checks the model's type, context and parallel sizes, and
its blocks of fp8 weights. For that, CONFIGS is a folder with the models' files, named OWNER--NAME_config.json.
Python must find the release that the chips' images have. Run this with no network, since the engines look for one.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from parsers import sglang_parser, vllm_parser

HARDWARE: list[str] = [
    *(f'accelerator = "t4", chips = {count}' for count in (1, 4)),
    *(f'accelerator = "h100", chips = {count}' for count in (1, 2, 4, 8, 16, 32)),
    *(f'accelerator = "b200", chips = {count}' for count in (4, 8, 16)),
    'machine_type = "p5en.48xlarge", nodes = 2, prefill { chips = 8 }',
]
VARIABLES: dict[str, str] = {"$(LWS_GROUP_SIZE)": "2", "$(LWS_WORKER_INDEX)": "0", "$(LWS_LEADER_ADDRESS)": "leader"}


def containers(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield from value.get("containers", [])
        for key, inner in value.items():
            yield from containers(inner) if key != "workerTemplate" else []


def expanded(word: str, variables: dict[str, str]) -> str:
    for name, value in variables.items():
        word = word.replace(name, value)
    return word


def commands(accelc: str, engine: str, model: str) -> Iterator[list[str]]:
    """The words after `serve`, for all hardware on which the model builds."""
    for hardware in HARDWARE:
        program = f'service "a" {{ engine = "{engine}", model = "{model}", {hardware} }}'
        built = subprocess.run([accelc, "build", "-"], input=program, capture_output=True, text=True)
        for manifest in yaml.safe_load_all(built.stdout):
            nodes = {"$(LWS_GROUP_SIZE)": str(manifest.get("spec", {}).get("leaderWorkerTemplate", {}).get("size"))}
            for words in (container["command"] for container in containers(manifest)):
                if "serve" in words:
                    yield [expanded(word, VARIABLES | nodes) for word in words[words.index("serve") + 1 :]]


def check_blocks(config: Any, given: Namespace) -> None:
    """The arithmetic of vLLM's Fp8MoEMethod.create_weights and validate_fp8_block_shape, which need a device."""
    block = (getattr(config, "quantization_config", None) or {}).get("weight_block_size")
    text = config.get_text_config()
    has_experts = any(getattr(text, name, 0) for name in ("num_experts", "n_routed_experts", "num_local_experts"))
    width = getattr(text, "moe_intermediate_size", None) or text.intermediate_size
    parts = given.tensor_parallel_size * (given.data_parallel_size if has_experts else 1)
    if block and parts > 1 and not given.enable_expert_parallel and width // parts % block[0]:
        raise ValueError(f"{width} / {parts} is not whole blocks")


def check_model(given: Namespace, folder: str) -> None:
    from vllm.config import ModelConfig, ParallelConfig

    model = ModelConfig(model=folder, skip_tokenizer_init=True, dtype=given.dtype, max_model_len=given.max_model_len)
    sizes = ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "enable_expert_parallel", "nnodes")
    model.verify_with_parallel_config(
        ParallelConfig(**{name: getattr(given, name) for name in sizes}, distributed_executor_backend="mp")
    )
    check_blocks(model.hf_config, given)


def main() -> int:
    accelc, engine, *configs = sys.argv[1:]
    parser = vllm_parser() if engine == "vllm" else sglang_parser()
    counts = {"parsed": 0, "checked against the model": 0, "refused": 0}
    for model in json.loads(subprocess.check_output([accelc, "models", "--json"])):
        files = [Path(folder, model["hf_id"].replace("/", "--") + "_config.json") for folder in configs]
        config = next((path for path in files if path.exists() and "auto_map" not in path.read_text()), None)
        with tempfile.TemporaryDirectory() as folder:
            if config:
                shutil.copy(config, f"{folder}/config.json")
            for words in {tuple(words) for words in commands(accelc, engine, model["name"])}:
                try:
                    given = parser.parse_args(list(words))
                    counts["parsed"] += 1
                    if config and engine == "vllm":
                        check_model(given, folder)
                        counts["checked against the model"] += 1
                except (SystemExit, ValueError, NotImplementedError) as error:
                    counts["refused"] += 1
                    print(f"{' '.join(words)}\n    {' '.join(str(error).split())[:300]}")
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    return 1 if counts["refused"] else 0


if __name__ == "__main__":
    sys.exit(main())
