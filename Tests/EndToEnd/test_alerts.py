"""Alerts, from points on the client port to messages at real and scripted notifiers."""

import gzip
import json
import time
from datetime import datetime

import pytest

from harness import SECRET, Alertmanager, Answer, remote_write, run_weir, wait_until

URL_SECRET = "T000-B000-secret"
AVAILABILITY = {
    "name": "availability",
    "measurement": "call",
    "field": "ok",
    "stat": "mean",
    "by": ["country"],
    "over": "1s",
    "every": "200ms",
    "grace": "0s",
    "below": 0.97,
    "notify": ["oncall"],
}
# Its range outlasts a test, so each point has to be written only once.
TOTAL = AVAILABILITY | {"name": "total", "stat": "count", "over": "10m", "below": None, "above": 2}


def notifier(server, kind="webhook", name="oncall", **settings):
    return {"name": name, "kind": kind, "url": f"{server.url}/{URL_SECRET}"} | settings


def messages(server):
    taken = [r for r in list(server.requests) if 200 <= (r.status or 0) < 300]
    return [json.loads(received.body) for received in taken]


def heard(server, label="country"):
    """What a webhook has taken, in order."""
    alerts = [alert for message in messages(server) for alert in message["alerts"]]
    return [(alert["status"], alert["labels"].get(label)) for alert in alerts]


def write_until(gateway, lines, condition):
    wait_until(lambda: gateway.write(lines).expect(204) and condition(), lambda: report(gateway))


def report(gateway):
    return gateway.admin("GET", "/alerts").expect(200).json()


def groups(gateway, index=0):
    return {g["labels"].get("country"): g for g in report(gateway)["alerts"][index]["groups"]}


def wait_for_evaluations(gateway, count=3):
    def evaluations():
        metrics = gateway.metrics().items()
        return min(n for name, n in metrics if name.startswith("weir_alert_evaluations_total"))

    target = evaluations() + count
    wait_until(lambda: evaluations() >= target, "evaluations")


def warnings(gateway, name):
    return [c for c in gateway.health()["checks"] if c["name"] == name and c["status"] == "warn"]


def test_an_incident_reaches_every_kind_of_notifier_while_the_upstream_is_down(
    weir, scripted, tmp_path
):
    hook, slack, beyond = scripted(), scripted(lambda _: Answer(200, "ok")), scripted()
    with Alertmanager(tmp_path, beyond.url) as manager:
        gateway = weir(
            upstream=scripted(lambda _: 503).upstream(),
            alert=dict(
                AVAILABILITY,
                by=["country", "app.version"],
                labels={"severity": "page"},
                notify=["oncall", "chat", "manager"],
            ),
            notifier=[
                notifier(hook),
                notifier(slack, "slack", "chat"),
                {"name": "manager", "kind": "alertmanager", "url": manager.url},
            ],
        )
        healthy = "call,country=FR,app.version=2 ok=true"
        failing = "call,country=<!here>&DE,app.version=2 ok="
        write_until(gateway, [healthy, failing + "false"], lambda: heard(beyond) and heard(hook))

        labels = {
            "alertname": "availability",
            "country": "<!here>&DE",
            "app_version": "2",
            "severity": "page",
        }
        [held] = manager.alerts()
        assert held["labels"] == labels
        assert datetime.fromisoformat(held["endsAt"]).timestamp() > time.time() + 120
        assert (
            "the mean of ok over 1s is 0, which is below 0.97 (" in held["annotations"]["summary"]
        )
        # weir's own webhook must look like the one that Alertmanager sends.
        ours, theirs = messages(hook)[0], messages(beyond)[0]
        assert ours.keys() == theirs.keys()
        assert ours["alerts"][0].keys() == theirs["alerts"][0].keys()
        for key in ("version", "status", "commonLabels", "commonAnnotations"):
            assert ours[key] == theirs[key]
        assert ours["alerts"][0]["endsAt"] == theirs["alerts"][0]["endsAt"]

        def all_have_heard():
            return [len(messages(server)) for server in (hook, slack, beyond)] == [2, 2, 2]

        write_until(gateway, [healthy, failing + "true"], all_have_heard)
        assert manager.alerts() == []

    story = [("firing", "<!here>&DE"), ("resolved", "<!here>&DE")]
    assert heard(hook) == heard(beyond) == story
    fired, resolved = (message["text"] for message in messages(slack))
    assert 'availability (country="&lt;!here&gt;&amp;DE", app.version="2") is firing' in fired
    assert "is resolved" in resolved


def test_alertmanager_hears_again_of_what_fires_after_a_restart(weir, scripted, tmp_path):
    with Alertmanager(tmp_path, scripted().url) as manager:
        url = f"{manager.url}/api/v2/alerts"
        gateway = weir(alert=TOTAL, notifier={"name": "oncall", "kind": "alertmanager", "url": url})
        gateway.write(["call,country=DE ok=1"] * 3).expect(204)
        [first] = wait_until(manager.alerts)
        gateway.stop()
        manager.kill()
        manager.start()
        gateway.start()
        [again] = wait_until(manager.alerts)
    assert (again["labels"], again["startsAt"]) == (first["labels"], first["startsAt"])


def test_a_firing_alert_survives_a_kill_and_an_edit_of_its_threshold(weir, scripted):
    hook = scripted()
    gateway = weir(alert=TOTAL, notifier=notifier(hook))
    gateway.write(["call,country=DE ok=1"] * 5).expect(204)
    wait_until(lambda: report(gateway)["notifiers"][0]["sent"] == 1)
    gateway.write("call,country=DE ok=1").expect(204)
    gateway.restart(kill=True)
    gateway.reload(alert=dict(TOTAL, above=3)).expect(200)
    wait_for_evaluations(gateway)
    assert (groups(gateway)["DE"]["state"], groups(gateway)["DE"]["value"]) == ("firing", 6)
    assert heard(hook) == [("firing", "DE")]

    gateway.reload(alert=dict(TOTAL, field="other")).expect(200)
    wait_until(lambda: heard(hook) == [("firing", "DE"), ("resolved", "DE")])
    assert groups(gateway) == {}


def test_messages_wait_in_order_for_a_notifier_that_is_down(weir, scripted):
    echo = scripted(lambda received: Answer(503, f"no {received.path}"))
    working = scripted()
    gateway = weir(
        alert=dict(TOTAL, notify=["oncall", "other"]),
        notifier=[notifier(echo), notifier(working, name="other")],
    )
    for count, country in enumerate(["DE", "FR"], 1):
        gateway.write([f"call,country={country} ok=1"] * 3).expect(204)
        wait_until(lambda count=count: len(heard(working)) == count)
    [check] = wait_until(lambda: warnings(gateway, "notifiers"))
    assert check["notifier"] == "oncall"
    assert gateway.metrics()['weir_notifier_up{notifier="oncall"}'] == 0

    shown = [gateway.admin("GET", path).text for path in ("/alerts", "/stats", "/metrics")]
    shown += [gateway.run("alerts").stdout, gateway.run("alerts", "ping", "oncall").stderr]
    assert "answered 503" in shown[0] and "answered 503" in shown[-1]
    gateway.stop()
    shown += [gateway.log, (gateway.data / "alerts.state").read_text(errors="replace")]
    assert not any(URL_SECRET in text or echo.url in text for text in shown)

    echo.script = lambda _: 200
    gateway.start()
    wait_until(lambda: heard(echo) == [("firing", "DE"), ("firing", "FR")])
    assert heard(working) == heard(echo)


def test_a_message_that_is_refused_for_good_is_set_aside(weir, scripted):
    hook = scripted(lambda received: 400 if b"DE" in received.body else 200)
    gateway = weir(alert=TOTAL, notifier=notifier(hook))
    gateway.write(["call,country=DE ok=1"] * 3).expect(204)
    wait_until(lambda: warnings(gateway, "notifiers"))
    assert 'total (country="DE") is firing' in gateway.run("alerts").stdout
    assert "set aside" in gateway.log

    gateway.write(["call,country=FR ok=1"] * 3).expect(204)
    wait_until(lambda: heard(hook) == [("firing", "FR")] and not warnings(gateway, "notifiers"))
    assert len(hook.requests) == 2


def test_silence_fires_unless_weir_was_refusing_the_token(weir, scripted):
    hook = scripted()
    tokens = [
        {"name": "app", "secret": SECRET, "buckets": ["*"]},
        {"name": "limited", "secret": "limited", "buckets": ["*"], "max_body": 100},
    ]
    alert = dict(AVAILABILITY, below=None, over="5s", absent_for="3s")
    gateway = weir(token=tokens, alert=alert, notifier=notifier(hook))
    gateway.write("call,country=FR ok=1", secret="limited").expect(204)
    gateway.write("call,country=DE ok=1").expect(204)

    def refuse():
        return gateway.write(["call,country=FR ok=1"] * 9, secret="limited").expect(413)

    wait_until(lambda: refuse() and heard(hook))
    assert heard(hook) == [("firing", "DE")]
    assert messages(hook)[0]["commonLabels"]["absent"] == "true"
    write_until(gateway, "call,country=DE ok=1", lambda: ("resolved", "DE") in heard(hook))


def test_each_point_counts_once_wherever_it_goes(weir, scripted, tmp_path):
    names = ["main", "archive"]
    gateway = weir(
        upstream=[{"name": n, "api": "file", "url": str(tmp_path / n)} for n in names],
        transform={"name": "keep", "where": {"country": "FR"}, "to_upstreams": ["main"]},
        rollup={
            "measurement": "call",
            "where": {"country": "IT"},
            "window": "1m",
            "keep_raw": False,
        },
        alert=[dict(TOTAL, bucket="metrics"), dict(TOTAL, name="samples", field="value")],
        notifier=notifier(scripted()),
    )
    lines = [f"call,country={country} ok=1" for country in ["DE", "FR", "IT", "FR", "DE"]]
    for _ in range(2):
        gateway.write(lines, headers={"Idempotency-Key": "once"}).expect(204)
    gateway.write(lines, "elsewhere").expect(204)
    gateway.write(f"call,country=US ok=1 {time.time_ns() - 3600 * 10**9}").expect(204)
    sample = remote_write.series({"__name__": "call"}, [(1, time.time_ns() // 10**6)])
    for _ in range(2):
        body, route = remote_write.snappy(sample), "/api/v1/prom/write"
        gateway.write(body, "samples", route=route, headers=remote_write.HEADERS).expect(204)

    wait_for_evaluations(gateway)
    assert {name: g["count"] for name, g in groups(gateway).items()} == {"DE": 2, "FR": 2, "IT": 1}
    assert groups(gateway, 1)[None]["count"] == 1


def test_a_token_that_invents_countries_silences_nothing_and_floods_nobody(weir, scripted):
    slack = scripted()
    tokens = [{"name": name, "secret": name, "buckets": [name]} for name in ("app", "bully")]
    alert = dict(AVAILABILITY, over="10m", every="1s", max_groups=100)
    gateway = weir(token=tokens, alert=alert, notifier=notifier(slack, "slack"))
    invented = [f"call,country=X{number} ok=0" for number in range(20_000)]
    gateway.write(invented, "bully", secret="bully").expect(204)
    gateway.write("call,country=DE ok=0", "app", secret="app").expect(204)

    wait_until(lambda: any('country="DE"' in message["text"] for message in messages(slack)))
    wait_for_evaluations(gateway, 1)
    assert len(messages(slack)) <= 2
    assert all(message["text"].count("\n") <= 20 for message in messages(slack))
    assert report(gateway)["alerts"][0]["group_count"] == 100
    assert "max_groups of 100" in warnings(gateway, "alerts")[0]["message"]
    assert "country=DE" in gateway.run("alerts", "--limit", "2").stdout


@pytest.mark.stress
def test_a_health_check_that_stays_bad_for_a_minute_is_announced(weir, scripted):
    hook, upstream = scripted(), scripted(lambda _: 503)
    gateway = weir(
        server={"notify": ["oncall"]}, upstream=upstream.upstream(), notifier=notifier(hook)
    )
    started = time.monotonic()
    gateway.write("cpu load=1").expect(204)
    wait_until(lambda: heard(hook, "upstream") == [("firing", "main")], timeout=120)
    assert hook.requests[0].time - started >= 60
    upstream.script = lambda _: 204
    wait_until(lambda: heard(hook, "upstream") == [("firing", "main"), ("resolved", "main")])


def test_ping_sends_a_trial_without_a_gateway(weir, scripted):
    slack, gone = scripted(), scripted()
    gone.stop()
    notifiers = [notifier(slack, "slack"), notifier(gone, name="gone")]
    gateway = weir(notifier=notifiers, start=False)

    assert gateway.run("alerts", "ping", "oncall").returncode == 0
    assert "this is a trial" in messages(slack)[0]["text"]
    failed = gateway.run("alerts", "ping", "gone")
    assert (failed.returncode, "connection refused" in failed.stderr) == (4, True)
    unknown = gateway.run("alerts", "ping", "nobody")
    assert (unknown.returncode, "oncall, gone" in unknown.stderr) == (2, True)


# weir alerts test

START = 1_800_000_000  # 2027-01-15T08:00:00Z
REPLAYED = """
[[alert]]
name = "availability"
bucket = "mobile"
field = "ok"
stat = "mean"
by = ["country"]
over = "10m"
below = 0.8
absent_for = "15m"
notify = ["oncall"]

[[notifier]]
name = "oncall"
kind = "slack"
url = "${NOT_NEEDED_FOR_A_REPLAY}"
"""
# Sorted by series, as an export is. DE fails from 08:20 to 08:30, and FR stops at 08:25.
RECORDING = [
    *(f"call,country=DE ok={not 20 <= m < 30} {START + m * 60}" for m in range(60)),
    *(f"call,country=FR ok=True {START + m * 60}" for m in range(26)),
]
STORY = [("08:23", "firing", "DE"), ("08:38", "resolved", "DE"), ("08:40", "firing", "FR")]


@pytest.fixture
def replay(tmp_path):
    (tmp_path / "weir.toml").write_text(REPLAYED)

    def run(body, *options):
        return run_weir("alerts", "test", "-", "-p", "s", *options, stdin=body, cwd=tmp_path)

    return run


def story(done):
    events = map(json.loads, done.stdout.splitlines())
    return [(e["time"][11:16], e["status"], e["labels"]["country"]) for e in events]


@pytest.mark.parametrize(
    "body",
    [
        "\n".join(RECORDING).encode(),
        ("\ufeff" + "\r\n".join(reversed(RECORDING)) + "\r\n").encode(),
        gzip.compress("\n".join(["# CONTEXT-DATABASE:mobile", *RECORDING]).encode()),
    ],
    ids=["plain", "windows", "export"],
)
def test_a_replay_prints_when_each_alert_would_have_fired(replay, body):
    done = replay(body, "--json")
    assert (done.returncode, done.stderr, story(done)) == (0, "", STORY)


def test_a_replay_names_what_it_could_not_use(replay):
    done = replay("\n".join(["call ok=1", "call ok", *RECORDING]))
    assert done.returncode == 1
    assert "<stdin>:1: the line has no timestamp" in done.stderr and "<stdin>:2: " in done.stderr
    assert "86 points: 2 alerts would have fired, and 1 resolved." in done.stdout

    done = replay("\n".join(RECORDING), "--bucket", "other")
    assert 'the alert "availability" judged nothing' in done.stderr
