"""The manifests, against a real kube-apiserver. There is no node, so no pod runs."""

import json
import secrets
import subprocess
import tomllib
from urllib.parse import urlsplit

import pytest

from harness import ROOT, Process, free_port, tool
from harness.process import is_listening

pytestmark = pytest.mark.kubernetes

STATEFUL_SETS = {
    "weir": "deploy/kubernetes",
    "weir-edge": "deploy/kubernetes-edge-and-hub/edge",
    "weir-hub": "deploy/kubernetes-edge-and-hub/hub",
}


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
    """What the server stored, by kind and name."""
    objects = {}
    for folder in ("kubernetes", "kubernetes-edge-and-hub"):
        done = kubectl("apply", "--validate=strict", "-o=json", "-k", ROOT / "deploy" / folder)
        assert done.returncode == 0, done.stderr
        for item in json.loads(done.stdout)["items"]:
            objects[item["kind"], item["metadata"]["name"]] = item
    # This does the part of the controllers, which are not running.
    assert kubectl("create", "serviceaccount", "default").returncode == 0
    return objects


@pytest.mark.parametrize("name", STATEFUL_SETS)
def test_the_objects_refer_to_each_other(applied, name):
    replicas = applied["StatefulSet", name]["spec"]
    pod = replicas["template"]
    services = [applied["Service", each]["spec"] for each in (name, replicas["serviceName"])]
    ports = {port["name"] for port in pod["spec"]["containers"][0]["ports"]}
    budget = applied["PodDisruptionBudget", name]["spec"]

    config = applied["ConfigMap", pod["spec"]["volumes"][0]["configMap"]["name"]]
    assert config["data"] == {"weir.toml": (ROOT / STATEFUL_SETS[name] / "weir.toml").read_text()}
    assert pod["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": name}}]
    assert budget["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert services[1]["clusterIP"] == "None"
    assert {port["targetPort"] for spec in services for port in spec["ports"]} == ports
    assert [spec["selector"] for spec in services] == [pod["metadata"]["labels"]] * 2


def test_edges_scale_out_and_reach_the_one_hub(applied):
    edge, hub = (applied["StatefulSet", name]["spec"] for name in ("weir-edge", "weir-hub"))
    config = applied["ConfigMap", edge["template"]["spec"]["volumes"][0]["configMap"]["name"]]
    url = urlsplit(tomllib.loads(config["data"]["weir.toml"])["upstream"][0]["url"])
    service = applied["Service", url.hostname]["spec"]
    autoscaler = applied["HorizontalPodAutoscaler", "weir-edge"]["spec"]

    assert [port["port"] for port in service["ports"]] == [url.port]
    assert service["selector"] == hub["template"]["metadata"]["labels"]
    assert not service["selector"].items() <= edge["template"]["metadata"]["labels"].items()
    assert (hub["replicas"], autoscaler["scaleTargetRef"]["name"]) == (1, "weir-edge")


@pytest.mark.parametrize("name", STATEFUL_SETS)
def test_the_pod_is_admitted_under_the_restricted_security_standard(kubectl, applied, name):
    spec = applied["StatefulSet", name]["spec"]["template"]["spec"]
    claim = {"name": "spool", "persistentVolumeClaim": {"claimName": f"spool-{name}-0"}}

    def create(**changes):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"{name}-0"}}
        pod["spec"] = spec | {"volumes": [*spec["volumes"], claim]} | changes
        return kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod))

    assert create().stdout.startswith(f"pod/{name}-0 created")
    assert "violates PodSecurity" in create(securityContext={}).stderr
