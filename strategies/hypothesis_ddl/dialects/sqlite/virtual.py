"""CREATE VIRTUAL TABLE: the arguments of vec0 and fts5, and the tables that a module keeps for itself."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from hypothesis_ddl.dialects.sqlite.scripts import read
from hypothesis_ddl.dialects.sqlite.syntax import fold, identifier
from hypothesis_ddl.dialects.sqlite.tables import CACHED_STATEMENTS, read_heading
from hypothesis_ddl.dialects.sqlite.types import family
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Family, Option, Storage, Table, Vector
from hypothesis_ddl.sql import Cursor, Span, Unreadable

_VECTOR = re.compile(r"(float|f32|int8|i8|bit)\w*\s*\[\s*([0-9]{1,9})\s*\]", re.IGNORECASE | re.ASCII)
ELEMENT_BITS = {"float": 32, "int8": 8, "bit": 1}
_ELEMENTS = {"f32": "float", "i8": "int8"}


@dataclass(frozen=True)
class Argument:
    """An argument that declares a column."""

    name: str
    span: Span
    name_span: Span
    type: str = ""
    type_span: Span = Span(0, 0)  # noqa: RUF009
    role: str = ""
    """`PRIMARY`, `PARTITION`, `+` for an auxiliary column, or nothing."""
    metric: Span | None = None

    @property
    def vector(self) -> Vector | None:
        return vector_type(self.type)


@dataclass(frozen=True, eq=False)
class VirtualLayout:
    name: str
    module: str
    columns: dict[str, Argument]
    options: dict[str, str]
    parts: tuple[Span, ...]
    commas: tuple[Span, ...]
    settings: dict[Option, Span]

    @property
    def key(self) -> str | None:
        return next((name for name, column in self.columns.items() if column.role == "PRIMARY"), None)


def vector_type(declared: str) -> Vector | None:
    found = _VECTOR.fullmatch(declared)
    return Vector(_ELEMENTS.get(found[1].lower(), found[1].lower()), int(found[2])) if found else None


def vector_bytes(vector: Vector) -> int:
    return vector.width * ELEMENT_BITS[vector.element] // 8


@lru_cache(CACHED_STATEMENTS)
def virtual_layout(sql: str) -> VirtualLayout:
    cursor = read(sql)
    name = read_heading(cursor).name
    cursor.expect("using")
    module = cursor.name().lower()
    body = cursor.group() if cursor else cursor.rest()
    if cursor:
        raise cursor.unexpected("the end")
    parts, columns, options, settings = body.items(), [], {}, {}
    for part in parts:
        if part.peek(1).key == "=":
            option, value = fold(part.next().value), Cursor(sql, part.tokens[2:])
            options[option] = value.peek().value if len(value.tokens) == 1 else value.text
            if option == "TOKENIZE" and fold(options[option]).strip() != "UNICODE61":
                settings[Option("", part.text)] = part.span
        elif module == Storage.VECTOR:
            columns.append(_vec0_column(part))
        elif module == Storage.SEARCH:
            columns.append(Argument(part.peek().value, part.span, part.peek().span))
    if module in (Storage.VECTOR, Storage.SEARCH) and not columns:
        raise Unreadable("it has no column")
    for column in columns:
        if column.metric and not (metric := sql[column.metric.start : column.metric.end]).lower().endswith("l2"):
            settings[Option(column.name, metric)] = column.metric
    by_name = {column.name: column for column in columns}
    return VirtualLayout(name, module, by_name, options, tuple(part.span for part in parts), body.commas(), settings)


def _vec0_column(cursor: Cursor) -> Argument:
    auxiliary = cursor.take("+")
    name, first = cursor.next(), cursor.position
    cursor.name()
    if cursor and cursor.source[cursor.peek().start] == "[":
        cursor.next()
    declared, role = cursor.since(first), auxiliary or cursor.at("primary", "partition").upper()
    metric = cursor.rest().span if cursor.at("distance_metric") else None
    return Argument(name.value, cursor.span, name.span, declared.text, declared.span, role, metric)


def virtual_table(sql: str) -> Table:
    """The model of a virtual table. The name of its content table is left as it is written."""
    layout = virtual_layout(sql)
    name, ref, key = layout.name, identifier(layout.name), layout.key
    if layout.module == Storage.VECTOR:
        columns = tuple(_vec0_model(column) for column in layout.columns.values())
        rules = (Constraint(ConstraintKind.PRIMARY_KEY, (key,)),) if key else ()
        row_key = (identifier(key) if key else "rowid",)
        return Table(name, ref, sql, columns, rules, Storage.VECTOR, row_key, options=tuple(layout.settings))
    if layout.module == Storage.SEARCH:
        columns = tuple(Column(column, identifier(column), "", Family.TEXT) for column in layout.columns)
        content, content_key = layout.options.get("CONTENT"), layout.options.get("CONTENT_ROWID", "rowid")
        table = Table(name, ref, sql, columns, (), Storage.SEARCH, ("rowid",), options=tuple(layout.settings))
        return replace(table, content=content, content_key=content_key)
    return Table(name, ref, sql, (), (), Storage.VIRTUAL, ("rowid",))


def _vec0_model(column: Argument) -> Column:
    holds = Family.VECTOR if column.vector else family(column.type)
    serial = column.role == "PRIMARY" and holds is Family.INTEGER
    return Column(column.name, identifier(column.name), column.type, holds, serial=serial, vector=column.vector)


def shadow_tables(layout: VirtualLayout) -> set[str]:
    """The folded names of the tables that the module makes. With external content, `docs_content` is not one."""
    options, suffixes = layout.options, []
    if layout.module == Storage.VECTOR:
        suffixes = ["info", "chunks", "rowids"]
        suffixes += ["auxiliary" for column in layout.columns.values() if column.role == "+"]
        numbered = ("vector_chunks", "metadatachunks", "metadatatext")
        suffixes += [f"{stem}{number:02}" for stem in numbered for number in range(len(layout.columns))]
    elif layout.module in ("fts3", "fts4", "fts5"):
        suffixes = ["data", "idx", "config"] if layout.module == "fts5" else ["segments", "segdir", "stat"]
        if "CONTENT" not in options or options.get("CONTENTLESS_UNINDEXED") == "1":
            suffixes.append("content")
        if layout.module != "fts3" and options.get("COLUMNSIZE") != "0":
            suffixes.append("docsize")
    elif layout.module in ("rtree", "rtree_i32", "geopoly"):
        suffixes = ["node", "parent", "rowid"]
    return {fold(f"{layout.name}_{suffix}") for suffix in suffixes}
