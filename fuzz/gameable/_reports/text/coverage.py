"""The table of what a determiner claims, misses and leaves unguarded, an aspect to a row."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from gameable._model.results import Cover, Verdict
from gameable._reports import wording
from gameable._reports.safety import one_line
from gameable._reports.text.page import Page, Span
from hypothesis_ddl.aspects import Aspect

_HEADINGS = ("aspect", "claims", "GAMEABLE", "nothing guards")
_COLOURS = (None, "green", "red", None)
_CELL_LINES = 4


def write_coverage(page: Page, coverage: Sequence[Cover]) -> None:
    if not coverage:
        return
    # With one table, its name before the columns would only take their room.
    qualify = len({cover.table for cover in coverage}) > 1
    room = (page.width - 18) // 3
    rows: list[tuple[str, ...]] = [_HEADINGS]
    for aspect in Aspect:
        covers = [cover for cover in coverage if cover.aspect is aspect]
        cells = (
            [each for each in covers if each.claimed],
            [each for each in covers if each.verdict is Verdict.GAMEABLE],
            [each for each in covers if each.verdict is Verdict.UNGUARDED],
        )
        if any(cells):
            rows += zip_longest([aspect.value], *(_cell(cell, room, qualify) for cell in cells), fillvalue="")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        texts = [*(text.ljust(width) for text, width in zip(row[:-1], widths, strict=False)), row[-1]]
        spans = (
            Span(text, dim=True) if row is _HEADINGS or text.strip() == "-" else Span(text, colour)
            for text, colour in zip(texts, _COLOURS, strict=True)
        )
        page.line(*(span if span.text.strip() else span.text for span in spans), indent=2)
    page.gap()


def _cell(covers: Sequence[Cover], room: int, qualify: bool) -> list[str]:
    """As many names as fit, and what the rest are."""
    for shown in range(min(len(covers), room * _CELL_LINES), 0, -1):
        lines = _named(covers[:shown], room, qualify)
        if len(lines) <= _CELL_LINES:
            return lines + (textwrap.wrap(f"and {_counted(covers[shown:], 'more ')}", room) if covers[shown:] else [])
    return textwrap.wrap(_counted(covers), room) or ["-"]


def _named(covers: Sequence[Cover], room: int, qualify: bool) -> list[str]:
    tables: dict[str, list[str]] = {}
    for cover in covers:
        tables.setdefault(cover.table, []).append(cover.column)
    lines = []
    for table, columns in tables.items():
        names = ", ".join(filter(None, columns))
        if "" in columns:
            names = f"{table} and its {names}" if names else table
        elif qualify:
            names = f"{table}: {names}"
        lines += textwrap.wrap(one_line(names), room, subsequent_indent="  ", break_on_hyphens=False)
    return lines


def _counted(covers: Sequence[Cover], more: str = "") -> str:
    columns = sum(bool(cover.column) for cover in covers)
    counts = ((len(covers) - columns, "table"), (columns, "column"))
    return ", ".join(wording.count(number, more + noun) for number, noun in counts if number)
