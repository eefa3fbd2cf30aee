"""Both ways of installing give a binary that works by itself, in an empty folder."""

import subprocess
import tarfile

import pytest


def from_crate(root, folder):
    command = ["cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", folder]
    subprocess.run(command, cwd=root, check=True)
    with tarfile.open(next(folder.glob("package/*.crate"))) as crate:
        crate.extractall(folder / "crate", filter="data")
    return ["--path", next((folder / "crate").iterdir())]


def from_git(root, folder):
    subprocess.run(["git", "clone", "--quiet", root, folder / "clone"], check=True)
    return ["--git", (folder / "clone").as_uri(), "accelc"]


@pytest.mark.parametrize("source", [from_crate, from_git])
def test_init_and_build(source, root, tmp_path):
    # Unoptimized, and with the dependencies built once for both, this takes much less time.
    options = ["--locked", "--debug", "--root", tmp_path / "installed", "--target-dir", root / "target/install"]
    subprocess.run(["cargo", "install", *options, *source(root, tmp_path)], cwd=root, check=True)
    (empty := tmp_path / "empty").mkdir()
    subprocess.run([tmp_path / "installed/bin/accelc", "init"], cwd=empty, check=True)
    assert b"google.com/tpu: 4" in subprocess.check_output([tmp_path / "installed/bin/accelc", "build"], cwd=empty)
