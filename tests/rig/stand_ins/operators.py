"""Gives each workload of an operator's kind to its stand-in."""

from collections.abc import Callable

from harness.processes import Refused

from .job_set import JOB_SETS, job_set, train_job
from .mpi_job import mpi_job
from .pod_groups import leader_worker_set, pytorch_job, volcano_job
from .ray_job import ray_job
from .scope import Scope, Steps
from .store import Store

STAND_INS: dict[str, Callable[[Scope], Steps]] = {
    JOB_SETS: job_set,
    "trainer.kubeflow.org/v1alpha1/trainjobs": train_job,
    "kubeflow.org/v1/pytorchjobs": pytorch_job,
    "batch.volcano.sh/v1alpha1/jobs": volcano_job,
    "leaderworkerset.x-k8s.io/v1/leaderworkersets": leader_worker_set,
    "kubeflow.org/v2beta1/mpijobs": mpi_job,
    "ray.io/v1/rayjobs": ray_job,
}


class Operators:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.running: dict[str, tuple[Scope, Steps]] = {}

    def act(self) -> None:
        for plural, stand_in in STAND_INS.items():
            for workload in self.store.every(plural):
                uid = workload["metadata"]["uid"]
                if uid not in self.running:
                    scope = Scope(self.store, plural, workload)
                    self.running[uid] = (scope, stand_in(scope))
                scope, steps = self.running[uid]
                try:
                    next(steps, None)
                except Refused as refusal:
                    scope.end("Failed", f"The API server refused: {refusal}")
