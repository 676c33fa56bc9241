"""From a script to the CREATE statements that stand at its end, as sqlite_master would hold them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hypothesis_ddl.dialects.sqlite.heading import KINDS, is_elsewhere, read_heading
from hypothesis_ddl.dialects.sqlite.indexes import index_layout
from hypothesis_ddl.dialects.sqlite.layout import table_layout
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier
from hypothesis_ddl.dialects.sqlite.tokens import Cursor, Kind, Span, Tokens, Unreadable, splice, text, tokenize


@dataclass(frozen=True)
class Statement:
    kind: str
    name: str
    sql: str
    virtual: bool
    owner: str | None
    """The folded table of an index or trigger."""
    mentions: frozenset[str]
    doubt: str | None = None
    """Why its text no longer describes it."""


def _key(kind: str, name: str) -> tuple[bool, str]:
    """Triggers have a namespace of their own; all else shares one."""
    return kind == "TRIGGER", fold(name)


def _statements(tokens: Tokens) -> Iterator[Tokens]:
    first = 0
    for at, token in enumerate(tokens):
        if token.word != ";":
            continue
        opening = [token.word for token in tokens[first : min(first + 3, at)]]
        in_trigger = opening[:1] == ["CREATE"] and "TRIGGER" in opening
        # No statement of a body begins with CREATE, so a trigger that lacks its END does not swallow the script.
        closed = [token.word for token in tokens[at - 2 : at]] == [";", "END"]
        if not in_trigger or closed or [token.word for token in tokens[at + 1 : at + 2]] == ["CREATE"]:
            yield tokens[first:at]
            first = at + 1
    yield tokens[first:]


class Script:
    def __init__(self) -> None:
        self.standing: dict[tuple[bool, str], Statement] = {}
        self.warnings: list[str] = []
        self._elsewhere: set[str] = set()

    def run(self, sql: str) -> None:
        for tokens in _statements(tokenize(sql)):
            try:
                self._follow(sql, Cursor(tokens))
            except Unreadable as why:
                self.warnings.append(f"cannot follow `{' '.join(text(sql, tokens)[:80].split())}`: {why}")

    def _follow(self, sql: str, cursor: Cursor) -> None:
        tokens = cursor.tokens
        broken = bool(tokens) and tokens[-1].kind is Kind.BROKEN
        if cursor.peek().word == "CREATE":
            self._create(sql, cursor, "a quote is never closed" if broken else None)
        elif broken:
            raise Unreadable("a quote is never closed, so nothing after it was read")
        elif cursor.accept("DROP"):
            self._drop(cursor)
        elif cursor.accept("ALTER"):
            self._alter(sql, cursor)
        elif cursor.accept("INSERT", "INTO") and cursor.peek().word in ("SQLITE_MASTER", "SQLITE_SCHEMA"):
            # This is how the shell's .dump writes a virtual table.
            self.run(tokens[-2].name)

    def _create(self, sql: str, cursor: Cursor, doubt: str | None) -> None:
        heading, owner = read_heading(cursor), None
        if heading.kind in ("INDEX", "TRIGGER"):
            cursor.until("ON")
            owner = fold(cursor.qualified_name()) if cursor.accept("ON") else None
        if heading.elsewhere or (owner in self._elsewhere and (False, owner) not in self.standing):
            self._elsewhere.add(fold(heading.name))
            return
        mentions = frozenset(fold(token.name) for token in cursor.tokens if token.is_name)
        found = Statement(heading.kind, heading.name, text(sql, cursor.tokens), heading.virtual, owner, mentions, doubt)
        self.standing.setdefault(_key(found.kind, found.name), found)

    def _drop(self, cursor: Cursor) -> None:
        if cursor.peek().word not in KINDS:
            raise cursor.unexpected("TABLE, INDEX, VIEW or TRIGGER")
        kind = cursor.take().word
        cursor.accept("IF", "EXISTS")
        if is_elsewhere(cursor):
            return
        name = fold(cursor.qualified_name())
        if name in self._elsewhere:
            self._elsewhere.remove(name)
        elif self.standing.pop(_key(kind, name), None) and kind in ("TABLE", "VIEW"):
            self.standing = {key: other for key, other in self.standing.items() if other.owner != name}

    def _alter(self, sql: str, cursor: Cursor) -> None:
        cursor.expect("TABLE")
        if is_elsewhere(cursor):
            return
        key = _key("TABLE", cursor.qualified_name())
        if (table := self.standing.get(key)) is None:
            raise Unreadable("no such table")
        try:
            if cursor.accept("RENAME", "TO"):
                self._rename(table, cursor.name())
            elif cursor.accept("ADD") and cursor.peek().word not in ("CONSTRAINT", "CHECK") and not table.doubt:
                cursor.accept("COLUMN")
                end = [*table_layout(table.sql).columns.values()][-1].span.end
                added = cursor.tokens[cursor.at :]
                self.standing[key] = replace(
                    table,
                    sql=splice(table.sql, [(Span(end, end), f", {text(sql, added)}")]),
                    mentions=table.mentions | {fold(token.name) for token in added},
                )
            else:
                raise Unreadable("only ADD COLUMN and RENAME TO are followed; give the statements of sqlite_master")
        except Unreadable:
            self._doubt(table)
            if cursor.peek().word == "RENAME":
                self._doubt_dependants(table)
            raise

    def _rename(self, table: Statement, to: str) -> None:
        old, ref = fold(table.name), identifier(to)
        for key, other in list(self.standing.items()):
            if other.owner == old and other.kind == "INDEX":
                moved = splice(other.sql, [(index_layout(other.sql).table_span, ref)])
                self.standing[key] = replace(other, sql=moved, owner=fold(to), mentions=other.mentions - {old})
        self._doubt_dependants(table)
        tokens = tokenize(table.sql)
        edits = [(read_heading(Cursor(tokens)).name_span, ref)]
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if fold(token.name) == old and (before.word == "REFERENCES" or after.word == "."):
                edits.append((Span(token.start, token.end), ref))
        del self.standing[_key("TABLE", old)]
        self.standing[_key("TABLE", to)] = replace(table, name=to, sql=splice(table.sql, edits))

    def _doubt_dependants(self, table: Statement) -> None:
        """A rename rewrites every statement that names the table, so their texts can no longer be spliced."""
        for other in list(self.standing.values()):
            if other.name != table.name and fold(table.name) in other.mentions:
                self._doubt(other)

    def _doubt(self, statement: Statement) -> None:
        doubted = replace(statement, doubt="an ALTER TABLE changed it in a way that was not followed")
        self.standing[_key(statement.kind, statement.name)] = doubted
