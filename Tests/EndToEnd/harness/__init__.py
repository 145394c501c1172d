"""Real processes on loopback, for the end-to-end tests, the benchmarks and `make run`.

It needs only the standard library. The fixtures built on it are in `../conftest.py`.
"""

from .alertmanager import Alertmanager
from .gateway import BUCKET, SECRET, Gateway, run_weir
from .influx import Database, Influx
from .paths import BINARY, CORPUS, ROOT, tool
from .process import Process, ProcessError, free_port, wait_until
from .upstream import Answer, Received, ScriptedUpstream
from .victoria import VictoriaMetrics
from .web import RawConnection, Response, request

__all__ = [
    "BINARY",
    "BUCKET",
    "CORPUS",
    "ROOT",
    "SECRET",
    "Alertmanager",
    "Answer",
    "Database",
    "Gateway",
    "Influx",
    "Process",
    "ProcessError",
    "RawConnection",
    "Received",
    "Response",
    "ScriptedUpstream",
    "VictoriaMetrics",
    "free_port",
    "request",
    "run_weir",
    "tool",
    "wait_until",
]
