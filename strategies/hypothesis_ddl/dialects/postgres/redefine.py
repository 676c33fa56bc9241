"""Definitions that are written again with one thing changed."""

from __future__ import annotations

from hypothesis_ddl.dialects.postgres.names import PUBLIC
from hypothesis_ddl.dialects.postgres.quoting import identifier
from hypothesis_ddl.dialects.postgres.tokens import Cursor, names, tokenize
from hypothesis_ddl.schema.changes import Inapplicable, IndexPart
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Schema, Table, Trigger, View

_NOTHING = "RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END$$"


def constraint_sql(constraint: Constraint, parent_ref: str) -> str:
    """A CHECK or a foreign key, as it follows ADD."""
    match = [option for option in constraint.options if option.startswith("MATCH")]
    if constraint.kind is ConstraintKind.CHECK:
        parts = [f"CHECK ({constraint.expression})"]
    else:
        own, theirs = (", ".join(map(identifier, side)) for side in (constraint.columns, constraint.parent_columns))
        parts = [f"FOREIGN KEY ({own}) REFERENCES {parent_ref} ({theirs})", *match, *constraint.actions]
    parts += [option for option in constraint.options if option not in match]
    return f"CONSTRAINT {identifier(constraint.name or '')} {' '.join(parts)}{'' if constraint.valid else ' NOT VALID'}"


def weakened(index: Index, part: IndexPart) -> str:
    """The index's own text with one part cut out. It keeps its name, and is built on every partition."""
    if not {IndexPart.UNIQUE: index.unique, IndexPart.WHERE: index.where, IndexPart.LAST_TERM: index.terms[1:]}[part]:
        raise Inapplicable(f"it has no {part} to lose")
    cursor = Cursor(index.sql, list(tokenize(index.sql)))
    cursor.find("on only", "on")
    place = cursor.until("(").text
    terms = list(cursor.group().items())
    options = cursor.until("where").text
    if part is IndexPart.LAST_TERM:
        terms.pop()
    unique = "UNIQUE " if index.unique and part is not IndexPart.UNIQUE else ""
    where = f"WHERE {index.where}" if index.where and part is not IndexPart.WHERE else ""
    name = identifier(list(tokenize(index.ref))[-1].value)
    start = f"CREATE {unique}INDEX {name} ON {place} ({', '.join(term.text for term in terms)})"
    return " ".join(filter(None, (start, options, where)))


def emptied(trigger: Trigger, schema: str) -> list[str]:
    """The trigger on a function of its own, because other triggers may share the one that it had."""
    cursor = Cursor(trigger.sql, list(tokenize(trigger.sql)))
    heading = cursor.until("execute function", "execute procedure").text
    function = "do_nothing()" if schema == PUBLIC else f"{identifier(schema)}.do_nothing()"
    return [f"CREATE OR REPLACE FUNCTION {function} {_NOTHING}", f"{heading} EXECUTE FUNCTION {function}"]


def under_views(schema: Schema, table: Table, column: Column, statements: list[str]) -> list[str]:
    """Statements that change a column's type, which no view or trigger may name meanwhile."""
    views = [view for view in schema.views if table.name in view.sources and names(view.sql) & {column.name}]
    for view in views:
        views += [other for other in schema.views if view.name in other.sources and other not in views]
    views = _in_order(views)
    gone = {view.name for view in views}
    named = [trigger for trigger in schema.triggers_on(table.name) if column.name in names(trigger.sql)]
    triggers = named + [trigger for trigger in schema.triggers if trigger.table in gone]
    if any(view.materialized for view in views) or not all(trigger.enabled for trigger in triggers):
        raise Inapplicable("a materialized view or a disabled trigger names it, and would not come back the same")
    return [
        *(f"DROP TRIGGER {trigger.ref} ON {table.ref}" for trigger in named),
        *([f"DROP VIEW {', '.join(view.ref for view in views)}"] if views else []),
        *statements,
        *(view.sql for view in views),
        *(trigger.sql for trigger in triggers),
    ]


def _in_order(views: list[View]) -> list[View]:
    """Each after those that it reads."""
    waiting = {view.name for view in views}
    ready = [view for view in views if waiting.isdisjoint(view.sources)] or views
    return ready + _in_order([view for view in views if view not in ready]) if views else []
