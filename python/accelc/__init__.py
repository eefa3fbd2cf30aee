"""The accelc command, for Python programs.

>>> import accelc
>>> job = 'job "train" { accelerator = "v5e-16", image = "example.com/train:1" }'
>>> accelc.plan(text=job)["workloads"][0]["nodes"]
4
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import cast

from accelc._command import AccelcError, AccelcWarning, ClusterError, Param, StrPath, call, describe, inputs
from accelc._types import Diagnostic, Estimate, Plan, Run, Workload

__all__ = [
    "AccelcError",
    "AccelcWarning",
    "ClusterError",
    "Diagnostic",
    "Estimate",
    "Plan",
    "Run",
    "Workload",
    "build",
    "cancel",
    "lint",
    "plan",
    "run",
    "status",
]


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
    return _compile("build", [*_flags(namespace=namespace, cluster=cluster), *inputs(paths, text)], text, params)


def plan(
    *paths: StrPath,
    text: str | None = None,
    params: Mapping[str, Param] | None = None,
    namespace: str | None = None,
    cluster: str | None = None,
) -> Plan:
    """Each workload's hardware, memory, time and cost. It takes and raises what `build` does."""
    words: list[str] = [*_flags(json=True, namespace=namespace, cluster=cluster), *inputs(paths, text)]
    return cast(Plan, json.loads(_compile("plan", words, text, params)))


def lint(*paths: StrPath, text: str | None = None, inventory: StrPath | None = None) -> list[Diagnostic]:
    """The warnings and notes for some manifests, folders of them, or a manifest's `text`.

    Raises AccelcError, with all findings, if one of them is an error.
    """
    return call("lint", [*_flags(inventory=inventory), *inputs(paths, text)], text)[1]


def run(
    *paths: StrPath,
    text: str | None = None,
    params: Mapping[str, Param] | None = None,
    args: Sequence[str] = (),
    replace: bool = False,
    namespace: str | None = None,
    cluster: str | None = None,
    context: str | None = None,
    login: str | None = None,
) -> list[str]:
    """Submits every workload of the files, and returns the names of the runs without waiting for them.

    `args` are appended to each job's own. It raises what `build` does, and ClusterError.
    """
    where: list[str] = _flags(namespace=namespace, cluster=cluster, context=context, login=login)
    words: list[str] = [*_flags(detach=True, yes=True, replace=replace), *where, *inputs(paths, text), "--", *args]
    return _compile("run", words, text, params).split()


def status(
    name: str | None = None,
    *,
    everyone: bool = False,
    namespace: str | None = None,
    cluster: str | None = None,
    context: str | None = None,
    login: str | None = None,
) -> list[Run]:
    """Your runs, or the one of this name. A job's name means its newest run."""
    flags: list[str] = _flags(
        json=True, all=everyone, namespace=namespace, cluster=cluster, context=context, login=login
    )
    output: str = call("status", [*flags, "--", *([] if name is None else [name])])[0]
    return cast(list[Run], json.loads(output)["runs"])


def cancel(
    *names: str,
    namespace: str | None = None,
    cluster: str | None = None,
    context: str | None = None,
    login: str | None = None,
) -> None:
    """Stops runs of your own, with their `grace`."""
    call("cancel", [*_flags(namespace=namespace, cluster=cluster, context=context, login=login), "--", *names])


def _flags(**values: StrPath | bool | None) -> list[str]:
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in values.items() if value]


def _compile(verb: str, words: list[str], text: str | None, params: Mapping[str, Param] | None) -> str:
    settings: list[str] = [
        f"--set={name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in (params or {}).items()
    ]
    output, diagnostics = call(verb, [*settings, *words], text)
    for diagnostic in diagnostics:
        if diagnostic["severity"] == "warning":
            warnings.warn(describe(diagnostic), AccelcWarning, stacklevel=3)
    return output
