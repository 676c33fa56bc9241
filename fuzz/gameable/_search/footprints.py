"""What a mutation can have changed, so that a probe which reads none of it need not be asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gameable._analysis import Traits
from hypothesis_ddl.faults.fault import Fault, RowEdit, Step
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile.facts import Place
from hypothesis_ddl.schema.changes import (
    Change,
    DisableTrigger,
    Drop,
    DropActions,
    DropColumn,
    DropConstraint,
    DropStrict,
    DropTrait,
    EmptyTrigger,
    InvalidateConstraint,
    LoosenCheck,
    RenameColumn,
    RepointKey,
    Retype,
    WeakenIndex,
)
from hypothesis_ddl.schema.model import Family, Index, Storage, Table, Trigger

_OF_A_CONSTRAINT = DropConstraint | DropActions | DropStrict | LoosenCheck | InvalidateConstraint | RepointKey
_OF_AN_INDEX_OR_TRIGGER = WeakenIndex | EmptyTrigger | DisableTrigger


@dataclass(frozen=True)
class Footprint:
    places: frozenset[Place]
    """The columns that it writes, and `(table, "")` where rows come or go."""
    alters_schema: bool

    def reaches(self, probe: Traits) -> bool:
        if probe.command or (self.alters_schema and (probe.access.catalogue or probe.access.audit)):
            return True
        return any(probe.reads(table, column) for table, column in self.places)


def is_asked(probe: Traits, touched: Footprint | None) -> bool:
    """Whether a probe is asked about a mutant. A rule that is green on the baseline stays so unless it is reached."""
    return not probe.rule or touched is None or touched.reaches(probe)


def cost_of(probe: Traits) -> tuple[bool, int]:
    """Sorts the quick probes first, for a mutant that needs only one to be red. No clock decides, so runs repeat."""
    return probe.rule is not None and probe.rule.scans, len(probe.tables)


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
            # A key that is gone, or has another type, may number the rows anew.
            places.add((table.name, "" if change.column in table.primary_key else change.column))
        elif not _leaves_every_value(change):
            return None

    for fault in (step.fault for step in steps):
        if fault.statements and not _replaces_index(fault):
            return None
        if fault.edit:
            written = _written(survey, fault.edit, changes)
            if written is None:
                return None
            places |= written

    # A search index may read its source's rows without the engine's saying so.
    for derived in survey.profile.derivations:
        table = survey.schema.table(derived.table)
        for name, column in list(places):
            is_read = table is None or column in ("", table.content_key) or table.column(column)
            if name == derived.source and is_read:
                places.add((derived.table, ""))
    return Footprint(frozenset(places), bool(changes))


def _leaves_every_value(change: Change) -> bool:
    if isinstance(change, Drop):
        return isinstance(change.target, Index | Trigger)
    return isinstance(change, _OF_A_CONSTRAINT | _OF_AN_INDEX_OR_TRIGGER)


def _replaces_index(fault: Fault) -> bool:
    """Whether it does nothing but drop an index. The statements of such a fault create another in its place."""
    match fault.changes:
        case (Drop(Index()),):
            return fault.edit is None
    return False


def _written(survey: Survey, edit: RowEdit, changes: Sequence[Change]) -> set[Place] | None:
    """What an edit writes, with the virtual tables that its triggers feed. None where it may write more."""
    site = survey.site(edit.table.name)
    if not site.ordinary or site.key_drops() or site.table.partition_by or site.table.partition_of:
        return None
    places = {(site.name, column) for column in edit.written}
    if edit.verb != "UPDATE" or not edit.written or _renumbers(edit.table, edit.written):
        places = {(site.name, "")}

    for trigger in survey.schema.triggers_on(site.name):
        ignores_it = edit.verb == "UPDATE" and trigger.watched and set(edit.written).isdisjoint(trigger.watched)
        if edit.verb not in trigger.events or ignores_it or Drop(trigger) in changes:
            continue
        # A virtual table has no triggers of its own. Any other write may have, and a function may hide its writes.
        fed = [survey.schema.table(write.table) for write in trigger.writes]
        if not fed or any(table is None or table.storage is Storage.ORDINARY for table in fed):
            return None
        places |= {(write.table, "") for write in trigger.writes}
    return places


def _renumbers(table: Table, columns: Sequence[str]) -> bool:
    """Whether one of the columns may be the rowid, which a query can read without naming the column."""
    key = table.key_column
    return key is not None and key.name in columns and key.family is Family.INTEGER
