"""Which views and triggers lean on a table.

SQLite's own ALTER TABLE checks every view and trigger of the database, and fails if any is, or would be, broken.
Each answer here errs towards "it might fail".
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from hypothesis_ddl.dialects.sqlite.layout import ROWID_SPELLINGS
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier
from hypothesis_ddl.dialects.sqlite.tokens import CACHED_STATEMENTS, END, Kind, Token, Tokens, tokenize
from hypothesis_ddl.schema.model import Schema

_BUILT_IN = ("SQLITE_", "PRAGMA_", "JSON_EACH", "JSON_TREE")
_BEFORE_OPERAND = frozenset({"SELECT", "DISTINCT", "WHERE", "ON", "BY", "AND", "OR", "NOT", "WHEN", "THEN", "SET"})
_ENDS_FROM = frozenset({"WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "SELECT", "VALUES", "SET", ";"})


@dataclass(frozen=True)
class Uses:
    """What one statement names, folded."""

    names: frozenset[str]
    sources: frozenset[str]
    """The tables and views that it reads."""
    row_columns: frozenset[str]
    """Those after NEW and OLD."""
    operands: frozenset[str]
    """The bare names that may be columns."""
    aliases: frozenset[str]
    star: bool
    indirect: bool
    """It may reach a column in a way that a rename does not follow: a subquery in FROM, a CTE, a join by name."""


@lru_cache(CACHED_STATEMENTS)
def uses(sql: str) -> Uses:
    tokens = tokenize(sql)
    triples = list(zip([END, *tokens], tokens, [*tokens[1:], END], strict=False))
    own = {fold(after.name) for a, b, after in triples if b.word in ("WITH", "RECURSIVE") or a.word + b.word == "),"}
    sources = set(_sources(tokens))
    return Uses(
        frozenset(fold(token.name) for token in tokens if token.is_name),
        frozenset(sources - {"("} - (own if any(token.word == "WITH" for token in tokens) else set())),
        frozenset(fold(after.name) for row, dot, after in triples if dot.word == "." and row.word in ("NEW", "OLD")),
        frozenset(token.word for a, token, after in triples if _is_operand(a, token, after)),
        frozenset(fold(token.name) for a, token, _ in triples if a.word == "AS"),
        any(star.word == "*" and a.word in ("SELECT", "DISTINCT", "ALL", ",", ".") for a, star, _ in triples),
        "(" in sources or any(token.word in ("WITH", "USING", "NATURAL") for token in tokens),
    )


def _is_operand(before: Token, token: Token, after: Token) -> bool:
    is_name = token.kind is Kind.WORD and identifier(token.name) == token.name and after.word not in ("(", ".")
    return is_name and (before.word in _BEFORE_OPERAND or (before.kind is Kind.SYMBOL and before.word != ")"))


def _sources(tokens: Tokens) -> Iterator[str]:
    """Each name in a FROM, and `(` for each subquery there."""
    in_from = [False]
    padded = [END, *tokens, END, END, END]
    for at, token in enumerate(tokens, 1):
        word = "" if padded[at - 1].word in ("DISTINCT", ".") and token.word != "(" else token.word
        if word == "(":
            in_from.append(False)
        elif word == ")":
            in_from = in_from[:-1] or [False]
        elif word in _ENDS_FROM:
            in_from[-1] = False
        elif word in ("FROM", "JOIN") or (word == "," and in_from[-1]):
            in_from[-1] = True
            name = at + 3 if padded[at + 2].word == "." else at + 1
            yield fold(padded[name].name)


class Dependants:
    def __init__(self, schema: Schema) -> None:
        self._views = {fold(view.name) for view in schema.views}
        self._naming: dict[str, list[tuple[str | None, Uses]]] = defaultdict(list)
        for view, sql in (*((v.name, v.sql) for v in schema.views), *((None, t.sql) for t in schema.triggers)):
            found = uses(sql)
            for name in found.names:
                self._naming[name].append((view and fold(view), found))
        objects = (schema.tables, schema.views, schema.indexes, schema.triggers, schema.opaque)
        self.taken = frozenset(fold(each.name) for group in objects for each in group)
        self.sound = not schema.opaque and self._resolves(schema)
        """No view or trigger is seen to be broken already."""
        self.suspect = self._has_strange_name(schema)
        """One names what may be a lost column. That is reason enough for a rebuild, but not to refuse a rename."""

    def _has_strange_name(self, schema: Schema) -> bool:
        found = [*(uses(view.sql) for view in schema.views), *(uses(trigger.sql) for trigger in schema.triggers)]
        known = {fold(column.name) for table in schema.tables for column in table.columns}
        known.update(self.taken, map(fold, ROWID_SPELLINGS), *(each.aliases for each in found))
        return not all(each.operands <= known for each in found)

    def _resolves(self, schema: Schema) -> bool:
        wanted = {name for view in schema.views for name in uses(view.sql).sources}
        for trigger in schema.triggers:
            wanted |= uses(trigger.sql).sources | {fold(write.table) for write in trigger.writes}
            if table := schema.table(trigger.table):
                columns = {fold(name) for name in (*ROWID_SPELLINGS, *(column.name for column in table.columns))}
                if not uses(trigger.sql).row_columns <= columns:
                    return False
        return all(name in self.taken or name.startswith(_BUILT_IN) for name in wanted)

    def is_named(self, name: str) -> bool:
        return fold(name) in self._naming

    def _reaching(self, table: str) -> Iterator[tuple[Uses, bool]]:
        """Each view and trigger that leads to the table, and whether it does so through a view."""
        seen, queue = {fold(table)}, [fold(table)]
        for name in queue:
            for view, found in self._naming.get(name, ()):
                if view != name:
                    yield found, name in self._views
                if view is not None and view not in seen:
                    seen.add(view)
                    queue.append(view)

    def need(self, table: str, column: str) -> bool:
        """Whether one of them might break without this column."""
        return any(found.star or fold(column) in found.names for found, _ in self._reaching(table))

    def follow_rename(self, table: str, column: str, to: str) -> bool:
        return not any(
            fold(to) in found.names or (fold(column) in found.names and (through_view or found.indirect))
            for found, through_view in self._reaching(table)
        )


class _Same:
    """A schema as a cache key. Its own hash would visit every column."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def __hash__(self) -> int:
        return id(self.schema)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.schema is self.schema


@lru_cache(8)
def _dependants(key: _Same) -> Dependants:
    return Dependants(key.schema)


def dependants(schema: Schema) -> Dependants:
    return _dependants(_Same(schema))
