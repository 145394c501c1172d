"""The further benchmarks. In all of them timestamps follow the clock, so windows keep closing."""

import math
import random
import resource
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import SECRET, free_port
from harness.mmdb import write_mmdb

from . import buckets as many_buckets
from . import usage
from .compare import measure_in_turns
from .load import LedgerError, require_equal
from .prometheus import REMOTE_WRITE
from .rig import Rig, Run, Sent
from .servers import DRAIN_SECONDS, Contender
from .workloads import FLEET, MILLION, MOBILE, PHONE_SERIES, TELEGRAF, Workload, every_phone

# Long enough for two 10 s windows to close and be written.
CLOSING_SECONDS = 30


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str


def _rolling_up(rig: Rig, workload: Workload, seconds: float, **options: Any) -> Run:
    with rig.weir(rollup=workload.rollup()) as weir:
        return rig.measure(weir, workload, seconds, advance=1, **options)


def _half_of_top_rate(rig: Rig, options: Namespace) -> float:
    """In requests a second."""
    top = _rolling_up(rig, MOBILE, min(options.seconds or 10, 10))
    # The rollup may lag behind intake, so the time to catch up counts.
    seconds = top.lines / top.lines_per_second + top.drain_seconds
    return top.lines / seconds / MOBILE.lines_per_request / 2


def latency(rig: Rig, options: Namespace) -> list[Figure]:
    """time to the 204 at half the top rate, while rollups are written"""
    rate = _half_of_top_rate(rig, options)
    run = _rolling_up(rig, MOBILE, options.seconds or CLOSING_SECONDS, rate=rate)
    return [
        Figure(
            "Load for the latency figures (half the top rollup rate)",
            run.lines_per_second,
            "lines/s",
        ),
        Figure("Time until a write is acknowledged, p50", run.p50_ms, "ms"),
        Figure("Time until a write is acknowledged, p99", run.p99_ms, "ms"),
    ]


def memory(rig: Rig, options: Namespace) -> list[Figure]:
    """peak memory while rolling up, and the cost of ten times the series"""
    seconds = options.seconds or CLOSING_SECONDS
    usual = _rolling_up(rig, MOBILE, seconds)
    tenfold = _rolling_up(rig, replace(MOBILE, scale=10), seconds)
    share = 100 * tenfold.lines_per_cpu_second / usual.lines_per_cpu_second
    return [
        Figure("Peak memory, rolling up 3,200 series", usual.peak_memory_mib, "MiB"),
        Figure("Peak memory, rolling up 32,000 series", tenfold.peak_memory_mib, "MiB"),
        Figure("Rollup rate with 32,000 series, against 3,200", share, "%"),
    ]


def million(rig: Rig, options: Namespace) -> list[Figure]:
    """peak memory with a million series"""
    each_once = replace(
        MOBILE, source=every_phone, requests=PHONE_SERIES // MOBILE.lines_per_request
    )
    fleets = math.ceil(1_000_000 / PHONE_SERIES)
    # Briefer than the others: the rollup falls behind, and takes many times as long to catch up.
    run = _rolling_up(rig, each_once, options.seconds or 16, fleets=fleets)
    return [
        Figure("Series sent in the `million` scenario", min(run.lines, fleets * PHONE_SERIES), ""),
        Figure("Rollup rate in the `million` scenario", run.lines_per_cpu_second, "lines/CPU-s"),
        Figure("Peak memory in the `million` scenario", run.peak_memory_mib, "MiB"),
    ]


def late(rig: Rig, options: Namespace) -> list[Figure]:
    """what a late point writes, when 200 a second are scattered over 240 windows"""
    windows, series, per_second = 240, 5000, 200
    seconds, dice = options.seconds or 30, random.Random(options.seed)
    start = (int(time.time()) // 60 - windows - 5) * 60

    def line(window: int, meter: int) -> str:
        watts = dice.randrange(30_000) / 10
        return f"meter,device=d{meter:08x} watts={watts} {start + 60 * window}"

    def scattered(count: int) -> list[str]:
        return [line(dice.randrange(windows), dice.randrange(series)) for _ in range(count)]

    rule = MILLION.rollup() | {"window": "1m", "grace": "5s", "revise_every": "5s"}
    with rig.weir(rollup=rule) as weir:
        for window in range(windows):
            weir.write([line(window, n) for n in range(series)], precision="s").expect(204)
        weir.settle(MILLION, windows * series)

        before, began = usage.written_bytes(weir.pid), time.monotonic()
        requests = math.ceil(10 * seconds)
        for request in range(requests):
            time.sleep(max(began + request / 10 - time.monotonic(), 0))
            weir.write(scattered(per_second // 10), precision="s").expect(204)
        paced = requests * per_second // 10
        weir.settle(MILLION, windows * series + paced)
        between = usage.written_bytes(weir.pid)

        # The journal of small changes takes minutes to fill, and only then are chunks rewritten.
        # So many more seconds follow without the waiting, each ended by a flush.
        rounds = math.ceil(40 * seconds)
        for _ in range(rounds):
            weir.write(scattered(per_second), precision="s").expect(204)
            weir.flush()
        weir.settle(MILLION, windows * series + paced + rounds * per_second)
        sustained = (usage.written_bytes(weir.pid) - between) / (rounds * per_second)
    return [
        Figure(
            "Written for each late point, at 200 a second", (between - before) / paced / 1024, "KiB"
        ),
        Figure("Written for each late point, over 40 times as many", sustained / 1024, "KiB"),
    ]


def increase(rig: Rig, options: Namespace) -> list[Figure]:
    """the rate and the state of a rule that keeps samples, against a plain rule"""

    def measure(*more_stats: str) -> tuple[Run, float]:
        rule = FLEET.rollup() | {"stats": ["count", "sum", "min", "max", *more_stats]}
        with rig.weir(rollup=rule) as weir:
            # A repeated timestamp would replace a sample, and so take no space.
            run = rig.measure(weir, FLEET, options.seconds or 15, distinct=1)
            stored = sum(file.stat().st_size for file in weir.data.glob("rollup.db*"))
            return run, stored / (run.lines * FLEET.fields)

    shares, sizes, peaks = [], [], []
    for _ in range(options.runs):
        (plain, _size), (ordered, size) = measure(), measure("increase")
        shares.append(100 * ordered.lines_per_cpu_second / plain.lines_per_cpu_second)
        sizes.append(size)
        peaks.append(ordered.peak_memory_mib)
    return [
        Figure(
            "Rollup rate on `fleet` with `increase`, against without",
            statistics.median(shares),
            "%",
        ),
        Figure("State on disk for each value, with `increase`", statistics.median(sizes), "bytes"),
        Figure("Peak memory with `increase`", max(peaks), "MiB"),
    ]


def idle(rig: Rig, options: Namespace) -> list[Figure]:
    """the cost of 10,000 idle connections, and of doing nothing"""
    count, seconds = 10_000, options.seconds or 20
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with rig.weir(rollup=MOBILE.rollup()) as weir, ExitStack() as connections:

        def cpu_percent() -> float:
            before = usage.cpu_seconds(weir.pid)
            time.sleep(seconds)
            return 100 * (usage.cpu_seconds(weir.pid) - before) / seconds

        weir.write("APIHealth duration=0.1").expect(204)
        weir.wait_until_delivered()
        alone, memory_before = cpu_percent(), usage.memory_mib(weir.pid)
        for _ in range(count):
            connection = connections.enter_context(weir.connect())
            connection.send("GET /ping HTTP/1.1\r\nHost: weir\r\n\r\n").response().expect(204)
        crowded, added = cpu_percent(), usage.memory_mib(weir.pid) - memory_before
        if usage.descriptors(weir.pid) < count:
            raise LedgerError("weir closed connections before they were measured")
    return [
        Figure("Memory for 10,000 idle connections", added, "MiB"),
        Figure("CPU when idle", alone, "% of a core"),
        Figure("CPU with 10,000 idle connections", crowded, "% of a core"),
    ]


def backlog(rig: Rig, options: Namespace) -> list[Figure]:
    """an outage: size on disk, memory, startup after kill -9, and the drain"""
    down = rig.sink.upstream() | {"url": f"http://127.0.0.1:{free_port()}"}
    with rig.weir(upstream=down) as weir:
        rounds: list[Sent] = []
        resident = []
        while usage.disk_mib(weir.data) < options.backlog_mib or len(rounds) < 2:
            rounds.append(rig.send(weir, MOBILE, options.seconds or 5, advance=1))
            resident.append(usage.memory_mib(weir.pid))
        lines = sum(sent.lines for sent in rounds)
        on_disk = usage.disk_mib(weir.data)

        weir.kill()
        weir.configure(upstream=rig.sink.upstream())
        started = time.monotonic()
        weir.start().write("APIHealth duration=0.1").expect(204)
        first_answer = time.monotonic() - started
        ledger = weir.wait_until_delivered(timeout=DRAIN_SECONDS)["upstreams"]["main"]
        drain_seconds = time.monotonic() - started
        require_equal("lines delivered", ledger["delivered"], lines + 1)
        draining_peak = usage.peak_memory_mib(weir.pid)

    share = 100 * on_disk * usage.MIB / sum(sent.text_bytes for sent in rounds)
    speedup = sum(sent.seconds for sent in rounds) / drain_seconds
    return [
        Figure("Backlog on disk", on_disk, "MiB"),
        Figure("Backlog's size on disk, against its text", share, "%"),
        Figure("Memory gained while the backlog built up", max(resident) - resident[0], "MiB"),
        Figure("Time from startup on the backlog to the first 204", first_answer, "s"),
        Figure("Backlog's drain rate, against the rate it was written at", speedup, "×"),
        Figure("Peak memory while the backlog drained", draining_peak, "MiB"),
    ]


# Every limit is checked, and none is reached.
GUARDED_TOKEN = {
    "name": "app",
    "secret": SECRET,
    "buckets": ["metric*"],
    "measurements": ["API*"],
    "max_body": "256KiB",
    "points_per_second": 100_000_000,
    "bytes_per_second": "10GiB",
    "client_points_per_second": 100_000_000,
    "max_series": 100_000,
    "max_age": "7d",
    "max_future": "10m",
    "tags": {"app": "shop"},
    "header_tags": {"country": "CF-IPCountry"},
}
SCHEMA = {
    "measurement": "APIHealth",
    "fields": {"duration": "float", "bytes": "integer"},
    "strict": True,
    "ranges": {"duration": [0, 300]},
    "keep_tags": ["host", "path", "region", "os"],
}


def limits(rig: Rig, options: Namespace) -> list[Figure]:
    """the rate of a token with every limit, a schema and forced tags"""
    guarded = {
        "server": {"threads": 1, "trusted_proxies": ["127.0.0.0/8"]},
        "token": GUARDED_TOKEN,
        "schema": SCHEMA,
    }

    def rate(sections: dict[str, Any]) -> float:
        with rig.weir(**sections) as weir:
            headers = {"CF-IPCountry": "DE"}
            run = rig.measure(weir, MOBILE, options.seconds or 5, advance=1, headers=headers)
            return run.lines_per_cpu_second

    pairs = [(rate({}), rate(guarded)) for _ in range(options.runs)]
    plain, limited = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    what = "Rate with all limits, a schema and forced tags, against none"
    return [Figure(what, 100 * limited / plain, "%")]


# Every line is changed, and none is dropped, which would only save work.
TYPICAL_TRANSFORMS = [
    {"name": "tags", "drop_tags": ["pid", "mode", "request_*"]},
    {"name": "fields", "measurement": "cpu", "drop_fields": ["usage_guest*"]},
    {"name": "names", "measurement": "mem", "rename_measurement": "memory"},
    {"name": "site", "rename_tags": {"host": "node"}, "set_tags": {"site": "berlin"}},
    {"name": "route", "measurement": ["disk", "net*"], "to_bucket": "{bucket}_io"},
]
# Half name other measurements, and half select by a tag alone.
IDLE_TRANSFORMS = [
    {"name": f"idle{n}", "drop": True}
    | ({"measurement": f"other{n}*"} if n % 2 else {"where": {"host": f"other{n}*"}})
    for n in range(100)
]


def transforms(rig: Rig, options: Namespace) -> list[Figure]:
    """the rate with five transforms, with a hundred that match nothing, and with GeoIP"""

    def shares(workload: Workload, *setups: dict[str, Any], **load: Any) -> list[float]:
        """Each later setup's rate as a percentage of the first's, measured in turns."""
        workload.prepare(options.seed)  # So that all loads start together.

        def rates() -> list[float]:
            with ExitStack() as stack:
                servers = [stack.enter_context(rig.weir(**setup)) for setup in setups]
                runs = measure_in_turns(rig, servers, workload, options.seconds or 5, **load)
            return [run.lines_per_cpu_second for run in runs]

        turns = [rates() for _ in range(options.runs)]
        return [
            statistics.median(100 * turn[n] / turn[0] for turn in turns)
            for n in range(1, len(setups))
        ]

    typical, idle = shares(
        TELEGRAF, {}, {"transform": TYPICAL_TRANSFORMS}, {"transform": IDLE_TRANSFORMS}
    )
    with tempfile.TemporaryDirectory() as folder:
        networks = {
            f"10.{n >> 8}.{n & 255}.0/24": {"country": {"iso_code": f"{n % 100:02}"}}
            for n in range(1 << 16)
        }
        database = write_mmdb(Path(folder) / "country.mmdb", networks)
        server = {"threads": 1, "trusted_proxies": ["127.0.0.0/8"]}
        token = {"name": "app", "secret": SECRET, "buckets": ["*"]}
        located = {
            "server": server | {"geoip": database},
            "token": token | {"geo_tags": {"country": "country.iso_code"}},
        }
        [geoip] = shares(
            MOBILE, {"server": server}, located, headers={"X-Forwarded-For": "10.1.2.3"}
        )
    return [
        Figure("Rate on `telegraf` with five transforms, against none", typical, "%"),
        Figure("Rate on `telegraf` with 100 transforms that match nothing", idle, "%"),
        Figure("Rate on `mobile` with a GeoIP tag, against none", geoip, "%"),
    ]


def _alert(name: str, field: str, stat: str, *by: str) -> dict[str, Any]:
    """Evaluated as often as the rollup rule's windows close."""
    rule = {"name": name, "measurement": MOBILE.measurement, "field": field, "stat": stat}
    timing = {"over": "100s", "every": "10s", "grace": "5s"}
    return rule | timing | {"by": by, "above": 1e15, "notify": "sink"}


THREE_ALERTS = [
    _alert("latency", "duration", "p99", "region", "os"),
    _alert("size", "bytes", "mean", "path"),
    _alert("traffic", "duration", "count", "region") | {"absent_for": "5m"},
]


def alerts(rig: Rig, options: Namespace) -> list[Figure]:
    """the CPU time of three alerts, against one rollup rule with percentiles"""
    notifier = {"name": "sink", "kind": "webhook", "url": rig.sink.url}
    # All three deliver every raw point, so that they differ only in what is being compared.
    setups: list[dict[str, Any]] = [
        {},
        {"rollup": MOBILE.rollup() | {"keep_raw": True}},
        {"alert": THREE_ALERTS, "notifier": notifier},
    ]
    MOBILE.prepare(options.seed)  # So that all loads start together.

    def added_nanoseconds() -> tuple[float, float]:
        with ExitStack() as stack:
            servers = [stack.enter_context(rig.weir(**setup)) for setup in setups]
            runs = measure_in_turns(rig, servers, MOBILE, options.seconds or 5, advance=1)
        plain, rollup, alerting = (1e9 / run.lines_per_cpu_second for run in runs)
        return rollup - plain, alerting - plain

    turns = [added_nanoseconds() for _ in range(options.runs)]
    rollup, alerting = (statistics.median(costs) for costs in zip(*turns, strict=True))
    return [
        Figure("CPU time that a rollup rule with percentiles adds to a line", rollup, "ns"),
        Figure("CPU time that three alerts add to a line", alerting, "ns"),
    ]


def remote(rig: Rig, options: Namespace) -> list[Figure]:
    """Prometheus remote write, against vmagent"""
    REMOTE_WRITE.prepare(options.seed)  # So that all loads start together.
    rates = []
    for _ in range(options.runs):
        with (
            rig.vmagent() as vmagent,
            rig.weir() as forwarding,
            rig.weir(rollup=REMOTE_WRITE.rollup()) as rolling_up,
        ):
            servers: list[Contender] = [vmagent, forwarding, rolling_up]
            runs = measure_in_turns(rig, servers, REMOTE_WRITE, options.seconds or 4, serial=1)
        rates.append([run.lines_per_cpu_second for run in runs])
        print("  ".join(f"{rate:10,.0f}" for rate in rates[-1]), "samples/CPU-s", flush=True)

    figures = []
    for column, name in enumerate(["vmagent forwarding", "weir forwarding", "weir rolling up"]):
        rate = statistics.median(row[column] for row in rates)
        figures.append(Figure(f"Remote write, {name}", rate, "samples/CPU-s"))
        if column > 0:
            ratio = statistics.median(row[column] / row[0] for row in rates)
            figures.append(Figure(f"Remote write, {name}, against vmagent", ratio, "×"))
    return figures


def hub(rig: Rig, options: Namespace) -> list[Figure]:
    """an edge's rate to a hub, against its rate to InfluxDB"""
    figures = []
    for name, workload in {"mobile": MOBILE, "telegraf": TELEGRAF}.items():
        workload.prepare(options.seed)  # So that both loads start together.
        ratios, hub_rates = [], []
        for _ in range(options.runs):
            with rig.hub() as hub:
                upstream = {"name": "main", "api": "weir", "url": hub.url, "token": SECRET}
                with rig.weir() as direct, rig.weir(upstream=upstream) as edge:
                    runs = measure_in_turns(rig, [direct, edge], workload, options.seconds or 4)
                hub.settle(workload, runs[1].lines)
                hub_rates.append(runs[1].lines / usage.cpu_seconds(hub.pid))
            ratios.append(runs[1].lines_per_cpu_second / runs[0].lines_per_cpu_second)
            print(f"{name}: {ratios[-1]:.3f}", flush=True)
        what = f"An edge's rate on `{name}` to a hub, against its rate to InfluxDB"
        figures += [
            Figure(what, 100 * statistics.median(ratios), "%"),
            Figure(f"A hub forwarding `{name}`", statistics.median(hub_rates), "lines/CPU-s"),
        ]
    return figures


def rules(rig: Rig, options: Namespace) -> list[Figure]:
    """the cost of a line, and of starting, as rules for other measurements are added"""

    def having(count: int) -> list[dict[str, object]]:
        rule = MOBILE.rollup()
        return [rule | {"measurement": f"APIHealth{n or ''}"} for n in range(count)]

    def rate(count: int) -> float:
        with rig.weir(rollup=having(count)) as weir:
            return rig.measure(weir, MOBILE, options.seconds or 5, advance=1).lines_per_cpu_second

    def startup_seconds(count: int) -> float:
        with rig.weir(rollup=having(count)) as weir:
            return usage.cpu_seconds(weir.pid)

    ratio = statistics.median(rate(10) / rate(1000) for _ in range(options.runs))
    return [
        Figure("Cost of a line with 1,000 rules, against 10", ratio, "×"),
        Figure("CPU time to start with 1,000 rules", startup_seconds(1000), "s"),
        Figure("CPU time to start with 10,000 rules", startup_seconds(10_000), "s"),
    ]


def soak(rig: Rig, options: Namespace) -> list[Figure]:
    """whether memory, descriptors and disk level off over 15 minutes"""
    seconds, rate = options.seconds or 900, _half_of_top_rate(rig, options)
    # Windows are kept for `revise_for`, so on the default the state would grow for a day.
    rule = MOBILE.rollup() | {"keep_raw": True, "revise_for": "1m"}
    samples = []
    with rig.weir(rollup=rule) as weir, ThreadPoolExecutor() as pool:
        sending = pool.submit(rig.send, weir, MOBILE, seconds, advance=1, rate=rate)
        while not sending.done():
            pid = weir.pid
            samples.append(
                (usage.memory_mib(pid), usage.descriptors(pid), usage.disk_mib(weir.data))
            )
            time.sleep(min(1, seconds / 30))
        weir.settle(MOBILE, sending.result().lines)

    figures = [Figure("Length of the soak", seconds / 60, "min")]
    kinds = [("Memory", "MiB"), ("Descriptors", ""), ("Disk", "MiB")]
    for (name, unit), values in zip(kinds, zip(*samples, strict=True), strict=True):
        third = len(values) // 3
        middle, last = max(values[third : 2 * third]), max(values[2 * third :])
        figures += [
            Figure(f"{name}: peak in the soak's middle third", middle, unit),
            Figure(f"{name}: peak in the soak's last third", last, unit),
        ]
    return figures


def buckets(rig: Rig, options: Namespace) -> list[Figure]:
    """the cost of a request with 10,000 buckets waiting, against 1,000"""
    sizes = (many_buckets.FEW, many_buckets.MANY)
    draining = [many_buckets.draining_cost(rig, count) for count in sizes]
    writing = many_buckets.writing_costs(rig, options)
    return [
        Figure(f"Cost of {what}, against 1,000", 100 * many / few, "%")
        for what, (few, many) in {
            "delivering a request with 10,000 buckets waiting": draining,
            "a write beside 10,000 held buckets": writing,
        }.items()
    ]


SCENARIOS: dict[str, Callable[[Rig, Namespace], list[Figure]]] = {
    scenario.__name__: scenario
    for scenario in (
        *(latency, memory, million, late, increase, idle, backlog, limits),
        *(transforms, alerts, remote, hub, rules, buckets, soak),
    )
}
