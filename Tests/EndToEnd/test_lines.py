"""What the write routes make of lines: the grammar's hard cases, schemas and a token's rules."""

import gzip
import json
import re
import time

import pytest

from harness import SECRET

MINUTE = 60 * 10**9

CONFIG = f"""
[server]
trusted_proxies = ["127.0.0.2/32"]
max_body = "4MiB"
max_inflated = "4MiB"

[[token]]
name = "app"
secret = "{SECRET}"
buckets = ["*"]

[[token]]
name = "device"
secret = "secret-of-the-device"
buckets = ["*"]
measurements = ["t", "room_*"]
max_age = "7d"
max_future = "2h"

[[token]]
name = "phone"
secret = "secret-of-the-phone"
buckets = ["*"]
tags = {{ app = "my app" }}
header_tags = {{ country = "X-Country" }}

[[schema]]
measurement = "call"
fields = {{ duration = "float", bytes = "integer" }}
strict = true
ranges = {{ duration = [0, 300] }}
keep_tags = ["host", "path"]
url_tags = {{ path = ["/shops/*/items/**"] }}

[[schema]]
measurement = "tap"
unique_time = true

[[rollup]]
bucket = "rolled*"
measurement = "t"
window = "1m"
stats = ["count"]
"""


@pytest.fixture(scope="module")
def shared(module_weir, tmp_path_factory):
    gateway = module_weir(CONFIG, start=False)
    gateway.config["upstream"][0]["flush_interval"] = "10ms"
    gateway.configure()
    return gateway.start()


@pytest.fixture
def bucket(request):
    """A bucket that only this test writes to."""
    return re.sub(r"\W", "_", request.node.name)[-60:] + str(time.monotonic_ns())


def refusals(response):
    """The messages of a 400, by line number."""
    message = response.expect(400).json()["message"]
    return {int(line): cause for line, cause in re.findall(r"^line (\d+): (.*)$", message, re.M)}


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbft,a=b v=1i 1\r\nt s="x" 2\r\n',
        b'\n\nt,a=b v=1i 1\n \n\t\nt s="x" 2',
        b'  t,a=b  v=1i  1  \n\tt s="x" 2\t\r\n\r\n',
        b'# a="\nt,a=b v=1i 1\n# ends in \\\nt s="x" 2\n\0',
    ],
    ids=["BOM and CRLF", "blank lines", "spaces", "comments"],
)
def test_a_body_as_people_save_it_is_stored_as_a_clean_one(shared, bucket, saved):
    shared.write(saved, bucket).expect(204)
    assert shared.delivered(bucket) == b't,a=b v=1i 1\nt s="x" 2\n'


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("t v=inf", 'field "v" is "inf"'),
        ("t v=NaN", 'field "v" is "NaN"'),
        ("t v=1,5", 'field "v" has a comma in the number "1,5"'),
        ("t,room= v=1", 'tag "room" has no value'),
        ("t,dir=C:\\ v=1", "cannot end in a backslash"),
        ("t key\\=1", "cannot end in a backslash"),
        ("t v=1 0\\", "timestamp"),
        ('t f="a"b', "after its closing quote"),
        ('t msg="never closed', 'field "msg" has a string with no closing quote'),
        ("t time=5", "reserved name"),
        ("t,time=5 v=1", "reserved name"),
        ("t\udce9 v=1", "UTF-8"),
    ],
    ids=ascii,
)
def test_a_bad_line_is_named_and_the_others_are_kept(shared, bucket, line, words):
    body = f't v=1 1\n\n# note\n{line}\nt v=2 2\nt s="x" 3\n'.encode(errors="surrogateescape")
    response = shared.write(body, bucket)
    assert list(refusals(response)) == [4]
    assert words in refusals(response)[4]
    assert "1 of 4 lines refused, 3 stored" in response.text
    assert shared.lines(bucket) == ["t v=1 1", "t v=2 2", 't s="x" 3']


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("t v=1\n".encode("utf-16"), "UTF-16"),
        ("t v=1\n".encode("utf-16-be"), "UTF-16"),
        (json.dumps({"measurement": "t", "fields": {"v": 1}}).encode(), "JSON"),
        (json.dumps([{"measurement": "t", "v": 1}], indent=2).encode(), "JSON"),
        (b"time,room,v\r\n2026-01-01 10:00,hall,1\r\n", "CSV"),
        (b"#datatype,string,long\n,result,table\n,,0\n", "CSV"),
        (gzip.compress(b"\nt v=1\n", compresslevel=0), "compressed with gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_named_and_nothing_is_kept(shared, bucket, body, name):
    assert name in next(iter(refusals(shared.write(body, bucket)).values()))
    assert shared.delivered(bucket) == b""


def test_backslashes_and_newlines_reach_influxdb_intact(weir, db):
    gateway = weir(upstream=db.upstream(batch_points=1, batch_bytes="1KiB"))
    padding = "x" * 300
    lines = [f't,dir=C:\\tmp msg="a\nb v=1\n{padding}" {number}' for number in range(20)]
    gateway.write(lines).expect(204)
    assert gateway.wait_until_delivered()["upstreams"]["main"]["delivered"] == 20
    expected = {"dir": "C:\\tmp", "msg": f"a\nb v=1\n{padding}"}
    assert db.points("t") == [expected | {"time": number} for number in range(20)]


@pytest.mark.parametrize("route", ["/write", "/api/v2/write", "/api/v3/write_lp"])
def test_each_request_is_scaled_by_its_own_precision(shared, bucket, route):
    scales = {"ns": 1, "n": 1, "u": 10**3, "us": 10**3, "ms": 10**6, "second": 10**9, "m": MINUTE}
    for precision in scales:
        shared.write("t v=1 5", bucket, route=route, precision=precision).expect(204)
    assert (
        "precision" in shared.write("t v=1 5", bucket, route=route, precision="d").expect(400).text
    )
    assert shared.lines(bucket) == [f"t v=1 {5 * scale}" for scale in scales.values()]


def test_a_time_outside_the_tokens_bounds_is_refused_with_a_hint(shared, bucket):
    now = time.time_ns()
    times = [12_000_000_000, now // 10**6, now + 60 * MINUTE, now + 180 * MINUTE]
    response = shared.write([f"t v=1 {at}" for at in times], bucket, secret="secret-of-the-device")
    found = refusals(response)
    assert list(found) == [1, 2, 4]
    assert "max_age" in found[1]
    assert "clock" in found[1]
    assert "precision=ms would fit" in found[2]
    assert "max_future" in found[4]
    assert shared.lines(bucket) == [f"t v=1 {times[2]}"]


def test_a_fast_clock_does_not_close_the_windows_of_others(shared):
    start = time.time_ns() // MINUTE * MINUTE
    for device, at in [("right", start), ("fast", start + 60 * MINUTE), ("right", start + 1)]:
        shared.write(f"t,d={device} v=1 {at}", "rolled", secret="secret-of-the-device").expect(204)
    rows = [line for line in shared.lines("rolled") if line.startswith("t_1m,d=right")]
    assert rows[-1] == f"t_1m,d=right v_count=2i {start}"


def test_what_a_rollup_cannot_take_is_refused(shared):
    ahead = time.time_ns() + 25 * 60 * MINUTE
    lines = ["t,weir_late=true v=1", f"t v=1 {ahead}", f"other,weir_late=true v=1 {ahead}"]
    found = refusals(shared.write(lines, "rolled2"))
    assert '"weir_late"' in found[1]
    assert "over a day ahead" in found[2]
    assert shared.lines("rolled2") == lines[2:]


def test_unstamped_lines_are_stamped_once_for_every_upstream(weir, scripted):
    flaky = scripted(lambda received: 500 if received is flaky.requests[0] else 204)
    steady = scripted()
    gateway = weir(upstream=[flaky.upstream("flaky"), steady.upstream("steady")])
    before = time.time_ns()
    gateway.write("t v=1\nt v=2", precision="s").expect(204)
    gateway.write("t v=3", precision="s").expect(204)
    after = time.time_ns()
    gateway.wait_until_delivered()
    first, second, third = (int(line.split()[-1]) for line in steady.lines())
    assert before <= first == second < third <= after
    assert flaky.lines() == steady.lines()
    assert flaky.requests[0].lines[:2] == steady.lines()[:2]


def test_sent_at_corrects_the_clients_clock(shared, bucket):
    before = time.time_ns()
    headers = {"Sent-At": "12000"}  # A device that has never set its clock.
    options = {"headers": headers, "precision": "ms", "secret": "secret-of-the-device"}
    shared.write("t v=1 2000", bucket, **options).expect(204)
    (line,) = shared.lines(bucket)
    assert before <= int(line.split()[-1]) + 10 * 10**9 <= time.time_ns()


def test_a_token_writes_only_its_measurements(shared, bucket):
    response = shared.write(["room_1 v=1", "cpu v=1"], bucket, secret="secret-of-the-device")
    assert refusals(response) == {2: 'this token may not write the measurement "cpu"'}


def test_a_schema_converts_reduces_and_refuses(shared, bucket):
    lines = [
        r"call,user=7,host=a,path=/shops/9/items/1/2?x\=1 duration=3i,bytes=5.0 1",
        "call,path=/admin duration=300 2",
        "call bytes=5.5 3",
        "call duration=301 4",
        "call extra=1 5",
    ]
    found = refusals(shared.write(lines, bucket))
    named = {line: cause.split('"')[1] for line, cause in found.items()}
    assert named == {3: "bytes", 4: "duration", 5: "extra"}
    assert shared.lines(bucket) == [
        "call,host=a,path=/shops/*/items/** duration=3,bytes=5i 1",
        "call,path=other duration=300 2",
    ]


def test_unique_time_keeps_points_of_the_same_millisecond_apart(shared, bucket):
    for _ in range(10):
        shared.write(["tap v=1 7"] * 100, bucket, precision="ms").expect(204)
    times = {int(line.split()[-1]) for line in shared.lines(bucket)}
    assert len(times) == 1000
    assert {at // 10**6 for at in times} == {7}


def test_tags_come_from_the_token_and_from_trusted_proxies_only(shared, bucket):
    headers = {"X-Country": "D E,admin=1"}
    for source in ["127.0.0.2", "127.0.0.1"]:
        options = {"secret": "secret-of-the-phone", "headers": headers, "source": source}
        shared.write("t,country=XX,app=forged,k=1 v=1 1", bucket, **options).expect(204)
    assert shared.lines(bucket) == [
        r"t,k=1,app=my\ app,country=D\ E\,admin\=1 v=1 1",
        r"t,k=1,app=my\ app v=1 1",
    ]


def test_max_series_holds_across_loops_and_reloads(weir):
    token = {"name": "app", "secret": SECRET, "buckets": ["*"], "max_series": 10}
    gateway = weir(token=token)
    statuses = [gateway.write(f"t,a=1,n={number} v=1").status for number in range(20)]
    assert statuses == [204] * 10 + [400] * 10
    assert gateway.reload(token=token | {"max_series": 11}).status in (200, 204)
    found = refusals(gateway.write(["t,n=3,a=1 v=1", "t,n=20 v=1", "t,n=21 v=1"]))
    assert list(found) == [3]
    assert "max_series of 11" in found[3]


def test_a_dry_run_shows_every_line_and_stores_none(shared, bucket):
    lines = ["call,user=1 duration=2i 5", *["bad"] * 50]
    answer = shared.write(lines, bucket, headers={"Dry-Run": "true"}).expect(200).json()
    assert answer["points"] == ["call duration=2 5"]
    assert [error["line"] for error in answer["errors"]] == list(range(2, 52))
    assert shared.delivered(bucket) == b""


def test_a_body_that_grows_past_the_limit_stores_nothing(shared, bucket):
    assert "max_inflated" in shared.write(b"t v=1\n" * 200_000, bucket).expect(413).text
    assert shared.delivered(bucket) == b""


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"x\n" * 1_000_000, "1000000 of 1000000 lines refused"),
        (b't s="\n' * 3 + b't s="a\n' * 300_000, "lines refused"),
        (b"t" + b"".join(b",k%d=1" % n for n in range(100_000)) + b" v=1", "longer than 64 KiB"),
        (b"t v=1" + b",v=1" * 1_000_000, "longer than 2 MiB"),
    ],
    ids=["bad lines", "open quotes", "tags", "fields"],
)
def test_a_huge_bad_body_gets_a_short_answer(shared, bucket, body, words):
    response = shared.write(body, bucket).expect(400)
    assert words in response.text
    assert len(response.body) < 4096
