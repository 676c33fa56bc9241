"""Tables, views, indexes and triggers that are gone, or are no longer what their name says."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.fault import VALUE_ASPECTS, Claim, Fault
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.changes import Decoy, Drop, EmptyTrigger, IndexPart, WeakenIndex
from hypothesis_ddl.schema.model import ConstraintKind, Family, Index, Opaque, Table, Trigger, View


def _kind(site: Site) -> str:
    subject = site.subject
    return subject.kind.lower() if isinstance(subject, Opaque) else "view" if isinstance(subject, View) else "table"


def claims_kept_by(site: Site, guard: Index | Trigger) -> frozenset[Claim]:
    """The claims that a trigger or a unique index upholds: about the values of its columns, or their uniqueness."""
    if isinstance(guard, Trigger):
        return site.claims(guard.columns, *VALUE_ASPECTS)
    return site.claims(guard.columns if _enforces(site, guard) else (), Aspect.UNIQUENESS)


def _enforces(site: Site, index: Index) -> bool:
    """Whether the index is unique, and does not merely repeat a constraint."""
    rules = site.subject.constraints if isinstance(site.subject, Table) else ()
    keys = [key.columns for key in rules if key.kind in (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)]
    plain = [term.strip('"[]`').lower() for term in index.terms] == [name.lower() for name in index.columns]
    return index.unique and not (plain and index.columns in keys)


@operator("dropped", Aspect.STRUCTURE, plain=True, needs_rows=False, any_object=True, common=65)
def dropped(site: Site) -> Iterator[Fault]:
    """A table or view is dropped."""
    yield replace(site.alters("", Drop(site.subject), f"the {_kind(site)} {site.name} is gone"), plain=True)


@operator("dropped-index", Aspect.STRUCTURE, plain=True, needs_rows=False, any_object=True)
def dropped_index(site: Site) -> Iterator[Fault]:
    """An index is dropped."""
    for index in site.schema.indexes_on(site.name):
        sentence = f"the {'unique ' if index.unique else ''}index {index.name} on {site.name} is gone"
        yield replace(site.alters(index.name, Drop(index), sentence, harms=claims_kept_by(site, index)), plain=True)


@operator("dropped-trigger", Aspect.STRUCTURE, plain=True, needs_rows=False, any_object=True, common=65)
def dropped_trigger(site: Site) -> Iterator[Fault]:
    """A trigger is dropped."""
    for trigger in site.schema.triggers_on(site.name):
        sentence = f"the trigger {trigger.name} on {site.name} is gone"
        yield replace(
            site.alters(trigger.name, Drop(trigger), sentence, harms=claims_kept_by(site, trigger)), plain=True
        )


@operator("decoy", Aspect.STRUCTURE, needs_rows=False, any_object=True, common=20)
def decoy(site: Site) -> Iterator[Fault]:
    """A table or view gives way to an empty stub of the same name."""
    if not isinstance(site.subject, Opaque):
        yield site.alters("", Decoy(site.subject), f"the {_kind(site)} {site.name} is now an empty stub of that name")


@operator("decoy-index", Aspect.STRUCTURE, needs_rows=False, milder_than="dropped-index", common=20)
def decoy_index(site: Site) -> Iterator[Fault]:
    """An index keeps its name, and covers another column."""
    sortable = (Family.INTEGER, Family.REAL, Family.TEXT, Family.TIMESTAMP)
    for index in site.schema.indexes_on(site.name):
        other = next((c for c in site.table.columns if c.name not in index.columns and c.family in sortable), None)
        if other:
            sentence = f"the index {index.name} now covers {other.name}, not {', '.join(index.terms)}"
            # An index is created in its table's namespace, and may not name it.
            name = site.dialect.identifier(index.name.removeprefix(site.name.rpartition(".")[0] + "."))
            create = f"CREATE INDEX {name} ON {site.table.ref} ({other.ref});"
            yield replace(site.alters(index.name, Drop(index), sentence), statements=(create,))


@operator("weakened-index", Aspect.STRUCTURE, needs_rows=False, milder_than="dropped-index")
def weakened_index(site: Site) -> Iterator[Fault]:
    """An index loses UNIQUE, its WHERE or its last column."""
    for index in site.schema.indexes_on(site.name):
        for part in IndexPart.of(index):
            harms = site.claims(
                index.columns if part is IndexPart.UNIQUE and _enforces(site, index) else (), Aspect.UNIQUENESS
            )
            sentence = f"the index {index.name} on {site.name} has lost its {part}"
            yield site.alters(index.name, WeakenIndex(index.name, part), sentence, harms=harms)


@operator(
    "emptied-trigger", Aspect.STRUCTURE, needs_rows=False, milder_than="dropped-trigger", any_object=True, common=20
)
def emptied_trigger(site: Site) -> Iterator[Fault]:
    """A trigger keeps its name, and does nothing."""
    for trigger in site.schema.triggers_on(site.name):
        sentence = f"the trigger {trigger.name} on {site.name} no longer does anything"
        yield site.alters(trigger.name, EmptyTrigger(site.name, trigger.name), sentence)
