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


class AccelcError(Exception):
    """The input has errors. `diagnostics` holds them, with its warnings and notes."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics: list[Diagnostic] = diagnostics

    def __str__(self) -> str:
        return "\n".join(describe(each) for each in self.diagnostics if each["severity"] == "error")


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


def run(words: list[str], paths: Sequence[StrPath], text: str | None) -> tuple[str, list[Diagnostic]]:
    """What a command prints, and its diagnostics."""
    if not paths and text is None:
        raise TypeError("give some paths, or `text`")
    inputs: list[str] = [os.fspath(path) for path in paths] + ([] if text is None else ["-"])
    command: list[str] = [binary(), *words, "--message-format=json", "--", *inputs]
    done = subprocess.run(command, input=text or "", capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1):
        raise ValueError(done.stderr.strip() or f"accelc ended with status {done.returncode}")
    diagnostics: list[Diagnostic] = [json.loads(line) for line in done.stderr.split("\n") if line]
    if done.returncode:
        raise AccelcError(diagnostics)
    return done.stdout, diagnostics
