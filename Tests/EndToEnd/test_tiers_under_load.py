"""Three edges behind HAProxy, their hub and InfluxDB, through kills and stops under load."""

import itertools
import json
import math
import random
import signal
import time
from collections import defaultdict

import pytest

from harness import wait_until
from test_edge_and_hub import hub_metric, to_hub
from test_scale_out import Load, haproxy, write

pytestmark = pytest.mark.stress

FAULTS = 50
WINDOW_NS = 10 * 10**9
ROLLUP = {
    "measurement": "work",
    "window": "10s",
    "by": [],
    "fields": ["total", "latency"],
    "stats": ["count", "sum", "increase", "p99"],
    "grace": "1s",
}
ALERT = {
    "name": "failing",
    "measurement": "work",
    "field": "failed",
    "stat": "mean",
    "over": "10s",
    "grace": "2s",
    "above": 0.5,
    "notify": ["hook"],
}


class CounterLoad(Load):
    """Each client reports a counter that sometimes resets. It never sends a point twice."""

    def __init__(self, url):
        super().__init__(url)
        self.is_failing = False

    def run(self, client):
        dice, total = random.Random(client), 0
        while not self.stopping.wait(0.05):
            times, lines = range(now := time.time_ns(), now + 5), []
            for stamp in times:
                total = 0 if dice.random() < 0.002 else total + dice.randrange(100)
                latency, failed = 1 + int(dice.lognormvariate(8, 1)), int(self.is_failing)
                fields = f"total={total}i,latency={latency}i,failed={failed}i"
                lines.append(f"work,client={client} {fields} {stamp}")
            if write(self.url, client, lines):
                self.acknowledged.update((client, stamp) for stamp in times)

    def wait_for_progress(self):
        goal = len(self.acknowledged) + 500
        wait_until(lambda: len(self.acknowledged) > goal, "writes to be acknowledged", timeout=60)


def freeze_until_a_timeout(hub, edges):
    """Requests pile up in the hub's sockets, and it later reads them beside their retries."""

    def retries():
        return sum(edge.ledger()["retries"] for edge in edges)

    goal = retries() + len(edges)
    hub.signal(signal.SIGSTOP)
    try:
        wait_until(lambda: retries() >= goal, "timeouts at the edges", timeout=60)
    finally:
        hub.signal(signal.SIGCONT)


def expected_rows(raw):
    windows = defaultdict(lambda: {"latencies": [], "increase": 0})
    previous = {}
    for point in raw:
        window = windows[point["time"] - point["time"] % WINDOW_NS]
        window["latencies"].append(point["latency"])
        total, before = point["total"], previous.get(point["client"], point["total"])
        window["increase"] += total - before if total >= before else total
        previous[point["client"]] = total
    rows = {}
    for start, window in windows.items():
        values = sorted(window["latencies"])
        p99 = values[math.ceil(0.99 * len(values)) - 1]
        rows[start] = (len(values), sum(values), window["increase"], pytest.approx(p99, rel=0.01))
    return rows


def test_the_hubs_rows_and_alert_are_right_through_fifty_kills_and_stops(
    weir, db, scripted, tmp_path
):
    hook = scripted()
    notifier = {"name": "hook", "kind": "webhook", "url": hook.url}
    hub = weir(rollup=ROLLUP, alert=ALERT, notifier=notifier, upstream=db.upstream())
    edges = [weir(upstream=to_hub(hub.url, timeout="1s")) for _ in range(3)]
    dice = random.Random(1)
    repeated = 0

    with haproxy(tmp_path, edges) as (_, url), (load := CounterLoad(url)).running():
        victims = itertools.cycle([*edges, hub, hub])
        for number, victim in zip(range(FAULTS), victims, strict=False):
            load.wait_for_progress()
            if number == 20:
                load.is_failing = True
                wait_until(lambda: hook.requests, "the alert", timeout=60)
            if victim is hub:
                if number % 5 == 3:
                    freeze_until_a_timeout(hub, edges)
                    load.wait_for_progress()
                repeated += hub_metric(hub, "repeated_lines_total")
                assert hub_metric(hub, "uncertain_lines_total") == 0
            victim.kill() if dice.random() < 0.7 else victim.stop()
            load.wait_for_progress()
            victim.start()
        load.wait_for_progress()
    ledgers = [edge.wait_until_delivered(timeout=120)["upstreams"]["main"] for edge in edges]
    hub.wait_until_delivered(timeout=120)

    raw = db.points("work")
    print(f"{len(raw)} points; the hub skipped {repeated:.0f} repeated lines")
    assert repeated > 0
    assert load.acknowledged - {(point["client"], point["time"]) for point in raw} == set()
    assert sum(ledger["delivered"] for ledger in ledgers) == len(raw)
    columns = ("latency_count", "latency_sum", "total_increase", "latency_p99")
    rows = {row["time"]: tuple(row[name] for name in columns) for row in db.points("work_10s")}
    assert rows == expected_rows(raw)
    assert [json.loads(sent.body)["status"] for sent in hook.requests] == ["firing"]
