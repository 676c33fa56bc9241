"""Edits of a window's function, order, partition and frame."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

from hypothesis_ddl.edits.edit import Change, Query, edit
from hypothesis_ddl.edits.text import Splice

_OTHER_FUNCTIONS: dict[type[exp.Expr], str] = {
    exp.RowNumber: "rank",
    exp.Rank: "dense_rank",
    exp.DenseRank: "rank",
    exp.Lag: "lead",
    exp.Lead: "lag",
    exp.FirstValue: "last_value",
    exp.LastValue: "first_value",
}


@edit("wrong-window-function", 40, *_OTHER_FUNCTIONS)
def wrong_window_function(query: Query, call: exp.Expr) -> Iterator[Change]:
    """A window function becomes its nearest relative.

    >>> show("wrong-window-function", "SELECT lag(a) OVER (ORDER BY b) FROM t")
    SELECT lead(a) OVER (ORDER BY b) FROM t
    """
    yield from query.rename_call(call, _OTHER_FUNCTIONS[type(call)])


def _decides_values(order: exp.Expr | None) -> bool:
    """Whether an ORDER BY does more than arrange a SELECT's rows."""
    holder = order.parent if order else None
    if isinstance(holder, exp.Query):
        distinct = holder.args.get("distinct")
        return bool(holder.args.get("limit") or (distinct and distinct.args.get("on")))
    return True


def _direction(query: Query, key: Splice) -> Token | None:
    """The ASC or DESC after a sort key."""
    for token in query.tokens(key.end)[:1]:
        if token.token_type in (TokenType.ASC, TokenType.DESC):
            return token
    return None


@edit("reversed-order", 60, exp.Ordered)
def reversed_order(query: Query, ordered: exp.Ordered) -> Iterator[Change]:
    """A window, an ordered aggregate or a SELECT with a LIMIT sorts the other way.

    >>> show("reversed-order", "SELECT rank() OVER (ORDER BY a DESC, b) FROM t ORDER BY c")
    SELECT rank() OVER (ORDER BY a ASC, b) FROM t ORDER BY c
    SELECT rank() OVER (ORDER BY a DESC, b DESC) FROM t ORDER BY c
    """
    key = query.of(ordered.this)
    if key is None or not _decides_values(ordered.parent):
        return
    word = _direction(query, key)
    if word:
        splice = query.covering(word).to("ASC" if word.token_type is TokenType.DESC else "DESC")
    else:
        splice = Splice(key.end, key.end, " DESC")
    yield Change(ordered.this, (splice,), description=f"the order by {query.quote(ordered.this)} is reversed")


@edit("lost-sort-key", 35, exp.Order)
def lost_sort_key(query: Query, order: exp.Order) -> Iterator[Change]:
    """An order that decides values loses a key other than its last, which is often there only to break ties.

    >>> show("lost-sort-key", "SELECT rank() OVER (ORDER BY a DESC, b) FROM t")
    SELECT rank() OVER (ORDER BY b) FROM t
    """
    if not _decides_values(order):
        return
    for ordered, following in zip(order.expressions, order.expressions[1:], strict=False):
        key, next_key = query.of(ordered.this), query.of(following.this)
        if key and next_key:
            description = f"the rows are no longer ordered by {query.quote(ordered.this)}"
            yield Change(ordered.this, (Splice(key.start, next_key.start, ""),), description=description)


@edit("lost-partition", 60, exp.Window)
def lost_partition(query: Query, window: exp.Window) -> Iterator[Change]:
    """A window is no longer partitioned by one of its keys.

    >>> show("lost-partition", "SELECT sum(a) OVER (PARTITION BY b) FROM t")
    SELECT sum(a) OVER () FROM t
    """
    keys = window.args.get("partition_by") or []
    for key in keys:
        description = f"the window is no longer partitioned by {query.quote(key)}"
        yield from query.drop_item(key, description)
        span = query.of(key) if len(keys) == 1 else None
        if span and (word := query.keyword_at(span.start, TokenType.PARTITION_BY)):
            yield Change(key, (Splice(word.start, span.end, ""),), description=description)


@edit("stray-partition-key", 45, exp.Window)
def stray_partition_key(query: Query, window: exp.Window) -> Iterator[Change]:
    """A window is also partitioned by another column, one of those that are most like its last key.

    >>> show("stray-partition-key", "SELECT sum(a) OVER (PARTITION BY b_id) FROM t", t={"b_id": "int", "c_id": "int"})
    SELECT sum(a) OVER (PARTITION BY b_id, c_id) FROM t
    """
    keys = window.args.get("partition_by") or []
    last = query.of(keys[-1]) if keys and isinstance(keys[-1], exp.Column) else None
    if last is None:
        return
    qualifier = query.of(keys[-1].args.get("table"))
    used = {column.name.lower() for column in window.find_all(exp.Column)}
    for other in query.sources.most_alike(keys[-1], used):
        written = (f"{qualifier.text}." if qualifier else "") + query.sources.spelling(other)
        description = f"the window is also partitioned by {other}"
        yield Change(keys[-1], (Splice(last.end, last.end, f", {written}"),), other, description)


@edit("changed-frame", 40, exp.Window)
def changed_frame(query: Query, window: exp.Window) -> Iterator[Change]:
    """A window loses its frame, or a running aggregate takes in the whole partition or stops a row early.

    >>> show("changed-frame", "SELECT sum(a) OVER (ORDER BY b ROWS 2 PRECEDING) FROM t")
    SELECT sum(a) OVER (ORDER BY b ) FROM t
    SELECT sum(a) OVER (ORDER BY b ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) FROM t
    SELECT sum(a) OVER (ORDER BY b ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) FROM t
    """
    order = window.args.get("order")
    has_no_frame = isinstance(window.this, exp.Lag | exp.Lead | exp.RowNumber | exp.Rank | exp.DenseRank | exp.Ntile)
    if order is None or has_no_frame:
        return
    span, last_key = query.of(window), query.of(order.expressions[-1].this)
    if span is None or last_key is None:
        return
    closing = span.end - 1
    words = [token for token in query.tokens(last_key.end, closing) if token.text.upper() in ("ROWS", "RANGE")]
    if words:
        frame, gap = Splice(words[0].start, closing, ""), ""
        yield Change(window, (frame,), "default", "the window loses its frame")
    else:
        frame, gap = Splice(closing, closing, ""), " "
    start = f"{gap}ROWS BETWEEN UNBOUNDED PRECEDING AND"
    yield Change(window, (frame.to(f"{start} UNBOUNDED FOLLOWING"),), "all", "the window takes in all later rows")
    yield Change(window, (frame.to(f"{start} 1 PRECEDING"),), "earlier", "the window takes only the earlier rows")
