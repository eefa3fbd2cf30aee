"""The accelc command, for Python programs.

>>> import accelc
>>> job = 'job "train" { accelerator = "v5e-16", image = "example.com/train:1" }'
>>> accelc.plan(text=job)["workloads"][0]["nodes"]
4
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from typing import cast

from accelc._command import AccelcError, AccelcWarning, Param, StrPath, describe, run
from accelc._types import Diagnostic, Estimate, Plan, Workload

__all__ = ["AccelcError", "AccelcWarning", "Diagnostic", "Estimate", "Plan", "Workload", "build", "lint", "plan"]


def build(
    *paths: StrPath,
    text: str | None = None,
    params: Mapping[str, Param] | None = None,
    namespace: str | None = None,
    cluster: str | None = None,
) -> str:
    """The manifests, or the batch script, of some .accel files or of a program's `text`.

    Raises AccelcError if there are errors. Each warning is issued as an AccelcWarning.
    """
    return _compile(["build"], paths, text, params, namespace, cluster)


def plan(
    *paths: StrPath,
    text: str | None = None,
    params: Mapping[str, Param] | None = None,
    namespace: str | None = None,
    cluster: str | None = None,
) -> Plan:
    """Each workload's hardware, memory, time and cost. It takes and raises what `build` does."""
    return cast(Plan, json.loads(_compile(["plan", "--json"], paths, text, params, namespace, cluster)))


def lint(*paths: StrPath, text: str | None = None, inventory: StrPath | None = None) -> list[Diagnostic]:
    """The warnings and notes for some manifests, folders of them, or a manifest's `text`.

    Raises AccelcError, with all findings, if one of them is an error.
    """
    flags: list[str] = [] if inventory is None else [f"--inventory={inventory}"]
    return run(["lint", *flags], paths, text)[1]


def _compile(
    words: list[str],
    paths: tuple[StrPath, ...],
    text: str | None,
    params: Mapping[str, Param] | None,
    namespace: str | None,
    cluster: str | None,
) -> str:
    for name, value in (params or {}).items():
        words.append(f"--set={name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
    words += [f"--{flag}={value}" for flag, value in [("namespace", namespace), ("cluster", cluster)] if value]
    output, diagnostics = run(words, paths, text)
    for diagnostic in diagnostics:
        if diagnostic["severity"] == "warning":
            warnings.warn(describe(diagnostic), AccelcWarning, stacklevel=3)
    return output
