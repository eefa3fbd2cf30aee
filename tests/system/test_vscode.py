"""The packed extension in code-server, a build of VS Code for browsers. `npm run package` must have run."""

import contextlib
import json
import secrets
import socket
import subprocess

import pytest
from harness.processes import daemon, eventually, unused_ports
from playwright.sync_api import expect

WRONG = 'job "a" {\n  accelerator = "h100"\nimage="example.com/a:1"\n  comand = "python a.py"\n}\n'
POD = """\
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: a, resources: {limits: {habana.ai/gaudi: 3}}}]}
"""
SETTINGS = {"workbench.startupEditor": "none", "files.autoSave": "off", "chat.disableAIFeatures": True}
TEXT = ".editor-instance .view-lines"
FLAGS = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust", "--disable-proxy"]

expect.set_options(timeout=60_000)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "a.accel").write_text(WRONG)
    (folder / "pod.yaml").write_text(POD)
    return folder


@pytest.fixture
def program(binary):
    return binary


@pytest.fixture
def editor(browser, program, root, project, tmp_path):
    [port], password = unused_ports(1), secrets.token_hex()
    path = f"{root}/target/tools/vscode/bin:/usr/bin:/bin"
    env = {"PATH": path, "HOME": str(tmp_path), "PASSWORD": password, "EXTENSIONS_GALLERY": "{}"}
    own = ["code-server", f"--extensions-dir={tmp_path}/extensions"]
    subprocess.run([*own, "--install-extension", root / "editors/vscode/accel.vsix"], env=env, check=True)
    for scope, settings in {"User": SETTINGS, "Machine": {"accel.path": str(program)}}.items():
        folder = tmp_path / ".local/share/code-server" / scope
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "settings.json").write_text(json.dumps(settings))
    # Its workers end with the namespace.
    server = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *own]
    with daemon(tmp_path, *server, f"--bind-addr=127.0.0.1:{port}", *FLAGS, str(project), env=env):
        eventually(lambda: is_listening(port))
        address = f"http://127.0.0.1:{port}/"
        page = browser.new_page()
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(address)
        page.get_by_placeholder("PASSWORD").fill(password)
        page.keyboard.press("Enter")
        yield page
        page.close()


def until(page, steps, shown, text):
    """The editor drops keys while its focus moves, so the steps are repeated until their result shows."""
    for _ in range(20):
        page.keyboard.press("Escape")
        steps()
        with contextlib.suppress(AssertionError):
            return expect(page.locator(shown).first).to_contain_text(text, timeout=4_000)
    pytest.fail(f"{shown} never showed {text}")


def at(page, line, column, *keys):
    page.locator(TEXT).first.click()
    for key in ["Control+Home", *["ArrowDown"] * (line - 1), *["ArrowRight"] * (column - 1), *keys]:
        page.keyboard.press(key)


def test_a_mistake_is_shown_mended_and_formatted(editor, project):
    editor.get_by_role("treeitem", name="a.accel").dblclick()
    expect(editor.locator(".squiggly-error")).to_have_count(1)

    until(editor, lambda: at(editor, 4, 5, "Control+Period"), ".action-widget", "Replace with `command`")
    editor.keyboard.press("Enter")
    expect(editor.locator(".squiggly-error")).to_have_count(0)

    until(editor, lambda: at(editor, 1, 1, "Control+Shift+I"), TEXT, 'image = "example')
    editor.keyboard.press("Control+S")
    assert eventually(lambda: '  command     = "python a.py"' in (project / "a.accel").read_text())

    until(editor, lambda: at(editor, 2, 19, "Control+K", "Control+I"), ".monaco-hover:not(.hidden)", "GiB")


def test_a_manifest_is_linted(editor):
    editor.get_by_role("treeitem", name="pod.yaml").dblclick()
    expect(editor.locator(".squiggly-error")).to_have_count(1)


@pytest.mark.parametrize("program", ["no-such-program"])
def test_a_missing_program_is_explained(editor):
    editor.get_by_role("treeitem", name="a.accel").dblclick()
    expect(editor.locator(".notifications-toasts")).to_contain_text("name it in the setting accel.path")
