"""Two real replicas behind a real HAProxy, on the configuration in deploy/."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException

import pytest

from harness import BUCKET, ROOT, SECRET, Process, free_port, request, tool, wait_until

pytestmark = pytest.mark.full

CLIENTS = [f"127.0.0.{number}" for number in range(2, 18)]
LINES_IN_A_REQUEST = 10
ROLLUP = {"measurement": "work", "window": "1s", "by": ["client"], "stats": ["count", "sum"]}


@contextmanager
def haproxy(folder, replicas):
    address = f"127.0.0.1:{free_port()}"
    env = {f"WEIR_{n}": f"127.0.0.1:{replica.port}" for n, replica in enumerate(replicas, 1)}
    further = [f'    server weir-{n} "$WEIR_{n}"\n' for n in range(3, len(replicas) + 1)]
    config = folder / "haproxy.cfg"
    config.write_text((ROOT / "deploy/haproxy/haproxy.cfg").read_text() + "".join(further))
    command = [tool("haproxy"), "-db", "-f", config]
    with Process(command, folder / "haproxy.log", env | {"WEIR_LISTEN": address}) as proxy:
        proxy.wait_until_ready(lambda: request("GET", f"http://{address}/ping").status == 204)
        yield proxy, f"http://{address}"


def write(url, client, lines):
    """Whether it was acknowledged."""
    params = {"db": BUCKET, "u": "app", "p": SECRET}
    try:
        answer = request("POST", f"{url}/write", "\n".join(lines), params=params, source=client)
    except (OSError, HTTPException):
        return False
    assert answer.status in (204, 502, 503), answer
    return answer.status == 204


class Load:
    """Every client writes numbered points without pause, and never sends one twice."""

    def __init__(self, url):
        self.url = url
        self.acknowledged = set()
        self.numbers = itertools.count()
        self.stopping = threading.Event()
        self.start_ns = time.time_ns()

    def run(self, client):
        while not self.stopping.wait(0.01):
            numbers = [next(self.numbers) for _ in range(LINES_IN_A_REQUEST)]
            lines = [f"work,client={client} n={n}i {self.start_ns + n * 100_000}" for n in numbers]
            if write(self.url, client, lines):
                self.acknowledged.update(numbers)

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(len(CLIENTS)) as pool:
            clients = [pool.submit(self.run, client) for client in CLIENTS]
            try:
                yield
            finally:
                self.stopping.set()
        for client in clients:
            client.result()


def wait_for_traffic(*replicas):
    def accepted(replica):
        return replica.stats()["tokens"]["app"]["accepted"]

    goals = {replica: accepted(replica) + 3000 for replica in replicas}
    wait_until(lambda: all(accepted(r) > goal for r, goal in goals.items()), "traffic", timeout=60)


@pytest.fixture
def replicas(weir, db):
    return [weir(server={"instance": name}, rollup=ROLLUP, upstream=db.upstream()) for name in "ab"]


def test_a_client_stays_on_one_replica(replicas, db, tmp_path):
    with haproxy(tmp_path, replicas) as (_, url):
        for number, client in itertools.product(range(5), CLIENTS):
            assert write(url, client, [f"work,client={client} n=1i {number}"])
    for replica in replicas:
        replica.wait_until_delivered()

    rows = db.points("work_1s")
    assert sorted((row["client"], row["n_count"]) for row in rows) == sorted(
        (c, 5) for c in CLIENTS
    )
    assert {row["weir_instance"] for row in rows} == {"a", "b"}


def test_the_proxy_logs_a_failed_write_without_its_secret(replicas, tmp_path):
    with haproxy(tmp_path, replicas) as (proxy, url):
        for replica in replicas:
            replica.stop()
        assert not write(url, CLIENTS[0], ["work n=1i"])
        wait_until(lambda: "POST /write" in proxy.log, "the failure in HAProxy's log")
        assert SECRET not in proxy.log


def test_a_replica_is_killed_started_and_retired_under_load(replicas, db, tmp_path):
    staying, leaving = replicas
    with haproxy(tmp_path, replicas) as (proxy, url), (load := Load(url)).running():
        wait_for_traffic(staying, leaving)

        leaving.kill()
        wait_until(lambda: "weir-2 is DOWN" in proxy.log, "HAProxy to miss the replica")
        wait_for_traffic(staying)
        leaving.start()
        wait_until(lambda: "weir-2 is UP" in proxy.log, "HAProxy to take the replica back")
        wait_for_traffic(staying, leaving)

        drain = leaving.run("drain")
        assert drain.returncode == 0, drain.stderr
        leaving.kill()  # Nothing may depend on a clean stop once it has drained.
        wait_for_traffic(staying)
    staying.wait_until_delivered()

    raw = db.points("work")
    assert load.acknowledged - {point["n"] for point in raw} == set()

    expected, rolled_up = Counter(), Counter()
    for point in raw:
        window = point["time"] - point["time"] % 10**9
        expected[window, point["client"], "count"] += 1
        expected[window, point["client"], "sum"] += point["n"]
    for row in db.points("work_1s"):
        window = row["time"] - row["time"] % 10**9
        rolled_up[window, row["client"], "count"] += row["n_count"]
        rolled_up[window, row["client"], "sum"] += row["n_sum"]
    assert rolled_up == expected
