"""Compiles a case, and holds its diagnostics and its text against its marks."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from .marks import Marks

Done = subprocess.CompletedProcess[str]

LEVELS: dict[str, set[str]] = {
    "error": {"error"},
    "warning": {"warning"},
    "flagged": {"error", "warning"},
    "finds": {"error", "warning"},
    "notes": {"error", "warning", "note"},
}
ANYWHERE = {"finds", "notes"}


def contains(actual: object, wanted: object) -> bool:
    if isinstance(wanted, dict | list) and isinstance(actual, str):
        with contextlib.suppress(ValueError):
            actual = json.loads(actual)
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(contains(actual.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and all(any(contains(item, each) for item in actual) for each in wanted)
    return actual == wanted and isinstance(actual, bool) == isinstance(wanted, bool)


class Case(Marks):
    def __init__(self, accelc: Path, path: Path) -> None:
        super().__init__(path)
        self.accelc, self.path = accelc, path

    def extra_pools(self) -> list[str]:
        return " ".join(self.every("fleet")).split()

    def run(self, path: Path, verb: str, *flags: str, text: str | None = None) -> Done:
        command = [str(self.accelc), verb, "-" if text else path.name, *flags, "--message-format=json"]
        command += [] if verb in ("import", "inventory") else ["--root=.."]
        return subprocess.run(command, cwd=path.parent, input=text, capture_output=True, text=True, timeout=60)

    def compile(self) -> Done:
        if self.path.suffix == ".log":
            log = "".join(line for line in self.path.read_text().splitlines(True) if not line.startswith("#: "))
            command = [str(self.accelc), "why", "--log", "-", "--message-format=json"]
            return subprocess.run(command, cwd=self.path.parent, input=log, capture_output=True, text=True, timeout=60)
        verb, *flags = shlex.split(self.first("run", "build" if self.path.suffix == ".accel" else "lint"))
        done = self.run(self.path, verb, *flags)
        return self.run(self.path, "build", text=done.stdout) if verb == "import" and not done.returncode else done

    def check_diagnostics(self, done: Done) -> Iterator[str]:
        found = [json.loads(line) for line in done.stderr.splitlines()]
        for line, name, words in self.marks:
            if name in LEVELS:
                near = [each for each in found if name in ANYWHERE or each["line"] == line]
                said = [f"{each['message']} {each['help'] or ''}" for each in near if each["severity"] in LEVELS[name]]
                missing = [word for word in shlex.split(words) if not re.search(word, " ".join(said), re.IGNORECASE)]
                if not said or missing:
                    yield f"line {line}: wanted `{name}` with {missing}, got {said}"
        for each in found:
            may_fail = each["line"] in self.lines("error", "flagged") or self.every("finds")
            is_quiet = each["line"] in self.lines("quiet") or self.every("clean")
            if (each["severity"] == "error" and not may_fail) or (each["severity"] in LEVELS["flagged"] and is_quiet):
                yield f"line {each['line']}: unexpected {each['severity']}: {each['message']}"
        status = int(any(each["severity"] == "error" for each in found))
        if done.returncode != status or (status and done.stdout):
            yield f"exit status {done.returncode} with {len(done.stdout)} bytes of output, wanted status {status}"

    def fixed(self) -> tuple[str, list[str]]:
        """The file after `lint --fix`, and what is still wrong with it."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(shutil.copy(self.path, folder))
            self.run(copy, "lint", "--fix")
            again, text = self.run(copy, "lint", "--deny-warnings"), copy.read_text()
        faults = [f"after --fix: {again.stderr[:300]}"] if again.returncode else []
        if re.findall("#.*", text) != re.findall("#.*", self.path.read_text()):
            faults.append("--fix changed the comments")
        return re.sub("#: .*", "", text), faults

    def check_text(self, output: str) -> Iterator[str]:
        yield from (f"the output lacks {text!r}" for text in self.every("says") if text not in output)
        yield from (f"the output holds {text!r}" for text in self.every("lacks") if text in output)
        for text in self.every("json"):
            if not contains(output, yaml.safe_load(text)):
                yield f"the JSON lacks {text}"

    def check_printed(self, printed: str) -> Iterator[str]:
        if sorted(printed.splitlines()) != sorted(self.every("prints")):
            yield f"printed {printed.splitlines()}, wanted {self.every('prints')}"
