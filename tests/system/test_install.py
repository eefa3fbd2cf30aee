"""The crate, as it would be published, installs a binary that works by itself, in an empty folder."""

import subprocess
import tarfile


def test_init_and_build(root, quick_build, tmp_path):
    command = ["cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", tmp_path]
    subprocess.run(command, cwd=root, check=True)
    with tarfile.open(next(tmp_path.glob("package/*.crate"))) as crate:
        crate.extractall(tmp_path / "crate", filter="data")
    options = ["--locked", "--debug", "--root", tmp_path / "installed", "--path", next((tmp_path / "crate").iterdir())]
    subprocess.run(["cargo", "install", *options], cwd=root, env=quick_build, check=True)
    (empty := tmp_path / "empty").mkdir()
    subprocess.run([tmp_path / "installed/bin/accelc", "init"], cwd=empty, check=True)
    assert b"kind: Job" in subprocess.check_output([tmp_path / "installed/bin/accelc", "build"], cwd=empty)
