"""Cells and assertions, as people read them."""

from __future__ import annotations

from gameable._engines.base import Cell, Row
from gameable._model.specs import CommandProbe, Probe, QueryProbe

_LONGEST = 80


def show_row(row: Row) -> str:
    return ", ".join(map(show_cell, row))


def show_bad_row(probe: QueryProbe, row: Row) -> str:
    """A rule's row is a sentence."""
    return str(row[0]) if probe.rule else show_row(row)


def show_cell(cell: Cell) -> str:
    if cell is None:
        return "NULL"
    if isinstance(cell, bytes):
        return f"x'{_short(cell[:_LONGEST].hex())}'"
    if isinstance(cell, str):
        return "'" + _short(cell).replace("'", "''") + "'"
    return repr(cell)


def wanted(probe: Probe) -> str:
    if isinstance(probe, CommandProbe):
        return "exit 0"
    if probe.no_rows:
        return "no-rows"
    words = ", ".join(f"{compare.op} {show_cell(compare.value)}" for compare in probe.compare)
    return f"{words} in each row" if probe.each_row else words


def source(probe: Probe) -> str:
    return probe.command if isinstance(probe, CommandProbe) else probe.query


def label(probe: Probe) -> str:
    return probe.label or _short(" ".join(source(probe).split()))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
