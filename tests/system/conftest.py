"""Tests of accelc against other people's programs. CONTRIBUTING.md says how to run them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.plane import control_plane
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OF_GKE_ALONE = {"monitoring.googleapis.com/v1"}


def pytest_addoption(parser):
    parser.addoption("--accelc", default=ROOT / "target/debug/accelc", type=Path, help="the binary to test")
    parser.addoption("--crds", type=Path, help="a folder of the operators' CustomResourceDefinitions")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def binary(pytestconfig, tmp_path_factory):
    """A copy, since some tests build the project again."""
    return Path(shutil.copy(pytestconfig.getoption("accelc"), tmp_path_factory.mktemp("bin")))


@pytest.fixture
def accelc(binary, tmp_path):
    """Runs accelc in the test's own folder, and gives its output."""

    def run(*arguments, text=None):
        done = subprocess.run([binary, *arguments], cwd=tmp_path, input=text, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def exported(tmp_path):
    """What a test in tests/cli writes to the file that a variable names."""

    def run(test, variable):
        command = ["cargo", "test", "--quiet", "--test", "cli", test]
        subprocess.run(command, cwd=ROOT, env=os.environ | {variable: str(tmp_path / variable)}, check=True)
        return (tmp_path / variable).read_text()

    return run


@pytest.fixture
def quick_build():
    """The environment for building a copy of the project: unoptimised, and with the dependencies that are built."""
    return os.environ | {"CARGO_PROFILE_DEV_OPT_LEVEL": "0", "CARGO_TARGET_DIR": str(ROOT / "target")}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="session")
def schemas(pytestconfig):
    return pytestconfig.getoption("crds")


@pytest.fixture(scope="session")
def plane(schemas, tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane"), schemas) as plane:
        yield plane


@pytest.fixture
def accepted(plane):
    """Gives manifests to the API server, and says how many it took. GKE's own kinds are left out."""
    served = set(plane.kubectl("api-versions").split())

    def version(document):
        return document.split("apiVersion: ")[1].split()[0]

    def apply(text):
        documents = text.split("\n---\n")
        documents = [document for document in documents if "apiVersion: " in document]
        assert set(map(version, documents)) - served <= OF_GKE_ALONE
        documents = [document for document in documents if version(document) in served]
        # Nothing is stored, so no namespace is made.
        names = {line.split()[1] for line in text.splitlines() if line.startswith("  namespace: ")}
        for name in names:
            plane.attempt(f"create namespace {name}")
        stored = plane.apply("\n---\n".join(documents), dry_run="server") if documents else []
        assert len(stored) == len(documents)
        return len(stored)

    return apply
