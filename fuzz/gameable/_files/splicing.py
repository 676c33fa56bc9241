"""Changes one list in a YAML text by its offsets, so that every other byte stays as the user wrote it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gameable._files.emitting import BlockList, Data, Layout, block_item, block_mapping, flow
from gameable._files.nodes import Node, parse_yaml
from gameable._files.validation import spelt
from gameable._model.errors import InputError, Location, Problem

Splice = tuple[int, int, str]

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
_DASH = re.compile(r"( *)(-(?: +|(?=\s)))")
_COMMA_AHEAD = re.compile(r"(?:\s|#[^\r\n]*+)*+,")


class ListEditor:
    """The list under `keys`, which may be empty or missing. A change is read back before its text is returned."""

    def __init__(self, text: str, path: Path, keys: Sequence[str | int]) -> None:
        ending = re.search(r"\r\n|\r|\n", text)
        self.newline = ending[0] if ending else "\n"
        self.text = text if not text or text.endswith(("\n", "\r")) else text + self.newline
        self.path = path
        self.root = self.parent = parse_yaml(self.text, path)
        self.steps: list[str | int] = []
        for step in keys[:-1]:
            if isinstance(step, int) and isinstance(self.parent.value, list):
                self.steps.append(step)
                self.parent = self.parent.value[step]
            else:
                self.steps.append(name := spelt(str(step), _children(self.parent)) or str(step))
                self.parent = _children(self.parent)[name]
        self.key = spelt(str(keys[-1]), _children(self.parent)) or str(keys[-1])
        self.node = _children(self.parent).get(self.key)
        self.items = self.node.value if self.node and isinstance(self.node.value, list) else []

    def append(self, items: Sequence[Data]) -> str:
        node, parent = self.node, self.parent
        if node and self.items:
            splices = self._extend_flow(self.items[-1], map(flow, items)) if node.style else self._extend_block(items)
        elif parent.style == "{":
            entry = f"{self.key}: {flow(list(items))}"
            if node:
                splices = [(parent.keys[self.key].start, node.end, entry)]
            elif parent.keys:
                splices = self._extend_flow(max(_children(parent).values(), key=lambda child: child.end), [entry])
            else:
                splices = [(parent.end - 1, parent.end - 1, entry)]
        else:
            splices = self._start_block(items)
        return self._checked(splices, [*map(_data, self.items), *items])

    def rewrite(self, changes: Mapping[int, Data], *, with_remark: bool = False) -> str:
        """Replaces items by position, or removes those given as None. Comments inside them are kept.

        `with_remark` takes the comment behind an item in braces as part of it: that stays behind it, or goes with it.
        """
        node = self.node
        assert node is not None
        change = self._change_flow if node.style else partial(self._change_block, with_remark=with_remark)
        splices = [splice for index, data in changes.items() for splice in change(self.items[index], data)]
        wanted = [changes.get(index, _data(item)) for index, item in enumerate(self.items)]
        wanted = [data for data in wanted if data is not None]
        if not wanted and not node.style:
            colon = self.text.index(":", self.parent.keys[self.key].end) + 1
            splices.append((colon, colon, " []"))
        return self._checked(splices, wanted)

    def remark_on(self, remarks: Mapping[int, str]) -> str:
        """Writes a comment, which must be one line, above the items at these positions."""
        assert self.node is not None
        splices = []
        for index, remark in remarks.items():
            item = self.items[index]
            start, column = (self._line_start(item.start), 0) if self.node.style else self._dash_line(item)
            splices.append((start, start, f"{' ' * column}# {remark}\n"))
        return self._checked(splices, [*map(_data, self.items)])

    def _extend_block(self, items: Sequence[Data]) -> list[Splice]:
        start, column, layout = self._dash(self.items[-1])
        is_spaced = len(self.items) > 1 and not self.text[self._line_start(start - len(self.newline)) : start].strip()
        at = self._place_after(self.items[-1].end, column)
        lines = "".join("\n" * is_spaced + block_item(item, column, layout) for item in items)
        return [(at, at, lines)]

    def _start_block(self, items: Sequence[Data]) -> list[Splice]:
        layout, key, node = self._layout, self.key, self.node
        own = [name.start for name in self.parent.keys.values() if name.start >= self.parent.start]
        column = self._column(max(own)) if own else 0
        if node is None:
            at = self._place_after(self.parent.end, column) if self.parent.end else len(self.text)
            return [(at, at, block_mapping({key: BlockList(items)}, column, layout))]
        lines = "".join(block_item(item, column + layout.offset, layout) for item in items)
        at = self._place_after(node.end, column)
        if node.start == node.end:
            return [(at, at, lines)]
        # The `[]` or `null` that stood for no items.
        comments = "".join(f"{' ' * column}{comment}\n" for comment in self._comments(node, node.start, node.end))
        return [(len(self.text[: node.start].rstrip(" ")), node.end, ""), (at, at, comments + lines)]

    def _extend_flow(self, last: Node, entries: Iterable[str]) -> list[Splice]:
        lead = self.text[self._line_start(last.start) : last.start]
        rest = re.compile(r"[ \t]*(,?)[ \t]*(?:#[^\r\n]*)?(?=[\r\n])").match(self.text, last.end)
        indent = lead[: len(lead) - len(lead.lstrip(" "))]
        if rest and (rest[1] or not _COMMA_AHEAD.match(self.text, last.end)) and "[" not in lead:
            lines = ",".join(f"\n{indent}{entry}" for entry in entries) + rest[1]
            return [(last.end, last.end, "" if rest[1] else ","), (rest.end(), rest.end(), lines)]
        gap = " " if lead.strip() else f"\n{indent}"
        return [(last.end, last.end, "".join(f",{gap}{entry}" for entry in entries))]

    def _change_block(self, item: Node, data: Data, with_remark: bool) -> list[Splice]:
        start, column, layout = self._dash(item)
        end = self._end_of_block(item.end, column)
        if with_remark and item.style == "{" and not self._comments(item, item.start, item.end):
            line_end = next(_LINE.finditer(self.text, item.end)).end()
            remark = self.text[item.end : line_end].rstrip("\r\n")
            return [(start, line_end, "" if data is None else f"{block_item(data, column, layout)[:-1]}{remark}\n")]
        comments = "".join(f"{' ' * column}{comment}\n" for comment in self._comments(item, start, end))
        return [(start, end, comments + ("" if data is None else block_item(data, column, layout)))]

    def _change_flow(self, item: Node, data: Data) -> list[Splice]:
        indent = " " * self._column(item.start)
        comments = "".join(f" {comment}\n{indent}" for comment in self._comments(item, item.start, item.end))
        if data is not None:
            return [(item.start, item.end, comments + flow(data))]
        start = self._line_start(item.start)
        line = re.compile(r" *, *(?:\r\n|\r|\n)").match(self.text, item.end)
        if line and not comments and not self.text[start : item.start].strip():
            return [(start, line.end(), "")]
        comma = _COMMA_AHEAD.match(self.text, item.end)
        return [(item.start, item.end, comments), *([(comma.end() - 1, comma.end(), "")] if comma else [])]

    @cached_property
    def _layout(self) -> Layout:
        """The file's indentation, as its first indented mapping and its first block list show it."""
        steps, offsets = [], []
        for mapping in _walk(self.root):
            if mapping.style:
                continue
            for key, child in _children(mapping).items():
                if not child.style and isinstance(child.value, dict | list):
                    outer = self._column(mapping.keys[key].start)
                    if isinstance(child.value, list):
                        offsets.append(self._dash_line(child.value[0])[1] - outer)
                    elif child.keys:
                        steps.append(self._column(max(name.start for name in child.keys.values())) - outer)
        step = next((width for width in (*steps, *offsets) if width > 1), 2)
        return Layout(step, max(offsets[0], 0) if offsets else step)

    def _dash_line(self, item: Node) -> tuple[int, int]:
        """Where the line with the item's dash starts, and the dash's column."""
        start = self._line_start(item.start)
        while not (dash := _DASH.match(self.text, start)) and start:
            start = self._line_start(start - 1)
        return start, len(dash[1]) if dash else 0

    def _dash(self, item: Node) -> tuple[int, int, Layout]:
        start, column = self._dash_line(item)
        dash = self.text[start + column : item.start]
        return start, column, replace(self._layout, dash=dash) if re.fullmatch("- +", dash) else self._layout

    def _place_after(self, end: int, column: int) -> int:
        """Where to insert after a block. If only comments follow it, that is the end of the file."""
        at = self._end_of_block(end, column)
        only_comments = all(line.strip()[:1] in ("", "#") for line in _LINE.findall(self.text, at))
        return len(self.text) if only_comments else at

    def _end_of_block(self, end: int, column: int) -> int:
        """The start of the line after `end` and after the comments indented under it, which a `|` block would take."""
        at = end if self._column(end) == 0 else next(_LINE.finditer(self.text, end)).end()
        for line in _LINE.finditer(self.text, at):
            content = line[0].lstrip()
            if content and (content[0] != "#" or len(line[0]) - len(content) <= column):
                break
            if content:
                at = line.end()
        return at

    def _comments(self, node: Node, start: int, end: int) -> list[str]:
        """The comments between `start` and `end`. A `#` counts only outside the node's scalars."""
        between = []
        for scalar in sorted(_walk(node), key=lambda part: part.start):
            if not isinstance(scalar.value, list | dict) and start <= scalar.start < end:
                header = _LINE.match(self.text, scalar.start) if scalar.style in ("|", ">") else None
                between.append(self.text[start : header.end() if header else scalar.start])
                start = scalar.end
        return re.findall(r"#[^\r\n]*", "\n".join([*between, self.text[start:end]]))

    def _line_start(self, offset: int) -> int:
        start = self.text.rfind("\n", 0, offset) + 1
        return max(start, self.text.rfind("\r", start, offset) + 1)

    def _column(self, offset: int) -> int:
        return offset - self._line_start(offset)

    def _checked(self, splices: list[Splice], items: list[Data]) -> str:
        """The new text, once it is seen to hold exactly `items` in the list and the old values everywhere else."""
        parts, done = [], 0
        for start, end, new in sorted(splices, key=lambda splice: splice[0]):
            parts += [self.text[done:start], new.replace("\n", self.newline)]
            done = end
        text = "".join(parts) + self.text[done:]
        wanted = holder = _data(self.root) or {}
        for key in self.steps:
            holder = holder[key]
        holder[self.key] = items
        try:
            found = _data(parse_yaml(text, self.path))
        except InputError:
            found = None
        # As JSON, 1 differs from true and from 1.0.
        if json.dumps(found, sort_keys=True) != json.dumps(wanted, sort_keys=True):
            message = f"Cannot edit `{self.key}` without changing something else in this file."
            advice = "Write it out as a plain list, without anchors or aliases, and run the command again."
            raise InputError(Problem(message, advice, Location(self.path, (self.node or self.parent).line)))
        return text


def _children(node: Node) -> dict[str, Node]:
    return node.value if isinstance(node.value, dict) else {}


def _walk(node: Node) -> Iterator[Node]:
    """The node and all that is written inside it, keys too."""
    yield node
    if node.style != "*":
        for child in node.value if isinstance(node.value, list) else [*node.keys.values(), *_children(node).values()]:
            yield from _walk(child)


def _data(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _data(child) for key, child in node.value.items()}
    return [_data(child) for child in node.value] if isinstance(node.value, list) else node.value


def replace_text(text: str, path: Path, key: str, old: str, new: str) -> str:
    """The text with the first `key` whose value is `old` changed to `new`, in the same layout where possible."""
    root = parse_yaml(text, path)
    values = (child for node in _walk(root) for name, child in _children(node).items() if spelt(name, [key]))
    node = next((child for child in values if child.value == old), None)
    if node is None:
        raise InputError(
            Problem(f"The `{key}` to mend is no longer in this file.", "Run the command again.", Location(path))
        )
    written = text[node.start : node.end]
    node.value = new
    in_place = _changed_in_place(written, old, new)
    for form in (in_place, flow(new) + written[len(written.rstrip()) :]):
        changed = text[: node.start] + form + text[node.end :]
        with suppress(InputError):
            if _data(parse_yaml(changed, path)) == _data(root):
                return changed
    advice = "Write it out without anchors or aliases, and run the command again."
    raise InputError(
        Problem(f"Cannot edit this `{key}` without changing something else.", advice, Location(path, node.line))
    )


def _changed_in_place(written: str, old: str, new: str) -> str:
    """Make the changes from `old` to `new` in a scalar as it is written.

    YAML may have indented or folded it, so each change is placed by counting the characters other than white space.
    """
    marks = [at for at, character in enumerate(written) if not character.isspace()]
    start = "".join(written.split()).rfind("".join(old.split()))

    def place(offset: int) -> int:
        before = len("".join(old[:offset].split()))
        at_word = offset < len(old) and not old[offset].isspace()
        return marks[start + before] if at_word else marks[start + before - 1] + 1

    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if start >= 0 else []
    for _, begin, end, first, last in (change for change in reversed(changes) if change[0] != "equal"):
        written = written[: place(begin)] + new[first:last] + written[max(place(end), place(begin)) :]
    return written
