"""InfluxDB's own clients, and the requests of common agents, through weir into a real InfluxDB."""

import base64
import gzip
import subprocess

import influxdb
import influxdb_client
import influxdb_client_3
import pytest
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client_3.exceptions import InfluxDBPartialWriteError

from harness import BUCKET, SECRET, tool

SECONDS = 1_700_000_000
POINT = {
    "measurement": "weather",
    "tags": {"city": "São Paulo, SP"},
    "fields": {"celsius": 21.5, "count": 3, "note": 'say "hi"', "ok": True},
    "time": SECONDS,
}
FIELDS = r'weather,city=São\ Paulo\,\ SP celsius=21.5,count=3i,note="say \"hi\"",ok=true'
STORED = [{"time": SECONDS * 10**9, **POINT["tags"], **POINT["fields"]}]
TOKEN = {"name": "app", "secret": SECRET, "buckets": [BUCKET, "Home Assistant"]}
BASIC = "Basic " + base64.b64encode(f"agent:{SECRET}".encode()).decode()

with_and_without_gzip = pytest.mark.parametrize("gzipped", [False, True], ids=["plain", "gzip"])


@pytest.fixture
def gateway(weir, db):
    buckets = dict.fromkeys(TOKEN["buckets"], db.name)
    return weir(token=TOKEN, upstream=db.upstream(bucket_map=buckets))


@pytest.fixture
def stored(gateway, db):
    def read(measurement="weather"):
        gateway.wait_until_delivered()
        return db.points(measurement)

    return read


@with_and_without_gzip
def test_python_influxdb(gateway, stored, gzipped):
    with influxdb.InfluxDBClient(
        "127.0.0.1", gateway.port, "agent", SECRET, BUCKET, gzip=gzipped
    ) as client:
        assert client.ping() == "1.8.10"
        client.create_database(BUCKET)
        assert {"name": BUCKET} in client.get_list_database()
        client.write_points([POINT], time_precision="s")
        with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="line 1: "):
            client.write_points(["bad"], protocol="line")
    assert stored() == STORED


@with_and_without_gzip
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_python_influxdb_client(gateway, stored, gzipped):
    with influxdb_client.InfluxDBClient(
        gateway.url, SECRET, org="o", enable_gzip=gzipped
    ) as client:
        assert client.ping() and client.version() == "1.8.10"
        assert (client.health().status, client.ready().status) == ("pass", "ready")
        writer = client.write_api(SYNCHRONOUS)
        writer.write(BUCKET, record=POINT, write_precision="s")
        with pytest.raises(influxdb_client.rest.ApiException) as refusal:
            writer.write("other", record=POINT)
        assert refusal.value.message == 'this token may not write to "other"'
    assert stored() == STORED


def python3_client(gateway, *, use_v2_api, gzipped=False):
    options = influxdb_client_3.WriteOptions(
        write_type=influxdb_client_3.WriteType.synchronous, use_v2_api=use_v2_api
    )
    return influxdb_client_3.InfluxDBClient3(
        gateway.url,
        database=BUCKET,
        token=SECRET,
        enable_gzip=gzipped,
        write_client_options=influxdb_client_3.write_client_options(write_options=options),
    )


@with_and_without_gzip
@pytest.mark.parametrize("use_v2_api", [True, False], ids=["v2 route", "v3 route"])
def test_python_influxdb3(gateway, stored, gzipped, use_v2_api):
    with python3_client(gateway, use_v2_api=use_v2_api, gzipped=gzipped) as client:
        client.write(POINT, write_precision="s")
    assert stored() == STORED


def test_python_influxdb3_understands_a_partial_write(gateway, stored):
    with (
        python3_client(gateway, use_v2_api=False) as client,
        pytest.raises(InfluxDBPartialWriteError) as refusal,
    ):
        client.write([f"{FIELDS} {SECONDS}", "bad"], write_precision="s")
    errors = refusal.value.line_errors
    assert [(error.line_number, error.original_line) for error in errors] == [(2, "bad")]
    assert stored() == STORED


@with_and_without_gzip
def test_influx_import(gateway, stored, tmp_path, gzipped):
    export = (
        f"# DDL\nCREATE DATABASE {BUCKET}\n# DML\n# CONTEXT-DATABASE: {BUCKET}\n"
        f"# CONTEXT-RETENTION-POLICY: autogen\n\n{FIELDS} {SECONDS}\n"
    ).encode()
    path = tmp_path / "export"
    path.write_bytes(gzip.compress(export) if gzipped else export)
    login = f"-host 127.0.0.1 -port {gateway.port} -username agent -password {SECRET}".split()
    command = [tool("influx"), *login, "-import", "-precision", "s", "-path", path]
    done = subprocess.run(command + ["-compressed"] * gzipped, capture_output=True, text=True)
    assert done.returncode == 0 and "error" not in done.stdout + done.stderr, done
    assert stored() == STORED


@with_and_without_gzip
def test_curl(gateway, stored, gzipped):
    # Large enough for curl to send Expect: 100-continue.
    body = (f"{FIELDS} {SECONDS}\n" * 15_000).encode()
    command = ["curl", "-sS", "--noproxy", "*", "-w", "%{http_code}", "--data-binary", "@-"]
    command += ["-u", f"agent:{SECRET}", f"{gateway.url}/write?db={BUCKET}&precision=s"]
    if gzipped:
        body, command = gzip.compress(body), [*command, "-H", "Content-Encoding: gzip"]
    assert subprocess.run(command, input=body, capture_output=True).stdout == b"204"
    assert stored() == STORED


def test_an_ios_app(gateway, stored):
    body = "APIHealth,path=/cart,host=api.example.com duration=1.5e-05,ok=true 1700000000123"
    headers = {"Authorization": f"Token {SECRET}"}
    path = f"/api/v1/write?bucket={BUCKET}&precision=ms"
    gateway.request("POST", path, body, headers=headers).expect(204)
    tags = {"host": "api.example.com", "path": "/cart"}
    assert stored("APIHealth") == [
        {"time": 1_700_000_000_123_000_000, **tags, "duration": 0.000015, "ok": True}
    ]


# Agents that are not run here. Their requests are replayed.

TELEGRAF_OUTPUTS = {
    "influxdb": (f"/write?db={BUCKET}", BASIC),
    "influxdb_v2": (f"/api/v2/write?bucket={BUCKET}&org=o", f"Token {SECRET}"),
    "influxdb_v3": (f"/api/v3/write_lp?db={BUCKET}", f"Bearer {SECRET}"),
}


def telegraf_write(gateway, output, lines=1):
    path, authorization = TELEGRAF_OUTPUTS[output]
    body = gzip.compress(f"{FIELDS} {SECONDS * 10**9}\n".encode() * lines)
    headers = {
        "Authorization": authorization,
        "Content-Encoding": "gzip",
        "Content-Type": "text/plain; charset=utf-8",
    }
    return gateway.request("POST", path, iter([body[:10], body[10:]]), headers=headers)


@pytest.mark.parametrize("output", TELEGRAF_OUTPUTS)
def test_telegraf(gateway, stored, output):
    if output == "influxdb":
        headers = {"Authorization": BASIC, "Content-Type": "application/x-www-form-urlencoded"}
        form = f"q=CREATE+DATABASE+%22{BUCKET}%22"
        answer = gateway.request("POST", "/query", form, headers=headers).expect(200)
        assert answer.json() == {"results": [{"statement_id": 0}]}
        assert answer.headers["Content-Type"] == "application/json"
    telegraf_write(gateway, output).expect(204)
    assert stored() == STORED


@pytest.mark.parametrize(
    ("path", "authorization", "probe"),
    [
        ("/write?db=Home+Assistant", BASIC, "\n"),
        ("/api/v2/write?org=o&bucket=Home%20Assistant&precision=ns", f"Token {SECRET}", ""),
    ],
    ids=["API 1", "API 2"],
)
def test_home_assistant(gateway, stored, path, authorization, probe):
    headers = {"Authorization": authorization}
    gateway.request("POST", path, probe, headers={"Authorization": "Token wrong"}).expect(401)
    gateway.request("POST", path, probe, headers=headers).expect(204)
    databases = gateway.request("GET", "/query?q=SHOW+DATABASES%3B", headers=headers).json()
    assert databases["results"][0]["series"][0]["values"] == [["Home Assistant"], [BUCKET]]
    line = r'°C,domain=sensor,entity_id=hall friendly_name_str="Hall",value=21.5 5'
    gateway.request("POST", path, line + "\n", headers=headers).expect(204)
    tags = {"domain": "sensor", "entity_id": "hall"}
    assert stored("°C") == [{"time": 5, **tags, "friendly_name_str": "Hall", "value": 21.5}]


def test_vector(gateway, stored):
    assert gateway.request("GET", "/ping").expect(204).headers["X-Influxdb-Version"] == "1.8.10"
    path = f"/write?consistency=any&db={BUCKET}&p={SECRET}&u=agent&precision=ns"
    body = f"{FIELDS} {SECONDS * 10**9}"
    gateway.request("POST", path, body, headers={"Authorization": "Token "}).expect(204)
    assert stored() == STORED


@pytest.mark.parametrize("obstacle", ["points_per_second", "min_free", "draining"])
def test_an_answer_to_be_retried_makes_no_client_drop_its_batch(weir, obstacle):
    if obstacle == "points_per_second":
        gateway = weir(token=TOKEN | {"points_per_second": 1})
        telegraf_write(gateway, "influxdb", lines=500).expect(204)
    elif obstacle == "min_free":
        gateway = weir(spool={"min_free": "1000TiB"})
    else:
        gateway = weir()
        assert gateway.run("drain").returncode == 0
    fatal_phrases = [
        "database not found",
        "hinted handoff queue not empty",
        "partial write",
        "retention policy",
        "unable to parse",
    ]
    for output in TELEGRAF_OUTPUTS:
        takes_429 = obstacle == "points_per_second" and output != "influxdb"
        answer = telegraf_write(gateway, output).expect(429 if takes_429 else 503)
        assert int(answer.headers["Retry-After"]) >= 1
        assert obstacle in answer.json()["message" if output == "influxdb_v2" else "error"]
        assert [phrase for phrase in fatal_phrases if phrase in answer.text] == []
    for path in ("/ready", "/health"):
        gateway.request("GET", path).expect(200 if obstacle == "points_per_second" else 503)
