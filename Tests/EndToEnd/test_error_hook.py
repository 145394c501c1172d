"""`error_hook`, and the limit on dead letters."""

import json
import random
from pathlib import Path

import pytest

from harness import Answer, wait_until

REFUSAL = Answer(400, {"error": "unable to parse; $(touch forged)"})


def events(gateway):
    path = gateway.folder / "events"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def with_hook(weir, **sections):
    gateway = weir(start=False, **sections)
    gateway.configure(server={"error_hook": ["tee", "-a", str(gateway.folder / "events")]})
    return gateway.start()


def test_the_hook_gets_each_dead_letter_as_json(weir, scripted):
    gateway = with_hook(weir, upstream=scripted(lambda _: REFUSAL).upstream())
    gateway.write('m v="a\nb" 1').expect(204)
    assert wait_until(lambda: events(gateway)) == [
        {
            "event": "dead_letter",
            "upstream": "main",
            "bucket": "metrics",
            "reason": "unable to parse; $(touch forged)",
            "points": 1,
            "lines": ['m v="a\nb" 1'],
        }
    ]


def test_the_hook_hears_of_drops(weir, scripted):
    upstream = scripted(lambda _: 503).upstream(when_full="drop_oldest")
    gateway = with_hook(weir, upstream=upstream, spool={"max_size": "64KiB"})
    noise = random.Random(1)
    for at in range(100):
        gateway.write(f'm v="{noise.randbytes(1000).hex()}" {at}').expect(204)
    wait_until(
        lambda: 0 < sum(event["points"] for event in events(gateway)) == gateway.ledger()["dropped"]
    )
    assert {event["event"] for event in events(gateway)} == {"drop"}
    assert events(gateway)[0]["lines"][0].endswith(" 0")


@pytest.mark.stress
def test_the_hook_hears_of_a_state_that_lasts(weir, scripted):
    gateway = with_hook(weir, upstream=scripted(lambda _: 401).upstream())
    gateway.write("m v=1 1").expect(204)
    (event,) = wait_until(lambda: events(gateway), timeout=60)
    assert (event["event"], event["state"], event["reason"]) == ("state", "held", "HTTP 401")
    assert gateway.stats()["uptime_seconds"] >= 30


@pytest.mark.parametrize("hook", [["sleep", "5"], ["/no/such/program"]])
def test_a_slow_or_missing_hook_does_not_slow_delivery(weir, scripted, hook):
    upstream = scripted(lambda got: Answer(400, {"error": f"unable to parse {got.lines[0]}"}))
    gateway = weir(upstream=upstream.upstream(), server={"error_hook": hook})
    gateway.write([f"m v=1 {at}" for at in range(200)]).expect(204)
    assert gateway.wait_until_delivered()["upstreams"]["main"]["dead_lettered"] == 200
    wait_until(lambda: "error_hook" in gateway.log, "a warning")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ("script", "ending"),
    [("echo $$ >pid; exec sleep 30", "kill"), ("sleep 30 & echo $! >pid; wait", "stop")],
    ids=["kill", "stop"],
)
def test_the_hook_inherits_no_socket_and_ends_with_weir(weir, scripted, script, ending):
    hook = {"error_hook": ["sh", "-c", script]}
    gateway = weir(upstream=scripted(lambda _: REFUSAL).upstream(), server=hook)
    gateway.write("m v=1 1").expect(204)
    file = gateway.folder / "pid"
    pid = int(wait_until(lambda: file.exists() and file.read_text(), "the hook"))
    descriptors = Path(f"/proc/{pid}/fd")
    wait_until(lambda: {path.name for path in descriptors.iterdir()} == {"0", "1", "2"}, timeout=5)
    getattr(gateway, ending)()
    wait_until(lambda: not is_running(pid), "the hook to end", timeout=5)


def test_past_dead_letter_size_the_oldest_letters_go(weir, scripted):
    gateway = weir(
        upstream=scripted(lambda _: REFUSAL).upstream(), spool={"dead_letter_size": "64KiB"}
    )
    noise = random.Random(1)
    for at in range(20):
        gateway.write(f'm v="{noise.randbytes(8000).hex()}" {at}').expect(204)
        wait_until(
            lambda at=at: (
                gateway.ledger()["dead_letter_points"] > 0
                and gateway.ledger()["dead_lettered"] > at
            )
        )
    kept = [
        int(line.split()[-1])
        for line in gateway.run("dead", "cat").stdout.splitlines()
        if line[0] == "m"
    ]
    assert 1 < len(kept) < 10
    assert kept == list(range(20 - len(kept), 20))
    assert "the oldest dead letters were deleted" in gateway.log
    wait_until(
        lambda: (
            sum(path.stat().st_size for path in gateway.data.glob("upstreams/main/dead/*")) < 66_000
        )
    )
