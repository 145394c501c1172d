"""The bodies of Prometheus remote write 1.0, for tests and benchmarks."""

import ctypes
import struct
from collections.abc import Iterable, Mapping
from typing import AnyStr

HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def field(number: int, value: int | float | str | bytes) -> bytes:
    """One protobuf field: a varint, a double, or a string or nested message."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def series(labels: Mapping[AnyStr, AnyStr], samples: Iterable[tuple[float, int]]) -> bytes:
    """A `WriteRequest` of one series, from values and milliseconds. Requests join with `+`."""
    parts = [field(1, field(1, name) + field(2, value)) for name, value in sorted(labels.items())]
    parts += [field(2, field(1, float(value)) + field(2, time)) for value, time in samples]
    return field(1, b"".join(parts))


def snappy(message: bytes) -> bytes:
    """Compresses with the libsnappy that weir needs anyway."""
    library, length = ctypes.CDLL("libsnappy.so.1"), ctypes.c_size_t(len(message))
    size = ctypes.c_size_t(library.snappy_max_compressed_length(length))
    block = ctypes.create_string_buffer(size.value)
    if library.snappy_compress(message, length, block, ctypes.byref(size)) != 0:
        raise ValueError("libsnappy could not compress the message")
    return block.raw[: size.value]
