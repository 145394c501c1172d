"""A client that misbehaves is refused, and a well-behaved token beside it does not notice.

Each neighbour runs in a process of its own, so that it cannot slow the client that is being timed.
Run with `-s` to see the figures.
"""

import gzip
import itertools
import re
import resource
import select
import statistics
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import SECRET, RawConnection

pytestmark = pytest.mark.stress

SECONDS = 4
NOISY = "secret-of-the-noisy-token"


def head(length, *headers, secret=NOISY):
    lines = ["POST /api/v2/write?bucket=b HTTP/1.1", f"Authorization: Token {secret}"]
    return "\r\n".join([*lines, f"Content-Length: {length}", *headers, "", ""]).encode()


def write(body, *headers, secret=NOISY):
    return head(len(body), *headers, secret=secret) + body


def flood(port, request, clients=4, seconds=SECONDS):
    """Repeats a request from several clients. Counts the answers by status and text."""
    deadline = time.monotonic() + seconds

    def client(_):
        answers = Counter()
        while time.monotonic() < deadline:
            with RawConnection(port) as connection:
                while time.monotonic() < deadline:
                    answer = connection.send(request).response()
                    answers[answer.status, answer.text] += 1
                    if answer.headers["Connection"] == "close":
                        break
        return answers

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients)), Counter())


def expect_refusals(answers, status, words):
    """Clients of one token may also be told to wait for the memory that the others hold."""
    others = {text for code, text in answers if code != status or words not in text}
    assert all("max_in_flight) is used up" in text for text in others), others
    assert len(others) < len(answers)


def gzipped_zeros(port):
    gibibyte = gzip.compress(bytes(2**24)) * 64
    request = write(gibibyte, "Content-Encoding: gzip")
    alone = flood(port, request, clients=1, seconds=1)
    assert {code for code, _ in alone} == {413}
    # Side by side they can use up the token's memory before any has shown that it never fits.
    expect_refusals(alone + flood(port, request), 413, "max_in_flight")


def a_line_with_no_end(port):
    expect_refusals(flood(port, write(b"t,tag=" + b"x" * 2**24), clients=1), 400, "line 1: ")
    with RawConnection(port) as client:
        client.send(head(0).replace(b"Content-Length: 0", b"Transfer-Encoding: chunked"))
        while not select.select([client.socket], [], [], 0)[0]:
            client.send(b"10000\r\n" + b"x" * 0x10000 + b"\r\n")
        client.response().expect(413)


def a_million_bad_lines(port):
    answers = flood(port, write(b"bad\n" * 1_000_000))
    expect_refusals(answers, 400, "1000000 of 1000000 lines refused")
    assert all(len(text) < 4096 for _, text in answers)


def a_line_with_100_000_tags(port):
    tags = "".join(f",k{n}=v" for n in range(100_000))
    expect_refusals(flood(port, write(f"t{tags} v=1".encode())), 400, "line 1: ")


def endless_headers(port):
    expect_refusals(flood(port, head(0, *["X-Filler: filler"] * 100_000)), 431, "32KiB")


def a_dripped_body(port):
    with RawConnection(port) as client:
        client.send(head(1000))
        while not select.select([client.socket], [], [], 1)[0]:
            client.send("x")
        client.response().expect(408)


def stalled_connections(port):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    starts = [head(0)[:30], head(0, "X-Filler: " + "x" * 30_000)[:-4], head(2**24) + b"x" * 30_000]
    with ExitStack() as stack:
        clients = [
            stack.enter_context(RawConnection(port)).send(start)
            for start in itertools.islice(itertools.cycle(starts), 10_000)
        ]
        assert {client.response().status for client in clients} == {408, 503}


def pipelining_without_reading(port):
    def client(request):
        with RawConnection(port) as connection, pytest.raises(ConnectionError):
            while True:
                connection.send(request * 1000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(client, [b"GET /health HTTP/1.1\r\n\r\n", write(b"bad")] * 2))


def a_hundred_times_the_rate(port):
    answers = flood(port, write(b"t v=1\n" * 1000))
    assert {status for status, _ in answers} == {204, 429}
    assert answers.total() >= 100 * answers[204, ""]


def a_million_new_series(port):
    with RawConnection(port) as client:
        for batch in range(200):
            lines = "".join(f"t,id={batch}-{n} v=1\n" for n in range(5000))
            answer = client.send(write(lines.encode())).response()
            assert answer.status == 204 if batch < 2 else "max_series" in answer.expect(400).text


NEIGHBOURS = {
    gzipped_zeros: {},
    a_line_with_no_end: {},
    a_million_bad_lines: {},
    a_line_with_100_000_tags: {},
    endless_headers: {},
    a_dripped_body: {},
    stalled_connections: {},
    pipelining_without_reading: {},
    a_hundred_times_the_rate: {"points_per_second": 1000},
    a_million_new_series: {"max_series": 10_000},
}


def start(weir, noisy_limits, **server):
    tokens = [
        {"name": "app", "secret": SECRET, "buckets": ["*"]},
        {"name": "noisy", "secret": NOISY, "buckets": ["*"], **noisy_limits},
    ]
    return weir(server={"max_in_flight": "64MiB", **server}, token=tokens)


@pytest.mark.parametrize("neighbour", NEIGHBOURS, ids=lambda neighbour: neighbour.__name__)
def test_a_bad_neighbour_hurts_only_itself(weir, neighbour):
    # Ten thousand connections take a while to open, and must all be stalled at once.
    read_timeout = "10s" if neighbour is stalled_connections else "1500ms"
    gateway = start(weir, NEIGHBOURS[neighbour], read_timeout=read_timeout)
    request = write(b"t,host=a v=1\n" * 50, secret=SECRET)
    seconds = []
    with ProcessPoolExecutor(1) as pool, gateway.connect() as client:
        misbehaviour = pool.submit(neighbour, gateway.port)
        while not misbehaviour.done():
            sent = time.monotonic()
            client.send(request).response().expect(204)
            seconds.append(time.monotonic() - sent)
            time.sleep(0.005)
        misbehaviour.result()

    status = Path(f"/proc/{gateway.pid}/status").read_text()
    peak_mib = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
    p99_ms = statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1000
    print(f"{neighbour.__name__}: peak {peak_mib:.0f} MiB, p99 {p99_ms:.1f} ms of {len(seconds)}")
    assert peak_mib < 256
    assert p99_ms < 100


def test_a_rate_limit_holds_across_threads(weir):
    rate, burst, seconds = 10_000, 1000, 10
    gateway = start(weir, {"points_per_second": rate, "burst_points": burst}, threads=4)
    answers = flood(gateway.port, write(b"t v=1\n" * 100), clients=8, seconds=seconds)
    accepted = gateway.stats()["tokens"]["noisy"]["accepted"]
    print(f"rate limit: {(accepted - burst) / seconds:.0f} points a second, burst aside")
    assert accepted == answers[204, ""] * 100
    assert accepted - burst == pytest.approx(rate * seconds, rel=0.05)
