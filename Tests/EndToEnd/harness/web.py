"""HTTP from the client's side: whole requests, or bytes on a socket."""

import http.client
import json
import socket
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

TIMEOUT_SECONDS = 60

Body = str | bytes | Iterable[bytes] | None


@dataclass(frozen=True, repr=False)
class Response:
    status: int
    headers: Message  # Names are matched in any case.
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)

    def expect(self, status: int) -> Self:
        if self.status != status:
            raise AssertionError(f"expected {status}, got {self!r}")
        return self

    def __repr__(self) -> str:
        return f"<{self.status} {self.text[:1000]}>"


def request(
    method: str,
    url: str,
    body: Body = None,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
    source: str | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Response:
    """One request on a new connection, from the address `source`. An iterable goes chunked."""
    parts = urlsplit(url)
    query = "&".join(filter(None, [parts.query, urlencode(params or {})]))
    target = (parts.path or "/") + (f"?{query}" if query else "")
    options: dict[str, Any] = {"timeout": timeout, "source_address": source and (source, 0)}
    connection = (
        http.client.HTTPSConnection(parts.netloc, context=tls, **options)
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, **options)
    )
    try:
        payload = body.encode() if isinstance(body, str) else body
        try:
            connection.request(method, target, payload, dict(headers or {}))
        except (BrokenPipeError, ConnectionResetError):
            if connection.sock is None:
                raise
            # The server may have answered early, as it does to a body that is too large.
        answer = connection.getresponse()
        return Response(answer.status, answer.headers, answer.read())
    finally:
        connection.close()


class RawConnection:
    """A socket that sends exactly the bytes given, for what no HTTP library would send."""

    def __init__(self, port: int, timeout: float = TIMEOUT_SECONDS) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, data: str | bytes) -> Self:
        self.socket.sendall(data.encode() if isinstance(data, str) else data)
        return self

    def response(self, *, head_only: bool = False) -> Response:
        """The next answer, a 100 included. Its body is as long as `Content-Length` says."""
        status_line = self._incoming.readline()
        if not status_line:
            raise ConnectionError("closed without an answer")
        headers = http.client.parse_headers(self._incoming)
        length = 0 if head_only else int(headers.get("Content-Length", 0))
        return Response(int(status_line.split()[1]), headers, self._incoming.read(length))

    def read_line(self) -> bytes:
        return self._incoming.readline()

    def read_until_closed(self) -> bytes:
        """What is left to read. Times out if the server keeps the connection open."""
        rest = b""
        try:
            while chunk := self._incoming.read1():
                rest += chunk
        except ConnectionResetError:
            pass
        return rest

    def close(self) -> None:
        self._incoming.close()
        self.socket.close()
