"""A user's folder and shell, from which the tests call accelc."""

import contextlib
import fcntl
import json
import os
import pty
import select
import shutil
import struct
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path

from harness.api import Json
from harness.processes import eventually

from .machine import APP


class Started:
    """A command in the background. What it prints goes to a file."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process, self.log = process, log

    def text(self) -> str:
        return self.log.read_text(errors="replace")

    def expect(self, words: str) -> None:
        with contextlib.suppress(TimeoutError):
            eventually(lambda: words in self.text() or self.process.poll() is not None, 150)
        assert words in self.text(), self.text()

    def wait(self) -> int:
        return self.process.wait(200)


class Desk:
    def __init__(self, binary: Path, folder: Path, env: dict[str, str], prefix: list[str] | None = None) -> None:
        """`prefix` stands before each command, to change its user."""
        self.command, self.folder = [*(prefix or []), str(binary)], folder
        self.programs = folder.with_name(folder.name + "-bin")
        self.env = env | {"PATH": f"{self.programs}:{env['PATH']}"}
        self.programs.mkdir(parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        for name in ("common.py", "with_torch.py", "without_framework.py"):
            shutil.copy(APP / name, folder)

    def write(self, text: str, name: str = "a.accel") -> None:
        (self.folder / name).write_text(text)

    def wrap(self, program: str, shell_text: str) -> None:
        """Puts some shell text around the real program, which it calls as `real`."""
        real = shutil.which(program, path=self.env["PATH"].split(":", 1)[1])
        (self.programs / program).write_text(f'#!/bin/bash\nreal() {{ {real} "$@"; }}\n{shell_text}\n')
        (self.programs / program).chmod(0o755)

    def call(self, *words: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [*self.command, *words],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, f"status {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def submit(self, *words: str) -> str:
        return self.call("run", "--detach", *words).stdout.strip()

    def runs(self, *words: str) -> dict[str, Json]:
        return {run["name"]: run for run in json.loads(self.call("status", "--json", *words).stdout)["runs"]}

    def await_state(self, name: str, state: str) -> Json:
        eventually(lambda: self.runs()[name]["state"] == state, 150)
        return self.runs()[name]

    def await_output(self, name: str, words: str) -> None:
        eventually(lambda: words in self.call("logs", name).stdout, 150)

    def why(self, name: str, status: int) -> list[Json]:
        said = self.call("why", name, "--message-format=json", status=status).stderr
        return [json.loads(line) for line in said.splitlines()]

    @contextlib.contextmanager
    def start(self, *words: str) -> Iterator[Started]:
        log = self.programs / "output"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [*self.command, *words],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        try:
            yield Started(process, log)
        finally:
            process.kill()
            process.wait()

    def at_terminal(self, *words: str, typed: str = "") -> bytes:
        """All that a terminal of 80 columns gets."""
        outer, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        env = self.env | {"TERM": "xterm"}
        process = subprocess.Popen(
            [*self.command, *words], cwd=self.folder, env=env, stdin=inner, stdout=inner, stderr=inner
        )
        os.close(inner)
        os.write(outer, typed.encode())
        shown = b""
        with contextlib.suppress(OSError):
            while select.select([outer], [], [], 120)[0]:
                shown += os.read(outer, 4096)
        process.kill()
        process.wait()
        os.close(outer)
        return shown
