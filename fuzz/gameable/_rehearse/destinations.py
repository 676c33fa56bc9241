"""Finds in the migrated schema the columns that were to get an old column's values, and what each must hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from gameable._rehearse.change import Change
from gameable._rehearse.conditions import constant_of
from gameable._rehearse.flows import Flow, Role, Target, only_fills_gaps
from gameable._rehearse.intent import Intent
from gameable._rehearse.pairs import Pair, key_among
from gameable._rehearse.statements import Path, best_match
from hypothesis_ddl.schema.model import Column, Table


@dataclass(frozen=True)
class Destination:
    """A column of the migrated schema, with the flows that lead there from one old column."""

    table: Table
    column: Column
    flows: Sequence[Flow]
    role: Role
    """COPY where it must hold the old value, PART where its text must, and INPUT where any value will do."""
    links: Mapping[Column, Column]
    """The old columns by which a row is found there, each with the column that equals it."""
    is_one_each: bool
    """Each old row has a row of its own there, so that one value cannot stand for two."""
    expects_value: bool
    """NULL there means that the old value is lost. It does not in a flag that is set only for some rows."""

    @property
    def name(self) -> str:
        return f"{self.table.name}.{self.column.name}"

    @property
    def is_list_of_values(self) -> bool:
        """Whether it says only which values there were, and not which row had which."""
        return not self.links and not self.is_one_each

    def as_list_of_values(self) -> Destination:
        return replace(self, links={}, is_one_each=False)


class Destinations:
    """Those of the dropped columns of one table."""

    def __init__(
        self, change: Change, intent: Intent, table: Table, pair: Pair | None, own_links: Mapping[Column, Column]
    ) -> None:
        """`pair` is None where the table is gone. `own_links` are the links by which a row is found in it again."""
        self._change, self._intent, self._table, self._pair = change, intent, table, pair
        self._own_links = own_links

    def of(self, column: Column) -> list[Destination]:
        flows = self._intent.flows.get((self._table.name, column.name), [])
        looks_up = any(flow.role is Role.LOOKUP for flow in flows)
        groups: dict[tuple[Table, Column, tuple[tuple[str, Target], ...]], list[Flow]] = defaultdict(list)
        is_followed = self._table.name not in self._intent.unread and all(map(self.follows, flows))
        for flow in flows:
            found = self._resolve(flow.target)
            if found and self._is_backfill(flow, *found):
                groups[*found, flow.links].append(flow)
        destinations = [
            destination
            for (table, new, _), own in groups.items()
            for destination in self._destinations(column, table, new, own, looks_up=looks_up)
        ]
        if is_followed:
            return destinations
        return [each for each in destinations if each.role is Role.COPY]

    def follows(self, flow: Flow) -> bool:
        """False where a flow may be only a step on the way, as into a temporary table."""
        return _is_rewrite(flow) or self._resolve(flow.target) is not None

    def _is_backfill(self, flow: Flow, table: Table, column: Column) -> bool:
        """False where the old column only helps to choose rows, and nothing is meant to take its place."""
        if flow.role is Role.TEST:
            return self._pair is not None and self._is_new(table, column)
        return flow.role is not Role.LOOKUP or self._pair is not None

    def _is_new(self, table: Table, column: Column) -> bool:
        lineage = self._change.lineage
        kept = ((lineage.tables.get(owner), name) for (owner, _), name in lineage.columns.items())
        return (table.name, column.name) not in kept

    def _destinations(
        self, old: Column, table: Table, new: Column, flows: list[Flow], *, looks_up: bool
    ) -> Iterator[Destination]:
        role = self._role(old, table, new, flows)
        expects_value = self._expects_value(flows)
        first = flows[0]
        if first.is_same_row:
            is_one_each = self._table.name not in self._intent.deleted
            found = Destination(table, new, flows, role, self._own_links, is_one_each, expects_value)
        else:
            is_one_each = self._keeps_rows_apart(first, table)
            links = self._links(first, is_one_each=is_one_each)
            found = Destination(table, new, flows, role, links, is_one_each, expects_value)
        as_list = found.as_list_of_values()
        if role is not Role.COPY:
            if first.is_same_row or not found.is_list_of_values:
                yield found
        elif not self._is_new(table, new) and all(only_fills_gaps(flow.copy, flow.item) for flow in flows):
            # A row that had a value there keeps it, so it need not hold the old one.
            yield from (as_list, replace(found, role=Role.INPUT))
        elif not first.is_same_row and (looks_up or _is_unique(table, new) or self._has_lost_rows(table)):
            yield as_list
        else:
            yield found

    def _role(self, old: Column, table: Table, new: Column, flows: Sequence[Flow]) -> Role:
        # A value that is changed on purpose, before or after it is copied, cannot be recognised.
        if self._is_rewritten(old.name) or self._is_rewritten_later(table, new, flows):
            return Role.INPUT
        roles = {flow.role for flow in flows if not _tests_own_value(flow, flows)}
        if roles == {Role.COPY}:
            return Role.COPY
        if roles <= {Role.COPY, Role.PART} and old.is_text and new.is_text:
            return Role.PART
        return Role.INPUT

    def _is_rewritten(self, name: str) -> bool:
        """Whether an UPDATE replaces values of this old column."""
        lineage = self._change.lineage
        for _, target in self._intent.rewrites:
            is_own_table = lineage.table_named(target.table) == self._table.name
            if is_own_table and lineage.column_named(self._table.name, str(target.column)) == name:
                return True
        return False

    def _is_rewritten_later(self, table: Table, column: Column, flows: Sequence[Flow]) -> bool:
        """Whether an UPDATE that is none of the flows replaces what they wrote to a column of the migrated schema."""
        own = {flow.statement for flow in flows}
        statements = self._intent.statements
        later = set(statements[statements.index(flows[0].statement) :]) - own
        targets = (target for statement, target in self._intent.rewrites if statement in later)
        return any(self._resolve(target) == (table, column) for target in targets)

    def _expects_value(self, flows: Sequence[Flow]) -> bool:
        if any(flow.may_give_null for flow in flows):
            return False
        roles = {flow.role for flow in flows}
        if roles == {Role.TEST}:
            # One answer makes a flag. Several constants make a mapping, which needs one for each value.
            answers = {answer for flow in flows for answer in flow.answers}
            return len(answers) > 1 and all(constant_of(answer) is not None for answer in answers)
        if roles <= {Role.TEST, Role.LOOKUP}:
            return any(self._finds_a_value(flow) for flow in flows if flow.role is Role.LOOKUP)
        return True

    def _finds_a_value(self, lookup: Flow) -> bool:
        """Whether the column that a lookup takes is one that each row fills, so that NULL means no row was found."""
        for path in lookup.item.sources[:1]:
            old = self._change.before.table(self._change.lineage.table_named(path) or "")
            for table in filter(None, (self._final_table(path), old)):
                if lookup.item.column.lower() in (name.lower() for name in (*table.primary_key, *table.not_null)):
                    return True
        return False

    def _keeps_rows_apart(self, flow: Flow, table: Table) -> bool:
        """Whether a flow into another table gives each old row one of its own."""
        copy = flow.copy
        if not copy.is_insert or copy.is_grouped or self._has_lost_rows(table):
            return False
        if self._table.name in self._intent.deleted:
            return False
        whole = copy.query.root()
        skips_repeats = whole.args.get("conflict") or whole.args.get("alternative") or whole.find(exp.SetOperation)
        # A subquery may skip what is there already, as NOT EXISTS does.
        where = copy.query.args.get("where")
        return not skips_repeats and not (where and where.find(exp.Select))

    def _has_lost_rows(self, table: Table) -> bool:
        """Whether the migration deletes from a table of the migrated schema, as it may to remove repeats."""
        return any(self._final_table(path) == table for path in self._intent.deleted_from)

    def _links(self, flow: Flow, *, is_one_each: bool) -> dict[Column, Column]:
        # Of a table that is gone, nothing tells which rows were deleted before the copy.
        if self._pair is None and self._table.name in self._intent.deleted:
            return {}
        links = {}
        for name, target in flow.links:
            old, found = self._table.column(name), self._resolve(target)
            if old is None or found is None or self._is_rewritten(name):
                continue
            table, new = found
            if old.family is new.family and not self._is_rewritten_later(table, new, [flow]):
                links[old] = new
        if not flow.copy.is_insert:
            return links
        if key := key_among(self._table, list(links), self._intent):
            return {old: links[old] for old in key}
        # Without a key a row is known by all that went with it, unless a new type may have changed that.
        return {old: new for old, new in links.items() if is_one_each and old.type == new.type}

    def _final_table(self, path: Path) -> Table | None:
        after, lineage = self._change.after, self._change.lineage
        name = lineage.tables.get(lineage.table_named(path) or "")
        final_path = (*path[:-1], lineage.final_name(path[-1]))
        return after.table(name or best_match(final_path, (each.name for each in after.tables)) or "")

    def _resolve(self, target: Target) -> tuple[Table, Column] | None:
        """The table and the column that a target is in the end."""
        table = self._final_table(target.table)
        if table is None:
            return None
        if isinstance(target.column, int):
            return (table, table.columns[target.column]) if target.column < len(table.columns) else None
        wanted = self._change.final_column(target.column).lower()
        return next(((table, column) for column in table.columns if column.name.lower() == wanted), None)


def _is_rewrite(flow: Flow) -> bool:
    """Whether the flow leads back into the old column itself."""
    return flow.is_same_row and flow.item.target.lower() == flow.column.lower()


def _tests_own_value(flow: Flow, flows: Sequence[Flow]) -> bool:
    """Whether the flow is only the WHERE of another, as in `SET state = status WHERE status <> ''`."""
    others = (other for other in flows if other.role is not Role.TEST)
    return flow.role is Role.TEST and any(other.item is flow.item for other in others)


def _is_unique(table: Table, column: Column) -> bool:
    return any(key.columns == (column.name,) for key in table.unique_keys)
