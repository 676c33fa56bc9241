"""The mends for a probe that further damage turns green again, and for a clause that is dead."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from gameable._analysis.conditions import Weight, is_join, is_not_null, weight
from gameable._analysis.mends.editable import Editable
from gameable._analysis.sides import Side, number
from gameable._analysis.times import is_clock
from hypothesis_ddl.edits import Edit

_JOIN_KINDS = ("full-join", "outer-join", "other-side-join")
_FOR_DEAD_CLAUSES = (
    # A test that is written wrongly
    "wrong-table",
    "and-or",
    "filter-in-join",
    "counted-partners",
    "null-safe",
    "exact-division",
    # Bad rows that are gone before they are judged
    "outer-join",
    "full-join",
    "lost-distinct",
    "union-duplicates",
    "lost-group-key",
    "counted-nulls",
    "lost-member",
    "swapped-sides",
    "lost-filter",
    # Wider guesses
    "wrong-column",
    "lost-join-key",
    "lost-limit",
    "moved-boundary",
    "negated",
)


@dataclass(frozen=True)
class Choice:
    """The edits for one place in a query, of which at most one can be made. The strictest comes first."""

    edits: tuple[Edit, ...]
    directed: bool = True
    """False where the tree does not show which answer raises the alarm, so that half of the edits are the wrong way."""
    joins: bool = False
    """The edits are kinds of one join."""

    def milder_than(self, edit: Edit) -> list[Edit]:
        """The edits that a reader would rather have, if they are enough: a one-sided join, or a shorter form."""
        later = self.edits[self.edits.index(edit) + 1 :]
        if self.joins:
            return list(later)
        return [other for other in later if other.kind == edit.kind and len(other.sql) < len(edit.sql)]


def for_nulls(probe: Editable) -> list[Choice]:
    """For each place at which a NULL can silence the probe, the edits after which it raises the alarm."""
    skipping = [Choice((edit,)) for edit in probe.edits("skipped-nulls")]
    choices = [*_tests(probe), *_counts(probe), *_defaults(probe), *skipping, *_guards(probe)]
    return [choice for choice in choices if choice.edits]


def for_joins(probe: Editable, *, both_ways: bool) -> list[Choice]:
    """For each join, the edits that keep more rows. Without `both_ways`, no RIGHT or FULL JOIN is offered."""
    by_join = defaultdict(list)
    for kind in _JOIN_KINDS if both_ways else ["outer-join"]:
        for edit in probe.edits(kind):
            by_join[edit.span].append(edit)
    choices = []
    for edits in by_join.values():
        is_inner = any(edit.kind == "outer-join" for edit in edits)
        # An outer join that is turned round would lose the rows that it keeps now.
        kept = tuple(edit for edit in edits if is_inner or edit.kind == "full-join")
        if kept:
            choices.append(Choice(kept, joins=True))
    choices += [Choice((edit,)) for edit in probe.edits("filter-in-join")]

    by_comma = defaultdict(list)
    for edit in probe.edits("comma-to-outer-join"):
        if both_ways or "LEFT" in edit.splices[0].text:
            by_comma[edit.span].append(edit)
    return choices + [Choice(tuple(edits), joins=True) for edits in by_comma.values()]


def for_dead_clauses(probe: Editable) -> list[Edit]:
    """The edits that undo the usual ways of writing a check that cannot fail, the likeliest first."""
    return [edit for kind in _FOR_DEAD_CLAUSES for edit in probe.edits(kind)]


def _tests(probe: Editable) -> Iterator[Choice]:
    for test, edits in probe.by_node("null-safe", "null-passes", "null-fails"):
        kept = [edit for edit in edits if _alarms_on_null(probe, test, edit)]
        # Against a literal, `OR a IS NULL` says the same as IS DISTINCT FROM in words that every reader knows.
        if not all(operand.find(exp.Column, exp.AggFunc) for operand in test.iter_expressions()):
            kept.sort(key=lambda edit: edit.kind == "null-safe")
        yield Choice(tuple(kept), directed=probe.side(test) is not Side.BOTH)


def _alarms_on_null(probe: Editable, test: exp.Expr, edit: Edit) -> bool:
    """Whether the edit may make a NULL raise the alarm, in a test that judges rows and does not pick them."""
    lineage, side = probe.lineage, probe.side(test)
    is_unequal = isinstance(test, exp.NEQ)
    if side is Side.BOTH and any(map(is_clock, lineage.walk(test))):
        # It draws a window of time for something else to be judged in.
        return False
    if edit.kind == "null-passes" or (edit.kind == "null-safe" and is_unequal):
        is_filter = weight(lineage, test) is Weight.FILTER and not isinstance(test, exp.EQ)
        return Side.HIGH in side and not is_filter and not probe.picks_rows(test)
    if edit.kind == "null-safe":
        return side is Side.LOW
    # `NOT (state <> 'paid')` picks rows as `state = 'paid'` does.
    return Side.LOW in side and (not is_unequal or len(lineage.places(test)) > 1)


def _counts(probe: Editable) -> Iterator[Choice]:
    """A count passes over NULL, which is an alarm that is missed where a higher count is one."""
    lineage = probe.lineage
    for count, edits in probe.by_node("null-as-value"):
        # `count(DISTINCT a) = 1` wants all values to agree.
        limits = [number(operand) for test in probe.tests_around(count) for operand in test.iter_expressions()]
        if Side.HIGH in probe.side(count) and 1 in limits:
            yield Choice(edits)
    # A query that also groups by the column looks for duplicates, and NULLs are rightly none.
    keys = lineage.places(*lineage.tree.find_all(exp.Group, exp.Distinct))
    for count, edits in probe.by_node("counted-nulls"):
        if probe.side(count) is Side.HIGH and keys.isdisjoint(lineage.places(count)):
            yield Choice(edits)


def _defaults(probe: Editable) -> Iterator[Choice]:
    """`coalesce(a - b, 0)` makes a missing value no difference. Any other COALESCE says what NULL means."""
    for call, edits in probe.by_node("lost-coalesce"):
        is_zero = any(number(default) == 0 for default in call.expressions[-1:])
        if is_zero and probe.lineage.resolve(call.this).find(exp.Sub, exp.Div):
            yield Choice(edits)


def _guards(probe: Editable) -> Iterator[Choice]:
    """An IS NOT NULL or a join leaves out rows with a NULL. That matters only where the data has such rows."""
    guards = [pair for pair in probe.by_node("lost-filter") if is_not_null(pair[0])]
    guards += [pair for pair in probe.by_node("null-safe") if is_join(probe.lineage, pair[0])]
    for condition, edits in guards:
        if probe.lineage.places(condition) <= probe.evidence.sparse:
            yield Choice(edits)
