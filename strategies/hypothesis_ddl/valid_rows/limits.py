"""All that a table demands of one row: what its CHECKs say of each column alone, and of the columns together."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp

from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.schema import expressions
from hypothesis_ddl.schema.expressions import conjuncts
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Family, Schema, Table
from hypothesis_ddl.sql import Unreadable
from hypothesis_ddl.valid_rows.domains import DATE, Domain, ValueKind, declared_domain
from hypothesis_ddl.valid_rows.evaluate import COMPARISONS, MATCHES, Evaluator, constant
from hypothesis_ddl.valid_rows.values import Cell, Row, Unsure, truth

MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {exp.LT: exp.GT, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.GTE: exp.LTE}
_TYPE_NAMES = {"integer": ValueKind.INTEGER, "real": ValueKind.REAL, "text": ValueKind.TEXT, "blob": ValueKind.BLOB}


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
        """The value of an expression in the row. Raises Unsure where the engine might give another."""
        return self.evaluator.formula(node)(_Stored(self, row))

    def holds(self, check: Check, row: Row) -> bool:
        try:
            return truth(self.value(check.condition, row)) is not False
        except Unsure:
            return False

    def broken(self, row: Row) -> list[Check]:
        return [check for check in self.checks if not self.holds(check, row)]

    def read(self, expression: str) -> exp.Expr:
        """The tree of an expression or an index term, with generated columns expanded. May raise Unreadable."""
        expression = re.sub(r"(?i)\s+(asc|desc)$", "", expression)
        dialect = self.dialect
        plain = expressions.read(expression, self.table, dialect.sqlglot, extracts_scalars=dialect.extracts_scalars)
        root = exp.Tuple(expressions=[plain])
        for use in list(root.find_all(exp.Column)):
            if (column := self.table.column(use.name)) and column.generated:
                use.replace(_typed(self.read(column.formula), column, dialect))
        tree: exp.Expr = root.expressions[0].pop()
        return tree

    def _computed(self, schema: Schema) -> Iterator[exp.Expr]:
        """What the engine works out for each row, and may fail on: generated columns and indexed expressions."""
        texts = [column.ref for column in self.table.columns if column.generated]
        for index in schema.indexes_on(self.table.name):
            texts += [*index.terms, index.where or ""]
        for text in texts:
            if text and text not in self.domains:
                with suppress(Unreadable):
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
                yield from ((label, condition) for condition in expressions.conjuncts(self.read(text)))
            except Unreadable as error:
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
        except (Unreadable, Unsure) as error:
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
    """A generated column's expression, converted to the column's type as the engine does."""
    if column.family is Family.REAL and dialect.keeps_floats(column):
        return exp.Mul(this=tree, expression=exp.Literal.number("1.0"))
    return exp.Cast(this=tree, to=exp.DataType.build("text")) if column.family is Family.TEXT else tree


def retyped(domain: Domain, tree: exp.Expr) -> Domain:
    """The domain, adjusted to how the expression uses the column: as JSON, as a timestamp, or as an untyped number."""
    untyped = domain.column.family is Family.OTHER and domain.kind is ValueKind.TEXT and not domain.shapes
    for use in tree.find_all(exp.Column):
        if use.name != domain.column.name or (user := use.parent) is None:
            continue
        name = (user.name if isinstance(user, exp.Anonymous) else user.key).lower()
        outer = [constant(part) for part in user.parent.iter_expressions()] if user.parent else []
        if name.startswith("json") and domain.kind in (ValueKind.TEXT, ValueKind.JSON):
            array = "array" in name or "array" in outer
            wanted = "array" if array else "object" if "object" in outer else domain.json_type
            domain = replace(domain, kind=ValueKind.JSON, json_type=wanted)
        elif domain.kind in (ValueKind.TEXT, ValueKind.TIME) and (stamp := _stamp(name, outer, domain)):
            domain = replace(domain, kind=ValueKind.TIME, stamp=stamp)
        elif name == "typeof" and domain.column.family in (Family.OTHER, Family.REAL):
            kinds = [_TYPE_NAMES[value] for value in outer if isinstance(value, str) and value in _TYPE_NAMES]
            domain = _as(domain, kinds[0]) if kinds else domain
        elif untyped and isinstance(user, exp.Binary | exp.In) and any(p.is_number for p in user.iter_expressions()):
            domain = _as(domain, ValueKind.INTEGER)
    return domain


def narrowed(domain: Domain, condition: exp.Expr, evaluator: Evaluator) -> Domain:
    """The domain, narrowed by a condition that names no other column."""
    match condition:
        case exp.Or():
            parts = [part for part in condition.flatten() if not _is_null(part)]
            if len(parts) == 1:
                for part in conjuncts(parts[0]):
                    domain = replace(narrowed(domain, part, evaluator), nullable=domain.nullable)
            listed = [_options(part) for part in parts]
            return _among(domain, sum(listed, ())) if len(parts) > 1 and all(listed) else domain
        case exp.Not() if _is_null(condition.this):
            return replace(domain, nullable=False)
        case exp.Not() if isinstance(condition.this, exp.Glob) and isinstance(condition.this.this, exp.Column):
            others = re.fullmatch(r"\^\.\*\[\^(.[^\]]*)\]\.\*\$", _regex(condition.this, evaluator))
            return replace(domain, alphabet=f"[{others[1]}]") if others else domain
        case _ if isinstance(condition, MATCHES) and isinstance(condition.this, exp.Column):
            regex = _regex(condition, evaluator)
            if domain.kind is ValueKind.TIME and re.search(r"[\].]T", regex):
                pattern = "%Y-%m-%dT%H:%M:%S" + "Z" * regex.endswith("Z$")
                return replace(
                    domain, stamp=Stamp(Unit.ISO, pattern.replace("%S", "%f") if r"\." in regex else pattern)
                )
            return replace(_as_text(domain), shapes=(*domain.shapes, regex)) if regex else domain
        case _ if options := _options(condition):
            return _among(domain, options)
        case _ if type(condition) in COMPARISONS:
            subject, bound, relation = condition.this, constant(condition.expression), type(condition)
            if bound is None:
                subject, bound, relation = condition.expression, constant(subject), MIRRORED.get(relation, relation)
            return _bounded(domain, subject, relation, bound) if isinstance(bound, int | float) else domain
    return domain


def _bounded(domain: Domain, subject: exp.Expr, relation: type[exp.Expr], bound: int | float) -> Domain:
    measured = isinstance(subject, exp.Length) and isinstance(subject.this, exp.Column | exp.Trim)
    if not math.isfinite(bound) or not (measured or isinstance(subject, exp.Column)):
        return domain
    low, high = bound, bound
    if measured or domain.kind is ValueKind.INTEGER:
        low = math.floor(bound) + 1 if relation is exp.GT else math.ceil(bound)
        high = math.ceil(bound) - 1 if relation is exp.LT else math.floor(bound)
    elif relation in (exp.GT, exp.LT):
        step = 10.0 ** -(6 if domain.scale is None else domain.scale)
        low, high = round(bound + step, 9), round(bound - step, 9)
    low = low if relation in (exp.GT, exp.GTE, exp.EQ) else -math.inf
    high = high if relation in (exp.LT, exp.LTE, exp.EQ) else math.inf
    if not measured:
        return replace(domain, low=max(domain.low, low), high=min(domain.high, high))
    if domain.kind is ValueKind.TIME and domain.stamp and high < len("2000-01-01 00:00:00"):
        domain = replace(domain, stamp=DATE) if high >= len("2000-01-01") else _as_text(domain)
    if domain.kind not in (ValueKind.TEXT, ValueKind.BLOB):
        return domain
    return replace(domain, shortest=int(max(domain.shortest, low)), longest=max(min(domain.longest, high), 0))


def _stamp(function: str, beside: list[Cell], domain: Domain) -> Stamp | None:
    if function == "tsordstotimestamp":
        pattern = next((value for value in beside if isinstance(value, str) and value.startswith("%Y-%m-%d")), None)
        return Stamp(Unit.ISO, pattern) if pattern else domain.stamp or Stamp(Unit.ISO)
    if function in ("datetime", "julianday", "unixepoch"):
        return domain.stamp or Stamp(Unit.ISO)
    return DATE if function == "date" else None


def _as(domain: Domain, kind: ValueKind) -> Domain:
    if kind in (ValueKind.INTEGER, ValueKind.REAL):
        return replace(domain, kind=kind, low=max(domain.low, -(2**53)), high=min(domain.high, 2**53))
    return replace(domain, kind=kind)


def _as_text(domain: Domain) -> Domain:
    """The domain as plain text, where only the column's name suggested a timestamp and a CHECK says otherwise."""
    guessed = domain.kind is ValueKind.TIME and domain.column.family is Family.TEXT and not domain.column.default
    return replace(domain, kind=ValueKind.TEXT, stamp=None) if guessed else domain


def _among(domain: Domain, options: tuple[Cell, ...]) -> Domain:
    """The domain, limited to those options that have the column's own type."""
    textual = domain.kind in (ValueKind.TEXT, ValueKind.TIME, ValueKind.JSON)
    if domain.column.family is Family.TEXT:
        options = tuple(str(option) if type(option) is int else option for option in options)
    own = [domain.cast(option) for option in options if option is not None and isinstance(option, str) == textual]
    if not own and not textual:
        own = [option for option in options if isinstance(option, str) and option.isalpha()]
    return replace(domain, choices=tuple(dict.fromkeys(o for o in own if not domain.choices or o in domain.choices)))


def _options(condition: exp.Expr) -> tuple[Cell, ...]:
    if not isinstance(condition, exp.In | exp.EQ) or not isinstance(condition.this, exp.Column):
        return ()
    items = condition.expressions if isinstance(condition, exp.In) else [condition.expression]
    return tuple(value for item in items if (value := constant(item)) is not None)


def _is_null(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null)


def _regex(match: exp.Expr, evaluator: Evaluator) -> str:
    try:
        return evaluator.regex(match)
    except Unreadable:
        return ""
