"""Headless Neovim, set up as docs/editors.md says, shows our diagnostic on the right line."""

import json
import os
import subprocess

BROKEN = 'job "a" {\n  accelerator = "tpu-v5e", image = "a"\n  topology = 3x3 # no such slice\n}\n'
REPORT = """
vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end)
local function group(line, column) return vim.fn.synIDattr(vim.fn.synID(line, column, 1), "name") end
local groups = { group(1, 1), group(1, 6), group(3, 3), group(3, 14), group(3, 20) }
io.stdout:write(vim.json.encode({ diagnostics = vim.diagnostic.get(0), groups = groups }))
vim.cmd("qall!")
"""


def test_a_broken_file_gets_its_diagnostic(binary, root, tmp_path):
    set_up = (root / "docs/editors.md").read_text().split("```lua\n")[1].split("```")[0]
    (tmp_path / "init.lua").write_text(set_up.replace("~/src/accelc", str(root)))
    (tmp_path / "report.lua").write_text(REPORT)
    (tmp_path / "a.accel").write_text(BROKEN)
    environment = os.environ | {"PATH": f"{binary.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    command = ["nvim", "--headless", "-u", "init.lua", "a.accel", "-c", "luafile report.lua"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=120, check=True)
    seen = json.loads(done.stdout)
    assert [(found["lnum"], found["col"], found["code"]) for found in seen["diagnostics"]] == [(2, 13, "E302")]
    assert seen["groups"] == ["accelBlock", "accelString", "accelField", "accelNumber", "accelComment"]
