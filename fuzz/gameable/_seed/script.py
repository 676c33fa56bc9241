"""The seed for a baseline."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gameable._engines.base import Sandbox
from gameable._model.errors import InputError, Problem, listed, nearest, shown
from gameable._seed import proof
from gameable._seed.plan import Plan
from gameable._seed.seeder import Seeder
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.schema.model import Schema, Storage


@dataclass(frozen=True)
class Seeded:
    sql: str
    """Proven in the sandbox, also where there are problems. Empty if no table needs rows."""
    problems: tuple[Problem, ...] = ()


def seed_script(sandbox: Sandbox, *, random_seed: int = 0, rows: int = 30, tables: Collection[str] = ()) -> Seeded:
    """Rows for the empty tables; with `tables`, for those and the empty ones that they depend on.

    Raises InputError for a name that is no table, and CouldNotVerify where the sandbox has trouble.
    """
    schema = sandbox.schema()
    asked = [_named(schema, name) for name in tables]
    fillable = [table for table in schema.tables if table.storage is not Storage.VIRTUAL and not table.partition_of]
    empty = proof.empty_tables(sandbox, schema, fillable)
    plan = Plan(schema, empty, asked or [name for name in empty if not is_bookkeeping(name)])
    warnings = tuple(_left_out(schema, asked, empty))
    # Migrations fill a materialized view while its tables are empty.
    refreshes = "".join(f"{statement};\n" for statement in dialect_named(schema.dialect).refresh_views(schema))
    for careful in (False, True):
        seeder = Seeder(sandbox, plan, random_seed, rows, careful=careful)
        sql = seeder.sql and seeder.sql + refreshes
        reason = proof.objection(sandbox, plan, sql, seeder.expected, fresh=True) if sql else None
        if reason is None:
            return Seeded(sql, (*seeder.problems, *warnings))
    problem = Problem(f"Each table takes its rows, but not all at once ({reason}).", "Name the tables to seed.")
    return Seeded("", (problem, *warnings))


def _named(schema: Schema, name: str) -> str:
    known = {table.name.lower(): table.name for table in schema.tables}
    if found := name if schema.table(name) else known.get(name.lower()):
        return found
    close = nearest(name, known)
    tables = listed(list(known.values()))
    cure = f"Did you mean `{known[close]}`?" if close else f"The tables are {tables}." if known else "It has none."
    raise InputError(Problem(f"The baseline has no table {shown(name)}.", cure))


def _left_out(schema: Schema, asked: Collection[str], empty: Collection[str]) -> Iterator[Problem]:
    for table in schema.tables:
        if table.storage is Storage.VIRTUAL and (not asked or table.name in asked):
            yield Problem(f"{table.name} is left out: its virtual table module is not known.", warning=not asked)
        elif table.name in asked and table.partition_of:
            yield Problem(f"{table.name} is a partition.", f"Name {table.partition_of} instead.")
        elif table.name in asked and table.name not in empty:
            yield Problem(f"{table.name} has rows already, and gets no more.", warning=True)
    for other in schema.opaque if not asked else ():
        if other.kind == "TABLE":
            yield Problem(f"{other.name} is left out: {other.reason}.", warning=True)
