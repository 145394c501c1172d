"""Sends weir good and bad lines with wrk, then checks that every line is accounted for."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT, Gateway, Influx

from .load import LedgerError, require_equal, run_wrk
from .servers import Nginx


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make loadtest ARGS=",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seconds", type=float, default=10, help="how long to send for")
    parser.add_argument("--connections", type=int, default=64, help="kept open")
    parser.add_argument("--lines", type=int, default=50, help="in each request")
    parser.add_argument("--bad", type=float, default=0.01, help="the share of bad lines")
    parser.add_argument("--seed", type=int, default=1, help="of the choice of lines")
    parser.add_argument(
        "--influxdb", action="store_true", help="deliver to InfluxDB, not nginx, and count there"
    )
    return parser.parse_args()


def run(options: argparse.Namespace, folder: Path, stack: ExitStack) -> None:
    database = None
    if options.influxdb:
        database = stack.enter_context(Influx(folder / "influxdb")).database()
        upstream = database.upstream()
    else:
        upstream = stack.enter_context(Nginx(folder / "sink")).upstream()
    weir = stack.enter_context(Gateway(folder / "weir", server={"threads": 0}, upstream=upstream))

    counts = run_wrk(
        "mixed.lua",
        weir.url,
        precision="us",
        connections=options.connections,
        seconds=options.seconds,
        lines=options.lines,
        bad=options.bad,
        seed=options.seed,
    )
    sent = counts["good_lines"] + counts["bad_lines"]
    print(
        f"{counts['sent']:,} requests in {counts['seconds']:.1f} s:"
        f" {sent / counts['seconds']:,.0f} lines a second,"
        f" p50 {counts['p50_ms']:.1f} ms, p99 {counts['p99_ms']:.1f} ms\n"
    )

    stats = weir.wait_until_delivered(timeout=60 + 20 * options.seconds)
    accepted, rejected = (stats["tokens"]["app"][key] for key in ("accepted", "rejected"))
    checks = [
        ("sent = accepted + rejected", sent, accepted + rejected),
        ("good lines = accepted", counts["good_lines"], accepted),
        ("accepted = delivered", accepted, stats["upstreams"]["main"]["delivered"]),
        ("requests with a bad line = 400s", counts["bad_requests"], counts["status_400"]),
        ("other requests = 204s", counts["sent"] - counts["bad_requests"], counts["status_204"]),
    ]
    if database:
        checks.append(("accepted = in InfluxDB", accepted, database.count("load", "value")))
    for what, expected, found in checks:
        require_equal(what, found, expected)
        print(f"ok  {what:32} {found:12,}")


def main() -> None:
    options = parse_options()
    (ROOT / ".build").mkdir(exist_ok=True)
    try:
        # Not under /tmp, which may be memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=ROOT / ".build") as folder, ExitStack() as stack:
            run(options, Path(folder), stack)
    except LedgerError as error:
        sys.exit(f"FAILED  {error}")


if __name__ == "__main__":
    main()
