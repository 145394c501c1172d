"""The ways to get weir: `make run`, the Debian package, `make install`, and a fresh clone."""

import os
import re
import shlex
import signal
import stat
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit

import pytest

from harness import BINARY, ROOT, Process, request, tool, wait_until
from harness.process import is_listening

FULL_BUILD_SECONDS = 1500


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def watch_the_incident(demo):
    page = re.search(r"Status page: +(\S+)", demo.log)[1]

    def firing():
        [alert] = request("GET", f"{page}alerts").expect(200).json()["alerts"]
        return [group["labels"] for group in alert["groups"] if group["state"] == "firing"]

    assert wait_until(firing, lambda: f"an alert: {demo.log}", 90) == [{"country": "BR"}]
    wait_until(lambda: "is resolved" in demo.log and not firing(), lambda: demo.log, 90)
    story = re.findall(r'start to fail|repaired|country="\w*"\) is \w+', demo.log)
    assert story[:4] == [
        "start to fail",
        'country="BR") is firing',
        "repaired",
        'country="BR") is resolved',
    ]


def follow_the_demo(demo, timeout=120):
    """Reads its rollup, tries its `curl` commands, sees an incident, and presses Ctrl-C."""
    demo.wait_until_ready(lambda: "Serving until Ctrl-C" in demo.log, timeout)
    try:
        calls = re.findall(r"^  \d\d:\d\d  \S+ +(\d+) ", demo.log, re.MULTILINE)
        assert sum(map(int, calls)) == 20_000, demo.log
        assert len(re.findall(r"^  \w+\.example\.com +\d\.\d+$", demo.log, re.MULTILINE)) == 3
        write, read = re.findall(r"^  (curl .*\\\n.*)", demo.log, re.MULTILINE)
        assert output_of("sh", "-c", write).startswith("HTTP/1.1 204")
        demo.wait_until_ready(lambda: "0.25" in output_of("sh", "-c", read))
        watch_the_incident(demo)
    finally:
        os.killpg(demo.pid, signal.SIGINT)
        demo.wait()
    ports = {urlsplit(url).port for url in re.findall(r"http://[\d.:]+", demo.log)}
    assert [is_listening(port) for port in ports] == [False] * 3


def test_the_demo_shows_the_main_job_and_ctrl_c_stops_it(tmp_path):
    command = [sys.executable, ROOT / "deploy/dev/demo.py", "--folder", tmp_path, "--any-port"]
    command.append("--pause=2")
    env = {"PYTHONPATH": str(ROOT / "Tests/EndToEnd"), "WEIR_BINARY": str(BINARY)}
    follow_the_demo(Process(command, tmp_path / "demo.log", env))


def test_the_units_reload_needs_no_program_but_weir_and_the_shell(gateway):
    unit = (ROOT / "deploy/package/weir.service").read_text()
    unit = unit.replace("/usr/bin/weir", str(BINARY))
    unit = unit.replace("/etc/weir/weir.toml", str(gateway.config_path))
    commands = [shlex.split(line) for line in re.findall(r"^ExecReload=(.*)", unit, re.MULTILINE)]
    assert {command[0] for command in commands} == {str(BINARY), "/bin/sh"}
    for command in commands:
        output_of(*command, env={"MAINPID": str(gateway.pid), "PATH": "/nonexistent"})
    wait_until(lambda: "reloaded the configuration" in gateway.log, "the reload")


@pytest.mark.full
def test_a_fresh_clone_builds_and_runs_the_main_job(tmp_path, monkeypatch):
    for name in ("WEIR_BINARY", "WEIR_TOOLS", "PYTHONPATH", "MAKEFLAGS"):
        monkeypatch.delenv(name, raising=False)
    output_of("git", "clone", ROOT.as_uri(), tmp_path / "weir")
    command = ["make", "-C", "weir", "run", "ARGS=--any-port"]
    follow_the_demo(Process(command, tmp_path / "make.log"), FULL_BUILD_SECONDS)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    return output_of(ROOT / "deploy/package/deb.sh", BINARY, folder).strip()


@pytest.mark.full
def test_the_unpacked_package_runs_the_main_job(package, tmp_path, weir, db):
    output_of("dpkg", "-x", package, tmp_path)
    binary = tmp_path / "usr/bin/weir"
    assert not re.search("swift|Foundation|dispatch|not found", output_of("ldd", binary))

    # Its own configuration, with the example rollup switched on and only the addresses changed.
    text = (tmp_path / "etc/weir/weir.toml").read_text()
    config = tomllib.loads(re.sub(r"^# (?=\[\[|\w+ = )", "", text, flags=re.MULTILINE))
    upstream = config["upstream"][0] | {"url": db.server.url}
    gateway = weir(
        start=False,
        binary=binary,
        token=config["token"],
        rollup=config["rollup"],
        upstream=upstream,
    )
    (gateway.folder / "app.secret").write_text("the-first-secret-of-this-host\n")
    lines = ["APIHealth,host=a duration=1 1", "APIHealth,host=a duration=3 2"]
    gateway.start().write(lines, db.name, secret="the-first-secret-of-this-host").expect(204)
    gateway.wait_until_delivered()

    assert db.count("APIHealth", "duration") == 2
    assert [row["duration_mean"] for row in db.points("APIHealth_1m")] == [2]


@pytest.mark.full
def test_the_package_has_the_man_page_and_the_completions(package):
    listing = output_of("dpkg-deb", "--contents", package)
    assert set(re.findall(r"/usr/share/(?!doc/)(.*[^/\n])$", listing, re.MULTILINE)) == {
        "man/man1/weir.1.gz",
        "bash-completion/completions/weir",
        "zsh/vendor-completions/_weir",
        "fish/vendor_completions.d/weir.fish",
    }


@pytest.mark.full
def test_the_image_has_every_library_that_the_package_depends_on(package):
    depends = output_of("dpkg-deb", "--field", package, "Depends").split(",")
    needed = {entry.split()[0].removesuffix("t64") for entry in depends}
    last_stage = (ROOT / "deploy/docker/Dockerfile").read_text().split("\nFROM ")[-1]
    in_every_image = {"libc6", "libgcc-s1", "passwd"}
    assert needed - set(last_stage.split()) - in_every_image == set()


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="dpkg sets the owners of files")
def test_dpkg_installs_upgrades_and_purges_it_in_an_empty_root(package, tmp_path):
    for name in ("etc/passwd", "etc/group", "var/lib/dpkg/status", "var/lib/weir/backlog"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    dpkg = ["dpkg", f"--root={tmp_path}", f"--log={tmp_path}/dpkg.log"]
    dpkg += ["--force-script-chrootless", "--force-depends"]  # That root has no shell or library.
    settings = tmp_path / "etc/weir"

    output_of(*dpkg, "--install", package)
    secret = (settings / "app.secret").read_text()
    group = int((tmp_path / "etc/group").read_text().split(":")[2])
    found = (settings / "app.secret").stat()
    assert (len(secret), stat.S_IMODE(found.st_mode), found.st_gid) == (48, 0o640, group)
    output_of(tmp_path / "usr/bin/weir", "check", "--config", settings / "weir.toml")

    (settings / "weir.toml").write_text("# mine\n")
    output_of(*dpkg, "--install", package)
    assert (settings / "weir.toml").read_text() == "# mine\n"
    assert (settings / "app.secret").read_text() == secret

    output_of(*dpkg, "--purge", "weir")
    assert not (settings / "app.secret").exists()
    assert (tmp_path / "var/lib/weir/backlog").exists()


@pytest.mark.full
def test_make_install_keeps_a_configuration_and_gives_a_sound_unit(tmp_path):
    stage, prefix = tmp_path / "stage", tmp_path / "prefix"
    (stage / "etc/weir").mkdir(parents=True)
    (stage / "etc/weir/weir.toml").write_text("# mine\n")
    variables = [f"WEIR_BINARY={BINARY}", f"PREFIX={prefix}", f"DESTDIR={stage}"]
    output_of("make", "-C", ROOT, "install", *variables)
    assert (stage / "etc/weir/weir.toml").read_text() == "# mine\n"

    (stage / prefix.relative_to("/")).rename(prefix)
    unit = prefix / "lib/systemd/system/weir.service"
    command = [tool("systemd-analyze"), "verify", unit, unit.with_suffix(".socket")]
    verify = subprocess.run(command, capture_output=True)
    assert (verify.returncode, verify.stderr) == (0, b"")
    # Exposure runs from 0 to 100; a unit with no hardening has about 95.
    output_of(tool("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
