"""The constraints and other clauses of a CREATE TABLE, inline or on their own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from hypothesis_ddl.dialects.sqlite.expressions import KeyPart, Spellings, key_part, named_columns
from hypothesis_ddl.dialects.sqlite.quoting import fold
from hypothesis_ddl.dialects.sqlite.tokens import Cursor, Span, Tokens, Unreadable, span, split, text
from hypothesis_ddl.schema.model import Constraint, ConstraintKind

OPENS_TABLE_CLAUSE = frozenset({"CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"})
OPENS_COLUMN_CLAUSE = OPENS_TABLE_CLAUSE | {"NOT", "NULL", "DEFAULT", "COLLATE", "REFERENCES", "AS", "DEFERRABLE"}


class Extra(Enum):
    """A clause that is no constraint."""

    DEFAULT = auto()
    COLLATE = auto()
    GENERATED = auto()
    IDLE = auto()
    """Such as a lone NULL."""


@dataclass(eq=False)
class Clause:
    """Filled in while it is read, and never changed afterwards."""

    kind: ConstraintKind | Extra = Extra.IDLE
    span: Span = Span(0, 0)  # noqa: RUF009
    name: str | None = None
    columns: tuple[str, ...] = ()
    """Those that it constrains, or that its expression names."""
    value: str = ""
    """A CHECK's expression, a default or a collation."""
    value_end: int = 0
    key: tuple[KeyPart, ...] = ()
    descending: bool = False
    """An inline `PRIMARY KEY DESC`, which by an old quirk is no rowid alias."""
    autoincrement: Span | None = None
    on_conflict: str = "ABORT"
    parent: str = ""
    parent_span: Span = Span(0, 0)  # noqa: RUF009
    parent_columns: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    action_spans: tuple[Span, ...] = ()

    @property
    def constraint(self) -> Constraint | None:
        """With its parent as it is written."""
        if isinstance(self.kind, Extra):
            return None
        return Constraint(
            self.kind, self.columns, self.name, self.value, self.parent, self.parent_columns, self.actions
        )


class ClauseReader(Cursor):
    def __init__(self, sql: str, tokens: Tokens, columns: Spellings) -> None:
        super().__init__(tokens)
        self._sql = sql
        self._columns = columns

    def clauses(self, column: str | None) -> Iterator[Clause]:
        """All that are left: of a column, or of the table, whose constraints need no commas between them."""
        while not self.done:
            first = self.at
            clause = Clause(columns=() if column is None else (column,))
            if self.accept("CONSTRAINT"):
                clause.name = self.name()
            if not self.done and self.peek().word != "CONSTRAINT":
                self._read(clause)
            if self.accept("ON", "CONFLICT"):
                clause.on_conflict = self.take().word
            if self.peek().word == "AUTOINCREMENT":
                clause.autoincrement = span([self.take()])
            clause.span = span(self.since(first))
            yield clause

    def _read(self, clause: Clause) -> None:
        if self.accept("PRIMARY", "KEY"):
            self._key(clause, ConstraintKind.PRIMARY_KEY)
        elif self.accept("UNIQUE"):
            self._key(clause, ConstraintKind.UNIQUE)
        elif self.accept("CHECK"):
            self._expression(clause, ConstraintKind.CHECK)
        elif self.accept("FOREIGN", "KEY"):
            self._key(clause, ConstraintKind.FOREIGN_KEY)
            self._references(clause)
        elif not clause.columns:
            raise self.unexpected("a table constraint")
        elif self.peek().word == "REFERENCES":
            self._references(clause)
        elif self.accept("NOT", "NULL"):
            clause.kind = ConstraintKind.NOT_NULL
        elif self.accept("DEFAULT"):
            clause.kind, clause.value = Extra.DEFAULT, self._default()
        elif self.accept("COLLATE"):
            clause.kind, clause.value = Extra.COLLATE, self.name()
        elif self.accept("GENERATED", "ALWAYS", "AS") or self.accept("AS"):
            self._expression(clause, Extra.GENERATED)
            self._skip("STORED", "VIRTUAL")
        elif not (self.accept("NULL") or self._deferral()):
            raise self.unexpected("a column constraint")

    def _skip(self, *words: str) -> None:
        self.at += self.peek().word in words

    def _key(self, clause: Clause, rule: ConstraintKind) -> None:
        clause.kind = rule
        if clause.columns:
            clause.key, clause.descending = (KeyPart(clause.columns[0], None),), self.peek().word == "DESC"
            self._skip("ASC", "DESC")
            return
        terms = self.group()
        clause.key = tuple(key_part(term, self._columns) for term in split(terms))
        columns = [part.column for part in clause.key if part.column is not None]
        if not columns or len(columns) < len(clause.key):
            raise Unreadable(f"its {rule} names something that is not one of its columns")
        clause.columns = tuple(dict.fromkeys(columns))
        if terms[-1].word == "AUTOINCREMENT":
            clause.autoincrement = span(terms[-1:])

    def _expression(self, clause: Clause, kind: ConstraintKind | Extra) -> None:
        tokens = self.group()
        if not tokens:
            raise Unreadable("it has an empty expression")
        clause.kind, clause.columns = kind, named_columns(tokens, self._columns)
        clause.value, clause.value_end = text(self._sql, tokens), tokens[-1].end

    def _default(self) -> str:
        first = self.at
        if self.peek().word == "(":
            self.group()
        else:
            self._skip("+", "-")
            self._skip(".")
            number = self.take().name[:1].isdigit()
            # sqlglot may cut a number such as 1_000 in pieces.
            while number and self.peek().start == self.tokens[self.at - 1].end:
                self.take()
        return text(self._sql, self.since(first))

    def _references(self, clause: Clause) -> None:
        self.expect("REFERENCES")
        named = self.at
        clause.kind, clause.parent = ConstraintKind.FOREIGN_KEY, self.name()
        clause.parent_span = span(self.since(named))
        if self.peek().word == "(":
            clause.parent_columns = tuple(term[0].name for term in split(self.group()))
        actions = {}
        while self.peek().word in ("ON", "MATCH"):
            first = self.at
            if self.accept("MATCH"):
                self.name()
                continue
            _, event = self.take(), self.take().word
            self._skip("SET", "NO")
            self.take()
            actions[event] = fold(" ".join(token.name for token in self.since(first)))
            clause.action_spans += (span(self.since(first)),)
        clause.actions = tuple(
            action for event, action in actions.items() if event != "INSERT" and not action.endswith("NO ACTION")
        )
        self._deferral()

    def _deferral(self) -> bool:
        found = self.accept("DEFERRABLE") or self.accept("NOT", "DEFERRABLE")
        if found and self.accept("INITIALLY"):
            self.take()
        return found
