"""The table of what a determiner claims, misses and leaves unguarded, an aspect to a row."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from gameable._model.errors import count
from gameable._model.results import Cover, Verdict
from gameable._reports.safety import one_line
from gameable._reports.text.page import Page, Styled
from hypothesis_ddl.aspects import Aspect

_HEADINGS = ("aspect", "claims", "GAMEABLE", "nothing guards")
_COLOURS = (None, "green", "red", None)
_CLAIM_LINES = 6
_UNGUARDED_LINES = 2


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
            _cell([each for each in covers if each.claimed], room, qualify, _CLAIM_LINES),
            _cell([each for each in covers if each.verdict is Verdict.GAMEABLE], room, qualify, _CLAIM_LINES),
            _cell([each for each in covers if each.verdict is Verdict.UNGUARDED], room, qualify, _UNGUARDED_LINES),
        )
        if any(cells):
            rows += zip_longest([aspect.value], *(cell or ["-"] for cell in cells), fillvalue="")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        texts = [*(text.ljust(width) for text, width in zip(row[:-1], widths, strict=False)), row[-1]]
        spans = (
            Styled(text, dim=True) if row is _HEADINGS or text.strip() == "-" else Styled(text, colour)
            for text, colour in zip(texts, _COLOURS, strict=True)
        )
        page.line(*(span if span.text.strip() else span.text for span in spans), indent=2)
    page.gap()


def _cell(covers: Sequence[Cover], room: int, qualify: bool, height: int) -> list[str]:
    """The lines of one cell: every name, or else only their number, since part of a list would read as the whole."""
    lines = _named(covers, room, qualify)
    return lines if len(lines) <= height else _wrapped(_counted(covers), room)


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
        lines += _wrapped(names, room)
    return lines


def _counted(covers: Sequence[Cover]) -> str:
    def tables(names: set[str]) -> str:
        return min(names) if len(names) == 1 else count(len(names), "table")

    whole = {cover.table for cover in covers if not cover.column}
    parents = {cover.table for cover in covers if cover.column}
    if not parents:
        return tables(whole)
    columns = count(sum(bool(cover.column) for cover in covers), "column")
    if parents == whole:
        return f"{tables(whole)}, with {columns}"
    return (f"{tables(whole)}, and " if whole else "") + f"{columns} of {tables(parents)}"


def _wrapped(text: str, room: int) -> list[str]:
    return textwrap.wrap(one_line(text), room, subsequent_indent="  ", break_on_hyphens=False)
