"""Downsampling and calendar windows, compared with a real InfluxDB's queries on the raw points."""

import random
from collections import Counter
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import SECRET, wait_until

SECOND = 10**9
START = 1_700_000_100 // 3600 * 3600


def year_of_points():
    """Every 15 minutes in the weeks of the clock changes, and every seven hours otherwise."""
    dice = random.Random(1)
    start = int(datetime.fromisoformat("2024-01-01T00:00Z").timestamp())
    changes = [start + day * 86_400 for day in (69, 90, 97, 279, 300, 307)]
    seconds = set(range(start, start + 366 * 86_400, 7 * 3600))
    seconds.update(*(range(change - 2 * 86_400, change + 2 * 86_400, 900) for change in changes))
    points = [(second, dice.randrange(1000)) for second in sorted(seconds)]
    dice.shuffle(points)
    return points


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Adelaide"]
)
def test_calendar_windows_equal_influxdb_s_across_both_clock_changes(weir, db, zone):
    rule = {
        "measurement": "t",
        "window": ["1d", "1w", "1mo"],
        "timezone": zone,
        "stats": ["count", "sum"],
    }
    gateway = weir(rollup=rule, upstream=db.upstream())
    points = year_of_points()
    for half in (points[::2], points[1::2]):
        gateway.write([f"t v={value} {second}" for second, value in half], precision="s").expect(
            204
        )
        gateway.wait_until_delivered()
        gateway.restart(kill=True)

    select = (
        "SELECT count(v) AS v_count, sum(v) AS v_sum FROM t"
        " WHERE time >= '2023-12-20T00:00:00Z' AND time < '2025-01-10T00:00:00Z'"
    )
    assert db.points("t_1d") == db.query(f"{select} GROUP BY time(1d) fill(none) tz('{zone}')")

    weeks, months = Counter(), Counter()
    for second, value in points:
        day = datetime.fromtimestamp(second, ZoneInfo(zone)).date()
        for sums, first in ((weeks, day - timedelta(day.weekday())), (months, day.replace(day=1))):
            sums[int(datetime.combine(first, time(), ZoneInfo(zone)).timestamp()) * SECOND] += value
    for name, sums in (("t_1w", weeks), ("t_1mo", months)):
        assert {row["time"]: row["v_sum"] for row in db.points(name)} == sums


def host_metrics():
    dice = random.Random(2)
    for step in range(720):
        for host in ("a", "b"):
            lines = [
                f"cpu,cpu=cpu-total,host={host} usage_idle={dice.uniform(0, 100):.3f}",
                f"mem,host={host} used={dice.randrange(2**33)}i,used_percent={step % 97}",
                f"net,host={host},interface=eth0 bytes_recv={step * 10_000}i,err_in=0i",
                f'system,host={host} n_cpus=4i,uptime_format="0 days, {step // 6} min"'
                f",online={step % 7 > 0}",
            ]
            yield from (f"{line} {START + step * 10}" for line in lines)


def test_queries_for_the_raw_points_work_unchanged_on_the_downsampled_buckets(weir, db):
    rule = {
        "measurement": "*",
        "window": ["5m", "1h"],
        "to_bucket": "{database}_{window}",
        "keep_names": {"bytes_*": "last", "*": "mean"},
    }
    gateway = weir(rollup=rule, upstream=db.upstream(create_buckets=True))
    gateway.write(list(host_metrics()), bucket=db.name, precision="s").expect(204)
    gateway.wait_until_delivered()

    hourly = f"time >= {START}s AND time < {START + 7200}s GROUP BY time(1h)"
    for query in (
        f"SELECT 100 - mean(usage_idle) FROM cpu WHERE cpu = 'cpu-total' AND {hourly}, host",
        f"SELECT mean(used), mean(used_percent) FROM mem WHERE host =~ /^a$/ AND {hourly}",
        f"SELECT non_negative_derivative(last(bytes_recv), 1s) FROM net WHERE {hourly}, *",
        f"SELECT last(uptime_format), last(online), max(n_cpus) FROM system WHERE {hourly}, *",
        "SHOW TAG VALUES FROM system WITH KEY = host",
    ):
        raw = db.query(query)
        assert raw
        for window in rule["window"]:
            rows = db.server.query(query, f"{db.name}_{window}")
            assert rows == [pytest.approx(row) for row in raw], query


def test_where_sees_the_tags_that_a_point_is_stored_with(weir):
    rule = {
        "measurement": ["t", "u*"],
        "where": {"site": "north", "env": ["prod", ""]},
        "unless": {"host": "test-*"},
        "window": "1h",
        "by": [],
        "stats": ["sum"],
        "keep_raw": False,
    }
    token = {"name": "t", "secret": SECRET, "buckets": ["*"], "tags": {"site": "north"}}
    gateway = weir(token=token, rollup=rule, schema={"measurement": "u", "keep_tags": ["host"]})
    lines = [
        "t,env=prod v=1",
        "t,env=dev v=2",
        "t,site=south v=4",
        "t,host=test-1 v=8",
        "u,env=dev v=16",
    ]
    gateway.write([f"{line} {START}" for line in lines], precision="s").expect(204)
    gateway.wait_until_delivered()
    assert sorted(line.rsplit(" ", 1)[0] for line in gateway.lines()) == [
        "t,env=dev,site=north v=2",
        "t,host=test-1,site=north v=8",
        "t_1h v_sum=5",
        "u_1h v_sum=16",
    ]


def test_unless_applies_to_a_rule_for_every_measurement(weir):
    rule = {"measurement": "*", "unless": {"h": "a"}, "window": "1h", "stats": ["sum"]}
    gateway = weir(rollup=rule | {"keep_raw": False})
    gateway.write(["t,h=a v=1 0", "t,h=b v=2 0"]).expect(204)
    gateway.wait_until_delivered()
    assert sorted(gateway.lines()) == ["t,h=a v=1 0", "t_1h,h=b v_sum=2 0"]


def test_an_open_window_is_written_early_and_goes_on_through_an_edit(weir, db):
    rule = {"measurement": "t", "window": "120mo", "stats": ["count", "p99"], "emit_every": "1s"}
    gateway = weir(rollup=rule, upstream=db.upstream())
    gateway.write("t v=1").expect(204)
    wait_until(lambda: db.points("t_120mo"))
    gateway.reload(rollup=rule | {"stats": ["count", "p95", "p99"]}).expect(200)
    gateway.write("t v=64").expect(204)
    wait_until(lambda: db.points("t_120mo")[0]["v_count"] == 2)
    [row] = db.points("t_120mo")
    assert row == {"time": row["time"], "v_count": 2, "v_p99": pytest.approx(64, rel=0.01)}


@pytest.mark.parametrize("window", ["1d", "1w", "1mo"])
def test_weir_query_groups_by_the_rule_s_calendar(weir, db, window):
    rule = {"measurement": "t", "window": window, "timezone": "Europe/London", "name": "rows"}
    rule |= {"stats": ["count", "mean", "stddev"], "histogram": [-1, 1000]}
    gateway = weir(rollup=rule, upstream=db.upstream())
    lines = [f"t v={value} {second}" for second, value in year_of_points()]
    gateway.write(lines, precision="s").expect(204)
    gateway.wait_until_delivered()
    for stat, expected in (("count", "v_count"), ("mean", "v_mean"), ("p50", None)):
        done = gateway.run("query", "rows", "v", stat, "--last", "30000d", "--every", "1d")
        assert [(row["time"], row[stat]) for row in db.query(done.stdout)] == [
            (row["time"], pytest.approx(row.get(expected, 500), rel=1e-9 if expected else 0.02))
            for row in db.points("rows")
        ]
