"""Lists the functions that small builds run, in src/build/startup.txt. The linker puts those next to each other.

usage: python3 tests/bench/startup.py target/release/accelc    (it needs valgrind)
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT: Path = Path(__file__).resolve().parents[2]
BUILDS: list[list[str]] = [
    ["examples/tpu.accel"],
    ["examples/clouds/eks.accel"],
    ["tests/bench/sweep/jobs.accel", "--set", "count=1"],
]
HEADER: str = "# The functions that small builds run. tests/bench/startup.py writes this file, and link.rs reads it.\n"


def rust_symbols(command: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        profile: Path = Path(folder) / "profile"
        flags: list[str] = ["--demangle=no", "--compress-strings=no", f"--callgrind-out-file={profile}"]
        subprocess.run(["valgrind", "-q", "--tool=callgrind", *flags, *command], stdout=subprocess.DEVNULL, check=True)
        return set(re.findall(r"^fn=((?:_ZN|_R)[\w$.]+)", profile.read_text(), re.MULTILINE))


def without_hashes(symbol: str) -> str:
    """A pattern that still matches after another compiler or another version of a crate has changed the hashes."""
    if symbol.startswith("_ZN"):
        return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)
    # In Rust's newer mangling each crate has a hash, and copies of a function are numbered after a dot.
    return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", symbol.partition(".")[0]) + "*"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    patterns: set[str] = set()
    for file, *flags in BUILDS:
        symbols: set[str] = rust_symbols([sys.argv[1], "build", str(ROOT / file), *flags])
        patterns.update(without_hashes(symbol) for symbol in symbols)
    if not patterns:
        sys.exit(f"{sys.argv[1]} has no symbols; use a build that was not stripped")
    (ROOT / "src/build/startup.txt").write_text(HEADER + "".join(f"{pattern}\n" for pattern in sorted(patterns)))
    print(f"{len(patterns)} functions")


if __name__ == "__main__":
    main()
