"""Table-valued functions written in Python.

apsw.ext has these too, but lets SQLite call one without an argument that comes from a joined table, so that
`FROM t, generate_series(1, t.n)` gives wrong rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apsw

from gameable._engines.base import Cell


@dataclass
class TableFunction:
    """A function with one result column, as both module and table of apsw's virtual table protocol."""

    column: str
    parameters: tuple[str, ...]
    values: Callable[..., Iterable[Cell]]

    def register(self, db: apsw.Connection, name: str) -> None:
        module: Any = self
        db.create_module(name, module, use_bestindex_object=True, eponymous_only=True, read_only=True)

    def Connect(self, db: apsw.Connection, *_: object) -> tuple[str, TableFunction]:
        db.vtab_config(apsw.SQLITE_VTAB_INNOCUOUS)
        return f"CREATE TABLE x({self.column}{''.join(f', {name} HIDDEN' for name in self.parameters)})", self

    def BestIndexObject(self, plan: apsw.IndexInfo) -> bool:
        wanted, given = set(), {}
        for i in range(plan.nConstraint):
            column = plan.get_aConstraint_iColumn(i)
            if column > 0 and plan.get_aConstraint_op(i) == apsw.SQLITE_INDEX_CONSTRAINT_EQ:
                wanted.add(self.parameters[column - 1])
                if plan.get_aConstraint_usable(i):
                    given[self.parameters[column - 1]] = i
        for position, i in enumerate(given.values(), 1):
            plan.set_aConstraintUsage_argvIndex(i, position)
            plan.set_aConstraintUsage_omit(i, True)
        plan.idxStr = " ".join(given)
        plan.estimatedCost = 1
        return wanted == given.keys()

    def Open(self) -> _Cursor:
        return _Cursor(self)

    def Disconnect(self) -> None:
        """It holds nothing to release."""


class _Cursor:
    def __init__(self, function: TableFunction) -> None:
        self._function = function

    def Filter(self, _: int, names: str | None, arguments: Sequence[Cell]) -> None:
        self._given = dict(zip((names or "").split(), arguments, strict=True))
        self._rows: Iterator[tuple[int, Cell]] = enumerate(self._function.values(**self._given), 1)
        self.Next()

    def Next(self) -> None:
        self._rowid, self._value = next(self._rows, (0, None))

    def Eof(self) -> bool:
        return not self._rowid

    def Column(self, column: int) -> Cell:
        return self._given.get(self._function.parameters[column - 1]) if column else self._value

    def Rowid(self) -> int:
        return self._rowid

    def Close(self) -> None:
        """It holds nothing to release."""


def _series(**given: Cell) -> range:
    if "start" not in given:
        raise ValueError('first argument to "generate_series()" missing or unusable')
    if None in given.values():
        return range(0)
    start, stop, step = map(_integer, (given["start"], given.get("stop", 0xFFFFFFFF), given.get("step", 1)))
    return range(start, stop + (-1 if step < 0 else 1), step or 1)


def _integer(cell: Cell) -> int:
    try:
        return cell if isinstance(cell, int) else int(float(cell or 0))
    except (ValueError, OverflowError):
        return 0


GENERATE_SERIES = TableFunction("value", ("start", "stop", "step"), _series)
