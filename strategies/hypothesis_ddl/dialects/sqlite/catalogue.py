"""What a SQLite table declares, and the queries that ask its catalogue for that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from hypothesis_ddl.dialects.catalogue import Catalogue, Fact
from hypothesis_ddl.dialects.sqlite.syntax import fold, identifier, literal
from hypothesis_ddl.dialects.sqlite.types import affinity
from hypothesis_ddl.schema.model import ConstraintKind, Index, Opaque, Schema, Storage, Table, Trigger, View

_WRITES = {"INSERT": "INTO", "UPDATE": "UPDATE", "DELETE": "DELETE FROM"}
TWINS = {"NOCASE": "'A'", "RTRIM": "'a '"}
"""The collations that a query can recognise, each with a text that equals 'a' under it alone."""
_AFFINITY = (
    "CASE WHEN type LIKE '%int%' THEN 'NUMERIC'"
    " WHEN type LIKE '%char%' OR type LIKE '%clob%' OR type LIKE '%text%' THEN 'TEXT'"
    " WHEN type LIKE '%blob%' OR type = '' THEN 'BLOB'"
    " WHEN type LIKE '%real%' OR type LIKE '%floa%' OR type LIKE '%doub%' THEN 'REAL' ELSE 'NUMERIC' END"
)


def _table(table: Table) -> Iterator[Fact]:
    about: tuple[str, ...]
    for column in table.columns:
        name, about = column.name, (column.name,)
        # A virtual table's PRAGMAs give no types.
        yield about, "columns", f"{name} {affinity(column.type)}" if table.storage is Storage.ORDINARY else name
        if column.type and table.storage is not Storage.ORDINARY:
            yield about, "ddl", f"{name} {column.type}"
        if column.default is not None:
            yield about, "has", f"{name} DEFAULT"
        if column.generated:
            yield about, "has", f"{name} GENERATED"
        if (collation := fold(column.collation or "")) in TWINS:
            yield about, "has", f"{name} COLLATE {collation}"
        elif collation:
            yield about, "ddl", f"{name} % COLLATE {collation}"
        if column.autoincrement:
            yield about, "ddl", "AUTOINCREMENT"
    if table.storage is Storage.ORDINARY:
        for constraint in table.constraints:
            about, columns = constraint.columns, ", ".join(constraint.columns)
            match constraint.kind:
                case ConstraintKind.NOT_NULL:
                    yield about, "not_null", columns
                case ConstraintKind.CHECK:
                    yield about, "ddl", f"CHECK ({constraint.expression})"
                case ConstraintKind.FOREIGN_KEY:
                    # SQLite ignores the case of ASCII letters alone, as bytes do.
                    parent = constraint.parent.encode().lower().decode()
                    yield about, "has", f"FOREIGN KEY ({columns}) REFERENCES {parent}"
                    yield from ((about, "has", f"{about[0]} {action}") for action in constraint.actions)
                case kind:
                    yield about, "has", f"{kind} ({columns})"
    if table.strict:
        yield (), "has", "STRICT"
    for option in table.options:
        owner = table.column(option.column)
        yield (option.column,), "ddl", f"{owner.name} {owner.type} {option.text}" if owner else option.text


def _index(index: Index) -> Fact:
    plain = len(index.terms) == len(index.columns) and not re.search(r"(?i)[(|+*]|\bCOLLATE\b", "".join(index.terms))
    if plain and not index.where:
        return (index.name,), "has", f"{'UNIQUE' if index.unique else 'INDEX'} ({', '.join(index.columns)})"
    where = f" WHERE {index.where}" if index.where else ""
    return (index.name,), "ddl", f"{'UNIQUE ' * index.unique}INDEX % ({', '.join(index.terms)}){where}"


def _trigger(trigger: Trigger) -> Fact:
    event = f"{trigger.events[0]} {'OF' if trigger.watched else 'ON'}"
    effects = [f"{_WRITES[write.verb]} % {write.table}" for write in trigger.writes] or ["RAISE ("] * trigger.raises
    return (trigger.name,), "ddl", " % ".join(["TRIGGER", trigger.name, event, "BEGIN", *effects])


class SQLiteCatalogue(Catalogue):
    def facts(self, schema: Schema, subject: Table | View | Opaque) -> Iterator[Fact]:
        if isinstance(subject, Table):
            facts = list(_table(subject))
        else:
            body = subject.sql.partition(subject.name)[2] if isinstance(subject, View) else ""
            names = [table.name for table in schema.tables] + [view.name for view in schema.views]
            read = [name for name in names if re.search(rf"(?i)\b{re.escape(name)}\b", body)]
            facts = [((), "ddl", f"VIEW % FROM % {read[0]}" if read else f"CREATE % {subject.name}")]
        yield from facts
        yield from map(_index, schema.indexes_on(subject.name))
        yield from map(_trigger, schema.triggers_on(subject.name))

    def fact_queries(self, table: str, wanted: Sequence[str]) -> list[str]:
        name = literal(table)
        columns, keys = f"FROM pragma_table_xinfo({name})", f"FROM pragma_foreign_key_list({name})"
        primary = f"(SELECT name {columns} WHERE pk ORDER BY pk)"
        terms = "' (' || (SELECT group_concat(coalesce(name, '?'), ', ') FROM pragma_index_info(i.name)) || ')'"
        indexes = f"FROM pragma_index_list({name}) AS i WHERE NOT partial"
        sources = {
            " NOT NULL": f"""name || ' NOT NULL', 'other' {columns} WHERE "notnull\"""",
            " DEFAULT": f"name || ' DEFAULT', 'other' {columns} WHERE dflt_value IS NOT NULL",
            " GENERATED": f"name || ' GENERATED', 'other' {columns} WHERE hidden > 1",
            "PRIMARY KEY": (
                f"'PRIMARY KEY (' || group_concat(name, ', ') || ')', 'other' FROM {primary} HAVING count(*)"
            ),
            "UNIQUE (": f"""'UNIQUE' || {terms}, 'other' {indexes} AND "unique\"""",
            "INDEX (": f"'INDEX' || {terms}, 'other' {indexes}",
            " REFERENCES ": f"""'FOREIGN KEY (' || group_concat("from", ', ') || ') REFERENCES ' || lower("table"),"""
            f" 'other' {keys} GROUP BY id",
            " ON DELETE ": f""""from" || ' ON DELETE ' || on_delete, 'other' {keys}""",
            " ON UPDATE ": f""""from" || ' ON UPDATE ' || on_update, 'other' {keys}""",
            "STRICT": f"'STRICT', 'other' FROM pragma_table_list({name}) WHERE strict",
        }
        found = [f"name || ' ' || {_AFFINITY}, 'column' {columns}", f"name, 'implied' {columns}"]
        found += [source for sign, source in sources.items() if any(sign in fact for fact in wanted)]
        for fact in wanted:
            column, _, collation = fact.rpartition(" COLLATE ")
            if column and collation in TWINS:
                # A compound SELECT compares by the collation of its first column, even with no rows in that part.
                both = f"SELECT {identifier(column)} FROM {identifier(table)} WHERE 0 UNION SELECT 'a' UNION SELECT"
                found.append(f"{literal(fact)}, 'other' WHERE (SELECT count(*) FROM ({both} {TWINS[collation]})) = 1")
        return [f"SELECT {source}" for source in found]

    def definitions(self, table: str) -> str:
        return f"SELECT sql AS ddl FROM sqlite_master WHERE tbl_name = {literal(table)} COLLATE NOCASE"
