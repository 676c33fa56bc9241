"""Whether a probe that our faults left green has been shown every kind of data that could turn it red.

Our faults give a column the probe's own literals, their neighbours, NULL and extreme values, in a few rows or in all.
That covers plain comparisons. It does not cover a test that wants a particular result of a computation.
"""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from gameable._analysis.assertions import comparisons
from gameable._analysis.conditions import is_join
from gameable._analysis.lineage import Lineage
from gameable._analysis.sides import is_count, number
from gameable._analysis.times import function_name
from gameable._model.specs import Op, QueryProbe

_EVERYDAY = {
    *("", "and", "or", "case", "if", "exists", "coalesce", "nullif", "cast"),
    *("count", "sum", "total", "min", "max", "avg", "abs", "round", "row_number", "lag", "lead"),
    *("length", "lower", "upper", "trim"),
    *("date", "datetime", "julianday", "unixepoch", "current_date", "current_timestamp"),
}
_INTRICATE = (
    *(exp.Mod, exp.IntDiv, exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseLeftShift, exp.BitwiseRightShift),
    *(exp.Offset, exp.Glob, exp.SimilarTo, exp.Match, exp.Escape, exp.Intersect),
)
_TIDYING = (exp.Lower, exp.Upper, exp.Trim, exp.Coalesce)
_SMALL = 2
"""A count or a sum gets past a number up to this one when a row or two change."""


def beyond_reach(probe: QueryProbe, lineage: Lineage, nodes: Sequence[exp.Expr]) -> str:
    """The first part of the probe that our faults may have failed to trip, as a noun phrase. Empty if there is none.

    `nodes` are those on which its answer depends.
    """
    for node in nodes:
        name = function_name(node)
        if name not in _EVERYDAY and not name.startswith("pragma_"):
            return f"the function {name}"
        if isinstance(node, _INTRICATE) or (isinstance(node, exp.With) and node.recursive):
            return _quoted(node)
    if any(compare.op in (Op.CONTAINS, Op.MATCHES) for compare in probe.compare):
        return "its pattern"
    if any(_is_hard(lineage, test) for test in comparisons(probe, lineage) if not _wants_exactly(test)):
        return "its limit"

    tests = [node for node in nodes if isinstance(node, exp.Predicate) and not is_join(lineage, node)]
    hard = [test for test in tests if _is_hard(lineage, test)]
    # Values that meet several such tests at once must be solved for.
    hard += [test for test in tests if len(lineage.places(test)) > 1 and not test.find(exp.Query)][1:]
    return _quoted(hard[0]) if hard else ""


def _wants_exactly(assertion: exp.Expr) -> bool:
    """Any change of the answer breaks such an assertion, whatever number it names."""
    return isinstance(assertion, exp.EQ)


def _is_hard(lineage: Lineage, test: exp.Expr) -> bool:
    if isinstance(test, exp.Is | exp.Exists):
        return False
    operands = [lineage.resolve(operand) for operand in test.iter_expressions()]
    if isinstance(test, exp.Like | exp.ILike):
        return not operands[1].is_string or "_" in operands[1].name
    computed = [operand for operand in operands if not _is_plain(lineage, operand)]
    if not computed:
        return False
    numbers = [number(node) or 0 for node in lineage.walk(*operands) if isinstance(node, exp.Literal)]
    if any(abs(each) > _SMALL for each in numbers):
        return True
    # A count passes through every whole number. Any other value may jump over the one that is wanted.
    is_narrow = isinstance(test, exp.EQ | exp.NullSafeEQ | exp.Between) or bool(test.expressions)
    return is_narrow and not all(_takes_few_values(lineage, operand) for operand in computed)


def _is_plain(lineage: Lineage, node: exp.Expr) -> bool:
    """Whether this is a literal, or a column that our faults can give any literal."""
    while isinstance(node, _TIDYING):
        node = lineage.resolve(node.this)
    return bool(lineage.place(node)) or not any(isinstance(each, exp.Column | exp.Func) for each in node.walk())


def _takes_few_values(lineage: Lineage, node: exp.Expr) -> bool:
    is_truth = isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Case | exp.If)
    is_row_number = isinstance(node, exp.Window) and isinstance(node.this, exp.RowNumber)
    return is_truth or is_row_number or is_count(lineage, node)


def _quoted(node: exp.Expr) -> str:
    return f"`{node.sql(comments=False).replace(chr(34), '')[:60].strip()}`"
