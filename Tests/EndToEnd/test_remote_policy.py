"""`client_policy`, and an app that follows it."""

from harness import SECRET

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
