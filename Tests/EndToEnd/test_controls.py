"""The commands and settings that steer a running gateway."""

import json
import os
import subprocess
import time

from harness import BINARY, wait_until


def test_a_pause_holds_one_upstream_through_a_restart(weir, scripted):
    paused, other = scripted(), scripted()
    gateway = weir(upstream=[paused.upstream(), other.upstream("other")])
    assert gateway.run("pause", "mian").returncode == 1
    assert gateway.run("pause", "main").returncode == 0
    gateway.restart(kill=True)
    gateway.write("m v=1 1").expect(204)
    stats = gateway.wait_until_delivered("other")
    assert (stats["upstreams"]["main"]["state"], paused.lines()) == ("paused", [])
    assert gateway.admin("GET", "/health").expect(200).json()["status"] == "warn"
    assert "weir resume main" in gateway.run("status").stdout

    assert gateway.run("resume", "main").returncode == 0
    gateway.wait_until_delivered()
    assert (paused.lines(), gateway.health()["status"]) == (["m v=1 1"], "pass")


def test_drop_discards_only_the_matching_buckets_of_one_upstream(weir, scripted):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream())
    gateway.admin("POST", "/pause?upstream=main").expect(204)
    for bucket in ("junk1", "junk2", "kept"):
        gateway.write(f"{bucket} v=1 1", bucket).expect(204)
    assert gateway.run("spool", "drop", "--upstream", "main").returncode == 2
    done = gateway.run("spool", "drop", "--upstream", "main", "--bucket", "junk*", "--json")
    assert json.loads(done.stdout) == {"points": 2}
    gateway.admin("POST", "/resume?upstream=main").expect(204)
    assert "weir spool drop" in gateway.stats()["problems"][0]["message"]

    gateway.restart(kill=True)
    gateway.wait_until_delivered()
    assert (set(upstream.lines()), gateway.ledger()["dropped"]) == ({"kept v=1 1"}, 2)


def test_a_drop_during_an_outage_is_not_logged_as_a_recovery(weir, scripted):
    gateway = weir(upstream=scripted(lambda _: 503).upstream())
    gateway.write("m v=1").expect(204)
    wait_until(lambda: "not taking writes" in gateway.log, "the outage")
    assert gateway.run("spool", "drop", "--upstream", "main", "--bucket", "*").returncode == 0
    wait_until(lambda: "nothing left to retry" in gateway.log, lambda: gateway.log)
    assert "writes again" not in gateway.log


def test_a_max_size_below_what_the_spool_holds_refuses_only_until_delivery(gateway):
    gateway.admin("POST", "/pause?upstream=main").expect(204)
    lines = [f'm v="{os.urandom(1000).hex()}" {n}' for n in range(300)]
    gateway.write(lines).expect(204)
    gateway.reload(spool={"max_size": "128KiB"}).expect(200)
    gateway.write("m v=1").expect(503)
    gateway.admin("POST", "/resume?upstream=main").expect(204)
    assert gateway.lines() == lines
    wait_until(lambda: gateway.write("m v=1").status == 204, "room")


def test_reload_reports_its_result(gateway):
    gateway.configure(server={"threads": 1})
    done = gateway.run("reload")
    assert done.returncode == 0 and "server.threads" in done.stdout
    gateway.configure(token={"name": "app", "secret": "new", "bukets": []})
    done = gateway.run("reload")
    assert done.returncode == 3 and 'did you mean "buckets"' in done.stderr


def test_flush_writes_open_windows_and_the_rule_counts_its_rows(weir):
    gateway = weir(rollup={"measurement": "m", "window": "1d", "stats": ["count"]})
    gateway.write("m v=1").expect(204)
    assert gateway.run("flush").returncode == 0
    assert gateway.ledger()["enqueued"] == 2
    expected = [{"name": "m_1d", "bucket": "*", "rows": 1, "backlog": 0}]
    wait_until(lambda: gateway.stats()["rollups"] == expected, lambda: str(gateway.stats()))


def test_watch_follows_changes(gateway):
    command = [BINARY, "status", "--watch", "--json"]
    with subprocess.Popen(command, cwd=gateway.folder, stdout=subprocess.PIPE) as watch:

        def accepted():
            return json.loads(watch.stdout.readline())["tokens"]["app"]["accepted"]

        try:
            assert accepted() == 0
            gateway.write("m v=1").expect(204)
            wait_until(lambda: accepted() == 1, "the write to show")
        finally:
            watch.terminate()


def test_max_points_per_second_paces_delivery(weir, scripted):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream(max_points_per_second=500))
    lines = [f"m v=1 {n}" for n in range(1500)]
    start = time.monotonic()
    gateway.write(lines).expect(204)
    gateway.wait_until_delivered()
    assert upstream.lines() == lines
    sent = 0
    for request in upstream.requests:
        sent += len(request.lines)
        assert sent <= 500 * (1 + request.time - start)
