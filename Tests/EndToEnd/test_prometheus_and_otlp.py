"""Remote write and OTLP, from the real Prometheus, vmagent and OpenTelemetry SDK."""

import gzip
import json
import math
import os
import random
import re
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource

from harness import BUCKET, ROOT, SECRET, Answer, Process, free_port, request, tool, wait_until
from harness.remote_write import HEADERS, field, series, snappy, varint
from test_edge_and_hub import to_hub

AUTHORIZED = {"Authorization": f"Bearer {SECRET}"}
TOKEN = {"name": "app", "secret": SECRET, "buckets": ["*"], "default_bucket": BUCKET}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
EVERY_KIND = (ROOT / "Tests/Fuzz/OTLP/seeds/every-kind.json").read_text()
COUNTING = {"measurement": "*", "window": "1h", "stats": ["count"], "name": "rows_{measurement}"}

EXPOSITION = r"""
plain 1
negative_zero -0
fraction{le="0.5",Upper="first"} 0.1234567890123456
huge 1.5e300
not_a_number NaN
awkward{text="a b,c=d \"e\" café 東京",path="C:\\dir",empty=""} -3
""".lstrip()


def remote_write(gateway, message, route="/api/v1/write", headers=None, **params):
    headers = AUTHORIZED | HEADERS | (headers or {})
    return gateway.request("POST", route, snappy(message), headers=headers, params=params)


def otlp(gateway, body, headers):
    return gateway.request("POST", "/v1/metrics", body, headers=AUTHORIZED | headers)


def gauges(*points):
    metric = {"name": "g", "gauge": {"dataPoints": points}}
    return json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})


def as_protobuf(text):
    return json_format.Parse(text, ExportMetricsServiceRequest()).SerializeToString()


# Real senders


@contextmanager
def scraping(program, folder, target, urls):
    """Runs Prometheus or vmagent, which scrapes `target` and writes to each of `urls`."""
    scrape = {"job_name": "app", "static_configs": [{"targets": [f"127.0.0.1:{target.port}"]}]}
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [scrape]}
    address = f"127.0.0.1:{free_port()}"
    if program == "prometheus":
        queue = {"batch_send_deadline": "200ms", "max_shards": 1}
        config["remote_write"] = [
            {"url": url, "authorization": {"credentials": SECRET}, "queue_config": queue}
            for url in urls
        ]
        flags = ["--config.file=scrape.yml", f"--web.listen-address={address}"]
        # Debian's build would use /var/lib, which tests that run at once would share.
        flags += ["--storage.tsdb.path=data"]
    else:
        flags = ["-promscrape.config=scrape.yml", f"-httpListenAddr={address}"]
        flags += [f"-remoteWrite.url={url}" for url in urls]
        flags += [f"-remoteWrite.bearerToken={SECRET}", "-remoteWrite.flushInterval=200ms"]
    (folder / "scrape.yml").write_text(yaml.safe_dump(config))
    with Process([tool(program), *flags], folder / f"{program}.log") as process:
        process.wait_until_ready(lambda: request("GET", f"http://{address}/metrics").status == 200)
        yield


def contents_before(database, nanoseconds):
    return {
        name: (types, [row for row in rows if row["time"] < nanoseconds])
        for name, (types, rows) in database.contents().items()
    }


def newest(database):
    return max((point["time"] for point in database.points("up")), default=0)


class Obstacle:
    """Makes a gateway refuse every write until `lift`, as throttled or as full."""

    def __init__(self, kind, weir, database):
        self.kind, self.database = kind, database
        if kind == "throttled":
            limits = {"points_per_second": 100, "burst_points": 1}
            self.gateway = weir(token=TOKEN | limits, upstream=database.upstream())
        else:
            nowhere = database.upstream(url=f"http://127.0.0.1:{free_port()}")
            self.gateway = weir(token=TOKEN, spool={"max_size": "1MiB"}, upstream=nowhere)
            for size in (20_000, 1000, 10):
                while self.gateway.write(f'filler v="{os.urandom(size).hex()}" 1').status == 204:
                    pass
        self.own_refusals = self.refusals
        self.keep_up()

    @property
    def refusals(self):
        metrics = self.gateway.metrics().items()
        return sum(count for name, count in metrics if name.startswith("weir_requests_refused"))

    def keep_up(self):
        """Runs up three seconds of debt. A longer one would come with a longer `Retry-After`."""
        if self.kind == "throttled" and self.gateway.write(["filler v=1 1"] * 300).status != 204:
            self.own_refusals += 1

    def lift(self, when=lambda: True):
        """Takes writes again, once the sender has been refused and `when` holds."""

        def is_over():
            self.keep_up()
            return self.refusals > self.own_refusals and when()

        wait_until(is_over, "the sender to be refused", 60)
        self.gateway.reload(token=TOKEN, upstream=self.database.upstream())


@pytest.mark.parametrize("obstacle", ["throttled", "full"])
@pytest.mark.parametrize("program", ["prometheus", "vmagent"])
def test_a_scraper_gets_what_a_direct_write_gives_and_loses_nothing(
    weir, influx, db, scripted, tmp_path, program, obstacle
):
    target = scripted(lambda _: Answer(200, EXPOSITION, {"Content-Type": "text/plain"}))
    direct, blocked = influx.database(), Obstacle(obstacle, weir, db)
    urls = [
        f"{influx.url}/api/v1/prom/write?db={direct.name}",
        f"{blocked.gateway.url}/api/v1/prom/write?db={BUCKET}",
    ]
    with scraping(program, tmp_path, target, urls):
        first = wait_until(lambda: newest(direct), "a scrape", 60)
        blocked.lift(when=lambda: newest(direct) > first + 3 * 10**9)
        end = newest(direct)
        wait_until(lambda: min(newest(db), newest(direct)) > end + 10**9, "later scrapes", 60)

        def through_weir():
            return {k: v for k, v in contents_before(db, end).items() if k != "filler"}

        # vmagent has several queues, each of which retries in its own time.
        wait_until(
            lambda: through_weir() == contents_before(direct, end),
            lambda: f"{through_weir()} to equal {contents_before(direct, end)}",
        )
    assert db.points("awkward")[0]["text"] == 'a b,c=d "e" café 東京'
    assert blocked.gateway.metrics()['weir_values_skipped_total{token="app"}'] > 0


@pytest.mark.parametrize("obstacle", ["throttled", "full"])
def test_the_opentelemetry_sdk_loses_nothing(weir, db, obstacle):
    reader, blocked = InMemoryMetricReader(), Obstacle(obstacle, weir, db)
    exponential = View(instrument_name="size", aggregation=ExponentialBucketHistogramAggregation())
    resource = Resource({"service.name": "shop", "process.pid": 7})
    meter = MeterProvider([reader], resource, views=[exponential]).get_meter("app")
    meter.create_counter("calls").add(3, {"ok": True, "hops": ["a", "b"]})
    meter.create_up_down_counter("queue").add(-0.5)
    meter.create_histogram("size").record(9)
    took = meter.create_histogram("took", explicit_bucket_boundaries_advisory=[0.05, 1])
    for seconds in (0.01, 0.5, 2):
        took.record(seconds)
    exporter = OTLPMetricExporter(
        f"{blocked.gateway.url}/v1/metrics",
        headers=AUTHORIZED,
        timeout=120,
        compression=Compression.Gzip,
    )
    with ThreadPoolExecutor() as pool:
        export = pool.submit(exporter.export, reader.get_metrics_data())
        blocked.lift()
        assert export.result() == MetricExportResult.SUCCESS
    blocked.gateway.wait_until_delivered()

    def only_point(name):
        [point] = db.points(name)
        assert point.pop("service.name") == "shop"
        return {key: value for key, value in point.items() if key != "time"}

    assert only_point("calls") == {"counter": 3, "ok": "true", "hops": '["a","b"]'}
    assert only_point("queue") == {"gauge": -0.5}
    assert only_point("size") == {"count": 1, "sum": 9, "min": 9, "max": 9}
    buckets = {"0.05": 1, "1": 2, "+Inf": 3}
    assert only_point("took") == {"count": 3, "sum": 2.51, "min": 0.01, "max": 2} | buckets
    assert set(db.field_types("took").values()) == {"float"}


@pytest.mark.parametrize("program", ["prometheus", "vmagent"])
def test_a_scrapers_resend_is_rolled_up_once(weir, scripted, tmp_path, program):
    gateway, bodies = weir(token=TOKEN, rollup=COUNTING), Counter()

    def lose_the_first_answer(received):
        headers = {name: received.headers[name] for name in ("Authorization", *HEADERS)}
        gateway.request("POST", received.path, received.body, headers=headers).expect(204)
        bodies[received.body] += 1
        return 204 if len(bodies) > 1 or bodies[received.body] > 1 else None

    target, proxy = scripted(lambda _: Answer(200, "plain 1\n")), scripted(lose_the_first_answer)
    with scraping(program, tmp_path, target, [f"{proxy.url}/api/v1/write"]):
        wait_until(lambda: max(bodies.values(), default=0) > 1, "a resend", 60)
    proxy.stop()
    gateway.admin("POST", "/drain")
    lines = gateway.lines()
    raw = [line for line in lines if line.startswith("plain,")]
    assert len(raw) > len(set(raw)) == rolled_up(lines, "plain")


def test_the_opentelemetry_sdks_resend_is_rolled_up_once(weir, scripted):
    gateway, statuses = weir(token=TOKEN, rollup=COUNTING), [200, 504]

    def time_out_at_first(received):
        otlp(gateway, received.body, PROTOBUF).expect(200)
        return statuses.pop()

    reader = InMemoryMetricReader()
    MeterProvider([reader], Resource({})).get_meter("app").create_counter("calls").add(1)
    exporter = OTLPMetricExporter(f"{scripted(time_out_at_first).url}/v1/metrics", timeout=60)
    assert exporter.export(reader.get_metrics_data()) == MetricExportResult.SUCCESS
    gateway.admin("POST", "/drain")
    lines = gateway.lines()
    assert len([line for line in lines if line.startswith("calls ")]) == 2
    assert rolled_up(lines, "calls") == 1


def rolled_up(lines, measurement):
    """The count in the last row of each window, added up."""
    rows = [line.split() for line in lines if line.startswith(f"rows_{measurement}")]
    counts = {(key, time): int(fields.split("=")[1].rstrip("i")) for key, fields, time in rows}
    return sum(counts.values())


# Resends


def test_a_repeat_is_delivered_again_and_rolled_up_once_even_after_a_crash(weir):
    gateway, now = weir(token=TOKEN, rollup=COUNTING), time.time_ns()
    sample = series({"__name__": "s"}, [(1, now // 10**6)])
    for _ in range(2):
        remote_write(gateway, sample).expect(204)
        otlp(gateway, gauges({"timeUnixNano": now, "asInt": 1}), JSON).expect(200)
        gateway.restart(kill=True)
    remote_write(gateway, sample, db="other").expect(204)

    lines = gateway.lines()
    assert len([line for line in lines if line.startswith(("s ", "g "))]) >= 4
    assert [rolled_up(lines, "s"), rolled_up(lines, "g")] == [1, 1]
    assert rolled_up(gateway.lines("other"), "s") == 1


def test_a_repeat_at_an_edge_is_rolled_up_once_by_its_hub(weir):
    hub = weir(rollup=COUNTING)
    edge = weir(token=TOKEN, upstream=to_hub(hub.url))
    sample = series({"__name__": "s"}, [(1, time.time_ns() // 10**6)])
    for _ in range(2):
        remote_write(edge, sample).expect(204)
    edge.wait_until_delivered()
    hub.admin("POST", "/drain")
    assert rolled_up(hub.lines(), "s") == 1


# Any name or label

PIECES = [piece.encode() for piece in [*" ,=\\\"'#\n\r\t\0\x7f\ufeff\u2028é東😀", "a", "b" * 15]]
NOT_UTF8 = [b"\x80", b"\xc3", b"\xed\xa0\x80", b"\xff"]


def as_stored(raw):
    """The manual's rule for what becomes U+FFFD."""
    unfit = r'[\x00-\x1f\x7f\udc80-\udcff]|\\(?=[\x00-\x20\x7f,=\\"]|\Z)'
    return re.sub(unfit, "\ufffd", raw.decode(errors="surrogateescape"))


def send_as_remote_write(gateway, metrics):
    message = b"".join(
        series({b"__name__": name} | labels, [(number, number)])
        for number, (name, labels) in enumerate(metrics, 1)
    )
    remote_write(gateway, message).expect(204)


def send_as_otlp_protobuf(gateway, metrics):
    """Built by hand, since protobuf's library refuses text that is not UTF-8."""
    message = b""
    for number, (name, labels) in enumerate(metrics, 1):
        point = varint(3 << 3 | 1) + struct.pack("<Q", number) + field(4, float(number))
        for key, value in labels.items():
            point += field(7, field(1, key) + field(2, field(1, value)))
        message += field(2, field(1, name) + field(5, field(1, point)))
    assert otlp(gateway, field(1, field(2, message)), PROTOBUF).expect(200).body == b""


def send_as_otlp_json(gateway, metrics):
    resources = []
    for number, (name, labels) in enumerate(metrics, 1):
        first, *rest = (
            {"key": key.decode(), "value": {"stringValue": value.decode()}}
            for key, value in labels.items()
        )
        point = {"timeUnixNano": number, "asInt": number, "attributes": rest}
        scope = {"metrics": [{"name": name.decode(), "gauge": {"dataPoints": [point]}}]}
        resources.append({"resource": {"attributes": [first]}, "scopeMetrics": [scope]})
    assert otlp(gateway, json.dumps({"resourceMetrics": resources}), JSON).expect(200).json() == {}


@pytest.mark.parametrize("send", [send_as_remote_write, send_as_otlp_protobuf, send_as_otlp_json])
def test_any_label_or_attribute_arrives_as_one_tag_of_one_point(weir, influx, db, send):
    dice = random.Random(send.__name__)
    pieces = PIECES if send is send_as_otlp_json else PIECES + NOT_UTF8

    def text():
        return b"".join(dice.choices(pieces, k=dice.randint(1, 6)))

    def labels():
        keys = {as_stored(key): key for key in (text() for _ in range(dice.randint(1, 4)))}
        return {key: text() for key in keys.values()}

    metrics = [(text(), labels()) for _ in range(200)]
    gateway = weir(token=TOKEN | {"resource_tags": ["*"]}, upstream=db.upstream())
    send(gateway, metrics)
    gateway.wait_until_delivered()

    params = {"db": db.name, "q": "SELECT * FROM /.*/ GROUP BY *"}
    [result] = request("GET", f"{influx.url}/query", params=params).expect(200).json()["results"]
    stored = sorted(
        (value, found["name"], {key: tag for key, tag in found["tags"].items() if tag})
        for found in result["series"]
        for _, value in found["values"]
    )
    assert stored == [
        (
            number,
            re.sub("^[#\ufeff]", "\ufffd", as_stored(name)),
            {as_stored(key): as_stored(value) for key, value in labels.items()},
        )
        for number, (name, labels) in enumerate(metrics, 1)
    ]


# Mappings and answers


@pytest.fixture(scope="module")
def shared(module_weir):
    strict = {"name": "strict", "secret": "other", "buckets": ["*"]}
    return module_weir(token=[TOKEN, strict], server={"max_inflated": "1MiB"})


DRY_RUN = {"Dry-Run": "true"}


def test_remote_write_maps_samples_and_native_histograms(shared):
    histogram = field(4, field(1, 3) + field(3, 1.5) + field(15, 9))
    message = series({"__name__": "up", "job": "a"}, [(1, 1), (math.inf, 2), (0.25, -3)])
    message += field(1, histogram + field(1, field(1, "__name__") + field(2, "h")))
    message += series({"job": "a"}, [(0, 0)]) + field(3, field(2, "metadata"))
    assert remote_write(shared, message, headers=DRY_RUN).json()["points"] == [
        "up,job=a value=1 1000000",
        "up,job=a value=0.25 -3000000",
        "h sum=1.5,count=3 9000000",
        "prom_metric_not_specified,job=a value=0 0",
    ]


@pytest.mark.parametrize("headers", [JSON, PROTOBUF, JSON | {"Content-Encoding": "gzip"}])
def test_otlp_maps_every_kind_of_metric(shared, headers):
    body = as_protobuf(EVERY_KIND) if headers == PROTOBUF else EVERY_KIND.encode()
    body = gzip.compress(body) if "Content-Encoding" in headers else body
    assert otlp(shared, body, headers | DRY_RUN).json()["points"] == [
        r'queue,a\ b=[true\,1.5\,"aGk\="],m={"k":"é\n"},service.name=shop'
        " gauge=0.5 1700000000000000001",
        "calls,service.name=shop counter=-3 4",
        "took,service.name=shop count=6,sum=2.5,min=0.01,max=2,0.00005=1,1=3,+Inf=6 5",
        "size,service.name=shop count=2,sum=3,min=1,max=2 6",
        "pause,service.name=shop count=9,sum=4,0=0.1,0.99=0.7 7",
    ]


GOOD = series({"__name__": "refused"}, [(1, 1)])
V2 = "application/x-protobuf;proto=io.prometheus.write.v2.Request"


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"", {}, 204, ""),
        (snappy(b""), {}, 204, ""),
        (snappy(GOOD), {"Content-Type": V2}, 415, "remote write 1.0"),
        (snappy(GOOD), {"Content-Encoding": "zstd"}, 415, "snappy"),
        (snappy(GOOD), {"Authorization": "Bearer other"}, 400, "default_bucket"),
        (snappy(GOOD)[:-1], {}, 400, "not valid snappy"),
        (varint(1 << 31) + b"x", {}, 400, "not valid snappy"),
        (snappy(GOOD * 9000 + GOOD[:-1]), {}, 400, "past the end"),
        (snappy(GOOD + field(1, 5)), {}, 400, "wrong type"),
        (snappy(series({"time": "x"}, [(1, 1)])), {}, 400, "1 of 1 points refused"),
        (snappy(series({"k": "x" * 70_000}, [(1, 1)])), {}, 400, "64 KiB"),
        (snappy(bytes(2 << 20)), {}, 413, "max_inflated"),
        (snappy(series({"k": "x" * 60_000}, [(1, 1)] * 50_000)), {}, 413, "max_inflated"),
        # These lines would all be refused, and so never count as output.
        (snappy(series({"time": "x" * 60_000}, [(1, 1)] * 5) * 9), {}, 413, "max_inflated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_remote_write_is_answered_in_plain_text(shared, body, headers, status, cause):
    answer = shared.request("POST", "/api/v1/write", body, headers=AUTHORIZED | HEADERS | headers)
    assert cause in answer.expect(status).text
    assert status == 204 or answer.headers["Content-Type"].startswith("text/plain")
    assert shared.stats()["tokens"]["app"]["accepted"] == 0


def nested(depth):
    value = {"intValue": 1}
    for _ in range(depth):
        value = {"arrayValue": {"values": [value]}}
    return gauges({"timeUnixNano": 1, "asInt": 1, "attributes": [{"key": "k", "value": value}]})


def repeating_resource():
    request = json.loads(gauges(*[{"timeUnixNano": 1, "asInt": 1}] * 100))
    name = {"key": "service.name", "value": {"stringValue": "x" * 60_000}}
    request["resourceMetrics"][0]["resource"] = {"attributes": [name]}
    return json.dumps(request)


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (EVERY_KIND[:-5], JSON, 400, "premature EOF"),
        (EVERY_KIND + "{}", JSON, 400, "trailing garbage"),
        ("[]", JSON, 400, "must be an object"),
        ('{"x":' + "[" * 100_000, JSON, 400, "nested"),
        (gauges({"timeUnixNano": "soon"}), JSON, 400, "timeUnixNano must be a whole number"),
        (nested(17), JSON, 400, "nested"),
        (as_protobuf(nested(17)), PROTOBUF, 400, "nested"),
        (as_protobuf(EVERY_KIND)[:-1], PROTOBUF, 400, "past the end"),
        (repeating_resource(), JSON, 413, "max_inflated"),
        (as_protobuf(repeating_resource()), PROTOBUF, 413, "max_inflated"),
        (b"", PROTOBUF | {"Authorization": "Bearer unknown"}, 401, "no token"),
        (b"", PROTOBUF | {"Content-Encoding": "zstd"}, 415, "gzip"),
        (b"", {"Content-Type": "text/plain"}, 415, "Content-Type"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_otlp_error_is_a_status_message(shared, body, headers, status, cause):
    answer = otlp(shared, body, headers).expect(status)
    is_protobuf = headers["Content-Type"] == PROTOBUF["Content-Type"]
    assert cause in (
        Status.FromString(answer.body).message if is_protobuf else answer.json()["message"]
    )
    assert shared.stats()["tokens"]["app"]["accepted"] == 0


def test_otlp_reports_refused_points_as_a_partial_success(weir):
    gateway = weir(token=TOKEN)
    body = gauges({"asInt": 1}, {"timeUnixNano": 1, "asInt": 2}, {"timeUnixNano": 2, "flags": 1})
    answers = [
        json_format.Parse(
            otlp(gateway, body, JSON).expect(200).text, ExportMetricsServiceResponse()
        ),
        ExportMetricsServiceResponse.FromString(
            otlp(gateway, as_protobuf(body), PROTOBUF).expect(200).body
        ),
    ]
    for answer in answers:
        assert answer.partial_success.rejected_data_points == 1
        assert "no time_unix_nano" in answer.partial_success.error_message
    assert gateway.lines() == ["g gauge=2 1"] * 2
    assert gateway.metrics()['weir_values_skipped_total{token="app"}'] == 2


def test_the_count_of_points_sent_includes_filtered_ones(weir):
    gateway = weir(token=TOKEN, transform={"name": "quiet", "measurement": "noise", "drop": True})
    message = series({"__name__": "noise"}, [(1, 1)]) + series({"time": "x"}, [(1, 1)])
    assert "1 of 2 points refused, 0 stored" in remote_write(gateway, message).expect(400).text


def test_bytes_per_second_counts_the_lines_that_a_small_body_becomes(weir):
    limited = TOKEN | {"bytes_per_second": "10KiB"}
    gateway = weir(token=[limited, limited | {"name": "second", "secret": "other"}])
    message = series({"k": "x" * 20_000}, [(1, 1)] * 100)
    remote_write(gateway, message).expect(204)
    assert "bytes_per_second" in remote_write(gateway, message).expect(503).text

    headers = JSON | {"Authorization": "Bearer other"}
    otlp(gateway, repeating_resource(), headers).expect(200)
    assert "bytes_per_second" in otlp(gateway, "{}", headers).expect(429).text


def test_a_bucket_that_no_upstream_takes_gets_a_status_that_is_retried(weir, db):
    gateway = weir(token=TOKEN, upstream=db.upstream(buckets=["other"]))
    remote_write(gateway, GOOD).expect(503)
    otlp(gateway, "{}", JSON).expect(503)


def test_otlp_json_may_be_a_file_from_windows(shared):
    saved = "\ufeff" + EVERY_KIND.strip().replace("\n", "\r\n")
    plain, marked = (otlp(shared, text.encode(), JSON | DRY_RUN) for text in (EVERY_KIND, saved))
    assert marked.expect(200).json() == plain.json()


def test_default_bucket_and_resource_tags(weir):
    gateway = weir(token=TOKEN | {"resource_tags": ["process.*"]})
    gateway.request("POST", "/write", "m v=1 1", headers=AUTHORIZED).expect(204)
    otlp(gateway, EVERY_KIND, JSON).expect(200)
    assert {"m v=1 1", "calls,process.pid=7 counter=-3 4"} < set(gateway.lines())
    assert f"bucket: {BUCKET};" in gateway.run("try", "-", stdin="m v=1 1").stdout

    gateway.configure(token=TOKEN | {"buckets": ["other"]})
    assert "not in this token's buckets" in gateway.run("check").stderr
