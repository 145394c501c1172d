"""`pass_through`: queries reach InfluxDB with the client's credentials, and cost writes nothing."""

import base64
import http.client
import os
import re
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import SECRET, Answer, Influx, free_port, request, wait_until

PASSWORDS = {name: f"password-of-the-{name}" for name in ("admin", "reader", "writer")}
TOKEN = {"name": "app", "secret": SECRET, "buckets": ["*"], "pass_through": "main"}
OTHER = {"name": "other", "secret": "secret-of-the-other", "buckets": ["*"], "pass_through": "main"}
AUTHORIZED = {"Authorization": f"Token {SECRET}"}
MIB = 1 << 20


def query(server, user, statement, method="POST"):
    basic = base64.b64encode(f"{user}:{PASSWORDS[user]}".encode()).decode()
    headers = {"Authorization": f"Basic {basic}"}
    params = {"q": statement, "db": "home", "epoch": "ns"}
    return request(method, f"{server.url}/query", params=params, headers=headers)


def values(answer):
    return answer.expect(200).json()["results"][0]["series"][0]["values"]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with Influx(
        tmp_path_factory.mktemp("influx"), {"INFLUXDB_HTTP_AUTH_ENABLED": "true"}
    ) as server:
        server.query(f"CREATE USER admin WITH PASSWORD '{PASSWORDS['admin']}' WITH ALL PRIVILEGES")
        setup = (
            f"CREATE DATABASE home; CREATE USER reader WITH PASSWORD '{PASSWORDS['reader']}';"
            "GRANT READ ON home TO reader"
        )
        query(server, "admin", setup).expect(200)
        yield server


@pytest.fixture(scope="module")
def front(module_weir, secured):
    """A gateway that itself has the admin's credentials, and one point stored."""
    credentials = {"username": "admin", "password": PASSWORDS["admin"]}
    gateway = module_weir(
        token=[
            {"name": name, "secret": secret, "buckets": [] if name == "reader" else ["*"]}
            | ({} if name == "writer" else {"pass_through": "main"})
            for name, secret in PASSWORDS.items()
        ]
        + [TOKEN, {"name": "guest", "anonymous": True, "buckets": ["public"]}],
        upstream={"name": "main", "api": "v1", "url": secured.url, **credentials},
    )
    gateway.write("air v=21.5 5", "home", secret=PASSWORDS["writer"]).expect(204)
    gateway.wait_until_delivered()
    return gateway


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("SELECT v FROM air", 200),
        ("SELEKT", 400),
        ("DROP DATABASE home", 403),
        ("DROP MEASUREMENT air", 403),
        ("SELECT v INTO copy FROM air", 403),
        ("SHOW USERS", 403),
    ],
)
def test_a_read_only_user_gets_what_influxdb_gives(front, secured, statement, status):
    through, direct = (query(server, "reader", statement) for server in (front, secured))
    assert (through.status, through.body) == (status, direct.body)
    assert through.headers["X-Influxdb-Version"] == direct.headers["X-Influxdb-Version"]
    assert values(query(secured, "admin", "SELECT v FROM air")) == [[5, 21.5]]


def test_a_token_with_no_buckets_cannot_write(front):
    front.write("air v=0 5", "home", secret=PASSWORDS["reader"]).expect(403)


def test_no_one_else_can_read(front):
    assert "pass_through" in query(front, "writer", "SELECT v FROM air").expect(400).text
    select = "/query?db=home&q=SELECT+v+FROM+air"
    assert "pass_through" in front.request("GET", select).expect(400).text
    # weir knows this secret and InfluxDB does not, so weir's own would be the only way in.
    front.request("GET", f"{select}&u=admin&p={SECRET}").expect(401)
    front.request("GET", select, headers=AUTHORIZED).expect(401)
    assert values(front.request("GET", "/query?q=SHOW+DATABASES")) == [["public"]]


def test_micrometer_gets_its_retention_policy(front, secured):
    statement = 'CREATE DATABASE "app" WITH DURATION 7d REPLICATION 1 NAME week'
    query(front, "admin", statement).expect(200)
    policies = values(query(secured, "admin", "SHOW RETENTION POLICIES ON app"))
    assert policies == [["week", "168h0m0s", "24h0m0s", 1, True]]


def test_an_upstream_without_authentication_is_warned_of(weir, db, front):
    warning = "asks for no credentials"
    gateway = weir(token=TOKEN, upstream=db.upstream())
    assert warning in gateway.run("check", "--connect").stderr
    wait_until(lambda: warning in gateway.log, "the warning")
    assert warning not in front.run("check", "--connect").stderr + front.log


@pytest.mark.parametrize(
    ("token", "problem"),
    [
        (TOKEN | {"anonymous": True}, "an anonymous token cannot have pass_through"),
        (TOKEN | {"pass_through": "mian"}, "no upstream has that name"),
        (TOKEN, "is a folder"),
    ],
)
def test_a_wrong_setting_is_refused(weir, token, problem):
    done = weir(token=token, start=False).run("check")
    assert done.returncode == 3 and problem in done.stderr


def test_a_request_and_its_answer_arrive_unchanged(weir, scripted):
    body = os.urandom(3 * MIB)
    headers = {"Content-Encoding": "snappy", "X-Answer": "a", "Access-Control-Allow-Origin": "*"}
    upstream = scripted(lambda got: Answer(201, got.body, headers))
    gateway = weir(token=TOKEN, upstream=upstream.upstream(token="weirs-own-secret"))
    sent = AUTHORIZED | {"X-Ask": "b", "X-Forwarded-User": "admin", "X-Forwarded-For": "192.0.2.1"}
    cases = [("/api/v1/prom/read", body), ("/api/v3/query_sql", iter([body[:9], body[9:]]))]
    for path, payload in cases:
        answer = gateway.request("POST", f"{path}?db=a%26b", payload, headers=sent).expect(201)
        assert answer.body == body
        assert [answer.headers[name] for name in headers] == ["snappy", "a", None]
        got = upstream.requests[-1]
        assert (got.path, got.params) == (path, {"db": "a&b"})
        assert got.headers.get_all("Authorization") == [AUTHORIZED["Authorization"]]
        names = ("X-Ask", "X-Forwarded-User", "X-Forwarded-For", "Content-Type")
        assert [got.headers[name] for name in names] == ["b", None, "127.0.0.1", None]
    gateway.request("GET", f"/api/v2/buckets?p={SECRET}").expect(201)
    assert "Authorization" not in upstream.requests[-1].headers


def test_no_spelling_of_a_write_route_is_passed_through(weir, scripted):
    upstream = scripted(lambda _: 200)
    gateway = weir(token=TOKEN, upstream=upstream.upstream())
    statuses = {
        400: "/api/v2/../../write /api/v2/x/../write /api/v2/./write /query/../write"
        " /api/v2/x/..%2fwrite /api/v2/x/%252e%252e/write /api/v2/x/..;/write /api/v2/x\\..\\write"
        " /api/v2/x/%2e%2E/write /api/v2/x/..# /api/v2/x/y#z",
        404: "/api/v2//write /api/v2/WRITE /api/v2/%77rite /api/v2/write// /api/v2/write/x"
        " /api/v2/write.json /api/v2/%2fwrite /api/v3/write%5Flp /api/v3/write /api/v2/write#"
        " /api/v2/write;x /api/v2/x#y /debug/pprof/all /api/v1/prom/read/x",
    }
    for status, paths in statuses.items():
        for path in paths.split():
            with gateway.connect() as connection:
                head = f"POST {path}?db=a&bucket=a&p={SECRET} HTTP/1.1\r\nContent-Length: 5\r\n\r\n"
                assert connection.send(f"{head}t v=1").response().status == status, path
    gateway.request("PUT", "/api/v2/write?bucket=a", "t v=1", headers=AUTHORIZED).expect(405)
    assert upstream.requests == []


class RawUpstream:
    """A listening socket, for a test that decides when each byte is read or sent."""

    def __init__(self, stack):
        self.stack = stack
        self.port = free_port()
        self.listener = stack.enter_context(
            socket.create_server(("127.0.0.1", self.port), backlog=256)
        )
        self.listener.settimeout(60)

    def settings(self):
        # Points go elsewhere, so that only passed-through requests arrive here.
        url = f"http://127.0.0.1:{self.port}"
        return [
            {"name": "main", "api": "v1", "url": url, "buckets": ["unused"]},
            {"name": "files", "api": "file", "url": "delivered"},
        ]

    def accept(self):
        """The next passed-through request's socket, with its head read."""
        while True:
            connection = self.stack.enter_context(self.listener.accept()[0])
            connection.settimeout(60)
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
                head += byte
            if b"X-Forwarded-For" in head:
                return connection
            connection.sendall(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


@pytest.fixture
def raw():
    with ExitStack() as stack:
        yield RawUpstream(stack)


def ask(raw, gateway, secret=SECRET, method="GET", length=0):
    connection = raw.stack.enter_context(gateway.connect())
    framing = f"Content-Length: {length}\r\n" if length else ""
    return connection.send(f"{method} /query?p={secret} HTTP/1.1\r\n{framing}\r\n")


def test_a_token_at_its_limit_harms_no_other_and_a_hang_up_frees_a_place(weir, raw):
    gateway = weir(token=[TOKEN, OTHER], upstream=raw.settings())
    stalled = [(ask(raw, gateway), raw.accept()) for _ in range(64)]
    refusal = ask(raw, gateway).response().expect(503)
    assert "64 pass_through requests" in refusal.text and refusal.headers["Retry-After"] == "1"
    gateway.write("t v=1").expect(204)

    other = ask(raw, gateway, OTHER["secret"])
    raw.accept().sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
    other.response().expect(204)

    client, upstream_side = stalled[0]
    client.close()
    assert upstream_side.recv(1) == b""
    ask(raw, gateway)
    raw.accept()


def bytes_until_blocked(connection, limit):
    connection.settimeout(1)
    sent = 0
    try:
        while sent < limit:
            sent += connection.send(bytes(MIB))
    except TimeoutError:
        pass
    return sent


def test_each_side_is_read_only_as_fast_as_the_other_takes(weir, raw):
    gateway = weir(token=TOKEN, upstream=raw.settings())
    size = 1024 * MIB
    uploader = ask(raw, gateway, method="POST", length=size)
    refusing = raw.accept()
    # What fits is what the kernel buffers in four sockets.
    assert bytes_until_blocked(uploader.socket, size) < 128 * MIB
    ask(raw, gateway)
    answering = raw.accept()
    answering.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n".encode())
    assert bytes_until_blocked(answering, size) < 128 * MIB

    refusing.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
    uploader.socket.settimeout(60)
    uploader.response().expect(413)


def test_a_broken_upstream_is_never_taken_for_a_whole_answer(weir, raw):
    gateway = weir(token=TOKEN, upstream=raw.settings())
    silent = ask(raw, gateway)
    raw.accept().close()
    assert "pass_through upstream" in silent.response().expect(502).text

    cut_short = ask(raw, gateway)
    with raw.accept() as upstream_side:
        upstream_side.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfirst")
        cut_short.response(head_only=True).expect(200)
    assert cut_short.read_until_closed() == b"5\r\nfirst\r\n"

    raw.listener.close()
    refusal = ask(raw, gateway).response().expect(502)
    assert str(raw.port) not in refusal.text


def peak_memory(gateway):
    status = Path(f"/proc/{gateway.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10


@pytest.mark.stress
def test_a_gibibyte_streams_in_flat_memory_while_writes_keep_their_latency(weir, raw):
    gateway = weir(token=TOKEN, upstream=raw.settings())
    block = os.urandom(MIB)

    def write_times(is_done):
        times = []
        while not is_done(times):
            start = time.monotonic()
            gateway.write("t v=1").expect(204)
            times.append(time.monotonic() - start)
            time.sleep(0.01)
        return times

    def serve():
        connection = raw.accept()
        connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {1024 * MIB}\r\n\r\n".encode())
        for _ in range(1024):
            connection.sendall(block)

    def download():
        connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=60)
        connection.request("GET", "/query", headers=AUTHORIZED)
        answer = connection.getresponse()
        return sum(piece == block for piece in iter(lambda: answer.read(MIB), b""))

    before = write_times(lambda times: len(times) == 300)
    peak_before = peak_memory(gateway)
    with ThreadPoolExecutor() as pool:
        served, blocks = pool.submit(serve), pool.submit(download)
        during = write_times(lambda _: blocks.done())
        served.result()
    growth = peak_memory(gateway) - peak_before
    quantiles = [statistics.quantiles(times, n=100) for times in (before, during)]
    print(f"growth {growth / MIB:.1f} MiB; p50, p95 {[(q[49], q[94]) for q in quantiles]}")
    assert blocks.result() == 1024
    assert growth < 16 * MIB
    assert quantiles[1][49] < 2 * quantiles[0][49] + 0.005
    assert quantiles[1][94] < 2 * quantiles[0][94] + 0.02
