"""The REST bodies of `infra` parse with Google's own types, which refuse unknown fields. No client is made."""

import subprocess

import pytest
from google.cloud import container_v1, tpu_v2
from google.protobuf.json_format import ParseError


@pytest.fixture
def written(accelc, root, tmp_path):
    accelc("infra", root / "tests/infra.accel", "-o", "out")
    return tmp_path / "out/gke"


def test_node_pools(written):
    bodies = [file.read_text() for file in written.glob("*.nodepool.json")]
    pools = [container_v1.CreateNodePoolRequest.from_json(body).node_pool for body in bodies]
    assert len(pools) == 6 and all(pool.config.machine_type for pool in pools)
    with pytest.raises(ParseError):
        container_v1.CreateNodePoolRequest.from_json(bodies[0].replace("machineType", "machine"))


def test_queued_resources(written):
    resources = [tpu_v2.QueuedResource.from_json(file.read_text()) for file in written.glob("*.queued-resource.json")]
    assert len(resources) == 2 and all(resource.tpu.node_spec[0].node.runtime_version for resource in resources)


def test_the_script_passes_shellcheck(written):
    subprocess.run(["shellcheck", written / "gcloud.sh"], check=True)
