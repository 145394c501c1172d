"""A real Alertmanager on loopback, which passes its alerts on to a webhook."""

import json
from pathlib import Path
from typing import Any, Self

from .paths import tool
from .process import Process, RestartableServer, free_port
from .web import request


class Alertmanager(RestartableServer):
    def __init__(self, folder: Path, webhook: str) -> None:
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        route = {"receiver": "hook", "group_wait": "0s", "group_interval": "200ms"}
        receiver = {"name": "hook", "webhook_configs": [{"url": webhook}]}
        config = {"route": route, "receivers": [receiver]}
        (folder / "alertmanager.yml").write_text(json.dumps(config))

    def start(self) -> Self:
        flags = ["--config.file=alertmanager.yml", "--cluster.listen-address="]
        command = [tool("prometheus-alertmanager"), *flags, f"--web.listen-address={self.address}"]
        process = Process([*command, "--storage.path=data"], self.folder / "alertmanager.log")
        process.wait_until_ready(lambda: request("GET", f"{self.url}/-/ready").status == 200)
        self.process = process
        return self

    def alerts(self) -> Any:
        """Those that it holds as firing."""
        return request("GET", f"{self.url}/api/v2/alerts").expect(200).json()
