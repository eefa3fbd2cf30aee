"""The shapes of accelc's JSON. docs/commands.md describes the keys."""

from __future__ import annotations

from typing import Literal, TypedDict


class Edit(TypedDict):
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Fix(TypedDict):
    safe: bool
    edits: list[Edit]


class Diagnostic(TypedDict):
    severity: Literal["error", "warning", "note"]
    code: str
    rule: str | None
    message: str
    help: str | None
    file: str | None
    line: int | None
    column: int | None
    end_line: int | None
    end_column: int | None
    related: list[Diagnostic]
    fix: Fix | None


class Floor(TypedDict):
    needed_bytes: int
    available_bytes: int
    fits: bool


class Estimate(TypedDict):
    parameters: int | None
    memory_bytes: int | None
    available_bytes: int | None
    parts: dict[str, int] | None
    tokens_per_second: float | None
    tokens_per_second_range: list[float] | None
    ttft_ms: float | None
    tpot_ms: float | None
    replicas_needed: int | None
    seconds: float | None
    cost: float | None
    cost_per_million_tokens: float | None
    unknown: list[str]
    caveats: list[str]


class Workload(TypedDict):
    name: str
    role: str | None
    namespace: str | None
    kind: str
    accelerator: str
    machine_type: str | None
    network: str | None
    share: str | None
    topology: str | None
    chips: int
    nodes: int
    chips_per_node: int
    slices: int
    replicas: int
    runs: int
    memory: Floor | None
    estimate: Estimate
    cluster: str | None
    pool: str | None
    why: str | None
    cost_per_hour: float | None
    price_date: str | None
    price_unconfirmed: bool


class Demand(TypedDict):
    cluster: str
    pool: str
    accelerator: str
    chips: int
    free: int
    demand: int
    workloads: int


class Total(TypedDict):
    name: str
    namespace: str | None
    seconds: float
    cost: float | None
    without: list[str]


class Plan(TypedDict):
    workloads: list[Workload]
    totals: list[Total]
    pools: list[Demand]
    cost_per_hour: float


class Run(TypedDict):
    name: str
    job: str
    owner: str
    cluster: str
    state: Literal["queued", "starting", "running", "succeeded", "failed", "cancelled"]
    reason: str | None
    age_seconds: int | None
    chips: int
    cost: float | None
    address: str | None
