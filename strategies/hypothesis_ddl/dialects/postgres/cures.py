"""PostgreSQL's catalogue queries and predicates. They read only what every role may.

A catalogue probe lists the facts that it wants, less those that the catalogues give: what is left is what was lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.dialects.postgres.quoting import identifier, literal
from hypothesis_ddl.dialects.postgres.scripts import read
from hypothesis_ddl.dialects.postgres.types import holds_nan
from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.rules.engine import EngineCures, Flaw
from hypothesis_ddl.rules.remedy import Form, Remedy, Topic
from hypothesis_ddl.schema.model import (
    Column,
    Constraint,
    ConstraintKind,
    Family,
    Index,
    Schema,
    SchemaObject,
    Table,
    Trigger,
    Vector,
)
from hypothesis_ddl.sql import Cursor

_FACTS = Form("VALUES\n  ", ",\n  ")
_NOISE = r' (WITH|INCLUDE) [(][^)]*[)]|::(text|character varying)(\[])?|[()]|(?<=::)[\w"]+[.]|\w+[.](?=\w+([(]|_ops))'
"""An index's tuning; the casts and parentheses that a dump and its restore move about; and the schema of a type, a
function or an operator class, which shows only where the login's search path lacks it."""
_WIDER = {
    "smallint": "'integer', 'bigint'",
    "integer": "'bigint'",
    "real": "'double precision'",
    "character varying": "'text'",
    "json": "'jsonb'",
}
_HEAD = "substring(pg_get_constraintdef(oid) FROM '^[^)]*[)]')"
_ACTION = "ON {} (?:CASCADE|RESTRICT|SET [A-Z]+)"
_EVENT_BITS = {"INSERT": 4, "DELETE": 8, "UPDATE": 16}
_NORMS = {"float": "vector_norm", "half": "l2_norm", "sparse": "l2_norm"}


def fact(table: str, topic: Topic, wanted: str, source: str, *, guess: bool = False) -> Remedy:
    return Remedy(table, topic, _FACTS, f"({literal(wanted)})", f"EXCEPT SELECT {source}", guess, scans=False)


def relation(ref: str) -> str:
    """NULL once it is gone, where a cast would fail."""
    return f"to_regclass({literal(ref)})"


def _of_column(table: Table, column: Column, trait: str, condition: str) -> Remedy:
    source = f"attname || {literal(f' {trait}')} {_columns(table)} AND {condition}"
    return fact(table.name, Topic.COLUMNS, f"{column.name} {trait}", source)


def _columns(table: Table) -> str:
    return f"FROM pg_attribute WHERE attrelid = {relation(table.ref)}"


def _constraints(table: Table, constraint: Constraint) -> str:
    return f"FROM pg_constraint WHERE conrelid = {relation(table.ref)}{' AND convalidated' * constraint.valid}"


def _head(constraint: Constraint) -> str:
    nulls = " NULLS NOT DISTINCT" * ("NULLS NOT DISTINCT" in constraint.options)
    return f"{constraint.kind}{nulls} ({', '.join(map(identifier, constraint.columns))})"


def _quiet(definition: str) -> str:
    return f"regexp_replace({definition},\n  {literal(_NOISE)}, '', 'g')"


def _after(sql: str, *phrases: str) -> Cursor:
    cursor = read(sql)
    cursor.find(*phrases)
    return cursor


def _owner(sql: str) -> str:
    """The table of an index or a trigger."""
    return relation(".".join(map(identifier, _after(sql, "on only", "on").path())))


def _document(column: Column) -> str:
    return column.ref if column.type == "jsonb" else f"{column.ref}::jsonb"


class PostgresCures(EngineCures):
    def exists(self, schema: Schema, subject: SchemaObject) -> Iterator[Remedy]:
        if isinstance(subject, Table):
            for column in subject.columns:
                yield from self.column(subject, column)
            return
        sources = next((view.sources for view in schema.views if view is subject), ())
        read = [name.rpartition(".")[2] for name in sources]
        wanted = f"{subject.name} {f'reads {read[0]}' if read else 'exists'}"
        place = relation(subject.ref)
        holds = f"strpos(pg_get_viewdef({place}), {literal(read[0])}) > 0" if read else f"{place} IS NOT NULL"
        yield fact(subject.name, Topic.DEFINITIONS, wanted, f"{literal(wanted)} WHERE {holds}")

    def column(self, table: Table, column: Column) -> Iterator[Remedy]:
        """A type, a length or a precision may grow. A vector's width may not."""
        declared = column.type if column.vector else re.sub(r"\([\d,-]+\)", "", column.type)
        found = f"format_type(atttypid, {'atttypmod' if column.vector else 'NULL'})"
        if wider := _WIDER.get(declared):
            yield _of_column(table, column, declared, f"{found} IN ('{declared}', {wider})")
        else:
            source = f"attname || ' ' || regexp_replace({found}, '.*[.]', '')\n  {_columns(table)}"
            yield fact(table.name, Topic.COLUMNS, f"{column.name} {declared.rpartition('.')[2]}", source)

    def default(self, table: Table, column: Column) -> Iterator[Remedy]:
        yield _of_column(table, column, "has a DEFAULT", "(atthasdef OR attidentity <> '')")

    def collation(self, table: Table, column: Column) -> Iterator[Remedy]:
        named = f"attcollation IN (SELECT oid FROM pg_collation WHERE collname = {literal(column.collation)})"
        yield _of_column(table, column, f"COLLATE {column.collation}", named)

    def autoincrement(self, table: Table, column: Column) -> Iterator[Remedy]:
        yield from self.default(table, column)

    def constraint(self, table: Table, constraint: Constraint) -> Iterator[Remedy]:
        rules = _constraints(table, constraint)
        if constraint.kind is ConstraintKind.NOT_NULL:
            if column := table.column(constraint.columns[0]):
                yield _of_column(table, column, "NOT NULL", "attnotnull")
        elif constraint.kind is ConstraintKind.CHECK:
            source = f"'CHECK ' || {_quiet('pg_get_expr(conbin, conrelid)')}\n  {rules}"
            yield fact(table.name, Topic.DEFINITIONS, f"CHECK {re.sub(_NOISE, '', constraint.expression)}", source)
        elif constraint.kind is ConstraintKind.FOREIGN_KEY:
            source = f"{_HEAD} || ' REFERENCES ' ||\n  (SELECT relname FROM pg_class WHERE oid = confrelid)\n  {rules}"
            wanted = f"{_head(constraint)} REFERENCES {constraint.parent.rpartition('.')[2]}"
            yield fact(table.name, Topic.KEYS, wanted, source)
        else:
            yield fact(table.name, Topic.KEYS, _head(constraint), f"{_HEAD}\n  {rules}")

    def key_actions(self, table: Table, key: Constraint) -> Iterator[Remedy]:
        for action in key.actions:
            found = f"substring(pg_get_constraintdef(oid) FROM '{_ACTION.format(action.split()[1])}')"
            source = f"{_HEAD} || ' ' ||\n  {found}\n  {_constraints(table, key)}"
            yield fact(table.name, Topic.KEYS, f"{_head(key)} {action.partition('(')[0].strip()}", source)

    def index(self, index: Index) -> Iterator[Remedy]:
        """One whose concurrent build failed is in the catalogue, and serves no query."""
        word = "UNIQUE" if index.unique else "INDEX"
        definition = _quiet("substring(pg_get_indexdef(indexrelid) FROM ' USING .*')")
        indexes = f"FROM pg_index WHERE indrelid = {_owner(index.sql)} AND indisvalid"
        wanted = re.sub(_NOISE, "", f"{word} USING {_after(index.sql, 'using').rest().text}")
        source = f"'{word}' || {definition}\n  {indexes}{' AND indisunique' * index.unique}"
        yield fact(index.table, Topic.KEYS, wanted, source)

    def trigger(self, trigger: Trigger) -> Iterator[Remedy]:
        function = _after(trigger.sql, "execute function", "execute procedure").path()[-1]
        events = sum(_EVENT_BITS[event] for event in trigger.events)
        written = dict.fromkeys(w.table.rpartition(".")[2] for w in trigger.writes if w.table != trigger.table)
        wanted = f"{trigger.name} is enabled, and runs {function}()"
        source = (
            f"{literal(wanted)} FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid\n"
            f"  WHERE tgrelid = {_owner(trigger.sql)} AND tgname = {literal(trigger.name)}\n"
            f"  AND tgenabled IN ('O', 'A') AND tgtype & {events} = {events} AND proname = {literal(function)}"
        )
        source += "".join(f"\n  AND strpos(lower(prosrc), {literal(name.lower())}) > 0" for name in written)
        yield fact(trigger.table, Topic.DEFINITIONS, wanted, source)

    def trimmed(self, text: str) -> str:
        return rf"btrim({text}, E' \t\r\n')"

    def no_number(self, column: Column) -> Iterator[Flaw]:
        if holds_nan(column.type):
            yield f"{column.ref} = 'NaN'", "is NaN"

    def no_time(self, column: Column, stamp: Stamp) -> Iterator[Flaw]:
        ref = column.ref
        if stamp.unit is Unit.ISO:
            gap = stamp.pattern[8:9]
            example = "2000-12-31" + f"{gap}23:59" * stamp.has_time
            yield f"{ref} !~ '^[0-9]{{4}}-[01][0-9]-[0-3][0-9]{gap}'", f"is not a time like {example}"
        elif stamp.unit is not Unit.NATIVE:
            yield from super().no_time(column, stamp)

    def garbled(self, text: str) -> Iterator[Flaw]:
        # A lead byte of UTF-8 and its continuation bytes, as Latin-1 or Windows-1252 shows them.
        pattern = r"[\u00C2-\u00C5\u00CE-\u00D1][\u0080-\u00BF]|[\u00E0-\u00F0][\u0080-\u00BF€][\u0080-\u00BF™œ]"
        yield f"{text} ~ {literal(pattern)}", "is mojibake"
        yield f"strpos({text}, chr(65533)) > 0", "holds U+FFFD"

    def wrong_json(self, column: Column, kind: str) -> Iterator[Flaw]:
        """Before PostgreSQL 16 nothing tells text that is JSON from text that is not, short of an error."""
        if kind and column.family is Family.JSON:
            yield f"jsonb_typeof({_document(column)}) <> '{kind}'", f"is not a JSON {kind}"
        elif kind:
            yield f"left(ltrim({column.ref}), 1) <> '{'{' if kind == 'object' else '['}'", f"is not a JSON {kind}"

    def lacks_key(self, column: Column, key: str) -> str:
        return f"{_document(column)} -> {literal(key)} IS NULL"

    def dead_vector(self, column: Column, vector: Vector) -> Iterator[Flaw]:
        ref = column.ref
        if not column.vector:
            dead = f"length({ref}) <> {vector.width * 4} OR get_byte({ref}, 3) IN (127, 255)"
            yield f"{dead} OR btrim({ref}, decode('00', 'hex')) = ''", "is all zeros, NaN or of another width"
        elif vector.element == "bit":
            yield f"position(B'1' IN {ref}) = 0", "is all zeros"
        else:
            home = "".join(column.type.rpartition(".")[:2])
            yield f"{home}{_NORMS[vector.element]}({ref}) = 0", "is all zeros"
