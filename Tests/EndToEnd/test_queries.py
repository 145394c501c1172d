"""Percentiles, the app-health dashboard and docs/queries.md, against what weir writes to InfluxDB.

A column's name says what it should be, and `expected` works that out from the raw points.
"""

import itertools
import json
import math
import random
import re
import shlex
import time
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from statistics import NormalDist

import pytest

from harness import ROOT, run_weir

MINUTE = 60 * 10**9
DAY = 1440 * MINUTE
GRAFANA = ROOT / "deploy" / "grafana"
DASHBOARD = json.loads((GRAFANA / "dashboards" / "app-health.json").read_text())
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
MANUAL = (ROOT / "docs" / "queries.md").read_text().split("## Flux and SQL")[0]
MEDIAN_SECONDS = {
    ("api", "/feed", ""): 0.12,
    ("api", "/graphql", "Search"): 0.3,
    ("img", "/photos/*", ""): 0.2,
}
SLOWDOWN = {"DE": 1.3, "": 1}
CALLS_OF_A_KIND = 2000


@dataclass
class Call:
    tags: dict
    duration: float
    time: int

    @property
    def ok(self):
        return not self.tags["reason"]

    @property
    def line(self):
        tags = "".join(f",{key}={value}" for key, value in self.tags.items() if value)
        return f"APIHealth{tags} duration={self.duration},ok={self.ok} {self.time}"


@dataclass
class Period:
    """Some of the calls, as `--last` and as Grafana would select them."""

    start: int
    end: int
    interval: str
    calls: list


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def make_calls(dice, start, has_incident):
    """Three minutes of log-normal latencies. In an incident, the API is eight times as slow."""
    for (endpoint, median), country in itertools.product(MEDIAN_SECONDS.items(), SLOWDOWN):
        tags = dict(zip(("host", "path", "operation"), endpoint, strict=True), country=country)
        typical = median * SLOWDOWN[country] * (8 if has_incident and tags["host"] == "api" else 1)
        for rank in range(CALLS_OF_A_KIND):
            # One value from each slice of the distribution, so that few calls give smooth data.
            deviation = NormalDist().inv_cdf((rank + dice.random()) / CALLS_OF_A_KIND)
            reason = dice.choice(["timeout", "dns", *[""] * 8])
            moment = start + dice.randrange(3 * MINUTE)
            yield Call(tags | {"reason": reason}, typical * math.exp(0.7 * deviation), moment)


@pytest.fixture(scope="module")
def world(module_weir, influx):
    """Two replicas each write rows, then corrections, then supplements.

    There are calls in the last hour and on earlier days, with an incident in each period.
    """
    database = influx.database()
    rules = tomllib.loads((GRAFANA / "app-health.toml").read_text())["rollup"]
    [manuals_rule] = tomllib.loads("".join(blocks("toml")))["rollup"]
    rules.append(manuals_rule | {"measurement": "APIHealth", "name": "checkout_1m"})
    now, dice = time.time_ns(), random.Random(1)
    periods = {}
    for name, interval, step, ago in [("hour", "10m", 10 * MINUTE, 3), ("week", "1d", DAY, 6)]:
        starts = [(now // step - ago + index) * step for index in range(2 if ago == 3 else 4)]
        calls = [call for start in starts for call in make_calls(dice, start, start == starts[1])]
        periods[name] = Period(starts[0], starts[-1] + step, interval, calls)
    calls = periods["hour"].calls + periods["week"].calls
    dice.shuffle(calls)
    # The replicas are not alike: one gets most of the slow calls.
    replicas = [dice.choice("aaab" if call.duration > 0.5 else "abbb") for call in calls]
    for replica in "ab":
        upstream = database.upstream(bucket_map={"mobile": database.name})
        gateway = module_weir(server={"instance": replica}, rollup=rules, upstream=upstream)
        lines = [call.line for call, to in zip(calls, replicas, strict=True) if to == replica]
        for turn in range(3):
            if turn == 2:
                # A rule that is removed forgets its windows.
                gateway.reload(rollup=[]).expect(200)
                gateway.flush()
                gateway.reload(rollup=rules).expect(200)
            gateway.write(lines[turn::3], "mobile").expect(204)
            gateway.wait_until_delivered()
    for name in ("APIHealth_1m", "APIHealth_histogram_1m", "checkout_1m"):
        query = f"SELECT sum(duration_count) FROM {name} GROUP BY weir_instance, weir_late"
        assert [row["sum"] > len(calls) / 10 for row in database.query(query)] == [True] * 4
    yield database, gateway, periods
    database.drop()


def percentile(calls, percent):
    return sorted(call.duration for call in calls)[math.ceil(len(calls) * percent / 100) - 1]


def expected(column, calls):
    if re.fullmatch(r"p\d+", column):
        return pytest.approx(percentile(calls, int(column[1:])), rel=0.03)
    formulas = {
        "calls": lambda: len(calls),
        "failures": lambda: sum(not call.ok for call in calls),
        "availability": lambda: sum(call.ok for call in calls) / len(calls),
        "latency": lambda: math.fsum(call.duration for call in calls) / len(calls),
        "mean": lambda: math.fsum(call.duration for call in calls) / len(calls),
        "slowest": lambda: max(call.duration for call in calls),
        "within_500ms": lambda: sum(call.duration <= 0.5 for call in calls) / len(calls),
    }
    return pytest.approx(formulas[column](), rel=1e-9)


def check(database, query, calls):
    """Every value is right, and every call is in some row."""
    interval = re.search(r"GROUP BY time\((\d+)([md])\)", query)
    length = int(interval[1]) * {"m": MINUTE, "d": DAY}[interval[2]] if interval else None
    if re.search("reason\"? != ''", query):
        calls = [call for call in calls if not call.ok]
    rows = database.query(query)
    tags = [key for key in calls[0].tags if key in rows[0]]
    columns = rows[0].keys() - {"time", *tags}
    assert columns
    groups = defaultdict(list)
    for call in calls:
        groups[length and call.time // length, *map(call.tags.get, tags)].append(call)
    for row in rows:
        group = groups.pop((length and row["time"] // length, *map(row.get, tags)), [])
        assert [row[name] for name in columns] == [expected(name, group) for name in columns], row
    assert list(groups) == []


def printed(*words):
    done = run_weir("query", "--config", GRAFANA / "app-health.toml", *words)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def as_grafana_sends(query, period, chosen):
    query = query.replace("$timeFilter", f"time >= {period.start} and time <= {period.end}")
    query = query.replace("$__interval", period.interval)
    for name in ("host", "path", "country"):
        value = chosen.get(name, "").replace("/", r"\/")
        query = query.replace(f"^${name}$", f"^{value or VARIABLES[name]['allValue']}$")
    return query


@pytest.mark.parametrize("by", [[], ["--by", "host"]], ids=["overall", "by host"])
@pytest.mark.parametrize("last", ["1h", "1w"])
@pytest.mark.parametrize("name", ["APIHealth_histogram_1m", "checkout_1m"])
def test_percentiles_are_within_three_percent(world, name, last, by):
    database, gateway, periods = world
    calls = periods["hour"].calls + (periods["week"].calls if last == "1w" else [])
    for stat in ("p50", "p95", "p99"):
        done = gateway.run("query", name, "duration", stat, "--last", last, *by)
        assert (done.returncode, done.stderr) == (0, "")
        check(database, done.stdout, calls)


@pytest.mark.parametrize(
    "query", blocks("sql"), ids=lambda query: re.findall(r'AS "?(\w+)', query)[0]
)
def test_a_documented_query_gives_what_the_raw_points_do(world, query):
    database, _, periods = world
    check(database, query, periods["hour"].calls)


def test_the_documented_commands_do_what_the_manual_shows(world):
    database, gateway, periods = world
    run, show, for_grafana = (shlex.split(text)[2:] for text in blocks("sh") if "APIHealth" in text)
    table = [line.split() for line in gateway.run("query", *run).stdout.splitlines()]
    assert [row[0] for row in table] == ["host", "api", "img"]
    for host, value in table[1:]:
        calls = [call for call in periods["hour"].calls if call.tags["host"] == host]
        assert float(value) == expected(table[0][1], calls)
    assert printed(*show) == blocks("sql")[0].strip()
    query = as_grafana_sends(printed(*for_grafana), periods["week"], {})
    check(database, query, periods["week"].calls)


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_a_panel_shows_what_the_raw_points_do(world, panel):
    database, _, periods = world
    (target,) = panel["targets"]
    queries = {
        target["query"].replace("$percentile", percent).replace("AS percentile", f"AS p{percent}")
        for percent in ("50", "95", "99")
    }
    choices = [{}, {"host": "api", "path": "/feed", "country": "DE"}]
    for query, period, chosen in itertools.product(queries, periods.values(), choices):
        matching = [call for call in period.calls if chosen.items() <= call.tags.items()]
        check(database, as_grafana_sends(query, period, chosen), matching)


def test_the_dashboards_percentiles_are_those_of_weir_query():
    """So they follow the rule's bounds. p99.9 is the finest that the variable offers."""
    finest = VARIABLES["percentile"]["query"].split(",")[-1]
    query = printed("APIHealth_histogram_1m", "duration", f"p{finest}").split(" WHERE ")[0]
    start = query.replace(f'"p{finest}"', "percentile").replace(f"* {finest} /", "* $percentile /")
    panels = [panel for panel in DASHBOARD["panels"] if "percentile" in panel["title"]]
    assert [panel["targets"][0]["query"].split(" WHERE ")[0] for panel in panels] == [start] * 4


def test_the_dashboard_reads_whichever_data_source_is_chosen():
    source = VARIABLES["datasource"]
    assert (source["type"], source["query"]) == ("datasource", "influxdb")
    users = DASHBOARD["panels"] + [VARIABLES[name] for name in ("host", "path", "country")]
    assert {user["datasource"]["uid"] for user in users} == {"${datasource}"}


def test_the_dashboard_offers_the_hosts_paths_and_countries_that_were_seen(world):
    database, _, periods = world
    offered = {
        name: [
            row["value"]
            for row in database.query(
                as_grafana_sends(variable["query"], periods["hour"], {"host": "api"})
            )
        ]
        for name, variable in VARIABLES.items()
        if variable["type"] == "query"
    }
    assert offered == {"host": ["api", "img"], "path": ["/feed", "/graphql"], "country": ["DE"]}
