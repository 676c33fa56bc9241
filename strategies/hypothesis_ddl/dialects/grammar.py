"""Readers for the parts of PostgreSQL's grammar that DuckDB has too: constraints and expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from hypothesis_ddl.schema.model import Constraint, ConstraintKind
from hypothesis_ddl.sql import END, Cursor, Unreadable

CONSTRAINTS = ("not null", "check", "unique", "primary key", "references", "foreign key")
"""The phrases that open a constraint."""
Namer = Callable[[tuple[str, ...]], str]
"""Gives the model's name for a table that the DDL names."""
_OPTIONS = ("match full", "deferrable", "initially deferred", "no inherit", "nulls not distinct", "not enforced")
_USUAL = ("match simple", "not deferrable", "initially immediate", "nulls distinct", "enforced")


def read_constraint(cursor: Cursor, namer: Namer, columns: tuple[str, ...] = (), name: str | None = None) -> Constraint:
    """A table's constraint, or that of the one column given. A CHECK's columns are the caller's to fill in."""
    if cursor.take("constraint"):
        name = cursor.name()
    phrase = cursor.take(*CONSTRAINTS)
    if not phrase:
        raise Unreadable(f"the model has no place for the constraint {cursor.rest().text}")
    options = [cursor.take("nulls not distinct", "nulls distinct")]
    if phrase == "not null":
        found = Constraint(ConstraintKind.NOT_NULL, columns or (cursor.name(),))
    elif phrase == "check":
        found = Constraint(ConstraintKind.CHECK, (), name, cursor.group().text)
    elif phrase in ("unique", "primary key"):
        found = Constraint(ConstraintKind(phrase.upper()), columns or cursor.name_list(), name)
    else:
        columns = columns or cursor.name_list()
        cursor.take("references")
        parent = namer(cursor.path())
        keys = cursor.name_list() if cursor.at("(") else ()
        found = Constraint(ConstraintKind.FOREIGN_KEY, columns, name, parent=parent, parent_columns=keys)
    while True:
        if option := cursor.take(*_OPTIONS, *_USUAL):
            options.append(option)
        elif cursor.take("not valid"):
            found = replace(found, valid=False)
        elif event := cursor.take("on delete", "on update"):
            action = cursor.take("cascade", "restrict", "set null", "set default", "no action")
            only = f" ({cursor.group().text})" if cursor.at("(") else ""
            if action != "no action":
                found = replace(found, actions=tuple(sorted((*found.actions, f"{event} {action}".upper() + only))))
        elif cursor.take("include", "with"):
            cursor.group()
        elif cursor.take("using index tablespace"):
            cursor.name()
        else:
            break
    if "initially deferred" in options:
        options.append("deferrable")
    return replace(found, options=tuple(option.upper() for option in _OPTIONS if option in options))


def column_uses(expression: Cursor, *not_after: str) -> Iterator[str]:
    """The names in an expression that may be columns: not functions, types, collations or what follows `not_after`.

    Tokens decide, because sqlglot refuses extensions' operators and takes some column names for keywords.
    """
    tokens = expression.tokens
    for before, token, after in zip([END, *tokens], tokens, [*tokens[1:], END], strict=False):
        if token.is_name and before.key not in ("::", "collate", *not_after) and after.key != "(":
            yield token.value


def trigger_events(heading: Cursor) -> tuple[str, ...]:
    return tuple(event.upper() for event in ("insert", "update", "delete") if heading.has(event))
