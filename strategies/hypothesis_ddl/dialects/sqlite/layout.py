"""Where each part of a CREATE TABLE stands in its text.

This follows SQLite's grammar on tokens. sqlglot's parser refuses or loses too much of it, and has no offsets.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from hypothesis_ddl.dialects.sqlite.affinity import plain_type
from hypothesis_ddl.dialects.sqlite.clauses import OPENS_COLUMN_CLAUSE, OPENS_TABLE_CLAUSE, Clause, ClauseReader, Extra
from hypothesis_ddl.dialects.sqlite.heading import read_heading
from hypothesis_ddl.dialects.sqlite.quoting import fold
from hypothesis_ddl.dialects.sqlite.tokens import (
    CACHED_STATEMENTS,
    Cursor,
    Span,
    Tokens,
    Unreadable,
    span,
    split,
    text,
    tokenize,
)
from hypothesis_ddl.schema.model import Constraint, ConstraintKind

ROWID_SPELLINGS = ("rowid", "_rowid_", "oid")


@dataclass(frozen=True, eq=False)
class Definition:
    """A column's part of the statement."""

    name: str
    span: Span
    type: str
    type_span: Span
    clauses: tuple[Clause, ...]

    def having(self, kind: Extra) -> list[Clause]:
        return [clause for clause in self.clauses if clause.kind is kind]

    def setting(self, kind: Extra) -> str | None:
        """Its DEFAULT or its COLLATE. Of several, the last counts."""
        return next((clause.value for clause in reversed(self.having(kind))), None)


@dataclass(frozen=True, eq=False)
class Layout:
    sql: str
    columns: dict[str, Definition]
    table_clauses: tuple[Clause, ...]
    commas: tuple[Span, ...]
    """Those between its columns and table constraints."""
    options: dict[str, Span] = field(default_factory=dict)
    """`STRICT` and `WITHOUT` (ROWID)."""
    option_commas: tuple[Span, ...] = ()

    @cached_property
    def clauses(self) -> tuple[Clause, ...]:
        return (*(clause for column in self.columns.values() for clause in column.clauses), *self.table_clauses)

    @cached_property
    def constraints(self) -> dict[Clause, Constraint]:
        return {clause: clause.constraint for clause in self.clauses if clause.constraint}

    @cached_property
    def primary_key(self) -> Clause | None:
        return next((clause for clause in self.clauses if clause.kind is ConstraintKind.PRIMARY_KEY), None)

    @cached_property
    def alias(self) -> str | None:
        """The column that is another name for the rowid."""
        key = self.primary_key
        if key is None or len(key.key) != 1 or key.descending or "WITHOUT" in self.options:
            return None
        return key.columns[0] if plain_type(self.columns[key.columns[0]].type) == "INTEGER" else None

    @cached_property
    def rowid(self) -> str | None:
        """A spelling of the rowid that no column hides."""
        taken = {fold(name) for name in self.columns}
        free = (spelling for spelling in ROWID_SPELLINGS if fold(spelling) not in taken)
        return None if "WITHOUT" in self.options else next(free, None)


@lru_cache(CACHED_STATEMENTS)
def table_layout(sql: str) -> Layout:
    cursor = Cursor(tokenize(sql))
    read_heading(cursor)
    if cursor.peek().word == "AS":
        raise Unreadable("its columns come from a query")
    body = cursor.group()
    parts = split(body)
    count = next((at for at, part in enumerate(parts) if part[0].word in OPENS_TABLE_CLAUSE), len(parts))
    spellings = {fold(part[0].name): part[0].name for part in parts[:count]}
    if not count or len(spellings) < count:
        raise Unreadable("it has no column, or two of one name")
    columns = [_definition(sql, ClauseReader(sql, part, spellings)) for part in parts[:count]]
    clauses = [clause for part in parts[count:] for clause in ClauseReader(sql, part, spellings).clauses(None)]
    tail = cursor.tokens[cursor.at :]
    options = split(tail)
    for option in options:
        if [token.word for token in option] not in (["STRICT"], ["WITHOUT", "ROWID"]):
            raise Cursor(option).unexpected("STRICT or WITHOUT ROWID")
    return Layout(
        sql,
        {column.name: column for column in columns},
        tuple(clauses),
        commas_between(body, parts),
        {option[0].word: span(option) for option in options},
        commas_between(tail, options),
    )


def commas_between(tokens: Tokens, parts: list[Tokens]) -> tuple[Span, ...]:
    inside = {token.start for part in parts for token in part if token.word == ","}
    return tuple(span([token]) for token in tokens if token.word == "," and token.start not in inside)


def _definition(sql: str, reader: ClauseReader) -> Definition:
    name = reader.name()
    while reader.peek().is_name and reader.peek().word not in OPENS_COLUMN_CLAUSE:
        if (reader.peek().word, reader.peek(1).word) == ("GENERATED", "ALWAYS"):
            break
        reader.take()
    if reader.peek().word == "(":
        reader.group()
    declared, after_name = reader.since(1), reader.tokens[0].end
    type_span = span(declared) if declared else Span(after_name, after_name)
    return Definition(name, span(reader.tokens), text(sql, declared), type_span, tuple(reader.clauses(name)))
