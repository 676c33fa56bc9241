"""The Hypothesis strategy for rows that a table accepts."""

from __future__ import annotations

from functools import partial
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from hypothesis_jsonschema import from_schema

from hypothesis_ddl.schema.model import Schema, Storage, Table
from hypothesis_ddl.valid_rows.candidates import nth_value
from hypothesis_ddl.valid_rows.domains import Domain, ValueKind
from hypothesis_ddl.valid_rows.json_schema import decoded, plain_schema, value_schema
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.repair import repair
from hypothesis_ddl.valid_rows.values import Cell, Row


def row_strategy(schema: Schema, table: Table, *, plain: bool = False) -> st.SearchStrategy[dict[str, Cell]]:
    """Rows, by column name, that the empty table accepts while foreign keys are off. Triggers are not considered.

    It shrinks towards the plainest row: NULL where that is allowed, else the number nearest to zero, the shortest
    text, the first choice, 2000-01-01, `[]` or the zero vector. Generated columns are left out.

    With `plain` the rows are for a reader and the database is the judge: a few small values, never NULL, no times,
    blobs or vectors, and a CHECK is held only where that is easy.
    """
    limits = RowLimits(schema, table)
    if plain:
        return _plain_rows(limits)
    fallback = _some_valid_row(limits)
    # One strategy for each column: given an object's schema, hypothesis-jsonschema rebuilds them for every draw.
    columns = {name: _values(limits, domain, fallback[name]) for name, domain in limits.domains.items()}
    return st.fixed_dictionaries(columns).map(lambda row: _valid(limits, row, fallback))


def _values(limits: RowLimits, domain: Domain, fallback: Cell) -> st.SearchStrategy[Cell]:
    drawn = from_schema(value_schema(domain), allow_x00=False).map(partial(decoded, domain, limits.dialect))

    def admitted(value: Cell) -> Cell:
        if domain.admits(value):
            return value
        other = nth_value(domain, len(repr(value)))
        return other if domain.admits(other) else fallback

    values = drawn.map(admitted)
    return st.none() | values if domain.nullable else values


def _valid(limits: RowLimits, row: Row, fallback: Row) -> dict[str, Cell]:
    """Never a filter: a table with many CHECKs would fail Hypothesis's health checks."""
    checked = {name: fallback[name] for check in limits.checks for name in check.columns}
    found = repair(limits, row) or {**row, **checked}
    return {name: found[name] for name in limits.domains}


def _some_valid_row(limits: RowLimits) -> Row:
    name = limits.table.name
    if limits.table.storage is Storage.VIRTUAL:
        raise InvalidArgument(f"Cannot draw rows of {name}: the columns of its virtual table module are not known.")
    for label, part in limits.unknown.items():
        raise InvalidArgument(
            f"Cannot draw rows of {name}: {label} cannot be evaluated outside the database, because of `{part}`."
            " Draw from DDL without it, and filter the rows yourself."
        )
    rows = [{column: _plainest(limits, domain, nth) for column, domain in limits.domains.items()} for nth in (0, 1, 7)]
    for column, domain in limits.domains.items():
        if not domain.admits(rows[0][column]):
            causes = " and ".join(dict.fromkeys(check.label for check in limits.checks if column in check.columns))
            fits = f"fits {causes}" if causes else f"has the type {domain.column.type}"
            raise InvalidArgument(f"Cannot draw rows of {name}: no value of {column} was found that {fits}.")
    for row in rows:
        if all(limits.domains[column].admits(value) for column, value in row.items()):
            found = repair(limits, row)
            if found is not None:
                return found
    causes = " and ".join(dict.fromkeys(check.label for check in limits.broken(rows[0])))
    raise InvalidArgument(f"Cannot draw rows of {name}: no row was found that surely satisfies {causes}.")


def _plainest(limits: RowLimits, domain: Domain, nth: int) -> Cell:
    if domain.kind is ValueKind.VECTOR:
        return decoded(domain, limits.dialect, [0])
    return next((value for at in range(nth, nth + 20) if domain.admits(value := nth_value(domain, at))), None)


def _plain_rows(limits: RowLimits) -> st.SearchStrategy[dict[str, Cell]]:
    schemas = {name: found for name, domain in limits.domains.items() if (found := plain_schema(domain))}
    rest = {name: nth_value(domain, 0) for name, domain in limits.domains.items() if name not in schemas}

    def mended(row: dict[str, Any]) -> dict[str, Cell]:
        drawn = {name: limits.domains[name].cast(row[name]) for name in schemas}
        found = repair(limits, drawn | rest) or drawn
        return {name: value if found[name] is None else found[name] for name, value in drawn.items()}

    # A codec would make Hypothesis build a table of the characters that it can encode, which takes seconds.
    return st.fixed_dictionaries({name: from_schema(found, codec=None) for name, found in schemas.items()}).map(mended)
