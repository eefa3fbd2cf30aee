"""Draws the README's picture of a diagnostic, from what accelc really prints.

usage: python docs/picture.py target/debug/accelc > docs/diagnostic.svg
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

README = Path(__file__).resolve().parent.parent / "README.md"
# rich's own frame fetches a font from the web.
FRAME = """<svg viewBox="0 0 {width} {height}" width="{width}" xml:space="preserve" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{matrix}</g>
</svg>
"""


def main() -> None:
    job: str = README.read_text().split("```accel\n")[1].split("```")[0]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.accel").write_text(job.replace("4x4", "3x3"))
        command: list[str] = [str(Path(sys.argv[1]).resolve()), "build", "train.accel"]
        said: str = subprocess.run(
            command, cwd=folder, env={"CLICOLOR_FORCE": "1"}, capture_output=True, encoding="utf-8"
        ).stderr
    console = Console(record=True, width=84, file=io.StringIO(), color_system="standard")
    console.print(Text.from_ansi(f"$ accelc build train.accel\n{said.rstrip()}"))
    sys.stdout.write(console.export_svg(title="", theme=MONOKAI, code_format=FRAME, unique_id="accelc"))


if __name__ == "__main__":
    main()
