"""The method: a contender on one core, wrk and the sink on another, and what a run yields."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import tool

from . import usage
from .load import require_equal, run_wrk
from .servers import Contender, Nginx, Vmagent, Weir
from .workloads import Workload


@dataclass(frozen=True)
class Sent:
    """What wrk had acknowledged."""

    lines: int
    text_bytes: float
    seconds: float
    p50_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Run:
    lines: int
    cpu_seconds: float  # From the first request until everything is delivered.
    lines_per_cpu_second: float
    lines_per_second: float  # While wrk sent.
    drain_seconds: float
    p50_ms: float
    p99_ms: float
    peak_memory_mib: float


class Rig:
    def __init__(self, folder: Path, seed: int, profile: Path | None = None) -> None:
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2:
            raise SystemExit("the benchmark needs two cores")
        # The last two, since core 0 takes more interrupts, and neighbours seldom share a core.
        self._on_own_core = ["taskset", "--cpu-list", str(cores[-1])]
        os.sched_setaffinity(0, {cores[-2]})  # wrk and the sink inherit this.
        self._folder = folder
        self._seed = seed
        self._profile = profile
        self.sink = Nginx(folder / "sink")

    def close(self) -> None:
        self.sink.kill()

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            yield Path(folder) / "contender"

    @contextmanager
    def weir(self, **sections: Any) -> Iterator[Weir]:
        sections = {"server": {"threads": 1}, "upstream": self.sink.upstream()} | sections
        with self._scratch() as folder, Weir(folder, wrapper=self._on_own_core, **sections) as weir:
            yield weir

    @contextmanager
    def hub(self) -> Iterator[Weir]:
        """A weir that shares the sink's core, for a contender to deliver to."""
        sections: dict[str, Any] = {"server": {"threads": 1}, "upstream": self.sink.upstream()}
        with self._scratch() as folder, Weir(folder, **sections) as hub:
            yield hub

    @contextmanager
    def vmagent(self) -> Iterator[Vmagent]:
        with self._scratch() as folder, Vmagent(folder, self.sink.url, self._on_own_core) as agent:
            yield agent

    @contextmanager
    def nginx(self) -> Iterator[Nginx]:
        with self._scratch() as folder, Nginx(folder, self._on_own_core, as_sink=False) as nginx:
            yield nginx

    def send(
        self,
        server: Contender,
        workload: Workload,
        seconds: float,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Sent:
        """Every request must get its 204. `options` are those of `replay.lua` and its driver."""
        bodies = self._folder / f"bodies-{server.pid}"
        line_bytes = workload.write_bodies(bodies, self._seed)
        counts = run_wrk(
            "replay.lua",
            server.url,
            precision="ms",
            connections=workload.connections,
            seconds=seconds,
            route=workload.route,
            headers={**(headers or {}), **workload.headers},
            bodies=bodies,
            **options,
        )
        bodies.unlink()
        statuses = {key: count for key, count in counts.items() if key.startswith("status_")}
        require_equal(f"204s among {statuses}", counts["status_204"], counts["sent"])
        lines = int(counts["status_204"]) * workload.lines_per_request
        return Sent(
            lines, lines * line_bytes, counts["seconds"], counts["p50_ms"], counts["p99_ms"]
        )

    def measure(self, server: Contender, workload: Workload, seconds: float, **options: Any) -> Run:
        """Loads a fresh server, waits for it to deliver, and checks its ledger."""
        workload.prepare(self._seed)
        with self._profiling(server.pid):
            cpu_before = usage.cpu_seconds(server.pid)
            sent = self.send(server, workload, seconds, **options)
            sent_at = time.monotonic()
            server.settle(workload, sent.lines)
            cpu_seconds = usage.cpu_seconds(server.pid) - cpu_before
            drain_seconds = time.monotonic() - sent_at
        return Run(
            lines=sent.lines,
            cpu_seconds=cpu_seconds,
            lines_per_cpu_second=sent.lines / cpu_seconds,
            lines_per_second=sent.lines / sent.seconds,
            drain_seconds=drain_seconds,
            p50_ms=sent.p50_ms,
            p99_ms=sent.p99_ms,
            peak_memory_mib=usage.peak_memory_mib(server.pid),
        )

    @contextmanager
    def _profiling(self, pid: int) -> Iterator[None]:
        if self._profile is None:
            yield
            return
        command = [tool("perf"), "record", "--quiet", "-g", "-e", "cpu-clock", "-p", str(pid)]
        with subprocess.Popen([*command, "-o", self._profile]) as perf:
            try:
                yield
            finally:
                perf.send_signal(signal.SIGINT)
