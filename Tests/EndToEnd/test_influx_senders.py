"""What InfluxDB's clients need besides a write route: spellings, start-up calls and exports."""

import base64
import gzip
import re
import select
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import urlencode

import influxdb_client
import pytest

from harness import BUCKET, SECRET, Answer, Influx, Process, request, run_weir, tool, wait_until
from harness.paths import TOOLS

AUTHORIZED = {"Authorization": f"Token {SECRET}"}
ROLLUP = {"measurement": "t", "window": "1m", "stats": ["count"], "name": "rows"}


def token(*buckets, **settings):
    return {"name": "app", "secret": SECRET, "buckets": list(buckets)} | settings


def unmapped(server, **settings):
    return server.database("unused", create=False).upstream(bucket_map={}, **settings)


def result(gateway, statement, **params):
    params = {"q": statement, **params}
    answer = gateway.request("POST", "/query", params=params, headers=AUTHORIZED)
    return answer.expect(200).json()["results"][0]


def names(gateway, statement="SHOW DATABASES", **params):
    return [row[0] for row in result(gateway, statement, **params)["series"][0]["values"]]


# Spellings


def test_an_explicit_autogen_is_not_the_default_policy(weir, db):
    db.query(f"CREATE RETENTION POLICY short ON {db.name} DURATION 2h REPLICATION 1 DEFAULT")
    gateway = weir(token=token(BUCKET), upstream=db.upstream())
    now = int(time.time())
    lines = [f"t v=1 {now - 86400}", f"t v=2 {now}"]
    gateway.write(lines, route="/write", rp="autogen", precision="s").expect(204)
    gateway.write(f"t v=3 {now + 1}", f"{BUCKET}/autogen", precision="s").expect(204)
    gateway.write(f"t v=4 {now}", route="/write", precision="s").expect(204)
    gateway.wait_until_delivered()
    assert [row["v"] for row in db.query("SELECT v FROM autogen.t")] == [1, 2, 3]
    assert [row["v"] for row in db.query("SELECT v FROM short.t")] == [4]


def test_autogen_means_the_default_where_there_is_none(weir, influx):
    influx.query("CREATE DATABASE no_autogen WITH NAME forever")
    gateway = weir(upstream=unmapped(influx, create_buckets=True))
    for database in ("no_autogen", "not_yet_made"):
        gateway.write("t v=1 1", database, route="/write", rp="autogen").expect(204)
    gateway.wait_until_delivered()
    for database, policy in [("no_autogen", "forever"), ("not_yet_made", "autogen")]:
        assert influx.query("SELECT v FROM t", database) == [{"time": 1, "v": 1}]
        assert [row["name"] for row in influx.query("SHOW RETENTION POLICIES", database)] == [
            policy
        ]


def test_rules_and_other_upstreams_see_one_bucket(weir):
    gateway = weir(
        token=token("m"),
        schema={"bucket": "m", "fields": {"v": "float"}},
        rollup=ROLLUP | {"bucket": "m"},
    )
    gateway.write("t v=1i 1", "m").expect(204)
    gateway.write("t v=2i 2", "m", route="/write", rp="autogen").expect(204)
    for route in ("/api/v2/write", "/api/v3/write_lp"):
        gateway.write("t v=3i 3", "m/autogen", route=route, precision="ns").expect(204)
        gateway.write("t v=3i 3", "m/week", route=route).expect(403)
    lines = gateway.lines("m")
    assert [line for line in lines if line.startswith("t ")] == ["t v=1 1", "t v=2 2"] + [
        "t v=3 3"
    ] * 2
    assert [line for line in lines if line.startswith("rows")][-1] == "rows v_count=4i 0"


@pytest.mark.parametrize(("default", "other"), [("autogen", "week"), ("week", "autogen")])
def test_rows_that_overwrite_each_other_are_warned_of(weir, db, default, other):
    def warnings():
        return [check for check in gateway.health()["checks"] if "overwrite" in check["message"]]

    db.query(f"CREATE RETENTION POLICY week ON {db.name} DURATION 7d REPLICATION 1")
    db.query(f"ALTER RETENTION POLICY {default} ON {db.name} DEFAULT")
    gateway = weir(upstream=unmapped(db.server), rollup=ROLLUP)
    gateway.write("t v=1", db.name).expect(204)
    gateway.write("t v=1", db.name, route="/write", rp="autogen").expect(204)
    gateway.write("t v=1", f"{db.name}/{other}").expect(204)
    assert warnings() == []
    gateway.write("t v=1", f"{db.name}/{default}").expect(204)
    [warning] = wait_until(warnings, "the warning")
    assert warning["status"] == "warn" and "to_bucket" in warning["advice"]
    wait_until(lambda: f"{db.name}, {db.name}/{default}" in gateway.log, "the names in the log")
    assert f"{db.name}/{other}" not in gateway.log
    gateway.reload(rollup=ROLLUP | {"to_bucket": db.name}).expect(200)
    wait_until(lambda: not warnings(), "the warning to end")


def test_a_field_named_time_is_removed_and_shown(gateway):
    line = 'web log="started",time="2024-02-15T01:56:37Z" 1707962197000000000'
    assert '"time"' in gateway.write(line).expect(204).headers["Weir-Warning"]
    assert "Weir-Warning" not in gateway.write("web v=1 1").expect(204).headers
    assert "no other field" in gateway.write("web time=1").expect(400).text
    assert gateway.lines() == ['web log="started" 1707962197000000000', "web v=1 1"]
    assert gateway.metrics()['weir_time_fields_removed_total{token="app"}'] == 1
    wait_until(lambda: "was removed" in gateway.log, "the log line")
    assert '<stdin>:1: note: a field named "time"' in run_weir("lint", "-", stdin=line).stdout


# Start-up calls


def test_databases_come_from_every_source_and_outlast_an_outage(weir, private_influx):
    server = private_influx()
    server.query("CREATE DATABASE a_listed; CREATE DATABASE hidden")
    server.query("CREATE RETENTION POLICY week ON a_listed DURATION 7d REPLICATION 1 DEFAULT")
    guest = {"name": "guest", "anonymous": True, "buckets": ["*"]}
    gateway = weir(token=[token("a_*", "configured"), guest], upstream=unmapped(server))
    assert names(gateway) == ["a_listed", "configured"]
    direct = request("GET", f"{server.url}/query?q=SHOW+RETENTION+POLICIES&db=a_listed").json()
    assert result(gateway, 'show retention policies on "a_listed";') == direct["results"][0]

    server.query("CREATE DATABASE a_new")
    result(gateway, 'CREATE DATABASE "a_\\"Created;"; /* no; */ CREATE DATABASE forbidden -- x')
    gateway.write("t v=1", "a_written/week").expect(204)
    gateway.write("t v=1", "a_dry", headers={"Dry-Run": "true"}).expect(200)
    expected = ['a_"Created;', "a_listed", "a_new", "a_written", "configured"]
    assert names(gateway) == expected
    assert len(server.query("SHOW DATABASES")) == 3

    server.stop()
    assert names(gateway) == expected
    assert names(gateway, "SHOW RETENTION POLICIES", db="a_listed") == ["autogen", "week"]
    assert names(gateway, "SHOW RETENTION POLICIES ON configured") == ["autogen"]
    assert (
        result(gateway, "SHOW RETENTION POLICIES ON hidden")["error"]
        == "database not found: hidden"
    )
    anonymous = gateway.request("GET", "/query?q=SHOW+DATABASES").json()
    assert anonymous["results"][0]["series"][0]["values"] == []


@pytest.mark.parametrize("api", ["v2", "v3"])
def test_the_lists_of_later_versions_are_read(weir, scripted, api):
    buckets = [f"b{number:03}" for number in range(250)]

    def script(got):
        assert got.headers["Authorization"].endswith(" weirs-own")
        if api == "v3":
            return Answer(200, str([{"iox::database": name} for name in buckets]).replace("'", '"'))
        page = buckets[int(got.params["offset"]) :][: int(got.params["limit"])]
        return Answer(200, {"buckets": [{"name": name} for name in page]})

    upstream = scripted()
    upstream.catalog = script
    assert names(weir(upstream=upstream.upstream(api=api, token="weirs-own"))) == buckets


@pytest.mark.full
def test_the_first_lookup_may_come_during_an_outage(weir, scripted):
    def script(got):
        asked.append(got)
        return Answer(200, {"results": [{"series": [{"values": [["home"]]}]}]})

    asked, upstream = [], scripted()
    upstream.catalog = script
    gateway = weir(upstream=upstream.upstream())
    wait_until(lambda: asked and asked[0].status, "weir to ask by itself", timeout=120)
    upstream.catalog = lambda _: 503
    assert names(gateway) == ["home"]


def test_a_long_list_is_charged_to_its_token(weir):
    guest = {"name": "guest", "anonymous": True, "buckets": ["*"]}
    gateway = weir(server={"max_in_flight": "1MiB"}, token=[token("*"), guest])
    for start in range(0, 500, 50):
        creates = ";".join(f'CREATE DATABASE "{n:0250}"' for n in range(start, start + 50))
        gateway.request("POST", "/query", urlencode({"q": creates}), headers=FORM).expect(200)
    [listed] = gateway.request("GET", "/query?q=SHOW+DATABASES").expect(200).json()["results"]
    assert len(listed["series"][0]["values"]) == 500
    gateway.request("GET", "/query", params={"q": "SHOW DATABASES;" * 8}).expect(503)
    gateway.write("t v=1").expect(204)


@pytest.mark.parametrize("credentials", [{"anonymous": True}, {"secret": "other"}])
def test_one_tokens_long_lists_keep_nobody_else_waiting(weir, db, credentials):
    bully = {"name": "bully", "buckets": ["*"]} | credentials
    gateway = weir(server={"threads": 1}, token=[token("*"), bully], upstream=db.upstream())
    for start in range(0, 1950, 50):
        creates = ";".join(f'CREATE DATABASE "{n:0250}"' for n in range(start, start + 50))
        gateway.request("POST", "/query?p=other", urlencode({"q": creates}), headers=FORM).expect(
            200
        )
    with ExitStack() as stack:
        sockets = [stack.enter_context(gateway.connect()).socket for _ in range(100)]
        for socket in sockets:
            socket.sendall(b"GET /query?p=other&q=SHOW+DATABASES HTTP/1.1\r\n\r\n")
        wait_until(lambda: select.select(sockets, [], [], 0)[0], "the bully's first answer", 60)
        gateway.write("t v=1").expect(204)
        assert db.name in names(gateway)
        assert len(select.select(sockets, [], [], 0)[0]) < len(sockets)


def test_an_organization_and_a_bucket_are_found(weir, db):
    gateway = weir(token=token(db.name[:2] + "*"), upstream=unmapped(db.server))
    with influxdb_client.InfluxDBClient(gateway.url, SECRET, org="home") as client:
        [home] = client.organizations_api().find_organizations(org="home")
        assert home.name == "home" and re.fullmatch("[0-9a-f]{16}", home.id)
        buckets = client.buckets_api()
        [bucket] = buckets.find_buckets(org_id=home.id, name=db.name).buckets
        assert (bucket.name, bucket.org_id, len(bucket.id)) == (db.name, home.id, 16)
        assert buckets.find_bucket_by_name(f"{db.name}/autogen").name == f"{db.name}/autogen"
        assert buckets.find_bucket_by_name("db_missing") is None
        with pytest.raises(influxdb_client.rest.ApiException, match="not found"):
            buckets.find_buckets(org_id=home.id, name="db_missing")
        with pytest.raises(influxdb_client.rest.ApiException, match="pass_through"):
            buckets.create_bucket(bucket_name="db_new", org=home.id)
        gateway.restart()
        assert client.organizations_api().find_organizations(org="home")[0].id == home.id
    gateway.request("GET", "/api/v2/orgs?org=home").expect(401)


def test_clauses_are_warned_of_and_other_changes_refused(gateway):
    statement = 'CREATE DATABASE "app" WITH DURATION 7d REPLICATION 1 NAME week'
    [message] = result(gateway, statement)["messages"]
    assert message["level"] == "warning"
    assert "pass_through" in message["text"] and "retention" in message["text"]
    wait_until(lambda: message["text"] in gateway.log, "the warning in the log")
    for method, path in [
        ("POST", "/query?q=CREATE+RETENTION+POLICY+a+ON+b+DURATION+1d+REPLICATION+1"),
        ("POST", "/query?q=CREATE+DATABASE+a;DROP+DATABASE+a"),
        ("DELETE", "/api/v2/buckets/0123456789abcdef"),
        ("POST", "/api/v3/configure/database"),
    ]:
        answer = gateway.request(method, path, headers=AUTHORIZED)
        assert 400 <= answer.status < 500 and "pass_through" in answer.text


# The same requests, to weir and to InfluxDB

# What Telegraf and the Go and Java libraries look for in an error.
PHRASES = [
    "authorization failed",
    "database is required",
    "database not found",
    "field type conflict",
    "missing required parameter",
    "partial write",
    "unable to parse",
    "user is not authorized to write to database",
]
GZIP = {"Content-Encoding": "gzip"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
WRITE = "POST /write?db=same"
REQUESTS = {
    "a write": (WRITE, "t v=1 1", {}),
    "an empty write": (WRITE, "", {}),
    "only a comment": (WRITE, "# none\n\n", {}),
    "gzip": (WRITE, gzip.compress(b"t v=1 1"), GZIP),
    "broken gzip": (WRITE, b"t v=1 1, and not gzip", GZIP),
    "a form's content type": (WRITE, "t v=1 1", FORM),
    "every parameter": (f"{WRITE}&rp=autogen&precision=h&consistency=all", "t v=1 1", {}),
    "empty parameters": (f"{WRITE}&rp=&precision=&consistency=", "t v=1 1", {}),
    "a field named time": (WRITE, "t v=1,time=2 1", {}),
    "CRLF": (WRITE, "t v=1 1\r\n", {}),
    "an unknown precision": (f"{WRITE}&precision=d", "t v=1 1", {}),
    "an unknown consistency": (f"{WRITE}&consistency=most", "t v=1 1", {}),
    "an unknown encoding": (WRITE, "t v=1 1", {"Content-Encoding": "br"}),
    "two types": (WRITE, "mixed v=1 1\nmixed v=true 2", {}),
    "a bad line": (WRITE, "t v=", {}),
    "a good and a bad line": (WRITE, "t v=1 1\nt v=", {}),
    "many bad lines": (WRITE, "t v=1 1\n" + "t\n" * 50, {}),
    "a tab": (WRITE, "air,room=hall\tv=1", {}),
    "the shell's INSERT": (WRITE, "INSERT air,room=hall v=1", {}),
    "JSON": (WRITE, '{"v": 1}', {}),
    "a time out of range": (f"{WRITE}&precision=s", "t v=1 1700000000000", {}),
    "a body too large": (WRITE, "t v=1 1\n" * 2000, {}),
    "no database": ("POST /write", "t v=1", {}),
    "a missing database": ("POST /write?db=missing", "t v=1", {}),
    "a forbidden database": ("POST /write?db=forbidden", "t v=1", {}),
    "a wrong password": (f"{WRITE}&u=app&p=wrong", "t v=1", {}),
    "a write by GET": ("GET /write?db=same", None, {}),
    "a preflight": ("OPTIONS /write", None, {}),
    "ping": ("GET /ping", None, {}),
    "ping by HEAD": ("HEAD /ping", None, {}),
    "the old ping": ("GET /status", None, {}),
    "an unknown route": ("GET /nothing", None, {}),
    "no query": ("GET /query", None, {}),
    "a query with a wrong password": ("GET /query?q=SHOW+DATABASES&u=app&p=wrong", None, {}),
    "databases": ("GET /query?q=SHOW+DATABASES", None, {}),
    "databases by form": ("POST /query", "q=show+databases%3B%0A", FORM),
    "policies": ("GET /query?q=SHOW+RETENTION+POLICIES&db=same", None, {}),
    "policies of no database": ("GET /query?q=SHOW+RETENTION+POLICIES", None, {}),
}
# The statuses of weir and of InfluxDB 1.6, where they differ on purpose.
DIFFERENCES = {
    "CRLF": (204, 400),
    "an unknown precision": (400, 204),
    "an unknown consistency": (204, 400),
    "an unknown encoding": (415, 204),
    "two types": (204, 400),
    "a preflight": (204, 200),  # Browsers take any 2xx.
    "policies of no database": (200, 403),  # weir gives the error that an admin gets.
}


@pytest.fixture(scope="module")
def side_by_side(module_weir, tmp_path_factory):
    """weir and InfluxDB, each with a user `app` who may use only the database `same`."""
    limits = {"INFLUXDB_HTTP_AUTH_ENABLED": "true", "INFLUXDB_HTTP_MAX_BODY_SIZE": "8192"}
    with Influx(tmp_path_factory.mktemp("influx"), limits) as server:
        server.query("CREATE USER admin WITH PASSWORD 'admin' WITH ALL PRIVILEGES")
        setup = (
            "CREATE DATABASE same; CREATE DATABASE forbidden;"
            f"CREATE USER app WITH PASSWORD '{SECRET}'; GRANT ALL ON same TO app"
        )
        params = {"q": setup, "u": "admin", "p": "admin"}
        request("POST", f"{server.url}/query", params=params).expect(200)
        upstream = unmapped(server, buckets=["same"], username="admin", password="admin")
        gateway = module_weir(
            server={"max_body": "8KiB"}, token=token("same", "missing*"), upstream=upstream
        )
        yield gateway, server


@pytest.mark.parametrize("name", REQUESTS)
def test_weir_answers_as_influxdb_does(side_by_side, name):
    line, body, headers = REQUESTS[name]
    method, target = line.split()
    basic = {"Authorization": "Basic " + base64.b64encode(f"app:{SECRET}".encode()).decode()}
    ours, theirs = (
        request(method, server.url + target, body, headers=basic | headers)
        for server in side_by_side
    )
    if name in DIFFERENCES:
        assert (ours.status, theirs.status) == DIFFERENCES[name]
        return
    assert ours.status == theirs.status, (ours, theirs)
    for header in (
        "X-Influxdb-Version",
        "X-Influxdb-Build",
        "X-Influxdb-Error",
        "WWW-Authenticate",
    ):
        assert header in ours.headers or header not in theirs.headers, header
    if theirs.body and theirs.headers["Content-Type"] == "application/json":
        assert ours.headers["Content-Type"] == "application/json"
        assert ours.json().keys() == theirs.json().keys()
    if theirs.status == 200:
        assert ours.json() == theirs.json()
    for phrase in PHRASES:
        assert (phrase in ours.text) == (phrase in theirs.text), (ours, theirs)
        if phrase in theirs.headers.get("X-Influxdb-Error", ""):
            assert phrase in ours.headers["X-Influxdb-Error"]


def test_a_line_that_parses_but_is_refused_also_stops_a_resend(weir):
    gateway = weir(token=token("*", measurements=["t"], max_age="1h"))
    for line in ("other v=1", "t v=1 1", "t time=1", "t,time=a v=1"):
        answer = gateway.write(["t v=1", line], route="/write").expect(400)
        assert "unable to parse" in answer.json()["error"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("air,room=hall\tv=1", "a tab"), ("INSERT air,room=hall v=1", "command of the influx shell")],
)
def test_a_refusal_names_the_real_cause(gateway, line, cause):
    assert cause in gateway.write(line).expect(400).json()["message"]
    assert cause in run_weir("lint", "-", stdin=line).stdout


# Export files

HEADING = (
    "# INFLUXDB EXPORT: 1677-09-21T00:12:43Z - 2262-04-11T23:47:16Z\n# DDL\n"
    'CREATE DATABASE house WITH NAME autogen\nCREATE DATABASE "my shed" WITH NAME autogen\n# DML\n'
)
SECTIONS = {"house/autogen": "t v=1 5", "house/yearly": "t v=2 5", "my shed/autogen": "t v=3 5"}


def section(bucket):
    database, policy = bucket.split("/")
    context = f"# CONTEXT-DATABASE:{database}\n# CONTEXT-RETENTION-POLICY:{policy}\n"
    return f"{context}# writing tsm data\n{SECTIONS[bucket]}\n"


EXPORT = HEADING + "".join(map(section, SECTIONS))


@pytest.mark.parametrize(
    "text",
    [
        EXPORT,
        "\ufeff" + EXPORT.replace("\n", "\r\n"),
        re.sub("(DATABASE|POLICY):", r"\1: ", EXPORT),
    ],
    ids=["as written", "saved on Windows", "with spaces"],
)
def test_each_section_goes_to_its_own_bucket(gateway, text):
    for command, verb in [("lint", "valid"), ("send", "stored")]:
        done = gateway.run(command, "-", stdin=text)
        note, summary = done.stdout.splitlines()
        assert note.startswith("<stdin>:3: note: DDL is skipped")
        assert (done.returncode, summary) == (0, f"<stdin>: 3 points {verb}, 0 lines refused")
    assert {bucket: gateway.lines(bucket) for bucket in SECTIONS} == {
        bucket: [line] for bucket, line in SECTIONS.items()
    }


def test_bucket_renames_one_destination_and_never_merges_two(gateway):
    done = gateway.run("send", "-", "--bucket", "house", stdin=EXPORT)
    assert done.returncode == 2 and '"house/yearly"' in done.stderr
    assert gateway.lines("house") == []
    only_one = HEADING + section("house/yearly") * 2
    assert gateway.run("send", "-", "--bucket", "house", stdin=only_one).returncode == 0
    assert gateway.lines("house") == ["t v=2 5"] * 2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# CONTEXT-DATABASE:\nt v=1\n", ":1: CONTEXT-DATABASE needs a name"),
        ("# CONTEXT-DATABASE:a/b\nt v=1\n", ":1: CONTEXT-DATABASE needs a name"),
        ("#\u00a0CONTEXT-DATABASE:a\nt v=1\n", ":1: this CONTEXT line has a stray character"),
        ("\x1b[1m# CONTEXT-DATABASE:a\nt v=1\n", ":1: this CONTEXT line has a stray character"),
        ("\x1b[1m# writing wal data\x1b[0m\n", ":1: the line starts with a terminal's colour code"),
        ("\ufeff# CONTEXT-DATABASE:a\nt v=\n", ':2: field "v" has no value'),
        ("# DDL\nt v=\n", ':2: field "v" has no value'),
        ("CREATE DATABASE house\n", ":1: this looks like an InfluxQL statement"),
    ],
)
def test_a_broken_export_is_refused(text, complaint):
    done = run_weir("lint", "-", stdin=text)
    assert done.returncode == 1 and complaint in done.stdout + done.stderr


# Real programs, with only their URL changed


@pytest.mark.full
def test_glances(weir, db, tmp_path):
    gateway = weir(upstream=unmapped(db.server))
    (tmp_path / "glances.conf").write_text(
        f"[global]\ncheck_update=false\n[influxdb]\nhost=127.0.0.1\nport={gateway.port}\n"
        f"protocol=http\nuser=glances\npassword={SECRET}\ndb={db.name}\n"
    )
    command = [TOOLS / "venv/bin/glances", "--config", "glances.conf", "--quiet", "--time", "1"]
    # Some of its other plugins look things up on the network.
    command += ["--disable-plugin", "all", "--enable-plugin", "mem,load", "--export", "influxdb"]
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path))
    with Process(command, tmp_path / "glances.log", home) as glances:
        glances.wait_until_ready(lambda: db.count("mem", "total") > 0)


@pytest.mark.full
def test_k6(weir, db, tmp_path):
    gateway = weir(upstream=unmapped(db.server))
    (tmp_path / "script.js").write_text("export default function () {}\n")
    command = [tool("k6"), "run", "--no-usage-report", "--address", "", "--iterations", "25"]
    command += ["--out", f"influxdb={gateway.url}/{db.name}", "script.js"]
    login = {"K6_INFLUXDB_USERNAME": "k6", "K6_INFLUXDB_PASSWORD": SECRET}
    with Process(command, tmp_path / "k6.log", login) as k6:
        assert k6.wait(120) == 0 and "level=error" not in k6.log, k6.log
    gateway.wait_until_delivered()
    assert db.query("SELECT sum(value) FROM iterations")[0]["sum"] == 25


@pytest.mark.full
@pytest.mark.parametrize("passes_through", [False, True], ids=["writes only", "pass_through"])
def test_the_influx_shell(weir, db, tmp_path, passes_through):
    def shell(commands):
        login = f"-host 127.0.0.1 -port {gateway.port} -username me -password {SECRET}".split()
        command = [tool("influx"), *login, "-format", "csv", "-execute", commands]
        done = subprocess.run(command, capture_output=True, text=True, env={"HOME": tmp_path})
        return done.stdout + done.stderr

    settings = {"pass_through": "main"} if passes_through else {}
    gateway = weir(token=token("*", **settings), upstream=unmapped(db.server))
    output = shell(f"use {db.name}.autogen\nINSERT air,room=hall v=1 5")
    assert output == f"Using database {db.name}\nUsing retention policy autogen\n"
    gateway.wait_until_delivered()
    assert db.points("air") == [{"time": 5, "room": "hall", "v": 1}]
    expected = "air,5,hall,1" if passes_through else "pass_through"
    assert expected in shell(f"use {db.name}\nSELECT * FROM air")


@pytest.mark.full
def test_a_real_export_restores_every_database_and_policy(weir, private_influx, tmp_path):
    def contents(server):
        select = 'SELECT * FROM "{}"."{}"./.*/ GROUP BY *'
        return {bucket: server.query(select.format(*bucket.split("/"))) for bucket in SECTIONS}

    old, new = private_influx(), private_influx()
    house, _ = old.database("house"), old.database("my shed")
    house.query("CREATE RETENTION POLICY yearly ON house DURATION INF REPLICATION 1")
    for number, bucket in enumerate(SECTIONS):
        database, policy = bucket.split("/")
        fields = f'f={number}.5,i={number}i,b=true,s="say \\"hi\\"\n# CONTEXT-DATABASE:no"'
        lines = [f"air\\ quality,room=a\\,b {fields} {1_700_000_000 + at}" for at in range(2000)]
        old.database(database, create=False).write(lines, rp=policy).expect(204)
    expected = contents(old)
    old.stop()
    export = tmp_path / "export.gz"
    folders = ["-datadir", old.folder / "data", "-waldir", old.folder / "wal"]
    subprocess.run(
        [tool("influx_inspect"), "export", *folders, "-compress", "-out", export], check=True
    )

    gateway = weir(upstream=unmapped(new, create_buckets=True))
    done = gateway.run("send", export)
    assert done.returncode == 0, done
    gateway.wait_until_delivered()
    assert [len(rows) for rows in expected.values()] == [2000] * 3
    assert contents(new) == expected
