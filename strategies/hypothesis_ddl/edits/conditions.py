"""Edits of comparisons, and of the conditions that are made of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from sqlglot import TokenType, exp

from hypothesis_ddl.edits.edit import ONLY_A_MEND, Change, Query, edit
from hypothesis_ddl.edits.sources import Sort
from hypothesis_ddl.edits.text import Splice

ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_FILTERS = (exp.Where, exp.Having, exp.Qualify)


def conjuncts(node: exp.Expr) -> list[exp.Expr]:
    """The conditions that AND joins, or the node itself."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    return [each.unnest() for each in node.flatten()] if isinstance(node, exp.And) else [node]


def is_join_key(node: exp.Expr) -> bool:
    """Whether this is an equality of two values in a join's ON."""
    in_join = isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join)
    return in_join and isinstance(node, exp.EQ) and all(side.find(exp.Column) for side in (node.left, node.right))


def with_its_not(query: Query, test: exp.Expr) -> exp.Expr:
    """The NOT of `a NOT IN (1)`, whose IN has no text of its own. Any other test is returned as it is."""
    if isinstance(test.parent, exp.Not) and query.of(test) is None:
        return test.parent
    return test


@edit("lost-filter", 75, *_FILTERS)
def lost_filter(query: Query, clause: exp.Expr) -> Iterator[Change]:
    """One condition of a WHERE, HAVING or QUALIFY is lost.

    >>> show("lost-filter", "SELECT * FROM t WHERE a > 1 AND b")
    SELECT * FROM t WHERE b
    SELECT * FROM t WHERE a > 1
    >>> show("lost-filter", "SELECT * FROM t WHERE a > 1")
    SELECT * FROM t WHERE true
    """
    for part in conjuncts(clause.this):
        yield from without(query, part, f"the filter {query.quote(part)} is lost")


@edit("loosened-filter", 35, *_FILTERS)
def loosened_filter(query: Query, clause: exp.Expr) -> Iterator[Change]:
    """A filter on a column's value lets every value through, and stops only NULL.

    >>> show("loosened-filter", "SELECT * FROM t WHERE a IN (1, 2) AND b")
    SELECT * FROM t WHERE a IS NOT NULL AND b
    """
    for part in conjuncts(clause.this):
        test = part.this if isinstance(part, exp.Not) else part
        if isinstance(test, exp.Predicate) and not isinstance(test, exp.Is) and isinstance(test.this, exp.Column):
            yield from query.rewrite(part, "{1} IS NOT NULL", test.this)


def without(query: Query, part: exp.Expr, description: str) -> Iterator[Change]:
    """Remove a condition with the AND or OR beside it. One that stands alone becomes `true`."""
    outer = part
    while isinstance(outer.parent, exp.Paren):
        outer = outer.parent
    pair = outer.parent
    if not isinstance(pair, exp.And | exp.Or):
        yield from query.replace(part, "true", description=description)
        return
    left, right = query.of(pair.left), query.of(pair.right)
    if left and right:
        cut = Splice(left.start, right.start, "") if outer is pair.left else Splice(left.end, right.end, "")
        yield Change(part, (cut,), description=description)


@edit("lost-condition", 65, exp.And, exp.Or)
def lost_condition(query: Query, pair: exp.And | exp.Or) -> Iterator[Change]:
    """One side of an OR is lost, or of an AND that is not itself a filter or a join's ON.

    >>> show("lost-condition", "SELECT a AND b AS c FROM t")
    SELECT b AS c FROM t
    SELECT a AS c FROM t
    """
    holder = pair.parent
    while isinstance(holder, exp.And | exp.Paren):
        holder = holder.parent
    if isinstance(pair, exp.And) and isinstance(holder, (*_FILTERS, exp.Join)):
        return
    for side in (pair.left, pair.right):
        if type(side.unnest()) is not type(pair):
            yield from without(query, side, f"the condition {query.quote(side)} is lost")


@edit("and-or", 55, exp.And, exp.Or)
def and_or(query: Query, pair: exp.And | exp.Or) -> Iterator[Change]:
    """AND becomes OR, or OR becomes AND. No brackets are added, as a person would add none.

    >>> show("and-or", "SELECT * FROM t WHERE a AND b")
    SELECT * FROM t WHERE a OR b
    """
    yield from query.swap_operator(pair, "OR" if isinstance(pair, exp.And) else "AND")


@edit("lost-brackets", 45, exp.Paren)
def lost_brackets(query: Query, brackets: exp.Paren) -> Iterator[Change]:
    """Brackets that decide which operator comes first are lost.

    >>> show("lost-brackets", "SELECT (a + b) * c FROM t WHERE d AND (e OR f)")
    SELECT a + b * c FROM t WHERE d AND (e OR f)
    SELECT (a + b) * c FROM t WHERE d AND e OR f
    """
    inner, outer = brackets.this, brackets.parent
    in_logic = isinstance(inner, exp.Or) and isinstance(outer, exp.And | exp.Not)
    is_subtracted = isinstance(outer, exp.Sub) and outer.right is brackets
    in_arithmetic = isinstance(inner, exp.Add | exp.Sub) and (isinstance(outer, exp.Mul | exp.Div) or is_subtracted)
    if in_logic or in_arithmetic:
        yield from query.rewrite(brackets, "{1}", inner)


@edit("gained-brackets", 35, exp.Or)
def gained_brackets(query: Query, pair: exp.Or) -> Iterator[Change]:
    """An OR beside an AND comes first.

    >>> show("gained-brackets", "SELECT * FROM t WHERE a AND b OR c")
    SELECT * FROM t WHERE a AND (b OR c)
    """
    left, right = pair.left, pair.right
    if isinstance(left, exp.And):
        yield from query.rewrite(pair, "{1} AND ({2} OR {3})", left.left, left.right, right, detail="right")
    if isinstance(right, exp.And):
        yield from query.rewrite(pair, "({1} OR {2}) AND {3}", left, right.left, right.right, detail="left")


@edit("widened-not", ONLY_A_MEND, exp.And, exp.Or)
def widened_not(query: Query, pair: exp.And | exp.Or) -> Iterator[Change]:
    """A NOT also covers the condition after it.

    >>> show("widened-not", "SELECT * FROM t WHERE c AND NOT a > 0 AND a < 9")
    SELECT * FROM t WHERE c AND NOT (a > 0 AND a < 9)
    """
    before = pair.left.right if isinstance(pair.left, type(pair)) else pair.left
    is_bare_not = isinstance(before, exp.Not) and not isinstance(before.this, exp.Paren)
    negated, following = query.of(before.this) if is_bare_not else None, query.of(pair.right)
    if negated and following:
        brackets = Splice(negated.start, negated.start, "("), Splice(following.end, following.end, ")")
        yield Change(pair, brackets)


@edit("moved-boundary", 55, *ORDERINGS, exp.Between)
def moved_boundary(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A comparison takes in its boundary, or leaves it out.

    >>> show("moved-boundary", "SELECT * FROM t WHERE a < 1")
    SELECT * FROM t WHERE a <= 1
    >>> show("moved-boundary", "SELECT * FROM t WHERE a BETWEEN 1 AND 5")
    SELECT * FROM t WHERE (a > 1 AND a <= 5)
    SELECT * FROM t WHERE (a >= 1 AND a < 5)
    """
    if isinstance(test, exp.Between):
        whole = with_its_not(query, test)
        negation = "" if whole is test else "NOT "
        parts = (test.this, test.args["low"], test.args["high"])
        yield from query.rewrite(whole, negation + "({1} > {2} AND {1} <= {3})", *parts, detail="low")
        yield from query.rewrite(whole, negation + "({1} >= {2} AND {1} < {3})", *parts, detail="high")
    else:
        yield from query.swap_operator(test, {"gt": ">=", "gte": ">", "lt": "<=", "lte": "<"}[test.key])


@edit("reversed-comparison", 45, *ORDERINGS, exp.EQ, exp.NEQ)
def reversed_comparison(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A comparison points the other way.

    >>> show("reversed-comparison", "SELECT * FROM t WHERE a < 1")
    SELECT * FROM t WHERE a > 1
    """
    opposites = {"gt": "<", "gte": "<=", "lt": ">", "lte": ">=", "eq": "<>", "neq": "="}
    if not is_join_key(test):
        yield from query.swap_operator(test, opposites[test.key])


@edit("two-sided", 25, *ORDERINGS)
def two_sided(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A comparison that looks in one direction looks in both.

    >>> show("two-sided", "SELECT * FROM t WHERE a > b")
    SELECT * FROM t WHERE a <> b
    """
    yield from query.swap_operator(test, "<>" if isinstance(test, exp.GT | exp.LT) else "=")


@edit("one-sided", 25, exp.EQ, exp.NEQ)
def one_sided(query: Query, test: exp.EQ | exp.NEQ) -> Iterator[Change]:
    """An equality of numbers looks in one direction only.

    >>> show("one-sided", "SELECT * FROM t WHERE a = 1")
    SELECT * FROM t WHERE a >= 1
    SELECT * FROM t WHERE a <= 1
    """
    if not is_join_key(test) and Sort.NUMBER in (query.sources.sort(test.left), query.sources.sort(test.right)):
        equal = "=" if isinstance(test, exp.EQ) else ""
        yield from query.swap_operator(test, ">" + equal, "above")
        yield from query.swap_operator(test, "<" + equal, "below")


@edit("negated", 50, exp.Not, exp.Is, exp.In, exp.Like, exp.ILike, exp.Exists, exp.Column)
def negated(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A condition loses its NOT, or gains one.

    >>> show("negated", "SELECT * FROM t WHERE NOT a AND b IS NULL")
    SELECT * FROM t WHERE a AND b IS NULL
    SELECT * FROM t WHERE NOT a AND NOT b IS NULL
    >>> show("negated", "SELECT * FROM t WHERE a NOT IN (1, 2)")
    SELECT * FROM t WHERE a IN (1, 2)
    """
    span = query.of(test)
    if span is None or isinstance(test.parent, exp.Not):
        return
    if isinstance(test, exp.Not) or test.args.get("negate"):
        # The NOT stands before the whole test, or else after the value that is tested.
        value = test.this.this if isinstance(test, exp.Not) else test.this
        tested = None if span.text[:3].upper() == "NOT" and query.of(test.this) else query.of(value)
        tokens = query.tokens(tested.end if tested else span.start, span.end)
        for word, following in pairwise(tokens[:3]):
            if word.token_type is TokenType.NOT:
                yield Change(test, (Splice(word.start, following.start, ""),))
                return
    elif not isinstance(test, exp.Column) or _is_condition(test):
        yield from query.rewrite(test, "NOT {0}" if _is_condition(test) else "(NOT {0})")


def _is_condition(node: exp.Expr) -> bool:
    is_branch = isinstance(node.parent, exp.If) and node.arg_key == "this"
    if is_branch and node.parent and isinstance(case := node.parent.parent, exp.Case):
        # In `CASE a WHEN b`, b is a value.
        return case.this is None
    return is_branch or isinstance(node.parent, (*_FILTERS, exp.And, exp.Or))


@edit("lost-member", 50, exp.In)
def lost_member(query: Query, test: exp.In) -> Iterator[Change]:
    """A list after IN loses one of its values.

    >>> show("lost-member", "SELECT * FROM t WHERE a IN (1, 2)")
    SELECT * FROM t WHERE a IN (2)
    SELECT * FROM t WHERE a IN (1)
    """
    for member in test.expressions:
        description = f"the list for {query.quote(test.this)} loses {query.quote(member)}"
        yield from query.drop_item(member, description, member.name)


@edit("case-blind", 15, exp.EQ, exp.NEQ, exp.In)
def case_blind(query: Query, test: exp.Expr) -> Iterator[Change]:
    """A comparison with words ignores letter case.

    >>> show("case-blind", "SELECT * FROM t WHERE a = 'open'")
    SELECT * FROM t WHERE lower(a) = 'open'
    """
    words = [side for side in test.iter_expressions() if side is not test.this]
    if isinstance(test.this, exp.Column) and all(word.is_string for word in words):
        letters = "".join(word.name for word in words)
        if letters.islower():
            yield from query.rewrite(test.this, "lower({0})")
        elif letters.isupper():
            yield from query.rewrite(test.this, "upper({0})")


@edit("changed-pattern", 35, exp.Like, exp.ILike)
def changed_pattern(query: Query, test: exp.Like | exp.ILike) -> Iterator[Change]:
    """A pattern loses or gains a wildcard at one end.

    >>> show("changed-pattern", "SELECT * FROM t WHERE a LIKE 'x%'")
    SELECT * FROM t WHERE a LIKE '%x%'
    SELECT * FROM t WHERE a LIKE 'x'
    """
    span = query.of(test.expression) if test.expression.is_string else None
    if span and span.text.startswith("'"):
        pattern = span.text[1:-1]
        other_start = pattern[1:] if pattern.startswith("%") else "%" + pattern
        other_end = pattern[:-1] if pattern.endswith("%") else pattern + "%"
        yield from query.replace(test.expression, f"'{other_start}'", "start")
        yield from query.replace(test.expression, f"'{other_end}'", "end")
