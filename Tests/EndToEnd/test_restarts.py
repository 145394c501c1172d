"""The client socket from systemd, readiness, and restarts that fail no write."""

import itertools
import os
import re
import signal
import socket
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, Process, free_port, tool, wait_until
from harness.gateway import SECRET
from harness.process import ProcessError, is_listening


def pass_sockets(gateway, *held):
    """As systemd does: from descriptor 3 on, with the new process's id in LISTEN_PID."""
    gateway.pass_fds = [each.fileno() for each in held]
    moves = " ".join(f"{3 + n}<&{fd} {fd}<&-" for n, fd in enumerate(gateway.pass_fds))
    script = f'LISTEN_PID=$$ LISTEN_FDS={len(held)} exec "$@" {moves}'
    gateway.wrapper = ["bash", "-c", script, "bash"]
    return gateway


def listening(port):
    return socket.create_server(("127.0.0.1", port), backlog=1024)


def test_ten_restarts_under_load_fail_no_write(weir, db):
    gateway = weir(upstream=db.upstream(), start=False)
    numbers, answered, done = itertools.count(1), [], threading.Event()

    def write_on_new_connections():
        while not done.is_set():
            number = next(numbers)
            gateway.write(f"t v=1 {number}", db.name).expect(204)
            answered.append(number)

    def wait_for_more_writes():
        goal = len(answered) + 40
        wait_until(lambda: len(answered) >= goal or any(client.done() for client in clients))

    with listening(gateway.port) as held, ThreadPoolExecutor(8) as pool:
        pass_sockets(gateway, held).start()
        clients = [pool.submit(write_on_new_connections) for _ in range(8)]
        try:
            for _ in range(10):
                wait_for_more_writes()
                gateway.restart()
            wait_for_more_writes()
        finally:
            done.set()
        for client in clients:
            client.result()
    gateway.wait_until_delivered()
    assert db.count("t", "v") == len(answered) >= 440


def test_a_stop_answers_a_first_request_that_has_not_begun(gateway):
    with gateway.connect() as new:
        # Connections are accepted in order, so the one before this has been accepted too.
        gateway.write("t v=1 1").expect(204)
        gateway.signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(gateway.port), "the port to close")
        head = (
            f"POST /write?db=metrics&p={SECRET} HTTP/1.1\r\nHost: weir\r\nContent-Length: 7\r\n\r\n"
        )
        new.send(head + "t v=2 2").response().expect(204)
        assert new.read_until_closed() == b""
    assert gateway.wait_for_exit() == 0
    assert gateway.start().lines() == ["t v=1 1", "t v=2 2"]


def test_a_connection_that_stays_silent_does_not_prevent_a_stop(gateway):
    with gateway.connect() as silent:
        gateway.write("t v=1 1").expect(204)
        gateway.stop()
        assert silent.read_until_closed() == b""
    assert re.search(r"\bstopped$", gateway.log, re.MULTILINE)


def test_readiness_and_the_stop_are_reported_without_a_passed_socket(weir, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{tmp_path.name}-{os.getpid()}")
        manager.settimeout(30)
        gateway = weir(start=False)
        command = [gateway.binary, "serve", "--config", gateway.config_path]
        env = {"NOTIFY_SOCKET": f"@{tmp_path.name}-{os.getpid()}"}
        gateway.process = Process(command, gateway.log_path, env)
        assert manager.recv(100) == b"READY=1"
        gateway.write("t v=1 1").expect(204)
        assert gateway.health()["status"] == "pass"
        gateway.stop()
        assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize(
    ("sockets", "cause"),
    [
        (
            lambda port: [listening(free_port())],
            r"socket on 127.0.0.1:\d+, but listen is 127.0.0.1:",
        ),
        (lambda port: [listening(port), listening(free_port())], "passed 2 sockets"),
        (lambda port: [socket.socket(type=socket.SOCK_DGRAM)], "not a listening TCP socket"),
        (lambda port: [socket.socket()], "not a listening TCP socket"),
    ],
    ids=["elsewhere", "two", "udp", "not-listening"],
)
def test_a_wrong_socket_stops_the_start(weir, sockets, cause):
    gateway = weir(start=False)
    held = sockets(gateway.port)
    try:
        with pytest.raises(ProcessError, match=f"(?s)exited with 3.*{cause}"):
            pass_sockets(gateway, *held).start()
    finally:
        for each in held:
            each.close()
    assert not gateway.data.exists()


def test_variables_that_are_meant_for_another_process_are_ignored(weir):
    weir(env={"LISTEN_FDS": "1", "LISTEN_PID": "1"}).write("t v=1 1").expect(204)


def test_the_socket_unit_has_the_address_of_the_packaged_configuration():
    package = Path(ROOT, "deploy/package")
    listen = tomllib.loads((package / "weir.toml").read_text())["server"]["listen"]
    assert re.findall(r"^ListenStream=(.*)", (package / "weir.socket").read_text(), re.M) == [
        listen
    ]


@pytest.mark.full
def test_systemds_own_activator_starts_it_at_the_first_connection(weir):
    gateway = weir(start=False)
    gateway.wrapper = [tool("systemd-socket-activate"), "--listen", f"127.0.0.1:{gateway.port}"]
    gateway.start().write("t v=1 1").expect(204)
    assert gateway.lines() == ["t v=1 1"]
