"""CREATE INDEX: its parts, and the same index with some of them gone."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from hypothesis_ddl.dialects.sqlite.expressions import Spellings, key_part, named_columns
from hypothesis_ddl.dialects.sqlite.heading import Heading, read_heading
from hypothesis_ddl.dialects.sqlite.names import spellings
from hypothesis_ddl.dialects.sqlite.quoting import identifier
from hypothesis_ddl.dialects.sqlite.tokens import (
    CACHED_STATEMENTS,
    Cursor,
    Span,
    Tokens,
    Unreadable,
    span,
    splice,
    split,
    text,
    tokenize,
)
from hypothesis_ddl.schema.changes import IndexPart
from hypothesis_ddl.schema.model import Index, Table


@dataclass(frozen=True, eq=False)
class IndexLayout:
    sql: str
    heading: Heading
    table: str
    table_span: Span
    terms: list[Tokens]
    where: Tokens
    """With the word itself."""

    def has(self, part: IndexPart) -> bool:
        present = {
            IndexPart.UNIQUE: self.heading.unique,
            IndexPart.WHERE: self.where,
            IndexPart.LAST_TERM: self.terms[1:],
        }
        return bool(present[part])

    def columns(self, columns: Spellings) -> tuple[str, ...]:
        """Those that its terms name."""
        found: list[str] = []
        for term in self.terms:
            column = key_part(term, columns).column
            found += named_columns(term, columns) if column is None else [column]
        return tuple(dict.fromkeys(found))

    def names(self, column: str, table: Table) -> bool:
        """Whether a term or the WHERE names the column."""
        columns = spellings(each.name for each in table.columns)
        return column in self.columns(columns) or column in named_columns(self.where[1:], columns)


@lru_cache(CACHED_STATEMENTS)
def index_layout(sql: str) -> IndexLayout:
    cursor = Cursor(tokenize(sql))
    heading = read_heading(cursor)
    cursor.expect("ON")
    table_span, table, terms = span([cursor.peek()]), cursor.name(), split(cursor.group())
    if not terms:
        raise Unreadable("it has no column")
    if not cursor.done and cursor.peek().word != "WHERE":
        raise cursor.unexpected("WHERE")
    return IndexLayout(sql, heading, table, table_span, terms, cursor.tokens[cursor.at :])


def index_model(layout: IndexLayout, table: str, columns: Spellings) -> Index:
    name, sql = layout.heading.name, layout.sql
    terms = tuple(text(sql, term) for term in layout.terms)
    where = text(sql, layout.where[1:]) or None
    return Index(
        name, identifier(name), sql, table, terms, layout.columns(columns), layout.has(IndexPart.UNIQUE), where
    )


def weakened(sql: str, parts: Collection[IndexPart]) -> str:
    layout, cuts = index_layout(sql), []
    if IndexPart.UNIQUE in parts and layout.heading.unique:
        cuts.append(span([layout.heading.unique]))
    if IndexPart.LAST_TERM in parts:
        cuts.append(Span(layout.terms[-2][-1].end, layout.terms[-1][-1].end))
    if IndexPart.WHERE in parts:
        # From the closing parenthesis on, so that no comment is left at the end.
        closing = [token for token in tokenize(sql) if token.end <= layout.where[0].start][-1]
        cuts.append(Span(closing.end, len(sql)))
    return splice(sql, [(cut, "") for cut in cuts])
