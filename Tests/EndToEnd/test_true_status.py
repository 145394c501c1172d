"""If data is being lost, refused or delayed, the status says so, and says why."""

import json
import os
import pty
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest

from harness import BINARY, SECRET, wait_until

TOKENS = [{"name": name, "secret": f"s-{name}", "buckets": ["metrics"]} for name in ("a", "b")]


def warning(gateway, name):
    """The one check that does not pass, which must leave `/health` at 200."""
    health = gateway.admin("GET", "/health").expect(200).json()
    [check] = [check for check in health["checks"] if check["status"] != "pass"]
    assert (health["status"], check["name"], bool(check["advice"])) == ("warn", name, True)
    assert gateway.run("status", "--strict").returncode == 1
    return check["message"]


def fill(gateway, **options):
    def is_refused():
        return gateway.write(f'm v="{os.urandom(4000).hex()}"', **options).status == 503

    wait_until(is_refused, "a refusal")


def test_dead_letters_warn_and_are_grouped_by_cause(weir, db):
    db.write("m v=1,w=1 1").expect(204)
    gateway = weir(upstream=db.upstream())
    for batch in (["m v=1i 2"], ["m v=1i 3", "m v=1i 4"], ["m w=1i 5"], ["m v=1i 6"]):
        gateway.write(batch).expect(204)
        stats = gateway.wait_until_delivered(flush=False)

    assert "dead letters" in warning(gateway, "dead_letters")
    assert "field type conflict" in stats["problems"][0]["detail"]
    assert "field type conflict" not in json.dumps(gateway.health())
    groups = gateway.admin("GET", "/dead").json()["groups"]
    assert [(group["count"], group["points"]) for group in groups] == [(3, 4), (1, 1)]
    listing = gateway.run("dead", "ls").stdout
    assert listing.count("field type conflict") == 2 and "4 points in 3 letters" in listing
    assert gateway.run("dead", "ls", "--each").stdout.count("field type conflict") == 4

    gateway.reload(upstream=db.upstream() | {"name": "next"}).expect(200)
    assert gateway.run("dead", "ls", "--upstream", "main").stdout == listing
    gateway.admin("GET", "/dead/lines?upstream=never").expect(404)


def test_401s_warn_only_while_no_write_succeeds(gateway):
    gateway.write("m v=1", secret="wrong").expect(401)
    assert "401" in warning(gateway, "tokens")
    gateway.write("m v=1").expect(204)
    gateway.write("m v=1", secret="wrong").expect(401)
    assert gateway.health()["status"] == "pass"


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        ({"lines": "nonsense"}, "syntax"),
        ({"lines": "m v=1", "bucket": "other"}, "forbidden"),
        ({"lines": "m v=1", "route": "/influx/write"}, "unknown_route"),
    ],
)
def test_a_token_warns_while_all_of_its_traffic_is_refused(weir, write, cause):
    gateway = weir(token=TOKENS)
    gateway.write("m v=1", secret="s-b").expect(204)
    for _ in range(3):
        assert gateway.write(**write, secret="s-a", source="127.0.0.7").status >= 400
    message = warning(gateway, "tokens")
    assert "the token a" in message and cause in message
    [refusal] = gateway.stats()["refusals"]
    expected = {"token": "a", "cause": cause, "count": 3, "client": "127.0.0.7"}
    assert expected.items() <= refusal.items()
    gateway.write("m v=1", secret="s-a").expect(204)
    assert gateway.health()["status"] == "pass"


def test_an_unknown_route_is_shown_without_any_secret(weir):
    gateway = weir(token=TOKENS)
    gateway.request("GET", f"/api/v9/s-a/{SECRET}").expect(404)
    assert [refusal["line"] for refusal in gateway.stats()["refusals"]] == ["/api/v9/…/…"]
    assert gateway.metrics()['weir_requests_refused_total{cause="unknown_route"}'] == 1
    assert gateway.health()["status"] == "pass"


def test_a_full_spool_follows_its_cause_and_a_reload_makes_room(weir, scripted):
    gateway = weir(spool={"max_size": "256KiB"}, upstream=scripted(lambda _: 503).upstream())
    fill(gateway)
    wait_until(lambda: gateway.ledger()["state"] == "retrying", "the outage")
    stats = gateway.stats()
    assert "is down" in stats["problems"][0]["message"] and len(stats["problems"]) > 1
    assert stats["tokens"]["app"]["refused"] == stats["refusals"][0]["count"] == 1
    assert gateway.reload(spool={"max_size": "8MiB"}).json() == {"needs_restart": []}
    assert gateway.stats()["spool"]["max_bytes"] == 8 << 20
    gateway.write(f'm v="{os.urandom(4000).hex()}"').expect(204)


def test_a_token_over_its_share_of_the_spool_is_named(weir, scripted):
    upstream = scripted(lambda _: 503).upstream()
    gateway = weir(token=TOKENS, spool={"max_size": "512KiB"}, upstream=upstream)
    fill(gateway, secret="s-a")
    gateway.write("m v=1", secret="s-b").expect(204)
    health = gateway.admin("GET", "/health").expect(200).json()
    [message] = [check["message"] for check in health["checks"] if check["name"] == "tokens"]
    assert "the token a" in message and "share" in message
    assert gateway.metrics()['weir_requests_refused_total{cause="spool_share"}'] == 1


def test_a_deleted_spool_fails_with_its_cause(weir, scripted):
    gateway = weir(upstream=scripted(lambda _: 503).upstream())
    gateway.write("m v=1").expect(204)
    wait_until(lambda: shutil.rmtree(gateway.data, ignore_errors=True) or not gateway.data.exists())
    gateway.write("m v=2").expect(503)
    checks = gateway.admin("GET", "/health").expect(503).json()["checks"]
    assert "deleted" in next(check["message"] for check in checks if check["status"] == "fail")


def test_each_change_of_an_upstreams_state_is_one_log_line(weir, scripted):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream(max_backoff="50ms"))
    for status, state in [(401, "held"), (204, "ok"), (503, "retrying"), (204, "ok")]:
        upstream.script = lambda _, status=status: status
        wanted = len(upstream.requests) + (1 if status == 204 else 3)
        gateway.write("m v=1").expect(204)
        wait_until(lambda n=wanted: len(upstream.requests) >= n, "requests")
        wait_until(lambda state=state: gateway.ledger()["state"] == state, state)
    gateway.stop()
    lines = [line for line in gateway.log.splitlines() if "an upstream" in line]
    endings = ["state=held", "writes again", "state=retrying", "writes again"]
    assert all(ending in line for ending, line in zip(endings, lines, strict=True))


def on_terminal(gateway, *arguments):
    screen, device = pty.openpty()
    subprocess.run([BINARY, *arguments], cwd=gateway.folder, stdout=device, stderr=device)
    os.close(device)
    shown = b""
    with open(screen, "rb", buffering=0) as output, suppress(OSError):
        while chunk := output.read(4096):
            shown += chunk
    return shown.decode()


def test_no_c1_control_reaches_a_terminal(weir, db):
    db.write("m \x9b31m=1 1").expect(204)
    line = 'm \x9b31m="\x9d" 2'
    gateway = weir(upstream=db.upstream())
    gateway.write(line).expect(204)
    gateway.wait_until_delivered()
    assert gateway.run("dead", "cat").stdout == line + "\n"
    for command in ("dead cat", "dead ls", "dead ls --json", "status", "status --json"):
        shown = on_terminal(gateway, *command.split())
        assert "31m" in shown and not {"\x9b", "\x9d"} & set(shown), command
    assert "\x9b" not in gateway.log


def test_a_request_that_stores_nothing_uses_no_series(weir):
    gateway = weir(token={"name": "app", "secret": SECRET, "buckets": ["*"], "max_series": 2})
    key = {"Idempotency-Key": "k"}
    gateway.write("a v=1", headers=key).expect(204)
    gateway.write("b v=1", headers=key).expect(422)
    gateway.write("c v=1\nbad", accept_partial="false").expect(400)
    gateway.write("d v=1", headers={"Dry-Run": "true"}).expect(200)
    gateway.write("e v=1\ne v=2").expect(204)
    assert "max_series" in gateway.write("f v=1").expect(400).text


@pytest.mark.parametrize(
    "start",
    ["", "POST /write?db=metrics&p=s-a HTTP/1.1\r\nContent-Length: 9\r\n\r\nm"],
    ids=["silent", "stalled"],
)
def test_one_party_cannot_keep_every_connection(weir, start):
    gateway = weir(token=TOKENS, server={"max_connections": 20, "threads": 1})
    wait_until(lambda: gateway.metrics()["weir_connections"] == 0, "the first probe to close")
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(gateway.connect()).send(start)
        gateway.request("GET", "/ping").expect(503)
        if start:
            gateway.write("m v=1", secret="s-a").expect(503)
        gateway.write("m v=1", secret="s-b").expect(204)
        assert "max_connections" in warning(gateway, "writes")


def test_early_evictions_warn_and_name_their_bucket(weir):
    gateway = weir(
        spool={"rollup_state_size": "64KiB"}, rollup={"measurement": "m", "window": "1m"}
    )
    earlier = int(time.time()) - 600
    lines = [f"m,id={n} v={n} {earlier + n % 300}" for n in range(5000)]
    gateway.write(lines, precision="s").expect(204)
    gateway.flush()
    wait_until(lambda: gateway.metrics()["weir_rollup_early_evictions_total"] > 0, "an eviction")
    assert "evicted early" in warning(gateway, "rollup")
    assert gateway.stats()["problems"][0]["detail"] == "bucket metrics, token app"
