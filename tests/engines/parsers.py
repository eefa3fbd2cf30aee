"""The engines' own parsers, made on a machine without an accelerator.

usage: python parsers.py vllm|sglang    prints the flags of the release that Python finds, as JSON
"""

import argparse
import json
import sys


def vllm_parser() -> argparse.ArgumentParser:
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    vllm.platforms._current_platform = CpuPlatform()
    import vllm.entrypoints.cli.serve as serve

    parser: argparse.ArgumentParser = serve.ServeSubcommand().subparser_init(
        serve.FlexibleArgumentParser().add_subparsers()
    )
    return parser


def sglang_parser() -> argparse.ArgumentParser:
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    return parser


def takes_json(action: argparse.Action) -> bool:
    return action.type is json.loads or "valid JSON string" in (action.help or "")


def flags(engine: str) -> dict[str, str]:
    """Each long flag, with "json" where its value is JSON, or the advice for one that the engine names as removed."""
    parser = vllm_parser() if engine == "vllm" else sglang_parser()
    found = {
        name: "json" if takes_json(action) else ""
        for action in parser._actions
        for name in action.option_strings
        if name.startswith("--")
    }
    if engine == "sglang":
        from sglang.srt import server_args

        found |= dict.fromkeys(getattr(server_args, "REMOVED_FLAGS", {}), "removed")
    return found


if __name__ == "__main__":
    print(json.dumps(flags(sys.argv[1])))
