"""Delivery to a real VictoriaMetrics."""

import json
import time

import pytest

from harness import VictoriaMetrics, wait_until


@pytest.fixture
def victoria(tmp_path):
    with VictoriaMetrics(tmp_path) as server:
        yield server


def recent(values):
    """VictoriaMetrics keeps milliseconds, and drops what is older than a month."""
    start = int(time.time()) - 3600
    return [f"m v={value} {start + value}000000000" for value in values]


@pytest.mark.parametrize("api", ["v1", "v2"])
def test_points_arrive_and_a_line_too_long_is_one_dead_letter(weir, victoria, api):
    gateway = weir(upstream=victoria.upstream(api=api))
    assert gateway.run("check", "--connect").returncode == 0
    lines = recent(range(100))
    lines.insert(40, f'long v="{"x" * 400_000}"')
    # The error starts with the request's URI, and so with this name.
    gateway.write(lines, "authorization failed; database not found").expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]

    assert (ledger["delivered"], ledger["dead_lettered"], ledger["state"]) == (100, 1, "ok")
    (letter,) = json.loads(gateway.run("dead", "ls", "--json").stdout)["letters"]
    assert "too long line" in letter["reason"]
    wait_until(lambda: set(victoria.values("m_v")) == set(range(100)), "the points")


def test_an_outage_and_a_full_disk_make_no_dead_letter(weir, victoria):
    gateway = weir(upstream=victoria.upstream())
    victoria.stop()
    gateway.write(recent(range(500))).expect(204)
    wait_until(lambda: gateway.ledger()["state"] == "retrying", "the outage")

    victoria.start("-storage.minFreeDiskSpaceBytes=1000000GB")
    gateway.write(recent(range(500, 1000))).expect(204)
    ledger = wait_until(
        lambda: "read-only mode" in (got := gateway.ledger())["last_error"] and got, "the full disk"
    )
    assert ledger["state"] == "retrying"

    victoria.stop()
    victoria.start()
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"]) == (1000, 0)
    wait_until(lambda: set(victoria.values("m_v")) == set(range(1000)), "the points")
