"""Data folders that earlier versions wrote must open whole. Never change one; add another.

To add one for a new format, run this file with the name of the folder to make.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

from harness import Answer, Gateway, ScriptedUpstream, wait_until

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


@pytest.mark.parametrize("folder", sorted(FOLDERS.iterdir()), ids=lambda folder: folder.name)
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


if __name__ == "__main__":
    write_folder(FOLDERS / sys.argv[1])
