"""A real Kubernetes control plane on loopback, in a scratch folder. With no kubelet, pods are placed but never run."""

import json
import secrets
import socket
import shlex
import subprocess
import time


def unused_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def eventually(probe, patience=90):
    """The first true thing that `probe` gives."""
    give_up = time.monotonic() + patience
    while not (result := probe()):
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.3)
    return result


class Plane:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    def start(self):
        store, peer, api = unused_ports(3)
        token = secrets.token_hex()
        (self.folder / "users.csv").write_text(f"{token},tester,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", "signing.pem"], cwd=self.folder, check=True, capture_output=True)
        for setting in [
            f"set-cluster local --server=https://127.0.0.1:{api} --certificate-authority=apiserver.crt",
            f"set-credentials tester --token={token}",
            "set-context local --cluster=local --user=tester",
            "use-context local",
        ]:
            self.kubectl(f"config {setting}")

        clients = f"http://127.0.0.1:{store}"
        self.spawn(
            f"etcd --listen-client-urls={clients} --advertise-client-urls={clients} --unsafe-no-fsync"
            f" --listen-peer-urls=http://127.0.0.1:{peer}"
        )
        self.spawn(
            f"kube-apiserver --etcd-servers={clients} --secure-port={api} --cert-dir=. --token-auth-file=users.csv"
            " --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
            " --service-account-issuer=tests --service-account-key-file=signing.pem"
            " --service-account-signing-key-file=signing.pem --service-cluster-ip-range=10.0.0.0/16"
            " --allow-privileged --enable-admission-plugins=NamespaceAutoProvision"
            " --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"
        )
        eventually(lambda: self.attempt("get --raw=/readyz").returncode == 0)
        shared = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false"
        self.spawn(f"kube-controller-manager {shared} --controllers=job --kube-api-qps=200")
        self.spawn(f"kube-scheduler {shared} --kube-api-qps=200")

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def spawn(self, command):
        words = command.split()
        with (self.folder / f"{words[0]}.log").open("w") as log:
            self.processes.append(subprocess.Popen(words, cwd=self.folder, stdout=log, stderr=log))

    def attempt(self, arguments, text=None):
        words = ["kubectl", "--kubeconfig=kubeconfig", "--cache-dir=cache", *shlex.split(arguments)]
        return subprocess.run(words, cwd=self.folder, input=text, capture_output=True, encoding="utf-8")

    def kubectl(self, arguments, text=None):
        done = self.attempt(arguments, text)
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    def apply(self, text, dry_run="none"):
        """The objects as the server took them, under strict validation."""
        answer = json.loads(self.kubectl(f"apply --validate=strict --dry-run={dry_run} -o json -f -", text))
        return answer.get("items", [answer])
