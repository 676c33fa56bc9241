"""Finds the dropped columns whose values take a route that `arrivals` cannot judge from the statements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from gameable._rehearse.change import Change
from gameable._rehearse.destinations import Destination, Destinations
from gameable._rehearse.flows import Flow, Role
from gameable._rehearse.pairs import Pair, pair_of
from gameable._rehearse.statements import Statement, names_any, words_in
from hypothesis_ddl.schema.model import Column, Storage, Table


@dataclass(frozen=True)
class HiddenRoute:
    table: Table
    column: Column
    object: str
    """What a finding is about: the column, or its table where that is gone."""
    known_ends: frozenset[str]
    """The columns that it fills, where the statements say so, and only a default may hide what they missed."""
    may_leave_gaps: bool
    """Rows may be left out for their value, without any statement giving an answer for them."""
    is_computed: bool = False
    """A statement works out new values from its own, and does more than test them."""
    is_singled_out: bool = True
    """It is read for its own sake, and not as a part of whole rows."""

    @property
    def place(self) -> str:
        return f"{self.table.name}.{self.column.name}"

    @property
    def is_followed(self) -> bool:
        return bool(self.known_ends)


def hidden_routes(change: Change) -> Iterator[HiddenRoute]:
    for table in change.compared:
        if table.storage is not Storage.ORDINARY:
            continue
        pair = pair_of(change, table)
        for column in table.columns:
            # The key of a table that is gone only tells its rows apart.
            is_gone = column not in pair.columns if pair else column.name not in table.primary_key
            if is_gone and not column.generated and (route := _route(change, table, pair, column)):
                yield route


def _route(change: Change, table: Table, pair: Pair | None, column: Column) -> HiddenRoute | None:
    name, subject = column.name.lower(), f"{table.name}.{column.name}" if pair else table.name
    destinations = Destinations(change, change.intent, table, pair, {})
    flows = change.intent.flows.get((table.name, column.name), [])
    followed = {flow.statement for flow in flows if destinations.follows(flow)}
    readers = [flow.statement for flow in flows if not destinations.follows(flow)]
    readers += (each for each in change.statements if each not in followed and _fetches(change, each, table, name))
    if readers:
        is_answered = any(_answers_every_value(statement, name) for statement in readers)
        is_singled_out = any(name in each.names and not _names_all(each, table) for each in readers)
        return HiddenRoute(table, column, subject, frozenset(), not is_answered, is_singled_out=is_singled_out)

    partial = [each for each in destinations.of(column) if _may_miss_rows(each)]
    if not partial:
        return None
    computing = [flow for each in partial for flow in each.flows if flow.role is not Role.TEST]
    picks_rows = any(flow.picks_rows for flow in computing)
    return HiddenRoute(table, column, subject, frozenset(each.name for each in partial), picks_rows, bool(computing))


def _fetches(change: Change, statement: Statement, table: Table, name: str) -> bool:
    """Whether a statement takes the column's values, or runs code that may."""
    is_code = statement.at("do", "call") or None in statement.trees
    if not is_code and not statement.trees:
        return False
    selects = (select for tree in filter(None, statement.trees) for select in tree.find_all(exp.Select))
    is_selected = any(_takes(select, name) for select in selects)
    if is_selected and table.name in change.lineage.tables_in(statement):
        return True
    code = change.code_run_by(statement)
    if is_code:
        code += f" {statement.sql}"
    words = words_in(code)
    return (name in words or "*" in code) and names_any(words, [table.name])


def _takes(select: exp.Select, name: str) -> bool:
    """Whether a query gives the column, a whole row, or what it finds by joining on the column."""
    # What an EXISTS selects goes nowhere.
    if isinstance(select.parent, exp.Exists):
        return False
    # A table's name in the place of a column stands for its whole row.
    names = [name, *(table.alias_or_name.lower() for table in select.find_all(exp.Table))]
    for item in select.expressions:
        if item.is_star or any(_has_column(item, each) for each in names):
            return True
    return any(_has_column(join, name) for join in select.args.get("joins") or ())


def _has_column(tree: exp.Expr, name: str) -> bool:
    return any(column.name.lower() == name for column in tree.find_all(exp.Column))


def _names_all(statement: Statement, table: Table) -> bool:
    return all(column.name.lower() in statement.names for column in table.columns)


def _answers_every_value(statement: Statement, name: str) -> bool:
    """Whether the statement says which of the column's values become NULL, or what all other values become."""
    nodes = (node for tree in filter(None, statement.trees) for node in tree.find_all(exp.Nullif, exp.Case))
    return any(_has_column(node, name) and (isinstance(node, exp.Nullif) or node.args.get("default")) for node in nodes)


def _may_miss_rows(destination: Destination) -> bool:
    """Whether an UPDATE that computes its values leaves out rows. A copy shows by itself which rows it missed."""
    flows = destination.flows
    # A flag is set for the rows that meet its conditions, and leaves the default to all others on purpose.
    is_flag = not destination.expects_value and all(flow.role is Role.TEST and flow.picks_rows for flow in flows)
    return destination.role is not Role.COPY and not is_flag and any(map(_asks_more, flows))


def _asks_more(flow: Flow) -> bool:
    """Whether an UPDATE asks more of a row than that it has the old value or lacks the new one, or which it has."""
    own = (flow.column.lower(), flow.item.target.lower())
    tested = (column for where in flow.copy.query.find_all(exp.Where) for column in where.find_all(exp.Column))
    for column in tested:
        is_expected = flow.role is Role.TEST or isinstance(column.parent, exp.Is)
        if column.name.lower() not in own or not is_expected:
            return not flow.copy.is_insert
    return False
