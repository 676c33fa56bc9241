"""Makes every edit of a query, and gives each a name and a description."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

from sqlglot import exp

from hypothesis_ddl.edits import aggregates, conditions, joins, nulls, rows, strays, times, values, windows  # noqa: F401
from hypothesis_ddl.edits.edit import KINDS, Change, Edit, Kind, Query, quoted
from hypothesis_ddl.edits.former import former_name
from hypothesis_ddl.edits.sources import ColumnTypes
from hypothesis_ddl.edits.text import Splice, spliced

_MOST_NAMED_COLUMNS = 3


def edits_of(
    sql: str,
    dialect: str,
    types: ColumnTypes | None = None,
    *,
    kinds: Collection[str] | None = None,
    inlined_prefix: str = "",
) -> list[Edit]:
    """Every edit of a query, each with different SQL. A query that sqlglot cannot read has none.

    An edit parses, but the engine may still refuse it, above all where no `types` are given. It may also mean the same
    as the original.

    Args:
        dialect: The name of a sqlglot dialect.
        types: For each table that the query reads, by its bare name: the type of each column.
        kinds: Make only edits of these kinds. By default, all that people make by mistake.
        inlined_prefix: A CTE whose name starts so is another query's text, and is treated as a stored table.
    """
    query = Query(sql, dialect, types or {}, inlined_prefix)
    edits: dict[tuple[Splice, ...], Edit] = {}
    names: Counter[str] = Counter()
    # A query that is nested too deeply for Python keeps the edits that were made until then.
    with suppress(RecursionError):
        for kind, change in _changes(query, kinds):
            if change.splices in edits or all(sql[start:end] == text for start, end, text in change.splices):
                continue
            column = _selected_column(change.node)
            subject = _subject(query, change, column)
            former = former_name(kind.name, change, inlined_prefix)
            about = query.of(change.node) or change.splices[0]
            edits[change.splices] = Edit(
                kind=kind.name,
                subject=(subject + _count(names, f"{kind.name} {subject}")).strip(),
                description=_description(query, change, column),
                weight=kind.weight,
                splices=change.splices,
                original=sql,
                about=(about.start, about.end),
                column=column,
                former_name=former and former + _count(names, f"formerly {former}"),
            )
    return list(edits.values())


def show(kind: str, sql: str, dialect: str = "duckdb", **types: dict[str, str]) -> None:
    """Print the query once for each edit of a kind. The examples in this package's docstrings call it."""
    for each in edits_of(sql, dialect, types, kinds=[kind]):
        print(each.sql)


def _changes(query: Query, wanted: Collection[str] | None) -> Iterator[tuple[Kind, Change]]:
    kinds = [kind for kind in KINDS if (kind.weight if wanted is None else kind.name in wanted)]
    for node in query.tree.walk(bfs=False, prune=query.sources.is_inlined):
        for kind in kinds:
            if isinstance(node, kind.nodes):
                for change in kind.changes(query, node):
                    yield kind, change


def _count(seen: Counter[str], name: str) -> str:
    """The suffix that tells the second and later edits of one name from the first."""
    seen[name] += 1
    return f" {seen[name]}" if seen[name] > 1 else ""


def _selected_column(node: exp.Expr) -> str:
    """The name of the selected column in whose expression the node stands."""
    while node.parent is not None:
        if isinstance(node.parent, exp.Select) and node.arg_key == "expressions":
            return node.alias_or_name.lower() if isinstance(node, exp.Alias | exp.Column) else ""
        if isinstance(node, exp.Select):
            break
        node = node.parent
    return ""


def _subject(query: Query, change: Change, column: str) -> str:
    """The selected column or joined table in which the change stands, the columns that it touches, and its detail."""
    node = change.node
    words = [column]
    clause = node if isinstance(node, exp.Join | exp.From) else node.find_ancestor(exp.Join, exp.Select)
    if isinstance(clause, exp.Join | exp.From):
        words.append(query.sources.table_behind(clause.this))
    if isinstance(node, exp.Query):
        words.append(query.sources.table_behind(node))
    elif not isinstance(node, exp.From):
        words += _column_names(node)[:_MOST_NAMED_COLUMNS]
    words.append(change.detail)
    return " ".join(dict.fromkeys(word for word in words if word))


def _column_names(node: exp.Expr) -> list[str]:
    """The columns in a node. A literal has none, and takes those of the expression around it."""
    if isinstance(node, exp.Join):
        using = [key.name.lower() for key in node.args.get("using") or ()]
        return _column_names(node.args["on"]) if node.args.get("on") else using
    names = [each.name.lower() for each in node.walk(bfs=False) if isinstance(each, exp.Column)]
    if not names and node.parent is not None and not isinstance(node.parent, exp.Select):
        return _column_names(node.parent)
    return list(dict.fromkeys(names))


def _description(query: Query, change: Change, column: str) -> str:
    if change.description:
        clause = change.description
    else:
        # A literal or a column says little without the comparison or the call that it stands in.
        is_leaf = isinstance(change.node, exp.Literal | exp.Boolean | exp.Column)
        has_context = isinstance(change.node.parent, exp.Binary | exp.Predicate | exp.Func)
        context = query.of(change.node.parent) if is_leaf and has_context else None
        before = context or query.of(change.node)
        if before is None:
            start, end, _ = change.splices[0]
            before = Splice(start, end, query.sql[start:end])
        moved = [Splice(start - before.start, end - before.start, text) for start, end, text in change.splices]
        clause = f"{quoted(before.text)} becomes {quoted(spliced(before.text, moved))}"
    return f"in {column}, {clause}" if column else clause
