"""Draws the README's picture of a plan, from what accelc really prints.

usage: python docs/picture.py target/debug/accelc > docs/plan.svg
"""

import io
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/training"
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
    command: list[str] = [str(Path(sys.argv[1]).resolve()), "plan", "finetune.accel"]
    said: str = subprocess.check_output(command, cwd=EXAMPLE, env={"CLICOLOR_FORCE": "1"}, encoding="utf-8")
    console = Console(record=True, width=94, file=io.StringIO(), color_system="standard")
    console.print(Text.from_ansi(f"$ accelc plan finetune.accel\n{said.rstrip()}"))
    sys.stdout.write(console.export_svg(title="", theme=MONOKAI, code_format=FRAME, unique_id="accelc"))


if __name__ == "__main__":
    main()
