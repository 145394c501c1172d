"""`[[transform]]`, against a plain model and in the cases that an operator meets."""

import json
import random
import re
from subprocess import PIPE, Popen
from urllib.parse import unquote

import pytest

from harness import BINARY, ROOT, SECRET, run_weir
from harness.mmdb import write_mmdb
from harness.remote_write import series, snappy
from loadtest.host_metrics import collections
from transform_model import Model, Point, parse

EVERY_KEY = [
    {"name": "others", "token": "another", "drop": True},
    {"name": "noise", "measurement": ["swap", "diskio"], "drop": True},
    {"name": "tunnels", "where": {"interface": ["utun*", "tun*"]}, "drop": True},
    {"name": "emptied", "measurement": "system", "drop_fields": ["uptime*"]},
    {
        "name": "memory",
        "measurement": "mem",
        "keep_fields": ["used*", "avail*", "total"],
        "rename_measurement": "memory",
        "rename_fields": {"total": "size", "available": "used"},
    },
    {"name": "sees the new name", "measurement": "memory", "set_tags": {"kind": "ram, main"}},
    {"name": "disks", "measurement": "disk", "drop_tags": ["mo*"], "to_upstreams": ["copy"]},
    {
        "name": "cores",
        "measurement": "cpu",
        "unless": {"cpu": "cpu-total"},
        "keep_tags": ["cpu"],
        "max_tag_values": {"cpu": 3},
    },
    {"name": "hosts", "rename_tags": {"host": "node"}},
    {"name": "by core", "bucket": "in", "where": {"site": "lab"}, "to_bucket": "in_{tag:cpu}"},
    {"name": "spill", "bucket": "in_other", "to_bucket": "{bucket}_s", "to_upstreams": ["main"]},
]
EVERY_KEY_TOKEN = {"name": "app", "secret": SECRET, "buckets": ["in*"], "tags": {"site": "lab"}}


def file_upstream(name, **settings):
    return {"name": name, "api": "file", "url": name, "flush_interval": "10ms"} | settings


def files(gateway, upstream):
    """What a `file_upstream` holds, by bucket."""
    gateway.wait_until_delivered()
    paths = (gateway.folder / upstream).glob("*.lp")
    return {unquote(path.stem): path.read_bytes().decode() for path in paths}


def check_against_model(weir, influx, transforms, token, requests):
    """Both upstreams must end up with what the model says: an InfluxDB, and files for the order."""
    model = Model(transforms, token, ["main", "copy"])
    for points in requests:
        model.write(points, "in")
    buckets = [bucket for upstream, bucket in model.stored if upstream == "main"]
    actual = {bucket: influx.database() for bucket in buckets}
    main = {"name": "main", "url": influx.url, "api": "v1", "flush_interval": "10ms"}
    main["bucket_map"] = {bucket: database.name for bucket, database in actual.items()}
    gateway = weir(token=token, transform=transforms, upstream=[main, file_upstream("copy")])
    for points in requests:
        assert gateway.write([str(point) for point in points], "in").status in (204, 400)

    copied = {bucket: parse(text) for bucket, text in files(gateway, "copy").items()}
    assert copied == {b: points for (name, b), points in model.stored.items() if name == "copy"}
    totals = gateway.stats()["tokens"]["app"]
    assert {key: totals[key] for key in model.counts} == model.counts
    for bucket, database in actual.items():
        expected = influx.database()
        expected.write([str(point) for point in model.stored["main", bucket]]).expect(204)
        assert database.contents() == expected.contents(), bucket
        database.drop()
        expected.drop()
    return model


def test_every_key_does_to_host_metrics_what_the_model_does(weir, influx):
    lines = collections(random.Random(1), "node1", 3)
    points = parse("".join(f"{line} {time // 40}\n" for time, line in enumerate(lines)))
    model = check_against_model(weir, influx, EVERY_KEY, EVERY_KEY_TOKEN, [points])
    assert model.counts["filtered"] > 0 and ("main", "in_other_s") in model.stored


def test_every_key_does_to_real_telegraf_output_what_the_model_does(weir, influx, corpus):
    points = parse((corpus / "samples/telegraf-host-metrics.lp").read_text())
    model = check_against_model(weir, influx, EVERY_KEY, EVERY_KEY_TOKEN, [points])
    assert model.counts["filtered"] > 0 and ("main", "in_other_s") in model.stored


MEASUREMENTS = ["m", "m n", "m,t=1", "m=1", 'm"', "m\\x", "né"]
TAG_KEYS = ["t", "own", "t u", "t,u", "t=u", 't"', "t\\x", "tü"]
TAG_VALUES = ["a", "b", "a,own=evil", "a f=1", "a\\,b", "a/../x", '"a', "other", "{bucket}", "é"]
FIELD_KEYS = ["f", "f g", "f,g", "f=g", "f\\x", "gü"]
FIELD_VALUES = [
    ["1.5", "-2"],
    ["1i", "-7i"],
    ["true", "false"],
    ['"a,f=1 2"', '"\\" \\\\"', '"x\nm,t=a f=1 1"'],
]


def random_transform(dice, number):
    def pattern(names):
        name = dice.choice(names)
        return dice.choice([re.escape(name), f"{name[0]}*", f"*{name[-1]}"])

    def some(names):
        return dice.sample(names, dice.randint(1, 3))

    steps = {
        "bucket": lambda: dice.choice(["in", "in_*", "safe"]),
        "measurement": lambda: [pattern(MEASUREMENTS) for _ in range(3)],
        "where": lambda: {dice.choice(TAG_KEYS): [pattern(TAG_VALUES), ""]},
        "unless": lambda: {key: pattern(TAG_VALUES) for key in some(TAG_KEYS)},
        "drop_tags": lambda: [re.escape(key) for key in some(TAG_KEYS)],
        "keep_tags": lambda: [pattern(TAG_KEYS) for _ in range(4)],
        "drop_fields": lambda: [re.escape(key) for key in some(FIELD_KEYS)],
        "keep_fields": lambda: [pattern(FIELD_KEYS) for _ in range(3)],
        "rename_measurement": lambda: dice.choice(MEASUREMENTS),
        "rename_tags": lambda: {key: dice.choice(TAG_KEYS) for key in some(TAG_KEYS)},
        "rename_fields": lambda: {key: dice.choice(FIELD_KEYS) for key in some(FIELD_KEYS)},
        "set_tags": lambda: {key: dice.choice(TAG_VALUES) for key in some(TAG_KEYS)},
        "max_tag_values": lambda: {dice.choice(TAG_KEYS): dice.randint(1, 5)},
        "to_bucket": lambda: dice.choice(
            [
                "safe",
                "{bucket}_x",
                *(f"{start}{{tag:{key}}}" for start in ("", "in_") for key in some(TAG_KEYS)),
            ]
        ),
        "to_upstreams": lambda: dice.choice([["main"], ["copy"], ["copy", "main"]]),
    }
    rule = {key: make() for key, make in steps.items() if dice.random() < 0.3}
    return {"name": f"t{number}", "drop": "where" in rule and dice.random() < 0.1} | rule


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 60))]
)
def test_random_transforms_do_to_any_names_what_the_model_does(weir, influx, seed):
    dice = random.Random(seed)
    values = FIELD_VALUES[seed % len(FIELD_VALUES)]

    def shape():
        tags = {key: dice.choice(TAG_VALUES) for key in dice.sample(TAG_KEYS, dice.randint(0, 5))}
        return dice.choice(MEASUREMENTS), tags, dice.sample(FIELD_KEYS, dice.randint(1, 4))

    # Series come again, mostly with the same fields, since weir remembers what became of them.
    shapes = [shape() for _ in range(150)]

    def point():
        measurement, tags, keys = dice.choice(shapes)
        keys = keys if dice.random() < 0.8 else dice.sample(FIELD_KEYS, len(keys))
        # Few times, so that points overwrite each other and their order shows.
        return Point(
            measurement, tags, {key: dice.choice(values) for key in keys}, dice.randint(1, 3)
        )

    token = {"name": "app", "secret": SECRET, "buckets": ["in", "in_a*"], "tags": {"own": "a b"}}
    transforms = [random_transform(dice, number) for number in range(5)]
    requests = [[point() for _ in range(200)] for _ in range(3)]
    model = check_against_model(weir, influx, transforms, token, requests)
    assert sum(model.counts.values()) == 600


def test_a_tag_reaches_no_bucket_that_the_token_could_not(weir):
    gateway = weir(
        token={"name": "app", "secret": SECRET, "buckets": ["in", "db_a*"]},
        transform=[
            {"name": "route", "to_bucket": "db_{tag:env}"},
            {"name": "operator's choice", "measurement": "audit", "to_bucket": "private"},
        ],
        upstream=file_upstream("main", buckets=["db_*", "private"]),
    )
    values = ["a", "b", "a/week", "a\x01", "a" * 300]
    lines = [f"m,env={value} v=1 1" for value in values] + ["m v=1 1", "audit v=1 1"]
    message = gateway.write(lines, "in").expect(400).json()["message"].split("\n")
    causes = ["may not write", 'has a "/"', "control character", "255 bytes", "no upstream"]
    assert all(cause in line for cause, line in zip(causes, message[1:], strict=True))
    assert files(gateway, "main") == {"db_a": "m,env=a v=1 1\n", "private": "audit v=1 1\n"}


def test_the_buckets_of_one_request_are_bounded(weir):
    gateway = weir(transform={"name": "route", "to_bucket": "b{tag:n}"})
    lines = [f"m,n={number} v=1 1" for number in [*range(1002), 5]]
    report = gateway.write(lines, headers={"Dry-Run": "true"}).expect(200).json()
    assert [error["line"] for error in report["errors"]] == [1001, 1002]
    assert "1000 buckets" in report["errors"][0]["message"]


def test_a_request_for_several_buckets_is_stored_whole_or_not_at_all(weir):
    gateway = weir(transform={"name": "route", "to_bucket": "{tag:to}"})
    lines = ["m,to=a v=1 1", "m,to=b v=1 1"]
    gateway.write([*lines, "m,to=c/d v=1 1"], accept_partial="false").expect(400)
    for _ in range(2):
        gateway.write(lines, headers={"Idempotency-Key": "k"}).expect(204)
        gateway.wait_until_delivered()
    gateway.restart()
    assert [gateway.lines("a"), gateway.lines("b")] == [lines[:1], lines[1:]]


def test_each_consumer_gets_a_buckets_lines_once_and_in_order(weir):
    gateway = weir(
        transform=[
            {"name": "a", "where": {"to": "a"}, "to_upstreams": ["a"]},
            {"name": "rollup only", "where": {"to": "none"}, "to_upstreams": []},
            {"name": "tidy", "drop_tags": ["to"]},
        ],
        rollup={"measurement": "m", "window": "1s", "stats": ["count", "last"], "to_bucket": "r"},
        upstream=[file_upstream("a"), file_upstream("b")],
    )
    routes = ["all", "a", "none", "all", "a", "none", "a", "all"]
    gateway.write([f"m,to={to} v={n} 1" for n, to in enumerate(routes)]).expect(204)
    for upstream, numbers in {"a": [0, 1, 3, 4, 6, 7], "b": [0, 3, 7]}.items():
        stored = files(gateway, upstream)
        assert stored["metrics"] == "".join(f"m v={n} 1\n" for n in numbers)
        row = parse(stored["r"])[-1].fields
        assert [float(row[key].rstrip("i")) for key in ("v_count", "v_last")] == [8, 7]
    assert gateway.stats()["tokens"]["app"]["accepted"] == 8


def test_transforms_run_after_the_tokens_measurements_and_before_its_schemas_and_series(weir):
    gateway = weir(
        token={"name": "app", "secret": SECRET, "buckets": ["*"]}
        | {"measurements": ["in", "plain"], "max_series": 2},
        transform={"name": "t", "measurement": ["in", "no"]}
        | {"rename_measurement": "out", "drop_tags": ["id"]},
        schema={"measurement": "out", "fields": {"v": "float"}},
    )
    lines = [
        "in,id=1 v=1i 1",
        "plain v=1i 1",
        "no v=1 1",
        "out v=1 1",
        "in,id=2 v=2i 2",
        'in v="x"',
    ]
    message = gateway.write(lines).expect(400).json()["message"]
    assert re.findall(r"line (\d): (\w+ \S+)", message) == [
        ("3", "this token"),
        ("4", "this token"),
        ("6", 'field "v"'),
    ]
    assert gateway.lines() == ["out v=1 1", "plain v=1i 1", "out v=2 2"]


def test_a_series_later_points_meet_every_check_that_its_first_did(weir):
    gateway = weir(
        token={"name": "app", "secret": SECRET, "buckets": ["*"], "max_series": 2},
        transform={"name": "t", "drop_fields": ["x"], "rename_fields": {"a": "b"}},
        schema={"measurement": "s", "ranges": {"b": [0, 1]}},
        rollup={"measurement": "m", "window": "1s", "to_bucket": "rows"},
    )
    # Neither of these stores anything, so their series must not get past max_series later.
    gateway.write("new a=1 1", headers={"Dry-Run": "true"}).expect(200)
    gateway.write(["new a=1 1", "bad"], accept_partial="false").expect(400)
    for _ in range(3):
        gateway.write(["m a=1,x=1,c=1 1", "s a=1 1"]).expect(204)
    lines = [
        "m a=.5,x=1,c=1 2",
        "m a=1,c=1,x=2 3",
        f"m a=1,x=1,c=1 {2**62}",
        "s a=2 4",
        "new a=1 1",
    ]
    message = gateway.write(lines).expect(400).json()["message"]
    assert re.findall(r"line (\d):", message) == ["3", "4", "5"]
    assert gateway.lines()[4:] == ["m b=1,c=1 1", "s b=1 1", "m b=0.5,c=1 2", "m b=1,c=1 3"]


def test_an_unsigned_field_in_a_series_later_point_reaches_influxdb_1(weir, db):
    gateway = weir(upstream=db.upstream(), transform={"name": "t", "drop_fields": ["x"]})
    for line in ("m v=1i,x=1 1", "m v=2u,x=1 2"):
        gateway.write(line).expect(204)
        ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"]) == (2, 0)


def test_more_series_than_are_remembered_are_transformed_alike(weir):
    gateway = weir(transform={"name": "t", "drop_tags": ["pad"], "rename_fields": {"a": "b"}})
    numbers = [n // 2 for n in range(4000)]
    for start in range(0, 4000, 500):
        part = numbers[start : start + 500]
        gateway.write([f"m,n={n},pad={'x' * 10_000} a={n} 1" for n in part]).expect(204)
    assert gateway.lines() == [f"m,n={n} b={n} 1" for n in numbers]


def test_where_follows_each_requests_header_and_never_a_forgery(weir):
    gateway = weir(
        server={"trusted_proxies": ["127.0.0.1"]},
        token={"name": "app", "secret": SECRET, "buckets": ["*"], "header_tags": {"c": "X-C"}},
        transform=[
            {"name": "forge", "measurement": "r", "rename_tags": {"x": "c"}},
            {"name": "DE", "where": {"c": "DE"}, "drop": True},
        ],
    )
    for headers in ({}, {"X-C": "DE"}, {"X-C": "FR"}):
        gateway.write(["m,c=DE v=1 1", "r,x=DE v=1 1"], headers=headers).expect(204)
    assert gateway.lines() == ["m v=1 1", "r v=1 1", "m,c=FR v=1 1", "r,c=FR v=1 1"]


def test_transforms_apply_to_prometheus_and_otlp_too(weir):
    rule = {"name": "t", "drop_tags": ["pid"], "rename_measurement": "m", "to_bucket": "{tag:job}"}
    gateway = weir(transform=rule)
    headers = {"Authorization": f"Token {SECRET}", "Content-Type": "application/x-protobuf"}
    body = snappy(series({"__name__": "up", "job": "a", "pid": "1"}, [(1.5, 1)]))
    headers["Content-Encoding"] = "snappy"
    gateway.request("POST", "/api/v1/write?db=in", body, headers=headers).expect(204)

    tags = [{"key": key, "value": {"stringValue": "b"}} for key in ("job", "pid")]
    point = {"attributes": tags, "timeUnixNano": "5", "asDouble": 1.5}
    metrics = {"metrics": [{"name": "up", "gauge": {"dataPoints": [point]}}]}
    body = json.dumps({"resourceMetrics": [{"scopeMetrics": [metrics]}]})
    headers = {"Authorization": f"Token {SECRET}", "Content-Type": "application/json"}
    gateway.request("POST", "/v1/metrics?db=in", body, headers=headers).expect(200)
    assert gateway.lines("a") + gateway.lines("b") == [
        "m,job=a value=1.5 1000000",
        "m,job=b gauge=1.5 5",
    ]


TIDY = [
    {"name": "noise", "measurement": "debug", "drop": True},
    {"name": "route", "max_tag_values": {"env": 1}, "to_bucket": "db_{tag:env}"},
]
LINES = ["m,env=prod v=1 1", "debug v=1 2", "m v=1 3", "m,env=dev v=1 4", "m,env=prod v=1 5", "bad"]


def test_a_dry_run_shows_each_points_result_and_destination_and_uses_no_values(weir):
    gateway = weir(transform=TIDY)
    report = gateway.write(LINES, headers={"Dry-Run": "true"}).expect(200).json()
    assert report["points"] == [LINES[0], LINES[2], "m,env=other v=1 4", LINES[4]]
    assert report["destinations"] == [
        {"bucket": bucket, "upstreams": ["main"]}
        for bucket in ("db_prod", "metrics", "db_other", "db_prod")
    ]
    assert report["filtered"] == [{"line": 2, "transform": "noise"}]
    assert [error["line"] for error in report["errors"]] == [6]
    # Nor does a write that stores nothing use any.
    gateway.write(LINES, accept_partial="false").expect(400)
    gateway.write(LINES[3]).expect(204)
    assert gateway.lines("db_dev") == [LINES[3]]


def test_a_reload_changes_transforms_and_keeps_their_values(weir):
    gateway = weir(transform=TIDY)
    gateway.write(LINES[:3]).expect(204)
    gateway.reload(transform=[{"name": "new", "measurement": "m", "set_tags": {"a": "b"}}, TIDY[1]])
    gateway.write(LINES[1:4]).expect(204)
    assert gateway.lines() == ["m v=1 3", "debug v=1 2", "m,a=b v=1 3"]
    assert gateway.lines("db_other") == ["m,env=other,a=b v=1 4"]

    metrics = gateway.metrics()
    assert {name: value for name, value in metrics.items() if "transform" in name} == {
        f'weir_transform_{what}_total{{transform="{name}"}}': value
        for name, values in {"new": [2, 0, 0], "route": [5, 0, 1]}.items()
        for what, value in zip(["points", "dropped", "replaced_values"], values, strict=True)
    }
    assert metrics['weir_points_filtered_total{token="app"}'] == 1


def test_a_tap_shows_where_each_point_went_or_what_dropped_it(weir):
    gateway = weir(transform=TIDY)
    command = [BINARY, "tap", "--count", "2"]
    with Popen(command, cwd=gateway.folder, stdout=PIPE, stderr=PIPE, text=True) as tap:
        assert "Listening" in tap.stderr.readline()
        gateway.write(LINES[:2]).expect(204)
        assert [line.split("  ", 1)[1] for line in tap.communicate()[0].splitlines()] == [
            "accepted  m,env=prod v=1 1  (bucket db_prod, to main)",
            "filtered  debug v=1 2  (by noise)",
        ]


def test_try_says_what_each_line_becomes_with_no_gateway(weir):
    rule = {"bucket": "db_*", "measurement": "m", "window": "1m"}
    gateway = weir(start=False, transform=TIDY, rollup=rule, schema={"bucket": "db_other"})
    done = gateway.run("try", "-", "--bucket", "metrics", stdin="\n".join(LINES[:4]))
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        [
            "1: m,env=prod v=1 1",
            "   transforms: route; bucket: db_prod; upstreams: main; rollups: m_1m",
            "2: filtered by noise",
            "3: m v=1 3",
            "   transforms: route; bucket: metrics; upstreams: main",
            "4: m,env=other v=1 4",
            "   transforms: route; schema: number 1; bucket: db_other; upstreams: main;"
            " rollups: m_1m",
            "3 points would be stored, 1 filtered and 0 refused.",
        ],
    )
    done = gateway.run("try", "-", "--bucket", "b", "--json", stdin="debug v=1\n\nbad")
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["line"], r["outcome"]) for r in results] == [(1, "filtered"), (3, "refused")]
    assert done.returncode == 1 and not gateway.data.exists()
    assert "app" in gateway.run("try", "-", "--token", "nobody").stderr


@pytest.mark.parametrize(
    ("section", "table", "code", "words"),
    [
        ("schema", {"keep_tags": ["*", "!pid"]}, 0, "use drop_tags in a [[transform]]"),
        ("rollup", {"measurement": "m", "window": "1m", "to_bucket": "{bucket}_{env}"}, 0, "{tag:"),
        ("rollup", {"measurement": "{cpu,mem}", "window": "1m"}, 0, "as a list"),
        ("rollup", {"measurement": "m", "window": "1m", "period": "1m"}, 3, "it is window"),
        ("schema", {"namedrop": ["x"]}, 3, "[[transform]] with measurement and drop = true"),
        ("transform", {"tagexclude": ["x"]}, 3, "with drop_tags"),
        ("transform", {"keep_fields": ["!x"]}, 0, "use drop_fields"),
        ("transform", {"measurement": "^cpu"}, 0, "regular expression"),
        ("transform", {"rename_tags": {"a*": "b"}}, 0, "exact names"),
        ("transform", {"to_bucket": "{bucket}_{env}"}, 3, "{tag:env}"),
        ("transform", {"to_bucket": "{tag:e}", "drop_tags": ["e"]}, 0, "in a later transform"),
        ("transform", {"to_upstreams": ["mian"]}, 3, "not an upstream"),
        ("transform", {"token": "ap"}, 0, "applies to no token"),
        ("transform", {"drop": True, "drop_tags": ["x"]}, 0, "never run"),
        ("transform", {"rename_measurement": "#m"}, 3, "must not start with #"),
        ("transform", {"rename_fields": {"a": "time"}}, 3, "reserved"),
        ("transform", {"rename_fields": {"a": "b\\,c"}}, 3, "cannot carry"),
        ("transform", {"set_tags": {"a": "b\nm v=1"}}, 3, "control characters"),
    ],
)
def test_a_setting_that_would_do_something_else_is_reported(weir, section, table, code, words):
    name = {"name": "t"} if section == "transform" else {}
    done = weir(start=False, **{section: name | table}).run("check")
    assert done.returncode == code and words in done.stderr, done.stderr


@pytest.mark.parametrize("page", ["transforms.md", "telegraf.md"])
def test_the_manuals_examples_load_without_a_warning(weir, page):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    examples = [example for example in examples if not example.startswith("# telegraf.conf")]
    assert len(examples) >= 3
    upstreams = [file_upstream("main"), file_upstream("archive")]
    for example in examples:
        gateway = weir(start=False, upstream=upstreams)
        gateway.configure(example)
        if geoip := gateway.config["server"].get("geoip"):
            write_mmdb(gateway.folder / geoip, {})
        variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", example), "secret")
        done = run_weir("check", cwd=gateway.folder, env=variables)
        assert (done.returncode, done.stderr) == (0, ""), example
