"""The client port as odd devices, browsers and proxies meet it."""

import gzip
import os
import resource
import select
import signal
import socket
import struct
import time
import zlib
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from harness import SECRET, wait_until
from harness.process import is_listening

ORIGIN = "https://app.example.com"
PING = "GET /ping HTTP/1.1\r\n\r\n"

_buckets = (f"bucket{number}" for number in count())


@pytest.fixture(scope="module")
def shared(module_weir):
    return module_weir(server={"max_body": "1MiB", "cors_origins": ["https://*.example.com"]})


@pytest.fixture(scope="module")
def impatient(module_weir):
    return module_weir(server={"read_timeout": "200ms", "idle_timeout": "1s"})


@pytest.fixture
def bucket():
    return next(_buckets)


def head(bucket, *headers, version="1.1", secret=SECRET):
    lines = [f"POST /api/v2/write?bucket={bucket} HTTP/{version}", f"Authorization: Token {secret}"]
    return "\r\n".join([*lines, *headers, "", ""])


def write(bucket, body, *headers, **options):
    return head(bucket, f"Content-Length: {len(body)}", *headers, **options) + body


def bare_deflate(text):
    return zlib.compress(text, wbits=-15)


def two_members(text):
    return gzip.compress(text[:5]) + gzip.compress(text[5:])


# Bodies


@pytest.mark.parametrize(
    ("encoding", "encode"),
    [
        ("identity", bytes),
        ("gzip", gzip.compress),
        ("X-GZIP", two_members),
        ("deflate", zlib.compress),
        ("deflate", bare_deflate),
    ],
)
def test_a_chunked_body_is_stored_in_any_encoding(shared, bucket, encoding, encode):
    lines = [f"t,n={n} v={n}i {n}" for n in range(20_000)]
    body = encode("\n".join(lines).encode())
    chunks = (body[start : start + 7001] for start in range(0, len(body), 7001))
    headers = {"Authorization": f"Token {SECRET}", "Content-Encoding": encoding}
    shared.request("POST", f"/write?db={bucket}", chunks, headers=headers).expect(204)
    assert shared.lines(bucket) == lines


@pytest.mark.parametrize(
    ("body", "encoding", "status", "words"),
    [
        (gzip.compress(b"t v=1 1\n" * 1000)[:-5], "gzip", 400, "cut short"),
        (gzip.compress(b"t v=1 1\n")[:-8] + bytes(8), "gzip", 400, "not valid gzip"),
        (gzip.compress(b"t v=1 1\n" * 200_000, 0), "gzip", 413, "max_body, 1MiB"),
        (gzip.compress(b"t v=1 1\n"), "identity", 400, "compressed"),
    ],
    ids=["torn", "bad checksum", "too large", "gzip without its header"],
)
def test_broken_gzip_stores_nothing(shared, bucket, body, encoding, status, words):
    answer = shared.write(body, bucket, headers={"Content-Encoding": encoding}).expect(status)
    assert words in answer.json()["message"]
    assert shared.lines(bucket) == []


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_reads_only_after_sending_gets_its_early_refusal(shared, bucket, chunked):
    body = "t v=1 1\n" * 2_000_000
    if chunked:
        request = head(bucket, "Transfer-Encoding: chunked") + f"{len(body):x}\r\n{body}"
    else:
        request = write(bucket, body)
    with shared.connect() as client:
        assert client.send(request).response().expect(413).headers["Connection"] == "close"
    assert shared.lines(bucket) == []


def test_a_large_dry_run_is_reported_whole(shared, bucket):
    lines = [f't,n={n} s="a\\"b" {n}' for n in range(30_000)]
    report = shared.write([*lines, "bad"], bucket, headers={"Dry-Run": "true"}).expect(200).json()
    assert report["points"] == lines
    assert [error["line"] for error in report["errors"]] == [30_001]
    assert shared.lines(bucket) == []


# Connections


def test_http_1_0_is_stored_and_closed(shared, bucket):
    with shared.connect() as client:
        client.send(write(bucket, "t v=1 1", version="1.0")).response().expect(204)
        assert client.read_until_closed() == b""
    assert shared.lines(bucket) == ["t v=1 1"]


def test_http_1_0_may_ask_to_stay_open(shared, bucket):
    request = write(bucket, "t v=1 1", "Connection: keep-alive", version="1.0")
    with shared.connect() as client:
        for _ in range(2):
            assert client.send(request).response().expect(204).headers["Connection"] == "keep-alive"


@pytest.mark.parametrize(
    ("version", "headers", "status"),
    [
        ("1.0", [], 411),
        ("1.1", [], 411),
        ("1.1", ["Content-Length: 7", "Transfer-Encoding: chunked"], 400),
        ("1.1", ["Content-Length: 7", "Content-Length: 8"], 400),
        ("1.1", ["Transfer-Encoding: chunked"], 400),
        ("1.1", ["Content-Length: 7", "X-Filler: " + "x" * 33_000], 431),
    ],
)
def test_a_body_in_doubt_is_refused_and_nothing_after_it_is_read(
    shared, bucket, version, headers, status
):
    with shared.connect() as client:
        client.send(head(bucket, *headers, version=version) + "t v=1 1" + write(bucket, "t v=2 2"))
        assert client.response().expect(status).json().keys() == {"code", "message"}
        assert client.read_until_closed() == b""
    assert shared.lines(bucket) == []


def test_a_204_announces_no_body_and_close_is_prompt(shared, bucket):
    # Well under the time for which weir would wait for the client to close first.
    with shared.connect(timeout=4) as client:
        answer = client.send(write(bucket, "t v=1 1", "Connection: close")).response().expect(204)
        assert not {"Content-Length", "Transfer-Encoding"} & set(answer.headers)
        assert client.read_until_closed() == b""


def test_a_device_may_print_its_request_a_byte_at_a_time(shared, bucket):
    request = write(bucket, "t v=1 1").replace("\r\n", "\n") + "\r\n"
    with shared.connect() as client:
        for _ in range(2):
            for character in request:
                client.send(character)
            client.response().expect(204)
    assert shared.lines(bucket) == ["t v=1 1"] * 2


@pytest.mark.parametrize("reset", [False, True])
def test_whole_requests_are_kept_when_the_client_hangs_up(shared, bucket, reset):
    requests = "".join(write(bucket, f"t v=1 {n}") for n in range(4))
    with shared.connect() as client:
        client.send(PING).response().expect(204)
        if reset:
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.send(requests + write(bucket, "t v=1 400")[:-2])
    wait_until(lambda: shared.metrics()["weir_connections"] == 0, "the connection to close")
    assert shared.lines(bucket) == [f"t v=1 {n}" for n in range(4)]


def test_a_client_that_closes_its_half_still_gets_its_answer(shared, bucket):
    with shared.connect() as client:
        client.send(write(bucket, "t v=1 1")).socket.shutdown(socket.SHUT_WR)
        client.response().expect(204)


def test_pipelined_requests_are_answered_and_stored_in_order(shared, bucket):
    kinds = [
        (lambda n: write(bucket, f"t v=1 {n}"), 204),
        (lambda n: "GET /ready HTTP/1.1\r\n\r\n", 200),
        (lambda n: write(bucket, f"t v=2 {n}", secret="wrong"), 401),
        (lambda n: write(bucket, "bad"), 400),
    ]
    with shared.connect() as client:
        client.send("".join(request(n) for n in range(50) for request, _ in kinds))
        statuses = [client.response().status for _ in range(200)]
    assert statuses == [status for _, status in kinds] * 50
    assert shared.lines(bucket) == [f"t v=1 {n}" for n in range(50)]


def test_expect_gets_a_100_before_the_body(shared, bucket):
    with shared.connect() as client:
        client.send(head(bucket, "Content-Length: 7", "Expect: 100-continue"))
        client.response().expect(100)
        client.send("t v=1 1").response().expect(204)


@pytest.mark.parametrize(("secret", "length", "status"), [("wrong", 7, 401), (SECRET, 2**21, 413)])
def test_expect_gets_a_refusal_before_the_body(shared, bucket, secret, length, status):
    with shared.connect() as client:
        client.send(
            head(bucket, f"Content-Length: {length}", "Expect: 100-continue", secret=secret)
        )
        client.response().expect(status)
        assert client.read_until_closed() == b""


def test_head_gets_no_body(shared):
    with shared.connect() as client:
        client.send("HEAD /health HTTP/1.1\r\n\r\n" + PING).response(head_only=True).expect(200)
        client.response().expect(204)


# Clients that stall or pile up


@pytest.mark.parametrize("cut", [-2, 40], ids=["in the body", "in the head"])
def test_a_stalled_request_gets_408(impatient, bucket, cut):
    with impatient.connect() as client:
        answer = client.send(write(bucket, "t v=1 100")[:cut]).response().expect(408)
        assert "read_timeout" in answer.json()["message"]
        assert client.read_until_closed() == b""
    assert impatient.lines(bucket) == []


@pytest.mark.parametrize("start", ["GET /ping HTTP/1.1\r\nA: ", head("b", "Content-Length: 9999")])
def test_dripping_does_not_keep_a_request_alive(impatient, start):
    with impatient.connect() as client:
        client.send(start)

        def is_answered():
            client.send("x")
            return select.select([client.socket], [], [], 0.02)[0]

        wait_until(is_answered, "the refusal")
        client.response().expect(408)


@pytest.mark.parametrize("request_first", [False, True])
def test_a_silent_connection_is_closed_without_an_answer(impatient, request_first):
    with impatient.connect() as client:
        if request_first:
            client.send(PING).response().expect(204)
        assert client.read_until_closed() == b""


def test_a_client_that_never_reads_is_stopped_and_then_dropped(impatient):
    with impatient.connect() as client, pytest.raises(ConnectionError):
        while True:
            client.send("GET /health HTTP/1.1\r\n\r\n" * 1000)
    wait_until(lambda: impatient.metrics()["weir_request_memory_bytes"] == 0, "its memory")


def test_connections_past_the_cap_get_503_until_there_is_room(weir):
    gateway = weir(server={"max_connections": 3})
    wait_until(lambda: gateway.metrics()["weir_connections"] == 0, "the first probe to close")
    with ExitStack() as stack:
        clients = [stack.enter_context(gateway.connect()) for _ in range(3)]
        answer = gateway.write("t v=1 1").expect(503)
        assert "max_connections" in answer.text and answer.headers["Retry-After"] == "1"
        for client in clients:
            client.send(PING).response().expect(204)
    wait_until(lambda: gateway.write("t v=1 1").status == 204, "room for a connection")


def test_clients_cannot_take_the_descriptors_that_storing_needs(weir):
    gateway = weir(wrapper=["prlimit", "--nofile=200:200"])
    with ExitStack() as stack:
        clients = [stack.enter_context(gateway.connect()) for _ in range(300)]
        assert clients[-1].read_until_closed() == b""
        clients[0].send(write("metrics", "t v=1 1")).response().expect(204)
        assert gateway.lines() == ["t v=1 1"]


def test_running_out_of_descriptors_neither_spins_nor_ends_the_process(gateway):
    def cpu_seconds():
        fields = Path(f"/proc/{gateway.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    limits = resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with gateway.connect() as client:
        client.send(PING)
        wait_until(lambda: "Too many open files" in gateway.log, "the warning")
        before = cpu_seconds()
        time.sleep(1)  # Not a wait: the span over which its use of the processor is measured.
        assert cpu_seconds() - before < 0.25
        resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, limits)
        client.response().expect(204)


def test_a_stop_answers_the_request_under_way_and_closes_idle_connections(gateway):
    with gateway.connect() as idle, gateway.connect() as busy:
        idle.send(PING).response().expect(204)
        busy.send(head("metrics", "Content-Length: 7", "Expect: 100-continue"))
        busy.response().expect(100)
        gateway.signal(signal.SIGTERM)
        assert idle.read_until_closed() == b""
        assert not is_listening(gateway.port)
        busy.send("t v=1 1").response().expect(204)
        assert busy.read_until_closed() == b""
    assert gateway.wait_for_exit() == 0
    assert gateway.start().lines() == ["t v=1 1"]


def test_a_second_weir_cannot_share_the_port(weir, gateway):
    second = weir(server={"listen": f"127.0.0.1:{gateway.port}"}, start=False)
    done = second.run("serve")
    assert done.returncode != 0
    assert f"cannot listen on 127.0.0.1:{gateway.port}: Address already in use" in done.stderr


# Browsers


def test_a_preflight_needs_no_token(shared):
    headers = {"Origin": ORIGIN, "Access-Control-Request-Headers": "authorization, traceparent"}
    answer = shared.request("OPTIONS", "/api/v2/write?bucket=b", headers=headers).expect(204)
    allowed = set(answer.headers["Access-Control-Allow-Headers"].lower().split(", "))
    assert {"authorization", "user-agent", "content-encoding", "traceparent"} <= allowed
    assert "POST" in answer.headers["Access-Control-Allow-Methods"]
    assert answer.headers["Access-Control-Allow-Origin"] == ORIGIN


@pytest.mark.parametrize(
    ("body", "secret", "status"),
    [
        ("t v=1", SECRET, 204),
        ("bad", SECRET, 400),
        ("t v=1", None, 401),
        ("x" * 2**21, SECRET, 413),
    ],
    ids=["204", "400", "401", "413"],
)
def test_every_answer_to_an_allowed_origin_can_be_read(shared, bucket, body, secret, status):
    answer = shared.write(body, bucket, secret=secret, headers={"Origin": ORIGIN}).expect(status)
    assert answer.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert "Retry-After" in answer.headers["Access-Control-Expose-Headers"]


def test_another_origin_is_not_allowed(shared):
    headers = {"Origin": "https://app.example.com.example.org"}
    answer = shared.request("OPTIONS", "/write", headers=headers).expect(403)
    assert "Access-Control-Allow-Origin" not in answer.headers


# Secrets


def test_no_secret_is_shown(weir):
    token = {"name": "app", "secret": SECRET, "buckets": ["metrics"], "burst_points": 1}
    gateway = weir(token=token | {"points_per_second": 0.01})
    mistyped = "mistyped-secret"
    shown = []
    for secret in (mistyped, SECRET):
        for request in (
            f"POST /write?db=other&u=me&p={secret} HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
            f"POST /write?db=metrics&precision=x;p={secret}&p={secret} HTTP/1.1\r\n\r\n",
            f"POST /write?db=a b&p={secret} HTTP/1.1\r\n\r\n",
            f"POST /write&p={secret} HTTP/1.1\r\n\r\n",
            f"GET /query?p={secret}&q=CREATE+USER+a+WITH+PASSWORD+'{secret}' HTTP/1.1\r\n\r\n",
            f"POST /write HTTP/1.1\r\nAuthorization Token {secret}\r\n\r\n",
            *[write("metrics", "bad\nbad", secret=secret)] * 2,
        ):
            with gateway.connect() as client:
                answer = client.send(request).response()
            assert answer.status >= 400
            shown += [str(answer.headers), answer.text]
    shown += [gateway.admin("GET", path).text for path in ("/stats", "/metrics", "/health")]
    gateway.stop()
    assert "token=app" in gateway.log
    assert [text for text in [*shown, gateway.log] if SECRET in text or mistyped in text] == []


def test_an_address_pays_for_bodies_that_hold_no_points(weir):
    token = {"name": "app", "secret": SECRET, "buckets": ["*"], "client_points_per_second": 1}
    gateway = weir(token=token)
    gateway.write("#" + "x" * (1 << 20), source="127.0.0.2").expect(204)
    gateway.write("t v=1", source="127.0.0.2").expect(429)
    gateway.write("t v=1", source="127.0.0.3").expect(204)


def test_a_dry_run_that_would_store_nothing_lists_no_points(gateway):
    options = {"route": "/api/v3/write_lp", "accept_partial": "false"}
    answer = (
        gateway.write("t v=1 1\nbad", headers={"Dry-Run": "true"}, **options).expect(200).json()
    )
    assert (answer["points"], len(answer["errors"])) == ([], 1)
