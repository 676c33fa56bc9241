"""What a table demands besides its CHECKs: unique keys, and what its triggers and partitions refuse."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlglot import exp

from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.schema.model import Constraint, ConstraintKind, Schema, Table, Trigger
from hypothesis_ddl.valid_rows.evaluate import Unknown
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.values import Cell, Row, Unsure, truth


def inserting(schema: Schema, table: Table) -> list[Trigger]:
    return [trigger for trigger in schema.triggers_on(table.name) if "INSERT" in trigger.events and trigger.enabled]


def guarded(schema: Schema, table: Table) -> Table:
    """The table with a CHECK for what its triggers and partitions refuse."""
    hidden = dialect_named(schema.dialect).hidden_checks(schema, table)
    checks = [Constraint(ConstraintKind.CHECK, (), expression=text) for text in hidden]
    return replace(table, constraints=(*table.constraints, *checks))


@dataclass(frozen=True, eq=False)
class UniqueKey:
    terms: tuple[exp.Expr, ...]
    where: exp.Expr

    @property
    def columns(self) -> list[str]:
        return [use.name for term in self.terms for use in term.find_all(exp.Column)]

    def value(self, limits: RowLimits, row: Row) -> tuple[Cell, ...] | None:
        """Equal for rows that may clash under any collation; None for a row that clashes with none."""
        try:
            values = [limits.value(term, row) for term in self.terms]
            if None in values or not truth(limits.value(self.where, row)):
                return None
        except Unsure:
            values = [row[name] for name in self.columns]
        return tuple(value.lower().rstrip() if isinstance(value, str) else value for value in values)


def unique_keys(schema: Schema, limits: RowLimits) -> list[UniqueKey | None]:
    """None stands for a key that only the database can hold."""
    table = limits.table
    keys = table.unique_keys
    found = [_key(limits, refs(table, key.columns), None) for key in keys]
    return found + [_key(limits, index.terms, index.where) for index in schema.indexes_on(table.name) if index.unique]


def _key(limits: RowLimits, terms: list[str] | tuple[str, ...], where: str | None) -> UniqueKey | None:
    try:
        *trees, condition = (limits.read(text) for text in (*terms, where or "1"))
        for tree in (*trees, condition):
            limits.evaluator.formula(tree)
    except (Unknown, Unsure):
        return None
    return UniqueKey(tuple(trees), condition)
