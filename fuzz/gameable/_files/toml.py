"""Finds gameable's settings in a TOML file, and the line of each key, which tomllib does not keep."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

from gameable._files.nodes import MAX_BYTES, MAX_DEPTH, Node
from gameable._files.text import pasting_cure, read_text
from gameable._model.errors import InputError, Location, Problem

_TABLE = ("tool", "gameable")
_HEADER_OR_KEY = re.compile(r"""\s*(?:\[+([\w\s."'-]+)\]+\s*(?:#.*)?$|([\w\s."'-]+)=)""")

Keys = tuple[str, ...]


def read_settings(path: Path) -> Node | None:
    """None for a pyproject.toml that has none."""
    text = read_text(path, max_bytes=MAX_BYTES)
    shared = path.name == "pyproject.toml"
    # Another tool's broken file is not ours to complain of.
    if shared and "gameable" not in text:
        return None
    data = _parse(text, path)
    tools = data.get("tool")
    if isinstance(tools, dict) and "gameable" in tools and (shared or len(data) == 1):
        return _node(tools["gameable"], _TABLE, _lines(text), 1)
    return None if shared else _node(data, (), _lines(text), 1)


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        reason, _, place = str(error).partition(" (at ")
        number = re.match(r"line (\d+)", place)
        line = int(number[1]) if number else text.rstrip().count("\n") + 1 if place else None
        cure = "Write each key once, as key = \"text\", with straight quotes; use 'single' ones around a backslash."
        pasted = pasting_cure(text.split("\n")[line - 1 : line]) if line else None
        raise InputError(Problem(f"Invalid TOML: {reason}.", pasted or cure, Location(path, line))) from None


def _lines(text: str) -> dict[Keys, int]:
    lines: dict[Keys, int] = {}
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _HEADER_OR_KEY.match(line[:200]):
            keys = tuple(part.strip(" \t\"'") for part in (match[1] or match[2]).split("."))
            if match[1]:
                table, keys = keys, ()
            for size in range(len(keys) + 1):
                lines.setdefault(table + keys[:size], number)
    return lines


def _node(value: Any, keys: Keys, lines: dict[Keys, int], line: int, depth: int = 0) -> Node:
    """What has no line of its own, as in an inline table, takes its parent's."""
    line = lines.get(keys, line)
    if depth > MAX_DEPTH:
        return Node(None, line)
    if isinstance(value, dict):
        children = {key: _node(child, (*keys, key), lines, line, depth + 1) for key, child in value.items()}
        return Node(children, line, keys=children)
    if isinstance(value, list):
        return Node([_node(item, keys, lines, line, depth + 1) for item in value], line)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return Node(value if isinstance(value, int | float) else text, line, text)
