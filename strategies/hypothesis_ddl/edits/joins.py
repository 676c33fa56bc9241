"""Edits of a join's kind and keys."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from sqlglot import TokenType, exp

from hypothesis_ddl.edits.conditions import conjuncts, is_join_key, without
from hypothesis_ddl.edits.edit import ONLY_A_MEND, Change, Query, edit
from hypothesis_ddl.edits.text import Splice

_MOST_STRAY_KEYS = 2


def _has_keys(join: exp.Expr) -> bool:
    return bool(join.args.get("on") or join.args.get("using")) and join.text("kind").upper() in ("", "INNER", "OUTER")


def _table_name(clause: exp.Expr) -> str:
    return clause.this.name or clause.this.alias or "a subquery"


def with_kind(query: Query, join: exp.Join, words: str, outcome: str) -> Iterator[Change]:
    """Replace the words that say which kind of join this is."""
    start = query.start_of(join.this)
    written = query.keyword_at(start, TokenType.JOIN) if start is not None and _has_keys(join) else None
    if written:
        before = "outer" if join.side else "inner"
        description = f"the {before} join to {_table_name(join)} becomes {outcome}"
        text = words.upper() if written.text.isupper() else words
        yield Change(join, (written.to(text),), description=description)


@edit("fan-out", 95, exp.Join, exp.From)
def fan_out(query: Query, clause: exp.Join | exp.From) -> Iterator[Change]:
    """Each row of a table that is joined or grouped comes twice, as when a join's key is not unique.

    >>> show("fan-out", "SELECT 1 FROM a JOIN b USING (k)")
    SELECT 1 FROM a JOIN (select * from b union all select * from b) as b USING (k)
    """
    table = clause.this
    if isinstance(clause, exp.Join):
        applies = _has_keys(clause)
        description = f"the join to {_table_name(clause)} fans out"
    else:
        applies = bool(clause.parent and clause.parent.args.get("group"))
        description = f"the rows of {_table_name(clause)} fan out before they are grouped"
    if not (applies and isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)):
        return
    first, last = query.of(table.parts[0]), query.of(table.parts[-1])
    if first and last:
        written = query.sql[first.start : last.end]
        twice = f"(select * from {written} union all select * from {written})"
        if not table.alias:
            # BigQuery quotes a whole path as one name.
            own = last.text if len(table.parts) == 1 or first != last else table.this.sql(query.dialect)
            twice += f" as {own}"
        yield Change(clause, (Splice(first.start, last.end, twice),), description=description)


@edit("inner-join", 90, exp.Join)
def inner_join(query: Query, join: exp.Join) -> Iterator[Change]:
    """An outer join drops the rows that have no partner.

    >>> show("inner-join", "SELECT 1 FROM a LEFT OUTER JOIN b USING (k)")
    SELECT 1 FROM a JOIN b USING (k)
    """
    if join.side:
        yield from with_kind(query, join, "join", "an inner join")


@edit("outer-join", 45, exp.Join)
def outer_join(query: Query, join: exp.Join) -> Iterator[Change]:
    """An inner join keeps the rows on its left that have no partner.

    >>> show("outer-join", "SELECT 1 FROM a JOIN b USING (k)")
    SELECT 1 FROM a LEFT JOIN b USING (k)
    """
    if not join.side:
        yield from with_kind(query, join, "left join", "a left join")


@edit("other-side-join", 30, exp.Join)
def other_side_join(query: Query, join: exp.Join) -> Iterator[Change]:
    """A join keeps the rows of its other side.

    >>> show("other-side-join", "SELECT 1 FROM a LEFT JOIN b USING (k)")
    SELECT 1 FROM a RIGHT JOIN b USING (k)
    """
    side = "left" if join.side in ("RIGHT", "FULL") else "right"
    yield from with_kind(query, join, f"{side} join", f"a {side} join")


@edit("full-join", 25, exp.Join)
def full_join(query: Query, join: exp.Join) -> Iterator[Change]:
    """A join keeps the rows of both sides.

    >>> show("full-join", "SELECT 1 FROM a JOIN b USING (k)")
    SELECT 1 FROM a FULL JOIN b USING (k)
    """
    if join.side != "FULL":
        yield from with_kind(query, join, "full join", "a full join")


@edit("comma-to-outer-join", ONLY_A_MEND, exp.Join)
def comma_to_outer_join(query: Query, join: exp.Join) -> Iterator[Change]:
    """A table that is joined by a comma and a WHERE is joined so that rows without a partner stay.

    >>> show("comma-to-outer-join", "SELECT 1 FROM a, b WHERE a.k = b.k AND a.x")
    SELECT 1 FROM a FULL JOIN b ON a.k = b.k WHERE a.x
    SELECT 1 FROM a LEFT JOIN b ON a.k = b.k WHERE a.x
    SELECT 1 FROM a RIGHT JOIN b ON a.k = b.k WHERE a.x
    """
    where = join.parent.args.get("where") if join.parent else None
    start, end = query.start_of(join.this), query.end_of(join.this)
    if where is None or start is None or end is None or _has_keys(join) or not isinstance(join.this, exp.Table):
        return
    (before,) = query.tokens(0, start)[-1:]
    keys = [part for part in conjuncts(where.this) if _matches_rows_of(part, join.this.alias_or_name)]
    spans = [span for key in keys if (span := query.of(key))]
    if before.token_type is not TokenType.COMMA or not spans:
        return
    removals = [span.to("true") for span in spans]
    if len(keys) == 1:
        removals = [splice for change in without(query, keys[0], "") for splice in change.splices]
    on = Splice(end, end, " ON " + " AND ".join(span.text for span in spans))
    for side in ("FULL", "LEFT", "RIGHT"):
        words = Splice(before.start, start, f" {side} JOIN ")
        description = f"the join to {_table_name(join)} becomes a {side.lower()} join"
        yield Change(join, (words, on, *removals), side.lower(), description)


def _matches_rows_of(condition: exp.Expr, alias: str) -> bool:
    tables = {column.table for column in condition.find_all(exp.Column)}
    return isinstance(condition, exp.EQ) and alias in tables and len(tables) == 2


@edit("lost-join-key", 80, exp.Join)
def lost_join_key(query: Query, join: exp.Join) -> Iterator[Change]:
    """A join on several conditions loses one.

    >>> show("lost-join-key", "SELECT 1 FROM a JOIN b ON a.k = b.k AND a.day = b.day")
    SELECT 1 FROM a JOIN b ON a.day = b.day
    SELECT 1 FROM a JOIN b ON a.k = b.k
    """
    parts = conjuncts(join.args["on"]) if join.args.get("on") else []
    if len(parts) > 1:
        for part in parts:
            yield from without(query, part, f"the join to {_table_name(join)} loses {query.quote(part)}")
    for key in join.args.get("using") or []:
        yield from query.drop_item(key, f"the join to {_table_name(join)} loses its key {key.name}", key.name.lower())


@edit("stray-join-key", 40, exp.EQ)
def stray_join_key(query: Query, key: exp.EQ) -> Iterator[Change]:
    """A join also matches on a column that both tables have.

    >>> both = {"k": "int", "day": "date"}
    >>> show("stray-join-key", "SELECT 1 FROM a JOIN b ON a.k = b.k", a=both, b=both)
    SELECT 1 FROM a JOIN b ON a.k = b.k AND a.day = b.day
    """
    join = key.find_ancestor(exp.Join)
    if join is None or not join.args.get("on") or key is not conjuncts(join.args["on"])[-1]:
        return
    sides = [side for side in (key.left, key.right) if isinstance(side, exp.Column)]
    tables = [span.text for side in sides if (span := query.of(side.args.get("table")))]
    columns = [query.sources.columns(source) for side in sides if (source := query.sources.source_of(side))]
    if len(tables) < 2 or len(columns) < 2:
        return
    used = {column.name.lower() for column in join.args["on"].find_all(exp.Column)}
    shared = [name for name, sort in columns[0].items() if columns[1].get(name) is sort and name not in used]
    for name in shared[:_MOST_STRAY_KEYS]:
        written = query.sources.spelling(name)
        span = query.of(key)
        if span:
            added = Splice(span.end, span.end, f" AND {tables[0]}.{written} = {tables[1]}.{written}")
            yield Change(key, (added,), name, f"the join to {_table_name(join)} also matches on {name}")


@edit("filter-after-join", 50, exp.Join)
def filter_after_join(query: Query, join: exp.Join) -> Iterator[Change]:
    """A condition of the last outer join moves to the WHERE, where it drops the rows that have no partner.

    >>> show("filter-after-join", "SELECT 1 FROM a LEFT JOIN b ON a.k = b.k AND b.live")
    SELECT 1 FROM a LEFT JOIN b ON a.k = b.k WHERE b.live
    """
    select, on = join.parent, join.args.get("on")
    if not join.side or not isinstance(on, exp.And) or select is None or is_join_key(on.right):
        return
    is_last = select.args["joins"][-1] is join and not select.args.get("where")
    kept, moved = query.of(on.left), query.of(on.right)
    if is_last and isinstance(select, exp.Select) and kept and moved:
        description = f"{query.quote(on.right)} filters the rows after the join to {_table_name(join)}"
        yield Change(on.right, (Splice(kept.end, moved.start, " WHERE "),), description=description)


@edit("filter-in-join", 40, exp.Where)
def filter_in_join(query: Query, where: exp.Where) -> Iterator[Change]:
    """A filter on a left-joined table moves into the ON, where it no longer drops the rows that have no partner.

    >>> show("filter-in-join", "SELECT 1 FROM a LEFT JOIN b ON a.k = b.k WHERE b.live AND a.x")
    SELECT 1 FROM a LEFT JOIN b ON a.k = b.k AND b.live WHERE a.x
    """
    joins = where.parent.args.get("joins") if where.parent else None
    for join, part in product(joins or [], conjuncts(where.this)):
        tables = {column.table for column in part.find_all(exp.Column)}
        if join.side != "LEFT" or tables != {join.this.alias_or_name} or part.find(exp.Is, exp.Or):
            continue
        on, moved = query.of(join.args.get("on")), query.of(part)
        if on and moved:
            description = f"{query.quote(part)} becomes a condition of the join to {_table_name(join)}"
            for removal in without(query, part, description):
                added = Splice(on.end, on.end, f" AND {moved.text}")
                yield Change(part, (added, *removal.splices), description=description)
