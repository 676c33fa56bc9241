"""Runs a query on many fixtures at once.

An engine spends its time on planning, not on a few rows. So all fixtures go into one table for each input, and the
query runs as a lateral subquery, once for each. Two hundred fixtures then cost about twice as much as one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from gameable._dbt.unit_tests.drawing import Fixture, Row
from gameable._dbt.unit_tests.subject import Column, Input, Subject
from gameable._dbt.unit_tests.values import Kind
from gameable._engines.base import Rejected, Trouble
from gameable._engines.scratchpad import SCHEMA

Texts = tuple[str | None, ...]
"""The values of a row, as the engine prints them."""
Answer = tuple[str, ...] | None
"""A query's rows on one fixture, sorted, each as a line. None where it failed."""

_BETWEEN, _NULL = "\x1f", "\x1e"


@dataclass(frozen=True)
class Output:
    """A query's rows on one fixture."""

    rows: Sequence[Texts]
    types: Sequence[str]
    """Without their sizes. There are none where there is no row."""


def split(line: str) -> Texts:
    return tuple(None if text == _NULL else text for text in line.split(_BETWEEN))


def as_text(value: str, kind: Kind) -> str:
    """SQL for the value's text, which is the same in every time zone."""
    if kind is Kind.INSTANT:
        return f"(CAST({value} AT TIME ZONE 'UTC' AS text) || '+00:00')"
    return f"CAST({value} AS text)"


class Runner:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._pad = subject, subject.pad
        self.failed: list[bool] = []
        """For each of the last answers, whether the query is known to fail on that very fixture."""
        self.had_trouble = False
        """The last answers stopped short, for lack of time or memory."""
        self.runs_many = self._runs_many()
        """Whether the engine takes the model as a lateral subquery. If not, each fixture costs a query."""

    def _runs_many(self) -> bool:
        self.load([])
        try:
            self._pad.rows(self._lateral(self._subject.sql, "''", 0, 1))
        except Rejected:
            return False
        return True

    def load(self, fixtures: Sequence[Fixture]) -> None:
        """Put these in place of the earlier fixtures."""
        script = []
        for at, input in enumerate(self._subject.inputs):
            members = [(number, row) for number, rows in enumerate(fixtures) for row in rows if row.input == at]
            script.append(f"DROP TABLE IF EXISTS {SCHEMA}.input_{at}")
            script.append(f"CREATE TABLE {SCHEMA}.input_{at} AS {self._table(input, members)}")
        if script:
            self._pad.execute(";\n".join(script))

    def on(self, sql: str, number: int) -> str:
        """A runnable query, on one of the loaded fixtures."""
        return self._subject.on(sql, self._inputs(f"= {number}"))

    def output(self, sql: str, number: int, columns: Sequence[Column]) -> Output:
        """Run the query on one fixture, without the lateral subquery. Raises Rejected."""
        names = [self._subject.quoted(each) for each in columns]
        texts = [as_text(name, each.type.kind) for name, each in zip(names, columns, strict=True)]
        types = [self._subject.dialect.type_of(name) for name in names]
        rows = self._pad.rows(f"SELECT {', '.join(texts + types)} FROM (\n{self.on(sql, number)}\n) AS actual")
        values = [tuple(None if cell is None else str(cell) for cell in row[: len(names)]) for row in rows]
        return Output(values, [str(cell) for cell in rows[0][len(names) :]] if rows else [])

    def answers(
        self, sql: str, columns: Sequence[Column], count: int, *, retries: int = 0, zone: str = ""
    ) -> list[Answer]:
        """The query's answer on each of the first fixtures.

        One fixture can make the whole query fail. It is then run on halves, `retries` times at most.
        """
        cells = []
        for column in columns:
            value = f"CAST({self._subject.quoted(column)} AS {column.type.sql})"
            cells.append(f"coalesce({as_text(value, column.type.kind)}, '{_NULL}')")
        line = _joined(cells)
        answers: list[Answer] = [None] * count
        self.failed, self.had_trouble = [False] * count, False
        spans = [(0, count)] if self.runs_many else [(number, number + 1) for number in range(count)]
        while spans:
            start, end = spans.pop()
            try:
                answers[start:end] = self._lines(sql, line, start, end, zone)
            except Rejected as rejected:
                if isinstance(rejected.failure, Trouble):
                    self.had_trouble = True
                    break
                if end - start == 1:
                    self.failed[start] = True
                elif retries > 0:
                    retries -= 1
                    spans += [((start + end) // 2, end), (start, (start + end) // 2)]
        return answers

    def passes(self, actual: Output, expected: Output, columns: Sequence[Column]) -> bool:
        """Whether dbt would pass the test. It casts the expected values to the types that the model now has."""
        if Counter(actual.rows) == Counter(expected.rows):
            return True
        if len(actual.rows) != len(expected.rows) or actual.types == expected.types:
            return False
        return Counter(self.cast(expected.rows, actual.types, columns) or ()) == Counter(actual.rows)

    def cast(self, rows: Sequence[Texts], types: Sequence[str], columns: Sequence[Column]) -> list[Texts] | None:
        """What dbt makes of expected rows for a model with these types. None where a value does not fit."""
        literal = self._subject.dialect.literal
        selects = []
        for row in rows:
            values = [f"CAST({literal(text)} AS {type})" for text, type in zip(row, types, strict=True)]
            texts = (as_text(value, each.type.kind) for value, each in zip(values, columns, strict=True))
            selects.append(f"SELECT {', '.join(texts)}")
        with suppress(Rejected):
            found = self._pad.rows(" UNION ALL ".join(selects)) if selects else []
            return [tuple(None if cell is None else str(cell) for cell in row) for row in found]
        return None

    def _lines(self, sql: str, line: str, start: int, end: int, zone: str) -> list[Answer]:
        if self.runs_many:
            query = self._lateral(sql, line, start, end)
        else:
            query = f"SELECT {start}, {line} FROM (\n{self.on(sql, start)}\n) AS actual"
        lines: dict[object, list[str]] = {number: [] for number in range(start, end)}
        for number, text in self._pad.rows(query, zone):
            lines[number].append(str(text))
        return [tuple(sorted(each)) for each in lines.values()]

    def _lateral(self, sql: str, line: str, start: int, end: int) -> str:
        # The range keeps the rows of other fixtures, on which the query may fail, away from it.
        own = f"= gameable_each.gameable_number AND gameable_fixture BETWEEN {start} AND {end - 1}"
        numbers = self._subject.dialect.series(start, end - 1, "gameable_each", "gameable_number")
        return (
            f"SELECT gameable_number, {line}"
            f" FROM {numbers},"
            f" LATERAL (\n{self._subject.on(sql, self._inputs(own))}\n) AS actual"
        )

    def _inputs(self, condition: str) -> list[str]:
        queries = []
        for at, input in enumerate(self._subject.inputs):
            names = ", ".join(map(self._subject.quoted, input.columns.values()))
            queries.append(f"SELECT {names} FROM {SCHEMA}.input_{at} WHERE gameable_fixture {condition}")
        return queries

    def _table(self, input: Input, members: Sequence[tuple[int, Row]]) -> str:
        """A query for the rows of all fixtures, in their order. A row that many of them share is spelled once."""
        if not members:
            return f"SELECT 0 AS gameable_fixture, * FROM ({self._subject.no_rows(input)}) AS empty"
        literal = self._subject.dialect.literal
        ids = {row: id for id, row in enumerate(dict.fromkeys(row for _, row in members))}
        filled = {name: at for at, name in enumerate(dict.fromkeys(name for row in ids for name, _ in row.cells))}
        values = []
        for row, id in ids.items():
            cells = dict(row.cells)
            values.append(f"({', '.join([str(id), *(literal(cells.get(name)) for name in filled)])})")
        selected = []
        for name, column in input.columns.items():
            value = f"c{filled[name]}" if name in filled else "NULL"
            selected.append(f"CAST({value} AS {column.type.sql}) AS {self._subject.quoted(column)}")
        pairs = [f"{number} {ids[row]}" for number, row in members]
        return (
            f"SELECT CAST(split_part(pair, ' ', 1) AS integer) AS gameable_fixture, {', '.join(selected)}"
            f" FROM {self._subject.dialect.numbered_items(pairs, 'members', 'pair', 'place')}"
            f" JOIN (VALUES {', '.join(values)}) AS made({', '.join(['id', *(f'c{at}' for at in filled.values())])})"
            " ON id = CAST(split_part(pair, ' ', 2) AS integer) ORDER BY place"
        )


def _joined(texts: Sequence[str]) -> str:
    """SQL for a line of these texts. PostgreSQL gives a function 100 arguments at most."""
    if len(texts) > 90:
        texts = [_joined(texts[:90]), _joined(texts[90:])]
    return f"concat_ws('{_BETWEEN}', {', '.join(texts)})" if texts else "''"
