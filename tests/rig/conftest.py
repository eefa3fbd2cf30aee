"""The rig's clusters. tests/rig/run starts these tests, and README.md says what they need."""

import os
import shutil
from pathlib import Path

import pytest
from stand_ins import kubernetes, machine, site

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--binary", default=ROOT / "target/debug/accelc", type=Path, help="the accelc to test")
    parser.addoption("--slow", action="store_true", help="also run the cases that wait for many minutes")


@pytest.fixture(scope="session")
def tools():
    return ROOT / "target/tools/rig"


@pytest.fixture(scope="session")
def place():
    """A short path that every user can reach. Its content stays in target/rig."""
    if "RIG_IS_ISOLATED" not in os.environ:
        pytest.exit("start these tests with tests/rig/run, which gives them a network with no way out")
    shutil.rmtree(ROOT / "target/rig", ignore_errors=True)
    for name in ("plane", "slurm", "cases", "work"):
        (ROOT / "target/rig" / name).mkdir(parents=True)
    machine.shell(f"mount --bind '{ROOT}/target/rig' /mnt")
    machine.make_bridge()
    return Path("/mnt")


@pytest.fixture(scope="session")
def binary(pytestconfig, place):
    return Path(shutil.copy(pytestconfig.getoption("binary"), place))


@pytest.fixture(scope="session")
def cluster(place, tools):
    with kubernetes.kubernetes(place / "plane", tools) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def hpc(place, tools):
    with site.hpc(place / "slurm", tools) as cluster:
        yield cluster
