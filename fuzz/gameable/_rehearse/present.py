"""Looks at today's rows, so that made-up ones resemble them and collide with none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gameable._engines.stage import Session
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Family, Schema, Table
from hypothesis_ddl.valid_rows.cases import Present

JSON_FORM = '{{"n":{}}}'
_FORMS = {
    r"-?\d+": "{}",
    r"-?\d+(\.\d+)?": "{}.5",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "00000000-0000-4000-8000-{:012}",
    r"[0-9a-f]{32}": "{:032}",
    r"\{.*\}": JSON_FORM,
    r"\[.*\]": "[{}]",
    r"\d{4}-\d\d-\d\d": "2001-02-03",
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*": "2001-02-03 04:05:06",
    r"[^@\s]+@[^@\s]+": "user{}@example.test",
    r"https?://\S+": "https://example.test/{}",
}
"""For each pattern that all of a column's values may follow, how to make up another."""
_SAMPLE = 200
_GAP = 1000


@dataclass
class Todays(Mapping[str, Present]):
    """What each table's rows are like. A table is looked at when it is first asked for."""

    schema: Schema
    session: Session
    enums: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    """By table and column, the values that the application allows."""

    def __post_init__(self) -> None:
        self._found: dict[str, Present] = {}
        self._free_text: set[tuple[str, str]] = set()

    def __getitem__(self, name: str) -> Present:
        table = self.schema.table(name)
        if table is None:
            raise KeyError(name)
        if name not in self._found:
            self._found[name] = self._look_at(table)
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return (table.name for table in self.schema.tables)

    def __len__(self) -> int:
        return len(self.schema.tables)

    def is_free_text(self, table: str, column: str) -> bool:
        """Whether the column's values are neither a few repeated ones nor all of one length."""
        return table in self and (table, column) in self._free_text

    def _look_at(self, table: Table) -> Present:
        dialect = dialect_named(self.schema.dialect)
        texts = [column for column in table.columns if column.is_text]
        listed = ", ".join(["1", *(column.ref for column in texts)])
        rows = self.session.rows(dialect.first_rows(f"SELECT {listed} FROM {table.ref}", _SAMPLE))
        forms = {}
        for at, column in enumerate(texts, 1):
            values = [str(row[at]) for row in rows if row[at] is not None]
            if form := _form_of(values):
                forms[column.name] = form
            if len(set(values)) * 2 > len(values) and len(set(map(len, values))) > 1:
                self._free_text.add((table.name, column.name))
        return Present(not rows, self._unused_from(table, is_empty=not rows), forms, self.enums.get(table.name, {}))

    def _unused_from(self, table: Table, *, is_empty: bool) -> dict[str, int]:
        """The gap leaves room for the ids that the migration's own rows take, from a sequence or by hand."""
        keyed = {name for key in table.unique_keys for name in key.columns}
        keyed |= {name for index in self.schema.indexes_on(table.name) if index.unique for name in index.columns}
        found = {}
        for column in table.columns:
            if column.name in keyed and column.family is Family.INTEGER:
                top = None if is_empty else self.session.rows(f"SELECT max({column.ref}) FROM {table.ref}")[0][0]
                found[column.name] = (top // _GAP + 2) * _GAP if isinstance(top, int) and top > 0 else _GAP
        return found


def _form_of(values: Sequence[str]) -> str:
    for pattern, form in _FORMS.items():
        if values and all(re.fullmatch(pattern, value, re.DOTALL) for value in values):
            return form
    return ""
