"""Writes the TOML that a configuration needs; the standard library only reads it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def dumps(document: Mapping[str, Any]) -> str:
    """A dictionary becomes a `[table]` and a list `[[tables]]`. Keys set to None are left out."""
    lines = []
    for name, section in document.items():
        is_array = isinstance(section, list)
        for table in section if is_array else [section]:
            lines += [f"[[{name}]]" if is_array else f"[{name}]"]
            lines += [f"{key} = {_value(item)}" for key, item in table.items() if item is not None]
            lines += [""]
    return "\n".join(lines)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_value(k)} = {_value(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)
