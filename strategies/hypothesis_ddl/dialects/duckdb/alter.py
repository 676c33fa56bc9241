"""Changes to a schema as DuckDB's statements.

DuckDB cannot drop a constraint, nor alter a table that an index or a foreign key depends on. Such a table is built
again under its own name, and so is every table below it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hypothesis_ddl.dialects.duckdb.parse import named, named_columns
from hypothesis_ddl.dialects.duckdb.syntax import LEXER, VECTOR_TYPES, identifier, type_name
from hypothesis_ddl.schema import changes as c
from hypothesis_ddl.schema.changes import Change, Inapplicable, existing, require
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Index, Opaque, Schema, Table, Trigger, View
from hypothesis_ddl.sql import splice


def alter(schema: Schema, changes: Sequence[Change]) -> tuple[str, ...]:
    """The statements that make the changes, or Inapplicable where one is impossible or changes nothing."""
    plan = _DuckDBPlan(schema)
    for change in changes:
        plan.make(change)
    return tuple(f"{statement.removesuffix(';')};" for statement in plan.statements())


def _create_table(table: Table, schema: Schema) -> str:
    parts = [_column_sql(column) + " NOT NULL" * (column.name in table.not_null) for column in table.columns]
    parts += [_constraint_sql(each, schema) for each in table.constraints if each.kind is not ConstraintKind.NOT_NULL]
    return f"CREATE TABLE {table.ref} ({', '.join(parts)})"


def _column_sql(column: Column) -> str:
    collation = column.collation and f"COLLATE {'.'.join(map(identifier, column.collation.split('.')))}"
    value = f"AS ({column.formula})" if column.generated else column.default and f"DEFAULT {column.default}"
    return " ".join(filter(None, (column.ref, column.type, collation, value)))


def _constraint_sql(constraint: Constraint, schema: Schema) -> str:
    sql = f"{constraint.kind} ({constraint.expression or ', '.join(map(identifier, constraint.columns))})"
    if parent := schema.table(constraint.parent):
        sql += f" REFERENCES {parent.ref} ({', '.join(map(identifier, constraint.parent_columns))})"
    return sql


class _DuckDBPlan:
    """The schema as the changes so far leave it, and what it takes to get there."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._tables = {table.name: table for table in schema.tables}
        self._attached: list[Index | Trigger] = [*schema.indexes, *schema.triggers]
        self._rebuilt: set[str] = set()
        self._in_place: list[tuple[str, str]] = []
        """Each table's name with an ALTER TABLE, which is left out if the table is rebuilt after all."""
        self._values: dict[tuple[str, str], str] = {}
        """SQL for the values of a rebuilt table's column, where they are not simply its old ones."""
        self._first: list[str] = []
        self._last: list[str] = []

    def make(self, change: Change) -> None:
        match change:
            case c.Drop(Table() as table) | c.Decoy(Table() as table):
                del self._tables[self._table(table.name).name]
                self._drop_keys(lambda key: key.parent == table.name)
                self._last += [f"CREATE TABLE {table.ref} (decoy INTEGER)"] * isinstance(change, c.Decoy)
            case c.Drop(View() as view) | c.Decoy(View() as view):
                require(f"DROP VIEW {view.ref}" not in self._first, f"{view.name} is gone")
                self._first.append(f"DROP VIEW {view.ref}")
                self._last += [f"CREATE VIEW {view.ref} AS SELECT 1 AS decoy WHERE FALSE"] * isinstance(change, c.Decoy)
            case c.Drop(Opaque() as other):
                self._first.append(f"DROP {other.kind} {other.ref}")
            case c.Drop(Index() | Trigger() as target):
                self._detach(target)
            case c.WeakenIndex():
                self._weaken(change)
            case c.DropConstraint():
                self._drop_constraint(self._table(change.table), change.constraint)
            case c.LoosenCheck(constraint=old):
                table = self._table(change.table)
                require(old in table.checks, "the table has no such CHECK")
                constraints = (change.loosened if each == old else each for each in table.constraints)
                self._put(replace(table, constraints=tuple(constraints)))
            case c.DropColumn() | c.RenameColumn() | c.Retype() | c.Reshape() | c.DropTrait() | c.RewindSequence():
                table = self._table(change.table)
                self._change_column(table, existing(table.column(change.column), f"column {change.column}"), change)
            case _:
                raise Inapplicable("DuckDB has no such thing")

    def statements(self) -> Iterator[str]:
        order = _parents_first(self._schema)
        rebuilt = set(self._rebuilt)
        for table in order:
            if any(key.parent in rebuilt for key in table.foreign_keys):
                rebuilt.add(table.name)
        new = [self._tables[table.name] for table in order if table.name in rebuilt & self._tables.keys()]
        yield from self._first
        yield from (f"CREATE TABLE {self._scratch(table)} AS FROM {table.ref}" for table in new)
        yield from (f"DROP TABLE {t.ref}" for t in reversed(order) if t.name in rebuilt or t.name not in self._tables)
        for table in new:
            # No single INSERT can fill a table that refers to itself, so that key cannot be kept.
            kept = tuple(constraint for constraint in table.constraints if constraint.parent != table.name)
            stored = (column for column in table.columns if not column.generated)
            values = ", ".join(self._values.get((table.name, column.name), column.ref) for column in stored)
            yield _create_table(replace(table, constraints=kept), self._schema)
            yield f"INSERT INTO {table.ref} SELECT {values} FROM {self._scratch(table)}"
            yield f"DROP TABLE {self._scratch(table)}"
        yield from (sql for name, sql in self._in_place if name in self._tables.keys() - rebuilt)
        for each in self._attached:
            if each.table in self._tables and (each.table in rebuilt or each not in self._schema.objects):
                yield each.sql
        yield from self._last

    def _scratch(self, table: Table) -> str:
        """A free name for the table that holds this one's rows during its rebuild."""
        name = f"{table.name.replace('.', '_')}_before"
        while named(self._schema.tables, name) or named(self._schema.views, name):
            name += "_"
        return identifier(name)

    def _table(self, name: str) -> Table:
        return existing(self._tables.get(name), f"table {name}")

    def _put(self, table: Table, action: str = "") -> None:
        """Record a table's new form. `action` is the ALTER TABLE that gives it, where nothing depends on the table."""
        attached = self._schema.indexes_on(table.name) or self._schema.triggers_on(table.name)
        if action and not attached and not self._schema.keys_to(table.name):
            self._in_place.append((table.name, f"ALTER TABLE {table.ref} {action}"))
        else:
            self._rebuilt.add(table.name)
        self._tables[table.name] = table

    def _drop_keys(self, goes: Callable[[Constraint], bool]) -> None:
        for table in list(self._tables.values()):
            if any(map(goes, table.foreign_keys)):
                self._put(table.without(goes))

    def _detach(self, target: Index | Trigger) -> None:
        require(target in self._attached, f"{target.name} is gone")
        self._attached.remove(target)
        table = self._table(target.table)
        is_index = isinstance(target, Index)
        self._first.append(f"DROP INDEX {target.ref}" if is_index else f"DROP TRIGGER {target.ref} ON {table.ref}")

    def _weaken(self, change: c.WeakenIndex) -> None:
        index = change.target(self._schema)
        unique = index.unique and change.part is not c.IndexPart.UNIQUE
        terms = index.terms[:-1] if change.part is c.IndexPart.LAST_TERM else index.terms
        self._detach(index)
        name, table = identifier(LEXER.read(index.ref).path()[-1]), self._table(index.table).ref
        sql = f"CREATE {'UNIQUE ' * unique}INDEX {name} ON {table} ({', '.join(terms)})"
        self._attached.append(replace(index, sql=sql, unique=unique, terms=terms))

    def _drop_constraint(self, table: Table, gone: Constraint) -> None:
        """Drop a constraint, and the foreign keys that need it."""
        if gone not in table.constraints:
            require(gone.parent and table.name in self._rebuilt, "the table has no such constraint")
            return
        action = ""
        if gone.kind is ConstraintKind.NOT_NULL:
            require(gone.columns[0] not in table.primary_key, "the primary key needs it")
            action = f"ALTER COLUMN {identifier(gone.columns[0])} DROP NOT NULL"
        self._put(table.without(lambda other: other == gone), action)
        self._drop_keys(lambda key: key.parent == table.name and key.needs(gone))

    def _change_column(self, table: Table, column: Column, change: Change) -> None:
        start = f"ALTER COLUMN {column.ref}"
        match change:
            case c.DropColumn():
                self._drop_column(table, column)
            case c.RenameColumn(to=name):
                require(not named(table.columns, name), "the new name is taken")
                self._rename(table, column, name)
            case c.Retype(type=declared):
                require(type_name(declared) != type_name(column.type), "the two types behave alike")
                self._convert(table, column, declared, f"CAST({column.ref} AS {declared})")
            case c.Reshape(vector=vector):
                require(column.vector not in (None, vector) and vector.element in VECTOR_TYPES, "no such other shape")
                declared = f"{VECTOR_TYPES[vector.element]}[{vector.width}]"
                self._convert(table, column, declared, f"list_resize({column.ref}, {vector.width}, 0)::{declared}")
            case c.DropTrait(trait=c.Trait.COLLATION):
                require(column.collation, "it has no collation")
                self._put(table.with_column(replace(column, collation=None)))
            case c.DropTrait(trait=c.Trait.FORMULA):
                raise Inapplicable("DuckDB cannot alter a generated column")
            case c.DropTrait(trait=trait):
                require(column.serial if trait is c.Trait.AUTOINCREMENT else column.default, "it has none")
                self._put(table.with_column(replace(column, default=None, serial=False)), f"{start} DROP DEFAULT")
            case _:
                raise Inapplicable("DuckDB has no such thing")

    def _drop_column(self, table: Table, column: Column) -> None:
        """Drop a column, those computed from it, and every constraint, index and trigger that names any of them."""
        gone = {other.name for other in table.columns if column.name in table.inputs(other.name)}
        columns = tuple(other for other in table.columns if other.name not in gone)
        require(any(not other.generated for other in columns), "it is the only column")
        self._attached = [each for each in self._attached if each.table != table.name or gone.isdisjoint(each.columns)]
        left = replace(table, columns=columns).without(lambda constraint: not gone.isdisjoint(constraint.columns))
        self._put(left, f"DROP COLUMN {column.ref}" * _is_plain(table))
        self._drop_keys(lambda key: key.parent == table.name and not gone.isdisjoint(key.parent_columns))

    def _rename(self, table: Table, column: Column, name: str) -> None:
        def names(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name if each == column.name else each for each in columns)

        def text(sql: str, after: int = 0) -> str:
            tokens = (token for token in LEXER.tokenize(sql) if token.is_name and token.start >= after)
            uses = (t for t in tokens if named_columns(sql[t.start : t.end + 1], [column]) == (column.name,))
            return splice(sql, [(token.span, identifier(name)) for token in uses])

        triggers = self._schema.triggers_on(table.name)
        require(all(column.name not in trigger.columns for trigger in triggers), "a trigger names it")
        self._values[table.name, name] = self._values.get((table.name, column.name), column.ref)
        renamed = (replace(column, name=name, ref=identifier(name)) if k == column else k for k in table.columns)
        columns = tuple(replace(each, formula=text(each.formula)) for each in renamed)
        constraints = (replace(k, columns=names(k.columns), expression=text(k.expression)) for k in table.constraints)
        action = f"RENAME COLUMN {column.ref} TO {identifier(name)}" * _is_plain(table)
        self._put(replace(table, columns=columns, constraints=tuple(constraints)), action)
        for other in self._tables.values():
            keys = (
                replace(key, parent_columns=names(key.parent_columns)) if key.parent == table.name else key
                for key in other.constraints
            )
            self._tables[other.name] = replace(other, constraints=tuple(keys))
        self._attached = [
            replace(each, sql=text(each.sql, each.sql.find("(")), columns=names(each.columns))
            if isinstance(each, Index) and each.table == table.name
            else each
            for each in self._attached
        ]

    def _convert(self, table: Table, column: Column, declared: str, value: str) -> None:
        keys = (key for other in self._tables.values() for key in other.foreign_keys if key.parent == table.name)
        linked = [*(key.parent_columns for key in keys), *(key.columns for key in table.foreign_keys)]
        require(all(column.name not in columns for columns in linked), "a foreign key needs its type")
        require(not column.generated and (table.name, column.name) not in self._values, "its values are computed")
        self._values[table.name, column.name] = value
        action = f"ALTER COLUMN {column.ref} TYPE {declared} USING {value}" * _is_plain(table)
        self._put(table.with_column(replace(column, type=declared, collation=None)), action)


def _is_plain(table: Table) -> bool:
    """Whether it has no key, CHECK or generated column, any of which can make DuckDB refuse to alter a column."""
    only_not_null = all(constraint.kind is ConstraintKind.NOT_NULL for constraint in table.constraints)
    return only_not_null and not any(column.generated for column in table.columns)


def _parents_first(schema: Schema) -> list[Table]:
    """The tables, each after its parents. DuckDB allows no cycle of foreign keys but that of a table with itself."""
    ordered: dict[str, Table] = {}

    def visit(table: Table | None) -> None:
        if table and table.name not in ordered:
            for key in table.foreign_keys:
                visit(schema.table(key.parent) if key.parent != table.name else None)
            ordered[table.name] = table

    for table in schema.tables:
        visit(table)
    return list(ordered.values())
