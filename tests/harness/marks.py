"""What the `#:` comments of a case say. tests/cases/README.md lists them."""

import re
from pathlib import Path
from typing import NamedTuple


class Mark(NamedTuple):
    line: int
    name: str
    text: str


class Marks:
    def __init__(self, case: Path, sign: str = "#:") -> None:
        self.marks: list[Mark] = []
        for number, line in enumerate(case.read_text().splitlines(), 1):
            if found := re.search(sign + r" ([\w-]+)(.*)", line):
                self.marks.append(Mark(number, found[1], found[2].strip()))

    def every(self, name: str) -> list[str]:
        return [mark.text for mark in self.marks if mark.name == name]

    def first(self, name: str, default: str = "") -> str:
        return next(iter(self.every(name)), default)

    def lines(self, *names: str) -> set[int]:
        return {mark.line for mark in self.marks if mark.name in names}
