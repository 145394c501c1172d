"""Delivery to a real InfluxDB 1.x."""

import json
import time

import pytest

from harness import Answer, request, wait_until

WEEK = 7 * 24 * 3600


def relay_to(db, *, may_query=True):
    """A script that passes requests on to the real server, so that they can be counted."""

    def script(received):
        if received.path == "/query" and not may_query:
            return Answer(403, {"error": "error authorizing query: requires READ"})
        reply = request(
            "POST",
            db.server.url + received.path,
            received.body,
            params={"db": db.name},
            headers={"Content-Type": received.headers["Content-Type"]},
        )
        return Answer(reply.status, reply.body, {"Content-Type": "application/json"})

    return script


def letters(gateway):
    return json.loads(gateway.run("dead", "ls", "--json").stdout)["letters"]


def test_every_tenth_line_conflicting_costs_three_requests_a_batch(weir, db, scripted):
    db.write("m v=0 0").expect(204)
    relay = scripted(relay_to(db))
    gateway = weir(upstream=relay.upstream())
    for start in range(1, 20_001, 5000):
        lines = [f"m v={at}{'i' if at % 10 == 0 else ''} {at}" for at in range(start, start + 5000)]
        gateway.write(lines).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]

    assert (ledger["delivered"], ledger["dead_lettered"]) == (18_000, 2000)
    assert db.count("m", "v") == 18_001
    assert len(relay.requests) <= 4 * 3
    found = letters(gateway)
    assert sum(letter["points"] for letter in found) == 2000
    assert all(
        "is type integer, already exists as type float" in letter["reason"] for letter in found
    )


def test_a_type_conflicts_only_in_its_own_shard(weir, db, scripted):
    db.write(["m v=0 0", f"m v=0 {4 * WEEK}"], precision="s").expect(204)
    relay = scripted(relay_to(db))
    gateway = weir(upstream=relay.upstream())
    times = [week * WEEK + second for second in range(1, 101) for week in (0, 2, 4)]
    gateway.write([f"m v=1i {at}" for at in times], precision="s").expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"]) == (100, 200)
    assert len(db.query(f"SELECT v FROM m WHERE time > {2 * WEEK}s AND time < {3 * WEEK}s")) == 100
    assert len(relay.requests) <= 8


def test_of_two_types_in_a_first_write_the_earlier_wins(weir, db):
    gateway = weir(upstream=db.upstream())
    gateway.write(["t v=1 1", "t v=2i 2", "t v=3 3"]).expect(204)
    gateway.wait_until_delivered()
    assert db.points("t") == [{"time": 1, "v": 1}, {"time": 3, "v": 3}]
    assert "t v=2i 2" in gateway.run("dead", "cat").stdout


def test_lines_past_retention_are_found_by_their_time(weir, db, scripted):
    db.query(f'ALTER RETENTION POLICY autogen ON "{db.name}" DURATION 1d SHARD DURATION 1h')
    relay = scripted(relay_to(db))
    gateway = weir(upstream=relay.upstream())
    now = int(time.time())
    gateway.write(
        [f"m v=1 {now - at - (WEEK if at % 4 == 0 else 0)}" for at in range(1000)], precision="s"
    ).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"], db.count("m", "v")) == (750, 250, 750)
    assert "retention policy" in letters(gateway)[0]["reason"]
    assert len(relay.requests) == 3


def test_an_unsigned_field_arrives_as_an_integer_where_it_fits(weir, db):
    gateway = weir(upstream=db.upstream())
    gateway.write(["t n=3u 1", "t n=18446744073709551615u,k=1u 2"]).expect(204)
    gateway.wait_until_delivered()
    assert (db.points("t"), db.field_types("t")) == ([{"time": 1, "n": 3}], {"n": "integer"})
    assert "t n=18446744073709551615u,k=1u 2" in gateway.run("dead", "cat").stdout


def test_a_tag_s_limit_costs_only_the_new_values_where_weir_may_not_read_them(
    weir, private_influx, scripted
):
    db = private_influx({"INFLUXDB_DATA_MAX_VALUES_PER_TAG": "5"}).database()
    db.write([f"m,host=h{host} v=0 0" for host in range(5)]).expect(204)
    gateway = weir(upstream=scripted(relay_to(db, may_query=False)).upstream())
    gateway.write([f"m,host=h{at % 7} v=1 {at}" for at in range(1, 71)]).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"], db.count("m", "v")) == (50, 20, 55)


@pytest.mark.parametrize(
    ("series", "measurement"),
    [("m,host=h", "m"), ('é";\\ DROP\\,,"\\ tag\\="=a\\\\b\\,"\u00a0', 'é"; DROP,')],
    ids=["plain", "awkward"],
)
def test_a_tag_s_values_settle_a_batch_at_its_limit_in_three_requests(
    weir, private_influx, scripted, series, measurement
):
    db = private_influx({"INFLUXDB_DATA_MAX_VALUES_PER_TAG": "1000"}).database()
    db.write([f"{series}{host} v=0 0" for host in range(1000)]).expect(204)
    relay = scripted(relay_to(db))
    gateway = weir(upstream=relay.upstream())
    hosts = [f"new{at}" if at % 2 else at % 1000 for at in range(5000)]
    lines = [f"{series}{host} v=1 {at + 1}" for at, host in enumerate(hosts)]
    gateway.write(lines, db.name).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]

    assert (ledger["delivered"], ledger["dead_lettered"]) == (2500, 2500)
    assert db.count(measurement, "v") == 3500
    assert [received.path for received in relay.requests] == ["/write", "/query", "/write"]
    assert "max-values-per-tag" in letters(gateway)[0]["reason"]


def test_what_is_created_gets_its_retention_whichever_bucket_comes_first(weir, influx):
    db = influx.database(create=False)
    retention = {db.name: "7d", "*/5m": "90d", "*/*": "1h", "*/kept": "forever"}
    gateway = weir(upstream=db.upstream(create_buckets=True, retention=retention))
    for suffix in ["/5m", "", "/kept", "/other"]:
        gateway.write("m v=1", db.name + suffix).expect(204)
        gateway.wait_until_delivered()
    policies = db.query("SHOW RETENTION POLICIES")
    assert {policy["name"]: (policy["duration"], policy["default"]) for policy in policies} == {
        "autogen": ("168h0m0s", True),
        "5m": ("2160h0m0s", False),
        "kept": ("0s", False),
        "other": ("1h0m0s", False),
    }


def test_an_unknown_retention_policy_holds_only_its_bucket_until_a_reload_maps_it(weir, db):
    gateway = weir(upstream=db.upstream())
    gateway.write("held v=1 1", db.name, route="/write", rp="nope").expect(204)
    ledger = wait_until(lambda: (got := gateway.ledger())["state"] == "held" and got)
    assert "retention policy not found" in ledger["last_error"]
    gateway.write("free v=1 1").expect(204)
    wait_until(lambda: db.count("free", "v") == 1)

    assert (
        gateway.reload(upstream=db.upstream(bucket_map={f"{db.name}/nope": db.name})).status < 300
    )
    assert gateway.wait_until_delivered()["upstreams"]["main"]["state"] == "ok"
    assert db.count("held", "v") == 1


def test_a_missing_database_is_held_or_created(weir, influx):
    awaited, made = influx.database(create=False), influx.database(create=False)
    gateway = weir(
        upstream=[
            awaited.upstream("waits"),
            made.upstream(
                "makes", create_buckets=True, bucket_map={"metrics": f"{made.name}/long term"}
            ),
        ]
    )
    gateway.write("m v=1 1").expect(204)
    gateway.wait_until_delivered("makes")
    assert made.query('SELECT v FROM "long term".m') == [{"time": 1, "v": 1}]
    wait_until(lambda: "database not found" in (gateway.ledger("waits")["last_error"] or ""))
    influx.database(awaited.name)
    gateway.wait_until_delivered()
    assert awaited.count("m", "v") == 1


def test_an_outage_and_a_kill_lose_nothing(weir, private_influx):
    influx = private_influx()
    db = influx.database()
    gateway = weir(upstream=db.upstream())
    influx.stop()
    for start in range(0, 1000, 100):
        gateway.write([f"m v={at} {at}" for at in range(start, start + 100)]).expect(204)
    wait_until(lambda: gateway.health()["status"] == "warn", "a warning")
    gateway.kill()
    influx.start()
    gateway.start()
    assert gateway.wait_until_delivered()["upstreams"]["main"]["delivered"] == 1000
    assert [point["v"] for point in db.points("m")] == list(range(1000))


def test_a_replay_goes_to_its_upstream_alone_and_is_not_rolled_up_again(weir, db, scripted):
    db.write("m v=0 0").expect(204)
    other = scripted()
    gateway = weir(
        upstream=[db.upstream(), other.upstream("other", send=["raw"])],
        rollup={"measurement": "m", "window": "1m", "stats": ["count"]},
    )
    gateway.write(["m v=1i 1", "m v=2i 2"]).expect(204)
    gateway.wait_until_delivered()
    gateway.restart(kill=True)
    db.drop()
    db.server.database(db.name)
    assert json.loads(gateway.run("dead", "replay", "--json").stdout)["points"] == 2
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]

    assert db.points("m") == [{"time": 1, "v": 1}, {"time": 2, "v": 2}]
    assert db.measurements() == ["m"]
    assert (ledger["enqueued"], ledger["delivered"], ledger["dead_lettered"]) == (5, 3, 2)
    assert (len(other.lines()), letters(gateway)) == (2, [])
