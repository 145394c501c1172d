"""`weir query`: each stat against the raw points, and what it refuses."""

import json
import math
import random
import statistics
import time
from collections import defaultdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import BUCKET, SECRET, Answer, free_port

MINUTE = 60 * 10**9
GEOMETRIC = {"from": 0.005, "to": 60, "growth": 1.25}
EVERY_STAT = ["count", "sum", "min", "max", "mean", "stddev", "first", "last", "p90"]
RULES = [
    {"measurement": "m", "window": "1m", "by": ["host", "zone"]} | rule
    for rule in [
        {"name": "full", "stats": EVERY_STAT, "histogram": [-1.5, 0.5]},
        {"name": "means", "stats": ["count", "mean", "stddev"]},
        {"name": "untagged", "stats": ["count", "mean", "stddev", "last"], "by": None},
        {"name": "bare", "stats": ["mean", "stddev", "p90"], "fields": ["v"]},
        {"name": "kept_mean", "keep_names": {"v": "mean"}, "stats": ["count"]},
        {"name": "kept_last", "keep_names": {"v*": "last", "*": "max"}},
        {"name": "no_zone", "by": None, "without": ["zone"], "keep_names": {"v": "mean"}},
        *[{"name": f"kept_{stat}", "keep_names": stat} for stat in ("count", "sum", "max")],
        {"name": "uncounted", "stats": [], "histogram": GEOMETRIC},
    ]
]
ORACLES = {
    "count": len,
    "sum": math.fsum,
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "stddev": lambda values: statistics.stdev(values) if len(values) > 1 else 0,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "last_text": lambda values: str(values[-1]),
    "p90": lambda values: sorted(values)[math.ceil(len(values) * 9 / 10) - 1],
    "le_0.5": lambda values: sum(value <= 0.5 for value in values),
    "le_m1_5": lambda values: sum(value <= -1.5 for value in values),
}
EACH_ROW = "host,zone,weir_instance"


def ask(gateway, *words):
    """The report of `--run --json`."""
    done = gateway.run("query", *words, "--run", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def values(report):
    return [row["value"] for row in report["rows"]]


def minutes_ago(count):
    return (time.time_ns() // MINUTE - count) * MINUTE


@pytest.fixture(scope="module")
def world(module_weir, influx):
    """Two replicas write rows and supplements. Some rows hold one value, and some are missing."""
    database, dice, points = influx.database(), random.Random(2), []
    start = minutes_ago(30) // (10 * MINUTE) * 10 * MINUTE
    for replica in "ab":
        gateway = module_weir(
            server={"instance": replica}, rollup=RULES, upstream=database.upstream()
        )
        for is_late in (False, True):
            if is_late:
                gateway.reload(rollup=[]).expect(200)
                gateway.flush()
                gateway.reload(rollup=RULES).expect(200)
            lines = []
            for index in range(200):
                tags = {"host": dice.choice("xxy"), "zone": dice.choice("ne")}
                moment = start + index % 12 * MINUTE + dice.randrange(MINUTE)
                value = dice.gauss(index % 12 - 3, 2)
                points.append((moment, tags | {"weir_instance": replica}, value, is_late))
                lines.append(
                    f'm,host={tags["host"]},zone={tags["zone"]} v={value},s="{value}" {moment}'
                )
            gateway.write(lines).expect(204)
            gateway.wait_until_delivered()
    assert database.query("SELECT sum(v_count) FROM full WHERE weir_late = 'true'")[0]["sum"] == 400
    yield gateway, sorted(points, key=lambda point: point[0])
    database.drop()


def check(world, name, stat, by, every, *, has_supplements):
    gateway, points = world
    words = ["--by", by, "--last", "1h"] + (["--every", f"{every}m"] if every else [])
    field = "s" if stat.endswith("text") else "v"
    report = ask(gateway, name, field, stat, "--bucket", BUCKET, *words)
    assert any("supplements" in note for note in report["notes"]) != has_supplements
    keys = sorted(filter(None, by.replace("*", "host,zone").split(",")))
    groups = defaultdict(list)
    for moment, tags, value, is_late in points:
        if has_supplements or not is_late:
            start = every and moment // (every * MINUTE) * every * 60
            groups[start, *((key, tags[key]) for key in keys)].append(value)
    answers = {
        (every and datetime.fromisoformat(row["time"]).timestamp(), *row["tags"].items()): row[
            "value"
        ]
        for row in report["rows"]
    }
    assert len(answers) == len(report["rows"])
    truth = {key: ORACLES[stat](group) for key, group in groups.items()}
    if field == "v":
        truth = pytest.approx(truth, rel=0.01 if stat == "p90" else 1e-9, abs=1e-6)
    assert answers == truth


@pytest.mark.parametrize(
    ("name", "stat"),
    [
        *[("full", stat) for stat in ("count", "sum", "min", "max", "mean", "stddev")],
        *[("full", stat) for stat in ("le_0.5", "le_m1_5")],
        *[(f"kept_{stat}", stat) for stat in ("count", "sum", "max", "mean")],
        *[(name, stat) for name in ("means", "untagged") for stat in ("sum", "mean", "stddev")],
    ],
)
def test_a_stat_that_combines_is_exact_over_any_rows(world, name, stat):
    for by, every in [("", None), ("host", 5), ("*", None), ("*", 5), ("zone", 1), (EACH_ROW, 1)]:
        check(world, name, stat, by, every, has_supplements=stat != "stddev" and name != "kept_max")


@pytest.mark.parametrize(
    ("name", "stat", "by", "every"),
    [
        ("full", "first", EACH_ROW, None),
        ("full", "last", EACH_ROW, 5),
        ("full", "last_text", EACH_ROW, None),
        ("untagged", "last", "*,weir_instance", 5),
        ("kept_last", "last", EACH_ROW, 5),
        ("full", "p90", EACH_ROW, 1),
        *[("bare", stat, "*,weir_instance", 1) for stat in ("mean", "stddev", "p90")],
    ],
)
def test_another_stat_is_given_for_each_group_and_replica(world, name, stat, by, every):
    check(world, name, stat, by, every, has_supplements=False)


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("m v mean", 1, 'the rules write "bare", "full"'),
        ("bare w mean", 1, 'only of "v"'),
        ("means v max", 1, "Its stats are count, mean, stddev, sum"),
        ("means v p99", 1, "histogram = {"),
        ("full v le_2", 1, "le_-1.5, le_0.5"),
        ("uncounted v p99", 1, "A rule with count and a histogram"),
        ("bare v p90 --last 1d", 1, f'use --by "{EACH_ROW}" --every 1m'),
        ("bare v p90 --by host,zone --every 1m", 1, "weir_instance"),
        (f"bare v mean --by {EACH_ROW} --every 2m", 1, "A rule with count and sum"),
        ("full v last --by host,weir_instance", 1, f'--by "{EACH_ROW}"'),
        ("untagged v last --by host", 1, '--by "*,weir_instance"'),
        ("full v sum --by path", 1, 'no tag "path"'),
        ("no_zone v mean --by zone", 1, "lists it in without"),
        ("no_zone w mean", 1, 'only of "v"'),
        ("no_zone v max", 1, "Its stats are mean"),
        ("full v sum --every 1mo", 1, "cannot group by month"),
        ("full v sum --every 90s", 1, "a multiple of the rule's window, 1m"),
        ("full v sum --last 30s", 1, "at least the rule's window"),
        ("full v sum --upstream other", 1, 'no upstream named "other"'),
        ("full v sum --last 1h --run", 1, "--bucket"),
        ("full v sum --run", 2, "needs a range"),
        ("full v sum --every 0", 2, "must be a duration"),
        ("full v\x1b sum", 2, "control character"),
    ],
)
def test_a_question_with_no_correct_query_is_refused(world, words, code, message):
    done = world[0].run("query", *words.split())
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr


def test_without_a_range_the_query_has_grafanas_macros(world):
    def tail(*words):
        return world[0].run("query", *words).stdout.split(" WHERE ")[1]

    assert tail("full", "v", "max") == "$timeFilter GROUP BY time($__interval) fill(none)\n"
    assert tail("full", "v", "max", "--every", "1h") == "$timeFilter GROUP BY time(1h) fill(none)\n"
    assert tail("bare", "v", "p90", "--by", EACH_ROW).startswith("$timeFilter GROUP BY time(1m), ")


@pytest.mark.parametrize(
    "text", ["duration", 'a"; DROP MEASUREMENT m; --', "a\\b 'é' /*", "c0", "n"]
)
def test_a_name_stays_a_name(weir, db, text):
    rule = {"measurement": "*", "window": "1m", "stats": ["count", "mean"], "histogram": GEOMETRIC}
    gateway = weir(rollup=rule | {"bucket": BUCKET}, upstream=db.upstream())
    name = text.replace(" ", r"\ ")
    gateway.write([f"{name},{name}=x {name}=2 {minutes_ago(2)}", "m v=1"]).expect(204)
    gateway.wait_until_delivered()
    for stat in ("mean", "p50"):
        [row] = ask(gateway, f"{text}_1m", text, stat, "--by", text, "--last", "1h")["rows"]
        assert row == {"tags": {text: "x"}, "value": pytest.approx(2, rel=0.25)}
    assert db.count("m", "v") == 1


def test_a_percentile_is_never_more_than_one_bucket_away(weir, db):
    """Also for a single value, a gap between the values, and many calls that end at a timeout."""
    dice = random.Random(3)
    samples = {
        "one": [0.3],
        "gap": [0.01] * 998 + [20],
        "timeout": [dice.lognormvariate(-2, 0.5) for _ in range(900)] + [10] * 100,
        "negative": [-7, -3, -3, 4],
    }
    rule = {"bucket": BUCKET, "window": "1m", "stats": ["count"]}
    rules = [
        rule
        | {
            "measurement": name,
            "histogram": list(range(-10, 11)) if name == "negative" else GEOMETRIC,
        }
        for name in samples
    ]
    gateway = weir(rollup=rules, upstream=db.upstream())
    start = minutes_ago(2)
    for name, sample in samples.items():
        gateway.write([f"{name} v={v} {start + i}" for i, v in enumerate(sample)]).expect(204)
    gateway.wait_until_delivered()
    for name, sample in samples.items():
        for permille in (1, 500, 990, 999, 1000):
            truth = sorted(sample)[-(-len(sample) * permille // 1000) - 1]
            width = 1 if name == "negative" else truth / 4
            report = ask(gateway, f"{name}_1m", "v", f"p{permille / 10:g}", "--last", "1h")
            assert values(report) == [pytest.approx(truth, abs=width)], (name, permille)


def test_rows_without_the_bounds_are_skipped_and_the_last_bound_is_pointed_out(weir, db):
    rule = {"bucket": BUCKET, "measurement": "m", "window": "1m", "stats": ["count"]}
    gateway = weir(rollup=rule, upstream=db.upstream())
    gateway.write([f"m v=1 {minutes_ago(9) + index}" for index in range(50)]).expect(204)
    gateway.wait_until_delivered()
    gateway.reload(rollup=rule | {"histogram": GEOMETRIC}).expect(200)
    gateway.write([f"m v={v} {minutes_ago(3) + i}" for i, v in enumerate([2, 2, 500])]).expect(204)
    gateway.wait_until_delivered()
    median, tail = (ask(gateway, "m_1m", "v", stat, "--last", "1h") for stat in ("p50", "p99"))
    assert (values(median), median["notes"]) == ([pytest.approx(2, rel=0.25)], [])
    assert values(tail) == [pytest.approx(73.5)]
    assert tail["notes"] == ["73.5 is the histogram's last bound, so the true value may be larger"]


def test_the_query_finds_the_rows_in_their_retention_policy(weir, db):
    rule = {"measurement": "m", "name": "rows", "stats": ["sum"]}
    rules = [rule | {"window": window, "to_bucket": f"long/{window}"} for window in ("1m", "5m")]
    names = {BUCKET: db.name, "long/1m": f"{db.name}/fine", "long/5m": f"{db.name}/coarse"}
    gateway = weir(rollup=rules, upstream=db.upstream(bucket_map=names, create_buckets=True))
    start = minutes_ago(20) // (5 * MINUTE) * 5 * MINUTE
    gateway.write([f"m,host=a v=1 {start}", f"m v=2.5 {start + MINUTE}"]).expect(204)
    gateway.wait_until_delivered()
    words = ["query", "rows", "v", "sum", "--last", "1h"]
    assert '"long/1m", "long/5m"; choose one with --bucket' in gateway.run(*words).stderr
    assert ' FROM "fine"."rows" ' in gateway.run(*words, "--bucket", "long/1m").stdout
    table = gateway.run(
        *words, "--bucket", "long/5m", "--by", "host", "--every", "5m", "--run"
    ).stdout
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start // 10**9))
    assert [line.split() for line in table.splitlines()] == [
        ["time", "host", "sum"],
        [moment, "-", "2.5"],
        [moment, "a", "1"],
    ]


@pytest.mark.parametrize(
    "stats", [["increase", "rate", "time_mean"], ["increase"], ["rate"]], ids="+".join
)
def test_counters_add_up_through_a_reset_and_windows_with_no_sample(weir, db, stats):
    """Two counters on two replicas rise by 2 and 3 a second, and report every other minute."""
    rule = {"bucket": BUCKET, "measurement": "m", "window": "1m", "by": ["host"], "stats": stats}
    start = minutes_ago(40) // (10 * MINUTE) * 10 * MINUTE
    for host, speed in [("a", 2), ("b", 3)]:
        gateway = weir(server={"instance": host}, rollup=rule, upstream=db.upstream())
        # Each restarts from zero just after its sixth sample.
        readings = [speed * 120 * (n if n < 6 else n - 5) for n in range(50)]
        lines = [
            f"m,host={host} v={v} {start + (2 * n - 1) * MINUTE}" for n, v in enumerate(readings)
        ]
        gateway.write(lines).expect(204)
        gateway.wait_until_delivered()

    def answer(stat, *words):
        return values(ask(gateway, "m_1m", "v", stat, *words))

    assert answer("rate", "--last", "20m") == pytest.approx([5])
    assert answer("rate", "--last", "20m", "--by", "host") == pytest.approx([2, 3])
    assert answer("rate", "--last", "2h", "--every", "10m")[1:4] == pytest.approx([5] * 3)
    assert answer("rate", "--last", "2h", "--every", "1m")[:3] == pytest.approx([0, 10, 10])
    done = gateway.run("query", "m_1m", "v", "rate")
    assert "each series goes to one replica" in done.stderr
    query = done.stdout.replace("$__interval_ms", "600000").replace("$__interval", "10m")
    rows = db.query(
        query.replace("$timeFilter", f"time >= {start} and time < {start + 30 * MINUTE}")
    )
    assert [row["rate"] for row in rows] == pytest.approx([5] * 3)
    if "increase" in stats:
        assert answer("increase", "--last", "2h", "--every", "10m")[1:4] == [3000] * 3
    if "time_mean" in stats:
        words = ["--last", "2h", "--by", "host,weir_instance"]
        assert answer("time_mean", *words, "--every", "1m")[:3] == [0, 240, 480]
        assert "cannot be combined" in gateway.run("query", "m_1m", "v", "time_mean", *words).stderr


def test_calendar_windows_are_grouped_in_their_zone_across_both_clock_changes(weir, db):
    berlin, now = ZoneInfo("Europe/Berlin"), int(time.time())
    rule = {
        "measurement": "m",
        "window": ["1d", "1w", "1mo"],
        "timezone": berlin.key,
        "to_bucket": "{database}/{window}",
        "keep_names": "mean",
        "stats": ["count"],
        "histogram": {"from": 1, "to": 30, "growth": 1.1},
    }
    token = {"name": "app", "secret": SECRET, "buckets": [db.name]}
    for window in rule["window"]:
        # One shard for the year, in place of one for each week.
        clauses = "DURATION INF REPLICATION 1 SHARD DURATION 999d"
        db.query(f'CREATE RETENTION POLICY "{window}" ON {db.name} {clauses}')
    gateway = weir(rollup=rule, token=token, upstream=db.upstream())
    points = {now - hour * 3600: hour % 23 + 1 for hour in range(1, 370 * 24, 5)}
    gateway.write([f"m v={v} {at}" for at, v in points.items()], db.name, precision="s").expect(204)
    gateway.wait_until_delivered()

    def since_weekday(first):
        return lambda day: day - timedelta((day.weekday() - first) % 7)

    for window, every, first_day in [
        ("1d", "1d", lambda day: day),
        ("1d", "7d", since_weekday(3)),
        ("1w", "1w", since_weekday(0)),
        ("1mo", "1mo", lambda day: day.replace(day=1)),
    ]:
        groups = defaultdict(list)
        for at, value in points.items():
            day = datetime.fromtimestamp(at, berlin).replace(hour=0, minute=0, second=0)
            groups[first_day(day).isoformat()].append(value)
        words = ["--bucket", f"{db.name}/{window}", "--last", "500d", "--every", every]
        for stat, tolerance in [("count", 0), ("mean", 1e-9), ("p90", 0.11)]:
            rows = ask(gateway, "m", "v", stat, *words)["rows"]
            truth = {start: ORACLES[stat](group) for start, group in groups.items()}
            assert {row["time"]: row["value"] for row in rows} == pytest.approx(
                truth, rel=tolerance
            )
    done = gateway.run("query", "m", "v", "mean", "--bucket", f"{db.name}/1w", "--every", "2w")
    assert (done.returncode, "must be the rule's window, 1w" in done.stderr) == (1, True)


def test_printing_needs_no_secret_and_running_says_what_went_wrong(weir, db, scripted):
    def run(upstream, *words):
        token = {"name": "app", "secret": "${UNSET_SECRET}", "buckets": [BUCKET]}
        gateway = weir(start=False, rollup=RULES, token=token, upstream=upstream)
        done = gateway.run("query", "full", "v", "sum", "--last", "1h", *words)
        return done.returncode, done.stdout + done.stderr

    assert run(db.upstream(token="${UNSET_SECRET}"))[0] == 0
    refusing = scripted(lambda _: Answer(401, {"error": "no such token: hunter2hunter2"}))
    for upstream, code, message in [
        (db.upstream(), 0, "no row in this range"),
        (db.upstream(bucket_map={}), 1, "database not found: metrics"),
        (db.upstream(url=f"http://127.0.0.1:{free_port()}"), 4, "connection refused"),
        (db.upstream(url=refusing.url, token="hunter2hunter2"), 4, "HTTP 401: no such token"),
        ({"name": "main", "api": "file", "url": "out"}, 1, "no upstream that answers queries"),
    ]:
        status, output = run(upstream, "--run")
        assert (status, message in output, "hunter2" in output) == (code, True, False), output


def test_a_rule_that_keeps_all_names_does_not_hide_another_rules_rows(weir):
    kept = {"measurement": "*", "window": "5m", "to_bucket": "long", "keep_names": "mean"}
    gateway = weir(
        rollup=[kept, {"measurement": "c", "window": "1m", "stats": ["max"]}], start=False
    )
    assert 'max("v_max")' in gateway.run("query", "c_1m", "v", "max").stdout
