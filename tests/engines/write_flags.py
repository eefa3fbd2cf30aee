"""Writes an engine's table of flags in stdlib/, from what parsers.py printed for some of its releases.

usage: python write_flags.py vllm|sglang VERSION=FILE...    the oldest release first

A VERSION such as 0.11 may be given once for each of its patch releases. It then has the flags that any of them has.
"""

import json
import sys
from pathlib import Path

IMAGES: dict[str, str] = {
    "vllm": "vllm/vllm-openai vllm/vllm-openai-rocm vllm/vllm-tpu quay.io/ascend/vllm-ascend",
    "sglang": "lmsysorg/sglang",
}
HEAD = """\
# The long flags of the engine's own parser. tests/engines/write_flags.py writes this file.
# `images` are the repositories whose tags are its versions, and `releases` are those whose parser was asked.
# A flag is in all of them, unless `only=` lists some. With `json`, its value must be JSON.
"""


def line(flag: str, releases: dict[str, dict[str, str]]) -> str:
    versions = list(releases)
    having = [version for version in versions if releases[version].get(flag, "removed") != "removed"]
    marks = [
        "" if having == versions else f"only={','.join(having) or 'earlier'}",
        releases[having[-1]][flag] if having else "",
    ]
    return " ".join([flag, *filter(None, marks)])


def main() -> None:
    engine, *pairs = sys.argv[1:]
    releases: dict[str, dict[str, str]] = {}
    for version, path in (pair.split("=") for pair in pairs):
        flags = json.loads(Path(path).read_text())
        earlier = {flag: mark for flag, mark in releases.get(version, {}).items() if mark != "removed"}
        releases[version] = flags | earlier
    lines = [f"images {IMAGES[engine]}", f"releases {' '.join(releases)}"]
    lines += [line(flag, releases) for flag in sorted({flag for flags in releases.values() for flag in flags})]
    (Path(__file__).parents[2] / f"stdlib/{engine}-flags.txt").write_text(HEAD + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
