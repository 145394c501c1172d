"""Sealed bodies between the real gateway, WeirClient and pyhpke."""

import base64
import gzip
import json
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import pytest

from harness import SECRET, run_weir, wait_until
from harness.app import App
from sealing import Key

TOKEN = {"name": "app", "secret": SECRET, "buckets": ["*"], "sealed": True}
V2 = "/api/v2/write?bucket=m"
PRIVATE = "zebra"


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return Key(tmp_path_factory.mktemp("keys") / "key.pem")


@pytest.fixture
def sealed(weir, key):
    """Makes a gateway whose token has these settings too."""
    return lambda **settings: weir(server={"body_keys": [key.path]}, token=TOKEN | settings)


@pytest.fixture(scope="module")
def shared(module_weir, key):
    token = TOKEN | {"secret": [SECRET, "second"], "default_bucket": "usual"}
    return module_weir(server={"body_keys": [key.path]}, token=token)


def post(gateway, key, body, target=V2, bound=(SECRET, "m", "", "", ""), **headers):
    """A header's name has _ for -, and None leaves it out."""
    usual = {"Authorization": f"Token {SECRET}", "Content_Encoding": "hpke", "Weir_Key": key.id}
    sent = {name.replace("_", "-"): value for name, value in (usual | headers).items() if value}
    body = body.encode() if isinstance(body, str) else body
    return gateway.request("POST", target, key.seal(body, bound) if bound else body, headers=sent)


def otlp(name, attribute="a"):
    point = {"timeUnixNano": "1", "asInt": "7"}
    point["attributes"] = [{"key": attribute, "value": {"stringValue": PRIVATE}}]
    metric = {"name": name, "gauge": {"dataPoints": [point]}}
    return json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})


@pytest.mark.parametrize("count", [0, 1, 30_000])
@pytest.mark.parametrize(("encoding", "encode"), [("hpke", bytes), ("gzip,  HPKE", gzip.compress)])
def test_a_sealed_body_is_stored(shared, key, count, encoding, encode):
    bucket = f"b{count}{len(encoding)}"
    lines = [f"m v={number}i {number}" for number in range(count)]
    body = encode("\n".join(lines).encode())
    bound = (SECRET, bucket, "", "", "")
    post(shared, key, body, f"/write?db={bucket}", bound, Content_Encoding=encoding).expect(204)
    assert shared.lines(bucket) == lines


BASIC = "Basic " + base64.b64encode(b"ann:second").decode()


@pytest.mark.parametrize(
    ("target", "authorization", "secret", "bucket", "precision"),
    [
        ("/api/v2/write?bucket=a%2Bb+%C3%A9&precision=s", "Bearer second", "second", "a+b é", "s"),
        ("/api/v2/write?db=other", "Token ann:second", "second", "", ""),
        ("/write?db=m&rp=week&precision=n", BASIC, "second", "m/week", "n"),
        ("/write?db=m&rp=autogen&u=ann&p=sec%6Fnd", f"Token {SECRET}", "second", "m/autogen", ""),
        ("/api/v3/write_lp?db=m&precision=second", "Token second", "second", "m", "second"),
    ],
)
def test_the_associated_data_is_what_was_sent(
    shared, key, target, authorization, secret, bucket, precision
):
    bound = (secret, bucket, precision, "", "")
    post(shared, key, "m v=1 1", target, bound, Authorization=authorization).expect(204)


def test_a_body_opens_only_under_the_head_that_it_was_sealed_for(sealed, key):
    gateway = sealed(secret=[SECRET, "second"], default_bucket="usual")
    now = str(time.time_ns() // 10**6)
    body = key.seal(b"m v=1 1", (SECRET, "m", "s", now, "k"))

    def send(target="/write?db=m&precision=s", body=body, **changes):
        headers = {"Sent_At": now, "Idempotency_Key": "k"} | changes
        return post(gateway, key, body, target, None, **headers)

    changed = [
        send(Authorization="Token second"),
        send("/write?db=other&precision=s"),
        send("/write?db=m&rp=week&precision=s"),
        send("/write?bucket=m&precision=s"),
        send("/api/v2/write?db=m&precision=s"),
        send("/write?db=m&precision=ms"),
        send("/write?db=m"),
        send(Sent_At="1"),
        send(Sent_At=None),
        send(Idempotency_Key="other"),
        send(Idempotency_Key=None),
        *(
            send(body=bad)
            for bad in (b"", body[:47], body[:-1], body + b"x", bytes(32) + body[32:])
        ),
    ]
    assert {(answer.status, "does not open" in answer.text) for answer in changed} == {(400, True)}
    assert gateway.metrics()['weir_requests_refused_total{cause="bad_seal"}'] == len(changed)
    send().expect(204)
    assert gateway.lines("m") == ["m v=1 1000000000"]
    assert gateway.stats()["tokens"]["app"]["accepted"] == 1


@pytest.mark.parametrize(
    ("headers", "status", "cause"),
    [
        ({"Weir_Key": "0123456789abcdef"}, 401, "names no key"),
        ({"Weir_Key": None}, 401, "needs the header Weir-Key"),
        ({"Content_Encoding": "hpke, gzip"}, 403, "only sealed"),
        ({"Content_Encoding": "nothpke"}, 403, "only sealed"),
        ({"Content_Encoding": "hpke, hpke"}, 415, "Content-Encoding"),
        ({"Content_Encoding": "gzip, gzip, hpke"}, 415, "Content-Encoding"),
        ({"Content_Encoding": "gzip, hpke"}, 400, "not valid gzip"),
    ],
)
def test_a_wrong_head_is_refused_with_its_cause(shared, key, headers, status, cause):
    assert cause in post(shared, key, "m v=1 1", **headers).expect(status).text


@pytest.mark.parametrize(
    ("route", "kind"),
    [
        ("/write", "text/plain"),
        ("/api/v1/write", "text/plain"),
        ("/api/v2/write", "text/plain"),
        ("/api/v3/write_lp", "text/plain"),
        ("/api/v1/write", "application/x-protobuf"),
        ("/api/v1/prom/write", "application/x-protobuf"),
        ("/v1/metrics", "application/json"),
        ("/weir/v1/write?bucket=m", "text/plain"),
    ],
)
def test_no_route_takes_an_unsealed_body(shared, key, route, kind):
    for dry_run in ("true", "false"):
        headers = {"Content_Encoding": None, "Content_Type": kind, "Dry_Run": dry_run}
        assert "only sealed" in post(shared, key, "m v=1", route, None, **headers).expect(403).text


def test_a_token_without_sealed_takes_both_kinds(sealed, key):
    gateway = sealed(sealed=False)
    post(gateway, key, "m v=1 1").expect(204)
    gateway.write("m v=2 2", "m").expect(204)
    headers = {"Content_Type": "application/json"}
    post(gateway, key, otlp("q"), "/v1/metrics?bucket=m", **headers).expect(200)
    assert gateway.lines("m") == ["m v=1 1", "m v=2 2", f"q,a={PRIVATE} gauge=7 1"]


def test_no_answer_quotes_a_sealed_body(weir, key):
    gateway = weir(
        server={"body_keys": [key.path]},
        token=TOKEN | {"sealed": False, "buckets": ["m", "m_*"], "measurements": ["m"]},
        transform={"name": "route", "to_bucket": "m_{tag:env}"},
        schema={"fields": {"v": "float"}, "strict": True},
    )
    lines = f'm,env={PRIVATE} v=1 1\n{PRIVATE} v=1\nm {PRIVATE}=1\nm v="{PRIVATE}"\nm v={PRIVATE}'
    text, metrics = ["/write", "/api/v2/write", "/api/v3/write_lp"], "/v1/metrics"
    bodies = [(route, lines, "text/plain") for route in text] + [
        (metrics, otlp(PRIVATE), "application/json"),
        (metrics, otlp("m", attribute="time"), "application/json"),
    ]

    def whole(answer):
        return f"{answer.headers}{answer.text}"

    for number, (route, body, kind) in enumerate(bodies):
        target = f"{route}?db=m&bucket=m"
        # The second time, the key makes it a repeat.
        repeated = ("", {"Idempotency_Key": str(number)})
        for query, extra in [
            repeated,
            repeated,
            ("", {"Dry_Run": "true"}),
            ("&accept_partial=false", {}),
        ]:
            bound = (SECRET, "m", "", "", extra.get("Idempotency_Key", ""))
            headers = extra | {"Content_Type": kind}
            hidden = post(gateway, key, body, target + query, bound, **headers)
            plain = post(gateway, key, body, target + query, None, Content_Encoding=None, **headers)
            assert hidden.status == plain.status
            assert PRIVATE not in whole(hidden) and "weir tap" in hidden.text
            assert PRIVATE in whole(plain) or (route == metrics and "Dry_Run" in extra)

    answer = post(gateway, key, f"[{PRIVATE}", f"{metrics}?db=m", Content_Type="application/json")
    assert "the body is malformed" in answer.expect(400).text
    from_an_edge = f"1:0:5:{len(lines) + 1}:1800000000\n{lines}\n"
    answer = post(gateway, key, from_an_edge, "/weir/v1/write?bucket=m").expect(200)
    assert answer.json()["refused"] and PRIVATE not in whole(answer)
    report = post(gateway, key, lines, Dry_Run="true").expect(200).json()
    assert report["points"] == [] and [error["line"] for error in report["errors"]] == [2, 3, 4, 5]


def test_the_operator_still_sees_why_a_sealed_line_is_refused(sealed, key):
    gateway = sealed()
    assert "line 1: refused as syntax" in post(gateway, key, f"m v={PRIVATE}").expect(400).text
    assert PRIVATE in json.dumps(gateway.stats())


def test_a_batch_that_is_sealed_anew_is_the_same_request(weir, key, tmp_path):
    other = Key(tmp_path / "other.pem")
    gateway = weir(server={"body_keys": [key.path, other.path]}, token=TOKEN)

    def send(key, body):
        now = str(time.time_ns() // 10**6)
        bound = (SECRET, "m", "", now, "k")
        return post(gateway, key, body, V2, bound, Sent_At=now, Idempotency_Key="k")

    send(key, "m v=1 1").expect(204)
    send(key, "m v=1 1").expect(204)
    gateway.restart(kill=True)
    send(other, "m v=1 1").expect(204)
    send(key, "m v=2 1").expect(422)
    assert gateway.lines("m") == ["m v=1 1"]


def test_keys_rotate_by_reload_with_no_failed_write(sealed, key, tmp_path):
    gateway, new = sealed(), Key(tmp_path / "new.pem")
    keys, sent, done = [key, key], [], Event()

    def write(writer):
        while not done.is_set():
            used = keys[writer]
            post(gateway, used, "m v=1").expect(204)
            sent.append((writer, used))

    def wait_for_writes():
        start = len(sent)
        wait_until(
            lambda: (
                any(writer.done() for writer in writers)
                or all(sent[start:].count(pair) >= 5 for pair in enumerate(keys))
            ),
            "writes under the current keys",
        )

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(2)]
        try:
            wait_for_writes()
            gateway.reload(server={"body_keys": [new.path, key.path]}).expect(200)
            for writer in range(2):
                keys[writer] = new
                wait_for_writes()
            opened = gateway.metrics()[f'weir_bodies_opened_total{{key="{key.id}"}}']
            gateway.reload(server={"body_keys": [new.path]}).expect(200)
            wait_for_writes()
            assert gateway.reload(server={"body_keys": ["weir.toml"]}).status == 400
            wait_for_writes()
        finally:
            done.set()
            gateway.configure(server={"body_keys": [new.path]})
    for writer in writers:
        writer.result()
    assert opened == sum(used is key for _, used in sent)
    assert gateway.stats()["tokens"]["app"]["accepted"] == len(sent)
    post(gateway, key, "m v=1").expect(401)


@pytest.mark.parametrize("bound", [None, (SECRET, "m", "", "", "")], ids=["broken", "empty"])
@pytest.mark.parametrize(
    "limit",
    [
        {"points_per_second": 0.001, "burst_points": 5},
        {"client_points_per_second": 0.001},
        {"bytes_per_second": 1},
    ],
)
def test_opening_is_charged_even_if_it_yields_nothing(sealed, key, limit, bound):
    gateway = sealed(**limit)
    post(gateway, key, b"", bound=bound).expect(204 if bound else 400)
    post(gateway, key, b"", bound=bound).expect(429)


def test_bodies_that_wait_to_be_opened_cannot_keep_every_connection(weir, key):
    other = {"name": "other", "secret": "other", "buckets": ["*"]}
    server = {"body_keys": [key.path], "max_connections": 100, "threads": 1}
    gateway = weir(server=server, token=[TOKEN, other])
    junk = (
        f"POST {V2} HTTP/1.1\r\nAuthorization: Token {SECRET}\r\nContent-Encoding: hpke\r\n"
        f"Weir-Key: {key.id}\r\nContent-Length: 48\r\n\r\n{'x' * 48}"
    )
    wait_until(lambda: gateway.metrics()["weir_connections"] == 0, "the first probe to close")
    with ExitStack() as stack:
        flood = [stack.enter_context(gateway.connect()) for _ in range(100)]
        for connection in flood:
            connection.send(junk).response().expect(400)
        for connection in flood:
            connection.send(junk * 200)
        # Each keeps its place, so each needs another of the flood's.
        for _ in range(20):
            write = "POST /write?db=m&p=other HTTP/1.1\r\nContent-Length: 5\r\n\r\nm v=1"
            stack.enter_context(gateway.connect()).send(write).response().expect(204)


def test_a_sealed_write_is_charged_once(sealed, key):
    gateway = sealed(points_per_second=0.001, burst_points=100)
    statuses = [post(gateway, key, "m v=1\n" * 50).status for _ in range(4)]
    assert statuses == [204, 204, 204, 429]


def test_the_tokens_max_body_counts_the_opened_body(sealed, key):
    gateway = sealed(max_body=100)
    post(gateway, key, "#" * 100).expect(204)
    post(gateway, key, "#" * 101).expect(413)
    post(gateway, key, gzip.compress(b"#" * 101), Content_Encoding="gzip, hpke").expect(413)


def sealing_app(url, key, folder, *flags):
    return App(url, SECRET, "a+b é", folder / "queue", f"--seal-to={key.public}", *flags)


def test_what_the_client_seals_opens_in_pyhpke(scripted, key, tmp_path):
    statuses = iter([503, 204])
    proxy = scripted(lambda _: next(statuses))
    with sealing_app(proxy.url, key, tmp_path) as app:
        app.record(PRIVATE, {}, {"v": ("integer", "1")}, time=1)
        assert not app.flush() and app.flush()
    first, second = proxy.requests
    for sent in (first, second):
        headers = sent.headers
        assert (headers["Content-Encoding"], headers["Weir-Key"]) == ("gzip, hpke", key.id)
        bound = (SECRET, "a+b é", "ns", headers["Sent-At"], first.headers["Idempotency-Key"])
        assert gzip.decompress(key.open(sent.body, bound)) == b"zebra v=1i 1000000000\n"
    assert first.body[:32] != second.body[:32]


def test_an_app_keeps_its_points_until_the_gateway_has_its_key(sealed, key, tmp_path):
    gateway, new = sealed(), Key(tmp_path / "new.pem")
    with App(gateway.url, SECRET, "a+b é", tmp_path / "queue") as unsealed:
        unsealed.record("m", {}, {"v": ("integer", "1")}, time=1)
        assert not unsealed.flush() and "403" in unsealed.heard("sendFailed")[0]["message"]
    with sealing_app(gateway.url, new, tmp_path) as app:
        assert not app.flush() and "401: Weir-Key" in app.heard("sendFailed")[0]["message"]
        gateway.reload(server={"body_keys": [new.path, key.path]}).expect(200)
        assert app.flush()
    assert gateway.lines("a+b é") == ["m v=1i 1000000000"]


def test_a_sealing_app_that_is_switched_off_asks_with_a_sealed_write(sealed, key, tmp_path):
    gateway = sealed(client_policy={"enabled": False})
    with sealing_app(gateway.url, key, tmp_path, "--ask-every=0.05") as app:
        app.record("m", {}, {"v": ("integer", "1")})
        assert app.flush()
        gateway.reload(token=TOKEN).expect(200)
        wait_until(
            lambda: app.flush() and len(app.heard("remotePolicy")) == 2, "the policy to clear"
        )
    assert gateway.stats()["tokens"]["app"]["refused"] == 0


def openssl(*words, stdin=None):
    return subprocess.run(["openssl", *words], input=stdin, capture_output=True, check=True).stdout


def test_keygen_writes_a_private_file_that_openssl_reads_and_never_replaces_one(key, tmp_path):
    path = Path(key.path)
    before = path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    public = openssl("pkey", "-in", path, "-pubout", "-outform", "DER")[-32:]
    assert base64.b64encode(public).decode() == key.public
    again = run_weir("keygen", path)
    assert (again.returncode, again.stdout, path.read_bytes()) == (1, "", before)
    assert "exists already" in again.stderr
    assert set(json.loads(run_weir("keygen", "--json", tmp_path / "k").stdout)) == {
        "public_key",
        "id",
    }


def test_a_key_file_from_windows_opens_bodies(weir, key, tmp_path):
    saved = tmp_path / "saved.pem"
    saved.write_text(Path(key.path).read_text().strip(), encoding="utf-8-sig", newline="\r\n")
    post(weir(server={"body_keys": str(saved)}, token=TOKEN), key, "m v=1").expect(204)


def test_the_wrong_kind_of_key_file_is_named(weir, key, certificate):
    good = openssl("genpkey", "-algorithm", "X25519")
    files = [
        (openssl("genpkey", "-algorithm", "ED25519"), "type ED25519, not X25519"),
        (openssl("ecparam", "-name", "prime256v1", "-genkey"), "type EC, not X25519"),
        (openssl("pkey", "-pubout", stdin=good), "holds a public key"),
        (openssl("pkey", "-aes256", "-passout", "pass:four", stdin=good), "passphrase"),
        (openssl("pkey", "-outform", "DER", stdin=good), "not a private key in PEM form"),
        (certificate()[0].read_bytes(), "holds a certificate"),
        (good.decode().encode("utf-16"), "UTF-16"),
        (good + Path(key.path).read_bytes(), "several keys"),
        (good[:60], "cut short"),
        (key.public.encode(), "not a private key in PEM form"),
        (b"", "not a private key in PEM form"),
    ]
    gateway = weir(server={"body_keys": ["k.pem"]}, start=False)
    for contents, cause in files:
        (gateway.folder / "k.pem").write_bytes(contents)
        done = gateway.run("check")
        assert done.returncode == 3 and cause in done.stderr and "k.pem" in done.stderr
    (gateway.folder / "k.pem").write_bytes(good)
    assert gateway.run("check").returncode == 0

    for pasted in (good.decode(), good.decode().replace("\n", " ")):
        gateway.configure(server={"body_keys": [pasted]})
        message = gateway.run("check").stderr
        assert "not its contents" in message and good.decode().split("\n")[1] not in message


def test_settings_that_would_get_round_sealing_are_reported(weir, key):
    upstream = {"name": "main", "api": "v1", "url": "http://127.0.0.1:1"}
    gateway = weir(token=TOKEN, upstream=upstream, start=False)
    assert "needs body_keys" in gateway.run("check").stderr
    gateway.configure(server={"body_keys": [key.path]}, token=TOKEN | {"pass_through": "main"})
    done = gateway.run("check")
    assert done.returncode == 3 and "cannot go with pass_through" in done.stderr
    gateway.configure(token=[TOKEN, {"name": "open", "anonymous": True, "buckets": ["m"]}])
    assert "takes unsealed writes to its buckets" in gateway.run("check").stderr
