"""An upstream that gives whatever answers a test scripts, and records what it was sent."""

import contextlib
import gzip
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from .process import free_port


@dataclass(frozen=True)
class Answer:
    status: int = 204
    body: str | bytes | Mapping[str, Any] = b""  # A dictionary is sent as JSON.
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Received:
    method: str
    path: str
    params: dict[str, str]
    headers: Message
    body: bytes  # Inflated.
    time: float  # On the monotonic clock.
    status: int | None = None  # What it was answered, once it has been.

    @property
    def bucket(self) -> str | None:
        return self.params.get("bucket", self.params.get("db"))

    @property
    def lines(self) -> list[str]:
        return [line for line in self.body.decode().split("\n") if line]


Script = Callable[[Received], Answer | int | None]


class ScriptedUpstream:
    """`script` returns an `Answer`, a bare status, or None to hang up without a word.

    It runs on the connection's thread, so it may block, and it may be replaced at any time.
    weir's requests for a list of buckets go to `catalog` instead, and are not recorded.
    """

    def __init__(self, script: Script = lambda _: 204, tls: ssl.SSLContext | None = None) -> None:
        self.script = script
        self.catalog: Script = lambda _: 404
        self.requests: list[Received] = []
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.tls = tls
        self.errors: list[Exception] = []
        self._server: _Server | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self.errors:
            raise self.errors[0]

    def start(self) -> Self:
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self) -> None:
        """Closes the port and every open connection, until the next `start`."""
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            for connection in list(self._server.connections):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self._server = None

    def upstream(self, name: str = "main", **settings: Any) -> dict[str, Any]:
        """An `[[upstream]]` that points here."""
        quick = {"flush_interval": "20ms", "max_backoff": "1s"}
        return {"name": name, "url": self.url, "api": "v1"} | quick | settings

    def lines(self, bucket: str | None = None) -> list[str]:
        """The lines of every write that was answered with a 2xx, in order of arrival."""
        return [
            line
            for received in list(self.requests)
            if "write" in received.path and 200 <= (received.status or 0) < 300
            if bucket in (None, received.bucket)
            for line in received.lines
        ]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, owner: ScriptedUpstream) -> None:
        super().__init__(("127.0.0.1", owner.port), _Handler)
        self.owner = owner
        self.connections: set[socket.socket] = set()
        if owner.tls:
            self.socket = owner.tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        except OSError:
            pass  # weir was killed, gave up waiting, or did not trust the certificate.
        except Exception as error:
            self.server.owner.errors.append(error)
        finally:
            self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        params = dict(parse_qsl(url.query, keep_blank_values=True))
        body = self._read_body()
        received = Received(self.command, url.path, params, self.headers, body, time.monotonic())
        if self.headers["User-Agent"] == "weir-catalog":
            answer = self.server.owner.catalog(received)
        else:
            self.server.owner.requests.append(received)
            answer = self.server.owner.script(received)
        if answer is None:
            self.close_connection = True
            return
        answer = Answer(answer) if isinstance(answer, int) else answer
        received.status = answer.status
        self._send(answer)

    do_GET = do_POST

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline().strip() or b"0", 16):
                body += self._read_exactly(size + 2)[:-2]
            self._read_exactly(2)
        else:
            body = self._read_exactly(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _read_exactly(self, count: int) -> bytes:
        data = self.rfile.read(count)
        if len(data) < count:
            raise ConnectionError("the request was cut short")
        return data

    def _send(self, answer: Answer) -> None:
        headers, body = dict(answer.headers), answer.body
        if isinstance(body, Mapping):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        payload = body.encode() if isinstance(body, str) else body
        if answer.status != 204:
            headers["Content-Length"] = str(len(payload))
        self.send_response(answer.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, format: str, *args: Any) -> None:
        pass
