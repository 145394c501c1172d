"""Data folders that earlier versions wrote must open whole. Never change one; add another.

To add one for a new format, run this file with the name of the folder to make.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

from harness import Answer, Gateway, ScriptedUpstream, wait_until
from stored import killed_under_load as killed

FOLDERS = Path(__file__).parent / "stored"
# So long that the window is remembered whenever the test runs.
RULE = {
    "measurement": "api",
    "window": "1m",
    "by": ["host"],
    "stats": ["count", "sum", "first", "stddev", "p50"],
    "histogram": [2],
    "grace": "1h",
    "revise_for": "36500d",
}


def write_folder(destination):
    """Leaves a backlog, held lines, a dead letter, rows, a key, open windows and unread points."""

    def script(received):
        if received.bucket == "held":
            return Answer(404, {"error": "database not found"})
        return Answer(400, {"error": "unable to parse"}) if b"dead" in received.body else 204

    with ScriptedUpstream(script) as upstream:
        gateway = Gateway(destination / "run", upstream=upstream.upstream(), rollup=RULE).start()
        gateway.write("dead v=1 1").expect(204)
        wait_until(lambda: gateway.ledger()["dead_lettered"])
        gateway.write(['note text="a\nb" 1', "note n=2u 2"], "held").expect(204)
        wait_until(lambda: list(gateway.data.glob("upstreams/main/points-*/*")))
        upstream.script = lambda _: 503
        gateway.write("api,host=a v=1 1", headers={"Idempotency-Key": "first"}).expect(204)
        gateway.flush()
        gateway.write(["api,host=a v=3 2", "api,host=b v=5 3"]).expect(204)
        gateway.restart()
        gateway.write("api,host=b v=5 4").expect(204)
        gateway.kill()
    shutil.copytree(gateway.data, destination, dirs_exist_ok=True)
    shutil.rmtree(gateway.folder)


@pytest.mark.parametrize(
    "folder", sorted(FOLDERS.glob("version-*")), ids=lambda folder: folder.name
)
def test_a_stored_folder_opens_and_drains(weir, scripted, folder):
    upstream = scripted()
    gateway = weir(
        start=False, upstream=upstream.upstream(api="v2", org="o", token="t0ken"), rollup=RULE
    )
    shutil.copytree(folder, gateway.data)
    assert gateway.run("spool", "verify").returncode == 0
    gateway.start()
    gateway.write("api,host=a v=2 5").expect(204)
    stats = gateway.wait_until_delivered()

    assert upstream.lines("held") == ['note text="a', 'b" 1', "note n=2u 2"]
    lines = upstream.lines("metrics")
    assert [line for line in lines if line.startswith("api,")] == [
        "api,host=a v=1 1",
        "api,host=a v=3 2",
        "api,host=b v=5 3",
        "api,host=b v=5 4",
        "api,host=a v=2 5",
    ]
    rows = [line.split() for line in lines if line.startswith("api_1m")]
    assert "v_count=1i" in rows[0][1]
    newest = {key: dict(field.split("=") for field in fields.split(",")) for key, fields, _ in rows}
    assert {
        key: {name: float(value.rstrip("i")) for name, value in fields.items()}
        for key, fields in newest.items()
    } == {
        "api_1m,host=a": pytest.approx(
            {"v_count": 3, "v_sum": 6, "v_first": 1, "v_stddev": 1, "v_p50": 2, "v_le_2": 2},
            rel=0.01,
        ),
        "api_1m,host=b": pytest.approx(
            {"v_count": 2, "v_sum": 10, "v_first": 5, "v_stddev": 0, "v_p50": 5, "v_le_2": 0},
            rel=0.01,
        ),
    }
    ledger = stats["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"], ledger["dropped"]) == (
        7 + len(rows),
        1,
        0,
    )
    assert stats["spool"]["corrupt_records"] == 0
    (letter,) = json.loads(gateway.run("dead", "ls", "--json").stdout)["letters"]
    assert (letter["id"], letter["reason"]) == ("main-1", "unable to parse")
    assert "dead v=1 1" in gateway.run("dead", "cat").stdout


def values(line):
    pairs = (field.split("=") for field in line.split()[1].split(","))
    return {name: float(value.rstrip("i")) for name, value in pairs}


def expected_rows(lines):
    """What the rule of `killed_under_load` makes of lines that are in the order of their times."""
    rows = {}
    for host in ("h0", "h1"):
        points = [values(line) for line in lines if f",host={host}" in line]
        row = {}
        for field in ("a", "b"):
            each = [point[field] for point in points]
            stats = {"count": len(each), "sum": sum(each), "min": min(each), "max": max(each)}
            stats |= {"first": each[0], "last": each[-1]}
            row |= {f"{field}_{stat}": value for stat, value in stats.items()}
        rows[f"sensor_1m,host={host}", "0"] = pytest.approx(row, rel=1e-13, abs=0)
    return rows


def newest_rows(lines):
    return {(line.split()[0], line.split()[2]): values(line) for line in lines}


@pytest.mark.parametrize("api", ["v2", "file"])
def test_a_folder_left_by_kill_9_drains_and_its_windows_take_corrections(weir, scripted, api):
    """InfluxDB is sent the stored deflate blocks as they are. For a file, weir inflates them."""
    upstream = scripted()
    http = {"upstream": upstream.upstream(api="v2", org="o", token="t0ken")}
    gateway = weir(start=False, rollup=killed.RULE, **(http if api == "v2" else {}))
    delivered = upstream.lines if api == "v2" else gateway.lines
    shutil.unpack_archive(FOLDERS / "killed_under_load.tar.xz", gateway.data)
    killed.check_folder(gateway.data)
    assert gateway.run("spool", "verify").returncode == 0
    gateway.start().wait_until_delivered()

    raw = killed.WARM_UP * killed.WARM_UP_REPEATS + killed.NUMBERS * killed.NUMBERS_REPEATS
    assert delivered("metrics") == [*raw, killed.KEYED]
    assert delivered("held") == "\n".join(killed.HELD).split("\n")
    rows = delivered("summaries")
    assert newest_rows(rows[:2]) == expected_rows(killed.FLUSHED)
    assert newest_rows(rows[2:]) == expected_rows(killed.FLUSHED + killed.UNREAD)

    late = ["sensor,host=h0 a=9,b=-9 55000000000", "sensor,host=h1 a=8,b=-8 56000000000"]
    gateway.write(late, "summaries").expect(204)
    stats = gateway.wait_until_delivered()
    corrections = delivered("summaries")[len(rows) :]
    assert newest_rows(corrections) == expected_rows(killed.FLUSHED + killed.UNREAD + late)

    ledger = stats["upstreams"]["main"]
    assert ledger["delivered"] == len([*raw, killed.KEYED, *killed.HELD, *rows, *corrections])
    assert (ledger["dead_lettered"], ledger["dropped"]) == (1, 0)
    # The stored keys expire after a day, so all that holds on any date is that they load undamaged.
    assert stats["spool"]["corrupt_records"] == 0
    assert killed.DEAD in gateway.run("dead", "cat").stdout


if __name__ == "__main__":
    write_folder(FOLDERS / sys.argv[1])
