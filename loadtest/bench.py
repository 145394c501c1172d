"""Measures weir, and writes results.json, results.md and chart.svg."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness import ROOT, run_weir

from . import report
from .load import LedgerError
from .rig import Rig
from .scenarios import SCENARIOS
from .table import CONTENDERS, measure_table
from .workloads import WORKLOADS

SUMMARIES = {
    "table": "lines per CPU-second, against vmagent (the default)",
    **{name: scenario.__doc__ for name, scenario in SCENARIOS.items()},
    "all": "all of the above",
    "report": "measures nothing, and writes the tables and chart again from results.json",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        description=__doc__,
        epilog="scenarios:\n" + "\n".join(f"  {name:11}{text}" for name, text in SUMMARIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", default=["table"])
    add("--workload", action="append", choices=WORKLOADS, help="only this row of the table")
    add("--contender", action="append", choices=CONTENDERS, help="only this column")
    add("--runs", type=int, default=3, help="for each median (3)")
    add("--seconds", type=float, help="of load in each run (5 in the table)")
    add("--seed", type=int, default=1, help="of the request bodies (1)")
    add("--backlog-mib", type=int, default=2048, help="on disk, in the backlog scenario (2048)")
    add("--profile", type=Path, metavar="FILE", help="record the last run with perf")
    add("--out", type=Path, default=ROOT / ".build/bench", help="for results and spools")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SUMMARIES):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if "all" in options.scenarios:
        options.scenarios = ["table", *SCENARIOS]
    options.out = options.out.absolute()
    return options


def describe_setting(folder: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    command = ["findmnt", "--noheadings", "--output", "FSTYPE", "--target", str(folder)]
    filesystem = subprocess.check_output(command, text=True).split()[-1]
    if filesystem == "tmpfs":
        sys.exit(f"{folder} is in memory, where a sync costs nothing; choose another --out")
    return (
        f"{run_weir('--version').stdout.strip()} on {os.cpu_count()} cores of"
        f" {model[1] if model else platform.machine()}, Linux {platform.release()}, {filesystem}"
    )


def measure(rig: Rig, name: str, options: argparse.Namespace) -> dict[str, Any]:
    print(f"{name}: {SUMMARIES[name]}", flush=True)
    if name == "table":
        return {"cells": measure_table(rig, options)}
    return {"figures": [asdict(figure) for figure in SCENARIOS[name](rig, options)]}


def save(results: report.Results, folder: Path) -> None:
    (folder / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    (folder / "results.md").write_text(report.markdown(results))
    if chart := report.chart(results):
        (folder / "chart.svg").write_text(chart)
    else:
        (folder / "chart.svg").unlink(missing_ok=True)


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    # Scenarios may be run one at a time: each replaces only its own part of the results.
    earlier = options.out / "results.json"
    results = json.loads(earlier.read_text()) if earlier.exists() else {}
    if names := [name for name in options.scenarios if name != "report"]:
        about = {"setting": describe_setting(options.out), "arguments": sys.argv[1:]}
        with (
            tempfile.TemporaryDirectory(dir=options.out) as folder,
            closing(Rig(Path(folder), options.seed, options.profile)) as rig,
        ):
            for name in names:
                about["time"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
                try:
                    results[name] = about | measure(rig, name, options)
                except LedgerError as error:
                    sys.exit(f"{name} failed its ledger check: {error}")
                save(results, options.out)
    else:
        save(results, options.out)
    print(f"\n{report.markdown({name: results[name] for name in names or results})}")
    print(f"Saved in {options.out}")


if __name__ == "__main__":
    main()
