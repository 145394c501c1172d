"""Seals and opens bodies with pyhpke, as docs/sealing.md describes them."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path

from pyhpke import AEADId, CipherSuite, KDFId, KEMId, KEMKey

from harness import run_weir

SUITE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.CHACHA20_POLY1305)
INFO = b"weir/1"


def associated_data(bound: Iterable[str]) -> bytes:
    return "".join(f"{value}\n" for value in bound).encode()


class Key:
    """Made by `weir keygen`. `bound` is the secret, bucket, precision, Sent-At and key."""

    def __init__(self, path: Path) -> None:
        done = run_weir("keygen", path)
        assert done.returncode == 0, done.stderr
        self.path = str(path)
        self.public = done.stdout.strip()
        self._raw = base64.b64decode(self.public, validate=True)
        self.id = hashlib.sha256(self._raw).hexdigest()[:16]

    def seal(self, body: bytes, bound: Iterable[str]) -> bytes:
        enc, sender = SUITE.create_sender_context(SUITE.kem.deserialize_public_key(self._raw), INFO)
        return bytes(enc + sender.seal(body, associated_data(bound)))

    def open(self, body: bytes, bound: Iterable[str]) -> bytes:
        private = KEMKey.from_pem(Path(self.path).read_bytes())
        recipient = SUITE.create_recipient_context(body[:32], private, INFO)
        return bytes(recipient.open(body[32:], associated_data(bound)))
