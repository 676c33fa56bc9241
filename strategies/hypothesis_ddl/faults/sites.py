"""Where an operator applies: one table with all that is known of it, and shorthand for the usual faults."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import Dialect, clause, dialect_named
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Claim, Effect, Fault, RowEdit, with_ladder
from hypothesis_ddl.profile.facts import ColumnProfile, Hints, Profile, Role, TableProfile
from hypothesis_ddl.profile.profiling import MOST_CHOICES
from hypothesis_ddl.profile.words import is_state
from hypothesis_ddl.schema.changes import Change, Drop, DropConstraint
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Opaque, Schema, Storage, Table, View

_NO_ROWS = TableProfile(0, {})


@dataclass(frozen=True)
class Survey:
    """A schema, and what its rows and probes say of it."""

    schema: Schema
    profile: Profile
    hints: Hints
    learned: Callable[[str], Sequence[Fault]] = lambda _: ()
    """Gives the faults that break the rules which a table's rows obey."""

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.schema.dialect)

    def site(self, name: str) -> Site:
        return self._sites[name]

    @cached_property
    def _sites(self) -> dict[str, Site]:
        schema = self.schema
        subjects: Iterable[Table | View | Opaque] = (*schema.opaque, *schema.views, *schema.tables)
        return {subject.name: Site(self, subject) for subject in subjects}


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    survey: Survey
    subject: Table | View | Opaque

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def table(self) -> Table:
        assert isinstance(self.subject, Table)
        return self.subject

    @property
    def schema(self) -> Schema:
        return self.survey.schema

    @property
    def dialect(self) -> Dialect:
        return self.survey.dialect

    @property
    def rows(self) -> int:
        return self.survey.profile.tables.get(self.name, _NO_ROWS).rows

    @property
    def ordinary(self) -> bool:
        return isinstance(self.subject, Table) and self.subject.storage is Storage.ORDINARY

    @cached_property
    def all_fields(self) -> tuple[Field, ...]:
        """The columns that can be written."""
        profiles = self.survey.profile.tables.get(self.name, _NO_ROWS).columns
        columns = self.table.columns if profiles else ()
        return tuple(Field(self, column, profiles[column.name]) for column in columns if not column.generated)

    @property
    def unique_keys(self) -> list[tuple[str, ...]]:
        """The columns of its primary key, of each UNIQUE constraint and of each unique index."""
        indexes = [index.columns for index in self.schema.indexes_on(self.name) if index.unique]
        return [*(key.columns for key in self.table.unique_keys), *indexes]

    def field(self, name: str) -> Field | None:
        return next((field for field in self.all_fields if field.name == name), None)

    def fields(self, *roles: Role) -> Iterator[Field]:
        """The columns of these roles, or of any, that hold values to damage.

        Ids that the database hands out do not go wrong by themselves, so they count only where a probe reads them.
        """
        for field in self.all_fields:
            writable = self.ordinary or field.role is Role.VECTOR
            wanted = (not roles or field.role in roles) and (field.read or not field.column.serial)
            if writable and wanted and field.profile.filled:
                yield field

    @cached_property
    def groups(self) -> tuple[Field, ...]:
        """The columns that split the rows into a few groups. A row's state changes, so it comes last."""
        few = [
            field
            for field in self.fields(Role.CHOICE, Role.LINK, Role.TEXT, Role.KEY)
            if 1 < field.profile.distinct <= MOST_CHOICES and not field.profile.unique
        ]
        return tuple(sorted(few, key=lambda field: is_state(field.name)))

    def claims(self, parts: Iterable[str], *aspects: Aspect) -> frozenset[Claim]:
        return frozenset(Claim(self.name, part, aspect) for part in parts for aspect in aspects)

    def alters(
        self, part: str, change: Change, sentence: str, *, columns: tuple[str, ...] = (), harms: Iterable[Claim] = ()
    ) -> Fault:
        """A schema fault. Whatever else it harms, it harms the structure of its part and of its columns."""
        structure = self.claims((part, *columns), Aspect.STRUCTURE)
        return Fault(self.name, part, structure.union(harms), columns, (change,), sentence=sentence)

    def evidence(self, columns: Iterable[Column] = ()) -> str:
        values = [*self.dialect.row_marks(self.schema, self.table)]
        values += [self.dialect.comparable(column, column.ref) for column in columns]
        named = ", ".join(f"{value} AS c{position}" for position, value in enumerate(values))
        return f"SELECT {named} FROM {self.table.ref}"

    def updates(
        self, values: Mapping[Column, str], noun: str, predicate: str, population: int, reach: Reach, only: str = ""
    ) -> RowEdit:
        """`only` is a condition that holds beside the extent's."""

        def statements(where: str) -> tuple[str, ...]:
            return self.dialect.update(self.table, values, " AND ".join(filter(None, (only, where))))

        written = tuple(column.name for column in values)
        return RowEdit(
            self.table, "UPDATE", statements, noun, predicate, population, self.evidence(values), False, written, reach
        )

    def deletes(self, noun: str, predicate: str, reach: Reach, only: str = "") -> RowEdit:
        def statements(where: str) -> tuple[str, ...]:
            return (f"DELETE FROM {self.table.ref}{clause(only or where)};",)

        return RowEdit(self.table, "DELETE", statements, noun, predicate, self.rows, self.evidence(), reach=reach)

    def unlinked(self, only: str = "") -> tuple[Change, ...]:
        """Drops the foreign keys, of all tables or of one, that would refuse or spread the deletion of its rows."""
        children = [table for table in self.schema.tables if only in ("", table.name) and self.dialect.enforces_keys]
        return tuple(
            DropConstraint(child.name, key)
            for child in children
            for key in child.foreign_keys
            if key.parent == self.name and not _inherited(self.schema, child, key)
        )

    @cached_property
    def restamped(self) -> frozenset[str]:
        """The columns that the table's own triggers write on an UPDATE."""
        triggers = [trigger for trigger in self.schema.triggers_on(self.name) if "UPDATE" in trigger.events]
        return frozenset(name for t in triggers for w in t.writes if w.table == self.name for name in w.columns)

    def guardians(self, columns: Iterable[str], event: str = "UPDATE") -> tuple[Change, ...]:
        """Drops the triggers that would quietly write these columns again, and so undo a fault."""
        names = set(columns)
        return tuple(
            Drop(trigger)
            for trigger in self.schema.triggers_on(self.name)
            if event in trigger.events
            and (event != "UPDATE" or not trigger.watched or names.intersection(trigger.watched))
            and any(write.table == self.name and names.intersection(write.columns) for write in trigger.writes)
        )


def _inherited(schema: Schema, table: Table, constraint: Constraint) -> bool:
    parent = schema.table(table.partition_of or "")
    return parent is not None and constraint in parent.constraints


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """A column of a site."""

    site: Site
    column: Column
    profile: ColumnProfile

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def ref(self) -> str:
        return self.column.ref

    @property
    def role(self) -> Role:
        return self.profile.role

    @property
    def read(self) -> bool:
        return (self.site.name, self.name) in self.site.survey.hints.read

    @property
    def text(self) -> str:
        return self.site.dialect.as_text(self.column, self.ref)

    @property
    def sparse(self) -> bool:
        """It has NULLs, which are no part of any figure about its values."""
        return self.profile.filled < self.site.rows

    @property
    def first(self) -> str:
        """A subquery for the column's first value."""
        table = self.site.table
        filled = f"{self.ref} IS NOT NULL" if self.sparse else ""
        return f"(SELECT {self.ref} FROM {table.ref}{clause(filled)} ORDER BY {', '.join(table.row_key)} LIMIT 1)"

    @property
    def constrained_unique(self) -> bool:
        return (self.name,) in self.site.unique_keys

    def fitted(self, text: str) -> str:
        """As much of a text as the column holds, as SQL."""
        return self.site.dialect.literal(text[: self.site.dialect.longest(self.column)])

    def holds(self, value: int | float | str) -> bool:
        """The value is within the limits of the column's type."""
        if isinstance(value, str):
            return len(value) <= (self.site.dialect.longest(self.column) or len(value))
        largest = self.site.dialect.largest(self.column)
        return largest is None or abs(value) <= largest

    @property
    def size(self) -> int | float:
        """How far its numbers are from 0 at most."""
        return max(abs(self.profile.low or 0), abs(self.profile.high or 0))

    def drops(self, *kinds: ConstraintKind) -> tuple[Change, ...]:
        """Drops the constraints of these kinds that are on this column alone."""
        return tuple(
            DropConstraint(self.site.name, constraint)
            for constraint in self.site.table.constraints
            if constraint.kind in kinds and constraint.columns == (self.name,)
        )

    def becomes(
        self,
        value: str,
        predicate: str,
        *aspects: Aspect,
        reach: Reach = Reach.ANY,
        plain: bool = False,
        only: str = "",
        fills: bool = False,
        effect: Effect = Effect.OTHER,
    ) -> Fault:
        """The column's values are set to an SQL expression, and that harms these aspects. With `fills` so are NULLs."""
        site, noun = self.site, f"values of {self.site.name}.{self.name}"
        # An order that was never shipped must not gain a date.
        filled = f"{self.ref} IS NOT NULL" if self.sparse and value != "NULL" and not fills else ""
        only = " AND ".join(filter(None, (filled, only)))
        edit = replace(
            site.updates({self.column: value}, noun, predicate, self.profile.filled, reach, only), effect=effect
        )
        edit = replace(edit, evidence=f"{edit.evidence} WHERE {self.ref} IS NOT NULL") if self.sparse else edit
        harms = site.claims([self.name], *aspects)
        undoers = site.guardians([self.name])
        return Fault(site.name, self.name, harms, (self.name,), edit=edit, refused_by=undoers, plain=plain)

    def baited(self, value: int | float | str, *aspects: Aspect) -> Fault:
        """Every row holds the value. This shows what a probe looks for, and is never a witness."""
        sql = self.site.dialect.literal(value)
        return replace(self.becomes(sql, f"now {sql}", *aspects, plain=True, fills=True), harmful=False)

    def is_one_of(
        self,
        values: Sequence[int | float | str],
        *aspects: Aspect,
        reach: Reach = Reach.ANY,
        effect: Effect = Effect.OTHER,
    ) -> Fault:
        """The first value, and the others for the search."""
        return with_ladder(
            lambda value: self.is_now(value, *aspects, reach=reach, effect=effect), values[0], values[1:]
        )

    def is_now(
        self,
        value: int | float | str,
        *aspects: Aspect,
        reach: Reach = Reach.ANY,
        plain: bool = False,
        effect: Effect = Effect.OTHER,
    ) -> Fault:
        sql = self.site.dialect.literal(value)
        return self.becomes(sql, f"now {sql}", *aspects, reach=reach, plain=plain, effect=effect)
