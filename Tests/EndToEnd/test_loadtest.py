"""The load test and the benchmarks run, and their ledgers balance. Speed is not judged here."""

import json
import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, RawConnection
from harness.paths import BINARY
from loadtest.load import LedgerError
from loadtest.scenarios import SCENARIOS
from loadtest.servers import Nginx, Weir
from loadtest.workloads import MOBILE

pytestmark = pytest.mark.full


def run(module, *arguments):
    env = os.environ | {"PYTHONPATH": str(ROOT / "Tests/EndToEnd")}
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_load_test_finds_every_good_line_in_influxdb():
    assert "ok  accepted = in InfluxDB" in run("loadtest.mixed", "--seconds=1", "--influxdb")


def test_every_benchmark_runs_and_is_reported():
    (ROOT / ".build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".build") as folder:
        brief = ["--runs=1", "--seconds=0.5", "--backlog-mib=1", f"--out={folder}"]
        run("loadtest.bench", "all", *brief)
        results = json.loads(Path(folder, "results.json").read_text())
        chart = ElementTree.parse(Path(folder, "chart.svg"))

    assert [cell["median"] > 0 for cell in results.pop("table")["cells"]] == [True] * 19
    assert [name for name, part in results.items() if part["figures"]] == list(SCENARIOS)
    assert {"fleet", "telegraf", "million"} <= set(chart.getroot().itertext())


def test_a_comparison_gives_each_contender_a_ratio_to_the_first(tmp_path):
    brief = ["--rollup", "--runs=1", "--seconds=0.5", f"--out={tmp_path}"]
    rows = [row.split() for row in run("loadtest.compare", BINARY, "vmagent", *brief).splitlines()]
    rates = [float(row[0].replace(",", "")) for row in rows]

    assert [row[-1] for row in rows] == [str(BINARY), "vmagent"]
    assert [float(row[2]) for row in rows] == pytest.approx([1, rates[1] / rates[0]], abs=0.001)


def test_a_run_fails_if_weir_counts_other_than_was_acknowledged(tmp_path):
    with Weir(tmp_path) as weir:
        weir.write("APIHealth duration=1").expect(204)
        weir.settle(MOBILE, 1)
        with pytest.raises(LedgerError):
            weir.settle(MOBILE, 2)


def test_the_sink_answers_only_once_it_has_the_whole_body(tmp_path):
    with Nginx(tmp_path) as sink, RawConnection(sink.port) as connection:
        for _ in range(2):
            connection.send("POST /write HTTP/1.1\r\nHost: a\r\nContent-Length: 2000000\r\n\r\n")
            connection.send(bytes(1_999_999))
            assert select.select([connection.socket], [], [], 0.2)[0] == []
            connection.send(bytes(1)).response().expect(204)
