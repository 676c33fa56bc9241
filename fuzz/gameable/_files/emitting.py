"""Writes values as YAML that reads the same under 1.1 and 1.2, and gives back any text exactly."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gameable._files.values import Value
from gameable._model.results import Cure

if TYPE_CHECKING:
    from hypothesis_ddl.rules import Rule

Data = Value | list["Data"] | dict[str, "Data"]

_RESERVED = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_WIDTH = 120
_RULE_WIDTH = 160
"""A spec is easier to scan with one line for each rule, even if that is a long one."""


@dataclass(frozen=True)
class Layout:
    """A file's habits, for new text to follow."""

    step: int = 2
    """How far a mapping is indented under its key."""
    offset: int = 2
    """How far a list's dash is indented under its key."""
    dash: str = "- "


class FlowMapping(dict[str, Data]):
    """A mapping that stands in braces, on as few lines as it fits, with a comment after it."""

    def __init__(self, data: dict[str, Data], comment: str = "") -> None:
        super().__init__(data)
        self.comment = comment


class BlockList(list[Data]):
    """A list with a line for each item, however short."""


def flow(data: Data) -> str:
    """The data as YAML on one line, fit to stand inside brackets."""
    if isinstance(data, dict):
        return "{" + ", ".join(f"{_key(key)}: {flow(value)}" for key, value in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ", ".join(map(flow, data)) + "]"
    if isinstance(data, str):
        return data if _is_plain(data) and not re.search(r"[][{},:?]", data) else _quoted(data)
    if isinstance(data, float):
        # YAML 1.1 takes 1e+20 for text.
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(data))
    return "null" if data is None else str(data).lower()


def block_item(data: Data, column: int, layout: Layout) -> str:
    """A list's item, in whole lines, with its dash at `column`."""
    lead = " " * column + layout.dash
    if isinstance(data, FlowMapping):
        return _wrapped(data, lead)
    if not isinstance(data, dict) or not _needs_block(data):
        return f"{lead}{flow(data)}\n"
    return lead + block_mapping(data, len(lead), layout)[len(lead) :]


def _wrapped(data: FlowMapping, lead: str) -> str:
    """The mapping in braces after `lead`. Lines break before a key, and inside a list only if it fits on none."""
    lines, indent = [lead + "{"], " " * (len(lead) + 1)
    for at, (key, value) in enumerate(data.items()):
        entry = f"{_key(key)}: {flow(value)}" + ("}" if at == len(data) - 1 else ",")
        pieces = [entry]
        if isinstance(value, list) and len(indent + entry) > _RULE_WIDTH:
            pieces = [f"{flow(item)}," for item in value]
            pieces[0] = f"{_key(key)}: [{pieces[0]}"
            pieces[-1] = f"{pieces[-1].removesuffix(',')}]{entry[-1]}"
        for place, piece in enumerate(pieces):
            if at and len(lines[-1]) + 1 + len(entry if place == 0 else piece) > _RULE_WIDTH:
                lines.append(indent + "  " * bool(place) + piece)
            else:
                lines[-1] += " " * bool(at) + piece
    return "\n".join(lines) + (f"  # {data.comment}" if data.comment else "") + "\n"


def block_mapping(data: dict[str, Data], column: int, layout: Layout) -> str:
    """A mapping in whole lines, with its keys at `column`."""
    return "".join(f"{' ' * column}{key}:{_value(value, column, layout)}" for key, value in data.items())


def _key(key: str) -> str:
    """A key inside braces. It may be a user's column, such as `on` or `order date`."""
    return key if re.fullmatch(r"_\w*", key) else flow(key)


def _needs_block(data: Data) -> bool:
    """An assertion and a list of names read best on one line; a probe and a mutation do not."""
    if isinstance(data, list):
        return isinstance(data, BlockList) or any(map(_needs_block, data))
    return isinstance(data, dict) and "op" not in data


def _value(data: Data, column: int, layout: Layout) -> str:
    if isinstance(data, str):
        return f" {_text(data, column, layout)}\n"
    if isinstance(data, dict) and _needs_block(data) and not isinstance(data, FlowMapping):
        return "\n" + block_mapping(data, column + layout.step, layout)
    if isinstance(data, list) and (_needs_block(data) or column + len(flow(data)) > _WIDTH - 10):
        return "\n" + "".join(block_item(item, column + layout.offset, layout) for item in data)
    return f" {flow(data)}\n"


def _text(text: str, column: int, layout: Layout) -> str:
    if _is_plain(text):
        return text
    body = text.removesuffix("\n")
    # A block that keeps blank lines at its end would also take in those that follow it in the file.
    if "\n" not in text or not body.rpartition("\n")[2].strip() or not re.sub("[\n\t]", "", body).isprintable():
        return _quoted(text)
    step = min(layout.step, 9)
    header = "|" + (str(step) if text[0].isspace() else "") + ("-" if body == text else "")
    return "\n".join([header, *(line and " " * (column + step) + line for line in body.split("\n"))])


def _is_plain(text: str) -> bool:
    """Whether the text reads back as itself without quotes."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?%|[0-9]+[dhms]", text):
        return True
    is_word = text[:1].isalpha() and text.isprintable() and text.lower() not in _RESERVED
    return is_word and not re.search(r": | #|[: ]$", text)


def _quoted(text: str) -> str:
    if text.isprintable() and re.search(r'["\\]', text):
        return "'" + text.replace("'", "''") + "'"
    return '"' + "".join(_ESCAPES.get(char, char if char.isprintable() else ascii(char)[1:-1]) for char in text) + '"'


def rule_entry(cure: Cure) -> FlowMapping:
    """A cure's rule as an item of `probe`, with its evidence as the comment."""
    assert cure.probe.rule is not None
    return FlowMapping(rule_keys(cure.probe.rule), cure.evidence)


def rule_keys(rule: Rule) -> dict[str, Data]:
    return {key: [*value] if isinstance(value, list) else value for key, value in rule.to_keys().items()}
