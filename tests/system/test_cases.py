"""The acceptance cases, on a real control plane and a real Slurm. tests/cases/README.md says what their marks mean."""

from pathlib import Path

import pytest
from harness import fleet, placement
from harness.case import Case
from harness.plane import control_plane
from harness.slurm import Site, slurm_cluster

CASES = Path(__file__).resolve().parents[1] / "cases"
PATHS = sorted(path for path in CASES.glob("*/*.*") if path.parent.name != "data")


@pytest.fixture(scope="module")
def cluster(schemas, tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cases"), schemas) as plane:
        plane.create(fleet.site())
        yield plane


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm"), Site()) as slurm:
        yield slurm


def faults(case, request):
    done = case.compile()
    yield from case.check_diagnostics(done)
    output = done.stdout
    if case.every("fixed"):
        output, left = case.fixed()
        yield from left
    elif done.returncode or case.every("error"):
        return
    if case.compile().stdout != done.stdout:
        yield "two runs gave different output"
    yield from case.check_text(output)
    if output.startswith("#!"):
        yield from case.check_printed(request.getfixturevalue("slurm").printed_by(output))
    elif case.lines(*placement.MARKS):
        yield from placement.check(case, output, request.getfixturevalue("cluster"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(binary, path, request):
    assert list(faults(Case(binary, path), request)) == []
