"""What only SQLite can tell the learners: its declarations, and conditions on its vectors, JSON and search indexes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.dialects.sqlite.phrases import TWINS
from hypothesis_ddl.dialects.sqlite.syntax import fold, literal
from hypothesis_ddl.dialects.sqlite.types import affinity
from hypothesis_ddl.dialects.sqlite.virtual import vector_bytes
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import EngineRules, Fact
from hypothesis_ddl.schema.model import Column, ConstraintKind, Index, Storage, Table, Trigger, Vector, View

_WRITES = {"INSERT": "INTO", "UPDATE": "UPDATE", "DELETE": "DELETE FROM"}
_NEWEST_ROWS = 200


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
    for constraint in table.constraints if table.storage is Storage.ORDINARY else ():
        about, columns = constraint.columns, ", ".join(constraint.columns)
        match constraint.kind:
            case ConstraintKind.NOT_NULL:
                yield about, "not_null", columns
            case ConstraintKind.CHECK:
                yield about, "ddl", f"CHECK ({constraint.expression})"
            case ConstraintKind.FOREIGN_KEY:
                yield about, "has", f"FOREIGN KEY ({columns}) REFERENCES {constraint.parent.encode().lower().decode()}"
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


class SQLiteRules(EngineRules):
    def facts(self, site: Site) -> Iterator[Fact]:
        subject, schema = site.subject, site.schema
        if isinstance(subject, Table):
            facts = list(_table(subject))
        else:
            body = subject.sql.partition(subject.name)[2] if isinstance(subject, View) else ""
            names = [table.name for table in schema.tables] + [view.name for view in schema.views]
            read = [name for name in names if re.search(rf"(?i)\b{re.escape(name)}\b", body)]
            facts = [((), "ddl", f"VIEW % FROM % {read[0]}" if read else f"CREATE % {subject.name}")]
        yield from facts
        yield from map(_index, schema.indexes_on(site.name))
        yield from map(_trigger, schema.triggers_on(site.name))

    def live_vector(self, column: Column, vector: Vector) -> str:
        ref, size = column.ref, vector_bytes(vector)
        if not column.vector:
            # A host with plain blobs may lack sqlite-vec. A float ends in 7F or FF only if it is huge or NaN.
            return (
                f"length({ref}) = {size} AND {ref} <> zeroblob({size}) AND hex(substr({ref}, 4, 1)) NOT IN ('7F', 'FF')"
            )
        if vector.element == "float":
            return f"coalesce(vec_distance_l2({ref}, zeroblob(length({ref}))), 0) BETWEEN 1e-30 AND 1e30"
        return f"{ref} <> zeroblob({size})"

    def has_key(self, column: Column, key: str) -> str:
        return f"NOT json_valid({column.ref}) OR json_type({column.ref}, {literal(f'$.{key}')}) IS NOT NULL"

    def entries(self, table: Table, key: str) -> tuple[str, str]:
        # Reading an external-content table reads its source, whatever the index holds.
        return (table.name, key) if table.content is None else (f"{table.name}_docsize", "id")

    def has_words(self, index: Table, key: str, source: Table, source_key: str, column: Column) -> str | None:
        ref = column.ref
        if index.content is None:
            now = f"SELECT {source_key}, {ref} FROM {source.ref} WHERE {ref} <> ''"
            return f"NOT EXISTS ({now} EXCEPT SELECT {key}, {ref} FROM {index.ref})"
        if re.search(r"(?i)\bdetail\s*=\W*(none|column)", index.sql):
            return None
        # A phrase query for each row is slow, so only the newest are asked. Text without a word has no entry.
        newest = f"SELECT {source_key} AS _key, {ref} AS _text FROM {source.ref} ORDER BY 1 DESC LIMIT {_NEWEST_ROWS}"
        found = (
            f"""SELECT 1 FROM {index.ref} WHERE {ref} MATCH '"' || replace(_text, '"', '""') || '"' AND rowid = _key"""
        )
        return (
            f"NOT EXISTS (SELECT 1 FROM ({newest}) WHERE _text GLOB"
            f" '*[A-Za-z][A-Za-z][A-Za-z]*' AND NOT EXISTS ({found}))"
        )


RULES = SQLiteRules()
