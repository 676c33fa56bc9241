"""What hangs on a table: its indexes and triggers as their text has them, and the views and triggers that name it.

SQLite's own ALTER TABLE checks every view and trigger of the database, and fails if any is, or would be, broken.
So each answer of `Dependants` errs towards "it might fail".
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from hypothesis_ddl.dialects.sqlite.scripts import read, tokenize
from hypothesis_ddl.dialects.sqlite.syntax import fold, identifier
from hypothesis_ddl.dialects.sqlite.tables import (
    CACHED_STATEMENTS,
    ROWID_SPELLINGS,
    Heading,
    Spellings,
    key_part,
    named_columns,
    read_heading,
)
from hypothesis_ddl.schema.changes import IndexPart
from hypothesis_ddl.schema.model import Schema
from hypothesis_ddl.sql import END, Cursor, Span, Token, TokenKind, Unreadable, splice

_BUILT_IN = ("SQLITE_", "PRAGMA_", "JSON_EACH", "JSON_TREE")
_BEFORE_OPERAND = frozenset({"select", "distinct", "where", "on", "by", "and", "or", "not", "when", "then", "set"})
_ENDS_FROM = frozenset({"where", "group", "having", "window", "order", "limit", "select", "values", "set", ";"})


@dataclass(frozen=True, eq=False)
class IndexLayout:
    sql: str
    heading: Heading
    table: Token
    terms: list[Cursor]
    where: Cursor
    parts: dict[IndexPart, Span]
    """The text that goes with each part that it can lose."""

    def columns(self, columns: Spellings) -> tuple[str, ...]:
        """The columns that its terms name."""
        found: list[str] = []
        for term in self.terms:
            column = key_part(term.tokens, columns).column
            found += named_columns(term.tokens, columns) if column is None else [column]
        return tuple(dict.fromkeys(found))


@lru_cache(CACHED_STATEMENTS)
def index_layout(sql: str) -> IndexLayout:
    cursor = read(sql)
    heading = read_heading(cursor)
    cursor.expect("on")
    table, terms = cursor.next(), cursor.group().items()
    if not terms:
        raise Unreadable("it has no column")
    parts = {IndexPart.UNIQUE: heading.unique} if heading.unique else {}
    if terms[1:]:
        parts[IndexPart.LAST_TERM] = Span(terms[-2].span.end, terms[-1].span.end)
    if cursor:
        # From the closing parenthesis on, so that no comment is left at the end.
        parts[IndexPart.WHERE] = Span(cursor.peek(-1).end, len(sql))
        cursor.expect("where")
    return IndexLayout(sql, heading, table, terms, cursor.rest(), parts)


def weakened(sql: str, parts: Collection[IndexPart]) -> str:
    """The index's own text, without these parts."""
    return splice(sql, [(index_layout(sql).parts[part], "") for part in parts])


def emptied(sql: str) -> str:
    """The trigger's own text, with a body that does nothing."""
    cursor = read(sql)
    cursor.until("on")
    cursor.until("begin", least=2)
    return sql[: cursor.next().end] + " SELECT 1; END"


@dataclass(frozen=True)
class Uses:
    """What one statement names, folded."""

    names: frozenset[str]
    sources: frozenset[str]
    """The tables and views that it reads."""
    row_columns: frozenset[str]
    """The columns that follow NEW and OLD."""
    operands: frozenset[str]
    """The bare names that may be columns."""
    aliases: frozenset[str]
    star: bool
    indirect: bool
    """It may reach a column in a way that a rename does not follow: a subquery in FROM, a CTE, a join by name."""


@lru_cache(CACHED_STATEMENTS)
def uses(sql: str) -> Uses:
    tokens = list(tokenize(sql))
    triples = list(zip([END, *tokens], tokens, [*tokens[1:], END], strict=False))
    own = {fold(after.value) for a, b, after in triples if b.key in ("with", "recursive") or a.key + b.key == "),"}
    sources = set(_sources(tokens))
    return Uses(
        frozenset(fold(token.value) for token in tokens if token.is_name),
        frozenset(sources - {"("} - (own if any(token.key == "with" for token in tokens) else set())),
        frozenset(fold(after.value) for row, dot, after in triples if dot.key == "." and row.key in ("new", "old")),
        frozenset(fold(token.value) for a, token, after in triples if _is_operand(a, token, after)),
        frozenset(fold(token.value) for a, token, _ in triples if a.key == "as"),
        any(star.key == "*" and a.key in ("select", "distinct", "all", ",", ".") for a, star, _ in triples),
        "(" in sources or any(token.key in ("with", "using", "natural") for token in tokens),
    )


def _is_operand(before: Token, token: Token, after: Token) -> bool:
    is_name = token.kind is TokenKind.WORD and identifier(token.value) == token.value and after.key not in ("(", ".")
    return is_name and (before.key in _BEFORE_OPERAND or (before.kind is TokenKind.SYMBOL and before.key != ")"))


def _sources(tokens: Sequence[Token]) -> Iterator[str]:
    """Each name in a FROM, and `(` for each subquery there."""
    in_from = [False]
    padded = [END, *tokens, END, END, END]
    for at, token in enumerate(tokens, 1):
        word = "" if padded[at - 1].key in ("distinct", ".") and token.key != "(" else token.key
        if word == "(":
            in_from.append(False)
        elif word == ")":
            in_from = in_from[:-1] or [False]
        elif word in _ENDS_FROM:
            in_from[-1] = False
        elif word in ("from", "join") or (word == "," and in_from[-1]):
            in_from[-1] = True
            name = at + 3 if padded[at + 2].key == "." else at + 1
            yield fold(padded[name].value)


class Dependants:
    """The views and triggers of a schema, by the names that they use."""

    def __init__(self, schema: Schema) -> None:
        self._views = {fold(view.name) for view in schema.views}
        self._naming: dict[str, list[tuple[str | None, Uses]]] = defaultdict(list)
        for view, sql in (*((v.name, v.sql) for v in schema.views), *((None, t.sql) for t in schema.triggers)):
            found = uses(sql)
            for name in found.names:
                self._naming[name].append((view and fold(view), found))
        self.taken = frozenset(fold(each.name) for each in schema.objects)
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
        """Whether SQLite is sure to carry the column's new name into all of them."""
        return not any(
            fold(to) in found.names or (fold(column) in found.names and (through_view or found.indirect))
            for found, through_view in self._reaching(table)
        )


@lru_cache(8)
def dependants(schema: Schema) -> Dependants:
    return Dependants(schema)
