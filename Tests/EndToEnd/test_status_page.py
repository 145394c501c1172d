"""The status page, in a real browser."""

import importlib
import re
import shutil

import pytest

from harness import SECRET, Answer

pytestmark = pytest.mark.full

MARKUP = "<img/src=x/onerror=alert(1)>"


@pytest.fixture(scope="module")
def playwright():
    """Imported late, since `make test` collects this file and does not install it."""
    return importlib.import_module("playwright.sync_api")


@pytest.fixture
def expect(playwright):
    playwright.expect.set_options(timeout=20_000)
    return playwright.expect


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a gateway's page. The test fails if its script raises, or it asks another origin."""
    faults = []

    def open_page(gateway, **options):
        page = browser.new_page(**options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on(
            "request",
            lambda sent: sent.url.startswith(gateway.admin_url) or faults.append(sent.url),
        )
        page.goto(gateway.admin_url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def test_it_follows_an_outage_from_start_to_end(weir, scripted, visit, expect):
    answers = [Answer(204)]
    gateway = weir(upstream=scripted(lambda _: answers[0]).upstream(max_backoff="100ms"))
    page = visit(gateway)
    expect(page.locator("h1")).to_have_text("Ready, but no data is arriving")
    gateway.write([f"m v=1 {n}" for n in range(1234)]).expect(204)
    expect(page.locator("h1")).to_have_text("Data is flowing")
    expect(page.locator("#tokens")).to_contain_text("1,234")
    expect(page.locator("#rates polyline")).to_have_count(3)

    gateway.wait_until_delivered()
    answers[0] = Answer(503, '{"error": "engine is closed"}')
    gateway.write("m v=1").expect(204)
    expect(page.locator("h1")).to_have_text("Writes are safe, but nothing is being delivered")
    expect(page.locator("#problems")).to_contain_text("engine is closed")
    expect(page.locator("#upstreams .pill")).to_have_text("retrying")

    answers[0] = Answer(204)
    expect(page.locator("#problems li")).to_have_count(0)
    gateway.stop()
    expect(page.locator("h1")).to_have_text("weir does not answer")
    gateway.start()
    expect(page.locator("#upstreams .pill")).to_have_text("ok")
    expect(page.locator("#verdict")).to_have_class(re.compile("pass"))


def test_what_clients_and_upstreams_write_stays_text(weir, db, visit, expect):
    token = {"name": MARKUP, "secret": SECRET, "buckets": ["*"]}
    gateway = weir(token=token, upstream=db.upstream(), server={"admin_secret": "sesame"})
    phone = {"width": 390, "height": 800}
    page = visit(gateway, http_credentials={"username": "", "password": "sesame"}, viewport=phone)
    expect(page.locator("#tokens")).to_contain_text(MARKUP)
    page.click("#tap-switch")
    expect(page.locator("#tap-state")).to_have_text("Listening")

    gateway.write(f"{MARKUP} v=1 1").expect(204)
    gateway.wait_until_delivered()
    gateway.write(f"{MARKUP} v=true 2\n{MARKUP}{'x' * 300}").expect(400)
    for panel in ("#tap", "#refusals", "#dead"):
        expect(page.locator(panel)).to_contain_text(MARKUP)
    expect(page.locator("#tap")).to_contain_text("Refused")
    assert page.locator("img").count() == 0
    assert page.locator("body").bounding_box()["width"] <= phone["width"]
    assert page.locator("html").evaluate("page => page.scrollWidth") <= phone["width"]


def test_it_groups_by_cause_and_its_tiles_agree_with_its_charts(weir, db, visit, expect):
    db.write("m v=1 1").expect(204)
    gateway = weir(upstream=db.upstream(), rollup={"measurement": "cpu", "window": "1d"})
    page = visit(gateway)
    gateway.write("cpu v=1").expect(204)
    for n in range(3):
        gateway.write(f"m v=true {n}\nnonsense").expect(400)
        gateway.wait_until_delivered()
    expect(page.locator("h1")).to_have_text("Accepted points are becoming dead letters")
    expect(page.locator("#dead li")).to_have_text([re.compile("conflict.*3 points in 3 letters")])
    expect(page.locator("#refusals li")).to_have_text([re.compile("3 requests.*127.0.0.1")])
    expect(page.locator("#rollups td")).to_have_text(["cpu_1d from *", "1", "0"])

    gateway.admin("POST", "/pause?upstream=main").expect(204)
    gateway.write([f"m v=1 {n}" for n in range(500)]).expect(204)
    expect(page.locator("#backlog .pending").first).to_have_text("pending 500")
    # Read in one step, since the page redraws every second.
    accepted, delivered, *legend = page.locator(
        "#rate-in, #rate-out, #rates span.accepted, #rates span.delivered"
    ).all_text_contents()
    assert accepted != "0" and legend == [f"accepted {accepted}", f"delivered {delivered}"]


def test_top_ranks_a_runaway_tag_first_and_keeps_its_name_text(gateway, visit, expect):
    page = visit(gateway, viewport={"width": 390, "height": 800})
    with page.expect_response(re.compile("/top")):
        page.click("#top-start")
    key = MARKUP.replace("=", r"\=")
    gateway.write([f"m,host=a,{key}={n} v=1" for n in range(100)]).expect(204)
    expect(page.locator("#top td").first).to_have_text(MARKUP)
    expect(page.locator("#top table")).to_have_count(4)
    assert page.locator("img").count() == 0
    assert page.locator("html").evaluate("page => page.scrollWidth") <= 390


@pytest.mark.parametrize("width", [1280, 360])
def test_it_shows_each_groups_value_and_state(weir, scripted, visit, expect, width):
    alert = {"name": "slow", "field": "seconds", "stat": "max", "by": ["path"], "above": 2}
    gateway = weir(
        alert=alert | {"over": "10m", "every": "1s", "grace": "0s", "notify": "oncall"},
        notifier={"name": "oncall", "kind": "webhook", "url": scripted().url},
    )
    path = MARKUP.replace("=", "\\=")
    gateway.write([f"call,path={path} seconds=2.5", "call,path=/ seconds=0.25"]).expect(204)
    page = visit(gateway, viewport={"width": width, "height": 800})

    expect(page.locator("#alert-card")).to_contain_text("the max of seconds over 10m is above 2")
    expect(page.locator("#alerts tr.firing")).to_contain_text(f"{MARKUP}firing2.5")
    expect(page.locator("#alerts tr.ok")).to_contain_text("/ok0.25")
    expect(page.locator("#alerts svg")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
