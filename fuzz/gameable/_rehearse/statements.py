"""One statement of a migration, and the ways of looking at it: its words, and sqlglot's trees of its parts."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gameable._model.errors import Location
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.sql import Cursor, TokenKind, splice

Path = tuple[str, ...]
"""A name, after those that qualify it."""

_ROW_VERBS = ("insert", "update", "delete", "merge", "replace", "with", "select", "truncate")
_BLOCK_OPENERS = ("begin", "then", "else", "loop")
_SESSION_VERBS = (
    *("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"),
    *("set", "reset", "pragma", "show", "deallocate", "discard"),
)


@dataclass(frozen=True, eq=False)
class Statement:
    sql: str
    dialect: str
    location: Location | None = None

    def cursor(self) -> Cursor:
        return self._cursor.rest()

    def at(self, *phrases: str) -> bool:
        return bool(self._cursor.at(*phrases))

    def has(self, *phrases: str) -> bool:
        """Whether any of the phrases is in it, or in the block of code that it runs."""
        return any(part.has(*phrases) for part in self.parts)

    @property
    def is_about_the_session(self) -> bool:
        return self.at(*_SESSION_VERBS)

    @property
    def public_text(self) -> str:
        """Its text for a report. What a program writes to rows may have been read from them, so that is left out."""
        cursor = self._cursor
        if self.location or not self.at(*_ROW_VERBS):
            return cursor.text
        values = (
            token for token in cursor.tokens if token.kind in (TokenKind.STRING, TokenKind.NUMBER, TokenKind.BLOB)
        )
        return splice(cursor.source[: cursor.span.end], [(token.span, "?") for token in values])[cursor.span.start :]

    @cached_property
    def _cursor(self) -> Cursor:
        return next(iter(dialect_named(self.dialect).statements(self.sql)), Cursor("", []))

    @cached_property
    def parts(self) -> list[Cursor]:
        """The statement, and for a block of code each statement in it."""
        return [self._cursor, *self._inner(self._cursor)] if self.at("do") else [self._cursor]

    def _inner(self, block: Cursor) -> Iterator[Cursor]:
        for body in block.strings():
            for inner in dialect_named(self.dialect).statements(body):
                while inner and not inner.at(*_ROW_VERBS, "alter", "create", "drop", "execute"):
                    inner.find(*_BLOCK_OPENERS)
                yield inner.rest() if inner else Cursor(inner.source, inner.tokens)
                if inner.at("execute"):
                    yield from self._inner(inner)

    @cached_property
    def names(self) -> frozenset[str]:
        """Every word and quoted name in it, in lower case."""
        tokens = (token for part in self.parts for token in part.tokens)
        return frozenset(token.value.lower() for token in tokens if token.kind in (TokenKind.WORD, TokenKind.QUOTED))

    @cached_property
    def words(self) -> set[str]:
        """Its words in lower case, also those in its strings, but none of a comment."""
        cursors = [self._cursor]
        if self.at("do"):
            dialect = dialect_named(self.dialect)
            cursors = [inner for body in self._cursor.strings() for inner in dialect.statements(body)]
        return words_in(" ".join(token.value for cursor in cursors for token in cursor.tokens))

    def names_it(self, name: str) -> bool:
        """Whether it has the name of an object, with or without that object's schema."""
        return name.lower() in self.names or own_name(name).lower() in self.names

    @cached_property
    def paths(self) -> list[Path]:
        """Every name in it with its qualifiers, in their order."""
        found = []
        for part in self.parts:
            cursor = part.rest()
            while cursor:
                if cursor.peek().kind not in (TokenKind.WORD, TokenKind.QUOTED):
                    cursor.next()
                    continue
                path = [cursor.name()]
                while cursor.at(".") and cursor.peek(1).is_name:
                    cursor.next()
                    path.append(cursor.name())
                found.append(tuple(path))
        return found

    @cached_property
    def literals(self) -> list[str | float]:
        found: list[str | float] = []
        for part in self.parts[1:] or self.parts:
            for token in part.tokens:
                if token.kind is TokenKind.STRING:
                    found.append(token.value)
                elif token.kind is TokenKind.NUMBER:
                    with suppress(ValueError):
                        found.append(float(token.value))
        return list(dict.fromkeys(found))

    @cached_property
    def trees(self) -> list[exp.Expr | None]:
        """A tree for each of its parts that reads or writes rows. None for one that sqlglot cannot read."""
        texts = []
        for part in self.parts:
            is_copy = part.at("create") and part.has("table") and part.has("as select", "as ( select", "as with")
            if part.at(*_ROW_VERBS) or (is_copy and not part.has("view", "trigger")):
                texts.append(part.text)
        return [read_tree(text, self.dialect) for text in texts]


def read_tree(sql: str, dialect: str) -> exp.Expr | None:
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        tree = sqlglot.parse_one(sql, read=dialect_named(dialect).sqlglot)
    except (SqlglotError, RecursionError):
        return None
    return None if isinstance(tree, exp.Command) else tree


def own_name(name: str) -> str:
    """A name of the schema model without its schema."""
    if name.endswith('"'):
        return name[:-1].rpartition('"')[2]
    return name.rpartition(".")[2]


def words_in(text: str) -> set[str]:
    """The words of some text in lower case, also those in its strings and comments."""
    return set(re.findall(r"\w+", text.lower()))


def names_any(words: set[str], names: Iterable[str]) -> bool:
    """Whether these words hold all those of one of the names, whatever its schema."""
    return any(words_in(own_name(name)) <= words for name in names)


def path_of(table: exp.Table) -> Path:
    return tuple(part.name for part in table.parts)


def best_match(path: Path, names: Iterable[str]) -> str | None:
    """The name of the schema model that some SQL means by `path`. The model leaves out the default schema."""
    last = path[-1].lower()
    alike = [name for name in names if last in (name.lower(), own_name(name).lower())]
    if len(path) > 1:
        qualified = [name for name in alike if name.lower() == f"{path[-2]}.{path[-1]}".lower()]
        alike = qualified or [name for name in alike if name.lower() == last]
    return min(alike, key=lambda name: (name != path[-1], len(name)), default=None)
