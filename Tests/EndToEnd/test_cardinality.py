"""Finding a tag with too many values: `weir top`, the gauge, the warning and the refusal."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from subprocess import PIPE, Popen

import pytest

from harness import BINARY, SECRET, wait_until

CULPRIT = "127.0.0.9"


def fleet(hosts):
    return [f"cpu,host=h{host},core={core} v=1" for host in range(hosts) for core in range(4)]


def runaway(count):
    return [f"web\\ log,route=/{n % 20},request_id={n:x} v=1" for n in range(count)]


def limited(weir, max_series):
    token = {"name": "app", "secret": SECRET, "buckets": ["*"], "max_series": max_series}
    return weir(token=token)


@contextmanager
def watching(gateway, *options):
    """Runs `weir top` around the block. The list then holds its output."""
    output = []
    command = [BINARY, "top", "--seconds", "4", *options]
    with Popen(command, cwd=gateway.folder, stdout=PIPE, stderr=PIPE, text=True) as top:
        assert "Watching" in top.stderr.readline()
        yield output
        output.append(top.communicate()[0])
        assert top.returncode == 0


@pytest.mark.parametrize("max_series", [None, 1000], ids=["stored", "refused"])
def test_top_names_a_runaway_tag_and_its_client_first(weir, max_series):
    gateway = limited(weir, max_series)
    gateway.write(fleet(200)).expect(204)
    with watching(gateway, "--json") as output, ThreadPoolExecutor() as pool:
        pool.submit(gateway.write, runaway(6000), source=CULPRIT)
        gateway.write(fleet(200) * 9).expect(204)
        gateway.write(["dry,a=1 v=1"], headers={"Dry-Run": "true"})
    report = json.loads(output[0])

    first, second = report["tags"][:2]
    assert (first["token"], first["bucket"]) == ("app", "metrics")
    assert (first["measurement"], first["tag"], first["points"]) == ("web log", "request_id", 6000)
    assert first["distinct"] == pytest.approx(6000, rel=0.05)
    assert [client["address"] for client in first["clients"]] == [CULPRIT]
    assert (second["tag"], second["distinct"]) == ("host", pytest.approx(200, rel=0.05))
    measurements = [(row["measurement"], row["points"]) for row in report["measurements"]]
    assert measurements == [("cpu", 7200), ("web log", 6000)]
    assert report["tokens"][0]["clients"] == [
        {"address": "127.0.0.1", "count": 7200},
        {"address": CULPRIT, "count": 6000},
    ]


def test_top_prints_tables_of_what_is_stored_and_keeps_names_from_the_terminal(weir):
    gateway = weir(transform={"name": "t", "drop_tags": ["gone"], "to_bucket": "moved"})
    with watching(gateway) as output:
        gateway.write("m,gone=1,k\x1b[2J=1 v=1").expect(204)
    heading, row = (line.split() for line in output[0].splitlines()[:2])
    assert dict(zip(heading, row, strict=False)) == {
        "TAG": r"k\u{1B}[2J",
        "MEASUREMENT": "m",
        "BUCKET": "moved",
        "TOKEN": "app",
        "VALUES": "1",
        "POINTS": "1",
        "CLIENTS": "127.0.0.1",
    }
    assert "gone" not in output[0]
    gateway.admin("GET", "/top?seconds=0").expect(400)
    gateway.admin("GET", "/top?by=size").expect(400)


def test_top_finds_a_runaway_tag_after_thousands_of_names_and_ranks_by_either_measure(weir):
    gateway = weir()
    scrape = [f"metric{n},job=a,instance=b,pod=c v=1" for n in range(1000)] + ["busy,a=1 v=1"] * 900
    with (
        watching(gateway, "--json", "--by", "distinct") as by_distinct,
        watching(gateway, "--json", "--by", "points") as by_points,
    ):
        gateway.admin("GET", "/top").expect(503)
        gateway.write(scrape + runaway(500)).expect(204)
    for output, firsts in (by_distinct, ["web log", "request_id"]), (by_points, ["busy", "a"]):
        report = json.loads(output[0])
        assert [report["measurements"][0]["measurement"], report["tags"][0]["tag"]] == firsts
        assert report["truncated"] == []


def test_a_watch_ends_when_its_client_leaves(weir):
    gateway = weir()
    for _ in range(2):
        command = [BINARY, "top", "--seconds", "300"]
        with Popen(command, cwd=gateway.folder, stderr=PIPE, text=True) as top:
            assert "Watching" in top.stderr.readline()
            top.kill()
    wait_until(lambda: gateway.admin("GET", "/top?seconds=1").status == 200, "a free place")


def test_max_series_warns_at_80_percent_and_its_refusal_names_the_tag_that_grew(weir):
    gateway = limited(weir, 1000)

    def warnings():
        return [
            problem for problem in gateway.stats()["problems"] if "max_series" in problem["message"]
        ]

    gateway.write(fleet(50)).expect(204)
    gateway.write(runaway(599), source=CULPRIT).expect(204)
    assert gateway.metrics()['weir_series{token="app"}'] == 799 and warnings() == []
    gateway.write(runaway(600), source=CULPRIT).expect(204)
    [warning] = warnings()
    assert "80%" in warning["message"] and '"request_id"' in warning["detail"]
    assert CULPRIT in warning["detail"]
    health = gateway.health()
    assert health["status"] == "warn" and "request_id" not in json.dumps(health)

    gateway.write(runaway(900), source=CULPRIT).expect(400)
    message = gateway.write("cpu,host=innocent,core=0 v=1").expect(400).json()["message"]
    assert 'the tag "request_id" of the measurement "web log" grew most' in message
    assert CULPRIT not in message
    metrics = gateway.metrics()
    assert metrics['weir_series{token="app"}'] == metrics['weir_series_max{token="app"}'] == 1000
