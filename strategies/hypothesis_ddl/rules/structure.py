"""Rules about the schema. The engine writes the catalogue queries."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.rules.remedy import Remedy
from hypothesis_ddl.schema import changes
from hypothesis_ddl.schema.changes import Trait
from hypothesis_ddl.schema.model import Trigger


def object_kept(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The table is there with its columns, or the view with its sources."""
    yield from site.dialect.cures.exists(site.schema, site.subject)


def column_kept(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The column is there and stores the same kind of value; a vector has its type and width."""
    if column := site.table.column(fault.part):
        yield from site.dialect.cures.column(site.table, column)


def trait_kept(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The column has a default, its collation or AUTOINCREMENT; the table is STRICT, or has its setting."""
    engine = site.dialect.cures
    rules = {
        Trait.DEFAULT: engine.default,
        Trait.COLLATION: engine.collation,
        Trait.AUTOINCREMENT: engine.autoincrement,
    }
    for change in fault.changes:
        if isinstance(change, changes.DropStrict):
            yield from engine.strict(site.table)
        elif isinstance(change, changes.DropOption):
            yield from engine.option(site.table, change.option)
        elif isinstance(change, changes.DropTrait) and (column := site.table.column(change.column)):
            yield from rules[change.trait](site.table, column)


def constraint_kept(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The constraint is declared, with its actions."""
    for change in fault.changes:
        if isinstance(change, changes.DropActions):
            yield from site.dialect.cures.key_actions(site.table, change.constraint)
        elif isinstance(
            change, changes.DropConstraint | changes.LoosenCheck | changes.InvalidateConstraint | changes.RepointKey
        ):
            yield from site.dialect.cures.constraint(site.table, change.constraint)


def index_kept(site: Site, fault: Fault) -> Iterator[Remedy]:
    """An index of any name covers the same terms and rows, and is unique if this one is."""
    for index in site.schema.indexes_on(site.name):
        if index.name == fault.part:
            yield from site.dialect.cures.index(index)


def trigger_kept(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A trigger fires on the same event, and writes the same tables or refuses."""
    dropped = [change.target for change in fault.changes if isinstance(change, changes.Drop)]
    named = [trigger for trigger in site.schema.triggers_on(site.name) if trigger.name == fault.part]
    for trigger in dict.fromkeys([*named, *dropped]):
        if isinstance(trigger, Trigger):
            yield from site.dialect.cures.trigger(trigger)
