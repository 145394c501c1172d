"""Rollups from the client's request to the rows that a real InfluxDB holds."""

import math
import random
import re
import resource
import sqlite3
import time
from collections import defaultdict
from contextlib import closing

import pytest

from harness import ROOT, wait_until

SECOND = 10**9
START = 1_700_000_040 * SECOND
RULE = {"measurement": "t", "window": "1m", "stats": ["count", "sum"]}
FIELDS = ("wind_speed", "wind_direction")


def point(value, second=0):
    return f"t v={value} {START + second * SECOND}"


def row(count, total, second=0, **tags):
    return {"time": START + second * SECOND, "v_count": count, "v_sum": total, **tags}


def generated_wind():
    dice = random.Random(1)
    lines = [
        f"wind_data,country=c{city % 3},city=c{city} wind_speed={dice.uniform(-5, 40):.2f},"
        f"wind_direction={dice.randrange(360)}i {1_759_276_800 + hour * 3600}"
        for city in range(20)
        for hour in range(30)
    ]
    dice.shuffle(lines)
    return lines


@pytest.mark.parametrize("source", ["generated", "eu-wind.lp"])
def test_a_rollup_equals_influxdb_s_own_aggregation_of_the_raw_points(weir, db, request, source):
    if source == "generated":
        lines = generated_wind()
    else:
        lines = (request.getfixturevalue("corpus") / "samples" / source).read_text().splitlines()
    exact, rounded = ["count", "min", "max"], ["sum", "mean", "stddev"]
    stats = [*exact, *rounded, "first", "last", "p50", "p90", "p99.9"]
    rule = {"measurement": "wind_data", "window": "6h", "by": ["country"], "stats": stats}
    gateway = weir(rollup=rule, upstream=db.upstream())
    for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
        gateway.write(half, precision="s").expect(204)
        gateway.wait_until_delivered()

    rows = {(row["country"], row["time"]): row for row in db.points("wind_data_6h")}
    columns = ", ".join(f"{s}({f}) AS {f}_{s}" for f in FIELDS for s in exact + rounded)
    theirs = db.query(
        f"SELECT {columns} FROM wind_data WHERE time >= {min(start for _, start in rows)}"
        f" AND time < {max(start for _, start in rows)} + 6h GROUP BY time(6h), country fill(none)"
    )
    assert {(their["country"], their["time"]) for their in theirs} == set(rows)
    assert sum(row["wind_speed_count"] for row in rows.values()) == len(lines)

    arrived = defaultdict(list)
    for line in lines:
        country = re.search(r"country=((?:\\.|[^, ])+)", line)[1].replace("\\", "")
        second = int(line.rsplit(" ", 1)[1])
        for field in FIELDS:
            value = float(re.search(rf"{field}=(-?[\d.]+)", line)[1])
            arrived[country, second // 21_600 * 21_600 * SECOND, field].append((second, value))

    for their in theirs:
        ours = rows[their["country"], their["time"]]
        for field in FIELDS:
            points = sorted(arrived[their["country"], their["time"], field], key=lambda p: p[0])
            values = sorted(value for _, value in points)
            wanted = {stat: their[f"{field}_{stat}"] for stat in exact}
            wanted |= {s: pytest.approx(their[f"{field}_{s}"] or 0, rel=1e-9) for s in rounded}
            wanted |= {"first": points[0][1], "last": points[-1][1]}
            for stat, thousandths in (("p50", 500), ("p90", 900), ("p99_9", 999)):
                rank = math.ceil(len(values) * thousandths / 1000)
                wanted[stat] = pytest.approx(values[rank - 1], rel=0.01)
            assert {stat: ours[f"{field}_{stat}"] for stat in wanted} == wanted


def test_the_manual_s_example_gives_the_row_that_it_shows(weir):
    manual = (ROOT / "docs" / "rollups.md").read_text()
    rule, points, rolled_up = re.findall(r"```\w*\n(.*?)```", manual, re.DOTALL)
    gateway = weir(rule + "keep_raw = false")
    gateway.write(points).expect(204)
    assert gateway.delivered().decode() == rolled_up


def test_rows_corrections_and_supplements_come_by_the_clock_alone(weir, db):
    timing = {"grace": "100ms", "revise_every": "100ms"}
    brief = RULE | timing | {"name": "brief", "revise_for": "0s"}
    gateway = weir(rollup=[RULE | timing, brief], upstream=db.upstream())
    gateway.write(point(1, 30)).expect(204)
    wait_until(lambda: db.points("t_1m") == db.points("brief") == [row(1, 1)], "the first rows")
    gateway.flush()  # By its end, what was due to be forgotten is.

    gateway.write(point(2, 31)).expect(204)
    wait_until(lambda: db.points("t_1m") == [row(2, 3)], "the correction")
    first, late = wait_until(lambda: len(rows := db.points("brief")) == 2 and rows, "a supplement")
    assert first == row(1, 1)
    assert 0 < late["time"] - START < 100
    assert late | {"time": START} == row(1, 2, weir_late="true")
    assert db.count("t", "v") == 2


@pytest.mark.parametrize("kill", [False, True], ids=["stop", "kill"])
def test_a_restart_changes_no_result(weir, db, kill):
    gateway = weir(rollup=RULE | {"keep_raw": False}, upstream=db.upstream())
    for value in (1, 2, 4):
        gateway.write([point(value), point(value, 60)]).expect(204)
        if value == 2:
            gateway.flush()
        gateway.restart(kill=kill)
    assert gateway.wait_until_delivered()["rollup_backlog"] == 0
    assert db.points("t_1m") == [row(3, 7), row(3, 7, 60)]
    assert db.measurements() == ["t_1m"]


def test_a_reload_may_not_remove_the_only_upstream_for_open_windows(weir, scripted):
    raw, rows = scripted(), scripted()
    kept = raw.upstream(name="raw", send=["raw"])
    gateway = weir(
        rollup=RULE | {"keep_raw": False, "grace": "1h"},
        upstream=[kept, rows.upstream(name="rows", send=["rollups"])],
    )
    gateway.write(point(1), "metrics").expect(204)
    refusal = gateway.reload(rollup=[], upstream=[kept]).expect(400)
    assert "rows still to write" in refusal.text and "metrics" in refusal.text
    gateway.wait_until_delivered()
    assert rows.lines("metrics") == [f"t_1m v_count=1i,v_sum=1 {START}"]
    assert gateway.reload().status < 300


def test_a_reload_forgets_a_regrouped_rule_s_windows_and_keeps_the_others(weir, db):
    kept = RULE | {"name": "kept"}
    gateway = weir(rollup=[RULE, kept], upstream=db.upstream())
    gateway.write(point(1)).expect(204)
    assert gateway.reload(rollup=[kept, RULE | {"by": []}]).status < 300
    gateway.write([point(2), point(4, 60)]).expect(204)
    gateway.wait_until_delivered()
    assert db.points("kept") == [row(2, 3), row(1, 4, 60)]
    old, late, new = db.points("t_1m")
    assert (old, new) == (row(1, 1), row(1, 4, 60))
    assert late | {"time": START} == row(1, 2, weir_late="true")


def test_replicas_do_not_overwrite_each_other(weir, db):
    for name, value in (("a", 1), ("b 2", 2)):
        gateway = weir(server={"instance": name}, rollup=RULE, upstream=db.upstream())
        gateway.write(point(value)).expect(204)
        gateway.wait_until_delivered()
    rows = sorted(db.points("t_1m"), key=lambda row: row["weir_instance"])
    assert rows == [row(1, 1, weir_instance="a"), row(1, 2, weir_instance="b 2")]


def flip_a_stored_bit(path):
    with closing(sqlite3.connect(path)) as state, state:
        key, value = state.execute("SELECT * FROM state WHERE key >= x'63' ORDER BY key").fetchone()
        flipped = bytes([*value[:-9], value[-9] ^ 1, *value[-8:]])
        state.execute("UPDATE state SET value = ? WHERE key = ?", (flipped, key))


@pytest.mark.parametrize(
    ("harm", "is_set_aside"),
    [
        (lambda path: path.write_bytes(b"not a database" * 1000), True),
        (flip_a_stored_bit, True),
        (lambda path: path.unlink(), False),
    ],
    ids=["garbage", "flipped bit", "deleted"],
)
def test_lost_state_overwrites_no_row_and_counts_nothing_twice(weir, db, harm, is_set_aside):
    gateway = weir(rollup=RULE, upstream=db.upstream())
    gateway.write([point(1), point(2, 1)]).expect(204)
    gateway.wait_until_delivered()
    gateway.stop()
    harm(gateway.data / "rollup.db")
    gateway.start()

    gateway.write([point(4, 2), f"t v=8 {time.time_ns() + 3600 * SECOND}"]).expect(204)
    gateway.wait_until_delivered()
    rows = db.query("SELECT v_count, v_sum, weir_late FROM t_1m")
    assert [(row["v_count"], row["v_sum"], row["weir_late"]) for row in rows] == [
        (2, 3, None),
        (1, 4, "true"),
        (1, 8, None),
    ]
    assert (gateway.data / "rollup.db.unreadable").exists() == is_set_aside
    assert gateway.health()["status"] == "pass"


def test_state_of_a_newer_format_stops_the_start_and_is_left_untouched(weir):
    gateway = weir(rollup=RULE)
    gateway.stop()
    path = gateway.data / "rollup.db"
    with closing(sqlite3.connect(path)) as state:
        state.execute("PRAGMA user_version = 3")

    def contents():
        return {file: file.read_bytes() for file in gateway.data.rglob("*") if file.is_file()}

    before = contents()
    result = gateway.run("serve", "--config", gateway.config_path)
    assert result.returncode != 0
    assert "rollup.db has format 3" in result.stderr
    assert contents() == before


def test_a_window_far_larger_than_memory_gives_each_row_once(weir):
    rule = RULE | {"stats": ["count", "sum", "p50"], "keep_raw": False, "grace": "1h"}
    gateway = weir(rollup=rule, spool={"rollup_memory": "1MiB"})
    series = range(20_000)
    for _ in range(2):
        gateway.write([f"t,id={number} v={number} {START}" for number in series]).expect(204)
    assert sorted(gateway.lines()) == sorted(
        f"t_1m,id={number} v_count=2i,v_sum={2 * number},v_p50={number} {START}"
        for number in series
    )


def test_a_row_of_many_megabytes_is_written_whole(weir):
    gateway = weir(rollup=RULE | {"stats": ["count"], "keep_raw": False, "grace": "1h"})
    names = [f"f{number}{'x' * 4000}" for number in range(2000)]
    for first in range(0, len(names), 200):
        gateway.write([f"t {name}=1 {START}" for name in names[first : first + 200]]).expect(204)
    fields = [field for line in gateway.lines() for field in line.split(" ")[1].split(",")]
    assert sorted(fields) == sorted(f"{name}_count=1i" for name in names)


def test_a_state_that_cannot_grow_holds_rollups_up_until_it_can(weir):
    gateway = weir(rollup=RULE | {"keep_raw": False, "grace": "1h"})
    gateway.write([f"t,id={number} v=1 {START}" for number in range(20_000)]).expect(204)
    # The spool's files are compressed, and stay under this.
    limits = resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE, (512 << 10, limits[1]))
    assert "rollup.db" in gateway.admin("POST", "/flush").expect(503).text
    assert gateway.health()["status"] == "warn"

    resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE, limits)
    assert sorted(gateway.lines()) == sorted(
        f"t_1m,id={number} v_count=1i,v_sum=1 {START}" for number in range(20_000)
    )
    assert gateway.health()["status"] == "pass"
