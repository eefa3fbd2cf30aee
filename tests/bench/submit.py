"""Measures `run --detach` against `build | kubectl apply`, on a real API server on loopback.

usage: PYTHONPATH=tests python3 tests/bench/submit.py target/release/accelc    (it needs what .ci/install brings)
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.plane import control_plane
from measure import medians


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    accelc: Path = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name, control_plane(Path(name), None) as plane:
        os.environ |= {"KUBECONFIG": str(plane.config), "HOME": name}
        subprocess.run([accelc, "init", f"{name}/project"], check=True)
        os.chdir(f"{name}/project")
        by_hand: str = f"set -o pipefail; {accelc} build --run r$$ | kubectl apply -f -"
        ours, theirs = medians([[str(accelc), "run", "--detach"], ["bash", "-c", by_hand]], 15)
        print(f"run --detach: {ours:.0f} ms, build | kubectl apply: {theirs:.0f} ms, {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
