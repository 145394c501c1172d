"""The real binary and a real InfluxDB, through `kill -9`s and an outage."""

import http.client
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until

CLIENTS = 4
WINDOW = 2_000_000_000


def write_until(stop, gateway, client, acknowledged):
    """Sends numbered points, each batch until it is acknowledged. Some are late, some very late."""
    chance = random.Random(client)
    number = 0
    while not stop.is_set():
        points = []
        for _ in range(25):
            number += 1
            late = chance.choices([0, 4, 60], [90, 7, 3])[0] * 1_000_000_000
            # The last digits keep a client's points from overwriting each other.
            points.append((number, (time.time_ns() - late) // 1_000_000 * 1_000_000 + number))
        lines = [f"m,client=c{client} n={n}i {at}" for n, at in points]
        headers = {"Idempotency-Key": f"{client}-{number}"}

        def send(lines=lines, headers=headers):
            try:
                return gateway.write(lines, headers=headers).expect(204)
            except (OSError, http.client.HTTPException):
                return None

        wait_until(send, "weir to come back", timeout=120)
        acknowledged.extend((f"c{client}", n, at) for n, at in points)
        stop.wait(0.02)  # The client's pace.


@pytest.mark.parametrize("kills", [6, pytest.param(50, marks=pytest.mark.stress)])
def test_no_acknowledged_point_is_lost_or_counted_twice(weir, private_influx, kills):
    influx = private_influx()
    db = influx.database()
    rule = {"measurement": "m", "window": "2s", "stats": ["count", "sum"], "name": "rows"}
    gateway = weir(
        upstream=db.upstream(),
        rollup=rule | {"grace": "500ms", "revise_every": "1s", "revise_for": "5s"},
    )
    stop, acknowledged, chance = threading.Event(), [], random.Random(kills)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            pool.submit(write_until, stop, gateway, client, acknowledged)
            for client in range(CLIENTS)
        ]
        try:
            for kill in range(kills):
                enough = len(acknowledged) + chance.randrange(100, 5000)
                wait_until(lambda enough=enough: len(acknowledged) >= enough, "more points")
                gateway.restart(kill=True)
                if kill == kills // 3:
                    influx.stop()
                if kill == 2 * kills // 3:
                    influx.start()
        finally:
            stop.set()
        for client in clients:
            client.result()
    ledger = gateway.wait_until_delivered(timeout=120)["upstreams"]["main"]

    assert (ledger["dropped"], ledger["dead_lettered"]) == (0, 0)
    assert sorted(
        (point["client"], point["n"], point["time"]) for point in db.points("m")
    ) == sorted(acknowledged)
    expected, found = Counter(), Counter()
    for client, n, at in acknowledged:
        expected.update({(client, at // WINDOW, "count"): 1, (client, at // WINDOW, "sum"): n})
    rows = db.points("rows")
    for row in rows:
        found.update(
            {
                (row["client"], row["time"] // WINDOW, stat): row[f"n_{stat}"]
                for stat in ("count", "sum")
            }
        )
    assert found == expected
    supplements = sum("weir_late" in row for row in rows)
    print(f"{len(acknowledged)} points, {len(expected) // 2} windows, {supplements} supplements")
