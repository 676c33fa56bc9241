"""CREATE TABLE by SQLite's grammar: its columns and clauses, and where each stands in the text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from hypothesis_ddl.dialects.sqlite.scripts import read
from hypothesis_ddl.dialects.sqlite.syntax import fold
from hypothesis_ddl.dialects.sqlite.types import plain_type
from hypothesis_ddl.schema.model import Constraint, ConstraintKind
from hypothesis_ddl.sql import END, Cursor, Span, Token, TokenKind, Unreadable

Spellings = Mapping[str, str]
"""Each name under its folded form."""

CACHED_STATEMENTS = 16_384
ROWID_SPELLINGS = ("rowid", "_rowid_", "oid")
OBJECT_KINDS = ("table", "index", "view", "trigger")
_TABLE_CLAUSES = ("constraint", "primary", "unique", "check", "foreign")
_COLUMN_CLAUSES = ("not", "null", "default", "collate", "references", "as", "deferrable", "generated always")
_BEFORE_OPERAND = frozenset({"not", "case", "when", "distinct", "from"})
_AFTER_OPERAND = frozenset({")", "end", "not", "null", "isnull", "notnull", "asc", "desc", "collate", "as"})
_CONSTANTS = frozenset({"null", "current_time", "current_date", "current_timestamp"})
_NOWHERE = Span(0, 0)


@dataclass(frozen=True)
class Heading:
    """The words that open every CREATE statement."""

    kind: str
    """One of OBJECT_KINDS, in upper case."""
    name: str
    name_span: Span
    virtual: bool
    unique: Span | None
    elsewhere: bool
    """It is temporary or in an attached database, so no part of this schema."""


def read_heading(cursor: Cursor) -> Heading:
    cursor.expect("create")
    temporary, virtual = cursor.take("temp", "temporary"), cursor.take("virtual")
    unique = cursor.next().span if cursor.at("unique") else None
    kind = cursor.expect(*OBJECT_KINDS).upper()
    cursor.take("if not exists")
    first, elsewhere = cursor.position, bool(temporary) or is_elsewhere(cursor)
    name = cursor.path()[-1]
    return Heading(kind, name, cursor.since(first).span, bool(virtual), unique, elsewhere)


def is_elsewhere(cursor: Cursor) -> bool:
    """Whether the name that comes next is qualified by a database other than the main one."""
    return cursor.peek(1).key == "." and fold(cursor.peek().value) != "MAIN"


def spellings(names: Iterable[str]) -> Spellings:
    return {fold(name): name for name in names}


def named_columns(tokens: Sequence[Token], columns: Spellings) -> tuple[str, ...]:
    """The columns that an expression names. A word such as `like` or `end` counts only where an operand is due."""
    operand_is_due, in_type, previous, names = True, False, "", []
    for token, after in pairwise([*tokens, END]):
        if in_type or previous == "collate":
            in_type &= token.key != ")"
        elif not operand_is_due:
            in_type = token.key == "as"
            operand_is_due = token.key not in _AFTER_OPERAND
        elif token.kind is TokenKind.SYMBOL:
            operand_is_due = token.key != ")"
        elif token.key not in _BEFORE_OPERAND:
            operand_is_due = False
            is_name = token.kind in (TokenKind.WORD, TokenKind.QUOTED) and token.key not in _CONSTANTS
            names += [fold(token.value)] if is_name and after.key not in ("(", ".") else []
        previous = token.key
    return tuple(dict.fromkeys(columns[name] for name in names if name in columns))


class KeyPart(NamedTuple):
    column: str | None
    """None for an expression."""
    collation: str | None
    """Folded; None where the column's own applies."""


def key_part(tokens: Sequence[Token], columns: Spellings) -> KeyPart:
    """One term of a key or an index. There, even a string stands for the column of that name."""
    rest = [token for token in tokens if token.key not in ("(", ")", "autoincrement")]
    if len(rest) > 1 and rest[-1].key in ("asc", "desc"):
        rest.pop()
    collation = None
    while len(rest) > 2 and rest[-2].key == "collate":
        collation = collation or fold(rest[-1].value)
        del rest[-2:]
    is_call = len(tokens) > 1 and tokens[0].is_name and tokens[1].key == "("
    is_column = len(rest) == 1 and rest[0].is_name and not is_call
    return KeyPart(columns.get(fold(rest[0].value)) if is_column else None, collation)


class Setting(Enum):
    """A clause that is no constraint."""

    DEFAULT = auto()
    COLLATE = auto()
    GENERATED = auto()
    IDLE = auto()
    """Such as a lone NULL."""


@dataclass(eq=False)
class Clause:
    """A constraint or a setting. It is filled in while it is read, and never changed afterwards."""

    kind: ConstraintKind | Setting = Setting.IDLE
    span: Span = _NOWHERE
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
    aborts: bool = True
    """It has no ON CONFLICT other than ABORT."""
    parent: str = ""
    parent_span: Span = _NOWHERE
    parent_columns: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    action_spans: tuple[Span, ...] = ()


@dataclass(frozen=True, eq=False)
class Definition:
    """A column's part of the statement."""

    name: str
    span: Span
    type: str
    type_span: Span
    clauses: tuple[Clause, ...]

    def having(self, kind: Setting) -> list[Clause]:
        return [clause for clause in self.clauses if clause.kind is kind]

    def setting(self, kind: Setting) -> str | None:
        """Its DEFAULT, its COLLATE or its formula. Of several, the last counts."""
        return next((clause.value for clause in reversed(self.having(kind))), None)


@dataclass(frozen=True, eq=False)
class TableLayout:
    sql: str
    columns: dict[str, Definition]
    table_clauses: tuple[Clause, ...]
    commas: tuple[Span, ...]
    """Those between its columns and table constraints."""
    options: dict[str, Span]
    """`strict` and `without rowid`."""
    option_commas: tuple[Span, ...]

    @cached_property
    def clauses(self) -> tuple[Clause, ...]:
        return (*(clause for column in self.columns.values() for clause in column.clauses), *self.table_clauses)

    @cached_property
    def constraints(self) -> dict[Clause, Constraint]:
        """Each with its parent as it is written."""
        return {
            c: Constraint(c.kind, c.columns, c.name, c.value, c.parent, c.parent_columns, c.actions)
            for c in self.clauses
            if isinstance(c.kind, ConstraintKind)
        }

    @cached_property
    def primary_key(self) -> Clause | None:
        return next((clause for clause in self.clauses if clause.kind is ConstraintKind.PRIMARY_KEY), None)

    @cached_property
    def alias(self) -> str | None:
        """The column that is another name for the rowid."""
        key = self.primary_key
        if key is None or len(key.key) != 1 or key.descending or "without rowid" in self.options:
            return None
        return key.columns[0] if plain_type(self.columns[key.columns[0]].type) == "INTEGER" else None

    @cached_property
    def rowid(self) -> str | None:
        """A spelling of the rowid that no column hides."""
        free = (spelling for spelling in ROWID_SPELLINGS if fold(spelling) not in spellings(self.columns))
        return None if "without rowid" in self.options else next(free, None)


@lru_cache(CACHED_STATEMENTS)
def table_layout(sql: str) -> TableLayout:
    cursor = read(sql)
    read_heading(cursor)
    if cursor.at("as"):
        raise Unreadable("its columns come from a query")
    body, tail = cursor.group(), cursor.rest()
    parts = body.items()
    count = next((at for at, part in enumerate(parts) if part.at(*_TABLE_CLAUSES)), len(parts))
    names = spellings(part.peek().value for part in parts[:count])
    if not count or len(names) < count:
        raise Unreadable("it has no column, or two of one name")
    columns = {column.name: column for column in (_definition(part, names) for part in parts[:count])}
    clauses = tuple(clause for part in parts[count:] for clause in _clauses(part, names, ()))
    options = {}
    for option in tail.items():
        options[option.expect("strict", "without rowid")] = option.span
        if option:
            raise option.unexpected("a comma")
    return TableLayout(sql, columns, clauses, body.commas(), options, tail.commas())


def _definition(cursor: Cursor, columns: Spellings) -> Definition:
    name = cursor.name()
    while cursor.peek().is_name and not cursor.at(*_TABLE_CLAUSES, *_COLUMN_CLAUSES):
        cursor.next()
    if cursor.at("("):
        cursor.group()
    declared, after_name = cursor.since(1), cursor.tokens[0].end
    type_span = declared.span if declared else Span(after_name, after_name)
    return Definition(name, cursor.span, declared.text, type_span, tuple(_clauses(cursor, columns, (name,))))


def _clauses(cursor: Cursor, columns: Spellings, own: tuple[str, ...]) -> Iterator[Clause]:
    """All that are left: of the column in `own`, or of the table, whose constraints need no commas between them."""
    while cursor:
        first, clause = cursor.position, Clause(columns=own)
        if cursor.take("constraint"):
            clause.name = cursor.name()
        if cursor and not cursor.at("constraint"):
            _read_clause(cursor, clause, columns)
        if cursor.take("on conflict"):
            clause.aborts = cursor.next().key == "abort"
        if cursor.at("autoincrement"):
            clause.autoincrement = cursor.next().span
        clause.span = cursor.since(first).span
        yield clause


def _read_clause(cursor: Cursor, clause: Clause, columns: Spellings) -> None:
    if phrase := cursor.take("primary key", "unique", "foreign key"):
        clause.kind = ConstraintKind(phrase.upper())
        _read_key(cursor, clause, columns)
        if phrase == "foreign key":
            _read_parent(cursor, clause)
    elif not clause.columns and not cursor.at("check"):
        raise cursor.unexpected("a table constraint")
    elif phrase := cursor.take("check", "generated always as", "as"):
        if not (expression := cursor.group()):
            raise Unreadable("it has an empty expression")
        clause.kind = ConstraintKind.CHECK if phrase == "check" else Setting.GENERATED
        clause.columns = named_columns(expression.tokens, columns)
        clause.value, clause.value_end = expression.text, expression.span.end
        cursor.take("stored", "virtual")
    elif cursor.at("references"):
        _read_parent(cursor, clause)
    elif cursor.take("not null"):
        clause.kind = ConstraintKind.NOT_NULL
    elif cursor.take("default"):
        first = cursor.position
        cursor.take("+", "-")
        cursor.group() if cursor.at("(") else cursor.next()
        clause.kind, clause.value = Setting.DEFAULT, cursor.since(first).text
    elif cursor.take("collate"):
        clause.kind, clause.value = Setting.COLLATE, cursor.name()
    elif not (cursor.take("null") or _skip_deferral(cursor)):
        raise cursor.unexpected("a column constraint")


def _read_key(cursor: Cursor, clause: Clause, columns: Spellings) -> None:
    if clause.columns:
        clause.key, clause.descending = (KeyPart(clause.columns[0], None),), cursor.take("asc", "desc") == "desc"
        return
    terms = cursor.group()
    clause.key = tuple(key_part(term.tokens, columns) for term in terms.items())
    named = [part.column for part in clause.key if part.column is not None]
    if not named or len(named) < len(clause.key):
        raise Unreadable(f"its {clause.kind} names something that is not one of its columns")
    clause.columns = tuple(dict.fromkeys(named))
    if terms.tokens[-1].key == "autoincrement":
        clause.autoincrement = terms.tokens[-1].span


def _read_parent(cursor: Cursor, clause: Clause) -> None:
    cursor.expect("references")
    clause.kind, clause.parent_span, clause.parent = ConstraintKind.FOREIGN_KEY, cursor.peek().span, cursor.name()
    clause.parent_columns = cursor.name_list() if cursor.at("(") else ()
    actions = {}
    while event := cursor.take("on delete", "on update", "on insert", "match"):
        if event == "match":
            cursor.name()
            continue
        first = cursor.position - 2
        actions[event] = cursor.expect("cascade", "restrict", "set null", "set default", "no action")
        clause.action_spans += (cursor.since(first).span,)
    actions.pop("on insert", None)
    clause.actions = tuple(f"{event} {action}".upper() for event, action in actions.items() if action != "no action")
    _skip_deferral(cursor)


def _skip_deferral(cursor: Cursor) -> bool:
    found = cursor.take("deferrable", "not deferrable")
    cursor.take("initially deferred", "initially immediate")
    return bool(found)
