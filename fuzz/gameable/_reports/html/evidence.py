"""What shows a finding: a slip's two steps, a fault in its model, or a migration's statement and its locks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from gameable._model.locks import Lock
from gameable._model.results import Result, StoryStep
from gameable._reports.html.tags import badge, code_block, table, tag
from gameable._reports.safety import place

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
_LOCK_HEADINGS = ("Lock", "Blocks", "Meanwhile", "Time", "Statement")


def evidence(result: Result) -> list[Element]:
    parts = []
    if result.statement:
        where = place(result.location)
        parts.append(tag("p", f"The statement at {where}:" if where else "The statement:"))
        parts.append(code_block(result.statement, "the statement"))
    if result.locks:
        parts.append(table(_LOCK_HEADINGS, tag("tbody", *map(_lock, result.locks)), class_="stacked"))
    if result.diff:
        parts.append(tag("p", f"The fault, at {place(result.location)}:" if result.location else "The fault:"))
        parts.append(diff_block(result.diff.splitlines()))
    if result.model_sql:
        parts.append(tag("details", tag("summary", f"{result.model} with the fault in it"), _marked_model(result)))
    if result.steps[1:]:
        parts.append(_steps(result.steps))
    elif result.apply:
        parts.append(code_block(result.apply.strip(), "the SQL"))
    if result.rows:
        parts.append(code_block("\n".join(result.rows), "the rows"))
    return parts


def diff_block(lines: Iterable[str]) -> Element:
    marked = (tag({"+": "ins", "-": "del"}.get(line[:1], "span"), f"{line}\n") for line in lines)
    return tag("pre", *marked, class_="diff")


def _steps(steps: Sequence[StoryStep]) -> Element:
    items = []
    for number, step in enumerate(steps, 1):
        sentence = tag("p", badge(step.status), f" {step.description}")
        items.append(tag("li", sentence, code_block(step.apply.strip(), f"the SQL of step {number}")))
    return tag("ol", *items, class_="steps")


def _marked_model(result: Result) -> Element:
    """The compiled SQL, with the lines marked that the diff of the model's own file adds."""
    added = [line[1:].strip() for line in result.diff.splitlines() if line.startswith("+")]
    # What Jinja stands for in the file is not known here.
    patterns = [".*".join(map(re.escape, _JINJA.split(line))) for line in added if _JINJA.sub("", line).strip()]
    block = code_block(result.model_sql, "the model")
    lines = []
    for line in result.model_sql.splitlines(keepends=True):
        is_changed = any(re.fullmatch(pattern, line.strip()) for pattern in patterns)
        lines.append(tag("mark", line) if is_changed else line)
    block[0] = tag("pre", *lines)
    return block


def _lock(lock: Lock) -> Element:
    work = "rewrites the table" if lock.rewrites else "scans the table" if lock.scans else "no pass over the rows"
    size = "" if lock.rows is None else f" at {lock.rows:,} rows"
    cells: list[Element | str] = [
        lock.blocks or "nothing",
        work,
        f"{lock.seconds:.2f} s{size}",
        tag("code", lock.statement),
    ]
    return tag(
        "tr",
        tag("th", f"{lock.mode} on {lock.table}", scope="row"),
        *(tag("td", cell, data_heading=heading) for heading, cell in zip(_LOCK_HEADINGS[1:], cells, strict=True)),
    )
