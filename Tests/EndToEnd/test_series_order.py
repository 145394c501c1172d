"""`increase`, `rate`, `time_mean` and `duplicates = "replace"`, against a real InfluxDB."""

import random

import pytest

SECOND = 10**9
HOUR = 1_700_002_800


def write(gateway, lines):
    gateway.write(lines, precision="s").expect(204)
    gateway.wait_until_delivered()


def column(db, measurement, field):
    return [row[field] for row in db.points(measurement)]


def test_replace_equals_influxql_after_resends_and_overwrites(weir, db):
    exact, rounded = ["count", "min", "max"], ["sum", "mean", "stddev"]
    rule = {"measurement": "m", "window": "10m", "by": ["site"], "duplicates": "replace"}
    gateway = weir(rollup=rule | {"stats": exact + rounded}, upstream=db.upstream())
    dice = random.Random(1)

    def line():
        host = dice.randrange(4)
        tags = [f"site=s{host % 2}", f"host=h{host}"]
        dice.shuffle(tags)
        fields = [f"a={dice.uniform(-50, 50)}", f"b={dice.randrange(1000)}i"]
        some = dice.sample(fields, dice.randint(1, 2))
        return f"m,{','.join(tags)} {','.join(some)} {HOUR + dice.randrange(0, 1800, 3)}"

    sent = []
    for turn in range(4):
        lines = [line() for _ in range(1000)] + dice.sample(sent, len(sent) // 4)
        sent += lines
        write(gateway, lines)
        if turn == 1:
            gateway.kill()
            gateway.start()

    columns = ", ".join(f"{s}({f}) AS {f}_{s}" for f in "ab" for s in exact + rounded)
    theirs = db.query(
        f"SELECT {columns} FROM m WHERE time >= {HOUR}s AND time < {HOUR}s + 30m"
        " GROUP BY time(10m), site"
    )
    ours = {(row["site"], row["time"]): row for row in db.points("m_10m")}
    assert len(theirs) == len(ours) == 6
    assert db.count("m", "a") < sum("a=" in line for line in sent) * 0.7
    for their in theirs:
        close = {
            f"{f}_{s}": pytest.approx(their[f"{f}_{s}"], rel=1e-9) for f in "ab" for s in rounded
        }
        assert ours[their["site"], their["time"]] == their | close


def test_increase_equals_the_sum_of_non_negative_differences(weir, db):
    rule = {"measurement": "net", "window": "5m", "by": [], "stats": ["increase", "rate"]}
    gateway = weir(rollup=rule, upstream=db.upstream())
    dice = random.Random(2)
    lines = []
    for host in range(5):
        total = dice.randrange(10**12)
        for second in sorted(dice.sample(range(3600), [1500, 300, 40, 10, 5][host])):
            total += dice.randrange(10**6)
            lines.append(f"net,host=h{host} bytes={total}i {HOUR + second}")
    lines += dice.sample(lines, 200)
    dice.shuffle(lines)
    for start in range(0, len(lines), 500):
        write(gateway, lines[start : start + 500])

    rises = db.query("SELECT non_negative_difference(bytes) AS rise FROM net GROUP BY host")
    theirs = [
        sum(rise["rise"] for rise in rises if (rise["time"] // SECOND - HOUR) // 300 == window)
        for window in range(12)
    ]
    assert column(db, "net_5m", "bytes_increase") == theirs
    assert column(db, "net_5m", "bytes_rate") == [rise / 300 for rise in theirs]
    query = gateway.run("query", "net_5m", "bytes", "increase", "--last", "36500d").stdout
    assert [row["increase"] for row in db.query(query)] == [sum(theirs)]


def test_a_reboot_costs_a_counter_only_the_rise_that_it_never_reported(weir, db):
    gateway = weir(
        rollup={"measurement": "c", "window": "1m", "stats": ["rate"]}, upstream=db.upstream()
    )
    reboot = 144
    write(
        gateway,
        [
            f"c n={1000 * (s + 500 if s < reboot else s - reboot)}i {HOUR + s}"
            for s in range(-10, 240, 10)
        ],
    )
    assert column(db, "c_1m", "n_rate")[1:] == [1000, 1000, (60_000 - 4000) / 60, 1000]


@pytest.mark.parametrize(("duplicates", "count", "total"), [("count", 4, 800), ("replace", 3, 600)])
def test_overlapping_polls(weir, db, duplicates, count, total):
    rule = {"measurement": "e", "window": "1h", "stats": ["count", "sum"], "duplicates": duplicates}
    gateway = weir(rollup=rule, upstream=db.upstream())
    write(gateway, [f"e wh=100 {HOUR}", f"e wh=200 {HOUR + 60}"])
    write(gateway, [f"e wh=200 {HOUR + 60}", f"e wh=300 {HOUR + 120}"])
    assert db.points("e_1h") == [{"time": HOUR * SECOND, "wh_count": count, "wh_sum": total}]


def test_a_sensor_that_reports_only_changes(weir, db):
    rule = {"measurement": "freezer", "window": "1h", "stats": ["mean", "time_mean"]}
    gateway = weir(rollup=rule, upstream=db.upstream())
    changes = [(0, -20), (58 * 60, 0), (58 * 60 + 40, 0), (58 * 60 + 80, 0)]
    write(gateway, [f"freezer c={value} {HOUR + second}" for second, value in changes])
    [row] = db.points("freezer_1h")
    assert (row["c_mean"], row["c_time_mean"]) == (-5, pytest.approx(-20 * 58 / 60))
