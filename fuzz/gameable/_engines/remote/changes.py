"""Whether a mutant differs from the baseline, which is the copy's main file read without its WAL."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from gameable._engines.base import Query, Refusal, Rows
from gameable._engines.remote.database import HostDatabase
from gameable._engines.remote.program import Program, failure, sql, trusted, uri
from gameable._engines.remote.values import parse
from gameable._engines.sqlite.statements import quote, words
from gameable._model.errors import CouldNotVerify

_COLUMNS = """SELECT t.name, t.wr, c.name, c.pk FROM pragma_table_list t, pragma_table_info(t.name) c
WHERE t.schema = 'main' AND t.name IN (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage) ORDER BY 1"""
_ENTRIES = "SELECT type, name, tbl_name, sql FROM {}.sqlite_master"
_SCHEMA_DIFFERS = " OR ".join(
    f"EXISTS ({_ENTRIES.format(one)} EXCEPT {_ENTRIES.format(other)})"
    for one, other in (("main", "base"), ("base", "main"))
)
_STOP = "SELECT abs(-9223372036854775807 - 1) WHERE "
"""Overflows where its condition holds: an error is the only way for SQL to end the program early."""


@dataclass(frozen=True)
class Comparison:
    program: Program
    seconds: float

    def differs(self, script: str) -> bool:
        """Stops at the first difference, and starts with the tables that the script names."""
        base = uri(self.program.path, "immutable=1")  # Percent-encoded, so it holds no quote.
        attach = trusted(sql(f"ATTACH '{base}' AS base"))
        header = [sql(f"PRAGMA {db}.{name}") for name in ("user_version", "application_id") for db in ("main", "base")]
        if self._stops([*attach, *header, sql(_STOP + _SCHEMA_DIFFERS)]):
            return True
        named = set(words(script))
        tables = sorted(self._tables, key=lambda table: table[0].lower() not in named)
        return self._stops([*attach, *(sql(_STOP + differs) for _, differs in tables)])

    def _stops(self, steps: list[str]) -> bool:
        answer = self._own.read(steps, seconds=self.seconds, what="the comparison with the baseline")
        pairs, rest = parse(answer.parts[-1], wrapped=False)
        if answer.failed and not isinstance(reply := failure(rest), Refusal):
            raise CouldNotVerify(f"could not compare the mutant with the baseline: {reply.reason}")
        return answer.failed or pairs[::2] != pairs[1::2]

    @property
    def _own(self) -> Program:
        return replace(self.program, capped=False)

    @cached_property
    def _tables(self) -> list[tuple[str, str]]:
        """Each stored table with the condition that it differs. Asked only of a mutant with the baseline's schema."""
        reply = HostDatabase(self._own).query(Query(_COLUMNS))
        if not isinstance(reply, Rows):
            raise CouldNotVerify(f"could not compare the mutant with the baseline: {reply.reason}")
        return list(_conditions(reply))


def _conditions(columns: Rows) -> Iterator[tuple[str, str]]:
    for (name, without_rowid), group in groupby(columns.rows, key=lambda row: row[:2]):
        table, fields = quote(str(name)), [(quote(str(row[2])), row[3]) for row in group]
        keys = [field for field, key in fields if key] if without_rowid else ["_rowid_"]
        found = " AND ".join(f"a.{key} IS b.{key}" for key in keys)
        # By type and byte, since 1 = 1.0, and 'a' = 'A' under NOCASE.
        a, b = (", ".join(f"typeof({t}.{field}), +{t}.{field} COLLATE BINARY" for field, _ in fields) for t in "ab")
        yield (
            str(name),
            f"(SELECT count(*) FROM main.{table}) != (SELECT count(*) FROM base.{table}) OR EXISTS (SELECT 1 FROM"
            f" main.{table} a WHERE NOT EXISTS (SELECT 1 FROM base.{table} b WHERE {found} AND ({a}) IS ({b})))",
        )
