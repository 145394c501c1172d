"""A real InfluxDB 1.x on loopback."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .gateway import BUCKET
from .paths import tool
from .process import Process, RestartableServer, free_port
from .web import Response, request

Row = dict[str, Any]

_CONFIG = """\
reporting-enabled = false
bind-address = "127.0.0.1:{backup_port}"
[meta]
dir = "meta"
[data]
dir = "data"
wal-dir = "wal"
query-log-enabled = false
[monitor]
store-enabled = false
[continuous_queries]
enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
"""


def quoted(identifier: str) -> str:
    """A name as InfluxQL wants it."""
    escaped = identifier.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


class Influx(RestartableServer):
    """`env` overrides settings, as in `{"INFLUXDB_DATA_MAX_VALUES_PER_TAG": "10"}`."""

    def __init__(self, folder: Path, env: dict[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.env = env
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._numbers = itertools.count(1)

    def start(self) -> Self:
        assert self.process is None, "already running"
        config = self.folder / "influxdb.conf"
        config.write_text(_CONFIG.format(port=self.port, backup_port=free_port()))
        command = [tool("influxd"), "run", "-config", str(config)]
        process = Process(command, self.folder / "influxd.log", self.env)
        process.wait_until_ready(lambda: request("GET", f"{self.url}/ping").status == 204)
        self.process = process
        return self

    def query(self, statement: str, database: str = "") -> list[Row]:
        """Every row of every series, with its `GROUP BY` tags, and `time` in nanoseconds."""
        params = {"q": statement, "db": database, "epoch": "ns"}
        answer = request("POST", f"{self.url}/query", params=params).expect(200).json()
        rows = []
        for result in answer["results"]:
            assert "error" not in result, f"{statement}: {result['error']}"
            for series in result.get("series", []):
                for values in series.get("values", []):
                    columns = dict(zip(series["columns"], values, strict=True))
                    rows.append(series.get("tags", {}) | columns)
        return rows

    def database(self, name: str | None = None, *, create: bool = True) -> "Database":
        database = Database(self, name or f"db{next(self._numbers)}")
        if create:
            self.query(f"CREATE DATABASE {quoted(database.name)}")
        return database


@dataclass(frozen=True)
class Database:
    server: Influx
    name: str

    def upstream(self, name: str = "main", **settings: Any) -> dict[str, Any]:
        """An `[[upstream]]` that sends the default bucket here."""
        return {
            "name": name,
            "url": self.server.url,
            "api": "v1",
            "bucket_map": {BUCKET: self.name},
            "flush_interval": "20ms",
            "max_backoff": "1s",
        } | settings

    def write(self, lines: str | bytes | Sequence[str], **params: object) -> Response:
        """A direct write, past weir."""
        body = lines if isinstance(lines, str | bytes) else "\n".join(lines)
        return request("POST", f"{self.server.url}/write", body, params={"db": self.name, **params})

    def query(self, statement: str) -> list[Row]:
        return self.server.query(statement, self.name)

    def points(self, measurement: str) -> list[Row]:
        """Each point's time, tags and fields, without those it lacks, oldest first."""
        rows = self.query(f"SELECT * FROM {quoted(measurement)}")
        return [{key: value for key, value in row.items() if value is not None} for row in rows]

    def count(self, measurement: str, field: str) -> int:
        rows = self.query(f"SELECT count({quoted(field)}) FROM {quoted(measurement)}")
        return int(rows[0]["count"]) if rows else 0

    def measurements(self) -> list[str]:
        return [row["name"] for row in self.query("SHOW MEASUREMENTS")]

    def field_types(self, measurement: str) -> dict[str, str]:
        rows = self.query(f"SHOW FIELD KEYS FROM {quoted(measurement)}")
        return {row["fieldKey"]: row["fieldType"] for row in rows}

    def contents(self) -> dict[str, tuple[dict[str, str], list[Row]]]:
        """Each measurement's field types and points, in an order fit to compare two databases."""
        return {
            name: (self.field_types(name), self.query(f"SELECT * FROM {quoted(name)} GROUP BY *"))
            for name in self.measurements()
        }

    def drop(self) -> None:
        self.server.query(f"DROP DATABASE {quoted(self.name)}")
