"""Prints made-up `APIHealth` points: what an app's API calls look like from its users' phones."""

import argparse
import random
import time
from collections.abc import Iterator
from typing import NamedTuple


class Call(NamedTuple):
    tags: str
    typical_seconds: float
    typical_bytes: int
    failure_rate: float


CALLS = [
    Call("host=api.example.com,method=GET,path=/v1/feed", 0.12, 24_000, 0.004),
    Call("host=api.example.com,method=GET,path=/v1/users/*", 0.06, 1_500, 0.002),
    Call("host=api.example.com,method=POST,path=/graphql,operation=Search", 0.3, 9_000, 0.01),
    Call("host=img.example.com,method=GET,path=/photos/*", 0.2, 180_000, 0.006),
    Call("host=pay.example.com,method=POST,path=/v1/charges", 0.7, 800, 0.04),
]
SLOWDOWN_BY_COUNTRY = {"US": 1.0, "DE": 1.3, "JP": 1.6, "BR": 2.0, "IN": 2.4}
STATUS_BY_FAILURE = {"timeout": None, "offline": None, "dns": None, "http_status": 503}


def api_health(
    count: int, minutes: float, seed: int = 1, failing: str | None = None
) -> Iterator[str]:
    """`count` lines, spread evenly over the last `minutes`, with nanosecond timestamps.

    Half of the calls from the country `failing` fail.
    """
    dice = random.Random(seed)
    span = round(minutes * 60 * 10**9)
    start = time.time_ns() - span
    for number in range(count):
        call = dice.choice(CALLS)
        country, slowdown = dice.choice(list(SLOWDOWN_BY_COUNTRY.items()))
        tags = f"{call.tags},country={country}"
        duration = call.typical_seconds * slowdown * dice.lognormvariate(0, 0.45)
        if dice.random() < (0.5 if country == failing else call.failure_rate):
            reason, status = dice.choice(list(STATUS_BY_FAILURE.items()))
            tags += f",reason={reason}"
            duration = 10 if reason == "timeout" else duration
            outcome = "ok=false" + (f",status={status}i" if status else "")
        else:
            received = round(call.typical_bytes * dice.uniform(0.5, 1.5))
            outcome = f"ok=true,status=200i,bytes_received={received}i"
        fields = f"duration={duration:.4f},{outcome},bytes_sent={dice.randrange(200, 900)}i"
        yield f"APIHealth,{tags} {fields} {start + span * number // count}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--minutes", type=int, default=60, help="how far back the points reach")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for line in api_health(options.count, options.minutes, options.seed):
        print(line)


if __name__ == "__main__":
    main()
