"""The mends that name their slip themselves. If one is green on the baseline and catches more, the probe has that slip.

Most edits that make a probe stricter show no bug: any limit can be tightened, and any filter dropped. So each function
here offers its edits only where a sound check would rarely be written that way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations

from sqlglot import exp

from gameable._analysis.conditions import Weight, is_not_null, weight
from gameable._analysis.mends import keyed
from gameable._analysis.mends.editable import Editable, Mend
from gameable._analysis.mends.kinds import Slip
from gameable._analysis.sides import Side, is_count, number
from gameable._analysis.times import function_name, is_clock
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.edits import Edit
from hypothesis_ddl.edits.conditions import ORDERINGS
from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.schema.model import Family

_ROUNDINGS = {"date", "round", "cast", "floor", "trunc", "date_trunc", "timestamp_trunc", "ts_or_ds_to_date"}
_GIVE_USUAL_TIMES = {"datetime", "current_timestamp"}
_KEEPS_WHOLE = (exp.Sum, exp.Nullif, exp.Coalesce, exp.Max, exp.Min, exp.Abs, exp.Window, exp.Lag)


def stricter_forms(probe: Editable) -> list[tuple[Slip, Mend]]:
    return [(slip, mend) for slip, propose in _PROPOSERS.items() for mend in propose(probe)]


def other_table(probe: Editable) -> Iterator[Mend]:
    """A test reads its column from the other side of the join."""
    for column, edits in probe.by_node("wrong-table"):
        if not isinstance(column.find_ancestor(exp.Join, exp.Select), exp.Join):
            yield from ((edit,) for edit in edits)


def either_condition(probe: Editable) -> Iterator[Mend]:
    """One of several conditions is enough for an alarm, where each says by itself that a row is wrong."""
    chains: dict[exp.Expr, list[Edit]] = defaultdict(list)
    for link, edits in probe.by_node("and-or"):
        while link.parent and type(link.parent) is type(link):
            link = link.parent
        chains[link] += edits
    for chain, own in chains.items():
        tests = list(chain.flatten())
        side = Side.HIGH if isinstance(chain, exp.And) else Side.LOW
        are_alarms = all(probe.side(test) is side and _judges_rows(probe, test, side) for test in tests)
        if are_alarms and all(_are_independent(probe, *pair) for pair in combinations(tests, 2)):
            yield tuple(own)


def _judges_rows(probe: Editable, test: exp.Expr, side: Side) -> bool:
    """Whether the condition says what is wrong, or for the side LOW what is right, and does not just pick rows."""
    if is_not_null(test):
        return side is Side.LOW
    if isinstance(test, exp.Not):
        return _judges_rows(probe, test.this.unnest(), side.flipped)
    if probe.lineage.place(test) or isinstance(test, exp.Connector):
        return False
    if side is Side.LOW:
        excuses_rows = isinstance(test, exp.NEQ) and len(probe.lineage.places(test)) == 1
        return not excuses_rows and not isinstance(test, exp.Is)
    return not probe.picks_rows(test) and weight(probe.lineage, test) is not Weight.FILTER


def _are_independent(probe: Editable, one: exp.Expr, other: exp.Expr) -> bool:
    """Whether two tests each compare a pair of columns of their own, or bound one value from below and from above.

    Any other two conditions, as in `customer IS NULL AND total > 100`, may well be wrong only together.
    """
    own, others = probe.lineage.places(one), probe.lineage.places(other)
    are_equalities = all(isinstance(test, exp.EQ | exp.NEQ) for test in (one, other))
    if are_equalities and len(own) > 1 and len(others) > 1 and own.isdisjoint(others):
        return True
    above = [isinstance(test, exp.GT | exp.GTE) for test in (one, other) if isinstance(test, ORDERINGS)]
    return sorted(above) == [False, True] and one.this == other.this


def other_brackets(probe: Editable) -> Iterator[Mend]:
    """Operators that stand side by side without brackets are taken in the other order."""
    yield from ((edit,) for edit in probe.edits("gained-brackets"))
    for pair, edits in probe.by_node("widened-not"):
        # `NOT a >= 1 AND a <= 5` is a range that has lost its brackets. `NOT deleted AND a < 0` is none.
        before = pair.this.expression if type(pair.this) is type(pair) else pair.this
        if probe.lineage.places(before) == probe.lineage.places(pair.expression) and not is_not_null(before):
            yield edits


def other_column(probe: Editable) -> Iterator[Mend]:
    """A test that is the copy of an earlier one beside it reads another column."""
    for column, edits in probe.by_node("wrong-column", "wrong-table"):
        test: exp.Expr | None = column.find_ancestor(exp.Predicate)
        while test and isinstance(test.parent, exp.Not | exp.Paren):
            test = test.parent
        pair = test.parent if test else None
        if test and isinstance(pair, exp.Connector) and test is pair.right:
            earlier = pair.left.flatten() if type(pair.left) is type(pair) else [pair.left.unnest()]
            if test.unnest() in earlier:
                yield from ((edit,) for edit in edits)


def same_time_format(probe: Editable) -> Iterator[Mend]:
    """A time that is stored as text of another form is rewritten before it is compared with a computed one."""
    lineage, dialect, usual = probe.lineage, dialect_named(probe.schema.dialect), Stamp(Unit.ISO)
    # Elsewhere a text cannot be compared with a time by mistake.
    if not dialect.stores_any_type:
        return
    edits = []
    for test in lineage.tree.find_all(*ORDERINGS, exp.Between):
        operands = list(test.iter_expressions())
        if _GIVE_USUAL_TIMES.isdisjoint(function_name(lineage.resolve(each)) for each in operands):
            continue
        for operand in operands:
            place = lineage.place(operand.this if isinstance(operand, exp.Max | exp.Min) else operand) or ("", "")
            stamp, span = probe.evidence.stamps.get(place), probe.text.of(operand)
            if span and stamp and stamp.unit is Unit.ISO and stamp.has_time and " %H" not in stamp.pattern:
                rewritten = span.to(dialect.restamp(span.text, stamp, usual))
                edits.append(probe.new_edit("time-format", place[1], "the times are written alike", rewritten))
    if edits:
        yield tuple(edits)


def exact_division(probe: Editable) -> Iterator[Mend]:
    for division, edits in probe.by_node("exact-division"):
        if _is_whole(probe, division.this) and _is_whole(probe, division.expression):
            yield edits


def _is_whole(probe: Editable, node: exp.Expr) -> bool:
    """Whether the expression is sure to give a whole number."""
    lineage = probe.lineage
    node = lineage.resolve(node)
    if place := lineage.place(node):
        table = probe.schema.table(place[0])
        column = table.column(place[1]) if table else None
        return column is not None and column.family is Family.INTEGER
    if node.is_int or is_count(lineage, node):
        return True
    if isinstance(node, exp.Add | exp.Sub | exp.Mul):
        return _is_whole(probe, node.left) and _is_whole(probe, node.right)
    if isinstance(node, _KEEPS_WHOLE):
        return _is_whole(probe, node.this)
    branches = lineage.definitions(node)
    return bool(branches) and all(is_count(lineage, branch) for branch in branches)


def both_directions(probe: Editable) -> Iterator[Mend]:
    """An EXCEPT, a difference, a comparison of two values that are both read, or a balance looks both ways."""
    lineage = probe.lineage
    yield from ((edit,) for edit in probe.edits("both-ways"))
    for node, edits in probe.by_node("absolute", "two-sided"):
        side = probe.side(node)
        operands = [list(lineage.walk(each)) for each in (node.this, node.expression)]
        # Time passes in one direction, and so does a running total.
        is_ordered = any(is_clock(each) or isinstance(each, exp.Window) for operand in operands for each in operand)
        if side is Side.BOTH or is_ordered:
            continue
        are_read = all(any(isinstance(each, exp.Column | exp.Count) for each in operand) for operand in operands)
        if isinstance(node, exp.Sub):
            if are_read:
                # Where the alarm is a low difference, the mend is its negative size.
                yield edits[:1] if side is Side.HIGH else edits[-1:]
        elif lineage.places(node).isdisjoint(probe.evidence.stamps) and (are_read or _is_balance(probe, node)):
            yield edits


def _is_balance(probe: Editable, test: exp.Expr) -> bool:
    """Whether it bounds a sum, or the size of a group, which may be meant to be exactly some number."""
    total = probe.lineage.resolve(test.this)
    if isinstance(total, exp.Count) and number(test.expression) == 1:
        # `count(DISTINCT a) > 1` wants at most one.
        return False
    is_per_group = bool(total.parent_select and total.parent_select.args.get("group"))
    return isinstance(total, exp.Sum) or (isinstance(total, exp.Count) and is_per_group)


def all_rows(probe: Editable) -> Iterator[Mend]:
    """A subquery loses its LIMIT, unless that picks the one newest or largest row."""
    for select, edits in probe.by_node("lost-limit"):
        rows = number(select.args["limit"].expression) or 0
        if select is not probe.lineage.tree and (rows > 1 or not select.args.get("order")):
            yield edits


def worst_row(probe: Editable) -> Iterator[Mend]:
    """An aggregate that one good row satisfies is decided by the worst. For a time, the newest is meant to do."""
    lineage = probe.lineage
    for call, edits in probe.by_node("every-row"):
        places = lineage.places(call)
        one_is_enough = probe.side(call) is (Side.HIGH if isinstance(call, exp.Min) else Side.LOW)
        adds_amounts = isinstance(call, exp.Sum) and not is_count(lineage, call)
        # An aggregate that other values are measured against judges nothing itself.
        is_judged = all(lineage.places(test) <= places for test in probe.tests_around(call))
        if one_is_enough and is_judged and not adds_amounts and places.isdisjoint(probe.evidence.stamps):
            yield edits


def blanks_too(probe: Editable) -> Iterator[Mend]:
    """A test for NULL also finds '', in a column that holds it."""
    for column, edits in probe.by_node("blank-as-null"):
        if probe.lineage.place(column) in probe.evidence.blank:
            yield edits


def with_duplicates(probe: Editable) -> Iterator[Mend]:
    """A SELECT DISTINCT or a UNION keeps the rows that come twice."""
    for node, edits in probe.by_node("lost-distinct"):
        if isinstance(node, exp.Select):
            yield edits
    for edit in probe.edits("union-duplicates"):
        if edit.splices[0].text.endswith("ALL"):
            yield (edit,)


def unrounded(probe: Editable) -> Iterator[Mend]:
    """Two values that are rounded alike, or a gap that is cut to a whole number, are compared as they are."""
    undoing = {id(node): edits[0] for node, edits in probe.by_node("lost-call", "lost-truncation", "lost-cast")}
    for node, side in probe.walked:
        cuts_fraction = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES)
        if cuts_fraction and Side.HIGH in side and id(node) in undoing and node.this.find(exp.Sub, exp.Div):
            yield (undoing[id(node)],)
        if isinstance(node, (*ORDERINGS, exp.NEQ)):
            calls = [probe.lineage.resolve(operand) for operand in (node.this, node.expression)]
            are_alike = function_name(calls[0]) == function_name(calls[1]) in _ROUNDINGS
            if are_alike and all(id(call) in undoing and not any(map(is_clock, call.walk())) for call in calls):
                yield tuple(undoing[id(call)] for call in calls)


def any_case(probe: Editable) -> Iterator[Mend]:
    """A test for a word ignores letter case, in a column whose values already vary in it."""
    for column, edits in probe.by_node("case-blind"):
        if probe.lineage.place(column) in probe.evidence.mixed_case:
            yield edits


_PROPOSERS: dict[Slip, Callable[[Editable], Iterator[Mend]]] = {
    Slip.SIDE: other_table,
    Slip.BOTH: either_condition,
    Slip.BRACKETS: other_brackets,
    Slip.TWICE: other_column,
    Slip.KEY: keyed.joined_on_whole_key,
    Slip.FORMAT: same_time_format,
    Slip.WHOLE: exact_division,
    Slip.SIGN: both_directions,
    Slip.LIMIT: all_rows,
    Slip.GROUP: keyed.grouped_by_key,
    Slip.ANY: worst_row,
    Slip.BLANK: blanks_too,
    Slip.TOTALS: keyed.compared_by_key,
    Slip.COUNTS: keyed.counted_distinctly,
    Slip.DISTINCT: with_duplicates,
    Slip.COARSE: unrounded,
    Slip.CASE: any_case,
}
