"""The demo's live traffic: one country starts to fail, an alert fires, and then it resolves."""

import json
import time
from contextlib import suppress
from itertools import count
from threading import Event

from sample import api_health

from harness import Gateway, Received, ScriptedUpstream

COUNTRY = "BR"
CALLS_PER_SECOND = 200
ALERT = {
    "name": "availability",
    "measurement": "APIHealth",
    "field": "ok",
    "stat": "mean",
    "by": ["country"],
    "over": "10s",
    "grace": "1s",
    "below": 0.9,
    "min_count": 100,
    "notify": ["terminal"],
}


def say(message: str) -> None:
    # One write, since the pager's thread prints too.
    print(f"{time.strftime('%H:%M:%S')}  {message}\n", end="", flush=True)


class Pager:
    """Stands in for Slack, and prints the messages that weir sends it."""

    def __init__(self) -> None:
        self.server = ScriptedUpstream(self._receive)
        self.notifier = {"name": "terminal", "kind": "slack", "url": self.server.url}
        self.is_firing = Event()

    def _receive(self, message: Received) -> int:
        for line in json.loads(message.body)["text"].splitlines():
            say(line)
            if f'country="{COUNTRY}"' in line:
                self.is_firing.set() if "is firing" in line else self.is_firing.clear()
        return 200


class Traffic:
    def __init__(self, gateway: Gateway, bucket: str, secret: str) -> None:
        self._gateway, self._bucket, self._secret = gateway, bucket, secret
        self._seeds = count(2)

    def send_for_a_second(self, failing: str | None = None) -> None:
        """Raises `EOFError` once weir has stopped."""
        time.sleep(1)
        if not self._gateway.process or self._gateway.process.exit_code is not None:
            raise EOFError
        lines = list(api_health(CALLS_PER_SECOND, 1 / 60, next(self._seeds), failing))
        # The user may be trying out a drain, another limit or a stop.
        with suppress(OSError):
            self._gateway.write(lines, self._bucket, secret=self._secret)

    def send_for(self, seconds: int, failing: str | None = None) -> None:
        for _ in range(seconds):
            self.send_for_a_second(failing)


def repeat_incidents(traffic: Traffic, pager: Pager, pause_seconds: int) -> None:
    """Returns when weir stops."""
    say(f"{CALLS_PER_SECOND} calls a second now come from five countries. Watch the status page.")
    with suppress(EOFError):
        while True:
            traffic.send_for(pause_seconds)
            say(f"Half of the calls from {COUNTRY} start to fail.")
            while not pager.is_firing.is_set():
                traffic.send_for_a_second(COUNTRY)
            traffic.send_for(pause_seconds, COUNTRY)
            say(f"The fault in {COUNTRY} is repaired.")
            while pager.is_firing.is_set():
                traffic.send_for_a_second()
            traffic.send_for(4 * pause_seconds)
