"""A token with no limits tries to use up each shared resource, beside a bystander.

Both write through the real binary to a real InfluxDB. The bystander must get 204s, its points
within two seconds and whole rows at most ten seconds late, and must keep its one dead letter. Run
with `-s` to see the figures.
"""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from harness import Answer, request, wait_until
from loadtest import usage

pytestmark = pytest.mark.stress

BULLY = "secret-of-the-bully-token"
SECOND = 10**9
WINDOW = 2
NOISE = random.Random(1)


def bulky(count, size=1000):
    return [f'pad v="{NOISE.randbytes(size).hex()}" {NOISE.getrandbits(40)}' for _ in range(count)]


def large_writes_to_missing_buckets(write):
    for number in range(80):
        write(bulky(500), f"missing{number}")


def thousands_of_missing_buckets(write):
    for number in range(5000):
        write("pad v=1 1", f"missing{number}")


def failing_buckets(write):
    for number in range(300):
        write(bulky(100), f"failing{number}")


def hanging_buckets(write):
    for number in range(300):
        write(bulky(100), f"hanging{number}")


def a_backlog(write):
    for _ in range(170):
        write([f'pad v="{"x" * 1000}" {NOISE.getrandbits(40)}' for _ in range(1000)], "slow")


def refused_lines(write):
    write("pad v=1 1", "loud")
    for _ in range(30):
        write(bulky(200), "loud")
    write([f"tagged,id={at} v=1 {at}" if at % 2 else f"pad v=2 {at}" for at in range(5000)], "loud")


def long_names(write):
    ahead = time.time_ns() + 23 * 3600 * SECOND
    for start in range(0, 800, 50):
        names = [f"m{number}{'x' * 60_000}" for number in range(start, start + 50)]
        write([f"{name} v=1 {at}" for name in names for at in (1, ahead)], "loud")


def wide_rows(write):
    for part in range(20):
        first = part * 50_000
        lines = (range(at, at + 500) for at in range(first, first + 50_000, 500))
        write([f"m {','.join(f'f{n}=1' for n in line)}" for line in lines], "quiet")


def scattered_times(write):
    write([f"m v=1 {at * WINDOW * SECOND}" for at in range(500_000)], "quiet")


def future_times(write):
    now = time.time_ns()
    for series in range(10):
        write([f"m{series} v=1 {now + at * WINDOW * SECOND}" for at in range(40_000)], "quiet")


BULLIES = [
    large_writes_to_missing_buckets,
    thousands_of_missing_buckets,
    failing_buckets,
    hanging_buckets,
    a_backlog,
    refused_lines,
    long_names,
    wide_rows,
    scattered_times,
    future_times,
]


@dataclass
class Bystander:
    """Writes ten points a second, some of them late, and notes when InfluxDB has stored each."""

    written: dict[int, tuple[float, int]] = field(default_factory=dict)
    arrived: dict[int, float] = field(default_factory=dict)
    rows: dict[tuple[int, int], float] = field(default_factory=dict)

    def write_until(self, gateway, is_done):
        while not is_done():
            number = len(self.written)
            at = time.time_ns() - (6 * SECOND if number % 4 == 0 else 0)
            gateway.write(f"m v={number} {at}", "own").expect(204)
            self.written[number] = (time.monotonic(), at - at % (WINDOW * SECOND))
            time.sleep(0.1)  # Its pace.

    def note_stored(self, lines):
        for line in lines:
            key, fields, at = line.split(" ")
            value = int(fields.split("=")[1].rstrip("i"))
            if key == "m":
                self.arrived.setdefault(value, time.monotonic())
            elif key == "m_rows":
                self.rows.setdefault((int(at), value), time.monotonic())

    def windows(self):
        """For each window, its count and when its last point was written."""
        windows = {}
        for written, start in self.written.values():
            windows[start] = (windows.get(start, (0, 0))[0] + 1, written)
        return windows

    def has_everything(self):
        return self.arrived.keys() == self.written.keys() and all(
            (start, count) in self.rows for start, (count, _) in self.windows().items()
        )


@pytest.mark.parametrize("bully", BULLIES, ids=lambda bully: bully.__name__)
def test_a_bystander_is_not_harmed(weir, scripted, private_influx, bully):
    influx, bystander, released = private_influx(), Bystander(), threading.Event()
    for name in ("own", "loud", "slow"):
        influx.database(name)

    def relay(received):
        """Passes writes on to InfluxDB, apart from the faults that it cannot be made to have."""
        bucket = received.bucket or ""
        if bucket.startswith("failing"):
            return Answer(500, {"error": "engine is closed"})
        if bucket.startswith("hanging"):
            released.wait(120)
            return 503
        if bucket == "quiet":
            return 204  # A shard for each of half a million windows would be InfluxDB's test.
        if bucket == "slow":
            time.sleep(len(received.body) / 8e6)  # A link of 8 MB/s.
        url = influx.url + received.path
        answer = request(received.method, url, received.body or None, params=received.params)
        if bucket == "own" and answer.status == 204:
            bystander.note_stored(line for line in received.lines if line)
        return Answer(answer.status, answer.body)

    gateway = weir(
        upstream=scripted(relay).upstream(),
        token=[
            {"name": "app", "secret": "secret-of-the-app-token", "buckets": ["own"]},
            {"name": "bully", "secret": BULLY, "buckets": ["*"]},
        ],
        rollup={
            "measurement": "m*",
            "window": f"{WINDOW}s",
            "stats": ["count"],
            "name": "{measurement}_rows",
            "grace": "1s",
            "revise_every": "1s",
        },
        spool={"max_size": "64MiB", "dead_letter_size": "4MiB", "rollup_state_size": "64MiB"},
    )
    gateway.write(["typed v=1 1"], "own").expect(204)
    gateway.wait_until_delivered()
    gateway.write(['typed v="text" 2'], "own").expect(204)
    gateway.wait_until_delivered()

    def write(lines, bucket):
        status = gateway.write(lines, bucket, secret=BULLY, gzip=True).status
        assert status in (204, 503), status

    try:
        with ThreadPoolExecutor(1) as pool:
            bullying, least = pool.submit(bully, write), time.monotonic() + 12
            bystander.write_until(gateway, lambda: bullying.done() and time.monotonic() > least)
            bullying.result()
        wait_until(bystander.has_everything, "the bystander's points and rows")
    finally:
        released.set()

    delay = max(bystander.arrived[n] - at for n, (at, _) in bystander.written.items())
    # A row is due within three seconds of its last point: its window and the grace.
    lateness = max(
        bystander.rows[start, count] - at - 3 for start, (count, at) in bystander.windows().items()
    )
    print(f"\n{bully.__name__}: points within {delay:.2f} s, rows at most {lateness:.2f} s late")
    assert delay <= 2 and lateness <= 10
    rows = influx.database("own", create=False).query("SELECT * FROM m_rows")
    assert sum(row["v_count"] for row in rows) == len(bystander.written)
    assert not any(row.get("weir_late") for row in rows)
    letters = json.loads(gateway.run("dead", "ls", "--json", "--bucket", "own").stdout)["letters"]
    assert [letter["points"] for letter in letters] == [1]


def test_three_million_field_names_stay_within_rollup_memory(weir, scripted):
    rule = {"measurement": "m", "window": "1h", "stats": ["count"], "keep_raw": False}
    gateway = weir(upstream=scripted(lambda _: 204).upstream(), rollup=rule)
    now = time.time_ns()
    for first in range(0, 3_000_000, 100_000):
        lines = (range(at, at + 500) for at in range(first, first + 100_000, 500))
        body = [f"m {','.join(f'f{n}=1' for n in line)} {now}" for line in lines]
        wait_until(lambda body=body: gateway.write(body).status == 204, "the write")
    gateway.flush(timeout=300)
    peak = usage.peak_memory_mib(gateway.pid)
    print(f"\npeak memory: {peak:.0f} MiB")
    assert peak <= 256 + 128
