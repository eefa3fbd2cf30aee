"""Real programs start, stop and resume from what `build` prints."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from stand_ins.cases import Case
from stand_ins.table import table

CASES = sorted(Path(__file__).with_name("cases").glob("*.accel"))
# Most cases wait for much of their time, and Ray takes a machine to start.
AT_ONCE = {"slurm": 5, "ray": 1, "kubernetes": 3}


def lane(path):
    return "ray" if "ray" in path.stem.split("-") else "slurm" if path.stem.startswith("slurm-") else "kubernetes"


def is_left_out(path, config):
    return path.stem.startswith("slow-") and not config.getoption("slow")


@pytest.fixture(scope="module")
def results(request, binary, place):
    """All chosen cases run side by side, and each test waits for its own."""
    paths = [item.callspec.params["path"] for item in request.session.items if item.originalname == "test_case"]
    paths = [path for path in paths if not is_left_out(path, request.config)]
    on_slurm = {path for path in paths if path.stem.startswith("slurm-")}
    hpc = request.getfixturevalue("hpc") if on_slurm else None
    cluster = request.getfixturevalue("cluster") if set(paths) - on_slurm else None

    def run(path):
        case = Case(path, place / "cases" / path.stem)
        built = case.build(binary)
        faults = case.faults(case.on_slurm(hpc) if path in on_slurm else case.on_kubernetes(built, cluster))
        (case.folder / "faults").write_text("".join(f"{fault}\n" for fault in faults))
        return faults, case.output()[-3000:]

    lanes = {name: ThreadPoolExecutor(count) for name, count in AT_ONCE.items()}
    return {path: lanes[lane(path)].submit(run, path) for path in paths}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path, results, pytestconfig):
    if is_left_out(path, pytestconfig):
        pytest.skip("it waits for many minutes, and --slow runs it")
    faults, output = results[path].result()
    assert faults == [], output


def test_the_table_of_the_manual_is_made_of_these_results(results, place):
    if len(results) < sum(not path.stem.startswith("slow-") for path in CASES):
        pytest.skip("only some cases have run")
    passed = [path for path, result in results.items() if not result.result()[0] and not path.stem.startswith("slow-")]
    made = table(passed, place / "cases")
    assert made in (Path(__file__).parents[2] / "docs/kinds.md").read_text(), f"docs/kinds.md should have:\n{made}"
