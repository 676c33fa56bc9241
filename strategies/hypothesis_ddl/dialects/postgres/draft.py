"""A schema while its statements are being read, and the facts that only the whole of it can give."""

from __future__ import annotations

from collections.abc import Collection, Container
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hypothesis_ddl.dialects.grammar import column_uses
from hypothesis_ddl.dialects.postgres.scripts import assigned_fields, read, tokenize
from hypothesis_ddl.dialects.postgres.syntax import (
    PUBLIC,
    SERIALS,
    default_name,
    family_of,
    identifier,
    model_name,
    parts_of,
)
from hypothesis_ddl.dialects.writes import row_writes
from hypothesis_ddl.schema.expressions import with_choices
from hypothesis_ddl.schema.model import (
    Column,
    Constraint,
    ConstraintKind,
    Family,
    Index,
    Opaque,
    Schema,
    Table,
    Trigger,
    View,
    Write,
)
from hypothesis_ddl.sql import Unreadable

_LABELS = {
    ConstraintKind.PRIMARY_KEY: "pkey",
    ConstraintKind.UNIQUE: "key",
    ConstraintKind.CHECK: "check",
    ConstraintKind.FOREIGN_KEY: "fkey",
}
_SETTERS = ("moddatetime", "insert_username", "tsvector_update_trigger", "tsvector_update_trigger_column")
"""Trigger functions in C that set the column which their first argument names."""
_NOT_ERRORS = ("notice", "warning", "info", "log", "debug")


@dataclass
class SchemaDraft:
    search_path: tuple[str, ...]
    tables: dict[str, Table] = field(default_factory=dict)
    indexes: dict[str, Index] = field(default_factory=dict)
    triggers: dict[tuple[str, str], Trigger] = field(default_factory=dict)
    views: dict[str, View] = field(default_factory=dict)
    opaque: list[Opaque] = field(default_factory=list)
    enums: dict[str, tuple[str, ...]] = field(default_factory=dict)
    domains: dict[str, str] = field(default_factory=dict)
    domain_checks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def name(self, path: tuple[str, ...], *known: Container[str]) -> str:
        """The object that `path` finds among the known ones, else the one that it would create."""
        found = [model_name(schema, path[-1]) for schema in path[-2:-1] or self.search_path]
        return next((name for name in found if any(name in names for names in known)), found[0])

    def relation(self, path: tuple[str, ...]) -> str:
        return self.name(path, self.tables, self.views)

    def ref(self, path: tuple[str, ...]) -> str:
        schema = path[-2] if len(path) > 1 else self.search_path[0]
        plain = schema == PUBLIC == self.search_path[0]
        return identifier(path[-1]) if plain else f"{identifier(schema)}.{identifier(path[-1])}"

    def table(self, path: tuple[str, ...]) -> Table:
        if table := self.tables.get(self.relation(path)):
            return table
        raise Unreadable(f"there is no table {'.'.join(path)}")

    def constrained(self, table: Table, constraint: Constraint) -> Table:
        """The table with one more constraint, named as the server would, and with the NOT NULLs that it implies."""
        if constraint.kind is ConstraintKind.CHECK:
            own = {column.name for column in table.columns}
            constraint = replace(constraint, columns=named_columns(constraint.expression, own))
        if constraint.kind is ConstraintKind.NOT_NULL:
            if constraint in table.constraints:
                return table
        elif constraint.name is None:
            bare = constraint.kind is ConstraintKind.PRIMARY_KEY or (
                constraint.kind is ConstraintKind.CHECK and constraint.columns[1:]
            )
            taken = {other.name for other in table.constraints if other.name}
            name = default_name(
                parts_of(table.ref)[1], () if bare else constraint.columns, _LABELS[constraint.kind], taken
            )
            constraint = replace(constraint, name=name)
        if constraint.kind is ConstraintKind.PRIMARY_KEY:
            for column in constraint.columns:
                table = self.constrained(table, Constraint(ConstraintKind.NOT_NULL, (column,)))
        return replace(table, constraints=(*table.constraints, constraint))

    def with_column(self, table: Table, column: Column) -> Table:
        """The table with a new column, or with this one in the place of its namesake."""
        if column.identity or column.type.lower() in SERIALS:
            schema, bare = parts_of(table.ref)
            sequence = column.sequence or self.ref((schema, default_name(bare, (column.name,), "seq")))
            column = replace(column, serial=True, sequence=sequence)
            table = self.constrained(table, Constraint(ConstraintKind.NOT_NULL, (column.name,)))
        return table.with_column(column)

    def finish(self) -> Schema:
        return Schema(
            "postgresql",
            tables=tuple(with_choices(self._finish_table(table), "postgres") for table in self.tables.values()),
            indexes=tuple(self.indexes.values()),
            triggers=tuple(map(self._finish_trigger, self.triggers.values())),
            views=tuple(replace(view, sources=self._sources(view)) for view in self.views.values()),
            opaque=tuple(self.opaque),
            warnings=tuple(self.warnings),
        )

    def _finish_table(self, table: Table) -> Table:
        constraints = tuple(
            replace(constraint, parent_columns=self.tables[constraint.parent].primary_key)
            if constraint.parent in self.tables and not constraint.parent_columns
            else constraint
            for constraint in table.constraints
        )
        keys = (key.columns for key in table.unique_keys)
        key = next((tuple(map(identifier, key)) for key in keys if table.not_null.issuperset(key)), None)
        return replace(
            table,
            columns=tuple(self._finish_column(table, column) for column in table.columns),
            constraints=constraints,
            row_key=key or (("tableoid", "ctid") if table.partition_by else ("ctid",)),
        )

    def _finish_column(self, table: Table, column: Column) -> Column:
        declared = column.type
        for _ in range(len(self.domains) + 1):
            tokens = read(declared)
            name = self.name(tokens.path(), self.enums, self.domains)
            if name in self.enums and not tokens:
                return replace(column, family=Family.TEXT, enum=True, choices=self.enums[name])
            if tokens or name not in self.domains:
                break
            declared = self.domains[name]
            checks = (_for_column(check, column.ref) for check in self.domain_checks[name])
            column = replace(column, base=declared, base_checks=(*column.base_checks, *checks))
        if family_of(declared) is not Family.VECTOR:
            column = replace(column, family=family_of(declared))
        # A bit string is a vector only as the companion of a real one; alone it is more likely a set of flags.
        if column.vector and all(other.vector.element == "bit" for other in table.columns if other.vector):
            return replace(column, family=Family.OTHER, vector=None)
        return column

    def _finish_trigger(self, trigger: Trigger) -> Trigger:
        statement = read(trigger.sql)
        before = statement.has("before", "after", "instead of") == "before" and statement.has("each row", "for row")
        statement.until("when", "execute")
        condition = statement.group().text if statement.take("when") else ""
        statement.find("execute function", "execute procedure")
        function = statement.path()
        source = self.functions.get(self.name(function, self.functions), "")
        arguments = [token.value for token in statement.rest().tokens if token.key not in ("(", ",", ")")]
        body = read(source)
        raises = bool(body.has("assert") or (before and body.has("return null")))
        while body.find("raise"):
            raises = raises or not body.at(*_NOT_ERRORS)
        writes = [Write(each.verb, self.relation(each.table), each.columns) for each in row_writes(read(source))]
        if before and (assigned := arguments[:1] if function[-1] in _SETTERS else assigned_fields(source)):
            writes.append(Write("UPDATE", trigger.table, tuple(assigned)))
        tokens = list(tokenize(f"{condition}\n{source}"))
        fields = (
            name.value
            for row, dot, name in zip(tokens, tokens[1:], tokens[2:], strict=False)
            if row.key in ("new", "old") and dot.key == "."
        )
        named = {*trigger.watched, *fields, *arguments}
        own = self.tables[trigger.table].columns if trigger.table in self.tables else ()
        return replace(
            trigger,
            columns=tuple(column.name for column in own if column.name in named),
            writes=tuple(dict.fromkeys(write for write in writes if write.table in self.tables.keys() | self.views)),
            raises=raises,
            conditional=bool(condition),
        )

    def _sources(self, view: View) -> tuple[str, ...]:
        cursor = read(view.sql)
        found = []
        while cursor.find("from", "join", "only", "table", ",", "("):
            if cursor and cursor.peek().is_name and not cursor.at("only"):
                with suppress(Unreadable):
                    found.append(self.relation(cursor.path()))
        return tuple(
            name for name in dict.fromkeys(found) if name != view.name and (name in self.tables or name in self.views)
        )


def named_columns(expression: str, columns: Collection[str]) -> tuple[str, ...]:
    """Those of `columns` that it names, in the order in which it does."""
    return tuple(dict.fromkeys(name for name in column_uses(read(expression)) if name in columns))


def _for_column(check: str, ref: str) -> str:
    """A domain's CHECK, with a column in the place of VALUE."""
    for token in reversed([token for token in tokenize(check) if token.key == "value"]):
        check = f"{check[: token.start]}{ref}{check[token.start + len('value') :]}"
    return check
