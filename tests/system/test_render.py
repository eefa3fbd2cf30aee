"""`lint --render` with the real helm and kustomize."""

import json
import socket
import subprocess

import pytest

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: chat}
spec:
  containers:
    - name: chat
      image: example.com/a:1
      command: [vllm, serve, Qwen/Qwen3-8B, --tensor-parallel-size=1]
      resources: {limits: {nvidia.com/gpu: 1}}
"""
CHART = "apiVersion: v2\nname: named-otherwise\nversion: 1.0.0\n"


@pytest.fixture
def linted(binary, tmp_path):
    """The errors and warnings about some files."""

    def run(files, *flags):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        words = [binary, "lint", "--message-format=json", *flags]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        return [found for found in map(json.loads, done.stderr.splitlines()) if found["severity"] != "note"]

    return run


def test_a_chart_is_judged_with_its_values(linted):
    template = POD.replace("size=1", "size={{ .Values.tensor }}").replace("[vllm", '["vllm"').replace("--t", '"--t')
    files = {
        "a chart/Chart.yaml": CHART,
        "a chart/values.yaml": "tensor: 4",
        "a chart/templates/pod.yaml": template.replace(" }}]", ' }}"]'),
    }
    assert linted(files) == []
    [error] = linted(files, "--render")
    assert (error["file"], error["rule"]) == ("a chart/templates/pod.yaml", "parallelism")


@pytest.mark.parametrize("is_on", [True, False])
def test_values_count_as_checked_once_their_chips_are_rendered(binary, tmp_path, is_on):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text(CHART)
    (tmp_path / "values.yaml").write_text(f"enabled: {json.dumps(is_on)}\ngpus: 1\n")
    (tmp_path / "templates/pod.yaml").write_text("{{ if .Values.enabled }}\n" + POD + "{{ end }}\n")
    done = subprocess.run([binary, "lint", "--render"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert ("`values.yaml` is not checked" in done.stderr) != is_on


def test_an_overlay_is_judged_with_its_patch(linted):
    change = json.dumps([{"op": "replace", "path": "/spec/containers/0/command/3", "value": "-tp=2"}])
    files = {
        "base/pod.yaml": POD,
        "base/kustomization.yaml": "resources: [pod.yaml]",
        "large/kustomization.yaml": f"resources: [../base]\npatches: [{{target: {{kind: Pod}}, patch: '{change}'}}]",
    }
    assert linted(files) == []
    [error] = linted(files, "--render")
    assert (error["file"], error["rule"]) == ("base/pod.yaml", "parallelism")
    assert "large/kustomization.yaml" in error["help"]


@pytest.mark.parametrize(
    "files",
    [
        {"kustomization.yaml": "resources: [URL/pod.yaml]"},
        {"kustomization.yaml": "resources: [inner]", "inner/kustomization.yaml": "bases: [URL/repository.git//base]"},
        {"kustomization.yaml": "resources: [pod.yaml]\npatches: [{path: URL/patch.yaml}]", "pod.yaml": POD},
        {"kustomization.yaml": "configMapGenerator: [{name: a, files: [a=URL/a]}]"},
        {"Chart.yaml": CHART + "dependencies: [{name: other, version: 1.0.0, repository: 'URL'}]"},
    ],
)
def test_nothing_is_fetched(linted, files):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        found = linted({name: text.replace("URL", address) for name, text in files.items()}, "--render")
        assert found
        assert all("is not checked" in warning["message"] for warning in found)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
