"""Runs the binary that was installed with this package."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from functools import cache
from importlib.metadata import files

from accelc._types import Diagnostic

StrPath = str | os.PathLike[str]
Param = str | int | float | bool | Sequence[str] | Sequence[float]

INPUT_HAS_ERRORS: int = 1
CLUSTER_FAILED: int = 4


class AccelcError(Exception):
    """The input has errors. `diagnostics` holds them, with its warnings and notes."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics: list[Diagnostic] = diagnostics

    def __str__(self) -> str:
        return "\n".join(describe(each) for each in self.diagnostics if each["severity"] == "error")


class ClusterError(AccelcError):
    """The cluster could not be reached, or it refused."""


class AccelcWarning(UserWarning):
    """The input builds, but may wait, run slowly or fail."""


def describe(diagnostic: Diagnostic) -> str:
    place: str = ":".join(str(part) for part in (diagnostic["file"], diagnostic["line"], diagnostic["column"]) if part)
    text: str = f"{place or 'accelc'}: {diagnostic['severity']}[{diagnostic['code']}]: {diagnostic['message']}"
    return f"{text}\n  help: {diagnostic['help']}" if diagnostic["help"] else text


@cache
def binary() -> str:
    for file in files("accelc") or []:
        if file.name in ("accelc", "accelc.exe"):
            return os.path.abspath(file.locate())
    raise FileNotFoundError("the accelc package was installed without its binary")


def inputs(paths: Sequence[StrPath], text: str | None) -> list[str]:
    """The paths as words, none of which can be taken for a flag."""
    if not paths and text is None:
        raise TypeError("give some paths, or `text`")
    return [os.path.join(".", path) if os.fspath(path).startswith("-") else os.fspath(path) for path in paths] + (
        [] if text is None else ["-"]
    )


def call(verb: str, words: list[str], text: str | None = None) -> tuple[str, list[Diagnostic]]:
    """What a command prints, and its diagnostics."""
    command: list[str] = [binary(), verb, "--message-format=json", *words]
    done = subprocess.run(command, input=text or "", capture_output=True, encoding="utf-8")
    if done.returncode not in (0, INPUT_HAS_ERRORS, CLUSTER_FAILED):
        raise ValueError(done.stderr.strip() or f"accelc ended with status {done.returncode}")
    # ssh and kubectl may say something of their own while they log in.
    diagnostics: list[Diagnostic] = [json.loads(line) for line in done.stderr.split("\n") if line.startswith('{"')]
    if done.returncode:
        raise (ClusterError if done.returncode == CLUSTER_FAILED else AccelcError)(diagnostics)
    return done.stdout, diagnostics
