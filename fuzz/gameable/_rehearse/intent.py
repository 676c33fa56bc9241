"""What a migration's statements mean to do to rows. What they do to the schema is observed, in `lineage`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlglot import exp

from gameable._rehearse.copies import Copy, copies_in, groupings_in, plain_column, tables_around
from gameable._rehearse.flows import Flow, FlowReader, Target, only_fills_gaps
from gameable._rehearse.lineage import Lineage
from gameable._rehearse.statements import Path, Statement, path_of, read_tree
from hypothesis_ddl.dialects.writes import RowWrite, row_writes
from hypothesis_ddl.sql import Unreadable

Place = tuple[str, str]
"""An old table, and one of its columns."""


class Intent:
    """Tables and columns go by the names that they had before the migration."""

    def __init__(self, lineage: Lineage, statements: Sequence[Statement], operations: Sequence[Sequence[str]]) -> None:
        """`operations` are what Alembic was seen to be asked for, each a verb, a table and a name."""
        self._lineage = lineage
        self.statements = statements
        self.deleted: set[str] = set()
        """The tables from which it deletes rows, or whose rows it merges."""
        self.deleted_from: set[Path] = set()
        """The table of each DELETE, old or new, under the statement's name."""
        self.replaced: set[str] = set()
        """The tables in which a write silently deletes the rows that it collides with."""
        self.computed: set[Place] = set()
        """The old columns to which it gives values that are no plain copy of their own."""
        self.never_null: set[Place] = set()
        """Those among them whose new value does not mention NULL."""
        self.filled: set[tuple[str, str]] = set()
        """Each table and column, in lower case and under the statement's names, to which it writes."""
        self.written: dict[str, Statement] = {}
        """For each table whose rows it writes, the first statement that does."""
        self.refilled: set[str] = set()
        """The tables that it copies into their successor."""
        self.filtered: set[str] = set()
        """Those among them of which it copies only chosen rows."""
        self.unread: set[str] = set()
        """The tables that are named by a statement whose tree is not known. It may mean any change."""
        self.read: set[str] = set()
        """The name, in lower case, of each column that it reads or writes."""
        self.flows: dict[Place, list[Flow]] = defaultdict(list)
        """For each old column, the ways in which its values get into other columns."""
        self.rewrites: list[tuple[Statement, Target]] = []
        """Each column, old or new, in which an UPDATE may replace a value."""
        self.merges: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        """For each table, the columns by which it picks one row of several."""
        self.purges: dict[Statement, Place] = {}
        """Each DELETE of the rows in which a backfill left NULL, with that column's name in the statement."""
        self.enums: dict[str, dict[str, Sequence[str]]] = defaultdict(dict)
        """By table and column, the values of each Enum through which its code reads."""
        for verb, name, column, *values in operations:
            if verb == "enum" and (table := lineage.table_named((name,))):
                self.enums[table][column] = values
        self._operations = {(verb, table.lower(), name.lower()) for verb, table, name, *_ in operations}
        self._backfilled: set[Place] = set()
        for statement in statements:
            self._read(statement)

    def batch_asks(self, verb: str, table: str, name: str = "") -> bool:
        """Whether an Alembic batch does that, as in `batch_asks("drop column", "users", "fax")`."""
        return (verb, table.lower(), name.lower()) in self._operations

    def _read(self, statement: Statement) -> None:
        if None in statement.trees or statement.has("execute format"):
            self.unread.update(self._lineage.tables_in(statement))
        for part in statement.parts:
            if not part.at("create", "alter", "grant", "revoke", "select"):
                for write in row_writes(part.rest()):
                    self._write(statement, write)
        for copy in copies_in(statement):
            self._copy(statement, copy)
        for tree in filter(None, statement.trees):
            self.read.update(name.lower() for name in _column_names(tree))
            for delete in tree.find_all(exp.Delete):
                if isinstance(delete.this, exp.Table) and (table := self._lineage.table_named(path_of(delete.this))):
                    self._note_merges(table, tree)
                    self._note_purge(statement, table, delete)
        for path, name, value in conversions_in(statement):
            table = self._lineage.table_named(path)
            if table and (value is None or plain_column(value) is None):
                self._compute(table, name, value)

    def _copy(self, statement: Statement, copy: Copy) -> None:
        target, source = self._lineage.table_named(copy.target), self._lineage.table_named(copy.source)
        is_rebuild = copy.is_insert and source is not None and source == target
        if source and copy.is_insert:
            self.refilled.add(source)
        if source and is_rebuild and copy.is_filtered:
            self.filtered.add(source)
        if source and is_rebuild and copy.is_grouped:
            self.deleted.add(source)
            self._note_merges(source, copy.items[0].value.root())
        for flow in FlowReader(statement, copy, self._lineage).flows():
            self.flows[flow.table, flow.column].append(flow)
        for item in copy.items:
            if not copy.is_insert and not only_fills_gaps(copy, item):
                self.rewrites.append((statement, Target(copy.target, item.target)))
            self.filled.add((self._lineage.final_name(copy.target[-1]).lower(), item.target.lower()))
            if target and not copy.is_insert:
                self._compute(target, item.target, item.value)
                if not isinstance(item.value, exp.Null):
                    self._backfilled.add((target, item.target.lower()))
            elif target and is_rebuild and not item.column and not item.value.is_star:
                # Without a list of columns, the computed one is taken to be one of those that it is computed from.
                for name in [item.target] if item.target else _column_names(item.value):
                    self._compute(target, name, item.value)

    def _compute(self, table: str, name: str, value: exp.Expr | None) -> None:
        column = self._lineage.column_named(table, name)
        if column is None:
            return
        says_null = value is None or value.find(exp.Null, exp.Nullif) is not None
        if says_null:
            self.never_null.discard((table, column))
        elif (table, column) not in self.computed:
            self.never_null.add((table, column))
        self.computed.add((table, column))

    def _write(self, statement: Statement, write: RowWrite) -> None:
        if write.verb == "DELETE":
            self.deleted_from.add(write.table)
        table = self._lineage.table_named(write.table)
        if table is None:
            return
        if write.verb == "INSERT":
            self.refilled.update([table] if table in self._lineage.rebuilt else [])
        if write.verb == "DELETE":
            self.deleted.add(table)
        if statement.has("update or replace", "insert or replace", "replace into"):
            self.replaced.add(table)
        if statement.has("merge into"):
            self.unread.add(table)
        if write.verb != "INSERT" or table not in self._lineage.rebuilt:
            self.written.setdefault(table, statement)

    def _note_merges(self, table: str, tree: exp.Expr) -> None:
        for keys in groupings_in(tree):
            if any(self._lineage.table_named(path_of(each)) == table for each in tables_around(keys[0])[:1]):
                # A key that is computed, as by coalesce(), says for itself what NULL is to mean.
                plain = [key.name for key in keys if isinstance(key, exp.Column)]
                names = [name for key in keys for name in _column_names(key)]
                columns = [self._lineage.column_named(table, name) or "" for name in names]
                if all(columns) and (plain or not any(key.find(exp.Coalesce) for key in keys)):
                    self.merges[table].append(tuple(columns))

    def _note_purge(self, statement: Statement, table: str, delete: exp.Delete) -> None:
        where = delete.args.get("where")
        condition = where.this.unnest() if where else None
        tests = condition.flatten() if isinstance(condition, exp.Connector) else [condition]
        for test in tests:
            is_null = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null) and not test.args.get("negate")
            if is_null and test and (table, test.this.name.lower()) in self._backfilled:
                self.purges[statement] = table, test.this.name


def conversions_in(statement: Statement) -> Iterator[tuple[Path, str, exp.Expr | None]]:
    """The table, the column and the tree of each USING in a change of type. sqlglot refuses too many an ALTER whole."""
    for part in statement.parts:
        cursor = part.rest()
        if not cursor.take("alter table"):
            continue
        with suppress(Unreadable):
            cursor.take("if exists")
            cursor.take("only")
            path = cursor.path()
            for action in cursor.items():
                if action.take("alter column", "alter"):
                    name = action.name()
                    if action.take("type", "set data type") and action.find("using"):
                        yield path, name, read_tree(action.rest().text, statement.dialect)


def _column_names(value: exp.Expr) -> list[str]:
    return [column.name for column in value.find_all(exp.Column)]
