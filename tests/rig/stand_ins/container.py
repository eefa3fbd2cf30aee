"""One running container: its log, its probes, and how it is stopped."""

import contextlib
import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from harness.api import Json

from .store import now


class Container:
    def __init__(self, described: Json, start: Json, folder: Path, log: Path) -> None:
        """`described` is its part of the pod, and `start` what enter.py takes."""
        self.described, self.start, self.name = described, start, described["name"]
        self.lines: list[tuple[str, bytes]] = []
        self.began = now()
        self.ended = ""
        (folder / f"{self.name}.json").write_text(json.dumps(start))
        words = [sys.executable, "-IS", str(Path(__file__).with_name("enter.py")), f"{folder}/{self.name}.json"]
        self.process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.reader = threading.Thread(target=self.keep_log, args=(log,), daemon=True)
        self.reader.start()

    def keep_log(self, log: Path) -> None:
        with log.open("ab", buffering=0) as file:
            for line in self.process.stdout or []:
                self.lines.append((datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z"), line))
                file.write(line)
        self.process.wait()
        self.ended = now()

    def state(self) -> Json:
        if not self.ended:
            return {"running": {"startedAt": self.began}}
        status = self.process.returncode
        reason = "Error" if status else "Completed"
        return {"terminated": {"exitCode": status, "reason": reason, "startedAt": self.began, "finishedAt": self.ended}}

    def execute(self, words: list[str], seconds: float) -> bool:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            inner = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().strip()
            enter = f"/usr/bin/nsenter -t {inner} -m -p -n -u -i --root --wd -S {self.start['user']}".split()
            done = subprocess.run(enter + words, env=self.start["env"], capture_output=True, timeout=seconds)
            return done.returncode == 0
        return False

    def is_ready(self, address: str) -> bool:
        return all(self.passes(self.described.get(name, {}), address) for name in ("startupProbe", "readinessProbe"))

    def passes(self, probe: Json, address: str) -> bool:
        with contextlib.suppress(OSError, http.client.HTTPException):
            if "exec" in probe:
                return self.execute(probe["exec"]["command"], 30)
            if "tcpSocket" in probe:
                socket.create_connection((address, probe["tcpSocket"]["port"]), 5).close()
            if "httpGet" in probe:
                link = http.client.HTTPConnection(address, probe["httpGet"]["port"], timeout=5)
                link.request("GET", probe["httpGet"]["path"])
                return link.getresponse().status < 400
            return True
        return False

    def stop(self, grace: float) -> None:
        """The hook, SIGTERM, and SIGKILL once the grace is over."""
        deadline = time.monotonic() + grace
        hook = self.described.get("lifecycle", {}).get("preStop", {})
        if "exec" in hook and not self.ended:
            self.execute(hook["exec"]["command"], grace)
        self.reader.join(min(hook.get("sleep", {}).get("seconds", 0), grace))
        self.process.send_signal(signal.SIGTERM)
        self.reader.join(max(deadline - time.monotonic(), 2))
        self.kill()

    def kill(self) -> None:
        self.process.send_signal(signal.SIGUSR1)
        self.reader.join()
