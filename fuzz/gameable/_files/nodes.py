"""YAML as a tree that remembers where everything was written.

Scalars follow YAML 1.2, and the tree is built straight from the parser's events: PyYAML's own loaders read `no` as
false and `012` as 10, say nothing of two equal keys, and recurse without limit.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gameable._files.text import MEGABYTE, pasting_advice
from gameable._files.values import Value, parse_number
from gameable._model.errors import InputError, Location, Problem

MAX_BYTES = 16 * MEGABYTE
MAX_DEPTH = 100
MAX_NODES = 500_000
"""The most values in a file, with aliases expanded. Every 100 characters of text count as one more."""

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_ENDS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_CORE_TAG = "tag:yaml.org,2002:"
_CONSTANTS: dict[str, Value] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_RADIX = re.compile(r"0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}")
_QUOTE_IT = "Put the value in quotes, or in a block that starts with `|`."


@dataclass(slots=True, eq=False)
class Node:
    """A scalar, a list or a mapping. `start` and `end` are offsets into the text."""

    value: Value | list[Node] | dict[str, Node]
    line: int
    text: str = ""
    """A scalar's text, before it was given a type."""
    style: str = ""
    """A scalar's quote or block sign, `[` or `{` for a flow collection, `*` for an alias; else empty."""
    start: int = 0
    end: int = 0
    keys: dict[str, Node] = field(default_factory=dict)
    """A mapping's keys as nodes."""
    weight: int = 1
    """What it counts towards MAX_NODES."""
    height: int = 0
    """How many levels of collections it holds."""


def parse_yaml(text: str, path: Path, problems: list[Problem] | None = None) -> Node:
    """Mistakes that leave the rest readable are added to `problems`; the others raise InputError.

    Without that list they are passed over, and the last of two equal keys counts, as it does for dbt.
    """
    builder = _Builder(path, problems)
    try:
        return builder.document(_Parser(text))
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_problem(error, text, path)) from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        where = Location(path, text.count("\n", 0, found.start()) + 1 if found else None)
        message = f"YAML does not allow the control character {found[0] if found else ''!r}."
        raise InputError(Problem(message, "Remove it.", where)) from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, path: Path) -> Problem:
    lines = text.splitlines() or [""]
    # An unclosed quote or bracket is noticed long after the line that is wrong.
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    number = min(mark.line + 1, len(lines)) if mark else 1
    line = lines[number - 1]
    if re.match(r"[ -]*\t", line):
        advice = "Indent with spaces, not tabs."
    elif pasted := pasting_advice(lines[:number]):
        advice = pasted
    elif "nesting" in (error.problem or ""):
        # libyaml looks ahead within a line, and can meet its own limit before ours.
        advice = f"Flatten it to {MAX_DEPTH} levels at most."
    elif "escape" in (error.problem or ""):
        advice = "Use single quotes around text that holds a backslash."
    elif unclosed and "simple key" not in (error.context or ""):
        advice = "Close the quote or bracket that opens here, and quote text inside brackets."
    else:
        advice = "Check the indentation, and quote a value that holds `: ` or starts with punctuation."
    return Problem(f"Invalid YAML: {error.problem}.", advice, Location(path, number))


class _Builder:
    def __init__(self, path: Path, problems: list[Problem] | None) -> None:
        self.path = path
        self.problems = problems
        self.anchors: dict[str, Node] = {}
        self.weight = 0

    def document(self, parser: Any) -> Node:
        events = iter(parser.get_event, None)
        root = Node(None, 1)
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, events, 1)
                if root.value is None:
                    root = node
                elif node.value is not None:
                    raise self._stop(node.line, "A second YAML document starts here.", "Give it a file of its own.")
        return root

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> Node:
        mark, kind, before = event.start_mark, type(event), self.weight
        node = Node(None, mark.line + 1, start=mark.index, end=event.end_mark.index)
        if kind is yaml.AliasEvent:
            self._alias(node, event.anchor, depth)
            return node
        if event.tag and not event.tag.startswith(_CORE_TAG):
            self._note(node.line, f"YAML reads the leading {event.tag} as a tag, not as text.", _QUOTE_IT)
        if kind is yaml.ScalarEvent:
            node.text, node.style = event.value, event.style or ""
            if event.tag:
                node.style = (node.style or "'") if event.tag == _CORE_TAG + "str" else ""
            node.value = node.text if node.style else _typed(node.text)
        else:
            self._limit_depth(depth, node.line)
            self._collection(node, event, events, depth)
        self._weigh(1 + len(node.text) // 100, node.line)
        node.weight = self.weight - before
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _collection(self, node: Node, start: Any, events: Iterator[Any], depth: int) -> None:
        children = []
        while type(event := next(events)) not in _ENDS:
            children.append(self._node(event, events, depth + 1))
        node.height = 1 + max((child.height for child in children), default=0)
        is_list = type(start) is yaml.SequenceStartEvent
        if start.flow_style:
            node.style, node.end = "[" if is_list else "{", event.end_mark.index
        else:
            node.end = children[-1].end
        node.value = children if is_list else self._mapping(node, children)

    def _mapping(self, node: Node, children: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if isinstance(key.value, list | dict):
                self._note(key.line, "A list or mapping stands where a key should.", _QUOTE_IT)
            elif key.text == "<<" and not key.style:
                merged += value.value if isinstance(value.value, list) else [value]
            elif key.text in own and self.problems is not None:
                first = node.keys[key.text].line
                self._note(key.line, f"The key `{key.text}` is already on line {first}.", "Keep one of the two.")
            else:
                own[key.text], node.keys[key.text] = value, key
        for source in merged:
            if isinstance(source.value, dict):
                own, node.keys = source.value | own, source.keys | node.keys
            else:
                self._note(source.line, "`<<` can only merge a mapping.", "Point it at one.")
        return own

    def _alias(self, node: Node, anchor: str, depth: int) -> None:
        # An anchor is known only once its node is complete, so no tree can contain itself.
        target = self.anchors.get(anchor)
        if target is None:
            raise self._stop(node.line, f"The alias *{anchor} has no complete anchor before it.", _QUOTE_IT)
        node.value, node.text, node.keys, node.style = target.value, target.text, target.keys, "*"
        node.height = target.height
        self._limit_depth(depth - 1 + node.height, node.line)
        self._weigh(target.weight, node.line)

    def _limit_depth(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise self._stop(line, f"This is nested more than {MAX_DEPTH} levels deep.", "Flatten it.")

    def _weigh(self, weight: int, line: int) -> None:
        self.weight += weight
        if self.weight > MAX_NODES:
            message = f"With its aliases expanded, this file holds more than {MAX_NODES:,} values."
            raise self._stop(line, message, "Make it smaller.")

    def _note(self, line: int, message: str, advice: str) -> None:
        if self.problems is not None:
            self.problems.append(Problem(message, advice, Location(self.path, line)))

    def _stop(self, line: int, message: str, advice: str) -> InputError:
        return InputError(Problem(message, advice, Location(self.path, line)))


def _typed(text: str) -> Value:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    return int(text, 0) if _RADIX.fullmatch(text) else parse_number(text)
