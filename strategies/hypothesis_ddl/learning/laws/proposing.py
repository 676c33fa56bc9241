"""Make a proposed rule of a law: confirm it by SQL, estimate its false alarms, and name its faults."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import FEW, faults_of, few_rows
from hypothesis_ddl.learning.clocks import clock_of, strays
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import STRAYS, held_on
from hypothesis_ddl.learning.exceptions import confirmed
from hypothesis_ddl.learning.laws.own import OwnRows
from hypothesis_ddl.learning.laws.terms import (
    Breaker,
    Floats,
    Form,
    Kind,
    Law,
)
from hypothesis_ddl.learning.links import Join
from hypothesis_ddl.rules import EachRow, InOrder
from hypothesis_ddl.rules.rows import RowRule

_SELECTIVE_ROWS = 100
_HABIT = 0.1
"""How many alarms to expect, in as long again as it has held, from a law that a change of price or name would end."""


def as_learned(
    data: Data,
    own: OwnRows,
    law: Law,
    rule: RowRule,
    aspect: Aspect,
    days: Floats | None,
    *,
    habit: bool = False,
    join: Join | None = None,
) -> Iterator[Learned]:
    """The law as a rule, if SQL confirms it. `days` says when each of the law's rows arrived."""
    exceptions = int(law.broken.sum())
    rule = replace(rule, strays=max(rule.strays, _strays(data, own, law, rule)))
    # A window would cut the groups that a sum is taken over.
    if not (checked := confirmed(data, rule, exceptions, may_window=aspect is not Aspect.SYNC)):
        return
    bad_days = len(np.unique(days[law.broken])) if days is not None and exceptions else 0
    alarms = (bad_days + _HABIT * habit) / own.span
    columns = tuple(dict.fromkeys(term.field.name for term in law.terms if term.field and term.field.site is own.site))
    evidence = (
        held_on(own.site.rows) if checked == rule and not exceptions else held_on(len(law.broken), but=exceptions)
    )
    breakers = sorted(law.breakers, key=lambda breaker: not breaker.term.own)
    faults = tuple(fault for breaker in breakers for fault in _faults(law, breaker, join))
    statistical = habit or law.is_selective
    yield Learned(
        checked, aspect, columns, evidence, faults, statistical=statistical, first_fault_only=True, alarms=alarms
    )


def _strays(data: Data, own: OwnRows, law: Law, rule: RowRule) -> int:
    """How many rows may break the law without an alarm."""
    if law.form is Form.STATE:
        return STRAYS
    if law.form is Form.ORDER and law.terms[0].kind is Kind.NUMBER and not isinstance(rule, InOrder):
        return strays(data, own.site)
    # A bad load breaks an equation in a whole batch. In a row or two, somebody has mistyped a figure.
    clock = clock_of(data, own.site.name)
    in_batches = clock is not None and clock.every is not None
    return strays(data, own.site) if law.form is Form.EQUATION and isinstance(rule, EachRow) and in_batches else 0


def _faults(law: Law, breaker: Breaker, join: Join | None) -> tuple[Fault, ...]:
    field = breaker.term.field
    if field is None:
        return ()
    # The rows must be ones that the law speaks of.
    needed = [breaker.term] if law.form is Form.GROUP else [] if law.is_selective else law.terms
    gappy = [term for term in needed if term.own == breaker.term.own and not term.filled.all()]
    conditions = [term.field.has_value for term in gappy if term.field]
    if join and breaker.term.own:
        conditions.append(join.child.has_value)
    elif join:
        newest = few_rows(join.child, rows=_SELECTIVE_ROWS).condition
        children = f"SELECT {join.child.ref} FROM {join.child.site.table.ref} WHERE {newest}"
        conditions.append(field.site.dialect.these_rows(join.parent.ref, children))
    rows = few_rows(field.site, *dict.fromkeys(conditions), rows=_SELECTIVE_ROWS if law.is_selective else FEW)
    return faults_of(breaker.operator, field, rows, breaker.variant)
