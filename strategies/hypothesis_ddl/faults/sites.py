"""What operators work on: a table (Site) or a column (Field) with all that is known of it, and builders for faults."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.base import Dialect, dialect_named
from hypothesis_ddl.faults.extents import ALL, Extent, Reach, large
from hypothesis_ddl.faults.fault import Claim, Effect, Fault, RowEdit, Statements, with_variants
from hypothesis_ddl.profile.facts import Clock, ColumnProfile, Hints, Profile, Role, TableProfile, Unit
from hypothesis_ddl.profile.profiling import MOST_CHOICES
from hypothesis_ddl.profile.words import is_state
from hypothesis_ddl.schema.changes import Change, Drop, DropConstraint
from hypothesis_ddl.schema.model import Column, Constraint, ConstraintKind, Opaque, Schema, Storage, Table, Vector, View
from hypothesis_ddl.sql import all_of, where_clause

_NO_ROWS = TableProfile(0, {})


@dataclass(frozen=True)
class Survey:
    """A schema, and what its rows and probes say of it."""

    schema: Schema
    profile: Profile
    hints: Hints
    learned: Callable[[str], Sequence[Fault]] = lambda _: ()
    """Gives the faults, each on a fixed extent, that break the rules which a table's rows obey."""

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.schema.dialect)

    def site(self, name: str) -> Site:
        return self._sites[name]

    def named_extents(self, fault: Fault) -> list[Extent]:
        """The extents on which the sweep tries the fault, the best witness first."""
        if fault.edit is None:
            return [ALL]
        site = self.site(fault.edit.table.name)
        groups = tuple(field.ref for field in site.groups if field.name not in fault.edit.written)
        return large(fault.edit.reach, site.rows, groups, deletes=fault.edit.verb == "DELETE")

    @cached_property
    def _sites(self) -> dict[str, Site]:
        schema = self.schema
        subjects: Iterable[Table | View | Opaque] = (*schema.opaque, *schema.views, *schema.tables)
        return {subject.name: Site(self, subject) for subject in subjects}


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """A table, a view or an unmodelled object, with its profile and the probes' hints."""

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
    def profile(self) -> TableProfile:
        return self.survey.profile.tables.get(self.name, _NO_ROWS)

    @property
    def rows(self) -> int:
        return self.profile.rows

    @property
    def clock(self) -> Field | None:
        """The column that says when its rows arrived."""
        clock = self.profile.clock
        return self.field(clock.column) if isinstance(clock, Clock) else None

    @property
    def ordinary(self) -> bool:
        return isinstance(self.subject, Table) and self.subject.storage is Storage.ORDINARY

    @cached_property
    def derived(self) -> dict[str, list[Fault]]:
        """A store for `Operator.derived`, which every stage of the search asks for again."""
        return {}

    @cached_property
    def variants(self) -> dict[str, dict[str, list[Fault]]]:
        """A store for `Operator.variants`. Without it, asking for each column's fault would take quadratic time."""
        return {}

    @cached_property
    def all_fields(self) -> tuple[Field, ...]:
        """The columns that can be written."""
        profiles = self.profile.columns
        columns = self.table.columns if profiles else ()
        return tuple(Field(self, column, profiles[column.name]) for column in columns if not column.generated)

    @property
    def unique_keys(self) -> list[tuple[str, ...]]:
        """The columns of its primary key, of each UNIQUE constraint and of each unique index."""
        indexes = [index.columns for index in self.schema.indexes_on(self.name) if index.unique]
        return [*(key.columns for key in self.table.unique_keys), *indexes]

    def field(self, name: str) -> Field | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.all_fields}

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

    def alters_column(self, column: str, change: Change, sentence: str, *aspects: Aspect) -> Fault:
        """A schema fault of one column, which harms these aspects of it beside its structure."""
        return self.alters(column, change, sentence, columns=(column,), harms=self.claims([column], *aspects))

    def evidence(self, columns: Iterable[Column] = ()) -> str:
        """A query for each row's identity and its values in these columns, by which damage is counted."""
        values = [*self.dialect.row_marks(self.schema, self.table)]
        values += [self.dialect.comparable(column, column.ref) for column in columns]
        named = ", ".join(f"{value} AS c{position}" for position, value in enumerate(values))
        return f"SELECT {named} FROM {self.table.ref}"

    def updates(self, values: Mapping[Column, str], predicate: str, reach: Reach, only: str = "") -> RowEdit:
        """An edit that sets columns to SQL expressions. `only` is a condition that holds beside the extent's."""

        def statements(where: str) -> tuple[str, ...]:
            return self.dialect.update(self.table, values, all_of(only, where))

        return self._edit("UPDATE", statements, predicate, reach, values, self.evidence(values))

    def deletes(self, predicate: str, reach: Reach, only: str = "") -> RowEdit:
        """An edit that deletes the extent's rows, or with `only` those that meet this condition."""

        def statements(where: str) -> tuple[str, ...]:
            return (f"DELETE FROM {self.table.ref}{where_clause(only or where)};",)

        return self._edit("DELETE", statements, predicate, reach, (), self.evidence())

    def inserts(self, statements: Statements, predicate: str, reach: Reach, columns: Iterable[Column]) -> RowEdit:
        """An edit whose statements add rows with values in these columns."""
        return self._edit("INSERT", statements, predicate, reach, columns, self.evidence())

    def _edit(
        self, verb: str, statements: Statements, predicate: str, reach: Reach, columns: Iterable[Column], evidence: str
    ) -> RowEdit:
        noun, written = f"rows of {self.name}", tuple(column.name for column in columns)
        grows = verb == "INSERT"
        return RowEdit(self.table, verb, statements, noun, predicate, self.rows, evidence, grows, written, reach)

    def insert_select(self, values: Mapping[Column, str], rows: str) -> str:
        """The statement that inserts these values for each of the rows. `rows` is what follows FROM."""
        return f"{self.dialect.insert_into(self.table, list(values))} SELECT {', '.join(values.values())} FROM {rows};"

    def key_drops(self, only: str = "") -> tuple[Change, ...]:
        """Drops of the foreign keys that would refuse or cascade a deletion here: of all tables, or of `only` one."""
        return tuple(
            DropConstraint(child.name, key)
            for child, key in self.schema.keys_to(self.name)
            if self.dialect.enforces_keys and only in ("", child.name) and not _inherited(self.schema, child, key)
        )

    @cached_property
    def trigger_written(self) -> frozenset[str]:
        """The columns that the table's own triggers write on an UPDATE."""
        triggers = [trigger for trigger in self.schema.triggers_on(self.name) if "UPDATE" in trigger.events]
        return frozenset(name for t in triggers for w in t.writes if w.table == self.name for name in w.columns)

    def trigger_drops(self, columns: Iterable[str], event: str = "UPDATE") -> tuple[Change, ...]:
        """Drops of the triggers that would write these columns again, and so undo a fault."""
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
        """Whether a probe reads it."""
        return (self.site.name, self.name) in self.site.survey.hints.read

    @property
    def text(self) -> str:
        return self.site.dialect.as_text(self.column, self.ref)

    @property
    def sparse(self) -> bool:
        """Whether some rows have NULL in it."""
        return self.profile.filled < self.site.rows

    @property
    def sorts_by_time(self) -> bool:
        """Whether it holds times, and ORDER BY puts them in their order."""
        return self.profile.stamp is not None and self.profile.stamp.unit is not Unit.WRITTEN

    @property
    def has_value(self) -> str:
        """The condition that a row has a value in this column. Empty where every row has one."""
        return f"{self.ref} IS NOT NULL" if self.sparse else ""

    @property
    def first(self) -> str:
        """A subquery for the column's first value."""
        table = self.site.table
        return (
            f"(SELECT {self.ref} FROM {table.ref}{where_clause(self.has_value)} ORDER BY {table.key_terms()} LIMIT 1)"
        )

    @property
    def vector(self) -> Vector:
        """The shape of a vector column: as declared, or for plain blobs as their size gives it."""
        return self.column.vector or Vector("float", int(self.profile.high or 4) // 4)

    def known_among(self, words: Iterable[str]) -> list[str]:
        """Those of the lower-case words that the column holds or allows, as it spells them."""
        known = {str(value).lower(): str(value) for value in (*self.column.choices, *self.profile.sample)}
        return [known[word] for word in words if word in known]

    @cached_property
    def json_keys(self) -> dict[str, set[type]]:
        """The keys that all sampled JSON objects have, sorted, each with the types of its values.

        Keys that vary are data, and must not reach a witness or a rule.
        """
        documents = []
        for text in self.profile.sample:
            with suppress(ValueError, RecursionError):
                documents.append(json.loads(str(text)))
        objects = [document for document in documents if isinstance(document, dict)]
        shared = set(objects[0]).intersection(*objects) if len(objects) > 1 else ()
        return {key: {type(document[key]) for document in objects} for key in sorted(shared)}

    def counting_values(self, edit: RowEdit) -> RowEdit:
        """The edit, with its damage counted in this column's values and not in rows."""
        return replace(edit, noun=f"values of {self.site.name}.{self.name}", population=self.profile.filled)

    @property
    def constrained_unique(self) -> bool:
        return (self.name,) in self.site.unique_keys

    def fitted(self, text: str) -> str:
        """As much of a text as the column holds, as SQL."""
        return self.site.dialect.literal(text[: self.site.dialect.longest(self.column)])

    def holds(self, value: int | float | str) -> bool:
        """Whether the value is within the limits of the column's type."""
        if isinstance(value, str):
            return len(value) <= (self.site.dialect.longest(self.column) or len(value))
        largest = self.site.dialect.largest(self.column)
        return largest is None or abs(value) <= largest

    @property
    def size(self) -> int | float:
        """The largest absolute value among its numbers."""
        return max(abs(self.profile.low or 0), abs(self.profile.high or 0))

    def drops(self, *kinds: ConstraintKind) -> tuple[Change, ...]:
        """Drops of the constraints of these kinds that are on this column alone."""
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
        """A fault that sets the column to an SQL expression, and harms these aspects. NULLs stay, unless it `fills`."""
        site = self.site
        # An order that was never shipped must not gain a date.
        only = all_of(self.has_value if value != "NULL" and not fills else "", only)
        edit = site.updates({self.column: value}, predicate, reach, only)
        edit = replace(self.counting_values(edit), effect=effect, evidence=edit.evidence + where_clause(self.has_value))
        harms = site.claims([self.name], *aspects)
        undoers = site.trigger_drops([self.name])
        return Fault(site.name, self.name, harms, (self.name,), edit=edit, refused_by=undoers, plain=plain)

    def filled_with(self, value: int | float | str, *aspects: Aspect) -> Fault:
        """A fault that gives every row the value. It only shows what a probe looks for, and is never a witness."""
        sql = self.site.dialect.literal(value)
        return replace(self.becomes(sql, f"now {sql}", *aspects, plain=True, fills=True), harmful=False)

    def is_one_of(
        self,
        values: Sequence[int | float | str],
        *aspects: Aspect,
        reach: Reach = Reach.ANY,
        effect: Effect = Effect.OTHER,
    ) -> Fault:
        """A fault that sets the column to the first value, with a variant for each of the others."""
        return with_variants(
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
        """A fault that sets the column to a constant."""
        sql = self.site.dialect.literal(value)
        return self.becomes(sql, f"now {sql}", *aspects, reach=reach, plain=plain, effect=effect)
