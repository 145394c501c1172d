"""The command line: help and exit codes, init, token, check, serve, status, spool, dead, drain."""

import hashlib
import json
import os
import pty
import re
import signal
import subprocess
import tomllib

import pytest

from harness import BINARY, ROOT, SECRET, Process, free_port, request, run_weir, wait_until
from harness.process import is_free

COMMANDS = [
    *["serve", "init", "token", "check", "lint", "send", "status", "tap", "drain", "man"],
    "query",
    *[f"completions {shell}" for shell in ("bash", "zsh", "fish")],
    *[f"spool {verb}" for verb in ("ls", "cat", "verify", "forget")],
    *[f"dead {verb}" for verb in ("ls", "cat", "replay", "purge")],
]


def absent_upstream(name="main"):
    url = f"http://127.0.0.1:{free_port()}"
    return {"name": name, "api": "v1", "url": url, "max_backoff": "100ms"}


def succeed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_command_has_help_and_a_place_in_the_manual():
    manual = (ROOT / "docs/commands.md").read_text()
    for command in COMMANDS:
        text = succeed(run_weir(*command.split(), "--help"))
        assert f"Usage: weir {command} " in text
        assert f"weir {command}" in manual
        assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in manual] == []
    assert succeed(run_weir("--version")) == "weir 0.1.0\n"


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("", 2, "Commands:"),
        ("stauts", 2, "did you mean status?"),
        ("status --jsno", 2, "did you mean --json?"),
        ("status --config", 2, "needs a FILE"),
        ("status now", 2, "unexpected argument"),
        ("spool forget", 2, "NAME is missing"),
        ("drain --timeout soon", 2, "must be a duration"),
        ("check", 3, "weir.toml: cannot be read"),
        ("serve --config absent.toml", 3, "absent.toml: cannot be read"),
        ("spool ls", 1, "find a spool"),
    ],
)
def test_a_mistake_gets_its_exit_code_and_a_hint(tmp_path, words, code, message):
    done = run_weir(*words.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words", ["status --admin", "send - --bucket b --retries 0 --url"])
def test_a_gateway_that_is_not_running_is_named_with_the_cause(tmp_path, words):
    address = f"127.0.0.1:{free_port()}"
    done = run_weir(*words.split(), f"http://{address}", stdin="m v=1\n", cwd=tmp_path)
    assert done.returncode == 4
    assert f"cannot connect to {address}: connection refused" in done.stderr


def test_init_writes_a_file_that_loads_with_or_without_its_examples(tmp_path, certificate):
    secret = json.loads(succeed(run_weir("init", "--json", cwd=tmp_path)))["secret"]
    text = (tmp_path / "weir.toml").read_text()
    assert (
        tomllib.loads(text)["token"][0]["secret_sha256"]
        == hashlib.sha256(secret.encode()).hexdigest()
    )
    assert run_weir("init", cwd=tmp_path).returncode == 1
    assert (tmp_path / "weir.toml").read_text() == text
    succeed(run_weir("check", cwd=tmp_path))

    (tmp_path / "weir.toml").write_text(re.sub(r"(?m)^# (\[\[|\w+ = )", r"\1", text))
    secrets = {"ADMIN_SECRET": "a", "INFLUX_TOKEN": "b"}
    for path in certificate():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert "1 schema, 1 rollup" in succeed(run_weir("check", cwd=tmp_path, env=secrets))
    (tmp_path / "key.pem").write_bytes(certificate()[1].read_bytes())
    done = run_weir("check", cwd=tmp_path, env=secrets)
    assert done.returncode == 3 and "key.pem" in done.stderr


def test_a_new_token_works_once_appended_and_reloaded(gateway):
    name = 'a "b" ${c}'
    done = gateway.run("token", name, "--buckets", "x,y*")
    secret = done.stderr.split()[-1]
    assert secret not in succeed(done)
    with gateway.config_path.open("a") as file:
        file.write(done.stdout)
    gateway.reload().expect(200)
    gateway.write("m v=1", "yes", secret=secret).expect(204)
    gateway.write("m v=1", "no", secret=secret).expect(403)
    assert gateway.stats()["tokens"][name]["accepted"] == 1


def test_check_names_file_line_and_nearest_key(tmp_path):
    (tmp_path / "w.toml").write_text("[server]\n\nthreds = 2\n")
    done = run_weir("check", "-c", "w.toml", cwd=tmp_path)
    assert done.returncode == 3
    assert done.stderr == 'w.toml:3: unknown key "threds" in [server]; did you mean "threads"?\n'
    report = json.loads(
        run_weir("check", "--json", cwd=tmp_path, env={"WEIR_CONFIG": "w.toml"}).stdout
    )
    assert (report["valid"], report["problems"][0]["line"]) == (False, 3)


def test_check_connect_tries_each_upstream(weir, db):
    gateway = weir(upstream=[db.upstream(), absent_upstream("gone")], start=False)
    succeed(gateway.run("check"))
    done = gateway.run("check", "--connect", "--json")
    assert done.returncode == 4
    upstreams = json.loads(done.stdout)["upstreams"]
    assert (upstreams["main"]["ok"], upstreams["gone"]["ok"]) == (True, False)
    gateway.configure(upstream=db.upstream())
    succeed(gateway.run("check", "--connect"))
    assert not gateway.data.exists()


def test_status_says_why_nothing_is_delivered(weir):
    gateway = weir(upstream=absent_upstream(), server={"admin_secret": "sesame"})
    gateway.write("m v=1\nm v=\x1b[2J").expect(400)
    wait_until(lambda: gateway.ledger()["state"] == "retrying", "the outage to be noticed")
    text = succeed(gateway.run("status"))
    assert "nothing is being delivered" in text and "1 point waiting" in text
    assert gateway.ledger()["last_error"][:20] in text
    assert "\x1b" not in text
    assert gateway.run("status", "--strict").returncode == 1
    assert json.loads(succeed(gateway.run("status", "--json")))["upstreams"]["main"]["pending"] == 1

    elsewhere = ("status", "--admin", gateway.admin_url)
    assert run_weir(*elsewhere).returncode == 4
    succeed(run_weir(*elsewhere, env={"WEIR_ADMIN_SECRET": "sesame"}))
    gateway.stop()
    done = gateway.run("status")
    assert done.returncode == 4 and str(gateway.admin_port) in done.stderr


def test_tap_prints_accepted_and_refused_lines(gateway):
    command = [BINARY, "tap", "--json", "--count", "2"]
    with subprocess.Popen(
        command, cwd=gateway.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as tap:
        try:
            assert b"Listening" in tap.stderr.readline()
            gateway.write("m v=1 5\nm v=oops").expect(400)
            events = [json.loads(line) for line in tap.communicate(timeout=20)[0].splitlines()]
        finally:
            tap.kill()
    assert {event["line"]: event["accepted"] for event in events} == {
        "m v=1 5": True,
        "m v=oops": False,
    }
    assert "no token" in gateway.run("tap", "nobody").stderr


def test_spool_shows_a_backlog_and_finds_damage(weir):
    gateway = weir(upstream=absent_upstream())
    gateway.write("m v=1 1", "a").expect(204)
    gateway.write("m v=2 2", "b").expect(204)
    assert succeed(gateway.run("spool", "cat")) == "# bucket: a\nm v=1 1\n# bucket: b\nm v=2 2\n"
    gateway.stop()
    assert (
        succeed(gateway.run("spool", "cat", "--upstream", "main", "--bucket", "b")) == "m v=2 2\n"
    )
    assert json.loads(succeed(gateway.run("spool", "ls", "--json")))["upstreams"][0]["pending"] == 2
    assert "2 points" in succeed(run_weir("spool", "verify", "--dir", gateway.data))

    segment = next(
        path for path in (gateway.data / "points").iterdir() if b"main" in path.read_bytes()
    )
    segment.write_bytes(segment.read_bytes().replace(b"main", b"maim", 1))
    done = gateway.run("spool", "verify", "--json")
    assert done.returncode == 1
    assert [damage["log"] for damage in json.loads(done.stdout)["damage"]] == ["points"]


def test_forget_refuses_an_upstream_that_is_still_configured(weir):
    gateway = weir(upstream=absent_upstream())
    gateway.write("m v=1 1").expect(204)
    for name, cause in ("main", "still in the configuration"), ("other", "no upstream named"):
        assert cause in gateway.admin("POST", f"/forget?upstream={name}").expect(400).text
    assert gateway.metrics()["weir_config_last_reload_successful"] == 1
    gateway.stop()
    done = gateway.run("spool", "forget", "main")
    assert (done.returncode, "still in the configuration" in done.stderr) == (1, True)
    gateway.start()
    assert gateway.stats()["upstreams"]["main"]["pending"] == 1


@pytest.mark.parametrize("running", [True, False])
def test_forget_discards_a_removed_upstreams_backlog_and_no_other(weir, running):
    kept = absent_upstream()
    gateway = weir(upstream=[kept, absent_upstream("old")])
    gateway.write("m v=1 1").expect(204)
    if not running:
        gateway.stop()
    gateway.configure(upstream=kept)
    assert "weir spool forget old" in (
        gateway.reload().expect(400).text if running else gateway.run("serve").stderr
    )
    assert gateway.run("spool", "forget", "other").returncode == 1
    assert json.loads(succeed(gateway.run("spool", "forget", "old", "--json"))) == {"points": 1}
    if not running:
        gateway.start()
    assert {name: ledger["pending"] for name, ledger in gateway.stats()["upstreams"].items()} == {
        "main": 1
    }


def test_dead_letters_are_listed_replayed_and_purged(weir, db):
    gateway = weir(upstream=db.upstream())
    for line in ("a v=1 1\nb v=1 1", 'a v="x" 2', 'b v="y" 3'):
        gateway.write(line).expect(204)
        gateway.wait_until_delivered()

    def letters(*selection):
        return json.loads(succeed(gateway.run("dead", "ls", "--json", *selection)))["letters"]

    first, second = letters()
    assert "field type conflict" in first["reason"]
    assert "field type conflict" in succeed(gateway.run("dead", "ls"))
    assert letters("--upstream", "main", "--bucket", "metrics") == [first, second]
    assert letters("--bucket", "other") == []
    assert succeed(gateway.run("dead", "cat")) == 'a v="x" 2\nb v="y" 3\n'
    assert succeed(gateway.run("dead", "cat", second["id"])) == 'b v="y" 3\n'
    for slip in (["main-999"], ["--upstream", "mian"]):
        assert gateway.run("dead", "purge", *slip).returncode == 1
    gateway.admin("POST", "/dead/purge", params={"upsteram": "other"}).expect(400)

    db.query("DROP MEASUREMENT a")
    succeed(gateway.run("dead", "replay", first["id"]))
    gateway.wait_until_delivered()
    assert db.points("a") == [{"time": 2, "v": "x"}]
    assert letters() == [second]
    assert json.loads(succeed(gateway.run("dead", "purge", "--json"))) == {"points": 1}
    assert letters() == []


def test_drain_refuses_writes_and_waits_for_points_and_open_windows(weir):
    rule = {"measurement": "m", "window": "1h", "stats": ["count"]}
    gateway = weir(rollup=rule, upstream=absent_upstream())
    gateway.write("m v=1").expect(204)
    done = gateway.run("drain", "--timeout", "300ms")
    assert done.returncode == 1 and "2 points for main" in done.stderr
    gateway.write("m v=1").expect(503)
    gateway.request("GET", "/ready").expect(503)
    gateway.admin("GET", "/health").expect(503)

    gateway.reload(upstream={"name": "main", "api": "file", "url": "delivered"}).expect(200)
    succeed(gateway.run("drain"))
    text = (gateway.folder / "delivered/metrics.lp").read_text()
    assert sorted(line.rsplit(" ", 1)[0] for line in text.splitlines()) == [
        "m v=1",
        "m_1h v_count=1i",
    ]


def test_commands_need_none_of_the_gateways_other_secrets(weir):
    gateway = weir(token={"name": "app", "secret": "${APP}", "buckets": ["*"]}, env={"APP": SECRET})
    for command in ("status", "spool ls", "dead ls"):
        succeed(run_weir("--config", gateway.config_path, *command.split()))
    gateway.signal(signal.SIGINT)
    assert gateway.wait_for_exit() == 0


def test_serve_with_no_file_prints_a_token_that_works(tmp_path):
    if not (is_free(8186) and is_free(8187)):
        pytest.skip("the default ports are in use")
    with Process([BINARY, "serve"], tmp_path / "weir.log") as process:
        process.wait_until_ready(lambda: " serving " in process.log)
        secret = re.search(r"Token: +(\S+)", process.log)[1]
        url = re.search(r"'(http://\S+)'", process.log)[1]
        request("POST", url, "cpu load=0.5 1").expect(401)
        request("POST", url, "cpu load=0.5 1", headers={"Authorization": f"Token {secret}"}).expect(
            204
        )
        succeed(run_weir("drain", cwd=tmp_path))
        assert process.stop() == 0
    assert (tmp_path / "weir-out/demo.lp").read_text() == "cpu load=0.5 1\n"


def test_many_dead_letters_are_streamed_whole_and_replayed_with_progress(weir, scripted):
    upstream = scripted(lambda got: 413 if len(got.body) > 100_000 else 204)
    gateway = weir(upstream=upstream.upstream())
    lines = [f'm v="{"x" * 500_000}" {n}' for n in range(20)]
    gateway.write(lines).expect(204)
    gateway.wait_until_delivered()
    assert succeed(gateway.run("dead", "cat")).splitlines() == lines

    upstream.script = lambda _: 204
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown:
        done = subprocess.run(
            [BINARY, "dead", "replay"], cwd=gateway.folder, stdout=terminal, stderr=terminal
        )
        os.close(terminal)
        text = shown.read(1 << 16)
    assert done.returncode == 0
    assert b"so far" in text and b"Queued 20 points again." in text
    assert gateway.wait_until_delivered()["upstreams"]["main"]["delivered"] == 20
