"""The Prometheus rules and the Grafana dashboard for weir itself."""

import json
import re
import subprocess

import yaml

from harness import ROOT, Answer, Process, free_port, request, tool, wait_until

RULES = ROOT / "deploy/prometheus/alerts.yml"
RULE_TESTS = sorted(RULES.parent.glob("*.test.yml"))
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/weir.json").read_text())
ALERTS = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
}


def test_alerts_fire_when_they_should_and_not_before():
    done = subprocess.run([tool("promtool"), "test", "rules", *RULE_TESTS], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_every_alert_is_seen_to_fire_and_has_a_runbook_entry():
    seen_to_fire = {
        check["alertname"]
        for path in RULE_TESTS
        for case in yaml.safe_load(path.read_text())["tests"]
        for check in case["alert_rule_test"]
        if check["exp_alerts"]
    }
    entries = re.findall(r"^### (Weir\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert seen_to_fire == set(ALERTS) == set(entries)


def test_alerts_read_only_series_that_weir_exports(weir, certificate):
    cert, key = certificate()
    exported = weir(server={"tls_cert": cert, "tls_key": key}).metrics()
    for alert, expression in ALERTS.items():
        for name, label in re.findall(r"(weir_\w+)(?:\{(.*?)\})?", expression):
            matches = [s for s in exported if s.partition("{")[0] == name and label in s]
            assert matches, f"{alert} reads {name}{{{label}}}"


def start_prometheus(folder, gateway):
    scrape = {
        "job_name": "weir",
        "static_configs": [{"targets": [f"127.0.0.1:{gateway.admin_port}"]}],
    }
    config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [scrape]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    command = [tool("prometheus"), *flags, f"--web.listen-address={address}"]
    prometheus = Process(command, folder / "prometheus.log")
    prometheus.wait_until_ready(lambda: request("GET", f"http://{address}/-/ready").status == 200)
    return prometheus, f"http://{address}"


def test_every_panel_has_data_in_a_real_prometheus(weir, scripted, tmp_path):
    healthy, down = scripted(), scripted(lambda _: Answer(503))
    gateway = weir(upstream=[healthy.upstream(), down.upstream("down")])
    prometheus, url = start_prometheus(tmp_path, gateway)
    waiting = {
        target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m"): panel["title"]
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", [])
    }
    assert len(waiting) > 20

    def has_data(query):
        answer = request("GET", f"{url}/api/v1/query", params={"query": query}).expect(200)
        return any(series["value"][1] != "NaN" for series in answer.json()["data"]["result"])

    def all_have_data():
        gateway.write(["cpu load=1", "bad"]).expect(400)
        gateway.write("cpu load=1", secret="unknown").expect(401)
        for query in [query for query in waiting if has_data(query)]:
            del waiting[query]
        return not waiting

    with prometheus:
        wait_until(all_have_data, lambda: f"data in {waiting}", timeout=60)
