"""An app that uses WeirClient, in a process that a test can steer and kill."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from .paths import ROOT

Field = tuple[str, str]  # A type and a text, as in ("unsigned", "3").


def client_program(name: str) -> Path:
    """`WeirClientDriver` or `WeirClientExample`, as `swift test` leaves them."""
    path = Path(os.environ.get("WEIR_CLIENT_BIN", ROOT / ".build/debug")).absolute() / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; `swift build --product {name}` makes it")
    return path


class App:
    """`flags` are those of Tests/ClientDriver. Leaving the `with` block is a `kill -9`."""

    def __init__(self, url: str, secret: str, bucket: str, queue: Path, *flags: str) -> None:
        self.diagnostics: list[dict[str, Any]] = []
        command = [str(client_program("WeirClientDriver")), url, secret, bucket, str(queue), *flags]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.communicate()

    def record(
        self,
        measurement: str,
        tags: Mapping[str, str],
        fields: Mapping[str, Field],
        time: float | None = None,
    ) -> None:
        point = {"measurement": measurement, "tags": tags, "fields": fields, "time": time}
        self._send(json.dumps(point))

    def measure(self, url: str) -> None:
        """A GET through `data(for:)`, with a timeout of two seconds."""
        self._send(url)

    def flush(self) -> bool:
        """Whether all was sent. `diagnostics` is then up to date."""
        self._send("flush")
        assert self._child.stdout is not None
        for line in self._child.stdout:
            event = json.loads(line)
            if event["kind"] == "flushed":
                return bool(event["isSent"])
            self.diagnostics.append(event)
        raise AssertionError(f"the app ended with {self._child.wait()}")

    def heard(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.diagnostics if event["kind"] == kind]

    def _send(self, line: str) -> None:
        assert self._child.stdin is not None
        self._child.stdin.write(line.encode() + b"\n")
        self._child.stdin.flush()
