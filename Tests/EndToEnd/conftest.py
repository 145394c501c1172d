"""The fixtures of the end-to-end tests. Whatever one starts is stopped when its test ends.

def test_a_point_arrives(weir, db):
    gateway = weir(upstream=db.upstream())
    gateway.write("cpu load=0.5 1").expect(204)
    gateway.wait_until_delivered()
    assert db.points("cpu") == [{"time": 1, "load": 0.5}]
"""

import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from harness import CORPUS, Gateway, Influx, ScriptedUpstream


@contextmanager
def gateway_factory(tmp_path_factory):
    def close(gateway):
        try:
            gateway.close()
        finally:
            print(f"{gateway.log_path}:\n{gateway.log[-6000:]}")  # Shown if the test fails.

    def make(text="", *, start=True, **sections):
        gateway = Gateway(tmp_path_factory.mktemp("weir"), text, **sections)
        stack.callback(close, gateway)
        return gateway.start() if start else gateway

    with ExitStack() as stack:
        yield make


@pytest.fixture
def weir(tmp_path_factory):
    """Makes and starts a `Gateway`. The test fails if it crashes or a sanitizer reports."""
    with gateway_factory(tmp_path_factory) as make:
        yield make


@pytest.fixture(scope="module")
def module_weir(tmp_path_factory):
    """`weir`, for a module's own fixtures: one gateway can serve a whole table of cases."""
    with gateway_factory(tmp_path_factory) as make:
        yield make


@pytest.fixture
def gateway(weir):
    """A running gateway on the defaults."""
    return weir()


@pytest.fixture(scope="session")
def influx(tmp_path_factory):
    """The InfluxDB that tests share, and so must not stop."""
    with Influx(tmp_path_factory.mktemp("influx")) as server:
        yield server


@pytest.fixture
def db(influx):
    """An empty database in the shared InfluxDB."""
    database = influx.database()
    yield database
    database.drop()


@pytest.fixture
def private_influx(tmp_path_factory):
    """Makes and starts an InfluxDB that the test may stop."""
    with ExitStack() as stack:
        yield lambda env=None: stack.enter_context(Influx(tmp_path_factory.mktemp("influx"), env))


@pytest.fixture
def scripted():
    """Makes and starts a `ScriptedUpstream`. The test fails if its script raises."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(ScriptedUpstream(*args, **options))


@pytest.fixture
def certificate(tmp_path_factory):
    """Makes a self-signed certificate for loopback, and returns its path and its key's."""

    def make(days=90):
        folder = tmp_path_factory.mktemp("tls")
        command = (
            "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
            " -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
            f" -days {days} -out cert.pem -keyout key.pem"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        return folder / "cert.pem", folder / "key.pem"

    return make


@pytest.fixture(scope="session")
def corpus():
    """The folder of third-party line protocol, which is not part of the project."""
    if not CORPUS.is_dir():
        pytest.skip("the corpus of third-party line protocol is absent")
    return CORPUS
