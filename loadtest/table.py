"""The main benchmark: lines per CPU-second, of weir and its peer, on each workload."""

import statistics
from argparse import Namespace
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from .rig import Rig, Run
from .servers import Contender
from .workloads import SINGLE, WORKLOADS, Workload

CONTENDERS = ["vmagent", "forward", "rollup", "nginx"]


def _start(rig: Rig, contender: str, workload: Workload) -> AbstractContextManager[Contender]:
    match contender:
        case "vmagent":
            return rig.vmagent()
        case "nginx":
            return rig.nginx()
        case "rollup":
            return rig.weir(rollup=workload.rollup())
        case _:
            return rig.weir()


def measure_table(rig: Rig, options: Namespace) -> list[dict[str, Any]]:
    """One cell for each workload and contender, with its runs and their median."""
    runs: dict[tuple[str, str], list[Run]] = {
        (workload, contender): []
        for workload in options.workload or WORKLOADS
        for contender in options.contender or CONTENDERS
        # nginx does not look at a body, so its rate only means something for each request.
        if contender != "nginx" or workload == SINGLE.name
    }
    # Contenders alternate, so that a noisy minute does not fall on one of them alone.
    for number in range(1, options.runs + 1):
        for (name, contender), cell in runs.items():
            with _start(rig, contender, WORKLOADS[name]) as server:
                run = rig.measure(server, WORKLOADS[name], options.seconds or 5)
            cell.append(run)
            print(
                f"run {number}  {name:12} {contender:8}"
                f" {run.lines_per_cpu_second:10,.0f} lines/CPU-s {run.lines_per_second:10,.0f} /s"
                f"  p99 {run.p99_ms:6.1f} ms  {run.peak_memory_mib:4.0f} MiB"
                f"  drained in {run.drain_seconds:.1f} s",
                flush=True,
            )
    return [
        {
            "workload": workload,
            "contender": contender,
            "median": statistics.median(run.lines_per_cpu_second for run in cell),
            "runs": [asdict(run) for run in cell],
        }
        for (workload, contender), cell in runs.items()
    ]
