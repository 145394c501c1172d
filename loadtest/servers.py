"""The servers that a benchmark loads, behind one interface."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from harness import Gateway, Process, free_port, request, tool, wait_until
from harness.process import is_listening

from .load import LedgerError, require_equal
from .workloads import Workload

DRAIN_SECONDS = 600


class Contender(Protocol):
    @property
    def pid(self) -> int: ...

    @property
    def url(self) -> str: ...

    def settle(self, workload: Workload, lines: int) -> None:
        """Waits until all is delivered, and checks its counts against the lines acknowledged."""


class Weir(Gateway):
    def settle(self, workload: Workload, lines: int) -> None:
        stats = self.wait_until_delivered(timeout=DRAIN_SECONDS)
        token, ledger = stats["tokens"]["app"], stats["upstreams"]["main"]
        require_equal("lines accepted", token["accepted"], lines)
        require_equal("lines not yet rolled up", stats["rollup_backlog"], 0)
        require_equal("lines lost", ledger["dropped"] + ledger["dead_lettered"], 0)
        if "alert" in self.config:
            wait_until(lambda: self.metrics()["weir_alerts_backlog_points"] == 0, "the alerts")
            metrics = self.metrics()
            require_equal(
                "lines that alerts skipped", metrics["weir_alerts_skipped_points_total"], 0
            )
            if not all(n for name, n in metrics.items() if name.startswith("weir_alert_groups")):
                raise LedgerError("an alert saw no points")
        rules = self.config.get("rollup", [])
        rows = ledger["delivered"] - (lines if all(rule["keep_raw"] for rule in rules) else 0)
        if not rules:
            require_equal("lines delivered", ledger["delivered"], lines)
        elif not 0 < rows <= lines:
            raise LedgerError(f"{lines:,} lines gave {rows:,} rollup rows")


class Vmagent(Process):
    """The peer, on its defaults."""

    def __init__(self, folder: Path, sink_url: str, wrapper: Sequence[str] = ()) -> None:
        folder.mkdir(parents=True)
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        flags = [f"-httpListenAddr={address}", f"-remoteWrite.url={sink_url}/api/v1/write"]
        super().__init__([*wrapper, tool("vmagent"), *flags], folder / "vmagent.log")
        self.wait_until_ready(lambda: request("GET", f"{self.url}/health").status == 200)

    def settle(self, workload: Workload, lines: int) -> None:
        samples = round(lines * workload.fields)  # It counts each field as a row.

        def metrics_once_sent() -> dict[str, float] | None:
            time.sleep(0.2)  # Answering costs it CPU, so ask seldom.
            metrics = self._metrics()
            queued = metrics["remotewrite_block_size_rows_sum"] >= samples
            blocks = metrics["remotewrite_block_size_rows_count"]
            return (
                metrics if queued and metrics["remotewrite_blocks_sent_total"] == blocks else None
            )

        metrics = wait_until(metrics_once_sent, "vmagent to deliver", DRAIN_SECONDS)
        require_equal("samples forwarded", metrics["remotewrite_block_size_rows_sum"], samples)

    def _metrics(self) -> dict[str, float]:
        """Its own metrics, each summed over its labels."""
        sums = {"remotewrite_block_size_rows_sum": 0.0, "remotewrite_block_size_rows_count": 0.0}
        for line in request("GET", f"{self.url}/metrics").text.splitlines():
            if line.startswith("vmagent_"):
                series, value = line.removeprefix("vmagent_").rsplit(" ", 1)
                name = series.partition("{")[0]
                sums[name] = sums.get(name, 0) + float(value)
        return sums


_NGINX_CONFIG = """\
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_max_body_size 0;
    client_body_buffer_size 16m;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port};
        location / {{ {action} }}
        location /some-missing {{
            if ($arg_db ~ ^missing) {{ return 404 '{{"error":"database not found"}}'; }}
            {action}
        }}
        location /answer {{ return 204; }}
    }}
}}
"""


class Nginx(Process):
    """Answers 204 and keeps nothing: the sink of every contender, and the ceiling."""

    def __init__(self, folder: Path, wrapper: Sequence[str] = (), *, as_sink: bool = True) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.port = port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        # A bare `return` answers before the body has come. `mirror` has it read whole first;
        # then `empty_gif` refuses the POST, and that refusal becomes the 204.
        read_then_answer = "mirror /answer; empty_gif; error_page 405 = /answer;"
        action = read_then_answer if as_sink else "return 204;"
        (folder / "nginx.conf").write_text(_NGINX_CONFIG.format(port=port, action=action))
        command = [*wrapper, tool("nginx"), "-e", "stderr", "-p", str(folder), "-c", "nginx.conf"]
        super().__init__(command, folder / "nginx.log")
        self.wait_until_ready(lambda: is_listening(port))

    def upstream(self) -> dict[str, Any]:
        return {"name": "main", "api": "v1", "url": self.url}

    def settle(self, workload: Workload, lines: int) -> None:
        """It has nothing to deliver."""
