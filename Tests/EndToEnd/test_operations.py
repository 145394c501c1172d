"""Reloading, stopping and logging, as an operator meets them."""

import http.client
import itertools
import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import BINARY, SECRET, free_port, wait_until
from harness.process import is_listening

TOKEN = {"name": "app", "secret": SECRET, "buckets": ["*"]}
FILES = {"name": "main", "api": "file", "url": "delivered"}


def test_reloads_under_load_fail_no_request_and_lose_no_point(weir):
    rule = {"measurement": "m", "window": "1h", "stats": ["count"]}
    gateway = weir(rollup=rule, upstream=FILES)
    numbers = itertools.count(1)
    done = threading.Event()

    def client():
        connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=30)
        connection.connect()
        connection.auto_open = False  # A dropped connection must fail, not be made again.
        sent = []
        while not done.is_set():
            sent.append(f"m v=1 {next(numbers)}")
            connection.request("POST", f"/write?db=metrics&p={SECRET}&u=", sent[-1])
            answer = connection.getresponse()
            assert (answer.status, answer.read()) == (204, b"")
        connection.close()
        return sent

    def accepted():
        return gateway.stats()["tokens"]["app"]["accepted"]

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for _ in range(4)]
        try:
            for turn in range(12):
                before = accepted()
                extra = {"name": f"extra{turn}", "secret": f"s{turn}", "buckets": ["*"]}
                copies = [
                    {"name": f"copy{n}", "api": "file", "url": f"copy{n}"} for n in range(turn // 4)
                ]
                gateway.reload(
                    token=[extra, {**TOKEN, "secret": [SECRET, f"next{turn}"]}][
                        :: 1 if turn % 2 else -1
                    ],
                    rollup=[rule, {"measurement": "m", "window": f"{turn + 1}s"}],
                    upstream=[{**FILES, "batch_points": turn + 100}, *copies],
                ).expect(200)
                wait_until(lambda at=before: accepted() > at + 20 or any(c.done() for c in clients))
        finally:
            done.set()
        sent = [line for client in clients for line in client.result()]

    lines = gateway.lines()
    assert accepted() == len(sent)
    assert sorted(line for line in lines if line.startswith("m ")) == sorted(sent)
    assert [line for line in lines if line.startswith("m_1h ")][
        -1
    ] == f"m_1h v_count={len(sent)}i 0"


def test_a_reload_resets_no_limit(weir):
    slow = {**TOKEN, "points_per_second": 0.01, "burst_points": 1}
    narrow = {"name": "narrow", "secret": "n", "buckets": ["*"], "max_series": 1}
    gateway = weir(token=[slow, narrow])
    gateway.write("m v=1\nm v=2\nm v=3").expect(204)
    gateway.write("m,host=a v=1", secret="n").expect(204)
    gateway.reload(token=[narrow, {**slow, "max_age": "1d"}]).expect(200)
    gateway.write("m v=4").expect(429)
    gateway.write("m,host=b v=1", secret="n").expect(400)
    gateway.write("m,host=a v=2", secret="n").expect(204)


def test_a_setting_that_needs_a_restart_is_named_and_the_rest_applies(gateway):
    gateway.configure(
        server={"threads": 1}, spool={"min_free": "1MiB"}, token={**TOKEN, "secret": "new"}
    )
    for _ in range(2):
        assert gateway.reload().expect(200).json() == {
            "needs_restart": ["server.threads", "spool.min_free"]
        }
    wait_until(lambda: "spool.min_free" in gateway.log, "the log to name the setting")
    gateway.write("m v=1", secret="new").expect(204)
    gateway.write("m v=1").expect(401)


def test_a_bad_file_changes_nothing_and_sighup_takes_the_fixed_one(gateway):
    gateway.configure(token={**TOKEN, "secret": "new", "bukets": []})
    assert 'did you mean "buckets"' in gateway.reload().expect(400).json()["error"]
    assert gateway.metrics()["weir_config_last_reload_successful"] == 0
    gateway.write("m v=1").expect(204)

    gateway.configure(token={**TOKEN, "secret": "new"})
    gateway.signal(signal.SIGHUP)
    wait_until(lambda: gateway.metrics()["weir_config_last_reload_successful"] == 1, "the reload")
    gateway.write("m v=1", secret="new").expect(204)


def test_sigterm_does_not_wait_for_a_reload_that_is_stuck(gateway):
    gateway.config_path.unlink()
    os.mkfifo(gateway.config_path)  # Reading it blocks, as a stalled disk would.

    def open_once_weir_reads():
        with suppress(OSError):
            return os.open(gateway.config_path, os.O_WRONLY | os.O_NONBLOCK)

    gateway.signal(signal.SIGHUP)
    with open(wait_until(open_once_weir_reads, "the reload to begin"), "wb"):
        gateway.signal(signal.SIGTERM)
        assert gateway.wait_for_exit(timeout=10) == 0


def test_a_json_log_is_one_object_a_line_and_holds_no_secret(weir, scripted):
    upstream = scripted(lambda _: 503)
    gateway = weir(
        server={"log_format": "json"},
        upstream=upstream.upstream(token="up-secret", max_backoff="5ms"),
    )
    gateway.request("POST", f"/write?db=a%0Ab&u=me&p={SECRET}", "bad").expect(400)
    gateway.request("POST", "/write?db=a&u=me&p=wrong-secret", "m v=1").expect(401)
    gateway.write("m v=1").expect(204)
    wait_until(lambda: gateway.ledger()["retries"] >= 50, "retries")
    gateway.stop()
    events = [json.loads(line) for line in gateway.log.splitlines()]
    assert 0 < sum("503" in json.dumps(list(event.values())[1:]) for event in events) < 25
    assert [
        secret for secret in (SECRET, "wrong-secret", "up-secret") if secret in gateway.log
    ] == []


def test_a_stop_is_prompt_with_an_upstream_down_and_the_backlog_waits(weir):
    gateway = weir(upstream={"name": "main", "api": "v1", "url": f"http://127.0.0.1:{free_port()}"})
    head = f"POST /write?db=metrics&u=&p={SECRET} HTTP/1.1\r\nHost: w\r\nContent-Length: 7\r\n"
    with gateway.connect() as slow:
        slow.send(head + "Expect: 100-continue\r\n\r\n").response().expect(100)
        gateway.write("m v=1 1").expect(204)
        began = time.monotonic()
        gateway.signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(gateway.port), "the port to close")
        slow.send("m v=2 2").response().expect(204)
    assert gateway.wait_for_exit() == 0
    assert time.monotonic() - began < 10
    gateway.configure(upstream=FILES)
    assert gateway.start().lines() == ["m v=1 1", "m v=2 2"]


def test_a_closed_log_pipe_does_not_end_the_process(weir):
    gateway = weir(start=False)
    command = [BINARY, "serve", "--config", gateway.config_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            process.stdout.close()
            wait_until(
                lambda: is_listening(gateway.port) and is_listening(gateway.admin_port), "the start"
            )
            gateway.reload().expect(200)
            gateway.write("m v=1").expect(204)
        finally:
            process.terminate()
    assert process.returncode == 0
