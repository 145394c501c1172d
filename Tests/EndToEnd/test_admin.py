"""The admin routes: who may use them, and what they say."""

import base64
import json
import os
import re
import subprocess

import pytest

from harness import ROOT, SECRET, Answer, RawConnection, tool, wait_until

GUARDED = [
    *[
        ("GET", path)
        for path in ("/", "/status.js", "/stats", "/history", "/tap", "/dead", "/dead/lines")
    ],
    *[
        ("POST", path)
        for path in (
            "/flush",
            "/reload",
            "/drain",
            "/forget",
            "/dead/replay",
            "/dead/purge",
            "/pause",
            "/resume",
            "/drop",
        )
    ],
]


def checks(gateway):
    """The checks that do not pass, by name."""
    found = {
        check["name"]: check for check in gateway.health()["checks"] if check["status"] != "pass"
    }
    assert all(check["advice"] for check in found.values())
    return found


def test_a_secret_guards_all_but_health_and_metrics(weir):
    gateway = weir(server={"admin_secret": "open:sesame"})
    for method, path in GUARDED:
        for headers in (
            {},
            {"Authorization": "Bearer open"},
            {"Authorization": f"Bearer {SECRET}"},
        ):
            answer = gateway.admin(method, path, headers=headers).expect(401)
            assert answer.headers["WWW-Authenticate"].startswith("Basic")
    for path in ("/health", "/metrics"):
        gateway.admin("GET", path, headers={}).expect(200)
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:open:sesame").decode()}
    gateway.admin("GET", "/stats", headers={**basic, "Host": "weir.example"}).expect(200)
    gateway.admin("POST", "/drain", headers={**basic, "Origin": "https://other.example"}).expect(
        403
    )

    gateway.configure(server={"admin_secret": "rotated"})
    gateway.admin("POST", "/reload", headers=basic).expect(200)
    gateway.admin("GET", "/stats", headers=basic).expect(401)
    gateway.admin("GET", "/stats").expect(200)
    assert "sesame" not in gateway.log


def test_without_a_secret_other_origins_names_and_proxies_are_refused(gateway):
    strangers = [
        {"Origin": "http://other.example"},
        {"Host": f"rebound.example:{gateway.admin_port}"},
        {"X-Forwarded-For": "192.0.2.1"},
    ]
    for headers in strangers:
        for method, path in GUARDED:
            gateway.admin(method, path, headers=headers).expect(403)
        gateway.admin("GET", "/health", headers=headers).expect(200)
    gateway.admin("POST", "/flush", headers={"Origin": gateway.admin_url}).expect(204)
    assert gateway.admin("GET", "/drain").expect(405).headers["Allow"] == "POST"
    assert "admin port" in gateway.admin("POST", "/write", "m v=1").expect(404).json()["error"]
    gateway.request("GET", "/stats").expect(404)
    gateway.write("m v=1").expect(204)


def test_stats_and_metrics_count_the_same_traffic(weir, certificate):
    name = 'odd "name" \\ é'
    cert, key = certificate()
    token = {
        "name": name,
        "secret": SECRET,
        "buckets": ["*"],
        "points_per_second": 0.01,
        "burst_points": 1,
    }
    gateway = weir(token=token, server={"tls_cert": str(cert), "tls_key": str(key)})
    gateway.write("m v=1 1\nm v=2 2\nclients_own_words").expect(400)
    gateway.write("m v=3").expect(429)
    gateway.write("m v=3", secret="a-wrong-secret").expect(401)
    stats = gateway.wait_until_delivered()

    assert stats["version"] == "0.1.0"
    assert stats["tokens"] == {
        name: {
            "requests": 2,
            "accepted": 2,
            "rejected": 1,
            "filtered": 0,
            "throttled": 1,
            "refused": 1,
        }
    }
    ledger = {
        "state": "ok",
        "enqueued": 2,
        "delivered": 2,
        "pending": 0,
        "lag_seconds": 0,
        "last_error": None,
    }
    assert ledger.items() <= stats["upstreams"]["main"].items()
    assert {"max_bytes": 10 << 30, "corrupt_records": 0}.items() <= stats["spool"].items()
    assert "clients_own_words" in [refusal["line"] for refusal in stats["refusals"]]

    label = r'{token="odd \"name\" \\ é"}'
    expected = {
        f"weir_points_accepted_total{label}": 2,
        f"weir_points_rejected_total{label}": 1,
        f"weir_requests_throttled_total{label}": 1,
        'weir_lines_refused_total{cause="syntax"}': 1,
        'weir_upstream_delivered_points_total{upstream="main"}': 2,
        'weir_upstream_state{upstream="main",state="ok"}': 1,
        'weir_upstream_request_duration_seconds_count{upstream="main"}': 1,
        "weir_spool_sync_duration_seconds_count": 1,
        "weir_accepting_writes": 1,
    }
    metrics = gateway.metrics()
    assert {name: metrics.get(name) for name in expected} == expected
    assert metrics["weir_request_duration_seconds_count"] >= 1

    text = gateway.admin("GET", "/metrics").text
    lint = subprocess.run(
        [tool("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
    assert "clients_own_words" not in text + gateway.admin("GET", "/health").text
    assert not re.search(f"{SECRET}|a-wrong-secret", text + json.dumps(stats) + gateway.log)
    documented = re.findall(r"(?m)^\| `(weir_\w+)", (ROOT / "docs/operating.md").read_text())
    assert sorted(documented) == sorted(re.findall(r"# TYPE (\w+)", text))


@pytest.mark.parametrize(
    ("status", "state", "words"),
    [(503, "retrying", "is down"), (401, "held", "is held"), (403, "held", "1 bucket held")],
)
def test_health_warns_while_nothing_flows_and_then_passes(weir, scripted, status, state, words):
    answers = [Answer(status, '{"error": "the upstream says no"}')]
    gateway = weir(upstream=scripted(lambda _: answers[0]).upstream(max_backoff="100ms"))
    assert gateway.health()["status"] == "pass"
    gateway.write("m v=1").expect(204)
    wait_until(
        lambda: gateway.ledger()["state"] == state and gateway.ledger()["lag_seconds"] > 0, state
    )
    assert gateway.admin("GET", "/health").expect(200).json()["status"] == "warn"
    assert words in checks(gateway)["upstreams"]["message"]
    assert "the upstream says no" in gateway.ledger()["last_error"]
    gateway.request("GET", "/ready").expect(200)
    answers[0] = Answer(204)
    wait_until(lambda: gateway.health()["status"] == "pass", "health to pass")


def test_health_fails_while_the_disk_is_low(weir):
    gateway = weir(spool={"min_free": "1000TiB"})
    assert gateway.admin("GET", "/health").expect(503).json()["status"] == "fail"
    assert "min_free" in checks(gateway)["writes"]["message"]
    assert gateway.metrics()["weir_accepting_writes"] == 0
    gateway.request("GET", "/ready").expect(503)


def test_health_fails_while_the_spool_is_full_and_recovers_unaided(weir, scripted):
    answers = [503]
    gateway = weir(
        spool={"max_size": "256KiB"},
        upstream=scripted(lambda _: answers[0]).upstream(max_backoff="50ms"),
    )
    wait_until(
        lambda: gateway.write(f'm v="{os.urandom(4000).hex()}"').status == 503, "a full spool"
    )
    gateway.admin("GET", "/health").expect(503)
    assert set(checks(gateway)) == {"writes", "spool", "upstreams"}
    assert gateway.stats()["spool"]["seconds_until_full"] == 0
    assert gateway.run("status").returncode == 1
    answers[0] = 204
    wait_until(lambda: gateway.health()["status"] == "pass", lambda: str(gateway.health()))


def test_health_warns_of_a_certificate_until_it_is_renewed(weir, certificate):
    def tls(days):
        return dict(zip(("tls_cert", "tls_key"), map(str, certificate(days)), strict=True))

    gateway = weir(server=tls(13))
    assert "13 days" in checks(gateway)["certificate"]["message"]
    gateway.reload(server=tls(15)).expect(200)
    assert checks(gateway) == {}
    gateway.write("m v=1").expect(204)


def test_an_open_tap_shows_only_its_token_and_does_not_delay_a_stop(weir):
    tokens = [{"name": name, "secret": f"s-{name}", "buckets": ["*"]} for name in ("a", "b")]
    gateway = weir(token=tokens)
    gateway.admin("GET", "/tap").expect(400)
    gateway.admin("GET", "/tap?token=c").expect(404)
    with RawConnection(gateway.admin_port) as tap:
        answer = tap.send("GET /tap?token=a HTTP/1.0\r\n\r\n").response(head_only=True)
        assert answer.headers["Content-Type"] == "text/event-stream"
        gateway.write("other v=1 1", secret="s-b").expect(204)
        gateway.write('m v="x\n\ndata: y" 1', secret="s-a").expect(204)
        line = next(line for line in iter(tap.read_line, b"") if line.startswith(b"data: "))
        assert json.loads(line[6:])["line"] == 'm v="x\n\ndata: y" 1'
        gateway.stop()
