"""Rows as SQL."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._seed import times
from gameable._seed.links import ROWID, key_of
from gameable._seed.maker import Maker
from gameable._seed.vectors import run_of
from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.schema.model import Family, Storage, Table
from hypothesis_ddl.valid_rows.domains import ValueKind
from hypothesis_ddl.valid_rows.values import Row


def inserts(maker: Maker, rows: Sequence[Row]) -> list[str]:
    """Without semicolons. One statement for a table, in which `now` stands still and rows may point at each other."""
    table, dialect = maker.table, maker.limits.dialect
    # A column of an unknown type is left to its default.
    columns = [domain.column for domain in maker.domains.values() if domain.kind is not ValueKind.UNKNOWN]
    if not columns:
        return [f"INSERT INTO {table.ref} DEFAULT VALUES" for _ in rows]
    head = f"{dialect.insert_into(table, columns)} VALUES"
    lines = [
        f"({', '.join(_cell(maker, column.name, row, nth, len(rows)) for column in columns)})"
        for nth, row in enumerate(rows)
    ]
    if table.storage is Storage.VECTOR:
        # In a list of several rows, a value forgets that it is a bit or int8 vector.
        return [f"{head} {line}" for line in lines]
    return [f"{head}\n  " + ",\n  ".join(lines)] if lines else []


def catching_up(table: Table, dialect: Dialect) -> list[str]:
    """A sequence does not notice the ids that were given, and would hand them out again. One that is ahead stays."""
    return [
        f"SELECT setval({dialect.literal(column.sequence)}, max({column.ref})::bigint) FROM {table.ref} "
        f"HAVING max({column.ref}) >= (SELECT last_value FROM {column.sequence})"
        for column in table.columns
        if column.sequence and column.family in (Family.INTEGER, Family.REAL)
    ]


def indexing(table: Table, source: Table | None) -> str | None:
    """The statement that fills a search table from its source, if it has one."""
    if table.content:
        return f"INSERT INTO {table.ref} ({table.ref}) VALUES ('rebuild')"
    if source is None or not any(source.column(column.name) for column in table.columns):
        return None
    key = key_of(source)
    texts = [column for column in source.columns if column.family is Family.TEXT and column != key]
    pairs = {ROWID.ref: source.row_key[0]} if source.row_key == (ROWID.ref,) or (key and key.serial) else {}
    for column in table.columns:
        stand_in = key if column.name.lower().endswith("id") else next(iter(texts), None)
        if own := source.column(column.name) or stand_in:
            pairs[column.ref] = own.ref
    return f"INSERT INTO {table.ref} ({', '.join(pairs)}) SELECT {', '.join(pairs.values())} FROM {source.ref}"


def _cell(maker: Maker, name: str, row: Row, nth: int, count: int) -> str:
    domain, dialect, value = maker.domains[name], maker.limits.dialect, row[name]
    if value is not None and (vector := maker.vectors.get(name)):
        run = run_of(vector, maker.random_seed, nth)
        if domain.kind in (ValueKind.TEXT, ValueKind.JSON) or not (domain.column.vector or dialect.loosely_typed):
            return dialect.literal(f"[{','.join(f'{number:.5f}' for number in run * (vector.width // len(run)))}]")
        return dialect.repeated_vector(domain.column, vector, run)
    moment = None if name in maker.fixed else times.relative(domain, value, dialect, count)
    return moment or dialect.literal(value)
