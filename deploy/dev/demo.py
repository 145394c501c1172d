"""`make run`: weir in front of a private InfluxDB, with sample data and an incident."""

import argparse
import fcntl
import itertools
import secrets
import shlex
import shutil
import signal
import sys
import textwrap
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from incident import ALERT, Pager, Traffic, repeat_incidents
from sample import api_health

from harness import BINARY, ROOT, Database, Gateway, Influx, ProcessError, tool
from harness.process import is_free

BUCKET = "mobile"
POINTS = 20_000
MINUTES = 3
USUAL_PORTS = (8186, 8187)
ROLLUP = {
    "measurement": "APIHealth",
    "window": "1m",
    "by": ["host"],
    "fields": ["duration", "ok"],
    "stats": ["count", "sum", "mean", "p50", "p99"],
    "histogram": {"from": 0.005, "to": 60, "growth": 1.25},
    "revise_every": "5s",
}


def start_influxdb(folder: Path, stack: ExitStack) -> Database | None:
    try:
        tool("influxd")
    except FileNotFoundError:
        print("InfluxDB could not be had here, so weir delivers to a file instead.")
        return None
    return stack.enter_context(Influx(folder / "influxdb")).database(BUCKET)


def configure_weir(
    folder: Path, secret: str, database: Database | None, pager: Pager, any_port: bool
) -> Gateway:
    gateway = Gateway(
        folder / "weir",
        ports=None if any_port or not all(map(is_free, USUAL_PORTS)) else USUAL_PORTS,
        token={"name": "demo", "secret": secret, "buckets": [BUCKET]},
        rollup=ROLLUP,
        alert=ALERT,
        notifier=pager.notifier,
    )
    if database:
        gateway.configure(upstream={"name": "main", "api": "v1", "url": database.server.url})
    return gateway


def send_sample(gateway: Gateway, secret: str) -> None:
    lines = api_health(POINTS, MINUTES)
    while batch := list(itertools.islice(lines, 500)):
        gateway.write(batch, BUCKET, secret=secret, gzip=True).expect(204)
    gateway.wait_until_delivered()


def print_rollup_from_influxdb(database: Database) -> None:
    stored = database.count("APIHealth", "duration")
    print(f"InfluxDB holds {stored:,} of them, and their rollup, APIHealth_1m:\n")
    print(f"  {'UTC':5}  {'host':16} {'calls':>6} {'mean':>8} {'p50':>8} {'p99':>9} {'ok':>7}")
    for row in sorted(database.points("APIHealth_1m"), key=lambda row: (row["host"], row["time"])):
        minute = time.strftime("%H:%M", time.gmtime(row["time"] // 10**9))
        mean, p50, p99 = (f"{row[f'duration_{s}'] * 1000:.0f} ms" for s in ("mean", "p50", "p99"))
        print(
            f"  {minute}  {row['host']:16} {row['duration_count']:6}"
            f" {mean:>8} {p50:>8} {p99:>9} {row['ok_mean']:7.1%}"
        )


def print_percentile(gateway: Gateway) -> None:
    words = ["query", "APIHealth_1m", "duration", "p95", "--by", "host", "--last", "1h", "--run"]
    command = shlex.join([str(BINARY), *words, "--config", str(gateway.config_path)])
    done = gateway.run(*words)
    print(f"\nThe p95 of all those minutes together, in seconds:\n  {command}\n")
    print(textwrap.indent(done.stdout + done.stderr, "  "), end="")


def print_rollup_from_file(gateway: Gateway) -> None:
    print(f"They are in {gateway.folder}/delivered/{BUCKET}.lp, with their rollup:\n")
    for line in gateway.lines(BUCKET):
        if line.startswith("APIHealth_1m"):
            print(f"  {line}")


def print_what_to_try(gateway: Gateway, secret: str, database: Database | None) -> None:
    print(
        "\nWrite a point:\n"
        f"  curl -i '{gateway.url}/api/v2/write?bucket={BUCKET}'"
        f" -H 'Authorization: Token {secret}' \\\n"
        "    --data-binary 'APIHealth,host=my.example.com duration=0.25,ok=true'"
    )
    if database:
        print(
            "Read it back:\n"
            f"  curl -G '{database.server.url}/query?db={BUCKET}' \\\n"
            "    --data-urlencode \"q=SELECT * FROM APIHealth WHERE host = 'my.example.com'\""
        )
    print(
        f"\nStatus page:    {gateway.admin_url}/\n"
        f"Configuration:  {gateway.config_path}\n"
        f"Log:            {gateway.log_path}\n\n"
        "Serving until Ctrl-C.\n",
        flush=True,
    )


def serve(folder: Path, any_port: bool, pause_seconds: int) -> None:
    secret = secrets.token_urlsafe(18)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        database = start_influxdb(folder, stack)
        pager = Pager()
        stack.enter_context(pager.server)
        gateway = stack.enter_context(configure_weir(folder, secret, database, pager, any_port))
        send_sample(gateway, secret)
        print(f"\nSent weir {POINTS:,} sample API calls from the last {MINUTES} minutes.")
        if database:
            print_rollup_from_influxdb(database)
            print_percentile(gateway)
        else:
            print_rollup_from_file(gateway)
        print_what_to_try(gateway, secret, database)
        repeat_incidents(Traffic(gateway, BUCKET, secret), pager, pause_seconds)
    print("\nStopped.")


def main() -> None:
    # The servers have process groups of their own, so only this script can stop them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / ".build/demo", help="for their data")
    parser.add_argument("--any-port", action="store_true", help="leave 8186 and 8187 alone")
    parser.add_argument(
        "--pause", type=int, default=15, help="seconds before an incident, and before its repair"
    )
    options = parser.parse_args()
    folder = options.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"another `make run` is using {folder}")
        for leftover in ("influxdb", "weir"):
            shutil.rmtree(folder / leftover, ignore_errors=True)
        try:
            serve(folder, options.any_port, options.pause)
        except ProcessError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
