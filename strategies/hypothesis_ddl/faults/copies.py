"""SQL that adds copies of a table's own rows, under new keys."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import RowEdit
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.schema.model import Column, ConstraintKind
from hypothesis_ddl.sql import all_of, where_clause


def keys_to_renew(site: Site, *, every_key: bool) -> list[Field]:
    """The columns in which a copied row needs new values: one of the primary key, or one of every unique key."""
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
    """SQL for each value of a copied row: a new one in `fresh`, the given one in `given`, else the original's."""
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
    """An edit that inserts each picked row once more. None where the table has no column but an id."""
    values = copied_values(site, fresh, None, given or {})
    if not values:
        return None

    def statements(where: str) -> tuple[str, ...]:
        return (site.insert_select(values, site.table.ref + where_clause(all_of(only, where))),)

    return site.inserts(statements, predicate, Reach.ANY, values)


def padding(
    site: Site, number: int, given: Mapping[Column, str] | None = None, *, first: bool = False
) -> RowEdit | None:
    """An edit that adds so many copies of the last row, or of the first, each with new values in every unique key."""
    table, single = site.table, number == 1
    counter = "nth_copy" if table.column("n") else "n"
    values = copied_values(site, keys_to_renew(site, every_key=True), "1" if single else counter, given or {})
    if not values:
        return None
    end, last = "first" if first else "last", f"{table.ref} ORDER BY {table.key_terms(descending=not first)} LIMIT 1"
    rows = last if single else f"_series, (SELECT * FROM {last}) AS kept"
    sql = ("" if single else f"{_series(counter, number)} ") + site.insert_select(values, rows)
    predicate = f"a copy of the {end} row is added" if single else f"{number:,} copies of the {end} row are added"
    return site.inserts(lambda _: (sql,), predicate, Reach.WHOLE, values)


def _series(name: str, number: int) -> str:
    """A WITH clause for a table `_series` that counts from 1."""
    return (
        f"WITH RECURSIVE _series({name}) AS (SELECT 1 UNION ALL SELECT {name} + 1 FROM _series WHERE {name} < {number})"
    )
