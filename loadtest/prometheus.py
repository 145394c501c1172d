"""The request bodies of the remote write benchmark."""

import functools
import itertools
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.remote_write import HEADERS, field, series, snappy, varint

from .workloads import REGIONS, RESOURCES, Workload

METRICS = ["http_requests_total", "http_response_bytes_total", "http_request_seconds_sum", "load"]
# A field that receivers ignore. `replay.lua` counts in it, since rollups skip a repeated body.
SERIAL = field(15, b"0" * 10)


def scraped(dice: random.Random, _scale: int) -> Iterator[str]:
    """16,000 series of seven labels, in the order of their scrapes. Half the values are whole."""
    for host, resource, method, name in itertools.product(
        range(200), RESOURCES, ["GET", "POST"], METRICS
    ):
        labels = f"__name__={name},instance=node{host}.example.com:9100,job=api,env=production"
        labels += f",region={REGIONS[host % len(REGIONS)]},method={method},path=/v1/{resource}"
        value = dice.randrange(10**7) if name.endswith("_total") else dice.lognormvariate(2, 2)
        yield f"{labels} {value}"


@dataclass(frozen=True)
class RemoteWriteWorkload(Workload):
    """Each line of its source becomes a series with one sample."""

    @property
    def route(self) -> str:
        return "/api/v1/write"

    @property
    def headers(self) -> dict[str, str]:
        return HEADERS

    def write_bodies(self, path: Path, seed: int) -> float:
        requests = _encode(self, seed)
        path.write_bytes(b"".join(b"%d\n%b" % (len(block), block) for _, block in requests))
        return sum(size for size, _ in requests) / (len(requests) * self.lines_per_request)


@functools.cache
def _encode(workload: Workload, seed: int) -> list[tuple[int, bytes]]:
    """Each request's inflated size and snappy block."""
    now, requests = time.time_ns() // 10**6, []
    for template, ages in workload.prepare(seed):
        parts = []
        for line, age in zip(template.decode().splitlines(), ages, strict=True):
            labels, value, _ = line.split()
            pairs = dict(label.split("=") for label in labels.split(","))
            parts.append(series(pairs, [(float(value), now - age)]))
        message = b"".join(parts)
        # The serial goes in as a literal of its own, so that it is the block's last bytes.
        elements = snappy(message).removeprefix(varint(len(message)))
        literal = bytes([len(SERIAL) - 1 << 2]) + SERIAL
        requests.append((len(message), varint(len(message) + len(SERIAL)) + elements + literal))
    return requests


REMOTE_WRITE = RemoteWriteWorkload(
    "remote-write",
    scraped,
    lines_per_request=2000,
    requests=8,
    connections=16,
    measurement="*",
    fields=1,
    percentiles=(),
)
