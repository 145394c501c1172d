"""What a request costs as the number of waiting buckets grows."""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import SECRET, RawConnection, free_port, wait_until

from . import usage
from .compare import in_turns
from .load import require_equal
from .rig import Rig
from .servers import DRAIN_SECONDS, Weir
from .workloads import WORKLOADS

FEW, MANY = 1_000, 10_000
CONNECTIONS = 20


def _write_to_each(weir: Weir, buckets: list[str]) -> None:
    def write(part: int) -> None:
        with RawConnection(weir.port) as connection:
            for bucket in buckets[part::CONNECTIONS]:
                head = f"POST /write?db={bucket} HTTP/1.1\r\nAuthorization: Token {SECRET}\r\n"
                request = f"{head}Content-Length: 7\r\n\r\nm v=1 1".encode()
                connection.send(request).response().expect(204)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(write, range(CONNECTIONS)))


def draining_cost(rig: Rig, count: int) -> float:
    """CPU-seconds for each request to the upstream, when `count` buckets wait after an outage."""
    down = rig.sink.upstream() | {"url": f"http://127.0.0.1:{free_port()}"}
    cpu_seconds = 0.0
    with rig.weir(upstream=down) as weir:
        for _ in range(MANY // count):
            weir.reload(upstream=down).expect(200)
            _write_to_each(weir, [f"b{number}" for number in range(count)])
            before = usage.cpu_seconds(weir.pid)
            weir.reload(upstream=rig.sink.upstream()).expect(200)
            weir.wait_until_delivered(timeout=DRAIN_SECONDS)
            cpu_seconds += usage.cpu_seconds(weir.pid) - before
        require_equal("lines delivered", weir.ledger()["delivered"], MANY)
    return cpu_seconds / MANY


def writing_costs(rig: Rig, options: Namespace) -> list[float]:
    """CPU-seconds for each one-line write to a good bucket, beside FEW and MANY held buckets."""

    def hold(weir: Weir, count: int) -> None:
        _write_to_each(weir, [f"missing{number}" for number in range(count)])
        folder = weir.data / "upstreams/main"
        wait_until(lambda: len(list(folder.glob("*"))) == count, "side logs", DRAIN_SECONDS)

    def cost(weir: Weir) -> float:
        before = usage.cpu_seconds(weir.pid)
        sent = rig.send(weir, WORKLOADS["single"], 2 * (options.seconds or 5))
        wait_until(lambda: weir.ledger()["delivered"] == sent.lines, "delivery", DRAIN_SECONDS)
        return (usage.cpu_seconds(weir.pid) - before) / sent.lines

    with ExitStack() as stack:
        upstream = rig.sink.upstream() | {"url": f"{rig.sink.url}/some-missing"}
        gateways = [stack.enter_context(rig.weir(upstream=upstream)) for _ in range(2)]
        for weir, count in zip(gateways, (FEW, MANY), strict=True):
            hold(weir, count)
        return in_turns(gateways, cost)
