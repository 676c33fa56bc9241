"""SQLite's catalogue queries and predicates. Each also runs in the sqlite3 3.40 shell.

A catalogue probe lists the facts that it wants, less those that the PRAGMAs give: what is left is what was lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.dialects.sqlite.affinity import affinity
from hypothesis_ddl.dialects.sqlite.quoting import fold, identifier, literal
from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.rules.engine import EngineCures, Flaw
from hypothesis_ddl.rules.remedy import Form, Remedy, Topic
from hypothesis_ddl.schema.model import (
    Column,
    Constraint,
    ConstraintKind,
    Index,
    Option,
    Schema,
    SchemaObject,
    Storage,
    Table,
    Trigger,
    Vector,
    View,
)

_FACTS = Form("VALUES\n  ", ",\n  ")
_AFFINITY = """CASE
  WHEN type LIKE '%int%' THEN 'NUMERIC' WHEN type LIKE '%char%' OR type LIKE '%clob%' OR type LIKE '%text%' THEN 'TEXT'
  WHEN type LIKE '%blob%' OR type = '' THEN 'BLOB'
  WHEN type LIKE '%real%' OR type LIKE '%floa%' OR type LIKE '%doub%' THEN 'REAL' ELSE 'NUMERIC' END"""
_SQUEEZED = (
    """replace(replace(replace(replace(replace(sql, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')"""
)
_TWINS = {"NOCASE": "'A'", "RTRIM": "'a '"}
_WRITES = {"INSERT": "INTO", "UPDATE": "UPDATE", "DELETE": "DELETE FROM"}
_BITS = {"float": 32, "int8": 8, "bit": 1}
_NEWEST_ROWS = 200


def _fact(table: str, topic: Topic, fact: str, source: str) -> Remedy:
    return Remedy(table, topic, _FACTS, f"({literal(fact)})", f"EXCEPT SELECT {source}", scans=False)


def _fragment(table: str, kind: str, pattern: str) -> Remedy:
    """For what only the DDL can tell. Case, white space and double quotes do not count, and `%` is any text."""
    tail = (
        f")\nSELECT * FROM wanted WHERE NOT EXISTS (\n  SELECT 1 FROM sqlite_master WHERE type = kind"
        f" AND tbl_name = {literal(table)} COLLATE NOCASE\n  AND {_SQUEEZED}\n"
        "    LIKE '%' || replace(fragment, ' ', '') || '%')"
    )
    text = re.sub(r"[ \t\r\n]+", " ", pattern.replace('"', ""))
    form = Form("WITH wanted(kind, fragment) AS (VALUES\n  ", ",\n  ", tail)
    return Remedy(table, Topic.DEFINITIONS, form, f"('{kind}', {literal(text)})", scans=False)


def _glob(*classes: str) -> str:
    """A pattern for one character of each class in a row. It is spelled in ASCII, which no editor or locale garbles."""
    spelled = (f"char({', '.join(str(ord(each)) for each in members)})" for members in classes)
    return "'*[' || " + " || '][' || ".join(spelled) + " || ']*'"


def _columns(table: Table) -> str:
    return f"FROM pragma_table_xinfo({literal(table.name)})"


def _index(table: str, columns: tuple[str, ...], *, unique: bool) -> Remedy:
    word = "UNIQUE" if unique else "INDEX"
    names = "(SELECT group_concat(coalesce(name, '?'), ', ') FROM pragma_index_info(i.name))"
    source = f"'{word} (' || {names} || ')'\n  FROM pragma_index_list({literal(table)}) AS i WHERE NOT partial"
    return _fact(table, Topic.KEYS, f"{word} ({', '.join(columns)})", source + ' AND "unique"' * unique)


class SQLiteCures(EngineCures):
    exactly = " COLLATE BINARY"

    def exists(self, schema: Schema, subject: SchemaObject) -> Iterator[Remedy]:
        if isinstance(subject, Table):
            for column in subject.columns:
                yield from self.column(subject, column)
        elif isinstance(subject, View):
            body = subject.sql.partition(subject.name)[2]
            names = [table.name for table in schema.tables] + [view.name for view in schema.views]
            read = (name for name in names if re.search(rf"(?i)\b{re.escape(name)}\b", body))
            yield _fragment(subject.name, "view", f"FROM % {next(read, '')}")
        else:
            source = f"name || ' exists' FROM sqlite_master WHERE name = {literal(subject.name)}"
            yield _fact(subject.name, Topic.COLUMNS, f"{subject.name} exists", source)

    def column(self, table: Table, column: Column) -> Iterator[Remedy]:
        if table.storage is Storage.ORDINARY:
            source = f"name || ' ' || {_AFFINITY}\n  {_columns(table)}"
            yield _fact(table.name, Topic.COLUMNS, f"{column.name} {affinity(column.type)}", source)
            return
        # A virtual table's PRAGMAs give no types.
        yield _fact(table.name, Topic.COLUMNS, column.name, f"name {_columns(table)}")
        if column.type:
            yield _fragment(table.name, "table", f"{column.name} {column.type}")

    def default(self, table: Table, column: Column) -> Iterator[Remedy]:
        source = f"name || ' has a DEFAULT' {_columns(table)} WHERE dflt_value IS NOT NULL"
        yield _fact(table.name, Topic.COLUMNS, f"{column.name} has a DEFAULT", source)

    def collation(self, table: Table, column: Column) -> Iterator[Remedy]:
        fact = f"{column.name} COLLATE {fold(column.collation or '')}"
        if twin := _TWINS.get(fold(column.collation or "")):
            # A compound SELECT compares by the collation of its first column, even with no rows in that part.
            both = f"SELECT {column.ref} FROM {table.ref} WHERE 0 UNION SELECT 'a' UNION SELECT {twin}"
            yield _fact(
                table.name, Topic.COLUMNS, fact, f"{literal(fact)}\n  WHERE (SELECT count(*) FROM ({both})) = 1"
            )
        else:
            yield _fragment(table.name, "table", f"{column.name} % COLLATE {column.collation}")

    def autoincrement(self, table: Table, column: Column) -> Iterator[Remedy]:
        yield _fragment(table.name, "table", "AUTOINCREMENT")

    def strict(self, table: Table) -> Iterator[Remedy]:
        source = f"'STRICT' FROM pragma_table_list({literal(table.name)}) WHERE strict"
        yield _fact(table.name, Topic.COLUMNS, "STRICT", source)

    def option(self, table: Table, option: Option) -> Iterator[Remedy]:
        column = table.column(option.column)
        yield _fragment(table.name, "table", f"{column.name} {column.type} {option.text}" if column else option.text)

    def constraint(self, table: Table, constraint: Constraint) -> Iterator[Remedy]:
        name, columns = table.name, ", ".join(constraint.columns)
        match constraint.kind:
            case ConstraintKind.NOT_NULL:
                source = f"""name || ' NOT NULL' {_columns(table)} WHERE "notnull\""""
                yield _fact(name, Topic.COLUMNS, f"{columns} NOT NULL", source)
            case ConstraintKind.PRIMARY_KEY:
                key = f"(SELECT name {_columns(table)} WHERE pk ORDER BY pk)"
                source = f"'PRIMARY KEY (' || group_concat(name, ', ') || ')'\n  FROM {key}"
                yield _fact(name, Topic.KEYS, f"PRIMARY KEY ({columns})", source)
            case ConstraintKind.UNIQUE:
                yield _index(name, constraint.columns, unique=True)
            case ConstraintKind.FOREIGN_KEY:
                source = """group_concat("from", ', ') || ' REFERENCES ' || upper("table")"""
                source += f"\n  FROM pragma_foreign_key_list({literal(name)}) GROUP BY id"
                yield _fact(name, Topic.KEYS, f"{columns} REFERENCES {fold(constraint.parent)}", source)
            case ConstraintKind.CHECK:
                yield _fragment(name, "table", f"CHECK ({constraint.expression})")

    def key_actions(self, table: Table, key: Constraint) -> Iterator[Remedy]:
        for action in key.actions:
            event = action.split()[1]
            source = f""""from" || ' ON {event} ' || on_{event.lower()}"""
            source += f" FROM pragma_foreign_key_list({literal(table.name)})"
            yield _fact(table.name, Topic.KEYS, f"{key.columns[0]} {action}", source)

    def index(self, index: Index) -> Iterator[Remedy]:
        plain = len(index.terms) == len(index.columns) and not re.search(
            r"(?i)[(|+*]|\bCOLLATE\b", "".join(index.terms)
        )
        if plain and not index.where:
            yield _index(index.table, index.columns, unique=index.unique)
        else:
            where = f" WHERE {index.where}" if index.where else ""
            unique = "CREATE UNIQUE INDEX % " if index.unique else ""
            yield _fragment(index.table, "index", f"{unique}({', '.join(index.terms)}){where}")

    def trigger(self, trigger: Trigger) -> Iterator[Remedy]:
        event = f"{trigger.events[0]} {'OF' if trigger.watched else 'ON'}"
        effects = [f"{_WRITES[write.verb]} % {write.table}" for write in trigger.writes] or ["RAISE ("] * trigger.raises
        pattern = " % ".join([event, "BEGIN", *effects])
        yield _fragment(trigger.table, "trigger", pattern)
        # Only its name tells it from another of the same event and effect.
        yield _fragment(trigger.table, "trigger", f"{trigger.name} % {pattern}")

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char(9, 10, 13, 32))"

    def no_number(self, column: Column) -> Iterator[Flaw]:
        yield f"typeof({column.ref}) IN ('text', 'blob')", "is not a number"

    def no_time(self, column: Column, stamp: Stamp) -> Iterator[Flaw]:
        ref = column.ref
        if stamp.unit is Unit.ISO:
            shape = "____-__-__" + stamp.pattern[8:9]
            unread = f"{ref} NOT LIKE '{shape}%' OR ({ref} IS NOT NULL AND julianday({ref}) IS NULL)"
            yield unread, f"is not a time like {'2000-12-31' + (stamp.pattern[8:9] + '23:59') * stamp.has_time}"
        else:
            # Text sorts above every number.
            yield from super().no_time(column, stamp)

    def garbled(self, text: str) -> Iterator[Flaw]:
        # A lead byte of UTF-8 and its continuation bytes, as Latin-1 or Windows-1252 shows them.
        pair = _glob("Â-ÅÎ-Ñ", "\x80-¿")
        triple = _glob("à-ð", "\x80-¿€", "\x80-¿™œ")
        yield f"{text} GLOB {pair} OR {text} GLOB {triple}", "is mojibake"
        yield f"instr({text}, char(65533))", "holds U+FFFD"

    def wrong_json(self, column: Column, kind: str) -> Iterator[Flaw]:
        ref = column.ref
        wrong = f"iif(json_valid({ref}), json_type({ref}), '') <> '{kind}'" if kind else f"NOT json_valid({ref})"
        yield f"{ref} IS NOT NULL AND {wrong}", f"is not a JSON {kind or 'value'}"

    def lacks_key(self, column: Column, key: str) -> str:
        return f"json_valid({column.ref}) AND json_type({column.ref}, {literal(f'$.{key}')}) IS NULL"

    def dead_vector(self, column: Column, vector: Vector) -> Iterator[Flaw]:
        ref, size = column.ref, vector.width * _BITS[vector.element] // 8
        if not column.vector:
            # A host with plain blobs may lack sqlite-vec. A float ends in 7F or FF only if it is huge or NaN.
            dead = f"length({ref}) <> {size} OR {ref} = zeroblob({size}) OR hex(substr({ref}, 4, 1)) IN ('7F', 'FF')"
            yield dead, "is all zeros, NaN or of another width"
        elif vector.element == "float":
            norm = f"vec_distance_l2({ref}, zeroblob(length({ref})))"
            yield f"coalesce({norm}, 0) NOT BETWEEN 1e-30 AND 1e30", "is all zeros or NaN"
        else:
            yield f"{ref} = zeroblob({size})", "is all zeros"

    def entries(self, table: Table, key: str) -> str:
        # Reading an external-content table reads its source, whatever the index holds.
        if table.content is None:
            return super().entries(table, key)
        return f"SELECT id FROM {identifier(f'{table.name}_docsize')}"

    def stale_words(self, index: Table, key: str, source: Table, source_key: str, column: Column) -> str | None:
        ref = column.ref
        if index.content is None:
            now = f"SELECT {source_key}, {ref} FROM {source.ref} WHERE {ref} <> ''"
            return f"{now} EXCEPT SELECT {key}, {ref} FROM {index.ref}"
        if re.search(r"(?i)\bdetail\s*=\W*(none|column)", index.sql):
            return None
        # A phrase query for each row is slow, so only the newest are asked. Text without a word has no entry.
        newest = f"SELECT {source_key} AS _key, {ref} AS _text FROM {source.ref} ORDER BY 1 DESC LIMIT {_NEWEST_ROWS}"
        found = (
            f"""SELECT 1 FROM {index.ref} WHERE {ref} MATCH '"' || replace(_text, '"', '""') || '"' AND rowid = _key"""
        )
        return f"SELECT 1 FROM ({newest})\n  WHERE _text GLOB '*[A-Za-z][A-Za-z][A-Za-z]*' AND NOT EXISTS (\n  {found})"
