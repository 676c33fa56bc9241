"""The public names. docs/hypothesis-ddl.md describes them."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.faults import drawing
from hypothesis_ddl.faults.fault import Fault, Step, describe, render, render_or_empty
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Hints
from hypothesis_ddl.schema.changes import Change, Decoy, Drop, DropColumn, DropConstraint, DropStrict, RenameColumn
from hypothesis_ddl.schema.model import ConstraintKind, Index, Schema, Table, Trigger
from hypothesis_ddl.valid_rows.strategy import row_strategy
from hypothesis_ddl.valid_rows.values import Cell

__all__ = ["Mutation", "Schema", "mutations", "parse_schema", "rows"]


@dataclass(frozen=True)
class Mutation:
    apply: str
    """Plain SQL, of any number of statements."""
    description: str
    operators: tuple[str, ...]
    """One name from the catalogue for each step."""

    def __str__(self) -> str:
        return self.apply


def parse_schema(ddl: str, *, dialect: str = "sqlite") -> Schema:
    """The model of a script's CREATE statements. One that cannot be modelled earns a warning, and can be dropped."""
    schema = dialect_named(dialect).parse(ddl)
    for warning in schema.warnings:
        warnings.warn(warning, stacklevel=2)
    return schema


def mutations(
    schema: Schema | str, *, tables: Collection[str] = (), aspects: Collection[str] = (), max_steps: int = 1
) -> st.SearchStrategy[Mutation]:
    """Ways to break a database of this schema. Shrinks towards one step: the catalogue's first fault, on all rows."""
    schema = _schema(schema)
    if max_steps < 1:
        raise InvalidArgument(f"max_steps is {max_steps}, and must be at least 1.")
    if unknown := set(_many(aspects)) - set(Aspect):
        raise InvalidArgument(f"{min(unknown)!r} is no aspect. Use: {', '.join(Aspect)}.")
    names = [_table(schema, name).name for name in _many(tables)]
    names = names or [each.name for kind in (schema.tables, schema.views, schema.opaque) for each in kind]
    assumed = {table.name: profiling.assume(schema, table) for table in schema.tables}
    survey = Survey(schema, relations.relate(schema, assumed, relations.derivations(schema, Hints()), Hints()), Hints())
    choices = [drawing.steps(survey, variants) for variants in _families(survey, names, _many(aspects) or list(Aspect))]
    if not choices:
        raise InvalidArgument("No fault applies to this schema. Give it a table, or widen `tables` or `aspects`.")
    step = st.sampled_from(choices).flatmap(lambda steps: steps).map(partial(_with_obstacles_dropped, schema))
    drawn = st.lists(step, min_size=1, max_size=max_steps)
    return drawn.map(partial(_mutation, schema))


def rows(schema: Schema | str, table: str | None = None) -> st.SearchStrategy[dict[str, Cell]]:
    """Rows, by column name, that the empty table accepts with foreign keys off. A schema's only table needs no name."""
    schema = _schema(schema)
    if table is None and len(schema.tables) != 1:
        raise InvalidArgument(f"Name one of the tables: {', '.join(each.name for each in schema.tables)}.")
    return row_strategy(schema, schema.tables[0] if table is None else _table(schema, table))


def _schema(schema: Schema | str) -> Schema:
    return parse_schema(schema) if isinstance(schema, str) else schema


def _many(names: Collection[str]) -> Collection[str]:
    return [names] if isinstance(names, str) else names


def _table(schema: Schema, name: str) -> Table:
    table = schema.table(name) or next((each for each in schema.tables if each.name.lower() == name.lower()), None)
    if table is None:
        raise InvalidArgument(f"There is no table {name!r}. Use: {', '.join(each.name for each in schema.tables)}.")
    return table


def _families(survey: Survey, names: Sequence[str], aspects: Collection[str]) -> Iterator[list[Fault]]:
    """The variants of each fault that can be made on these tables, in the catalogue's order."""
    for operator in OPERATORS.values():
        if operator.aspect not in aspects:
            continue
        for name in names:
            for variants in operator.families(survey.site(name)).values():
                if possible := [fault for fault in variants if render_or_empty(survey.schema, [Step(fault)])]:
                    yield possible


def _with_obstacles_dropped(schema: Schema, step: Step) -> Step:
    """The step, after drops of every constraint that may refuse it. There is no database to ask which ones do."""
    edit, drops = step.fault.edit, list[Change](step.cleared)
    if edit and edit.verb != "DELETE":
        table, copying = edit.table, edit.verb == "INSERT"
        rules = [ConstraintKind.UNIQUE, *(() if copying else (ConstraintKind.CHECK, ConstraintKind.PRIMARY_KEY))]
        written = set(edit.written)
        drops += [
            DropConstraint(table.name, c) for c in table.constraints if c.kind in rules and written & set(c.columns)
        ]
        drops += [
            Drop(index) for index in schema.indexes_on(table.name) if index.unique and written & set(index.columns)
        ]
        drops += [DropStrict(table.name)] if table.strict and not copying else []
    step = replace(step, cleared=())
    for drop in dict.fromkeys(drops):
        wider = replace(step, cleared=(*step.cleared, drop))
        step = wider if render_or_empty(schema, [wider]) else step
    return step


def _hides(step: Step, other: Step) -> bool:
    """Whether the step takes away a table or a column that the other's statements may name."""

    def takes_a_name(change: Change) -> bool:
        dropped = isinstance(change, Drop) and not isinstance(change.target, Index | Trigger)
        return dropped or isinstance(change, Decoy | DropColumn | RenameColumn)

    return bool(other.statements) and any(map(takes_a_name, step.fault.changes))


def _mutation(schema: Schema, drawn: Sequence[Step]) -> Mutation:
    """The steps as one mutation. A step that the ones before it have made impossible is left out."""
    steps: list[Step] = []
    for step in drawn:
        together = [*steps, step]
        if not any(_hides(one, other) for one, other in permutations(together, 2)) and render_or_empty(
            schema, together
        ):
            steps = together
    description = ", and ".join(map(describe, steps))
    return Mutation(render(schema, steps), description, tuple(step.fault.operator for step in steps))
