"""The stricter forms that need the tables' keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from gameable._analysis.lineage import Lineage
from gameable._analysis.mends.editable import Editable, Mend
from gameable._analysis.sides import Side
from hypothesis_ddl.edits import SourceText, Splice
from hypothesis_ddl.profile.links import declared_links, named_links
from hypothesis_ddl.schema.model import Family, Schema, Table


@dataclass(frozen=True)
class _Total:
    """A sum or a count of all the rows that one table has, or that a WHERE leaves."""

    call: exp.Expr
    select: exp.Select
    table: Table


def compared_by_key(probe: Editable) -> Iterator[Mend]:
    """For each comparison of two totals and each key that their rows may share: the sum of the gaps key by key."""
    text, lineage, schema = probe.text, probe.lineage, probe.schema
    for node, side in probe.walked:
        is_comparison = isinstance(node, exp.EQ | exp.NEQ) or (isinstance(node, exp.Sub) and side is Side.BOTH)
        totals = _totals_in(lineage, schema, node) if is_comparison else None
        span = text.of(node) if totals else None
        if not totals or not span:
            continue
        one, other = totals
        for own_key, other_key in _keys_of(lineage, schema, one, other):
            added, taken = _parts(text, one, own_key, ""), _parts(text, other, other_key, "-")
            if not added or not taken:
                continue
            parts = f"({added} UNION ALL {taken}) AS parts"
            by_key = f"SELECT round(CAST(sum(part) AS DECIMAL(38, 6)), 6) AS gap FROM {parts} GROUP BY owner"
            gaps = f"(SELECT coalesce(sum(abs(gap)), 0) FROM ({by_key}) AS gaps)"
            if node.parent_select is one.select or node.parent_select is other.select:
                # The totals were the query's own aggregates, and without one it would give more than one row.
                gaps = f"max({gaps})"
            test = {"sub": "", "eq": " = 0", "neq": " <> 0"}[node.key]
            description = f"the totals are compared for each {own_key}"
            yield (probe.new_edit("keyed-totals", f"{one.table.name} {own_key}", description, span.to(gaps + test)),)


def counted_distinctly(probe: Editable) -> Iterator[Mend]:
    """For each comparison of two tables' counts: the same comparison once more, with the distinct keys counted."""
    text, lineage, schema = probe.text, probe.lineage, probe.schema
    for node, side in probe.walked:
        is_comparison = isinstance(node, exp.EQ | exp.NEQ | exp.Sub | exp.GTE | exp.LT) and side is not Side.NEITHER
        totals = _totals_in(lineage, schema, node) if is_comparison else None
        whole = text.of(node) if totals else None
        if not totals or not whole or not all(isinstance(total.call, exp.Count) for total in totals):
            continue
        for child, parent in (totals, totals[::-1]):
            count = text.of(child.call)
            if count is None or not whole.start <= count.start < whole.end:
                continue
            for key, _ in _shared_keys(schema, child.table, parent.table):
                column = child.table.column(key)
                if column is None or child.table.primary_key == (key,):
                    continue
                before, after = text.sql[whole.start : count.start], text.sql[count.end : whole.end]
                distinct = f"{before}count(DISTINCT {column.ref}){after}"
                if isinstance(node, exp.Sub):
                    both = f"(abs({whole.text}) + abs({distinct}))"
                else:
                    both = f"({whole.text} {'AND' if side is Side.LOW else 'OR'} {distinct})"
                description = f"the distinct values of {key} are counted too"
                yield (probe.new_edit("distinct-counts", f"{child.table.name} {key}", description, whole.to(both)),)


def joined_on_whole_key(probe: Editable) -> Iterator[Mend]:
    """For each match on a part of a table's key, where the other table has the rest: the match on all of it."""
    text, lineage, schema = probe.text, probe.lineage, probe.schema
    for equality in lineage.tree.find_all(exp.EQ):
        sides = [equality.left, equality.right]
        places = [place for side in sides if isinstance(side, exp.Column) and (place := lineage.place(side))]
        clause = equality.find_ancestor(exp.Join, exp.Where)
        span = text.of(equality) if len(places) == 2 and clause else None
        if span is None or clause is None or places[0][0] == places[1][0]:
            continue
        left, right = (side.text("table") for side in sides)
        matched = {name for _, name in lineage.places(*clause.find_all(exp.EQ))}
        tables = [table for name, _ in places if (table := schema.table(name))]
        keys = [key for table, name in places for key in probe.evidence.keys.get(table, ()) if name in key]
        for key in dict.fromkeys(keys):
            rest = [name for name in key if name not in matched]
            refs = [[column.ref for table in tables if (column := table.column(name))] for name in rest]
            if not rest or any(len(pair) < 2 for pair in refs):
                continue
            more = "".join(f" AND {left}.{one} = {right}.{other}" for one, other in refs)
            description = f"the rows are also matched on {' and '.join(rest)}"
            yield (probe.new_edit("whole-key", " ".join(key), description, span.to(span.text + more)),)


def grouped_by_key(probe: Editable) -> Iterator[Mend]:
    """For each GROUP BY that is meant to tell a joined table's rows apart, and lacks its key: the key is added."""
    text, lineage, schema = probe.text, probe.lineage, probe.schema
    for group in lineage.tree.find_all(exp.Group):
        columns = [each for each in group.expressions if isinstance(each, exp.Column)]
        places = lineage.places(*columns)
        tables = {table for table, _ in places}
        table = schema.table(tables.pop()) if len(tables) == 1 and len(columns) == len(group.expressions) else None
        key = table.key_column if table else None
        if table is None or key is None or (table.name, key.name) in places:
            continue
        if not probe.evidence.happens_to_be_unique(places) and not _takes_any_row(lineage, group, table):
            continue
        last = text.of(columns[-1])
        if last and group.parent and group.parent.args.get("joins"):
            added = Splice(last.end, last.end, f", {columns[-1].table}.{key.ref}")
            yield (probe.new_edit("grouped-by-key", table.name, f"the rows are also grouped by {key.name}", added),)


def _takes_any_row(lineage: Lineage, group: exp.Group, table: Table) -> bool:
    """Whether the HAVING reads a column of the table that is neither grouped nor aggregated, as SQLite allows."""
    having = group.parent.args.get("having") if group.parent else None
    outside_aggregates = having.walk(prune=lambda node: isinstance(node, exp.AggFunc | exp.Query)) if having else ()
    bare = lineage.places(*(node for node in outside_aggregates if isinstance(node, exp.Column)))
    return any(name == table.name for name, _ in bare - lineage.places(group))


def _totals_in(lineage: Lineage, schema: Schema, comparison: exp.Expr) -> tuple[_Total, _Total] | None:
    one = _total(lineage, schema, comparison.this)
    other = _total(lineage, schema, comparison.expression)
    return (one, other) if one and other else None


def _total(lineage: Lineage, schema: Schema, node: exp.Expr) -> _Total | None:
    call = lineage.resolve(node)
    if isinstance(call, exp.Coalesce | exp.Round):
        call = call.this
    select = call.parent_select
    if not isinstance(call, exp.Sum | exp.Count) or call.find(exp.Distinct) or not select or select.args.get("group"):
        return None
    sources = list(lineage.sources(select))
    table = schema.table(sources[0]) if len(sources) == 1 and isinstance(sources[0], str) else None
    return _Total(call, select, table) if table else None


def _keys_of(lineage: Lineage, schema: Schema, one: _Total, other: _Total) -> list[tuple[str, str]]:
    """The columns by which the parts of two totals may belong together, such as the batch of debits and credits."""
    if one.table is not other.table:
        return _shared_keys(schema, one.table, other.table)
    if not (isinstance(one.call, exp.Sum) and isinstance(other.call, exp.Sum)):
        return []
    summed = {name for _, name in lineage.places(one.call, other.call)}
    labels = [column.name for column in one.table.columns if column.family in (Family.INTEGER, Family.TEXT)]
    return [(name, name) for name in labels if name not in summed]


def _shared_keys(schema: Schema, one: Table, other: Table) -> list[tuple[str, str]]:
    """The pairs of columns by which the rows of two tables may belong together."""
    pairs = []
    for link in (*declared_links(schema, one), *declared_links(schema, other), *named_links(schema)):
        if (link.table, link.parent) == (one.name, other.name):
            pairs.append((link.columns[0], link.parent_columns[0]))
        elif (link.table, link.parent) == (other.name, one.name):
            pairs.append((link.parent_columns[0], link.columns[0]))
    return list(dict.fromkeys(pairs))


def _parts(text: SourceText, total: _Total, key: str, sign: str) -> str:
    """A query for each row's key and its part of the total. Empty if some of its text cannot be found."""
    column = total.table.column(key)
    added = text.of(total.call.this)
    where = total.select.args.get("where")
    condition = text.of(where.this) if where else None
    is_count = isinstance(total.call, exp.Count)
    if column is None or (where and not condition) or not (is_count or added):
        return ""
    part = added.text if added and not is_count else "1"
    rows = total.table.ref
    alias = total.select.args["from_"].this.alias
    if alias.isidentifier() and alias != total.table.name.lower():
        rows += f" AS {alias}"
    if condition:
        rows += f" WHERE {condition.text}"
    return f"SELECT {column.ref} AS owner, {sign}({part}) AS part FROM {rows}"
