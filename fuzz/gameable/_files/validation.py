"""Holds a file to its shipped JSON Schema, and words each failure for people.

A spelling with only one possible meaning (`GTE`, `each-row`, `yes` for a flag, `2024` for a label) is put into the
schema's own form first, so the schemas stay exact for editors while the loaders refuse nothing needlessly.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jsonschema_rs

from gameable._files.nodes import Node, parse_yaml
from gameable._files.text import ODD_SPACE
from gameable._files.values import QUOTED_OR_COMMENT, Value, parse_number, split_quantity, unfilled_variables
from gameable._model.errors import InputError, Location, Problem, nearest, shown
from gameable._model.specs import Op

T = TypeVar("T")


@dataclass(slots=True)
class CheckedNode:
    """A value in the schema's own spelling.

    One that the schema refused reads as absent, so a loader can go on and find the file's other problems.
    """

    value: Value | list[CheckedNode] | dict[str, CheckedNode]
    node: Node
    line: int
    """The line of its key, where it has one."""
    valid: bool = True
    misspelt: tuple[str, ...] = ()
    """Keys that are absent because of a typo that has been reported."""

    def has(self, key: str) -> bool:
        return key in self.misspelt or (isinstance(self.value, dict) and key in self.value)

    def get(self, key: str) -> CheckedNode | None:
        entry = self.value.get(key) if isinstance(self.value, dict) else None
        return entry if entry and entry.valid else None

    def text(self, key: str) -> str:
        entry = self.get(key)
        return entry.value if entry and isinstance(entry.value, str) else ""

    def flag(self, key: str) -> bool:
        entry = self.get(key)
        return entry is not None and entry.value is True

    def each(self, key: str) -> list[CheckedNode]:
        """The items of a list; a single value stands for a list of one."""
        entry = self.get(key)
        if entry is None:
            return []
        return [item for item in entry.value if item.valid] if isinstance(entry.value, list) else [entry]

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(item.value for item in self.each(key) if isinstance(item.value, str))


@dataclass
class ProblemList:
    """Collects one file's problems, so that they are all reported at once."""

    path: Path
    found: list[Problem] = field(default_factory=list)
    unread_keys: list[str] = field(default_factory=list)
    """Unknown keys under which there seem to be probes."""

    def at(self, entry: CheckedNode) -> Location:
        return Location(self.path, entry.line)

    def add(self, line: int, message: str, advice: str, *, warning: bool = False) -> None:
        self.found.append(Problem(message, advice, Location(self.path, line), warning))

    def attempt(self, entry: CheckedNode, parse: Callable[[], T]) -> T | None:
        """The result of `parse`. Its ValueError becomes a problem on the entry's line, and the result is then None."""
        try:
            return parse()
        except ValueError as error:
            self.add(entry.line, str(error), "")
            return None

    def settle(self) -> tuple[Problem, ...]:
        """The warnings in line order; raises if there is anything worse."""
        problems = sorted(dict.fromkeys(self.found), key=lambda p: (p.location and p.location.line) or 0)
        if not all(problem.warning for problem in problems):
            raise InputError(*problems)
        return tuple(problems)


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
_PROBE_KEYS = ("query", "sql", "command", "rule", "compare", "op")
_OF_A_SUITE = frozenset({"seed", "guards", "disclaims", "mutations", "aspects", "tolerance", "harmless"})


def validate(root: Node, name: str, problems: ProblemList, *, closed: bool = False) -> CheckedNode:
    """Checks against `schemas/NAME.schema.json`. Unless `closed`, a harmless unknown key is only a warning."""
    schema, validator = _load(name)
    reader = _Normalizer(schema, problems, closed, _OF_A_CHECK if name == "spec" else _OF_A_CHECK | _OF_A_SUITE)
    entry = CheckedNode({}, root, 1) if root.value is None else reader.read(root, schema, root.line)
    for error in validator.iter_errors(_plain(entry)):
        reader.report(error, entry)
    return entry


def validate_yaml(text: str, name: str, problems: ProblemList) -> CheckedNode:
    entry = validate(parse_yaml(text, problems.path, problems.found), name, problems)
    check_embedded_sql(entry, text, problems)
    return entry


@cache
def _load(name: str) -> tuple[Schema, jsonschema_rs.Draft7Validator]:
    schema = json.loads((Path(__file__).parent.parent / "schemas" / f"{name}.schema.json").read_bytes())
    return schema, jsonschema_rs.Draft7Validator(schema)


def _plain(entry: CheckedNode) -> Any:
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


class _Normalizer:
    def __init__(self, root: Schema, problems: ProblemList, closed: bool, decisive: frozenset[str]) -> None:
        self.root = root
        self.problems = problems
        self.closed = closed
        self.decisive = decisive

    def _resolve(self, schema: Schema) -> Schema:
        return self.root["definitions"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def read(self, node: Node, schema: Schema, line: int) -> CheckedNode:
        """The node in the schema's spelling. It descends only where the schema does, so free prose costs nothing."""
        schema = self._resolve(schema)
        if isinstance(node.value, dict) and (each := schema.get("additionalProperties")) and "properties" not in schema:
            children = {key: self.read(child, each, node.keys[key].line) for key, child in node.value.items()}
            return CheckedNode(children, node, line)
        if isinstance(node.value, dict):
            return (
                self._mapping(node, node.value, schema, line) if "properties" in schema else CheckedNode({}, node, line)
            )
        if isinstance(node.value, list):
            items = node.value if "items" in schema else []
            return CheckedNode([self.read(item, schema["items"], item.line) for item in items], node, line)
        return CheckedNode(self._scalar(node.value, node.text, schema), node, line)

    def _scalar(self, value: Value, text: str, schema: Schema) -> Value:
        types = _types(schema)
        if choices := schema.get("enum") or schema.get("then", {}).get("enum"):
            return spelt(text, choices) or text
        if types == ["boolean"]:
            return _FLAGS.get(text.strip().lower(), value)
        if types == ["integer"]:
            return parse_number(text)
        return text if value is not None and "string" in types and "number" not in types else value

    def _mapping(self, node: Node, children: dict[str, Node], schema: Schema, line: int) -> CheckedNode:
        known = schema["properties"]
        fields: dict[str, CheckedNode] = {}
        unknown = []
        for key, child in children.items():
            name, key_line = spelt(key, known), node.keys[key].line
            if name is None:
                unknown.append(key)
            elif name in fields:
                self.problems.add(key_line, f"The key `{name}` is already on line {fields[name].line}.", "Keep one.")
            elif child.value is not None or name == "compare" or (name == "value" and child.text):
                # Any other key that is left empty counts as absent.
                fields[name] = self.read(child, known[name], key_line)
        absent = [name for name in known if name not in fields]
        misspelt = (self._unknown(key, children[key], node, schema, absent) for key in unknown)
        return CheckedNode(fields, node, line, misspelt=tuple(filter(None, misspelt)))

    def _unknown(self, key: str, value: Node, parent: Node, schema: Schema, absent: list[str]) -> str | None:
        """Reports the key. Returns the one that it stands for, where that mistake stops the file."""
        line = parent.keys[key].line
        if parent.style == "{" and value.start == value.end:
            message = f"Inside braces a comma ends the value, so {shown(key)} is read as a key."
            self.problems.add(line, message, "Quote text that holds a comma, and write numbers without one.")
            return None
        meant = nearest(key, absent, 0.8)
        is_misplaced = spelt(key, self.decisive) is not None
        fatal = self.closed or is_misplaced or meant in self.decisive or meant in schema.get("required", ())
        if "probe" in self.root.get("definitions", ()) and not fatal and _holds_probe(value):
            self.problems.unread_keys.append(key)
            advice = "It seems to hold a probe, which is not run. Move that under `probe`, or make it a comment."
        elif near := meant or (not is_misplaced and nearest(key, schema["properties"])):
            advice = f"Did you mean `{near}`?"
        else:
            advice = f"Move it to where it belongs, or remove it. The keys here are {', '.join(schema['properties'])}."
        self.problems.add(line, f"Unknown key {shown(key)}.", advice, warning=not fatal)
        return meant if fatal else None

    def report(self, error: jsonschema_rs.ValidationError, entry: CheckedNode) -> None:
        schema, name = self.root, "The file"
        for step in error.instance_path:
            if isinstance(entry.value, list):
                entry, schema, name = entry.value[int(step)], schema["items"], f"This item of {name}"
            elif isinstance(entry.value, dict):
                entry, name = entry.value[str(step)], f"`{step}`"
                schema = schema["properties"][step] if "properties" in schema else schema["additionalProperties"]
            schema = self._resolve(schema)
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
            key = error.kind.property
            if key not in entry.misspelt:
                hint = _hint(self._resolve(schema["properties"][key]))
                self.problems.add(entry.line, f"{name} has no `{key}`.", f"Add it. {hint}")
        elif entry.valid:
            entry.valid = False
            message, cure = _worded(str(error.schema_path[-1]), entry, schema)
            self.problems.add(entry.line, f"{name} {message}.", cure)


def _holds_probe(node: Node) -> bool:
    if isinstance(node.value, dict):
        return any(spelt(key, _PROBE_KEYS) for key in node.value) or any(map(_holds_probe, node.value.values()))
    items = node.value if isinstance(node.value, list) else ()
    return any(item.text.startswith("SELECT ") or _holds_probe(item) for item in items)


def _hint(schema: Schema) -> str:
    return str(schema.get("description", ""))


def _worded(keyword: str, entry: CheckedNode, schema: Schema) -> tuple[str, str]:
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


UNFILLED_ADVICE = "Write the value, or SQL that works it out. If you mean that very text, split it: '{' || '{'."
_SQL_KEYS = ("query", "apply", "seed")
_HASH = re.compile(r"[ \t]+#(>|- )?")


def check_embedded_sql(entry: CheckedNode, text: str, problems: ProblemList, key: str = "") -> None:
    """Warn of SQL that YAML or a missing template engine has changed. `text` is the whole file's."""
    if isinstance(entry.value, dict):
        for name, child in entry.value.items():
            check_embedded_sql(child, text, problems, name)
    elif isinstance(entry.value, list):
        for child in entry.value:
            check_embedded_sql(child, text, problems, key)
    elif key in ("query", "value") and (names := unfilled_variables(entry.node.text)):
        message = f"Nothing fills in {', '.join(map(shown, names))}, so the database takes it as it stands."
        problems.add(entry.line, message, UNFILLED_ADVICE, warning=True)
    elif key in _SQL_KEYS:
        sql = entry.node.text
        if "--" in sql and entry.node.style != "|":
            _check_folding(entry.node, text, problems)
        if not entry.node.style and _is_cut(entry.node, text):
            message = "YAML reads the rest of this line, from ` #`, as a comment, so the SQL is cut short."
            problems.add(entry.line, message, "Write the SQL in a block that starts with `|`.", warning=True)
        check_spaces(sql, entry.line, problems)


def check_unit(op: Op, value: Value, line: int, problems: ProblemList) -> None:
    """Warn of an unquoted value such as `100 rows`, which is compared as text."""
    if op not in (Op.EQ, Op.CONTAINS, Op.MATCHES) and isinstance(value, str) and split_quantity(value):
        message = f"{shown(value)} is text, so any number is red against it."
        problems.add(line, message, "Write the number alone, or quote it if it is text.", warning=True)


def check_spaces(sql: str, line: int, problems: ProblemList) -> None:
    """Warn of a no-break space or the like outside the SQL's strings and comments."""
    if not sql.isascii() and (space := ODD_SPACE.search(QUOTED_OR_COMMENT.sub("", sql))):
        message = f"This SQL holds the special space U+{ord(space[0]):04X}, which databases read as part of a name."
        problems.add(line, message, "Retype its spaces.", warning=True)


def _is_cut(node: Node, text: str) -> bool:
    """Whether YAML took SQL for a comment: a `#` inside a string, or one of PostgreSQL's JSON operators."""
    sign = _HASH.match(text, node.end)
    return sign is not None and (bool(sign[1]) or "'" in QUOTED_OR_COMMENT.sub("", node.text))


def _check_folding(node: Node, text: str, problems: ProblemList) -> None:
    """Warn where YAML has joined lines, so that a SQL comment hides what stood below it, such as a WHERE."""
    comments = [found[1].rstrip() for found in QUOTED_OR_COMMENT.finditer(node.text) if found[1]]
    for number, line in enumerate(text[node.start : node.end].split("\n")[:-1], node.line):
        written = line[line.find("--") :].rstrip() + " "
        if "--" in line and any(comment.startswith(written) for comment in comments):
            message = "YAML joins these lines, so this SQL comment also hides the line below it."
            problems.add(number, message, "Write the SQL in a block that starts with `|`.", warning=True)
            return
