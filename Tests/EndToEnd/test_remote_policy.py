"""`client_policy`, and an app that follows it."""

from harness import SECRET, wait_until
from harness.app import App

TOKEN = {"name": "app", "secret": SECRET, "buckets": ["metrics"]}


def test_every_answer_to_the_token_has_its_policy(weir, scripted):
    policy = {"client_policy": {"sample_rate": 0.00001}}
    limits = {"max_body": 100, "points_per_second": 0.001, "burst_points": 10}
    reader = {"name": "reader", "secret": "reader", "buckets": [], "pass_through": "main"}
    gateway = weir(
        server={"cors_origins": ["https://app.example"]},
        token=[
            TOKEN | policy | limits,
            reader | policy,
            TOKEN | {"name": "other", "secret": "other"},
        ],
        upstream={"name": "main", "api": "v1", "url": scripted().url},
    )

    def get(path, secret=SECRET):
        return gateway.request("GET", path, headers={"Authorization": f"Token {secret}"})

    from_a_page = gateway.write("", headers={"Origin": "https://app.example"})
    assert "Weir-Policy" in from_a_page.headers["Access-Control-Expose-Headers"]
    with gateway.connect() as raw:
        head = f"POST /write?db=metrics HTTP/1.1\r\nAuthorization: Token {SECRET}\r\n"
        malformed = raw.send(head + "Content-Length: x\r\n\r\n").response()
    answers = [
        from_a_page.expect(204),
        malformed.expect(400),
        gateway.write("m v=1").expect(204),
        gateway.write("m v=1", headers={"Dry-Run": "true"}).expect(200),
        gateway.write("bad").expect(400),
        gateway.write("m v=1", precision="x").expect(400),
        gateway.write("m v=1", "elsewhere").expect(403),
        gateway.write("#" * 101).expect(413),
        gateway.write("", route="/v1/metrics").expect(415),
        gateway.write("m v=1\n" * 15).expect(204),
        gateway.write("").expect(429),
        get("/ping").expect(204),
        get("/write").expect(405),
        get("/nowhere").expect(404),
        get("/query?q=SHOW+DATABASES").expect(200),
        get("/query?q=SELECT+1", "reader"),
    ]
    for answer in answers:
        assert answer.headers.get_all("Weir-Policy") == ["enabled=1, sample_rate=0.00001"], answer
    for secret in ("other", "unknown"):
        assert "Weir-Policy" not in gateway.write("m v=1", secret=secret).headers

    gateway.reload(token=TOKEN | {"client_policy": {"enabled": False}}).expect(200)
    assert gateway.write("m v=1").expect(204).headers["Weir-Policy"] == "enabled=0, sample_rate=1"
    gateway.reload(token=TOKEN).expect(200)
    assert "Weir-Policy" not in gateway.write("m v=1").expect(204).headers


def test_a_running_app_is_turned_down_switched_off_and_on_again_across_a_relaunch(weir, tmp_path):
    gateway = weir(token=TOKEN)

    def launch():
        return App(gateway.url, SECRET, "metrics", tmp_path, "--ask-every=0.05")

    def configure(**policy):
        gateway.reload(token=TOKEN | ({"client_policy": policy} if policy else {})).expect(200)

    def record(app, stage, count):
        for number in range(count):
            app.record(stage, {}, {"n": ("integer", str(number))})

    def stored(stage):
        return sum(line.startswith(f"{stage} ") for line in gateway.lines())

    def requests():
        return gateway.stats()["tokens"]["app"]["requests"]

    def wait_for_policy(app, policy):
        def is_heard():
            app.flush()
            return [event["message"] for event in app.heard("remotePolicy")][-1:] == [policy]

        wait_until(is_heard, lambda: f"{policy}: {app.diagnostics}")

    with launch() as app:
        configure(sample_rate=0.25)
        record(app, "full", 50)
        assert app.flush() and stored("full") == 50
        record(app, "down", 2000)
        # Over seven standard deviations either way.
        assert app.flush() and 350 <= stored("down") <= 650

        # An outage leaves two batches, and the answer to the first switches the app off.
        configure(enabled=False)
        gateway.stop()
        for stage in ("first", "kept"):
            record(app, stage, 90)
            assert not app.flush()
        gateway.start()
        wait_for_policy(app, "enabled=0, sample_rate=1.0")
        record(app, "off", 90)
        assert not app.flush() and stored("first") > 0

    with launch() as app:
        record(app, "off", 90)
        before = requests()
        wait_until(lambda: requests() > before + 2, "the app to ask")
        assert not app.flush() and stored("kept") == 0

        configure()
        wait_for_policy(app, "enabled=1, sample_rate=1.0")
        record(app, "on", 200)
        assert app.flush()
    assert (stored("off"), stored("on")) == (0, 200) and stored("kept") > 0


def test_debug_mode_follows_the_policy_too(weir, tmp_path):
    gateway = weir(token=TOKEN | {"client_policy": {"enabled": False}})
    with App(gateway.url, SECRET, "metrics", tmp_path, "--debug", "--ask-every=0.05") as app:
        app.record("m", {}, {"n": ("integer", "1")})
        assert app.flush() and len(app.heard("remotePolicy")) == 1
        gateway.reload(token=TOKEN).expect(200)
        wait_until(
            lambda: app.flush() and len(app.heard("remotePolicy")) == 2, "the policy to clear"
        )
