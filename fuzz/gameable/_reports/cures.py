"""A cure as YAML to paste under a spec's `probe:`."""

from __future__ import annotations

import difflib
import json
import re

from gameable._files.emitting import Layout, block_item, rule_entry
from gameable._model.results import Cure, Rewrite
from gameable._model.specs import Compare
from gameable._reports.safety import inert, one_line, visible


def cure_yaml(cure: Cure) -> str:
    """The cure as YAML that reads back as the same probe, and holds nothing that a report would have to escape."""
    probe = cure.probe
    if cure.test:
        return inert(cure.test)
    if probe.rule:
        return inert(block_item(rule_entry(cure), 0, Layout())).rstrip("\n")
    compares = ", ".join(map(_compare, probe.compare))
    lines = [
        *([f"label: {_scalar(probe.label)}"] if probe.label else []),
        *_query(probe.query),
        "compare: " + ("no-rows" if probe.no_rows else compares if len(probe.compare) == 1 else f"[{compares}]"),
        *(["each_row: true"] if probe.each_row else []),
    ]
    return "- " + "\n  ".join(lines)


def rewrite_diff(rewrite: Rewrite) -> list[str]:
    """The lines of the query that change, each after `-` or `+`, with one line on either side."""
    lines = difflib.unified_diff(rewrite.before.splitlines(), rewrite.probe.query.splitlines(), lineterm="", n=1)
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in list(lines)[3:]]


def caveats(cure: Cure) -> list[str]:
    return [
        *(["Its rule is a guess from today's rows: check that it holds for tomorrow's."] if cure.guess else []),
        *(["It scans a whole table."] if cure.scans else []),
    ]


def _query(query: str) -> list[str]:
    if query and query == query.strip() == inert(visible(query)):
        return ["query: |-", *(f"  {line}" for line in query.split("\n"))]
    return [f"query: {_scalar(query)}"]


def _compare(compare: Compare) -> str:
    return f"{{op: {compare.op}, value: {_scalar(compare.value)}}}"


def _scalar(value: bool | float | str | None) -> str:
    """A value as YAML. JSON's spelling serves, once an exponent has a point before it."""
    return re.sub(r"^(-?\d+)e", r"\1.0e", inert(one_line(json.dumps(value, ensure_ascii=False))))
