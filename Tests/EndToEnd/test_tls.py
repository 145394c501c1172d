"""TLS on the client port."""

import http.client
import shutil
import socket
import ssl
from contextlib import ExitStack

import pytest

from harness import SECRET, ProcessError, wait_until


@pytest.fixture
def files(certificate):
    cert, key = certificate()
    return {"tls_cert": str(cert), "tls_key": str(key)}


def trusting(cert, version=None):
    context = ssl.create_default_context(cafile=cert)
    if version:
        context.minimum_version = context.maximum_version = version
    return context


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_large_bodies_go_both_ways(weir, files, version):
    gateway = weir(server=files)
    lines = [f"t,n={n} v={n}i {n}" for n in range(200_000)]
    options = {"body": "\n".join(lines), "tls": trusting(files["tls_cert"], version)}
    path, headers = "/write?db=metrics", {"Authorization": f"Token {SECRET}"}
    dry_run = gateway.request("POST", path, headers=headers | {"Dry-Run": "true"}, **options)
    assert dry_run.expect(200).json()["points"] == lines
    gateway.request("POST", path, headers=headers, **options).expect(204)
    assert gateway.lines() == lines


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1")
def test_tls_1_1_is_refused(weir, files):
    context = trusting(files["tls_cert"], ssl.TLSVersion.TLSv1_1)
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        weir(server=files).request("GET", "/ping", tls=context)


def test_a_request_is_kept_when_the_client_hangs_up(weir, files):
    gateway = weir(server=files)
    plain = socket.create_connection(("127.0.0.1", gateway.port))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with trusting(files["tls_cert"]).wrap_socket(plain, server_hostname="localhost") as client:
        client.sendall(f"POST /write?db=metrics&p={SECRET} HTTP/1.1\r\n".encode())
        client.sendall(b"Content-Length: 7\r\n\r\nt v=1 1")
    assert wait_until(gateway.lines, "the point") == ["t v=1 1"]


@pytest.mark.parametrize("start", ["", "\x16\x03\x01\x02", "GET /ping HTTP/1.1\r\n\r\n"])
def test_a_handshake_that_stalls_or_is_none_costs_only_its_connection(weir, files, start):
    gateway = weir(server=files | {"read_timeout": "300ms"})
    with gateway.connect() as client:
        assert not client.send(start).read_until_closed().startswith(b"HTTP/1.1 2")
    gateway.write("t v=1 1").expect(204)


def test_tls_to_a_plain_port_is_refused_at_once(gateway):
    with gateway.connect() as client:
        assert "use http://" in client.send(b"\x16\x03\x01").response().expect(400).text


def test_a_reload_swaps_the_certificate_and_drops_no_connection(weir, files, certificate):
    gateway = weir(server=files)
    expiry = "weir_tls_certificate_expiry_timestamp_seconds"
    old_trust, old_expiry = trusting(files["tls_cert"]), gateway.metrics()[expiry]
    earlier = http.client.HTTPSConnection("127.0.0.1", gateway.port, context=old_trust)
    earlier.connect()
    assert old_expiry == ssl.cert_time_to_seconds(earlier.sock.getpeercert()["notAfter"])

    cert, key = certificate(days=3)
    shutil.copy(cert, files["tls_cert"])
    assert "key" in gateway.reload().expect(400).text
    gateway.request("GET", "/ping", tls=old_trust).expect(204)

    shutil.copy(key, files["tls_key"])
    assert gateway.reload().status < 300
    gateway.request("GET", "/ping", tls=trusting(cert)).expect(204)
    assert gateway.metrics()[expiry] < old_expiry
    assert gateway.health()["status"] == "warn"
    earlier.request("GET", "/ping")
    assert earlier.getresponse().status == 204
    earlier.close()


def test_another_certificates_key_stops_the_start(weir, files, certificate):
    with pytest.raises(ProcessError, match="key values mismatch"):
        weir(server=files | {"tls_key": str(certificate()[1])})


def test_stalled_handshakes_are_bounded_and_keep_no_client_out(weir, files):
    gateway = weir(server=files | {"max_in_flight": "64MiB"})
    with ExitStack() as stack:
        stalled = []
        for _ in range(400):
            stalled.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", gateway.port), 10))
            )
            stalled[-1].send(b"\x16")
        assert stalled[0].recv(1) == b""
        gateway.write("t v=1 1").expect(204)
        assert 4 << 20 < gateway.metrics()["weir_request_memory_bytes"] <= 8 << 20
