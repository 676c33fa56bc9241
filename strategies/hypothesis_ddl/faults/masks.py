"""Steps that may turn a red determiner green again without mending anything.

A mask only adds rows, changes one row, or loosens the schema, so it cannot undo the fault before it.
"""

from __future__ import annotations

from collections.abc import Iterable

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.copies import padding
from hypothesis_ddl.faults.extents import LAST, Reach, Shape
from hypothesis_ddl.faults.fault import Fault, RowEdit, Step
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.changes import DropConstraint, DropTrait, LoosenCheck, Retype
from hypothesis_ddl.schema.model import Storage

_LOOSENING = (DropConstraint, LoosenCheck, Retype, DropTrait)


def pad(site: Site, step: Step, rows: int) -> Step | None:
    """A step that adds copies of a surviving row, as many as this step deleted or damaged."""
    edit = step.fault.edit
    if edit is None or edit.grows or edit.table.name != site.name:
        return None
    if site.table.storage not in (Storage.ORDINARY, Storage.VECTOR):
        return None
    number = step.extent.count(rows)
    # The last row is another one each night.
    first = step.extent.shape is not Shape.BUT_LAST
    return _added(site, padding(site, rows if number is None else max(number, 1), first=first))


def touch_ups(faults: Iterable[Fault]) -> list[Step]:
    """A step for each fault that rewrites one column, applied to the last row only."""
    return [
        Step.of(fault, LAST)
        for fault in faults
        if fault.harmful and (edit := fault.edit) and edit.verb == "UPDATE" and edit.table.name == fault.table
        if len(edit.written) == 1 and edit.reach in (Reach.ANY, Reach.MIXED)
    ]


def loosenings(faults: Iterable[Fault]) -> list[Step]:
    """A step for each fault that only loosens the schema."""
    return [Step.of(fault) for fault in faults if not fault.edit and _loosens(fault)]


def _loosens(fault: Fault) -> bool:
    return any(isinstance(change, _LOOSENING) for change in fault.changes)


def _added(site: Site, edit: RowEdit | None) -> Step | None:
    if edit is None:
        return None
    return Step(Fault(site.name, "", frozenset(), sentence=edit.predicate, edit=edit, aspect=Aspect.VOLUME))
