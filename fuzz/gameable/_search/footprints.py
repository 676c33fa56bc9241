"""What a mutation can have changed, so that a probe which reads none of it need not be asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gameable._analysis import Traits
from hypothesis_ddl.faults.fault import RowEdit, Step
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.schema.changes import (
    Change,
    Drop,
    DropActions,
    DropColumn,
    DropConstraint,
    DropStrict,
    DropTrait,
    LoosenCheck,
    RenameColumn,
    Retype,
)
from hypothesis_ddl.schema.model import Index, Table, Trigger


@dataclass(frozen=True)
class Footprint:
    places: frozenset[Place]
    """The columns that it writes, and `(table, "")` where rows come or go."""
    alters_schema: bool

    def reaches(self, probe: Traits) -> bool:
        if probe.command or (self.alters_schema and probe.access.catalogue):
            return True
        return any(probe.reads(table, column) for table, column in self.places)


def is_asked(probe: Traits, touched: Footprint | None) -> bool:
    """Whether a probe is asked about a mutant. A rule that is green on the baseline stays so unless it is reached."""
    return not probe.rule or touched is None or touched.reaches(probe)


def footprint(survey: Survey, steps: Sequence[Step]) -> Footprint | None:
    """None where more may follow than the steps show, as when a trigger fires or a key cascades."""
    changes = [change for step in steps for change in step.changes]
    places: set[Place] = set()
    for change in changes:
        if isinstance(change, DropColumn | DropTrait | RenameColumn | Retype):
            table = survey.schema.table(change.table)
            # A view may go with any column that it shows.
            if table is None or survey.schema.views:
                return None
            places |= _with_columns(table, [change.column])
        elif not _leaves_every_value(change):
            return None

    for step in steps:
        edit = step.fault.edit
        if step.fault.statements or (edit and _has_side_effects(survey, edit, changes)):
            return None
        if edit and edit.verb == "UPDATE" and edit.written:
            places |= _with_columns(edit.table, edit.written)
        elif edit:
            places.add((edit.table.name, ""))

    # A search index may read its source's rows without the engine's saying so.
    for derived in survey.profile.derivations:
        table = survey.schema.table(derived.table)
        for name, column in list(places):
            if name == derived.source and (not column or table is None or table.column(column)):
                places.add((derived.table, ""))
    return Footprint(frozenset(places), bool(changes))


def _with_columns(table: Table, columns: Sequence[str]) -> set[Place]:
    """What changes with these columns. A key orders and names the rows, so with it the whole table may change."""
    if set(columns).isdisjoint(table.primary_key):
        return {(table.name, column) for column in columns}
    return {(table.name, "")}


def _leaves_every_value(change: Change) -> bool:
    if isinstance(change, Drop):
        return isinstance(change.target, Index | Trigger)
    return isinstance(change, DropConstraint | DropActions | DropStrict | LoosenCheck)


def _has_side_effects(survey: Survey, edit: RowEdit, changes: Sequence[Change]) -> bool:
    site = survey.site(edit.table.name)
    if not site.ordinary or site.key_drops() or site.table.partition_by or site.table.partition_of:
        return True
    for trigger in survey.schema.triggers_on(site.name):
        ignores_it = edit.verb == "UPDATE" and trigger.watched and set(edit.written).isdisjoint(trigger.watched)
        if edit.verb in trigger.events and not ignores_it and Drop(trigger) not in changes:
            return True
    return False
