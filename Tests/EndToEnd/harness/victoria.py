"""A real VictoriaMetrics on loopback."""

import json
from pathlib import Path
from typing import Any, Self

from .paths import tool
from .process import Process, RestartableServer, free_port
from .web import request


class VictoriaMetrics(RestartableServer):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def start(self, *flags: str) -> Self:
        command = [tool("victoria-metrics"), f"-httpListenAddr={self.address}", *flags]
        process = Process([*command, "-storageDataPath=data"], self.folder / "victoria-metrics.log")
        process.wait_until_ready(lambda: request("GET", f"{self.url}/health").status == 200)
        self.process = process
        return self

    def upstream(self, name: str = "main", **settings: Any) -> dict[str, Any]:
        """An `[[upstream]]` that points here."""
        quick = {"flush_interval": "20ms", "max_backoff": "200ms"}
        return {"name": name, "url": self.url, "api": "v1"} | quick | settings

    def values(self, metric: str) -> list[float]:
        """The values of every series of a metric, sorted. New ones may take a second to show."""
        request("GET", f"{self.url}/internal/force_flush").expect(200)
        export = request("GET", f"{self.url}/api/v1/export", params={"match[]": metric}).expect(200)
        series = map(json.loads, export.text.splitlines())
        return sorted(value for one in series for value in one["values"])
