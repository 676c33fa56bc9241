"""Valid JSON of another shape than a column's documents."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from hypothesis.strategies import SearchStrategy
from hypothesis_jsonschema import from_schema

from hypothesis_ddl.profile.facts import Value

_LEAVES: dict[str, dict[str, Any]] = {
    "null": {"type": "null"},
    "boolean": {"type": "boolean"},
    "number": {"type": "integer", "minimum": 0, "maximum": 9},
    "string": {"enum": ["", "x"]},
    "array": {"type": "array", "maxItems": 1, "items": {"type": "null"}},
    "object": {"type": "object", "maxProperties": 0},
}
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_MOST_KEYS = 6


def other_shapes(usual: str, sample: Sequence[Value]) -> SearchStrategy[object]:
    """Documents of another type than `usual`, or with the usual keys and values of types that they never have.

    It shrinks towards null.
    """
    choices = [leaf for kind, leaf in _LEAVES.items() if kind != usual]
    wrong = {key: [leaf for kind, leaf in _LEAVES.items() if kind not in seen] for key, seen in _keys(sample).items()}
    if properties := {key: {"anyOf": leaves} for key, leaves in wrong.items() if leaves}:
        choices.append(
            {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
        )
    return from_schema({"anyOf": choices}, codec=None)


def _keys(sample: Sequence[Value]) -> dict[str, set[str]]:
    """The types of each key that every document has. Keys that vary are data, and must not reach a witness."""
    documents = []
    for text in sample:
        try:
            documents.append(json.loads(str(text)))
        except (ValueError, RecursionError):
            continue
    objects = [document for document in documents if isinstance(document, dict)]
    if len(objects) < 2:
        return {}
    shared = sorted(set(objects[0]).intersection(*objects))[:_MOST_KEYS]
    return {key: {_TYPES[type(document[key])] for document in objects} for key in shared}
