"""Compares builds of weir closely enough to see a change of two percent.

All run at once on the contender's core, and take turns of a tenth of a second. So whatever slows
the machine slows each alike, which the benchmark's turns of five seconds cannot promise.
"""

import argparse
import itertools
import os
import signal
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import TypeVar

from harness import ROOT

from .rig import Rig, Run
from .servers import Contender
from .workloads import WORKLOADS, Workload

TURN_SECONDS = 0.1

Server = TypeVar("Server", bound=Contender)
Result = TypeVar("Result")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make compare ARGS=", description=__doc__)
    add = parser.add_argument
    add("builds", nargs="+", metavar="BINARY", help="or `vmagent`; the first is the baseline")
    add("--workload", choices=WORKLOADS, default="mobile")
    add("--rollup", action="store_true", help="instead of forwarding")
    add("--runs", type=int, default=3, help="for each median (3)")
    add("--seconds", type=float, default=4, help="of load on each build in each run (4)")
    add("--seed", type=int, default=1, help="of the request bodies (1)")
    add("--out", type=Path, default=ROOT / ".build/bench", help="for the spools")
    return parser.parse_args()


def start(rig: Rig, build: str, options: argparse.Namespace) -> AbstractContextManager[Contender]:
    if build == "vmagent":
        return rig.vmagent()
    rules = [WORKLOADS[options.workload].rollup()] if options.rollup else []
    return rig.weir(binary=Path(build).absolute(), rollup=rules)


def in_turns(servers: Sequence[Server], measure: Callable[[Server], Result]) -> list[Result]:
    """Measures all at once, while only one at a time may run."""
    with ThreadPoolExecutor(len(servers)) as pool:
        runs = [pool.submit(measure, server) for server in servers]
        try:
            for server in servers:
                os.kill(server.pid, signal.SIGSTOP)
            for server in itertools.cycle(servers):
                os.kill(server.pid, signal.SIGCONT)
                if not wait(runs, TURN_SECONDS).not_done:
                    break
                os.kill(server.pid, signal.SIGSTOP)
        finally:
            for server in servers:
                os.kill(server.pid, signal.SIGCONT)
        return [run.result() for run in runs]


def measure_in_turns(
    rig: Rig, servers: Sequence[Contender], workload: Workload, seconds: float, **options: object
) -> list[Run]:
    seconds *= len(servers)
    return in_turns(servers, lambda server: rig.measure(server, workload, seconds, **options))


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    WORKLOADS[options.workload].prepare(options.seed)  # So that all loads start together.
    rates: list[list[float]] = []
    with (
        tempfile.TemporaryDirectory(dir=options.out) as folder,
        closing(Rig(Path(folder), options.seed)) as rig,
    ):
        for _ in range(options.runs):
            with ExitStack() as stack:
                servers = [stack.enter_context(start(rig, b, options)) for b in options.builds]
                runs = measure_in_turns(rig, servers, WORKLOADS[options.workload], options.seconds)
            rates.append([run.lines_per_cpu_second for run in runs])
    for column, build in enumerate(options.builds):
        ratios = [row[column] / row[0] for row in rates]
        rate = statistics.median(row[column] for row in rates)
        each = " ".join(f"{ratio:.3f}" for ratio in ratios)
        print(f"{rate:10,.0f} lines/CPU-s  {statistics.median(ratios):.3f} ({each})  {build}")


if __name__ == "__main__":
    main()
