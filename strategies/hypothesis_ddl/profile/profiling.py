"""Build a table's profile, from a database's answers or from the DDL alone.

What a column is, is judged by its declaration, its name and a sample of its values.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.profile.facts import ColumnProfile, Role, TableProfile, Unit, Value
from hypothesis_ddl.profile.stamps import stamp_of
from hypothesis_ddl.profile.words import CHOICES, VECTORS, is_id, says
from hypothesis_ddl.schema.model import Column, Family, Schema, Storage, Table

Ask = Callable[[str], Sequence[Sequence[object]]]
"""Gives a query's rows, and none where the database refuses it."""

ASSUMED_ROWS = 10
_SAMPLED_ROWS = 5000
_COUNTED_FIRST = 200_000
_SAMPLED_VALUES = 60
_SAMPLED_CHARACTERS = 2000
_LONG_VALUE = 500
"""Longer values are too slow to sort by the million. Where the sampled rows all differ, the rest are taken to."""
MOST_CHOICES = 12


def measure(schema: Schema, table: Table, ask: Ask) -> TableProfile:
    """Profile a table by querying it.

    Where the database refuses a query, the figure is assumed so that no fault is left out, and its column is listed in
    `unmeasured`.
    """
    dialect = dialect_named(schema.dialect)
    unmeasured: dict[str, None] = {}

    def about(part: str) -> Ask:
        def noting(query: str) -> Sequence[Sequence[object]]:
            answer = ask(query)
            if not answer:
                unmeasured[part] = None
            return answer

        return noting

    rows = count_rows(table, about(""))
    if table.storage in (Storage.SEARCH, Storage.VIRTUAL):
        return TableProfile(rows, {}, tuple(unmeasured))
    moment = now(schema, about(""))
    columns = {c.name: _measure(dialect, table, c, rows, moment, about(c.name)) for c in table.columns}
    return TableProfile(rows, columns, tuple(unmeasured))


def count_rows(table: Table, ask: Ask) -> int:
    return count(ask, f"SELECT count(*) FROM {table.ref}", refused=ASSUMED_ROWS)


def now(schema: Schema, ask: Ask) -> int:
    """The database's time, in epoch seconds."""
    return count(ask, f"SELECT {dialect_named(schema.dialect).now}", refused=0)


def assume(schema: Schema, table: Table) -> TableProfile:
    """The profile of a table that is taken to hold a few ordinary rows."""
    dialect = dialect_named(schema.dialect)
    columns = () if table.storage in (Storage.SEARCH, Storage.VIRTUAL) else table.columns
    return TableProfile(
        ASSUMED_ROWS, {c.name: _classify(dialect, table, c, (), ASSUMED_ROWS, ASSUMED_ROWS, None) for c in columns}
    )


def linked(profile: TableProfile, columns: Collection[str]) -> TableProfile:
    """The profile with these columns known to be links."""
    links = {name: replace(column, role=Role.LINK) for name, column in profile.columns.items() if name in columns}
    return replace(profile, columns={**profile.columns, **links})


def count(ask: Ask, query: str, *, refused: int) -> int:
    """The number that a query of one row gives. `refused` stands in for it where the database gives no answer."""
    cell = next((row[0] for row in ask(query)), refused)
    return int(cell) if isinstance(cell, int | float) else 0


def _classify(
    dialect: Dialect, table: Table, column: Column, sample: Sequence[Value], filled: int, distinct: int, now: int | None
) -> ColumnProfile:
    stamp = stamp_of(column, sample, native=dialect.native_times, now=now)
    role = Role.TIME if stamp else _role_of(table, column, sample, filled, distinct)
    # In a strictly typed engine many types print as text, and take none of text's functions.
    evidence = sample if dialect.stores_any_type else ()
    numeric, textual = _is_numeric(column, evidence), _is_textual(column, evidence)
    textual = textual and not column.enum
    if role in (Role.TEXT, Role.JSON) and not textual and column.family is not Family.JSON:
        role = Role.OTHER
    return ColumnProfile(role, filled, distinct, numeric, textual and not numeric, sample=tuple(sample), stamp=stamp)


def _measure(dialect: Dialect, table: Table, column: Column, rows: int, now: int, ask: Ask) -> ColumnProfile:
    ref, filled = column.ref, rows
    if rows and not (column.vector and table.storage is Storage.VECTOR):
        filled -= count(ask, _count_nulls(table, column), refused=0)
    if column.vector or not filled:
        return _classify(dialect, table, column, (), filled, 0, now)
    value = dialect.comparable(column, ref)
    some = f"(SELECT {value} AS v FROM {table.ref} WHERE {ref} IS NOT NULL LIMIT {_SAMPLED_ROWS}) AS some_rows"
    distinct = count(ask, _count_different(some), refused=min(filled, 2))
    cells = [row[0] for row in ask(f"SELECT DISTINCT v FROM {some} LIMIT {_SAMPLED_VALUES}")]
    if distinct == _SAMPLED_ROWS < filled:
        declared = any(key.columns == (column.name,) for key in table.unique_keys)
        documents = all(isinstance(cell, str | bytes) and len(cell) > _LONG_VALUE for cell in cells)
        distinct = filled if declared or documents else _distinct(table, column, value, filled, ask)
    sample = [c[:_SAMPLED_CHARACTERS] if isinstance(c, str) else c for c in cells if isinstance(c, int | float | str)]
    profile = _classify(dialect, table, column, sample, filled, distinct, now)
    if profile.role is Role.VECTOR or (column.family is Family.OTHER and cells and not sample):
        return _blobs(profile, cells)
    return _bounds(dialect, table, column, profile, ask)


def _count_nulls(table: Table, column: Column) -> str:
    # To PostgreSQL a composite value IS NULL where all its fields are, although it counts as a value.
    if column.family is Family.OTHER:
        return f"SELECT count(*) - count({column.ref}) FROM {table.ref}"
    # An engine needs no scan for this where the column is indexed, or can have no NULL.
    return f"SELECT count(*) FROM {table.ref} WHERE {column.ref} IS NULL"


def _distinct(table: Table, column: Column, value: str, filled: int, ask: Ask) -> int:
    """The number of different values. Sorting millions is slow, so a repeat among the first ones ends the count."""
    values = f"SELECT {value} AS v FROM {table.ref} WHERE {column.ref} IS NOT NULL"
    if filled > _COUNTED_FIRST:
        first = f"({values} LIMIT {_COUNTED_FIRST}) AS some_rows"
        distinct = count(ask, _count_different(first), refused=_SAMPLED_ROWS)
        if distinct < _COUNTED_FIRST:
            return distinct
    return count(ask, _count_different(f"({values}) AS all_rows"), refused=_SAMPLED_ROWS)


def _count_different(rows: str) -> str:
    """A query for the number of values of `v`. SQLite groups many or long values far quicker than count(DISTINCT)."""
    return f"SELECT count(*) FROM (SELECT v FROM {rows} GROUP BY v) AS different"


def _blobs(profile: ColumnProfile, cells: Sequence[object]) -> ColumnProfile:
    """The profile of a blob column.

    It holds vectors only if all blobs have one size, a multiple of 4, kept in `high`.
    """
    sizes = {len(cell) for cell in cells if isinstance(cell, bytes)}
    if profile.role is Role.VECTOR and len(sizes) == 1 and (size := min(sizes)) and size % 4 == 0:
        return replace(profile, high=size)
    return replace(profile, role=Role.OTHER)


def _bounds(dialect: Dialect, table: Table, column: Column, profile: ColumnProfile, ask: Ask) -> ColumnProfile:
    """The profile with the column's blanks, its least and greatest value, its sequence's state and its ages."""
    ref = column.ref
    if profile.numeric:
        query = f"SELECT {dialect.count_where(f'{ref} = 0')}, min({ref}), max({ref}) FROM {table.ref}"
        if table.primary_key[:1] == (column.name,):
            # As subqueries, each uses the key's index.
            ends = ", ".join(f"(SELECT {end}({ref}) FROM {table.ref})" for end in ("min", "max"))
            query = f"SELECT (SELECT count(*) FROM {table.ref} WHERE {ref} = 0), {ends}"
        for zeros, *bounds in ask(query):
            low, high = (cell if isinstance(cell, int | float) else None for cell in bounds)
            profile = replace(profile, blanks=zeros if isinstance(zeros, int) else 0, low=low, high=high)
    elif profile.textual:
        profile = replace(profile, blanks=count(ask, f"SELECT count(*) FROM {table.ref} WHERE {ref} = ''", refused=0))
    if next_id := dialect.next_serial(column):
        profile = replace(profile, lagging=count(ask, next_id, refused=0) <= (profile.high or 0))
    if first_id := dialect.first_serial(column):
        (start,) = next(iter(ask(f"SELECT ({first_id})")), (None,))
        profile = replace(profile, start=start if isinstance(start, int) else None)
    if profile.stamp:
        newest, oldest = _ages(dialect, table, column, profile, ask)
        profile = replace(profile, newest=newest, oldest=oldest)
    return profile


def _ages(dialect: Dialect, table: Table, column: Column, profile: ColumnProfile, ask: Ask) -> tuple[int, int]:
    """The age of the newest timestamp, and of the oldest."""
    stamp = profile.stamp
    assert stamp is not None
    each = dialect.age(column.ref, stamp)
    queries = [f"SELECT min({each}), max({each}) FROM {table.ref}"]
    # Reading millions of times is slow. Where they sort, the two ends will do, unless one of those is no time.
    if profile.filled > _COUNTED_FIRST and stamp.unit is not Unit.WRITTEN:
        ends = ", ".join(f"(SELECT {end}({column.ref}) FROM {table.ref}) AS _{end}" for end in ("min", "max"))
        queries.insert(
            0, f"SELECT {dialect.age('_max', stamp)}, {dialect.age('_min', stamp)} FROM (SELECT {ends}) AS _ends"
        )
    for newest, oldest in (row for query in queries for row in ask(query)):
        if isinstance(newest, int | float) and isinstance(oldest, int | float):
            return int(newest), int(oldest)
    return 0, 0


def _role_of(table: Table, column: Column, sample: Sequence[Value], filled: int, distinct: int) -> Role:
    """The role of a column that holds no timestamps and links nowhere."""
    if column.vector or (column.family is Family.BLOB and says(column.name, VECTORS)):
        return Role.VECTOR
    if column.serial or table.primary_key == (column.name,):
        return Role.KEY
    if column.family is Family.JSON or (sample and all(_looks_like_json(value) for value in sample)):
        return Role.JSON
    if column.family is Family.BOOLEAN:
        return Role.FLAG
    if _is_numeric(column, sample):
        if is_id(column.name):
            return Role.KEY
        whole = column.family is not Family.REAL
        return Role.FLAG if whole and filled > 3 and sample and set(sample) <= {0, 1} else Role.NUMBER
    if not _is_textual(column, sample):
        return Role.CHOICE if column.choices else Role.OTHER
    few = 0 < distinct <= MOST_CHOICES and (distinct * 2 <= filled or says(column.name, CHOICES))
    return Role.CHOICE if column.choices or few else Role.TEXT


def _is_numeric(column: Column, sample: Sequence[Value]) -> bool:
    if column.family in (Family.INTEGER, Family.REAL):
        return True
    return column.family is not Family.BOOLEAN and bool(sample) and not any(isinstance(v, str) for v in sample)


def _is_textual(column: Column, sample: Sequence[Value]) -> bool:
    return column.family is Family.TEXT or (bool(sample) and all(isinstance(value, str) for value in sample))


def _looks_like_json(value: Value) -> bool:
    return (
        isinstance(value, str)
        and re.match(r'\s*(\{\s*["}]|\[\s*(["{\[\]]|-?[\d.eE+-]+\s*[,\]]|true|false|null))', value) is not None
    )
