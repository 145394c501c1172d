"""Real edges that forward to a real hub."""

import json
import shutil
import signal
import time
from collections import Counter
from http.client import HTTPException

import pytest

from harness import BUCKET, SECRET, Answer, request, wait_until
from stored import killed_under_load as killed
from test_stored_formats import FOLDERS

ROLLUP = {"measurement": "m", "window": "1h", "stats": ["count", "sum"], "revise_for": "36500d"}
WRITE = "/weir/v1/write"


def to_hub(url, **settings):
    quick = {"flush_interval": "20ms", "max_backoff": "1s"}
    return {"name": "main", "api": "weir", "url": url, "token": SECRET} | quick | settings


def token(**settings):
    return {"name": "app", "secret": SECRET, "buckets": ["*"]} | settings


def points(numbers, measurement="m"):
    return [f"{measurement} v={number}i {number}" for number in numbers]


def letters(edge):
    return json.loads(edge.run("dead", "ls", "--json").stdout)["letters"]


def dead_lines(edge):
    lines = edge.run("dead", "cat").stdout.splitlines()
    return sorted(line for line in lines if line and not line.startswith("#"))


def hub_metric(hub, name):
    return hub.metrics()[f'weir_hub_{name}{{token="app"}}']


class Link:
    """Stands between an edge and its hub, and loses the hub's answers while `is_cut`."""

    def __init__(self, scripted, hub):
        self.hub = hub
        self.is_cut = True
        self.lost = 0
        self.server = scripted(self.pass_on)
        self.url = self.server.url

    def pass_on(self, received):
        is_cut, headers = self.is_cut, {"Authorization": received.headers["Authorization"]}
        url = self.hub.url + received.path
        try:
            answer = request("POST", url, received.body, params=received.params, headers=headers)
        except (OSError, HTTPException):
            return None
        self.lost += is_cut
        return None if is_cut else Answer(answer.status, answer.body)

    def wait_for_loss(self):
        goal = self.lost + 2  # The first may be of a request that was already under way.
        wait_until(lambda: self.lost >= goal, "an answer to be lost")


def forward(hub, spans, secret=SECRET):
    """Writes as an edge does. Each span is a sender, its first number, and lines."""
    texts = ["".join(f"{line}\n" for line in lines) for _, _, lines in spans]
    words = [
        f"{sender:x}:{first}:{len(lines)}:{len(text.encode())}:1800000000"
        for (sender, first, lines), text in zip(spans, texts, strict=True)
    ]
    return hub.write(" ".join(words) + "\n" + "".join(texts), route=WRITE, secret=secret)


def test_points_sent_again_while_the_hub_is_stopped_count_once(weir):
    hub = weir(rollup=ROLLUP)
    edge = weir(upstream=to_hub(hub.url, timeout="1s"))
    hub.signal(signal.SIGSTOP)
    try:
        edge.write(points(range(1000))).expect(204)
        wait_until(lambda: edge.ledger()["retries"] >= 2, "two timeouts")
    finally:
        hub.signal(signal.SIGCONT)

    assert edge.wait_until_delivered()["upstreams"]["main"]["delivered"] == 1000
    *raw, row = hub.lines()
    assert raw == points(range(1000))
    assert "v_count=1000i" in row
    assert hub_metric(hub, "uncertain_lines_total") == 0


@pytest.mark.parametrize("compression", ["gzip", "none"])
def test_lines_reach_the_hub_as_they_were_written(weir, scripted, compression):
    link = Link(scripted, hub := weir())
    link.is_cut = False
    edge = weir(upstream=to_hub(link.url, compression=compression))
    lines = ['m,a\\ b=ü s="x\ny\\"",u=18446744073709551615u 1', "m b=true -5"]
    edge.write(lines, "a b/ü").expect(204)
    edge.wait_until_delivered()

    assert hub.delivered("a b/ü").decode() == "".join(f"{line}\n" for line in lines)
    (sent,) = link.server.requests
    assert sent.headers.get("Content-Encoding", "none") == compression


def test_an_explicit_autogen_reaches_the_hubs_database(weir, scripted):
    database = scripted()
    hub = weir(upstream=database.upstream())
    edge = weir(upstream=to_hub(hub.url))
    edge.write("m v=1 1", "db", route="/write", rp="autogen").expect(204)
    edge.wait_until_delivered()
    hub.wait_until_delivered()
    assert [(sent.bucket, sent.params.get("rp")) for sent in database.requests] == [
        ("db", "autogen")
    ]


def test_batches_that_are_cut_differently_after_crashes_count_once(weir, scripted):
    link = Link(scripted, hub := weir())
    edge = weir(upstream=to_hub(link.url, batch_bytes="300B"))
    edge.write(points(range(100))).expect(204)
    link.wait_for_loss()
    edge.kill()
    hub.wait_until_delivered()
    hub.restart(kill=True)

    edge.configure(upstream=to_hub(hub.url))
    edge.start().write(points(range(100, 150))).expect(204)
    edge.wait_until_delivered()
    assert hub.lines() == points(range(150))
    assert 0 < hub_metric(hub, "repeated_lines_total") < 100


def test_a_refused_line_is_one_dead_letter_though_the_answer_is_lost_and_the_rules_change(
    weir, scripted
):
    link = Link(scripted, hub := weir(token=token(measurements=["m"])))
    edge = weir(upstream=to_hub(link.url))
    good, bad = ['m s="a\nb" 1', *points([2, 4])], points([3, 5], "other")
    edge.write([good[0], good[1], bad[0], good[2], bad[1]]).expect(204)
    link.wait_for_loss()
    edge.kill()
    hub.configure(token=token(measurements=["other"]))
    hub.wait_until_delivered()
    hub.restart(kill=True)
    link.is_cut = False

    ledger = edge.start().wait_until_delivered()["upstreams"]["main"]
    assert (ledger["delivered"], ledger["dead_lettered"]) == (3, 2)
    assert dead_lines(edge) == bad
    assert "may not write the measurement" in letters(edge)[0]["reason"]
    assert hub.lines() == "\n".join(good).split("\n")

    assert edge.run("dead", "replay", "--upstream", "main").returncode == 0
    edge.wait_until_delivered()
    assert hub.lines() == "\n".join(good + bad).split("\n")


def test_one_answer_names_every_refused_line(weir):
    hub = weir(token=token(max_age="1h"))
    edge = weir(upstream=to_hub(hub.url))
    now = time.time_ns()
    lines = [f"m v={n}i {n if n % 2 else now + n}" for n in range(30_000)]
    edge.write(lines).expect(204)
    edge.wait_until_delivered()

    assert hub.lines() == lines[::2]
    assert dead_lines(edge) == sorted(lines[1::2])
    assert hub.stats()["tokens"]["app"]["requests"] == 1
    assert len(letters(edge)) < 30
    assert all("max_age" in letter["reason"] for letter in letters(edge))


def test_lines_that_the_hub_filters_or_routes_count_once(weir, scripted):
    transforms = [
        {"name": "noise", "measurement": "noise", "drop": True},
        {"name": "move", "measurement": "moved", "to_bucket": "elsewhere"},
    ]
    link = Link(scripted, hub := weir(transform=transforms))
    edge = weir(upstream=to_hub(link.url))
    edge.write(["noise v=1 1", "moved v=1 1", "m v=1 1"]).expect(204)
    link.wait_for_loss()
    link.is_cut = False

    assert edge.wait_until_delivered()["upstreams"]["main"]["delivered"] == 3
    assert (hub.lines(), hub.lines("elsewhere")) == (["m v=1 1"], ["moved v=1 1"])
    assert hub.stats()["tokens"]["app"]["filtered"] == 1


def test_a_hub_with_small_bodies_and_a_rate_limit_gets_each_line_once(weir):
    hub = weir(token=token(max_body="2KiB", points_per_second=500, burst_points=100))
    edge = weir(upstream=to_hub(hub.url))
    outsize = f'm s="{"x" * 3000}" 1'
    edge.write([*points(range(200)), outsize, *points(range(200, 400))]).expect(204)
    edge.wait_until_delivered()

    assert hub.lines() == points(range(400))
    assert dead_lines(edge) == [outsize]
    assert hub.stats()["tokens"]["app"]["throttled"] > 0


def test_a_bucket_that_the_hub_forbids_is_held_and_keeps_its_ids_in_a_side_log(weir, scripted):
    link = Link(scripted, hub := weir())
    edge = weir(upstream=to_hub(link.url))
    edge.write(points(range(10)), "held").expect(204)
    link.wait_for_loss()
    hub.reload(token=token(buckets=[BUCKET])).expect(200)
    link.is_cut = False
    edge.write(points(range(10, 20)), "held").expect(204)
    edge.write(points([1])).expect(204)
    wait_until(lambda: list(edge.data.glob("upstreams/main/points-*/*")), "a side log")
    wait_until(lambda: edge.ledger()["delivered"] == 1)
    assert "may not write to" in edge.ledger()["last_error"]

    edge.restart()
    hub.reload(token=token()).expect(200)
    edge.wait_until_delivered()
    assert hub.lines("held") == points(range(20))


def test_restored_and_copied_folders_lose_no_new_line_and_repeat_no_old_one(weir):
    hub = weir(start=False)
    edge, copy = (weir(upstream=to_hub(hub.url), start=False) for _ in range(2))
    edge.start().write(points(range(10))).expect(204)
    edge.stop()
    shutil.copytree(edge.data, copy.data)
    hub.start()
    edge.start().write(points(range(10, 20))).expect(204)
    edge.wait_until_delivered()
    edge.stop()

    shutil.rmtree(edge.data)
    shutil.copytree(copy.data, edge.data)
    for first, gateway in ((20, edge), (30, copy)):
        gateway.start().write(points(range(first, first + 10))).expect(204)
        gateway.wait_until_delivered()
    assert hub.lines() == points(range(40))


def test_a_hub_that_has_lost_its_disk_takes_what_the_edge_holds_and_warns(weir):
    hub = weir()
    edge = weir(upstream=to_hub(hub.url))
    edge.write(points(range(10))).expect(204)
    edge.wait_until_delivered()
    hub.wait_until_delivered()
    assert hub.health()["status"] == "pass"
    hub.stop()
    edge.write(points(range(10, 20))).expect(204)
    shutil.rmtree(hub.data)
    hub.start()
    edge.wait_until_delivered()

    assert hub.lines() == points(range(20))
    assert hub_metric(hub, "uncertain_lines_total") == 10
    assert [c["status"] for c in hub.health()["checks"] if c["name"] == "senders"] == ["warn"]
    assert "may have had before" in hub.log


def test_a_backlog_in_format_1_counts_once(weir):
    hub = weir()
    for _ in range(2):
        edge = weir(start=False, upstream=to_hub(hub.url), rollup=killed.RULE)
        shutil.unpack_archive(FOLDERS / "killed_under_load.tar.xz", edge.data)
        edge.start().wait_until_delivered()

    raw = killed.WARM_UP * killed.WARM_UP_REPEATS + killed.NUMBERS * killed.NUMBERS_REPEATS
    assert hub.lines() == [*raw, killed.KEYED]
    assert hub.lines("held") == "\n".join(killed.HELD).split("\n")


def test_two_upstreams_may_send_the_same_lines_to_one_hub(weir):
    hub = weir()
    copy = to_hub(hub.url, name="copy", bucket_map={BUCKET: "copy"})
    edge = weir(upstream=[to_hub(hub.url), copy])
    edge.write(points([1])).expect(204)
    edge.wait_until_delivered()
    assert hub.lines() == hub.lines("copy") == points([1])


def test_hubs_divide_the_data_by_bucket_and_by_to_upstreams(weir):
    first, second = weir(), weir()
    edge = weir(
        upstream=[to_hub(first.url), to_hub(second.url, name="second", buckets=["b"])],
        transform={"name": "apart", "measurement": "apart", "to_upstreams": ["second"]},
    )
    for number in range(3):
        edge.write([*points([number]), *points([number], "apart")], "b").expect(204)
        edge.write(points([number])).expect(204)
    edge.wait_until_delivered()

    assert first.lines() == first.lines("b") == points(range(3))
    assert second.lines() == []
    assert Counter(second.lines("b")) == Counter(points(range(3)) + points(range(3), "apart"))
    assert hub_metric(first, "uncertain_lines_total") == 0


def test_the_hub_skips_exactly_the_lines_that_it_has_had_from_that_token(weir):
    other = {"name": "other", "secret": "another-secret-entirely", "buckets": ["*"]}
    hub = weir(token=[token(measurements=["m"]), other])
    lines = [*points(range(3)), "bad v=1 3", *points(range(4, 8))]
    answer = forward(hub, [(1, 2, lines[2:4]), (1, 6, lines[6:7])]).expect(200).json()
    assert [refusal["lines"] for refusal in answer["refused"]] == [[1]]
    answer = forward(hub, [(2, 0, ["m v=9i 9"]), (1, 0, lines)]).expect(200).json()
    assert [refusal["lines"] for refusal in answer["refused"]] == [[4]]
    forward(hub, [(1, 0, ["m v=10i 10"])], secret=other["secret"]).expect(200)

    assert hub.lines() == points([2, 6, 9, 0, 1, 4, 5, 7, 10])
    assert hub_metric(hub, "senders") == 2


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("", 400, "no first line"),
        ("m v=1 1\n", 400, "span 1 is not SENDER"),
        ("1:-1:1:8:0\nm v=1 1\n", 400, "span 1 is not SENDER"),
        (f"1:{2**63 - 1}:1:8:0\nm v=1 1\n", 400, "span 1 is not SENDER"),
        ("1:0:1:-8:0\nm v=1 1\n", 400, "span 1 does not match"),
        ("1:0:1:9:0\nm v=1 1\n", 400, "span 1 does not match"),
        ("1:0:1:7:0\nm v=1 1\n", 400, "span 1 does not match"),
        ("1:0:99:8:0\nm v=1 1\n", 400, "span 1 does not match"),
        ("1:0:1:8:0\nm v=1 1\nm v=1 2\n", 400, "belong to no span"),
        ("1:0:1:16:0\nm v=1 1\nm v=1 2\n", 400, "more lines than its spans say"),
        pytest.param("1:0:1:8:0 " * 5000 + "\n", 413, "more than 4096 spans", id="many"),
    ],
)
def test_a_wrong_manifest_stores_nothing(gateway, body, status, message):
    assert message in gateway.write(body, route=WRITE).expect(status).json()["error"]
    forward(gateway, [(1, 0, ["m v=2 2"])]).expect(200)
    assert gateway.lines() == ["m v=2 2"]


@pytest.mark.parametrize("server", ["influxdb", "older weir", "takes anything", "wrong secret"])
def test_anything_but_a_willing_hub_is_held_with_its_cause(weir, scripted, influx, server):
    hub = weir(token=[token(), {"name": "anyone", "anonymous": True, "buckets": ["*"]}])
    wrong = {
        "influxdb": to_hub(influx.url),
        "older weir": to_hub(scripted(lambda _: Answer(404, {"error": "no such route"})).url),
        "takes anything": to_hub(scripted(lambda _: Answer(200, {"refused": []})).url),
        "wrong secret": to_hub(hub.url, token="not-the-secret-of-the-hub"),
    }
    cause = "no token has this secret" if server == "wrong secret" else "not from a weir hub"
    edge = weir(upstream=wrong[server])
    check = edge.run("check", "--connect")
    assert check.returncode != 0
    assert cause in check.stdout + check.stderr
    edge.write(points([1])).expect(204)
    wait_until(lambda: edge.ledger()["state"] == "held")
    assert cause in edge.ledger()["last_error"]

    edge.reload(upstream=to_hub(hub.url)).expect(200)
    assert edge.run("check", "--connect").returncode == 0
    edge.wait_until_delivered()
    assert hub.lines() == points([1])


@pytest.mark.parametrize(
    ("upstream", "message"),
    [
        ({"name": "main", "api": "weir", "url": "http://127.0.0.1:1"}, "needs token"),
        (to_hub("http://127.0.0.1:1", create_buckets=True), "create_buckets has no use"),
    ],
)
def test_settings_that_do_not_fit_a_hub_are_errors(weir, upstream, message):
    check = weir(upstream=upstream, start=False).run("check")
    assert check.returncode != 0
    assert message in check.stderr


def test_rollups_on_an_edge_get_a_warning(weir):
    check = weir(upstream=to_hub("http://127.0.0.1:1"), rollup=ROLLUP, start=False).run("check")
    assert check.returncode == 0
    assert "cover only this edge's points" in check.stdout + check.stderr
