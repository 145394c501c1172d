"""Runs wrk with one of the scripts in `wrk/`."""

import json
import math
import os
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import BUCKET, SECRET, tool

SCRIPTS = Path(__file__).parent / "wrk"
SECONDS_TO_ANSWER = 20


class LedgerError(Exception):
    """What was sent and what was counted disagree, so the run proves nothing."""


def require_equal(what: str, found: float, expected: float) -> None:
    if found != expected:
        raise LedgerError(f"{what}: expected {expected:,.0f}, found {found:,.0f}")


def run_wrk(
    script: str,
    url: str,
    *,
    precision: str,
    connections: int,
    seconds: float,
    route: str = "/api/v2/write",
    headers: Mapping[str, str] | None = None,
    wrapper: Sequence[str] = (),
    **options: object,
) -> Mapping[str, float]:
    """Returns the script's counts, such as `sent` and `status_204`. A missing one reads as 0."""
    command = [*wrapper, tool("wrk"), "--threads", "1", "--connections", str(connections)]
    command += ["--duration", str(math.ceil(seconds) + SECONDS_TO_ANSWER)]
    command += ["--timeout", str(SECONDS_TO_ANSWER), "--script", str(SCRIPTS / script)]
    for name, value in {"Authorization": f"Token {SECRET}", **(headers or {})}.items():
        command += ["--header", f"{name}: {value}"]
    command += [f"{url}{route}?bucket={BUCKET}&precision={precision}", "--"]
    command += [f"{k}={v}" for k, v in {"seconds": seconds, **options}.items() if v is not None]
    environment = {**os.environ, "LUA_PATH": f"{SCRIPTS}/?.lua;;"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    counts: dict[str, float] = defaultdict(int, json.loads(done.stdout.splitlines()[-1]))
    require_equal("requests answered", counts["answered"], counts["sent"])
    return counts
