"""The structure of the Docker and Kubernetes files. No container is run here."""

import os
import re
import subprocess
import tomllib

import pytest
import yaml

from harness import ROOT, run_weir, tool

DOCKER = ROOT / "deploy/docker"
KUBERNETES = ROOT / "deploy/kubernetes"
EDGE, HUB = (ROOT / "deploy/kubernetes-edge-and-hub" / tier for tier in ("edge", "hub"))
DOCKERFILE = (DOCKER / "Dockerfile").read_text()
COMPOSE = yaml.safe_load((DOCKER / "compose.yaml").read_text())
SECRETS = {"WEIR_APP_SECRET": "a" * 32, "WEIR_ADMIN_SECRET": "b" * 32, "WEIR_HUB_SECRET": "c" * 32}


def development_packages(text):
    return set(re.findall(r"\b[\w-]+-dev\b", text))


def test_the_image_is_built_from_the_same_packages_as_make_installs():
    script = (ROOT / "deploy/dev/provide.sh").read_text()
    provided = development_packages(re.search(r"^ +build\)$.*?;;", script, re.S | re.M)[0])
    assert development_packages(DOCKERFILE) == provided != set()


def test_the_image_copies_only_what_exists_and_is_not_ignored():
    sources = re.findall(r"^COPY (?!--)(\S+)", DOCKERFILE, re.MULTILINE)
    admitted = re.findall(r"^!(.+)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sources == admitted != []
    assert [source for source in sources if not (ROOT / source).exists()] == []


def test_compose_mounts_only_files_that_exist_and_volumes_that_it_declares():
    build = COMPOSE["services"]["weir"]["build"]
    assert (DOCKER / build["context"] / build["dockerfile"]).samefile(DOCKER / "Dockerfile")
    for service in COMPOSE["services"].values():
        for source, *_ in (volume.split(":") for volume in service["volumes"]):
            assert (DOCKER / source).exists() if "/" in source else source in COMPOSE["volumes"]


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in COMPOSE["services"].values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_services_of_compose_name_each_other_rightly():
    settings = "".join(path.read_text() for path in [*DOCKER.glob("*.yml"), DOCKER / "weir.toml"])
    hosts = set(re.findall(r"\b([a-z]+):\d{4}\b", settings))
    assert hosts == set(COMPOSE["services"]) - {"grafana"}


def test_compose_has_the_rollups_that_the_app_health_dashboard_reads():
    needed = tomllib.loads((ROOT / "deploy/grafana/app-health.toml").read_text())
    assert tomllib.loads((DOCKER / "weir.toml").read_text())["rollup"] == needed["rollup"]


def test_the_prometheus_of_compose_accepts_its_configuration(tmp_path):
    (tmp_path / "prometheus.yml").symlink_to(DOCKER / "prometheus.yml")
    (tmp_path / "alerts.yml").symlink_to(ROOT / "deploy/prometheus/alerts.yml")
    command = [tool("promtool"), "check", "config", tmp_path / "prometheus.yml"]
    assert subprocess.run(command).returncode == 0


@pytest.mark.parametrize("folder", [DOCKER, KUBERNETES, EDGE, HUB], ids=os.path.basename)
def test_weir_accepts_the_configuration(folder):
    done = run_weir("check", "--config", folder / "weir.toml", env=SECRETS)
    assert done.returncode == 0, done.stderr


def test_the_two_tiers_configurations_work_together(weir, db):
    def start(folder, url):
        config = tomllib.loads((folder / "weir.toml").read_text())
        upstream = config["upstream"][0] | {"url": url}
        return weir(
            env=SECRETS, token=config["token"], rollup=config.get("rollup", []), upstream=upstream
        )

    hub = start(HUB, db.server.url)
    for duration in (1, 3):
        edge = start(EDGE, hub.url)
        line = f"APIHealth,host=a duration={duration} {duration}"
        edge.write(line, db.name, secret=SECRETS["WEIR_APP_SECRET"]).expect(204)
        edge.wait_until_delivered()
    hub.wait_until_delivered()
    assert [row["duration_mean"] for row in db.points("APIHealth_1m")] == [2]


@pytest.mark.parametrize("folder", [KUBERNETES, EDGE, HUB], ids=os.path.basename)
def test_the_pod_fits_its_configuration_and_its_probes_answer(weir, folder):
    config = tomllib.loads((folder / "weir.toml").read_text())
    replicas = yaml.safe_load((KUBERNETES / "statefulset.yaml").read_text())
    [container] = replicas["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert config["server"]["listen"] == f"0.0.0.0:{ports['write']}"
    assert config["server"]["admin_listen"] == f"0.0.0.0:{ports['admin']}"
    assert config["spool"]["dir"].startswith(mounts["spool"])

    gateway = weir(server={"admin_secret": SECRETS["WEIR_ADMIN_SECRET"]})

    def status(probe):
        target = container[probe]["httpGet"]
        send = {"write": gateway.request, "admin": gateway.admin}[target["port"]]
        return send("GET", target["path"], headers={"Host": "pod.example"}).status

    probes = ["startupProbe", "livenessProbe", "readinessProbe"]
    assert [status(probe) for probe in probes] == [200, 200, 200]
    assert gateway.run("drain").returncode == 0
    assert [status(probe) for probe in probes] == [200, 200, 503]
