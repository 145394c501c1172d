"""What `killed_under_load.tar.xz` holds, and how the release at commit d503bc0 wrote it.

    PYTHONPATH=Tests/EndToEnd python3 Tests/EndToEnd/stored/killed_under_load.py BINARY ARCHIVE

Preallocation needs a segment of over 1 MiB. One body is sent many times to fill it, so that the
archive stays small.
"""

import hashlib
import io
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from harness import Answer, Gateway, ScriptedUpstream, wait_until

# Timestamps are in 1970 and a window is remembered for a century, so the date does not matter.
RULE = {
    "measurement": "sensor",
    "bucket": "summaries",
    "window": "1m",
    "by": ["host"],
    "stats": ["count", "sum", "min", "max", "first", "last"],
    "keep_raw": False,
    "grace": "1h",
    "revise_every": "1h",
    "revise_for": "36500d",
}


def _reading(number):
    def pick(name):
        return int.from_bytes(hashlib.sha256(f"{name}{number}".encode()).digest()[:8])

    tags = f"host=h{pick('h') % 2},place=shelf{pick('p') % 50},room=r{pick('r') % 9}"
    time = 1000 + number * 40_000_000 + pick("t") % 40_000_000
    return f"sensor,{tags} a={pick('a') / 2**57},b={pick('b') % 90_000} {time}"


# That release used its own encoder for long text that is mostly numbers, once the same thread had
# compressed 1 MiB of anything, and only if the result was about as small as ISA-L's.
WARM_UP = [f'note text="{"ab" * 20_000}" {time}' for time in range(1, 11)]
WARM_UP_REPEATS = 3
NUMBERS = [_reading(number) for number in range(1000)]
NUMBERS_REPEATS = 43
HELD = ['note text="a\nb" 1', "note n=2u 2"]
DEAD = "dead v=1 1"
KEYED = "keyed v=1 1"
# Only the rollup takes these. The first are in stored windows, and the last only in the log.
FLUSHED = ["sensor,host=h0 a=2,b=3 1", "sensor,host=h1 a=4,b=5 2"]
UNREAD = [*NUMBERS, "sensor,host=h1 a=-1,b=7 50000000000"]


def write_folder(gateway, upstream):
    def script(received):
        if received.bucket == "held":
            return Answer(404, {"error": "database not found"})
        return Answer(400, {"error": "unable to parse"}) if b"dead" in received.body else 204

    upstream.script = script
    gateway.write(DEAD, headers={"Idempotency-Key": "in the keys log"}).expect(204)
    wait_until(lambda: gateway.ledger()["dead_lettered"])
    gateway.write(HELD, "held").expect(204)
    wait_until(lambda: list(gateway.data.glob("upstreams/main/points-*/*")))
    wait_until(lambda: list(gateway.data.glob("keys/*")))
    upstream.script = lambda _: 503

    for lines in [WARM_UP] * WARM_UP_REPEATS + [NUMBERS] * NUMBERS_REPEATS:
        gateway.write(lines).expect(204)
    gateway.write(FLUSHED, "summaries").expect(204)
    gateway.flush()
    rollup_state = [path.read_bytes() for path in sorted(gateway.data.glob("rollup.db*"))]
    gateway.write(UNREAD[:-1], "summaries").expect(204)
    gateway.write(UNREAD[-1:], "summaries").expect(204)
    gateway.write(KEYED, headers={"Idempotency-Key": "in the points log"}).expect(204)
    gateway.kill()
    assert rollup_state == [path.read_bytes() for path in sorted(gateway.data.glob("rollup.db*"))]


class Section(NamedTuple):
    bucket: bytes
    crc: int
    deflated: bytes

    @property
    def is_from_the_number_encoder(self):
        """That encoder, unlike ISA-L, always gave the dot and digits the four-bit codes 0 to 10."""
        text = zlib.decompressobj(wbits=-15).decompress(self.deflated).decode()
        bits = "".join(f"{byte:08b}"[::-1] for byte in self.deflated[:1000])
        number = NUMBERS[0].split("a=")[1][:12]
        return number in text and "".join(f"{'.0123456789'.index(c):04b}" for c in number) in bits


def read_segment(path):
    """A version 1 segment's sections, and the bytes after its last record."""
    file = io.BytesIO(path.read_bytes()[16:])

    def varint():
        byte = file.read(1)[0]
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    def string():
        return file.read(varint())

    sections = []
    while (marker := file.read(4)) == b"\xf7wR1":
        file.read(12), varint(), varint(), varint(), varint(), string()
        for _ in range(varint()):  # Totals.
            string(), varint(), varint()
        for _ in range(varint()):  # Keys.
            string(), file.read(22)
        for _ in range(varint()):
            bucket = string()
            varint(), varint(), varint(), file.read(1), varint()
            sections.append(Section(bucket, int.from_bytes(file.read(4), "little"), string()))
    return sections, marker + file.read()


def check_folder(folder):
    """Fails unless the folder has everything that it was made to have."""
    sections, tail = read_segment(max(folder.glob("points/*.log")))
    assert len(tail) > 32 << 10 and not any(tail), "no preallocated space"
    kinds = {(s.bucket, s.crc != 0, s.is_from_the_number_encoder) for s in sections}
    assert kinds >= {
        (bucket, bucket == b"metrics", is_from_the_number_encoder)
        for bucket in (b"metrics", b"summaries")
        for is_from_the_number_encoder in (True, False)
    }, kinds
    for pattern in ("rows/*", "keys/*", "upstreams/main/dead/*", "upstreams/main/points-*/*"):
        assert list(folder.glob(pattern)), pattern


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(binary, archive):
    with tempfile.TemporaryDirectory() as folder, ScriptedUpstream() as upstream:
        settings = {"server": {"threads": 1}, "upstream": upstream.upstream(), "rollup": RULE}
        with Gateway(Path(folder), binary=Path(binary).absolute(), **settings) as gateway:
            write_folder(gateway, upstream)
        check_folder(gateway.data)
        with tarfile.open(archive, "x:xz") as tar:
            tar.add(gateway.data, ".", filter=without_owner)


if __name__ == "__main__":
    main(*sys.argv[1:])
