"""All that a table demands of one row."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Family, Schema, Table
from hypothesis_ddl.valid_rows import syntax
from hypothesis_ddl.valid_rows.domains import Domain, declared_domain
from hypothesis_ddl.valid_rows.evaluate import Evaluator, Unknown
from hypothesis_ddl.valid_rows.narrowing import narrowed, retyped
from hypothesis_ddl.valid_rows.values import Cell, Row, Unsure, truth


@dataclass(frozen=True, eq=False)
class Check:
    label: str
    """The constraint as people know it."""
    condition: exp.Expr
    """One of its conjuncts, with generated columns replaced by their expressions."""
    columns: tuple[str, ...]


class RowLimits:
    """The domains of the columns that an INSERT may name, and the CHECKs on them."""

    def __init__(self, schema: Schema, table: Table) -> None:
        self.table = table
        self.dialect: Dialect = dialect_named(schema.dialect)
        self.evaluator = Evaluator(table, self.dialect)
        self.checks: list[Check] = []
        self.unknown: dict[str, str] = {}
        """For each constraint that cannot be evaluated, the part of it that is the cause."""
        self.domains: dict[str, Domain] = {
            column.name: declared_domain(table, column, self.dialect)
            for column in table.columns
            if not column.generated
        }
        for tree in self._computed(schema):
            self._retype(tree)
        conditions = list(self._conditions())
        for _, condition in conditions:
            self._retype(condition)
        for label, condition in conditions:
            self._adopt(label, condition)

    def value(self, node: exp.Expr, row: Row) -> Cell:
        """May raise Unsure."""
        return self.evaluator.formula(node)(_Stored(self, row))

    def holds(self, check: Check, row: Row) -> bool:
        try:
            return truth(self.value(check.condition, row)) is not False
        except Unsure:
            return False

    def broken(self, row: Row) -> list[Check]:
        return [check for check in self.checks if not self.holds(check, row)]

    def read(self, expression: str) -> exp.Expr:
        """An expression, or a term of an index. May raise Unknown."""
        expression = re.sub(r"(?i)\s+(asc|desc)$", "", expression)
        root = exp.Tuple(expressions=[syntax.read(expression, self.table, self.dialect)])
        for use in list(root.find_all(exp.Column)):
            if (column := self.table.column(use.name)) and column.generated:
                use.replace(_typed(self.read(column.formula), column, self.dialect))
        tree: exp.Expr = root.expressions[0].pop()
        return tree

    def _computed(self, schema: Schema) -> Iterator[exp.Expr]:
        """What the engine works out for each row, and may fail on: generated columns and indexed expressions."""
        texts = [column.ref for column in self.table.columns if column.generated]
        for index in schema.indexes_on(self.table.name):
            texts += [*index.terms, index.where or ""]
        for text in texts:
            if text and text not in self.domains:
                with suppress(Unknown):
                    yield self.read(text)

    def _conditions(self) -> Iterator[tuple[str, exp.Expr]]:
        inherited = (
            Constraint(ConstraintKind.CHECK, (), expression=text) for c in self.table.columns for text in c.base_checks
        )
        for constraint in (*self.table.constraints, *inherited):
            column = self.table.column(constraint.columns[0]) if constraint.columns else None
            if constraint.kind is ConstraintKind.CHECK:
                text = constraint.expression
                label = f"CHECK {f'{constraint.name} ' if constraint.name else ''}({' '.join(text.split())})"
            elif constraint.kind is ConstraintKind.NOT_NULL and column and column.generated:
                text, label = f"{column.ref} IS NOT NULL", f"NOT NULL on the generated column {column.name}"
            else:
                continue
            try:
                yield from ((label, condition) for condition in syntax.conjuncts(self.read(text)))
            except Unknown as error:
                self.unknown[label] = str(error)

    def _retype(self, tree: exp.Expr) -> None:
        for name in self._named(tree):
            self.domains[name] = retyped(self.domains[name], tree)

    def _adopt(self, label: str, condition: exp.Expr) -> None:
        names = self._named(condition)
        try:
            self.evaluator.formula(condition)
            if len(names) == 1:
                self.domains[names[0]] = narrowed(self.domains[names[0]], condition, self.evaluator)
            self.checks.append(Check(label, condition, names))
        except (Unknown, Unsure) as error:
            self.unknown[label] = str(error) or condition.sql(self.dialect.sqlglot)

    def _named(self, tree: exp.Expr) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(use.name for use in tree.find_all(exp.Column, bfs=False) if use.name in self.domains)
        )


class _Stored(dict[str, Cell]):
    """A row as the engine keeps it: a column may hold 2.0 as 2, which divides differently."""

    def __init__(self, limits: RowLimits, row: Row) -> None:
        self._limits, self._row = limits, row

    def __missing__(self, name: str) -> Cell:
        value = self._row[name]
        if isinstance(value, float) and value.is_integer():
            return value if self._limits.dialect.keeps_floats(self._limits.domains[name].column) else int(value)
        return value


def _typed(tree: exp.Expr, column: Column, dialect: Dialect) -> exp.Expr:
    """A generated column converts its value to its own type."""
    if column.family is Family.REAL and dialect.keeps_floats(column):
        return exp.Mul(this=tree, expression=exp.Literal.number("1.0"))
    return exp.Cast(this=tree, to=exp.DataType.build("text")) if column.family is Family.TEXT else tree
