"""Makes up the writes that an application would send to one table or view."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gameable._engines.stage import Session
from hypothesis_ddl.schema.model import Schema, Table, View
from hypothesis_ddl.valid_rows.cases import Case, CaseWriter, Trait
from hypothesis_ddl.valid_rows.domains import Domain
from hypothesis_ddl.valid_rows.values import Cell

_MOST_VALUES = 12
"""How many values are tried in one column."""
_STAND_IN = "gameable_view_rows"


@dataclass(frozen=True)
class OrdinaryWrite:
    verb: str
    setup: Sequence[str]
    """What must work first, such as the INSERTs of a row's parents."""
    statements: Sequence[str]
    column: str = ""
    """The one column that gets another value than the ordinary row's, if any does."""
    value: Cell = None
    is_on_old_row: bool = False
    is_forced: bool = False
    """Its first statements rewrite a trigger, so that it takes one of its branches."""

    @property
    def script(self) -> list[str]:
        return [*self.setup, *self.statements]


class OrdinaryWrites:
    def __init__(self, writer: CaseWriter, table: Table) -> None:
        self._writer, self._table = writer, table
        limits = writer.limits(table.name)
        self._dialect = limits.dialect
        self._settable = [domain for domain in limits.domains.values() if not domain.column.serial]
        self._linked = {column for link in writer.links(table.name) for column in link.columns}
        self._ordinary = writer.ordinary(table.name, 0)
        self._inserts = writer.write(Case(table.name))

    def plain(self) -> Iterator[OrdinaryWrite]:
        """An INSERT of an ordinary row, an UPDATE that changes none of its values, and its DELETE."""
        *parents, own = self._inserts
        yield OrdinaryWrite("insert", parents, [own])
        yield from self._update_and_delete(self._inserts, self._our_row(), is_on_old_row=False)

    def on_an_old_row(self) -> Iterator[OrdinaryWrite]:
        """The same UPDATE and DELETE of a row that was there before, and that no new trigger has seen come in."""
        return self._update_and_delete((), self._last_row(), is_on_old_row=True)

    def with_other_values(self, literals: Sequence[Cell]) -> Iterator[OrdinaryWrite]:
        """Writes that take the branches of a trigger. `literals` are the values that its code names."""
        for domain in self._settable:
            name = domain.column.name
            if name in self._table.primary_key or name in self._linked:
                continue
            for value in self._other_values(domain, literals):
                trait = Trait(self._table.name, name, value=value)
                *parents, own = self._writer.write(Case(self._table.name, (trait,)))
                yield OrdinaryWrite("insert", parents, [own], name, value)
                # A trigger may wait for a value to come, or for it to go.
                there_and_back = [*self._set(domain, value), *self._set(domain, self._ordinary[name])]
                yield OrdinaryWrite("update", self._inserts, there_and_back, name, value)

    def _other_values(self, domain: Domain, literals: Sequence[Cell]) -> list[Cell]:
        name = domain.column.name
        another = self._writer.ordinary(self._table.name, 1)[name]
        values = dict.fromkeys([*domain.choices, another, None, *literals])
        allowed = [value for value in values if value != self._ordinary[name] and domain.admits(value)]
        return allowed[:_MOST_VALUES]

    def _set(self, domain: Domain, value: Cell) -> Sequence[str]:
        return self._dialect.update(self._table, {domain.column: self._dialect.literal(value)}, self._our_row())

    def _update_and_delete(self, setup: Sequence[str], row: str, *, is_on_old_row: bool) -> Iterator[OrdinaryWrite]:
        unchanged = {domain.column: domain.column.ref for domain in self._settable}
        if unchanged:
            update = self._dialect.update(self._table, unchanged, row)
            yield OrdinaryWrite("update", setup, update, is_on_old_row=is_on_old_row)
        delete = f"DELETE FROM {self._table.ref} WHERE {row}"
        yield OrdinaryWrite("delete", setup, [delete], is_on_old_row=is_on_old_row)

    def _our_row(self) -> str:
        """A condition that finds the ordinary row. Where its key is not known, another row will do."""
        key = self._table.key_column
        if key is None or key.name not in self._ordinary or key.name in self._linked:
            return self._last_row()
        return f"{key.ref} = {self._dialect.literal(self._ordinary[key.name])}"

    def _last_row(self) -> str:
        """A condition that finds the newest row, which is the least likely to have children."""
        newest = self._dialect.first_rows(self._table.sorted_keys(descending=True), 1)
        return self._dialect.these_rows(self._table.row_value, newest)


def writes_to_view(view: View, schema: Schema, session: Session, *, replaces_in_place: bool) -> list[OrdinaryWrite]:
    """A write for each event of a view's triggers. The view is first made to show one ordinary row, and no other."""
    create = f"CREATE TABLE {_STAND_IN} AS SELECT * FROM {view.ref} LIMIT 0"
    session.run("BEGIN")
    try:
        # Only the engine knows the view's columns and their types.
        table = session.schema().table(_STAND_IN) if isinstance(session.run(create), int) else None
    finally:
        session.run("ROLLBACK")
    # That the view cannot be read is reported elsewhere.
    if table is None:
        return []
    triggers = schema.triggers_on(view.name)
    shows_it = f"VIEW {view.ref} AS SELECT * FROM {_STAND_IN}"
    if replaces_in_place:
        redefine = [f"CREATE OR REPLACE {shows_it}"]
    else:
        redefine = [f"DROP VIEW {view.ref}", f"CREATE {shows_it}", *(trigger.sql for trigger in triggers)]

    def insert(into: Table) -> list[str]:
        return CaseWriter(Schema(schema.dialect, (into,)), {}).write(Case(into.name))

    unchanged = ", ".join(f"{column.ref} = {column.ref}" for column in table.columns)
    statements = {
        "insert": insert(replace(table, ref=view.ref)),
        "update": [f"UPDATE {view.ref} SET {unchanged}"],
        "delete": [f"DELETE FROM {view.ref}"],
    }
    setup = [create, *insert(table), *redefine]
    events = {event.lower() for trigger in triggers for event in trigger.events}
    return [OrdinaryWrite(verb, setup, own) for verb, own in statements.items() if verb in events]
