"""Holds a file to its shipped JSON Schema, and words each failure for people.

A spelling with only one possible meaning (`GTE`, `each-row`, `yes` for a flag, `2024` for a label) is put into the
schema's own form first, so the schemas stay exact for editors while the loaders refuse nothing needlessly.
"""

from __future__ import annotations

import json
import math
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs

from gameable._files.embedded_sql import check_embedded_sql
from gameable._files.entries import Entry, Mistakes, nearest, shown
from gameable._files.nodes import Node, parse_yaml
from gameable._files.values import Value, parse_number

Schema = dict[str, Any]

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPE_NAMES = {
    "string": "text",
    "array": "a list",
    "object": "a mapping of keys to values",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "null": "null",
}
# To pass over one of these, misspelt or wrongly indented, would weaken a check without a word.
_OF_A_CHECK = frozenset({"probe", "compare", "each_row", "command", "remote_only"})
_OF_A_SUITE = frozenset({"seed", "guards", "mutations", "aspects", "tolerance", "harmless"})


def validate(root: Node, name: str, mistakes: Mistakes, *, closed: bool = False) -> Entry:
    """Checks against `schemas/NAME.schema.json`. Unless `closed`, a harmless unknown key is only a warning."""
    schema, validator = _load(name)
    reader = _Reader(schema, mistakes, closed, _OF_A_CHECK if name == "spec" else _OF_A_CHECK | _OF_A_SUITE)
    entry = Entry({}, root, 1) if root.value is None else reader.read(root, schema, root.line)
    for error in validator.iter_errors(_plain(entry)):
        reader.report(error, entry)
    return entry


def validate_yaml(text: str, name: str, mistakes: Mistakes) -> Entry:
    entry = validate(parse_yaml(text, mistakes.path, mistakes.problems), name, mistakes)
    check_embedded_sql(entry, text, mistakes)
    return entry


@cache
def _load(name: str) -> tuple[Schema, jsonschema_rs.Draft7Validator]:
    schema = json.loads((Path(__file__).parent.parent / "schemas" / f"{name}.schema.json").read_bytes())
    return schema, jsonschema_rs.Draft7Validator(schema)


def _plain(entry: Entry) -> Any:
    value = entry.value
    if isinstance(value, dict):
        return {key: _plain(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_plain(child) for child in value]
    # JSON has no infinity. The loaders refuse it with a better message.
    return 0.5 if isinstance(value, float) and not math.isfinite(value) else value


def _folded(word: str) -> str:
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def spelt(word: str, known: Any) -> str | None:
    """The known name that differs from `word` at most in case, or in `-` for `_`."""
    return word if word in known else next((name for name in known if _folded(name) == _folded(word)), None)


def _types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


class _Reader:
    def __init__(self, root: Schema, mistakes: Mistakes, closed: bool, decisive: frozenset[str]) -> None:
        self.root = root
        self.mistakes = mistakes
        self.closed = closed
        self.decisive = decisive

    def _resolve(self, schema: Schema) -> Schema:
        return self.root["definitions"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def read(self, node: Node, schema: Schema, line: int) -> Entry:
        """Descends only where the schema does, so free-form prose costs nothing."""
        schema = self._resolve(schema)
        if isinstance(node.value, dict):
            return self._mapping(node, node.value, schema, line) if "properties" in schema else Entry({}, node, line)
        if isinstance(node.value, list):
            items = node.value if "items" in schema else []
            return Entry([self.read(item, schema["items"], item.line) for item in items], node, line)
        return Entry(self._scalar(node.value, node.text, schema), node, line)

    def _scalar(self, value: Value, text: str, schema: Schema) -> Value:
        types = _types(schema)
        if choices := schema.get("enum") or schema.get("then", {}).get("enum"):
            return spelt(text, choices) or text
        if types == ["boolean"]:
            return _FLAGS.get(text.strip().lower(), value)
        if types == ["integer"]:
            return parse_number(text)
        return text if value is not None and "string" in types and "number" not in types else value

    def _mapping(self, node: Node, children: dict[str, Node], schema: Schema, line: int) -> Entry:
        known = schema["properties"]
        fields: dict[str, Entry] = {}
        unknown = []
        for key, child in children.items():
            name, key_line = spelt(key, known), node.keys[key].line
            if name is None:
                unknown.append(key)
            elif name in fields:
                self.mistakes.add(key_line, f"The key `{name}` is already on line {fields[name].line}.", "Keep one.")
            elif child.value is not None or name == "compare" or (name == "value" and child.text):
                # Any other key that is left empty counts as absent.
                fields[name] = self.read(child, known[name], key_line)
        absent = [name for name in known if name not in fields]
        misspelt = (self._unknown(key, children[key], node, schema, absent) for key in unknown)
        return Entry(fields, node, line, misspelt=tuple(filter(None, misspelt)))

    def _unknown(self, key: str, value: Node, parent: Node, schema: Schema, absent: list[str]) -> str | None:
        """Reports the key. Returns the one that it stands for, where that mistake stops the file."""
        line = parent.keys[key].line
        if parent.style == "{" and value.start == value.end:
            message = f"Inside braces a comma ends the value, so {shown(key)} is read as a key."
            self.mistakes.add(line, message, "Quote text that holds a comma, and write numbers without one.")
            return None
        meant = nearest(key, absent, 0.8)
        is_misplaced = spelt(key, self.decisive) is not None
        fatal = self.closed or is_misplaced or meant in self.decisive or meant in schema.get("required", ())
        if near := meant or (not is_misplaced and nearest(key, schema["properties"])):
            cure = f"Did you mean `{near}`?"
        else:
            cure = f"Move it to where it belongs, or remove it. The keys here are {', '.join(schema['properties'])}."
        self.mistakes.add(line, f"Unknown key {shown(key)}.", cure, warning=not fatal)
        return meant if fatal else None

    def report(self, error: jsonschema_rs.ValidationError, entry: Entry) -> None:
        schema, name = self.root, "The file"
        for step in error.instance_path:
            if isinstance(entry.value, list):
                entry, schema, name = entry.value[int(step)], schema["items"], f"This item of {name}"
            elif isinstance(entry.value, dict):
                entry, schema, name = entry.value[str(step)], schema["properties"][step], f"`{step}`"
            schema = self._resolve(schema)
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
            key = error.kind.property
            if key not in entry.misspelt:
                hint = _hint(self._resolve(schema["properties"][key]))
                self.mistakes.add(entry.line, f"{name} has no `{key}`.", f"Add it. {hint}")
        elif entry.valid:
            entry.valid = False
            message, cure = _worded(str(error.schema_path[-1]), entry, schema)
            self.mistakes.add(entry.line, f"{name} {message}.", cure)


def _hint(schema: Schema) -> str:
    return str(schema.get("description", ""))


def _worded(keyword: str, entry: Entry, schema: Schema) -> tuple[str, str]:
    text = entry.node.text
    found = "a mapping" if isinstance(entry.value, dict) else "a list" if isinstance(entry.value, list) else shown(text)
    if "enum" in schema:
        near = nearest(text, schema["enum"], 0.5)
        choices = f"Use one of {', '.join(schema['enum'])}."
        return f"cannot be {found}", f"Did you mean `{near}`? {choices}" if near else choices
    if keyword == "minItems" or found == "``":
        return "is empty", _hint(schema) or "Fill it in, or remove it."
    if keyword != "type":
        return f"cannot be {found}", _hint(schema)
    wanted = " or ".join(_TYPE_NAMES[name] for name in _types(schema))
    quote = "string" in _types(schema) and isinstance(entry.value, dict | list)
    return f"must be {wanted}, not {found}", "If it is text, put it in quotes." if quote else _hint(schema)
