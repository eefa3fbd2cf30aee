"""A real Kubernetes control plane on loopback, in a scratch folder. It has no kubelet, so pods are only placed."""

import contextlib
import json
import secrets
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .api import Api, Json
from .processes import daemon, eventually, output_of, unused_ports

# Claims, priority classes and service accounts belong to the user's site, so their absence must not hold pods back.
ADMISSION_OFF = "TaintNodesByCondition,ServiceAccount,Priority,RuntimeClass"
PLUGINS_OFF = ["VolumeBinding", "VolumeRestrictions", "VolumeZone", "NodeVolumeLimits"]
CONTROLLERS = "job,deployment,replicaset,daemonset,statefulset,resourceclaim-controller"
OPERATORS_KINDS: dict[str, list[str]] = {
    "batch.volcano.sh/v1alpha1": ["Job"],
    "inference.networking.k8s.io/v1": ["InferencePool"],
    "jobset.x-k8s.io/v1alpha2": ["JobSet"],
    "keda.sh/v1alpha1": ["ScaledObject"],
    "kubeflow.org/v1": ["PyTorchJob"],
    "kubeflow.org/v2beta1": ["MPIJob"],
    "kueue.x-k8s.io/v1beta2": [
        "AdmissionCheck",
        "ClusterQueue",
        "LocalQueue",
        "ProvisioningRequestConfig",
        "ResourceFlavor",
        "Topology",
    ],
    "leaderworkerset.x-k8s.io/v1": ["LeaderWorkerSet"],
    "mindspore.gitee.com/v1": ["MSJob"],
    "mindxdl.gitee.com/v1": ["AscendJob"],
    "ray.io/v1": ["RayJob"],
    "resource.nvidia.com/v1beta1": ["ComputeDomain"],
    "trainer.kubeflow.org/v1alpha1": ["TrainJob", "TrainingRuntime"],
}
# They have no rights until a test gives them some. The token of each is the server's own, a hyphen and the name.
OTHER_USERS = ["first-user", "second-user"]
WITHOUT_NAMESPACE = {"AdmissionCheck", "ProvisioningRequestConfig", "ClusterQueue", "ResourceFlavor", "Topology"}


class Plane:
    def __init__(self, folder: Path, address: str, token: str) -> None:
        self.folder = folder
        self.config = folder / "kubeconfig"
        self.api = Api(address, folder / "apiserver.crt", token)
        self.server_words: list[str] = []
        self.server = contextlib.ExitStack()

    def start_server(self) -> None:
        self.server.enter_context(daemon(self.folder, *self.server_words))
        eventually(lambda: self.kubectl("get --raw=/readyz"), 180)

    def kill_server(self) -> None:
        self.server.close()

    def attempt(self, arguments: str, text: str | None = None) -> subprocess.CompletedProcess[str]:
        words = ["kubectl", f"--kubeconfig={self.config}", f"--cache-dir={self.folder}/cache", *shlex.split(arguments)]
        return subprocess.run(words, input=text, capture_output=True, encoding="utf-8")

    def kubectl(self, arguments: str, text: str | None = None) -> str:
        return output_of(self.attempt(arguments, text))

    def apply(self, text: str, dry_run: str = "none") -> list[Json]:
        """The objects as the server took them, under strict validation."""
        answer: Json = json.loads(self.kubectl(f"apply --validate=strict --dry-run={dry_run} -o json -f -", text))
        return list(answer.get("items", [answer]))

    def create(self, objects: list[Json]) -> None:
        if objects:
            self.kubectl("create --validate=strict -f -", as_list(objects))

    def write_config(self, path: Path, token: str) -> None:
        server = {"server": f"https://{self.api.address}", "certificate-authority": str(self.api.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "tests",
            "clusters": [{"name": "tests", "cluster": server}],
            "users": [{"name": "tests", "user": {"token": token}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        }
        path.write_text(json.dumps(config))


def as_list(objects: list[Json]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def plural_of(kind: str) -> str:
    return kind.lower().removesuffix("y") + ("ies" if kind.endswith("y") else "s")


def open_definition(api_version: str, kind: str) -> Json:
    """Stands in for an operator's own schema, and takes any field."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    approval = {"api-approved.kubernetes.io": "unapproved, for tests"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural_of(kind)}.{group}", "annotations": approval},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural_of(kind)},
            "scope": "Cluster" if kind in WITHOUT_NAMESPACE else "Namespaced",
            "versions": [served],
        },
    }


def write_scheduler_config(plane: Plane) -> None:
    plugins = {"multiPoint": {"disabled": [{"name": name} for name in PLUGINS_OFF]}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.config), "qps": 500, "burst": 500},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": name, "plugins": plugins} for name in ("default-scheduler", "volcano")],
    }
    (plane.folder / "scheduler.yaml").write_text(json.dumps(config))


@contextlib.contextmanager
def control_plane(folder: Path, schemas: Path | None, controllers: str = CONTROLLERS) -> Iterator[Plane]:
    """`schemas` is a folder of the operators' CustomResourceDefinitions."""
    store, peer, port = unused_ports(3)
    plane = Plane(folder, f"127.0.0.1:{port}", secrets.token_hex())
    plane.write_config(plane.config, plane.api.token)
    (folder / "users.csv").write_text(
        f"{plane.api.token},tester,1,system:masters\n"
        + "".join(f"{plane.api.token}-{name},{name},{name}\n" for name in OTHER_USERS)
    )
    subprocess.run(["openssl", "genrsa", "-out", "signing.pem"], cwd=folder, check=True, capture_output=True)
    write_scheduler_config(plane)
    clients = f"http://127.0.0.1:{store}"
    with contextlib.ExitStack() as stack:

        def start(command: str) -> None:
            stack.enter_context(daemon(folder, *command.split()))

        start(
            f"etcd --listen-client-urls={clients} --advertise-client-urls={clients} --unsafe-no-fsync"
            f" --listen-peer-urls=http://127.0.0.1:{peer}"
        )
        stack.callback(plane.kill_server)
        plane.server_words = shlex.split(
            f"kube-apiserver --etcd-servers={clients} --secure-port={port} --cert-dir=. --token-auth-file=users.csv"
            " --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
            " --service-account-issuer=tests --service-account-key-file=signing.pem --authorization-mode=RBAC"
            " --service-account-signing-key-file=signing.pem --service-cluster-ip-range=10.96.0.0/16"
            " --allow-privileged --enable-admission-plugins=NamespaceAutoProvision"
            f" --disable-admission-plugins={ADMISSION_OFF}"
        )
        plane.start_server()
        if schemas:
            plane.kubectl(f"create -f {schemas.resolve()}")
        else:
            plane.create([open_definition(group, kind) for group, kinds in OPERATORS_KINDS.items() for kind in kinds])
        plane.kubectl("wait crd --all --for=condition=Established --timeout=120s")
        start(
            "kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false"
            f" --controllers={controllers} --kube-api-qps=500 --kube-api-burst=500"
        )
        start("kube-scheduler --config=scheduler.yaml --secure-port=0")
        yield plane
