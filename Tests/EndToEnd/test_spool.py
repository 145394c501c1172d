"""The spool under a real file system: limits, damage, failing disks, and changes of upstream."""

import os
import random
import subprocess
import time

import pytest

from harness import SECRET, Answer, wait_until

NOISE = random.Random(1)


def bulky(at, size=2000):
    """A line that compresses to a little over `size` bytes."""
    return f'm v="{NOISE.randbytes(size).hex()}" {at}'


def times(lines):
    return [int(line.rsplit(" ", 1)[1]) for line in lines]


def fill(gateway, bucket="metrics", size=2000):
    """Writes until it is refused, and returns how many were taken."""
    for at in range(10_000):
        answer = gateway.write(bulky(at, size), bucket)
        if answer.status != 204:
            assert answer.status == 503, answer.text
            assert int(answer.headers["Retry-After"]) >= 1
            return at
    raise AssertionError("no write was refused")


@pytest.fixture
def down(scripted):
    """An upstream that answers 503 until its script is replaced."""
    return scripted(lambda _: 503)


def test_a_full_spool_refuses_writes_keeps_what_it_took_and_recovers(weir, down):
    gateway = weir(upstream=down.upstream(), spool={"max_size": "256KiB"})
    taken = fill(gateway)
    assert 0.85 * 256 * 1024 < gateway.stats()["spool"]["bytes"] <= 0.9 * 256 * 1024
    assert gateway.admin("GET", "/health").status == gateway.request("GET", "/ready").status == 503

    down.script = lambda _: 204
    gateway.wait_until_delivered()
    assert times(down.lines()) == list(range(taken))
    wait_until(lambda: gateway.health()["status"] == "pass", "health to recover unaided")
    gateway.write(bulky(taken)).expect(204)


def test_drop_oldest_keeps_the_newest_and_spares_rows_and_other_upstreams(weir, down, scripted):
    healthy = scripted()
    gateway = weir(
        upstream=[
            down.upstream(when_full="drop_oldest"),
            healthy.upstream("healthy", send=["raw"]),
        ],
        spool={"max_size": "128KiB"},
        rollup={"measurement": "m", "window": "1m", "stats": ["count"]},
    )
    gateway.write(bulky(0)).expect(204)
    gateway.flush()
    for at in range(1, 200):
        gateway.write(bulky(at)).expect(204)
    down.script = lambda _: 204
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]

    assert 100 < ledger["dropped"] < 170
    assert times(line for line in down.lines() if line.startswith("m ")) == list(
        range(ledger["dropped"], 200)
    )
    rows = [line for line in down.lines() if line.startswith("m_1m")]
    assert (rows[0], rows[-1]) == ("m_1m v_count=1i 0", "m_1m v_count=200i 0")
    assert times(healthy.lines()) == list(range(200))


def test_held_buckets_may_take_half_the_spool_and_the_others_go_on(weir, scripted):
    missing = Answer(404, {"error": "database not found"})
    upstream = scripted(lambda got: missing if got.bucket == "held" else 204)
    gateway = weir(upstream=upstream.upstream(), spool={"max_size": "2MiB"})
    gateway.write(bulky(0)).expect(204)
    gateway.wait_until_delivered()
    taken = fill(gateway, "held")
    gateway.write(bulky(0), "a new name").expect(503)
    for at in range(1200):
        gateway.write(bulky(at)).expect(204)
    assert gateway.health()["status"] == "warn"
    assert gateway.stats()["spool"]["bytes"] >= 1 << 20
    upstream.script = lambda _: 204
    gateway.wait_until_delivered()
    assert times(upstream.lines("held")) == list(range(taken))


@pytest.mark.parametrize(("status", "when_full"), [(404, "reject"), (503, "drop_oldest")])
def test_a_backlog_at_one_upstream_evicts_no_small_token_at_another(
    weir, scripted, status, when_full
):
    missing = {"error": "database not found"}
    main = scripted(lambda _: Answer(status, missing))
    second = scripted(lambda got: Answer(404, missing) if got.bucket == "own" else 204)
    secret = SECRET[::-1]
    gateway = weir(
        upstream=[
            main.upstream(when_full=when_full),
            second.upstream("second", when_full="drop_oldest"),
        ],
        spool={"max_size": "512KiB"},
        token=[
            {"name": "app", "secret": SECRET, "buckets": ["flood"]},
            {"name": "other", "secret": secret, "buckets": ["own"]},
        ],
    )
    gateway.write("m v=1 1", "own", secret=secret).expect(204)
    wait_until(lambda: gateway.ledger("second")["state"] == "held", "the bucket to be held")
    for at in range(80):
        gateway.write(bulky(at, 8000), "flood")
    # The spool has settled by the time that the held bucket has been tried twice more.
    tries = gateway.ledger("second")["retries"] + 2
    wait_until(
        lambda: (now := gateway.ledger("second"))["retries"] >= tries or now["dropped"], "retries"
    )
    main.script = second.script = lambda _: 204
    gateway.wait_until_delivered()
    assert main.lines("own") == second.lines("own") == ["m v=1 1"]


def test_writes_stop_when_the_disk_has_less_than_min_free(weir):
    gateway = weir(spool={"min_free": "1000TiB"})
    assert "min_free" in gateway.write("m v=1").expect(503).text
    assert gateway.health()["status"] == "fail"


def test_delivered_segments_are_deleted_and_never_sent_again(weir, scripted):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream(), spool={"max_size": "1MiB"})
    for at in range(50):
        gateway.write(bulky(at)).expect(204)
    gateway.wait_until_delivered()
    wait_until(lambda: not list((gateway.data / "points").iterdir()), "the segments to go")
    gateway.restart(kill=True)
    gateway.write(bulky(50)).expect(204)
    assert gateway.wait_until_delivered()["upstreams"]["main"]["delivered"] == 51
    assert times(upstream.lines()) == list(range(51))


def test_a_kill_inside_a_reused_segment_loses_nothing_and_is_no_damage(weir, scripted):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream(), spool={"max_size": "8MiB"})
    sent = 0

    def write_and_see_a_spare():
        nonlocal sent
        gateway.write(bulky(sent, 20_000)).expect(204)
        sent += 1
        return set((gateway.data / "points").glob("*.spare"))

    spares = wait_until(write_and_see_a_spare, "a segment to be kept")
    wait_until(lambda: spares - write_and_see_a_spare(), "it to be used")
    upstream.script = lambda _: 503
    write_and_see_a_spare()
    gateway.restart(kill=True)
    upstream.script = lambda _: 204
    assert not write_and_see_a_spare()
    stats = gateway.wait_until_delivered()
    assert (stats["upstreams"]["main"]["delivered"], stats["spool"]["corrupt_records"]) == (sent, 0)
    assert set(times(upstream.lines())) == set(range(sent))
    assert gateway.run("spool", "verify").returncode == 0


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def segments(data):
    return sorted((data / "points").iterdir())


# The damage; how many of 40 one-line records it costs; what `corrupt_records` then says.
DAMAGE = {
    "a record": (lambda data: flip(segments(data)[1], 3000), 1, 1),
    "a record's length": (lambda data: flip(segments(data)[1], 22), 1, 1),
    "the last record": (lambda data: flip(segments(data)[-1], -5), 1, 1),
    "a segment's header": (lambda data: flip(segments(data)[0], 8), 0, 0),
    "a lost segment": (lambda data: segments(data)[1].unlink(), 4, 1),
    "a cut segment": (lambda data: os.truncate(segments(data)[1], 3000), 3, 1),
    "a torn tail": (lambda data: os.truncate(segments(data)[-1], 20_000), 0, 0),
    "one checkpoint": (lambda data: flip(data / "checkpoint.1", 40), 0, 1),
    "both checkpoints": (lambda data: [flip(path, 40) for path in data.glob("checkpoint.*")], 0, 2),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_costs_only_what_was_damaged_and_is_counted(weir, down, kind):
    damage, lost, counted = DAMAGE[kind]
    gateway = weir(upstream=down.upstream(), spool={"max_size": "256KiB"})
    for at in range(40):
        gateway.write(bulky(at)).expect(204)
    gateway.stop()
    damage(gateway.data)
    down.script = lambda _: 204
    gateway.start()
    gateway.write(bulky(40)).expect(204)
    stats = gateway.wait_until_delivered()

    ledger, arrived = stats["upstreams"]["main"], times(down.lines())
    assert (ledger["enqueued"], ledger["dropped"], len(arrived)) == (41, lost, 41 - lost)
    assert arrived == sorted(set(arrived))
    assert stats["spool"]["corrupt_records"] == counted
    if "record" in kind:
        assert len(list((gateway.data / "damaged").iterdir())) == 1


def test_a_second_weir_is_refused_the_folder(weir):
    first = weir()
    second = weir(start=False, spool={"dir": str(first.data)})
    done = second.run("serve")
    assert done.returncode != 0
    assert "another weir is using" in done.stderr


def test_a_backlog_follows_its_upstreams_name_and_is_not_discarded_unasked(weir, down, scripted):
    moved, newcomer = scripted(), scripted()
    gateway = weir(upstream=[down.upstream(), down.upstream("old")])
    gateway.write("m v=1 1").expect(204)

    remaining = [moved.upstream(), newcomer.upstream("new")]
    assert "weir spool forget old" in gateway.reload(upstream=remaining).expect(400).text
    gateway.stop()
    assert "weir spool forget old" in gateway.run("serve").stderr
    assert gateway.run("spool", "forget", "old").returncode == 0
    gateway.start()
    gateway.write("m v=2 2").expect(204)
    assert sorted(gateway.wait_until_delivered()["upstreams"]) == ["main", "new"]
    assert (moved.lines(), newcomer.lines()) == (["m v=1 1", "m v=2 2"], ["m v=2 2"])


def test_an_idle_weir_writes_nothing(gateway):
    def written():
        with open(f"/proc/{gateway.pid}/io") as counters:
            return dict(line.split(": ") for line in counters)["write_bytes"]

    gateway.write("m v=1").expect(204)
    gateway.wait_until_delivered()
    wait_until(lambda: gateway.stats()["spool"]["bytes"] == 0)
    before, since = written(), gateway.stats()["uptime_seconds"]
    wait_until(lambda: gateway.stats()["uptime_seconds"] >= since + 3)
    assert written() == before


def test_a_key_is_remembered_after_its_record_is_freed_and_a_crash(gateway):
    key = {"Idempotency-Key": "batch-1"}
    gateway.write("m v=1 1\nbad", headers=key).expect(400)
    gateway.wait_until_delivered()
    wait_until(lambda: gateway.stats()["spool"]["bytes"] == 0)
    gateway.restart(kill=True)
    gateway.write("m v=1 1\nbad", headers=key, gzip=True).expect(400)
    gateway.write("m v=2 2", headers=key).expect(422)
    assert gateway.lines() == ["m v=1 1"]


def under_strace(weir, injection, **sections):
    strace = ["strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=fdatasync", "-e"]
    # LeakSanitizer cannot run under a tracer.
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    return weir(wrapper=[*strace, f"inject=fdatasync:{injection}"], env=env, **sections)


def test_the_204_waits_for_fdatasync(weir):
    gateway = under_strace(weir, "delay_enter=300ms")
    start = time.monotonic()
    gateway.write("m v=1").expect(204)
    assert time.monotonic() - start >= 0.3


def test_a_failing_fdatasync_is_503_and_weir_still_starts_and_delivers(weir, down):
    first = weir(upstream=down.upstream())
    first.write("m v=1 1").expect(204)
    first.stop()
    down.script = lambda _: 204
    failing = under_strace(
        weir, "error=EIO", upstream=down.upstream(), spool={"dir": str(first.data)}
    )
    assert "Retry-After" in failing.write("m v=2 2").expect(503).headers
    assert failing.health()["status"] == "fail"
    wait_until(lambda: down.lines() == ["m v=1 1"], "the backlog")


def test_after_one_failed_sync_weir_recovers_with_no_write_to_prompt_it(weir):
    # strace counts each thread's calls, and only the writer's thread makes this many.
    gateway = under_strace(weir, "error=EIO:when=40")
    statuses = [gateway.write(f"m v=1 {at}").status for at in range(40)]
    assert statuses == [204] * 39 + [503]
    wait_until(lambda: gateway.request("GET", "/ready").status == 200, "readiness")
    gateway.write("m v=1 40").expect(204)
    assert times(gateway.lines()) == [*range(39), 40]


def test_a_full_disk_is_503_and_weir_still_starts_drains_and_recovers(weir, down, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]).returncode != 0:
        pytest.skip("mounting a small file system needs root")
    try:
        gateway = weir(
            upstream=down.upstream(), spool={"dir": str(tmp_path / "data"), "min_free": "0B"}
        )
        taken = fill(gateway, size=20_000)
        with pytest.raises(OSError, match="No space"):
            (tmp_path / "filler").write_bytes(bytes(1 << 20))
        gateway.restart(kill=True)
        down.script = lambda _: 204
        gateway.wait_until_delivered(flush=False)
        assert times(down.lines()) == list(range(taken))
        wait_until(lambda: gateway.write(bulky(taken, 20_000)).status == 204, "room")
        wait_until(lambda: gateway.health()["status"] == "pass", gateway.health)
        gateway.stop()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_traffic_that_changes_after_its_compression_was_learned_arrives_whole(weir, scripted):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream(), server={"threads": 1})
    dice = random.Random(2)
    readings = [f"cpu,host=h{at % 20} v={dice.random()} {at}" for at in range(60_000)]
    notes = [f'note t="{"é日z"[at % 3] * dice.randrange(60)}" {at}' for at in range(8000)]
    lines = readings[:50_000] + notes + readings[50_000:]
    for start in range(0, len(lines), 4000):
        gateway.write("\n".join(lines[start : start + 4000])).expect(204)
    gateway.wait_until_delivered()
    assert upstream.lines() == lines


def test_influxdb_reads_numbers_that_were_compressed_in_learned_codes(weir, db):
    gateway = weir(upstream=db.upstream(), server={"threads": 1})
    dice = random.Random(3)
    points = [{"time": at, "v": dice.uniform(-1000, 1000)} for at in range(60_000)]
    for start in range(0, len(points), 4000):
        lines = (f"probe v={point['v']} {point['time']}" for point in points[start : start + 4000])
        gateway.write("\n".join(lines)).expect(204)
    gateway.wait_until_delivered()
    assert db.points("probe") == points
