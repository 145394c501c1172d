"""The app-health dashboard and docs/queries.md, against what weir really writes to InfluxDB.

A column's name says what it should be, and `expected` works that out from the raw points.
"""

import json
import math
import random
import re
import time
import tomllib
from dataclasses import dataclass

import pytest

from harness import ROOT

MINUTE = 60 * 10**9
GRAFANA = ROOT / "deploy" / "grafana"
DASHBOARD = json.loads((GRAFANA / "dashboards" / "app-health.json").read_text())
MANUAL = (ROOT / "docs" / "queries.md").read_text().split("## Flux and SQL")[0]
ENDPOINTS = [("api", "/feed", ""), ("api", "/graphql", "Search"), ("img", "/photos/*", "")]


@dataclass
class Call:
    tags: dict
    duration: float
    time: int
    replica: str
    is_supplement: bool

    @property
    def ok(self):
        return not self.tags["reason"]

    @property
    def line(self):
        tags = "".join(f",{key}={value}" for key, value in self.tags.items() if value)
        return f"APIHealth{tags} duration={self.duration},ok={self.ok} {self.time}"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def random_call(dice, start, replica, is_supplement):
    tags = dict(zip(("host", "path", "operation"), dice.choice(ENDPOINTS), strict=True))
    tags["country"] = dice.choice(["DE", "US", ""])
    tags["reason"] = dice.choice(["timeout", "dns", *[""] * 8])
    moment = start + dice.randrange(12 * MINUTE)
    return Call(tags, dice.lognormvariate(-1, 1), moment, replica, is_supplement)


@pytest.fixture(scope="module")
def world(module_weir, influx):
    """Two replicas each write rows, then corrections, then supplements."""
    database = influx.database()
    text = (GRAFANA / "app-health.toml").read_text() + "".join(blocks("toml"))
    rules = tomllib.loads(text)["rollup"]
    start = (time.time_ns() // MINUTE - 40) * MINUTE
    dice, calls = random.Random(1), []
    for replica in ("a", "b"):
        upstream = database.upstream(bucket_map={"mobile": database.name})
        gateway = module_weir(server={"instance": replica}, rollup=rules, upstream=upstream)
        for turn in range(3):
            if turn == 2:
                gateway.reload(rollup=[rule | {"grace": "6s"} for rule in rules])
            batch = [random_call(dice, start, replica, turn == 2) for _ in range(500)]
            seconds = range(turn * 20 + (replica == "b") * 10, 720, 60)
            counter = [
                f"net,host=h,interface=eth0 bytes_recv={second * 100}i {start + second * 10**9}"
                for second in seconds
            ]
            gateway.write([call.line for call in batch] + counter, "mobile").expect(204)
            gateway.wait_until_delivered()
            calls += batch
    rows = database.query(
        "SELECT sum(ok_count) FROM APIHealth_1m GROUP BY weir_instance, weir_late"
    )
    assert [row["sum"] for row in rows] == [1000, 500, 1000, 500]
    yield database, calls
    database.drop()


def worst_p95(calls):
    """Of the rows of one minute: one for each replica, and without the supplements."""
    rows = [
        sorted(call.duration for call in calls if call.replica == name and not call.is_supplement)
        for name in ("a", "b")
    ]
    return max(row[math.ceil(len(row) * 95 / 100) - 1] for row in rows if row)


def expected(column, calls):
    if column == "p95":
        return pytest.approx(worst_p95(calls), rel=0.01)
    formulas = {
        "calls": lambda: len(calls),
        "failures": lambda: sum(not call.ok for call in calls),
        "availability": lambda: sum(call.ok for call in calls) / len(calls),
        "latency": lambda: math.fsum(call.duration for call in calls) / len(calls),
        "slowest": lambda: max(call.duration for call in calls),
        "within_500ms": lambda: sum(call.duration <= 0.5 for call in calls) / len(calls),
        "bytes_per_second": lambda: 100,
    }
    return pytest.approx(formulas[column](), rel=1e-9)


def check(database, query, calls):
    """Every value is right, and every call is in some row."""
    columns = re.findall(r" AS (\w+)", query)
    interval = re.search(r"GROUP BY time\((\d+)m\)", query)
    length = int(interval[1]) * MINUTE if interval else 120 * MINUTE
    if "reason != ''" in query:
        calls = [call for call in calls if not call.ok]
    if "p95" in columns:
        calls = [call for call in calls if not call.is_supplement]
    rows, covered = database.query(query), 0
    assert rows and columns
    for row in rows:
        group = [
            call
            for call in calls
            if 0 <= call.time - row["time"] < length
            and all(row.get(key, value) == value for key, value in call.tags.items())
        ]
        covered += len(group)
        assert [row[name] for name in columns] == [expected(name, group) for name in columns], row
    assert covered == len(calls) or "APIHealth" not in query


def as_grafana_sends(query, chosen):
    query = query.replace("$timeFilter", "time > now() - 1h").replace("$__interval", "1m")
    for variable in DASHBOARD["templating"]["list"]:
        value = chosen.get(variable["name"], "").replace("/", r"\/")
        query = query.replace(f"^${variable['name']}$", f"^{value or variable['allValue']}$")
    return query


@pytest.mark.parametrize(
    "query", blocks("sql"), ids=lambda query: re.findall(r"AS (\w+)", query)[0]
)
def test_a_documented_query_gives_what_the_raw_points_do(world, query):
    database, calls = world
    check(database, query, calls)


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_a_panel_shows_what_the_raw_points_do(world, panel):
    database, calls = world
    (target,) = panel["targets"]
    for choice in ({}, {"host": "api", "path": "/feed", "country": "DE"}):
        chosen = {key: value for key, value in choice.items() if f"^${key}$" in target["query"]}
        matching = [call for call in calls if chosen.items() <= call.tags.items()]
        check(database, as_grafana_sends(target["query"], chosen), matching)


def test_the_dashboard_offers_the_hosts_paths_and_countries_that_were_seen(world):
    database, _ = world
    offered = {
        variable["name"]: [
            row["value"]
            for row in database.query(as_grafana_sends(variable["query"], {"host": "api"}))
        ]
        for variable in DASHBOARD["templating"]["list"]
    }
    assert offered == {
        "host": ["api", "img"],
        "path": ["/feed", "/graphql"],
        "country": ["DE", "US"],
    }
