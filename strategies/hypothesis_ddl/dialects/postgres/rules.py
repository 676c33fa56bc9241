"""What only PostgreSQL can tell the learners: its declarations, sequences, materialized views, arrays and vectors."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.postgres.phrases import NOISE
from hypothesis_ddl.dialects.postgres.scripts import names, read
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data, EngineRules, Fact, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on
from hypothesis_ddl.rules import EachGroup, EachRow
from hypothesis_ddl.rules.base import WHOLE
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Table, Trigger, Vector, View
from hypothesis_ddl.sql import Cursor

_NORMS = {"float": "vector_norm", "half": "l2_norm", "sparse": "l2_norm"}
_CLOCK = frozenset(("now", "age", "current_date", "current_timestamp", "localtimestamp"))
_ENOUGH_VIEW_ROWS = 20
"""Below this many rows, a few ordinary writes would already exceed the tolerance."""


def _after(sql: str, *phrases: str) -> Cursor:
    cursor = read(sql)
    cursor.find(*phrases)
    return cursor


def _bare(name: str) -> str:
    return name.rpartition(".")[2]


def _column(column: Column) -> Iterator[Fact]:
    name, about = column.name, (column.name,)
    declared = column.type if column.vector else re.sub(r"[(][0-9,-]+[)]", "", column.type)
    yield about, "columns", f"{name} {_bare(declared)}"
    if column.generated:
        yield about, "has", f"{name} GENERATED"
    elif column.default is not None or column.serial:
        yield about, "has", f"{name} DEFAULT"
    if column.collation:
        yield about, "has", f"{name} COLLATE {column.collation}"


def _constraint(constraint: Constraint) -> Iterator[Fact]:
    about, validity = constraint.columns, " NOT VALID" * (not constraint.valid)
    nulls = " NULLS NOT DISTINCT" * ("NULLS NOT DISTINCT" in constraint.options)
    head = f"{constraint.kind}{nulls} ({', '.join(map(identifier, about))})"
    if constraint.kind is ConstraintKind.NOT_NULL:
        yield about, "not_null", about[0]
    elif constraint.kind is ConstraintKind.CHECK:
        yield about, "has", f"CHECK {re.sub(NOISE, '', constraint.expression)}{validity}"
    elif constraint.kind is ConstraintKind.FOREIGN_KEY:
        yield about, "has", f"{head} REFERENCES {_bare(constraint.parent)}{validity}"
        yield from ((about, "has", f"{head} {action.partition('(')[0].strip()}") for action in constraint.actions)
    else:
        yield about, "has", head


def _index(index: Index) -> Fact:
    wanted = f"{'UNIQUE' if index.unique else 'INDEX'} USING {_after(index.sql, 'using').rest().text}"
    return (index.name,), "has", re.sub(NOISE, "", wanted)


def _trigger(trigger: Trigger) -> Iterator[Fact]:
    function = _after(trigger.sql, "execute function", "execute procedure").path()[-1]
    written = dict.fromkeys(_bare(write.table) for write in trigger.writes if write.table != trigger.table)
    events = sorted(trigger.events, key=("INSERT", "DELETE", "UPDATE").index)
    for effect in written or ("",):
        parts = [f"TRIGGER {trigger.name}", *events, f"{function}(", effect]
        yield (trigger.name,), "ddl", " % ".join(filter(None, parts))


class PostgresRules(EngineRules):
    def facts(self, site: Site) -> Iterator[Fact]:
        subject, schema = site.subject, site.schema
        if isinstance(subject, Table):
            yield from (fact for column in subject.columns for fact in _column(column))
            yield from (fact for constraint in subject.constraints for fact in _constraint(constraint))
            yield from (((), "has", fact) for fact in ("ROW SECURITY", "NO OPEN POLICY") if subject.row_security)
            yield from (((t.name,), "has", f"PARTITION {t.name}") for t in schema.partitions_of(site.name))
        elif isinstance(subject, View):
            yield (), "ddl", " % ".join(["VIEW", *map(_bare, subject.sources[:1])])
        yield from map(_index, schema.indexes_on(site.name))
        yield from (fact for trigger in schema.triggers_on(site.name) for fact in _trigger(trigger))

    def own_rules(self, data: Data, site: Site) -> Iterator[Learned]:
        if isinstance(site.subject, View):
            yield from _view_is_current(data, site.subject)
        for field in (field for field in site.all_fields if field.profile.filled):
            about = (field.name,)
            if upcoming := site.dialect.next_serial(field.column):
                means = f"the sequence of {field.name} is ahead of its values"
                ahead = EachGroup(table=site.name, holds=f"max({field.ref}) < ({upcoming})", means=means)
                yield Learned(ahead, Aspect.STRUCTURE, about, cure_only=True)
            if field.column.type.endswith("]") and field.profile.filled >= ENOUGH_ROWS:
                filled = EachRow(table=site.name, holds=f"cardinality({field.ref}) > 0", tolerance=data.tolerance)
                yield Learned(filled, Aspect.PRESENCE, about, held_on(site.rows), cure_only=True)

    def live_vector(self, column: Column, vector: Vector) -> str:
        ref = column.ref
        if not column.vector:
            whole = f"length({ref}) = {vector.width * 4} AND get_byte({ref}, 3) NOT IN (127, 255)"
            return f"{whole} AND btrim({ref}, decode('00', 'hex')) <> ''"
        if vector.element == "bit":
            return f"position(B'1' IN {ref}) > 0"
        return f"{''.join(column.type.rpartition('.')[:2])}{_NORMS[vector.element]}({ref}) > 0"

    def has_key(self, column: Column, key: str) -> str:
        return f"{column.ref if column.type == 'jsonb' else f'{column.ref}::jsonb'} -> {literal(key)} IS NOT NULL"


def _view_is_current(data: Data, view: View) -> Iterator[Learned]:
    """Propose that most rows of a materialized view are what its query gives now, unless that reads the clock."""
    rows = next((each.rows for each in data.derivations if each.table == view.name), 0)
    if rows >= _ENOUGH_VIEW_ROWS and _CLOCK.isdisjoint(names(view.sql)):
        due, kept = due_and_kept(view)
        holds = (
            f"(WITH _due AS ({due}), _kept AS ({kept}) SELECT {WHOLE} * count(*) >= {WHOLE - data.tolerance}"
            " * greatest((SELECT count(*) FROM _due), (SELECT count(*) FROM _kept))"
            " FROM (TABLE _due INTERSECT ALL TABLE _kept) AS same)"
        )
        rule = EachGroup(table=view.name, holds=holds, means="most rows are what its query gives now")
        yield Learned(rule, Aspect.SYNC, (), held_on(rows), cure_only=True)


def _query_of(view: View) -> str:
    cursor = read(view.sql)
    cursor.until("as")
    cursor.take("as")
    return cursor.until("with data", "with no data").text


def due_and_kept(view: View) -> tuple[str, str]:
    """Queries for the rows that it should hold and for those that it does, as text. A later column is left out."""
    query = _query_of(view)
    cursor = read(query)
    cursor.until("select")
    # The server ends each item with its column's name.
    ends = [item.tokens[-1] for item in cursor.until("from", "union").items()]
    columns = ", ".join(query[end.start : end.end] for end in ends if end.is_name) or "kept.*"
    due = f"SELECT ROW(due.*)::text AS c0 FROM ({query}) AS due"
    return due, f"SELECT ROW({columns})::text FROM {view.ref} AS kept"


RULES = PostgresRules()
