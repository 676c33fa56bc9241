"""What a PostgreSQL table declares, and the queries that ask its catalogue for that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from hypothesis_ddl.dialects.catalogue import OR_WIDER, Catalogue, Fact, floors_met
from hypothesis_ddl.dialects.expressions import Expressions
from hypothesis_ddl.dialects.postgres.scripts import read
from hypothesis_ddl.dialects.postgres.syntax import identifier, literal
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Opaque, Schema, Table, Trigger, View
from hypothesis_ddl.sql import Cursor

NOISE = r' (WITH|INCLUDE) [(][^)]*[)]|::(text|character varying)(\[])?|[()]|(?<=::)[\w"]+[.]|\w+[.](?=\w+([(]|_ops))'
"""An index's tuning; the casts and parentheses that a dump and its restore move about; and the schema of a type, a
function or an operator class, which shows only where the login's search path lacks it."""
_WIDER = (
    "(VALUES ('smallint', 'integer'), ('smallint', 'bigint'), ('integer', 'bigint'), ('real', 'double precision'),"
    " ('character varying', 'text'), ('json', 'jsonb')) AS wider(narrow, wide)"
)
_WIDENS = re.compile(r"(character|bit varying|numeric|time|timestamp|interval)\b")
"""The types that hold more with a larger size. Any other size, such as a vector's width, must stay as it is."""
_HEAD = "substring(pg_get_constraintdef(oid) FROM '^[^)]*[)]')"
_OPEN = "polpermissive AND polcmd = '*' AND polroles = '{0}' AND pg_get_expr(polqual, polrelid) = 'true'"


def _without_noise(definition: str) -> str:
    return f"regexp_replace({definition}, {literal(NOISE)}, '', 'g')"


def _sizes(attributes: str) -> str:
    """What `floors_met` needs, for each column under its own type and under each that it can stand in for."""
    unsized = "regexp_replace(spelled, '[(].*[)]', '')"
    # A time has six decimals at most, so that size is no limit.
    digits = "CASE WHEN spelled !~ '^(time|interval).*[(]6[)]' THEN substring(spelled FROM '[(]([0-9]+)')::int END"
    scale = "coalesce(substring(spelled FROM ',(-?[0-9]+)[)]')::int, 0)"
    return (
        f"SELECT attname || ' ' || alike, {digits}, {scale}"
        " FROM pg_attribute, format_type(atttypid, atttypmod) AS spelled,"
        f" LATERAL (SELECT {unsized} UNION SELECT narrow FROM {_WIDER} WHERE wide = spelled) AS _types(alike)"
        f" WHERE {attributes}"
    )


def _after(sql: str, *phrases: str) -> Cursor:
    cursor = read(sql)
    cursor.find(*phrases)
    return cursor


def _bare(name: str) -> str:
    return name.rpartition(".")[2]


def _column(column: Column) -> Iterator[Fact]:
    name, about = column.name, (column.name,)
    declared = _bare(column.type)
    is_sized = _WIDENS.match(declared) is not None
    yield about, "columns", f"{name} {declared}{OR_WIDER * is_sized}"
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


class PostgresCatalogue(Expressions, Catalogue):
    def facts(self, schema: Schema, subject: Table | View | Opaque) -> Iterator[Fact]:
        if isinstance(subject, Table):
            yield from (fact for column in subject.columns for fact in _column(column))
            yield from (fact for constraint in subject.constraints for fact in _constraint(constraint))
            yield from (((), "has", fact) for fact in ("ROW SECURITY", "NO OPEN POLICY") if subject.row_security)
            yield from (((t.name,), "has", f"PARTITION {t.name}") for t in schema.partitions_of(subject.name))
        elif isinstance(subject, View):
            yield (), "ddl", " % ".join(["VIEW", *map(_bare, subject.sources[:1])])
        yield from map(_index, schema.indexes_on(subject.name))
        yield from (fact for trigger in schema.triggers_on(subject.name) for fact in _trigger(trigger))

    def fact_queries(self, table: str, wanted: Sequence[str]) -> list[str]:
        own = self._relation(table)
        attributes = f"attrelid = {own} AND attnum > 0 AND NOT attisdropped"
        columns, rules = f"FROM pg_attribute WHERE {attributes}", f"FROM pg_constraint WHERE conrelid = {own}"
        # A length or a precision may change unless the rule gives it. A vector's width may not.
        sized = "format_type(atttypid, NULL) ~ '(vector|halfvec|sparsevec|^bit)$'"
        type_name = f"regexp_replace(format_type(atttypid, CASE WHEN {sized} THEN atttypmod END), '.*[.]', '')"
        index = _without_noise("substring(pg_get_indexdef(indexrelid) FROM ' USING .*')")
        # An index whose concurrent build failed is in the catalogue, and serves no query.
        indexes = f"FROM pg_index WHERE indrelid = {own} AND indisvalid"
        validity = "CASE WHEN convalidated THEN '' ELSE ' NOT VALID' END"
        check = _without_noise("pg_get_expr(conbin, conrelid)")
        constraint = (
            f"CASE contype WHEN 'c' THEN 'CHECK ' || {check} WHEN 'f' THEN {_HEAD}"
            f" || ' REFERENCES ' || (SELECT relname FROM pg_class WHERE oid = confrelid) ELSE {_HEAD} END"
        )
        actions = {
            f" ON {event} ": f"{_HEAD} || substring(pg_get_constraintdef(oid) FROM"
            f" ' ON {event} (?:CASCADE|RESTRICT|SET [A-Z]+)'), 'other' {rules}"
            for event in ("DELETE", "UPDATE")
        }
        sources = {
            " NOT NULL": f"attname || ' NOT NULL', 'other' {columns} AND attnotnull",
            " DEFAULT": f"attname || ' DEFAULT', 'other' {columns} AND (atthasdef OR attidentity <> '')",
            " GENERATED": f"attname || ' GENERATED', 'other' {columns} AND attgenerated <> ''",
            " COLLATE ": "attname || ' COLLATE ' || (SELECT collname FROM pg_collation WHERE oid = attcollation),"
            f" 'other' {columns}",
            "INDEX USING": f"'INDEX' || {index}, 'other' {indexes}",
            "UNIQUE USING": f"'UNIQUE' || {index}, 'other' {indexes} AND indisunique",
            " NOT VALID": f"{constraint} || ' NOT VALID', 'implied' {rules}",
            "ROW SECURITY": f"'ROW SECURITY', 'other' FROM pg_class WHERE oid = {own} AND relrowsecurity",
            "NO OPEN POLICY": "'NO OPEN POLICY', 'other' WHERE NOT EXISTS"
            f" (SELECT FROM pg_policy WHERE polrelid = {own} AND {_OPEN})",
            **actions,
        }
        found = [
            f"attname || ' ' || regexp_replace(format_type(atttypid, atttypmod), '.*[.]', ''), 'column' {columns}",
            f"attname || ' ' || {type_name}, 'implied' {columns}",
            f"attname || ' ' || format_type(atttypid, atttypmod), 'implied' {columns}",
            f"attname || ' ' || narrow, 'implied' FROM pg_attribute,"
            f" {_WIDER} WHERE {attributes} AND wide = {type_name}",
            f"{constraint} || {validity}, 'other' {rules}",
        ]
        found += [source for sign, source in sources.items() if any(sign in fact for fact in wanted)]
        for fact in (fact for fact in wanted if fact.startswith("PARTITION ")):
            # A partition that is dropped is no fault. One that is still there must be attached.
            detached = f"oid = {self._relation(fact.removeprefix('PARTITION '))} AND NOT relispartition"
            found.append(f"{literal(fact)}, 'implied' WHERE NOT EXISTS (SELECT FROM pg_class WHERE {detached})")
        queries = [f"SELECT {each}" for each in found] + floors_met(wanted, _sizes(attributes), literal)
        return [
            f"SELECT fact COLLATE \"default\", kind FROM ({each}) AS _(fact, kind) WHERE fact <> ''" for each in queries
        ]

    def definitions(self, table: str) -> str:
        own = self._relation(table)
        triggers = f"pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE tgrelid = {own} AND tgenabled IN ('O', 'A')"
        return (
            f"SELECT 'VIEW ' || pg_get_viewdef({own}) AS ddl UNION ALL SELECT"
            f" pg_get_triggerdef(t.oid) || prosrc FROM {triggers}"
        )

    def _relation(self, table: str) -> str:
        """SQL for the table's oid. It is NULL once the table is gone, where a cast would fail."""
        return f"to_regclass({literal(self.table_ref(table))})"
