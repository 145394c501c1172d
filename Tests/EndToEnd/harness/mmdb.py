"""Writes a small MaxMind DB file, so that tests and benchmarks need nobody's data.

The format is a binary trie over the address's bits, 16 zero bytes, the records, and the metadata.
"""

import ipaddress
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_STRING, _UINT16, _UINT32, _MAP, _UINT64, _ARRAY = 2, 5, 6, 7, 9, 11


def _control(kind: int, size: int) -> bytes:
    assert size < 29 + 256
    first = bytes([(kind if kind < 8 else 0) << 5 | min(size, 29)])
    return first + bytes([kind - 7] if kind > 7 else []) + bytes([size - 29] if size >= 29 else [])


def _encode(value: Any) -> bytes:
    """A pair is a number with its type; a bare number is a uint32."""
    if isinstance(value, str):
        return _control(_STRING, len(value.encode())) + value.encode()
    if isinstance(value, Mapping):
        members = b"".join(_encode(key) + _encode(item) for key, item in value.items())
        return _control(_MAP, len(value)) + members
    if isinstance(value, list):
        return _control(_ARRAY, len(value)) + b"".join(map(_encode, value))
    kind, number = value if isinstance(value, tuple) else (_UINT32, value)
    size = (number.bit_length() + 7) // 8
    return _control(kind, size) + bytes(number.to_bytes(size, "big"))


def write_mmdb(path: Path, records: Mapping[str, Mapping[str, Any]]) -> Path:
    """`records` maps networks that do not overlap, such as `10.0.0.0/8`, to their data."""
    nodes: list[list[int | bytes | None]] = [[None, None]]
    for text, record in records.items():
        network = ipaddress.ip_network(text)
        # IPv4 lies under ::/96.
        length = network.prefixlen + 128 - network.max_prefixlen
        *bits, last = (int(network.network_address) >> 127 - n & 1 for n in range(length))
        node = nodes[0]
        for bit in bits:
            child = node[bit]
            if not isinstance(child, int):
                child = node[bit] = len(nodes)
                nodes.append([None, None])
            node = nodes[child]
        node[last] = _encode(record)

    data, offsets, tree = bytearray(), dict[bytes, int](), bytearray()
    for entry in (entry for node in nodes for entry in node):
        if isinstance(entry, bytes):
            if entry not in offsets:
                offsets[entry] = len(data)
                data += entry
            entry = len(nodes) + 16 + offsets[entry]
        tree += (len(nodes) if entry is None else entry).to_bytes(4, "big")
    metadata = {
        "node_count": len(nodes),
        "record_size": (_UINT16, 32),
        "ip_version": (_UINT16, 6),
        "database_type": "Test",
        "languages": ["en"],
        "binary_format_major_version": (_UINT16, 2),
        "binary_format_minor_version": (_UINT16, 0),
        "build_epoch": (_UINT64, 1),
        "description": {"en": "Made up"},
    }
    path.write_bytes(tree + bytes(16) + data + b"\xab\xcd\xefMaxMind.com" + _encode(metadata))
    return path
