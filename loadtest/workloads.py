"""The request bodies of the benchmarks."""

import functools
import gzip
import itertools
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .host_metrics import COLLECTION, CPU_STATES, FIELDS_PER_COLLECTION, collections

REGIONS = [
    *("us-east", "us-west", "eu-central", "eu-west"),
    *("ap-south", "ap-north", "sa-east", "af-south"),
]
RESOURCES = ["users", "orders", "feed", "search", "cart", "media", "auth", "chat", "prefs", "push"]
PHONE_SERIES = 3200
COLLECTIONS_PER_REQUEST = 25

# Yields lines without timestamps, for ever. The integer multiplies the number of series.
Source = Callable[[random.Random, int], Iterator[str]]
# A request's body with `%d` for each timestamp, and each line's age in milliseconds.
Unstamped = tuple[bytes, list[int]]


def _phone_series(scale: int) -> list[str]:
    """The tags are unsorted, as an app would write them."""
    return [
        f"APIHealth,host=api{host}.example.com,path=/v{version}/{resource},region={region},os={os}"
        for host, version, resource, region, os in itertools.product(
            range(4 * scale), range(1, 6), RESOURCES, REGIONS, ["ios", "android"]
        )
    ]


def _timed_call(dice: random.Random) -> str:
    return f"duration={dice.lognormvariate(-2, 0.8)},bytes={dice.randrange(200, 90_000)}i"


def phones(dice: random.Random, scale: int) -> Iterator[str]:
    """API calls from 3,200 series, picked at random, with floats of full precision."""
    series = _phone_series(scale)
    while True:
        yield f"{dice.choice(series)} {_timed_call(dice)}"


def every_phone(dice: random.Random, scale: int) -> Iterator[str]:
    """As `phones`, but no series comes twice until all have come."""
    series = _phone_series(scale)
    dice.shuffle(series)
    return (f"{key} {_timed_call(dice)}" for key in itertools.cycle(series))


def servers(dice: random.Random, scale: int) -> Iterator[str]:
    """CPU use of 4,000 hosts in turn: ten sorted tags and ten fields."""

    def host(number: int) -> str:
        region = dice.choice(REGIONS)
        tags = {
            "arch": dice.choice(["x64", "arm64"]),
            "datacenter": f"{region}-{dice.choice('abc')}",
            "environment": dice.choice(["production", "staging"]),
            "hostname": f"host_{number}",
            "os": f"Debian{dice.randint(11, 13)}",
            "rack": dice.randrange(100),
            "region": region,
            "service": dice.randrange(20),
            "team": dice.choice(["SF", "NYC", "LON"]),
            "version": dice.randrange(3),
        }
        return "cpu," + ",".join(f"{key}={value}" for key, value in tags.items())

    for key in itertools.cycle([host(number) for number in range(4000 * scale)]):
        yield f"{key} " + ",".join(f"usage_{s}={dice.random() * 100:.2f}" for s in CPU_STATES)


def agents(dice: random.Random, scale: int) -> Iterator[str]:
    """Telegraf on 64 hosts, each filling a request in turn: eight measurements of mixed shapes."""
    for number in itertools.cycle(range(64 * scale)):
        yield from collections(dice, f"node{number}", COLLECTIONS_PER_REQUEST)


def meters(dice: random.Random, scale: int) -> Iterator[str]:
    """A million power meters, each its own series, in random order."""
    numbers = list(range(1_000_000 * scale))
    dice.shuffle(numbers)
    for number in itertools.cycle(numbers):
        region = REGIONS[number % len(REGIONS)]
        yield f"meter,device=d{number:08x},region={region} watts={dice.randrange(30_000) / 10}"


@dataclass(frozen=True)
class Workload:
    name: str
    source: Source
    lines_per_request: int
    requests: int  # Distinct ones, which wrk sends round and round.
    connections: int
    measurement: str = "APIHealth"
    fields: float = 2  # On a line, as the mean of any one request.
    percentiles: tuple[str, ...] = ("p50", "p99")
    gzipped: bool = False
    scale: int = 1

    @property
    def route(self) -> str:
        return "/api/v2/write"

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Encoding": "gzip"} if self.gzipped else {}

    def rollup(self) -> dict[str, object]:
        stats = ["count", "sum", "min", "max", *self.percentiles]
        return {"measurement": self.measurement, "window": "10s", "stats": stats, "keep_raw": False}

    def prepare(self, seed: int) -> list[Unstamped]:
        """Generates the requests. That can take seconds, so the result is kept."""
        return _generate(self, seed)

    def write_bodies(self, path: Path, seed: int) -> float:
        """Writes them for `replay.lua`, stamped in milliseconds within the last five seconds.

        Returns the mean length of a line in bytes.
        """
        requests = self.prepare(seed)
        now, text_bytes = time.time_ns() // 10**6, 0
        with path.open("wb") as file:
            for template, ages in requests:
                body = template % tuple(now - age for age in ages)
                text_bytes += len(body)
                body = gzip.compress(body, 6) if self.gzipped else body
                file.write(b"%d\n%b" % (len(body), body))
        return text_bytes / (len(requests) * self.lines_per_request)


@functools.cache
def _generate(workload: Workload, seed: int) -> list[Unstamped]:
    dice = random.Random(seed)
    lines = workload.source(dice, workload.scale)
    requests = []
    for _ in range(workload.requests * workload.scale):
        aged = [(next(lines), dice.randrange(5000)) for _ in range(workload.lines_per_request)]
        template = "".join(f"{line.replace('%', '%%')} %d\n" for line, _ in aged)
        requests.append((template.encode(), [age for _, age in aged]))
    return requests


SINGLE = Workload("single", phones, lines_per_request=1, requests=4000, connections=256)
MOBILE = Workload("mobile", phones, lines_per_request=50, requests=400, connections=128)
MOBILE_GZIP = Workload(
    "mobile-gzip", phones, lines_per_request=50, requests=400, connections=128, gzipped=True
)
FLEET = Workload(
    "fleet",
    servers,
    lines_per_request=1000,
    requests=16,
    connections=16,
    measurement="cpu",
    fields=10,
    percentiles=(),
)
TELEGRAF = Workload(
    "telegraf",
    agents,
    lines_per_request=COLLECTIONS_PER_REQUEST * len(COLLECTION),
    requests=64,
    connections=16,
    measurement="*",
    fields=FIELDS_PER_COLLECTION / len(COLLECTION),
    percentiles=(),
)
MILLION = Workload(
    "million",
    meters,
    lines_per_request=1000,
    requests=1000,
    connections=16,
    measurement="meter",
    fields=1,
    percentiles=(),
)
WORKLOADS = {
    workload.name: workload for workload in (SINGLE, MOBILE, MOBILE_GZIP, FLEET, TELEGRAF, MILLION)
}
