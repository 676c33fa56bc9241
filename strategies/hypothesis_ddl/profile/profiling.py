"""Build a profile: from a database's answers, or from the DDL alone."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.profile import roles
from hypothesis_ddl.profile.facts import ColumnProfile, Role, Stamp, TableProfile, Unit, Value
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table

Ask = Callable[[str], Sequence[Sequence[object]]]
"""Gives a query's rows, and none where the database refuses it."""

ASSUMED_ROWS = 10
_SAMPLED_ROWS = 5000
_SAMPLED_VALUES = 60
_SAMPLED_CHARACTERS = 2000


def measure(schema: Schema, table: Table, ask: Ask) -> TableProfile:
    dialect = dialect_named(schema.dialect)
    rows = count(ask, f"SELECT count(*) FROM {table.ref}")
    if table.storage in (Storage.SEARCH, Storage.VIRTUAL):
        return TableProfile(rows, {})
    now = count(ask, f"SELECT {dialect.moment(Stamp(Unit.SECONDS))}")
    return TableProfile(rows, {c.name: _measure(dialect, table, c, rows, now, ask) for c in table.columns})


def assume(schema: Schema, table: Table) -> TableProfile:
    """The profile of a table that is taken to hold a few ordinary rows."""
    dialect = dialect_named(schema.dialect)
    columns = () if table.storage in (Storage.SEARCH, Storage.VIRTUAL) else table.columns
    return TableProfile(
        ASSUMED_ROWS, {c.name: _classify(dialect, table, c, (), ASSUMED_ROWS, ASSUMED_ROWS, None) for c in columns}
    )


def linked(profile: TableProfile, columns: Collection[str]) -> TableProfile:
    """The profile with these columns known to be links."""
    return replace(
        profile,
        columns={
            name: replace(column, role=Role.LINK) if name in columns else column
            for name, column in profile.columns.items()
        },
    )


def count(ask: Ask, query: str) -> int:
    cell = next((row[0] for row in ask(query)), None)
    return int(cell) if isinstance(cell, int | float) else 0


def _classify(
    dialect: Dialect, table: Table, column: Column, sample: Sequence[Value], filled: int, distinct: int, now: int | None
) -> ColumnProfile:
    stamp = roles.stamp_of(column, sample, native=dialect.native_times, now=now)
    role = Role.TIME if stamp else roles.role_of(table, column, sample, filled, distinct)
    # In a strictly typed engine many types print as text, and take none of text's functions.
    evidence = sample if dialect.stores_any_type else ()
    numeric, textual = roles.is_numeric(column, evidence), roles.is_textual(column, evidence)
    textual = textual and not column.enum
    if role in (Role.TEXT, Role.JSON) and not textual and column.family is not Family.JSON:
        role = Role.OTHER
    return ColumnProfile(role, filled, distinct, numeric, textual and not numeric, sample=tuple(sample), stamp=stamp)


def _measure(dialect: Dialect, table: Table, column: Column, rows: int, now: int, ask: Ask) -> ColumnProfile:
    if column.vector or not rows:
        filled = rows if table.storage is Storage.VECTOR else count(ask, f"SELECT count({column.ref}) FROM {table.ref}")
        return _classify(dialect, table, column, (), filled, 0, now)
    ref, value = column.ref, dialect.comparable(column, column.ref)
    filled = count(ask, f"SELECT count({ref}) FROM {table.ref}")
    some = f"(SELECT {value} AS v FROM {table.ref} WHERE {ref} IS NOT NULL LIMIT {_SAMPLED_ROWS}) AS some_rows"
    distinct = count(ask, f"SELECT count(DISTINCT v) FROM {some}")
    if distinct == _SAMPLED_ROWS < filled:
        declared = table.primary_key == (column.name,)
        distinct = filled if declared else count(ask, f"SELECT count(DISTINCT {value}) FROM {table.ref}")
    cells = [row[0] for row in ask(f"SELECT DISTINCT v FROM {some} LIMIT {_SAMPLED_VALUES}")]
    sample = [c[:_SAMPLED_CHARACTERS] if isinstance(c, str) else c for c in cells if isinstance(c, int | float | str)]
    profile = _classify(dialect, table, column, sample, filled, distinct, now)
    if profile.role is Role.VECTOR or (column.family is Family.OTHER and cells and not sample):
        return _blobs(profile, cells)
    return _bounds(dialect, table, column, profile, ask) if filled else profile


def _blobs(profile: ColumnProfile, cells: Sequence[object]) -> ColumnProfile:
    """Blobs are vectors only where all have one size, of whole floats. `high` is then that size."""
    sizes = {len(cell) for cell in cells if isinstance(cell, bytes)}
    if profile.role is Role.VECTOR and len(sizes) == 1 and (size := min(sizes)) and size % 4 == 0:
        return replace(profile, high=size)
    return replace(profile, role=Role.OTHER)


def _bounds(dialect: Dialect, table: Table, column: Column, profile: ColumnProfile, ask: Ask) -> ColumnProfile:
    ref = column.ref
    if profile.numeric or profile.textual:
        blank = "0" if profile.numeric else "''"
        profile = replace(profile, blanks=count(ask, f"SELECT count(*) FROM {table.ref} WHERE {ref} = {blank}"))
    if profile.numeric:
        for row in ask(f"SELECT min({ref}), max({ref}) FROM {table.ref}"):
            low, high = (cell if isinstance(cell, int | float) else None for cell in row)
            profile = replace(profile, low=low, high=high)
    if query := dialect.next_serial(column):
        profile = replace(profile, lagging=count(ask, query) <= (profile.high or 0))
    if query := dialect.first_serial(column):
        profile = replace(profile, start=next((row[0] for row in ask(query) if isinstance(row[0], int)), None))
    if profile.stamp:
        age = dialect.age(ref, profile.stamp)
        for row in ask(f"SELECT min({age}), max({age}) FROM {table.ref}"):
            newest, oldest = (int(cell) if isinstance(cell, int | float) else 0 for cell in row)
            profile = replace(profile, newest=newest, oldest=oldest)
    return profile
