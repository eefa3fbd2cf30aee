"""Measures `lint` of batch scripts against shellcheck, and `why --log` against grep.

usage: python3 tests/bench/scripts_and_logs.py target/release/accelc FOLDER_OF_SCRIPTS    (it needs GNU time)
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from measure import medians, peak_mib

ROOT: Path = Path(__file__).resolve().parents[2]
HEALTHY: str = (
    "[rank{0}]: 2026-03-02 10:00:{0:02} INFO step 41{0} | loss 1.92{0} | grad_norm 0.84 | 5,120 tokens/s | mfu 41.2%\n"
    "gpu{0:02}:311:402 [{0}] NCCL INFO Channel 0{0}/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA\n"
)


def scripts(accelc: str, originals: Path, folder: Path) -> None:
    found: list[Path] = [path for path in originals.rglob("*") if path.is_file() and b"#SBATCH" in path.read_bytes()]
    for copy in range(10):
        (folder / f"all/{copy}").mkdir(parents=True)
        for index, path in enumerate(found):
            shutil.copy(path, folder / f"all/{copy}/{index}-{path.name}")
    once: list[str] = [str(path) for path in (folder / "all/0").iterdir()]
    commands: list[list[str]] = [
        [accelc, "lint", str(folder / "all/0")],
        [accelc, "lint", str(folder / "all")],
        ["shellcheck", "--shell=bash", *once],
    ]
    one, ten, theirs = medians(commands, 5, status=None)
    print(f"{len(found)} scripts: {one:.0f} ms, shellcheck {theirs:.0f} ms; ten times as many: {ten:.0f} ms")


def patterns_for_grep() -> str:
    """The symptoms' own patterns, in POSIX's spelling."""
    lists: list[str] = re.findall(r"^  text += (\[.*?\])$", (ROOT / "stdlib/symptoms.accel").read_text(), re.M | re.S)
    quoted: list[tuple[str, str]] = re.findall(r"""'([^']*)'|"((?:[^"\\]|\\.)*)\"""", "\n".join(lists))
    patterns: str = "\n".join(raw or escaped.replace("\\\\", "\\") for raw, escaped in quoted)
    return patterns.replace("(?:", "(").replace("\\d", "[0-9]").replace("*?", "*").replace("+?", "+") + "\n"


def log(accelc: str, folder: Path) -> None:
    block: bytes = "".join(HEALTHY.format(rank) for rank in range(8)).encode() * 1_000
    with (folder / "a.log").open("wb") as file:
        while file.tell() < 2**30:
            file.write(block)
        file.write(b"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n")
    (folder / "patterns").write_text(patterns_for_grep())
    ours: list[str] = [accelc, "why", "--log", str(folder / "a.log")]
    # grep stops at its first match when its output is thrown away, which is why the cause stands last.
    grep: list[str] = ["env", "LC_ALL=C", "sh", "-c", f"! grep -qE -f {folder}/patterns {folder}/a.log"]
    own, theirs = medians([ours, grep], 3, status=1)
    print(f"a log of 1 GiB: {own / 1000:.1f} s and {peak_mib(ours):.0f} MiB, grep -E {theirs / 1000:.1f} s")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        scripts(sys.argv[1], Path(sys.argv[2]), Path(folder))
        log(sys.argv[1], Path(folder))


if __name__ == "__main__":
    main()
