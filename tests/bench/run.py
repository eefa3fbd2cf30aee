"""Measures how accelc scales, and how fast it reads an inventory, answers an editor and refuses a runaway program.

usage: python3 tests/bench/run.py target/release/accelc    (it needs GNU time)
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

from measure import medians, milliseconds, peak_mib

ROUNDS = 15
JOB = """job "sweep-{0}" {{
  accelerator = "tpu-v5e"
  topology    = {1}
  namespace   = "ml"
  image       = "example.com/ml/train:1.4"
  command     = ["python", "train.py", "--seed={0}"]
  env         = {{ RUN = self.name }}
  timeout     = 1h
}}

"""
FAULTY_POD = (
    '{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "a{0}"}}, "spec": {{"containers": [{{"name": "a", '
    '"image": "a", "args": [1], "resources": {{"limits": {{"nvidia.com/gpu": 2}}}}}}]}}}}\n'
)
# What grows, from how many, the command, and its status.
GROWING: list[tuple[str, int, str, int]] = [
    ("jobs", 10_000, "build", 0),
    ("files", 1_000, "build", 0),
    ("errors", 1_000, "build", 1),
    ("pools of a queue", 30, "build", 0),
    ("manifests", 1_000, "lint", 0),
    ("faulty pods in one file", 1_000, "lint", 1),
    ("faulty pods on one line", 1_000, "lint", 1),
]


def write_input(accelc: str, path: Path, what: str, count: int) -> None:
    if what == "jobs":
        path.write_text(f"for i in range({count}) {{\n" + JOB.format("\\(i)", "4x4") + "}")
    elif what == "errors":
        path.write_text("".join(JOB.format(index, "3x3") for index in range(count)))
    elif what == "faulty pods in one file":
        path.write_text("---\n".join(FAULTY_POD.format(index) for index in range(count)))
    elif what == "faulty pods on one line":
        pods: str = ",".join(FAULTY_POD.format(index).strip() for index in range(count))
        path.write_text(f'{{"apiVersion": "v1", "kind": "List", "items": [{pods}]}}')
    elif what == "pools of a queue":
        pool = 'pool "p\\(i)" { accelerator = "l4", node_selector = { pool = "p\\(i)" } }'
        job = 'job "j\\(i)" { accelerator = "l4", image = "a", queue = "q" }'
        site = f'cluster "c" {{ platform = "gke", queue "q" {{}}, for i in range({count}) {{ {pool} }} }}'
        path.write_text(f"{site}\nfor i in range(100) {{ {job} }}")
    elif what == "manifests":
        write_input(accelc, path.with_suffix(".accel"), "jobs", count)
        subprocess.run([accelc, "build", path.with_suffix(".accel"), "-o", path], capture_output=True, check=True)
    else:
        path.mkdir()
        for index in range(count):
            (path / f"{index}.accel").write_text(JOB.format(index, "4x4"))


def scaling(accelc: str, folder: Path) -> None:
    for what, small, verb, status in GROWING:
        commands: dict[int, list[str]] = {}
        for count in [small, 10 * small]:
            write_input(accelc, folder / f"{what}-{count}", what, count)
            commands[count] = [accelc, verb, str(folder / f"{what}-{count}")]
        times: list[float] = medians(list(commands.values()), ROUNDS, status)
        for (count, command), median in zip(commands.items(), times, strict=True):
            print(f"{count:,} {what}: {median:.0f} ms, {peak_mib(command):.0f} MiB, {median / times[0]:.1f} times")


def recommend(accelc: str, _: Path) -> None:
    question: str = "recommend --for training --model llama-3.1-70b --tokens 1e9 --within 1d"
    print(f"{question}: {medians([[accelc, *question.split()]], ROUNDS)[0]:.0f} ms")


def refusals(accelc: str, folder: Path) -> None:
    """Programs that run until a limit stops them."""
    loops = "let l = range(1000000)\nfor i in l {{ for j in l {{ {} }} }}"
    job = 'job "j\\(i)" { accelerator = "h100", image = "a", args = [text] }'
    bodies: list[str] = ["", "let x = i + j", "let x = 1 / 0", 'let x = file("\\(j)")', 'template "t\\(i)-\\(j)" {}']
    programs: dict[str, str] = {f"loops around `{body}`": loops.format(body) for body in bodies}
    programs["long arguments"] = f'let text = "{"x" * 120_000}"\nfor i in range(100000) {{ {job} }}'
    clusters = 'for i in range(300) { cluster "c\\(i)" { pool "p" { accelerator = "h100" } } }'
    programs["many clusters"] = f'let text = ""\n{clusters}\nfor i in range(100000) {{ {job} }}'
    programs["16 MiB of syntax errors"] = 'job "a" { x: 1 }\n' * 980_000
    for name, program in programs.items():
        (folder / "refused.accel").write_text(program)
        command: list[str] = [accelc, "check", str(folder / "refused.accel")]
        print(f"refusing {name}: {milliseconds(command, status=1) / 1000:.1f} s, {peak_mib(command):.0f} MiB")


def node(index: int) -> dict[str, Any]:
    """About as large as a real one, most of which is labels and cached images."""
    room: dict[str, str] = {"cpu": "208", "memory": "1932735283Ki", "pods": "110", "nvidia.com/gpu": "8"}
    labels: dict[str, str] = {f"feature.node.kubernetes.io/cpu-cpuid.F{number}": "true" for number in range(40)}
    labels |= {"kubernetes.io/hostname": f"node-{index}", "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
    images = [{"names": [f"example.com/image@sha256:{number:064}"], "sizeBytes": 10**9} for number in range(20)]
    conditions = [{"type": "Ready", "status": "True"}]
    status = {"capacity": room, "allocatable": room, "conditions": conditions, "images": images}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"node-{index}", "labels": labels},
        "status": status,
    }


def inventory(accelc: str, folder: Path) -> None:
    path: Path = folder / "nodes.json"
    path.write_text(json.dumps({"kind": "List", "items": [node(index) for index in range(5_000)]}, indent=4))
    command: list[str] = [accelc, "inventory", str(path)]
    median: float = medians([command], ROUNDS)[0]
    print(f"5,000 nodes in {path.stat().st_size / 2**20:.0f} MiB: {median:.0f} ms, {peak_mib(command):.0f} MiB")


def exchange(pipes: tuple[IO[bytes], IO[bytes]], message: dict[str, Any]) -> float:
    """The milliseconds from sending a message until its answer has been read."""
    body: bytes = json.dumps({"jsonrpc": "2.0", **message}).encode()
    start: float = time.perf_counter()
    pipes[0].write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    pipes[0].flush()
    length = int(pipes[1].readline().split(b":")[1])
    answer: bytes = pipes[1].read(length + len("\r\n"))
    elapsed: float = (time.perf_counter() - start) * 1000
    if not json.loads(answer).get("result" if "id" in message else "params"):
        sys.exit(f"{message['method']} gave {answer!r}")
    return elapsed


def editor(accelc: str, folder: Path) -> None:
    text: str = "".join(JOB.format(index, "4x4") for index in range(100))
    document: dict[str, Any] = {"uri": (folder / "open.accel").as_uri(), "version": 1}

    def request(method: str, line: int, character: int) -> dict[str, Any]:
        place = {"textDocument": document, "position": {"line": line, "character": character}}
        return {"id": 1, "method": f"textDocument/{method}", "params": place}

    change = {"textDocument": document, "contentChanges": [{"text": text}]}
    messages: dict[str, dict[str, Any]] = {
        "diagnostics": {"method": "textDocument/didChange", "params": change},
        "completion": request("completion", 992, 16),
        "hover": request("hover", 990, 1),
    }
    with subprocess.Popen([accelc, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        pipes = (server.stdin, server.stdout)
        exchange(pipes, {"id": 0, "method": "initialize", "params": {"capabilities": {}}})
        for name, message in messages.items():
            times: list[float] = [exchange(pipes, message) for _ in range(50)]
            print(f"{name} in 1,000 lines: {statistics.median(times):.1f} ms, at worst {max(times):.1f}")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in [scaling, recommend, inventory, editor, refusals]:
            benchmark(sys.argv[1], Path(folder))


if __name__ == "__main__":
    main()
