"""WeirClient against the real gateway and InfluxDB, configured as docs/mobile.md says."""

import gzip
import json
import os
import random
import re
import shutil
import socket
import ssl
import struct
import subprocess
import time
import tomllib
import unicodedata
from collections import Counter

import pytest

from harness import BUCKET, ROOT, SECRET, Answer, free_port, wait_until
from harness.app import App, client_program
from harness.influx import quoted
from harness.mmdb import write_mmdb
from sealing import Key

MANUAL = (ROOT / "docs/mobile.md").read_text()
APP_SECRET = "secret-that-ships-in-the-app"
MINUTE = 60 * 10**9


def manual_block(language, index=0):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S)[index]


@pytest.fixture
def mobile(weir, db):
    """The manual's gateway, not yet started. Only the database's name is the test's own."""
    env = {"IOS_TOKEN": APP_SECRET, "INFLUX_URL": db.server.url}
    gateway = weir(manual_block("toml"), env=env, start=False)
    write_mmdb(gateway.folder / "country.mmdb", {"192.0.2.0/24": {"country": {"iso_code": "NZ"}}})
    gateway.configure(upstream=gateway.config["upstream"][0] | {"bucket_map": {"mobile": db.name}})
    return gateway


@pytest.fixture
def launch(tmp_path):
    """Starts the app, each time on the same queue."""
    return lambda url, *flags: App(url, APP_SECRET, "mobile", tmp_path / "queue", *flags)


def record_calls(app, numbers):
    for number in numbers:
        fields = {"duration": ("float", "0.25"), "ok": ("boolean", "true")}
        fields["bytes_sent"] = ("integer", str(number))
        app.record("APIHealth", {"host": "api.example.com"}, fields)


def assert_each_arrived_once(gateway, db, count):
    gateway.wait_until_delivered()
    points = db.points("APIHealth")
    assert sorted(point["bytes_sent"] for point in points) == list(range(count))
    windows = Counter(point["time"] // MINUTE * MINUTE for point in points)
    assert {row["time"]: row["ok_count"] for row in db.points("APIHealth_1m")} == windows
    return points


def test_every_flushed_point_counts_once_through_an_outage_kills_and_a_lost_answer(
    mobile, db, launch, scripted
):
    with launch(mobile.url) as app:
        record_calls(app, range(130))
        assert not app.flush()
        record_calls(app, range(130, 150))
        assert not app.flush()
    mobile.start()

    def forward(received):
        names = ("Authorization", "Content-Encoding", "Sent-At", "Idempotency-Key")
        headers = {name: received.headers[name] for name in names} | {
            "X-Forwarded-For": "192.0.2.1"
        }
        body = gzip.compress(received.body)
        answer = mobile.request(
            "POST", received.path, body, params=received.params, headers=headers
        )
        return Answer(answer.status, answer.body)

    def lose_the_answer(received):
        assert forward(received).status == 204

    proxy = scripted(lose_the_answer)
    with launch(proxy.url) as app:
        assert not app.flush()
    assert mobile.stats()["tokens"]["ios"]["accepted"] > 0
    mobile.restart(kill=True)

    proxy.script = forward
    with launch(proxy.url) as app:
        record_calls(app, range(150, 160))
        assert app.flush()
        assert app.diagnostics == []

    points = assert_each_arrived_once(mobile, db, 160)
    assert {(point["app"], point["country"]) for point in points} == {("ios", "NZ")}


@pytest.mark.parametrize("error_seconds", [-3600, 3600])
def test_points_from_a_wrong_clock_land_in_the_right_window(mobile, db, launch, error_seconds):
    mobile.start()
    # The middle of a window that has ended, so that neither the time of arrival nor the
    # upload's own delay can put a point there.
    window = (time.time_ns() // MINUTE - 10) * MINUTE
    with launch(mobile.url, f"--clock-error={error_seconds}") as app:
        start = time.time_ns()
        record_calls(app, [0])
        fields = {"ok": ("boolean", "true"), "bytes_sent": ("integer", "1")}
        app.record("APIHealth", {}, fields, time=window / 1e9 + 30 + error_seconds)
        assert app.flush()
        end = time.time_ns()

    earlier, stamped = assert_each_arrived_once(mobile, db, 2)
    assert earlier["time"] // MINUTE * MINUTE == window
    rounding = 2_000_000  # Sent-At is in milliseconds, and unique_time adds up to one.
    assert start - rounding <= stamped["time"] <= end + rounding


def test_a_batch_too_large_for_the_token_arrives_in_halves(mobile, db, launch):
    mobile.configure(token=mobile.config["token"][0] | {"max_body": "2KiB"})
    mobile.start()
    with launch(mobile.url) as app:
        record_calls(app, range(90))
        assert app.flush()
        assert app.diagnostics == []
    assert mobile.stats()["tokens"]["ios"]["requests"] > 4
    assert_each_arrived_once(mobile, db, 90)


@pytest.mark.parametrize("flags", [[], ["--own-session"]])
def test_an_unknown_secret_is_reported_as_such_and_the_points_are_kept(mobile, db, launch, flags):
    token = mobile.config["token"][0]
    mobile.configure(token=token | {"secret": "another"})
    mobile.start()
    with launch(mobile.url, *flags) as app:
        record_calls(app, range(3))
        assert not app.flush()
        assert {event["message"] for event in app.heard("sendFailed")} == {"HTTP 401"}
        assert bool(app.heard("challenged")) == bool(flags)
        mobile.reload(token=token).expect(200)
        assert app.flush()
    assert_each_arrived_once(mobile, db, 3)


@pytest.mark.parametrize(("flags", "is_followed"), [([], True), (["--own-session"], False)])
def test_the_apps_own_delegate_decides_on_a_redirect(launch, scripted, flags, is_followed):
    target = scripted(lambda _: 204)
    moved = scripted(lambda _: Answer(307, headers={"Location": target.url}))
    with launch(moved.url, *flags) as app:
        record_calls(app, range(1))
        assert app.flush() == is_followed == bool(target.requests)


def test_debug_mode_tells_what_a_real_send_then_does(mobile, db, launch):
    mobile.start()

    def send(*flags):
        with launch(mobile.url, *flags) as app:
            record_calls(app, [0])
            app.record("APIHealth", {}, {"duration": ("float", "301")})
            assert app.flush()
            return [(event["kind"], event["message"]) for event in app.diagnostics]

    (stored, line), (refused, cause) = send("--debug")
    assert (stored, refused) == ("wouldStore", "wouldRefuse")
    assert "app=ios" in line and "bytes_sent=0i" in line
    assert "in: APIHealth duration=301.0 " in cause
    mobile.wait_until_delivered()
    assert db.measurements() == []

    [(kind, message)] = send()
    assert kind == "refused" and cause.split(", in: ")[0] in message
    assert_each_arrived_once(mobile, db, 1)


def test_real_network_failures_get_their_reasons(launch, scripted, certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate())
    collector = scripted()
    with launch(collector.url) as app, socket.create_server(("127.0.0.1", 0)) as silent:
        app.measure(f"http://127.0.0.1:{silent.getsockname()[1]}/timeout")
        app.measure(f"http://127.0.0.1:{free_port()}/connection")
        app.measure(f"{scripted(lambda _: 500).url}/http_status")
        app.measure(f"{scripted(tls=tls).url}/tls")
        assert app.flush()
    found = [re.findall(r"(?:path=/|reason=)(\w+)", line) for line in collector.lines()]
    assert found == [[reason] * 2 for reason in ("timeout", "connection", "http_status", "tls")]


def run_example(gateway, folder):
    env = os.environ | {"WEIR_TOKEN": APP_SECRET, "XDG_CACHE_HOME": str(folder)}
    command = [client_program("WeirClientExample"), gateway.url]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done


def test_the_manual_ends_in_a_page_that_names_the_country(mobile, scripted, tmp_path):
    slack = scripted(lambda _: 200)
    write_mmdb(mobile.folder / "country.mmdb", {"127.0.0.0/8": {"country": {"iso_code": "NZ"}}})
    mobile.env["SLACK_URL"] = slack.url
    mobile.configure(manual_block("toml", 1))
    mobile.configure(alert=mobile.config["alert"][0] | {"every": "1s", "grace": "1s"})
    mobile.start()
    assert mobile.run("alerts", "ping", "oncall").returncode == 0
    run_example(mobile, tmp_path)
    wait_until(lambda: len(slack.requests) > 1, "the page")
    page = json.loads(slack.requests[1].body)["text"]
    assert 'availability (country="NZ") is firing: the mean of ok over 10m is 0.' in page


def test_the_examples_dashboard_equals_what_its_api_did(mobile, db, tmp_path):
    mobile.start()
    done = run_example(mobile, tmp_path)
    mobile.wait_until_delivered()

    rows = {(row["host"], row["operation"] or "-"): row for row in db.query(manual_block("sql"))}
    account = [line.split() for line in done.stdout.splitlines()[1:]]
    print(done.stdout, *rows.values(), sep="\n")
    assert len(account) == len(rows) == 6
    for host, operation, calls, successes, api_ms, app_ms in account:
        row = rows[host, operation]
        assert 0 < int(successes) < int(calls)
        assert row["availability"] == int(successes) / int(calls)
        # A call lasts no less than the API worked on it, and no longer than the app waited.
        assert float(api_ms) <= row["latency"] * 1000 <= float(app_ms)
    reasons = {point.get("reason") for point in db.points("APIHealth")}
    assert reasons == {None, "http_status", "graphql", "decoding"}


def test_the_manuals_rollup_is_one_that_the_dashboard_reads():
    [rule] = tomllib.loads(manual_block("toml"))["rollup"]
    assert rule in tomllib.loads((ROOT / "deploy/grafana/app-health.toml").read_text())["rollup"]


# The rules of the manual's "Points", stated apart from the encoder.
UNWRITABLE = re.compile(r'[\x00-\x1f\x7f]|\\(?=[\x00-\x20\x7f,="\\]|\Z)')
TRICKY = [*", =\"\\#'é😀\u0301\u2028\ufeff\u00a0", "\\\\", '\\"', "\\n", "time"]
CONTROLS = [*"\n\r\t\0\x7f", "\r\n", "\ninjected f=1 1\n", '" 1\ninjected f="']


def random_text(dice, pieces):
    def piece():
        roll = dice.random()
        if roll < 0.4:
            return dice.choice(pieces)
        if roll < 0.6:
            return chr(
                dice.choice([dice.randrange(0x80, 0xD800), dice.randrange(0xE000, 0x110000)])
            )
        return dice.choice("abcXYZ019_")

    return "".join(piece() for _ in range(dice.choice([0, *range(1, 7), *range(1, 7)])))


def random_field(dice):
    """The field for the app, and the value that InfluxDB should give back."""
    kind = dice.choice(["string", "string", "string", "float", "integer", "unsigned", "boolean"])
    value = {
        "string": random_text(dice, TRICKY + CONTROLS),
        "float": struct.unpack("d", dice.randbytes(8))[0],
        "integer": dice.randrange(-(2**63), 2**63),
        "unsigned": dice.randrange(2**63),  # InfluxDB 1.x takes it as an integer.
        "boolean": dice.random() < 0.5,
    }[kind]
    return (kind, str(value).lower() if kind == "boolean" else str(value)), value


def is_refused(measurement, tags, values):
    keys = [*tags, *values]
    return (
        any(not name or UNWRITABLE.search(name) for name in [measurement, *keys])
        or "time" in keys
        or measurement[0] in "#\ufeff"
        or any(isinstance(value, float) and value - value != 0 for value in values.values())
    )


@pytest.mark.parametrize("seed", [int(os.environ.get("WEIR_SEED", 1))])
def test_any_point_is_stored_as_given_or_changed_or_refused_as_documented(weir, db, tmp_path, seed):
    dice = random.Random(seed)
    gateway = weir(upstream=db.upstream())
    expected, refused, used = {}, 0, {"", "time"}

    def name():
        # Most can be written. Each is new, so that no field changes its type, and new in its normal
        # form too, which is what Swift's dictionaries compare.
        if dice.random() < 0.03:
            return dice.choice(["", "time"])
        while True:
            text = random_text(dice, TRICKY + CONTROLS)
            normal = unicodedata.normalize("NFC", text)
            if normal not in used and (dice.random() < 0.1 or not UNWRITABLE.search(text)):
                used.add(normal)
                return text

    with App(gateway.url, SECRET, BUCKET, tmp_path) as app:
        for number in range(1, 1001):
            measurement = name()
            measurement += str(number) if measurement == "time" else ""
            tags = {name(): random_text(dice, TRICKY + CONTROLS) for _ in range(dice.randrange(3))}
            fields = {name(): random_field(dice) for _ in range(dice.randrange(1, 3))}
            app.record(measurement, tags, {key: sent for key, (sent, _) in fields.items()}, number)

            values = {key: value for key, (_, value) in fields.items()}
            tags = {key: UNWRITABLE.sub("\ufffd", value) for key, value in tags.items() if value}
            if is_refused(measurement, tags, values):
                refused += 1
            else:
                expected[measurement] = [tags | values | {"time": number * 10**9}]
            if number % 100 == 0:
                assert app.flush()

    assert [event for event in app.diagnostics if event["kind"] != "invalidPoint"] == []
    assert sum(event["points"] for event in app.diagnostics) == refused > 100
    gateway.wait_until_delivered()
    assert gateway.ledger()["delivered"] == len(expected) > 300
    stored = {}
    for measurement in db.measurements():
        stored[measurement] = db.query(f"SELECT * FROM {quoted(measurement)} GROUP BY *")
        # InfluxDB prints a large float without an exponent, which Python reads as an integer.
        floats = [key for key, kind in db.field_types(measurement).items() if kind == "float"]
        for row in stored[measurement]:
            row.update({key: float(row[key]) for key in floats})
    assert stored == expected


@pytest.mark.full
def test_an_app_with_common_module_names_builds_with_the_client_and_only_zlib(tmp_path, scripted):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("git", "clone", "--quiet", ROOT, "weir")
    run("git", "checkout", "--quiet", "-B", "main", cwd=tmp_path / "weir")
    package = tmp_path / "App"
    (package / "Sources/App").mkdir(parents=True)
    declarations = manual_block("swift").replace(
        "https://git.example.com/weir.git", f"file://{tmp_path}/weir"
    )
    declarations = declarations.replace(".target", ".executableTarget")
    manifest = (
        "// swift-tools-version: 6.2\nimport PackageDescription\n"
        f'let package = Package(name: "App", {declarations})\n'
    )
    main = CONSUMER
    # A target's name must be unique among all of an app's packages. swift-system has a CSystem.
    for name in ["CSystem", "CZlib", "Config", "HTTP", "Platform"]:
        folder = package / "Sources" / name
        if name in ("CSystem", "CZlib"):
            (folder / "include").mkdir(parents=True)
            (folder / "include/own.h").write_text(f"int own{name}(void);\n")
            (folder / "own.c").write_text(f"int own{name}(void) {{ return 1; }}\n")
        else:
            folder.mkdir()
            (folder / "Own.swift").write_text(f"public func own{name}() -> Int {{ 1 }}\n")
        manifest += f'package.targets.append(.target(name: "{name}"))\n'
        manifest += f'package.targets[0].dependencies.append("{name}")\n'
        main = f"import {name}\n{main}precondition(own{name}() == 1)\n"
    (package / "Package.swift").write_text(manifest)
    (package / "Sources/App/main.swift").write_text(main)

    # The server's headers are installed here, so each is hidden behind one that cannot compile.
    shims = "".join(
        path.read_text()
        for path in (ROOT / "Sources/C").glob("*/*.*")
        if "CWeirSystem" not in path.parts
    )
    libraries = r"#include <((?:uv|curl|openssl|isa-l|maxminddb|sqlite3|xxhash|toml)[^>]*)>"
    headers = set(re.findall(libraries, shims))
    assert len(headers) >= 7
    for header in headers:
        (tmp_path / "hidden" / header).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hidden" / header).write_text("#error the client must not need this library\n")
    run("swift", "build", "-Xcc", f"-I{tmp_path}/hidden", cwd=package)

    program = package / ".build/debug/App"
    needed = re.findall(r"NEEDED.*\[lib(.+?)\.so", run("readelf", "--dynamic", program))
    assert "z" in needed
    assert not {"uv", "curl", "ssl", "crypto", "deflate", "isal", "sqlite3", "xxhash"} & set(needed)

    collector = scripted()
    run(program, collector.url)
    wait_until(lambda: len(collector.lines()) == 2, "the recorded point and the measured one")

    # Sealing adds OpenSSL, and nothing else of the gateway's.
    shutil.rmtree(tmp_path / "hidden/openssl")
    product = '.product(name: "WeirSealing", package: "weir")'
    manifest += f"package.targets[0].dependencies.append({product})\n"
    (package / "Package.swift").write_text(manifest)
    key = Key(tmp_path / "key.pem")
    sealing = "var options = WeirClient.Options()\n"
    sealing += f'options.sealing = try .init(publicKey: "{key.public}")\n'
    main = main.replace("let url", f"import WeirSealing\n{sealing}let url")
    (package / "Sources/App/main.swift").write_text(
        main.replace('"queue"))', '"queue"), options: options)')
    )
    run("swift", "build", "-Xcc", f"-I{tmp_path}/hidden", cwd=package)
    collector = scripted()
    run(program, collector.url)
    assert collector.requests[-1].headers["Weir-Key"] == key.id


CONSUMER = """
import Foundation
import FoundationNetworking
import WeirClient

let url = URL(string: CommandLine.arguments[1])!
let weir = try WeirClient(
    url: url, token: "secret", bucket: "mobile", queueDirectory: URL(fileURLWithPath: "queue"))
weir.record(
    Point("APIHealth", tags: ["host": "api.example.com"], fields: ["duration": 0.25, "ok": true]))
let (data, response) = try await weir.data(for: URLRequest(url: url))
await weir.flush()
"""
