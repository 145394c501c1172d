"""The manifests, against a real kube-apiserver. There is no node, so no pod runs."""

import json
import secrets
import subprocess

import pytest

from harness import ROOT, Process, free_port, tool
from harness.process import is_listening

pytestmark = pytest.mark.kubernetes


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    port, etcd_port, token = free_port(), free_port(), secrets.token_hex(16)
    etcd_url, peer_url = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{free_port()}"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").touch()
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key"], check=True)
    etcd_command = [
        tool("etcd"),
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
    ]
    server_command = [
        tool("kube-apiserver"),
        f"--etcd-servers={etcd_url}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--service-account-issuer=weir-test",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.96.0.0/24",
    ]
    client_command = [
        tool("kubectl"),
        f"--kubeconfig={folder / 'kubeconfig'}",
        f"--cache-dir={folder / 'cache'}",
        f"--server=https://127.0.0.1:{port}",
        f"--certificate-authority={folder / 'apiserver.crt'}",
        f"--token={token}",
        "--namespace=weir",
        "--warnings-as-errors",
    ]

    def run(*arguments, stdin=""):
        command = [*client_command, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True)

    with Process(etcd_command, folder / "etcd.log") as etcd:
        etcd.wait_until_ready(lambda: is_listening(etcd_port))
        with Process(server_command, folder / "kube-apiserver.log") as server:
            server.wait_until_ready(lambda: run("get", "--raw=/readyz").returncode == 0, 120)
            yield run


@pytest.fixture(scope="module")
def applied(kubectl):
    """What the server stored, by kind."""
    done = kubectl("apply", "--validate=strict", "-o=json", "-k", ROOT / "deploy/kubernetes")
    assert done.returncode == 0, done.stderr
    objects = {}
    for item in json.loads(done.stdout)["items"]:
        objects.setdefault(item["kind"], []).append(item)
    return objects


def test_the_objects_refer_to_each_other(applied):
    [replicas], [config], [budget] = (
        applied[kind] for kind in ("StatefulSet", "ConfigMap", "PodDisruptionBudget")
    )
    pod = replicas["spec"]["template"]
    services = {service["metadata"]["name"]: service["spec"] for service in applied["Service"]}
    ports = {port["name"] for port in pod["spec"]["containers"][0]["ports"]}

    assert pod["spec"]["volumes"][0]["configMap"]["name"] == config["metadata"]["name"]
    assert budget["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert services[replicas["spec"]["serviceName"]]["clusterIP"] == "None"
    assert {port["targetPort"] for spec in services.values() for port in spec["ports"]} == ports
    assert [spec["selector"] for spec in services.values()] == [pod["metadata"]["labels"]] * 2


def test_its_pod_is_admitted_under_the_restricted_security_standard(kubectl, applied):
    # This does the part of the controllers, which are not running.
    assert kubectl("create", "serviceaccount", "default").returncode == 0
    spec = applied["StatefulSet"][0]["spec"]["template"]["spec"]
    claim = {"name": "spool", "persistentVolumeClaim": {"claimName": "spool-weir-0"}}

    def create(**changes):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "weir-0"}}
        pod["spec"] = spec | {"volumes": [*spec["volumes"], claim]} | changes
        return kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod))

    assert create().stdout.startswith("pod/weir-0 created")
    assert "violates PodSecurity" in create(securityContext={}).stderr
