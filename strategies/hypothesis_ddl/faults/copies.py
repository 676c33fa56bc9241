"""SQL that adds copies of a table's own rows, under new keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from hypothesis_ddl.dialects.base import clause
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import RowEdit
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.schema.model import Column, ConstraintKind


def renewed(site: Site, *, every_key: bool) -> list[Field]:
    """The columns that a copy needs new values in: one of the primary key, or one of every unique key."""
    rules = (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE) if every_key else (ConstraintKind.PRIMARY_KEY,)
    keys = [constraint.columns for constraint in site.table.constraints if constraint.kind in rules]
    keys += [index.columns for index in site.schema.indexes_on(site.name) if index.unique and every_key]
    chosen: list[Field] = []
    for key in keys:
        # A new value in a link would be an orphan, and in a choice an unknown value: another fault.
        free = [f for f in site.all_fields if f.name in key and f.role not in (Role.LINK, Role.CHOICE, Role.FLAG)]
        if free and not any(field.name in key for field in chosen):
            # Many copies of one row would share a time.
            chosen.append(([field for field in free if field.role is not Role.TIME] or free)[-1])
    return chosen


def copied_values(
    site: Site, fresh: Iterable[Field], nth: str | None, given: Mapping[Column, str]
) -> dict[Column, str]:
    dialect, table = site.dialect, site.table
    values = {f.column: dialect.stored(f.column, f.ref) for f in site.all_fields if not f.column.serial}
    for field in (*fresh, *(f for f in site.all_fields if f.profile.lagging)):
        if field.column.serial and not field.profile.lagging:
            continue
        if field.profile.stamp:
            values[field.column] = field.ref if nth else dialect.shift(field.ref, field.profile.stamp, -1)
        elif value := dialect.fresh(table, field.column, field.profile, field.ref, nth):
            values[field.column] = value
    return values | dict(given)


def copies(
    site: Site, predicate: str, fresh: Iterable[Field], given: Mapping[Column, str] | None = None, only: str = ""
) -> RowEdit | None:
    """Each picked row is inserted once more. None where the table has nothing but an id."""
    values = copied_values(site, fresh, None, given or {})
    if not values:
        return None
    head = _insert_from(site, values) + site.table.ref

    def statements(where: str) -> tuple[str, ...]:
        return (f"{head}{clause(' AND '.join(filter(None, (only, where))))};",)

    return _adds(site, statements, predicate, values, Reach.ANY)


def padding(
    site: Site, number: int, given: Mapping[Column, str] | None = None, *, first: bool = False
) -> RowEdit | None:
    """That many copies of the last row, or of the first, are added, and no constraint stands in their way."""
    table, single = site.table, number == 1
    counter = "nth_copy" if table.column("n") else "n"
    values = copied_values(site, renewed(site, every_key=True), "1" if single else counter, given or {})
    if not values:
        return None
    order, end = ", ".join(part if first else f"{part} DESC" for part in table.row_key), "first" if first else "last"
    last = f"{table.ref} ORDER BY {order} LIMIT 1"
    sql = _insert_from(site, values)
    sql = f"{sql}{last};" if single else f"{_series(counter, number)} {sql}_series, (SELECT * FROM {last}) AS kept;"
    predicate = f"a copy of the {end} row is added" if single else f"{number:,} copies of the {end} row are added"
    return _adds(site, lambda _: (sql,), predicate, values, Reach.WHOLE)


def _series(name: str, number: int) -> str:
    """A WITH clause for a table `_series` that counts from 1."""
    return (
        f"WITH RECURSIVE _series({name}) AS (SELECT 1 UNION ALL SELECT {name} + 1 FROM _series WHERE {name} < {number})"
    )


def _insert_from(site: Site, values: Mapping[Column, str]) -> str:
    return f"{site.dialect.insert_into(site.table, list(values))} SELECT {', '.join(values.values())} FROM "


def _adds(
    site: Site, statements: Callable[[str], tuple[str, ...]], predicate: str, columns: Iterable[Column], reach: Reach
) -> RowEdit:
    written = tuple(column.name for column in columns)
    noun = f"rows of {site.name}"
    return RowEdit(site.table, "INSERT", statements, noun, predicate, site.rows, site.evidence(), True, written, reach)
