"""Rows as SQL."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._seed import times
from gameable._seed.maker import Maker
from gameable._seed.vectors import run_of
from hypothesis_ddl.schema.model import Storage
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


def _cell(maker: Maker, name: str, row: Row, nth: int, count: int) -> str:
    domain, dialect, value = maker.domains[name], maker.limits.dialect, row[name]
    if value is not None and (vector := maker.vectors.get(name)):
        run = run_of(vector, maker.random_seed, nth)
        if domain.kind in (ValueKind.TEXT, ValueKind.JSON) or not (domain.column.vector or dialect.blob_vectors):
            return dialect.literal(f"[{','.join(f'{number:.5f}' for number in run * (vector.width // len(run)))}]")
        return dialect.repeated_vector(domain.column, vector, run)
    moment = None if name in maker.fixed else times.relative(domain, value, dialect, count)
    return moment or dialect.literal(value)
