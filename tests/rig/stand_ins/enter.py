"""Starts one container: it joins its pod's namespaces, gets a root of its own, and runs its command as process 1."""

import ctypes
import json
import os
import signal
import sys
import warnings  # noqa: F401  execvpe imports it, when the library is out of reach
from pathlib import Path
from typing import Any

Spec = dict[str, Any]

LIBC = ctypes.CDLL(None, use_errno=True)
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 32, 4096, 16384, 1 << 18
NEW_MOUNTS, NEW_PIDS = 0x20000, 0x20000000
DROP_CAPABILITY, DIE_WITH_PARENT = 24, 1
RUNTIME_CAPABILITIES = {0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31}


def checked(result: int, what: object) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(what))


def mount(source: str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    is_file = flags & BIND and not os.path.isdir(source)
    (target.parent if is_file else target).mkdir(parents=True, exist_ok=True)
    if not target.exists():
        target.touch()
    checked(LIBC.mount(source.encode(), bytes(target), kind.encode(), flags, options.encode()), target)


def add_image(root: Path, layers: list[str]) -> None:
    for name in ("usr", "etc"):
        lower = [f"{layer}/{name}" for layer in [*layers, ""] if os.path.isdir(f"{layer}/{name}")]
        upper, work = root.parent / f"{name}-upper", root.parent / f"{name}-work"
        upper.mkdir()
        work.mkdir()
        mount("overlay", root / name, "overlay", options=f"lowerdir={':'.join(lower)},upperdir={upper},workdir={work}")
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    for name, mode in (("tmp", 0o1777), ("root", 0o700), ("run", 0o755), ("var/tmp", 0o1777)):
        (root / name).mkdir(parents=True)
        (root / name).chmod(mode)


def add_devices(root: Path) -> None:
    mount("proc", root / "proc", "proc")
    mount("sysfs", root / "sys", "sysfs", READ_ONLY)
    for device in ("null", "zero", "random", "urandom", "tty"):
        mount(f"/dev/{device}", root / "dev" / device, flags=BIND)
    mount("devpts", root / "dev/pts", "devpts", options="newinstance,ptmxmode=0666")
    links = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
    for name, target in links.items():
        (root / "dev" / name).symlink_to(target)


def build_root(spec: Spec) -> Path:
    root = Path(spec["scratch"]) / "root"
    mount("tmpfs", root.parent, "tmpfs")
    mount("tmpfs", root, "tmpfs", options="mode=755")
    add_image(root, spec["layers"])
    add_devices(root)
    for path, text in spec["files"].items():
        Path(f"{root}{path}").unlink(missing_ok=True)
        Path(f"{root}{path}").write_text(text)
    for source, target, is_read_only in sorted(spec["mounts"], key=lambda entry: len(entry[1])):
        mount(source, Path(f"{root}{target}"), flags=BIND)
        if is_read_only:
            checked(LIBC.mount(None, f"{root}{target}".encode(), None, BIND | REMOUNT | READ_ONLY, None), target)
    Path(f"{root}{spec['workdir']}").mkdir(parents=True, exist_ok=True)
    return root


def become(spec: Spec) -> None:
    checked(LIBC.unshare(NEW_MOUNTS), "mount namespace")
    checked(LIBC.mount(None, b"/", None, RECURSIVE | PRIVATE, None), "/")
    os.chroot(build_root(spec))
    os.chdir(spec["workdir"])
    os.setsid()
    for capability in set(range(41)) - RUNTIME_CAPABILITIES:
        LIBC.prctl(DROP_CAPABILITY, capability, 0, 0, 0)
    os.setgroups([])
    os.setgid(spec["group"])
    os.setuid(spec["user"])
    LIBC.prctl(DIE_WITH_PARENT, signal.SIGKILL, 0, 0, 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(spec["argv"][0], spec["argv"], spec["env"])


def main() -> None:
    spec = json.loads(Path(sys.argv[1]).read_text())
    for name in ("net", "uts", "ipc"):
        checked(LIBC.setns(os.open(f"/proc/{spec['pod']}/ns/{name}", os.O_RDONLY), 0), name)
    checked(LIBC.unshare(NEW_PIDS), "process namespace")
    child = os.fork()
    if not child:
        try:
            become(spec)
        except OSError as error:
            print(f"StartError: {error}", flush=True)
            os._exit(128)
    # As a container runtime does, this signals only process 1.
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
    signal.signal(signal.SIGUSR1, lambda *_: os.kill(child, signal.SIGKILL))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
