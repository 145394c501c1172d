"""What weir does with each answer an upstream can give.

InfluxDB 2 and 3 cannot be installed from Debian, so a scripted upstream gives their documented
answers. test_delivery_influxdb.py has the real 1.x.
"""

import json
import os
import ssl
import subprocess
import threading
import time
from itertools import pairwise
from urllib.parse import parse_qs

import pytest

from harness import BINARY, SECRET, Answer, wait_until


def v1(status, text):
    return Answer(status, {"error": text})


def v2(status, text):
    return Answer(status, {"code": "invalid", "message": text})


def page(status):
    return Answer(status, "<html><body>Sign in</body></html>", {"Content-Type": "text/html"})


def numbered(count, measurement="m"):
    return [f"{measurement} v={number} {number}" for number in range(count)]


def wait_for_state(gateway, state):
    return wait_until(lambda: (ledger := gateway.ledger())["state"] == state and ledger, state)


@pytest.mark.parametrize(
    ("settings", "path", "params", "authorization"),
    [
        (
            {"api": "v1", "username": "u", "password": "p"},
            "/write",
            {"db": "a b", "rp": "r&p", "precision": "ns"},
            "Basic dTpw",
        ),
        (
            {"api": "v2", "token": "t", "org": "my org"},
            "/api/v2/write",
            {"org": "my org", "bucket": "a b/r&p", "precision": "ns"},
            "Token t",
        ),
        (
            {"api": "v3", "token": "t", "compression": "none"},
            "/api/v3/write_lp",
            {"db": "a b/r&p", "precision": "nanosecond"},
            "Bearer t",
        ),
    ],
    ids=["v1", "v2", "v3"],
)
def test_each_version_is_addressed_in_its_own_way(
    weir, scripted, settings, path, params, authorization
):
    upstream = scripted()
    gateway = weir(upstream=upstream.upstream(url=f"{upstream.url}/prefix", **settings))
    gateway.write("m n=3u 5", "a b/r&p", precision="s").expect(204)
    gateway.wait_until_delivered()
    (received,) = upstream.requests
    assert (received.path, received.params) == (f"/prefix{path}", params)
    assert received.headers["Authorization"] == authorization
    assert received.headers["Content-Encoding"] == (None if "compression" in settings else "gzip")
    assert received.lines == [f"m n=3{'i' if settings['api'] == 'v1' else 'u'} 5000000000"]


FAILURES = {
    "hang-up": (None, "retrying", ""),
    "timeout": (v1(500, "timeout"), "retrying", "timeout"),
    "cache full": (v1(500, "engine: cache-max-memory-size exceeded: (9/8)"), "retrying", "cache"),
    "throttled": (Answer(503, "request throttled, queue full"), "retrying", "throttled"),
    "408": (Answer(408), "retrying", "408"),
    "quota": (v2(429, "org has exceeded its series cardinality limit"), "retrying", "cardinality"),
    "WAL": (v2(400, "write buffer error: error from wal: gone"), "retrying", "wal"),
    "3.x disk full": (
        v2(400, "write buffer error: catalog update error: object store error"),
        "retrying",
        "object store",
    ),
    "3.x overloaded": (v2(400, "this service is overloaded, please try again"), "retrying", "load"),
    "VictoriaMetrics disk low": (
        Answer(503, "cannot process influx line protocol data: cannot store metrics: read-only"),
        "retrying",
        "read-only",
    ),
    "QuestDB disk full": (
        v2(500, "failed to parse line protocol:errors encountered on line(s):write error: m"),
        "retrying",
        "write error",
    ),
    "503 in words about data": (v1(503, "field type conflict"), "retrying", "503"),
    "504 in words of success": (v1(504, "hinted handoff queue not empty"), "retrying", "504"),
    "unknown 400 to every line": (
        lambda got: v1(400, "line protocol service is resting") if got.lines else 204,
        "held",
        "resting",
    ),
    "body lost on the way": (v1(400, "incoming write was empty"), "held", "empty"),
    "handoff full": (v1(500, "write failed: queue is full"), "retrying", "queue is full"),
    "proxy 502": (page(502), "retrying", "web page"),
    "401": (v1(401, "unable to parse authentication credentials"), "held", "credentials"),
    "403": (v2(403, "insufficient permissions for write"), "held", "permissions"),
    "bad header": (v1(400, "Authorization header was malformed"), "held", "malformed"),
    "wrong path": (Answer(404, "404 page not found"), "held", "404"),
    "405": (Answer(405), "held", "405"),
    "proxy 400": (page(400), "held", "web page"),
    "bare 400": (Answer(400, "Bad Request"), "held", "even an empty write"),
    "413 to all": (Answer(413), "held", "even an empty write"),
    "too few nodes": (v1(500, "partial write"), "retrying", "partial write"),
    "login page": (page(200), "held", "web page"),
    "redirect": (Answer(301, headers={"Location": "/elsewhere"}), "held", "/elsewhere"),
    "no database": (v1(404, 'database not found: "b0"'), "held", "database not found"),
    "no policy": (v1(500, "retention policy not found: partial write"), "held", "policy not found"),
    "no bucket": (v2(404, 'bucket "b0" not found'), "held", "not found"),
    "no org": (v2(404, 'organization name "o" not found'), "held", "organization"),
    "no mapping": (v2(404, "no dbrp mapping found"), "held", "dbrp"),
    "bad name": (v1(400, "invalid character in database name"), "held", "database name"),
    "too many databases": (
        v1(422, "Adding a new database would exceed limit of 5 databases"),
        "held",
        "5 databases",
    ),
}


@pytest.mark.parametrize("healthy_requests", [0, 4], ids=["at once", "in mid-search"])
@pytest.mark.parametrize("half", [0, 1])  # A gateway has at most 32 upstreams.
def test_a_failure_keeps_the_lines_and_shows_its_cause_until_it_ends(
    weir, scripted, healthy_requests, half
):
    # An upstream for each failure, in one gateway, which also shows that none affects another.
    names = {f"u{index}": failure for index, failure in enumerate(FAILURES) if index % 2 == half}
    seen = dict.fromkeys(names, 0)

    def healthy(got):
        refusal = v1(400, "partial write: max-series-per-database limit exceeded: (9)")
        return refusal if b"bad" in got.body else 204

    def failing(got):
        if (name := got.path.split("/")[1]) not in names:
            return healthy(got)
        seen[name] += 1
        answer = healthy if seen[name] <= healthy_requests else FAILURES[names[name]][0]
        return answer(got) if callable(answer) else answer

    server = scripted(failing)
    gateway = weir(
        upstream=[
            server.upstream(name, url=f"{server.url}/{name}", max_backoff="200ms") for name in names
        ]
        + [server.upstream("healthy")]
    )
    gateway.write([*numbered(6), "bad v=1 1", *numbered(9, "n")]).expect(204)
    gateway.wait_until_delivered("healthy")
    for name, failure in names.items():
        _, state, cause = FAILURES[failure]
        ledger = wait_until(
            lambda n=name: (got := gateway.ledger(n))["retries"] >= 2 and got, failure
        )
        assert (ledger["state"], ledger["pending"]) == (state, 16), failure
        assert cause in ledger["last_error"], failure
    assert gateway.health()["status"] == "warn"
    assert {received.method for received in server.requests} == {"POST"}

    server.script = healthy
    for name, ledger in gateway.wait_until_delivered()["upstreams"].items():
        outcome = (ledger["state"], ledger["delivered"], ledger["dead_lettered"])
        assert outcome == ("ok", 15, 1), names.get(name)
    assert gateway.run("dead", "cat").stdout.count("bad v=1 1") == len(names) + 1


def test_a_401_for_one_bucket_holds_only_that_bucket(weir, scripted):
    forbidden = v2(401, "insufficient permissions for write")
    upstream = scripted(lambda got: forbidden if got.bucket == "secret" else 204)
    gateway = weir(upstream=upstream.upstream(api="v2", org="o", max_backoff="100ms"))
    gateway.write("m v=1 1", "secret").expect(204)
    wait_for_state(gateway, "held")
    gateway.write("m v=2 2", "open").expect(204)
    wait_until(lambda: upstream.lines("open"), "the other bucket")
    wait_until(lambda: gateway.ledger()["last_error"].startswith("bucket secret: HTTP 401"))
    ledger = wait_until(lambda: (got := gateway.ledger())["delivered"] == 1 and got)
    assert (ledger["held_buckets"], ledger["pending"]) == (["secret"], 1)


def all_or_nothing(status, words):
    return lambda lines, bad: v2(status, words.format(line=lines[bad[0]], number=bad[0] + 1))


def v3_partial(lines, bad):
    errors = [
        {
            "error_message": "invalid column type",
            "line_number": at + 1,
            "original_line": lines[at][:20],
        }
        for at in bad
    ]
    return Answer(400, {"error": "partial write of line protocol occurred", "data": errors})


def quoting(lines, bad):
    return v2(400, "\n".join(f"unable to parse '{lines[at]}': invalid number" for at in bad))


def conflict(_, bad):
    return v2(
        422,
        'failure writing points to database: partial write: field type conflict: input field "v" '
        f'on measurement "m" is type string, already exists as type float dropped={len(bad)}',
    )


# The refusal, given a request's lines and which are bad; its words; the most requests allowed.
REFUSALS = {
    "3.x names the lines": (v3_partial, "invalid column type", 2),
    "2.x quotes the lines": (quoting, "invalid number", 2),
    "2.x type conflict": (conflict, "field type conflict", 3),
    "3.x compatibility, type conflict": (
        all_or_nothing(
            400,
            "line protocol parsing error: invalid column type for column 'v', expected "
            "iox::column_type::field::float, got iox::column_type::field::string",
        ),
        "invalid column type",
        3,
    ),
    "3.x column limit": (
        all_or_nothing(422, "Update would exceed number of columns"),
        "would exceed",
        250,
    ),
    "a 500 about the data": (
        all_or_nothing(500, "key contains invalid UTF-8"),
        "invalid UTF-8",
        250,
    ),
    "a line too long": (
        all_or_nothing(400, "too long line: more than 262144 bytes"),
        "too long",
        250,
    ),
    "unknown words": (all_or_nothing(400, "computer says no"), "computer says no", 250),
    "413 for one line": (lambda *_: page(413), "413", 250),
}


@pytest.mark.parametrize("kind", REFUSALS)
def test_refused_lines_are_dead_lettered_and_the_rest_arrive_in_order(weir, scripted, kind):
    refusal, words, most_requests = REFUSALS[kind]

    def script(received):
        bad = [at for at, line in enumerate(received.lines) if '"bad"' in line]
        return refusal(received.lines, bad) if bad else 204

    upstream = scripted(script)
    gateway = weir(upstream=upstream.upstream(api="v2", org="o", token="t0ken"))
    lines = [f'm v="bad" {at}' if at % 10 == 7 else f"m v={at} {at}" for at in range(200)]
    gateway.write(lines).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]

    assert (ledger["delivered"], ledger["dead_lettered"]) == (180, 20)
    assert upstream.lines() == [line for line in lines if "bad" not in line]
    assert gateway.run("dead", "cat").stdout.count('v="bad"') == 20
    letters = json.loads(gateway.run("dead", "ls", "--json").stdout)["letters"]
    assert all(words in letter["reason"] for letter in letters), letters
    assert len(upstream.requests) <= most_requests


def test_line_numbers_are_trusted_though_influxdb_3_rewrites_the_line(weir, scripted):
    def script(received):
        bad = [at for at, line in enumerate(received.lines) if "21.0" in line]
        return v3_partial([line.replace(".0", "") for line in received.lines], bad) if bad else 204

    upstream = scripted(script)
    gateway = weir(upstream=upstream.upstream(api="v3"))
    gateway.write([f"m v={'1i' if at % 10 else '21.0'} {at}" for at in range(1000)]).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"], len(upstream.requests)) == (900, 100, 2)


def test_a_count_of_dropped_lines_is_not_trusted(weir, scripted):
    """One shard's conflict can hide another's loss, so the good lines must be sent again."""
    upstream = scripted(lambda got: conflict(None, [0]) if b"bad" in got.body else 204)
    gateway = weir(upstream=upstream.upstream())
    gateway.write(["m v=1 1", 'm v="bad" 2', "m v=3 3"]).expect(204)
    gateway.wait_until_delivered()
    assert upstream.lines() == ["m v=1 1", "m v=3 3"]


def test_a_hinted_handoff_counts_as_stored(weir, scripted):
    upstream = scripted(lambda _: v1(500, "write failed: hinted handoff queue not empty"))
    gateway = weir(upstream=upstream.upstream())
    gateway.write("m v=1 1").expect(204)
    assert gateway.wait_until_delivered()["upstreams"]["main"]["delivered"] == 1
    assert len(upstream.requests) == 1


def test_413_halves_the_batch_and_the_size_is_remembered(weir, scripted):
    upstream = scripted(
        lambda got: v1(413, "Request Entity Too Large") if len(got.body) > 1000 else 204
    )
    gateway = weir(upstream=upstream.upstream())
    lines = numbered(1000)
    gateway.write(lines[:500]).expect(204)
    gateway.wait_until_delivered()
    earlier = len(upstream.requests)
    gateway.write(lines[500:]).expect(204)
    gateway.wait_until_delivered()
    assert upstream.lines() == lines
    assert {received.status for received in upstream.requests[earlier:]} == {204}


def test_retry_after_is_obeyed_and_without_it_the_wait_grows(weir, scripted):
    answers = [Answer(429, headers={"Retry-After": "2"}), 500, 500, 500, 204]
    upstream = scripted(lambda _: answers.pop(0))
    gateway = weir(upstream=upstream.upstream(max_backoff="30s"))
    gateway.write("m v=1 1").expect(204)
    assert gateway.wait_until_delivered()["upstreams"]["main"]["retries"] == 4
    waits = [after.time - before.time for before, after in pairwise(upstream.requests)]
    assert all(wait >= least for wait, least in zip(waits, [2, 0.2, 0.4, 0.8], strict=True)), waits


def test_a_body_is_sent_again_whole_when_a_kept_connection_turns_out_dead(weir, scripted):
    answers = iter([204, None])
    upstream = scripted(lambda _: next(answers, 204))
    gateway = weir(upstream=upstream.upstream())
    gateway.write("m v=0 0").expect(204)
    gateway.wait_until_delivered()
    lines = [f'm v="{os.urandom(500).hex()}" {at}' for at in range(1500)]
    gateway.write("\n".join(lines)).expect(204)
    assert gateway.wait_until_delivered()["upstreams"]["main"]["retries"] == 0
    assert [received.lines for received in upstream.requests[1:]] == [lines, lines]


def test_a_request_that_times_out_is_sent_again(weir, scripted):
    released = threading.Event()
    upstream = scripted(lambda _: 204 if released.wait(30) else None)
    gateway = weir(upstream=upstream.upstream(timeout="200ms"))
    gateway.write("m v=1 1").expect(204)
    assert "timed out" in wait_for_state(gateway, "retrying")["last_error"]
    released.set()
    assert gateway.wait_until_delivered()["upstreams"]["main"]["delivered"] == 1


def test_a_backlog_goes_in_full_batches_of_whole_sections(weir, scripted):
    """A batch that is cut to size afterwards has to be compressed again, at thrice the cost."""
    upstream = scripted(lambda _: 204)
    gateway = weir(upstream=upstream.upstream(batch_bytes="1MiB"))
    gateway.admin("POST", "/pause?upstream=main").expect(204)
    for _ in range(30):
        gateway.write([f"m,t={'a' * 83} v=1 1000000"] * 1000).expect(204)  # 100 kB
    gateway.admin("POST", "/resume?upstream=main").expect(204)
    gateway.wait_until_delivered()
    assert [len(request.lines) for request in upstream.requests] == [10_000] * 3


@pytest.mark.parametrize(
    "answer", [v1(404, "database not found"), v1(500, "engine is closed")], ids=["held", "failing"]
)
def test_a_stuck_bucket_lets_the_others_by_and_keeps_its_order(weir, scripted, answer):
    upstream = scripted(lambda got: answer if got.bucket == "stuck" else 204)
    gateway = weir(upstream=upstream.upstream(batch_bytes="4KiB", max_backoff="100ms"))
    lines = numbered(4000)
    for start in range(0, 4000, 400):
        gateway.write(lines[start : start + 400], "stuck").expect(204)
    gateway.write(lines[:10], "fine").expect(204)
    wait_until(lambda: upstream.lines("fine") == lines[:10], "the other bucket")

    gateway.restart(kill=True)
    gateway.write("m v=-1 0", "stuck").expect(204)
    upstream.script = lambda _: 204
    gateway.wait_until_delivered()
    assert upstream.lines("stuck") == [*lines, "m v=-1 0"]
    wait_until(lambda: gateway.stats()["spool"]["bytes"] == 0, "the side log to be freed")


def test_buckets_go_side_by_side_but_each_has_one_request_in_flight(weir, scripted):
    busy, peaks, lock = [], [], threading.Lock()

    def script(received):
        with lock:
            busy.append(received.bucket)
            peaks.append((len(busy), busy.count(received.bucket)))
        time.sleep(0.1)  # The upstream's latency.
        with lock:
            busy.remove(received.bucket)
        return 204

    upstream = scripted(script)
    upstream.stop()
    gateway = weir(upstream=upstream.upstream(batch_points=1))
    for number in range(36):
        gateway.write(f"m v=1 {number}", f"b{number % 12}").expect(204)
        if number == 11:
            upstream.start()
    gateway.wait_until_delivered()
    assert 1 < max(total for total, _ in peaks) <= 8
    assert max(same for _, same in peaks) == 1


def test_one_token_s_hanging_requests_leave_connections_for_another(weir, scripted):
    released = threading.Event()
    upstream = scripted(lambda got: 204 if got.bucket == "fine" or released.wait(60) else None)
    tokens = [{"name": name, "secret": name, "buckets": ["*"]} for name in ("bully", "bystander")]
    gateway = weir(upstream=upstream.upstream(timeout="60s"), token=tokens)
    for number in range(40):
        gateway.write("m v=1 1", f"hangs{number}", secret="bully").expect(204)
    wait_until(lambda: len(upstream.requests) == 32, "all of the bully's requests")
    gateway.write("m v=2 2", "fine", secret="bystander").expect(204)
    wait_until(lambda: upstream.lines() == ["m v=2 2"], "the bystander's point", timeout=15)
    released.set()


@pytest.mark.parametrize("api", ["v1", "v2", "v3"])
def test_a_missing_bucket_is_created_where_allowed(weir, scripted, api):
    created = []

    def script(received):
        if received.path == "/api/v2/orgs":
            return Answer(200, {"orgs": [{"id": f"id of {received.params['org']}"}]})
        if "write" in received.path:
            return 204 if created else v2(404, "database not found")
        text = received.body.decode()
        created.append((received.path, parse_qs(text) if api == "v1" else json.loads(text)))
        return Answer(200, {})

    upstream = scripted(script)
    credentials = {"v1": {}, "v2": {"org": "o", "token": "t0ken"}, "v3": {"token": "t0ken"}}[api]
    gateway = weir(upstream=upstream.upstream(api=api, create_buckets=True, **credentials))
    gateway.write("m v=1 1", 'a"; DROP').expect(204)
    gateway.wait_until_delivered()
    expected = {
        "v1": ("/query", {"q": ['CREATE DATABASE "a\\"; DROP"']}),
        "v2": ("/api/v2/buckets", {"orgID": "id of o", "name": 'a"; DROP', "retentionRules": []}),
        "v3": ("/api/v3/configure/database", {"db": 'a"; DROP'}),
    }
    assert created == [expected[api]]
    assert "asked an upstream to create a bucket" in gateway.log


def test_a_bucket_is_created_with_its_retention_under_an_org_id(weir, scripted):
    def script(received):
        if received.path == "/api/v2/buckets":
            return Answer(201, {})
        return 204 if len(upstream.requests) > 1 else v2(404, 'bucket "metrics" not found')

    upstream = scripted(script)
    org = "0123456789abcdef"
    settings = upstream.upstream(api="v2", org=org, create_buckets=True, retention={"m*": "2d"})
    gateway = weir(upstream=settings)
    gateway.write("m v=1 1").expect(204)
    gateway.wait_until_delivered()
    _, creation, _ = upstream.requests
    assert json.loads(creation.body) == {
        "orgID": org,
        "name": "metrics",
        "retentionRules": [{"type": "expire", "everySeconds": 172_800}],
    }


@pytest.mark.parametrize("outcome", [200, 409])
def test_influxdb_3_gets_a_retention_before_the_write_that_would_create_it(weir, scripted, outcome):
    answers = [503, 403, outcome]
    upstream = scripted(lambda got: 204 if "write" in got.path else answers.pop(0))
    settings = upstream.upstream(api="v3", create_buckets=True, retention={"metrics": "90d"})
    gateway = weir(upstream=settings)
    for line in numbered(2):
        gateway.write(line).expect(204)
        gateway.wait_until_delivered()
    assert [got.path.split("/")[-1] for got in upstream.requests] == (
        ["database"] * 3 + ["write_lp"] * 2
    )
    assert json.loads(upstream.requests[0].body) == {"db": "metrics", "retention_period": "2160h"}


@pytest.mark.parametrize(
    ("write_answer", "is_ready"),
    [
        (v2(400, "failed to deserialize org/bucket/precision in request"), True),
        (Answer(400, "incoming write was empty"), True),
        (v1(401, "the request was not authenticated"), False),
        (Answer(404, "404 page not found"), False),
        (Answer(400, "Bad Request"), False),
    ],
)
def test_check_connect_tries_the_write_route_of_a_server_with_no_other(
    weir, scripted, write_answer, is_ready
):
    upstream = scripted(lambda got: write_answer if got.method == "POST" else 404)
    gateway = weir(upstream=upstream.upstream(api="v2", org="o"), start=False)
    assert (gateway.run("check", "--connect").returncode == 0) == is_ready
    assert not any(got.bucket or got.lines for got in upstream.requests)


def test_check_connect_tries_the_token_at_another_weir(weir, gateway):
    for token, code in [(SECRET, 0), ("wrong", 4)]:
        hub = {"name": "hub", "api": "v2", "url": gateway.url, "org": "o", "token": token}
        assert weir(upstream=hub, start=False).run("check", "--connect").returncode == code


def test_an_untrusted_certificate_holds_until_ca_file_names_it(weir, scripted, certificate):
    cert, key = certificate()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    upstream = scripted(tls=context)
    gateway = weir(upstream=upstream.upstream())
    gateway.write("m v=1 1").expect(204)
    assert "TLS" in wait_for_state(gateway, "held")["last_error"]
    assert gateway.reload(upstream=upstream.upstream(ca_file=str(cert))).status < 300
    gateway.wait_until_delivered()
    assert upstream.lines() == ["m v=1 1"]


def test_ca_file_replaces_the_system_s_certificates(weir, scripted, certificate):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
        pytest.skip("the system's certificates can be replaced only in a mount namespace")
    (cert, key), (other, _) = certificate(), certificate()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    upstream = scripted(tls=context)
    digest = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", cert], text=True)
    for name in ["ca-certificates.crt", f"{digest.strip()}.0"]:
        (cert.parent / name).write_bytes(cert.read_bytes())
    # With the same subject, OpenSSL would stop at this one and never look at the system's.
    rename = ["openssl", "req", "-x509", "-key", "key.pem", "-subj", "/CN=other", "-out", other]
    subprocess.run(rename, cwd=other.parent, capture_output=True, check=True)

    upstreams = [upstream.upstream("system"), upstream.upstream("pinned", ca_file=str(other))]
    gateway = weir(upstream=upstreams, start=False)
    script = 'mount --bind "$0" /etc/ssl/certs && exec "$1" check --connect --json'
    command = [*unshare, "sh", "-c", script, cert.parent, BINARY]
    done = subprocess.run(command, cwd=gateway.folder, capture_output=True, check=False)
    found = json.loads(done.stdout)["upstreams"]
    assert (found["system"]["ok"], found["pinned"]["ok"]) == (True, False)


def test_a_credential_that_the_upstream_echoes_is_never_shown(weir, scripted):
    secret = "very-secret-upstream-token"
    upstream = scripted(lambda got: v2(400, f"unable to parse, {got.headers['Authorization']}"))
    gateway = weir(upstream=upstream.upstream(api="v2", org="o", token=secret))
    gateway.write("m v=1 1").expect(204)
    stats = gateway.wait_until_delivered()
    listing = gateway.run("dead", "ls").stdout
    assert "unable to parse" in listing
    stored = b"".join(path.read_bytes() for path in gateway.data.rglob("*") if path.is_file())
    assert secret not in f"{stats}{listing}{gateway.log}{gateway.health()}{stored!r}"
