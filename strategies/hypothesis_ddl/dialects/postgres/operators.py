"""The faults that only PostgreSQL can have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.postgres.syntax import canonical, family_of
from hypothesis_ddl.dialects.postgres.views import due_and_kept
from hypothesis_ddl.faults.copies import copies, keys_to_renew
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Effect, Fault, RowEdit, name_constraint
from hypothesis_ddl.faults.operators.declarations import part_of
from hypothesis_ddl.faults.operators.objects import claims_kept_by
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.schema import changes
from hypothesis_ddl.schema.model import ConstraintKind, Family, View

_POLICIES = "policies"
_DISTANCE = re.compile(r"(?<=_)(cosine|l2|l1|ip|hamming|jaccard)(?=_ops\b)")
_OTHER_DISTANCE = {"l2": "cosine", "hamming": "jaccard", "jaccard": "hamming"}


def _unvalidated(site: Site, rule: ConstraintKind) -> Iterator[Fault]:
    for constraint in (each for each in site.table.constraints_of(rule) if each.valid):
        change, name = changes.InvalidateConstraint(site.name, constraint), name_constraint(constraint)
        sentence = f"the {name} of {site.name} is NOT VALID, so old rows need not obey it"
        fault = site.alters(part_of(site, constraint), change, sentence, columns=constraint.columns)
        # Catching it claims the constraint, not its columns.
        fault = replace(fault, harms=site.claims([constraint.name or ""], Aspect.STRUCTURE), plain=True)
        yield fault
        # A probe that only asks whether the constraint is there makes the same claim.
        dropped, sentence = changes.DropConstraint(site.name, constraint), f"{site.name} loses its {name}"
        yield replace(fault, changes=(dropped,), sentence=sentence, harmful=False)


@operator("unvalidated-key", Aspect.STRUCTURE, plain=True, needs_rows=False, milder_than="lost-foreign-key")
def unvalidated_key(site: Site) -> Iterator[Fault]:
    """A foreign key is left NOT VALID: it is in the catalogue, and old rows need not obey it."""
    return _unvalidated(site, ConstraintKind.FOREIGN_KEY)


@operator("unvalidated-check", Aspect.STRUCTURE, plain=True, needs_rows=False, milder_than="lost-check")
def unvalidated_check(site: Site) -> Iterator[Fault]:
    """A CHECK is left NOT VALID."""
    return _unvalidated(site, ConstraintKind.CHECK)


@operator("disabled-trigger", Aspect.STRUCTURE, plain=True, needs_rows=False, milder_than="dropped-trigger")
def disabled_trigger(site: Site) -> Iterator[Fault]:
    """A trigger is disabled, as for a bulk load, and never enabled again."""
    for trigger in site.schema.triggers_on(site.name):
        change, harms = changes.DisableTrigger(site.name, trigger.name), claims_kept_by(site, trigger)
        sentence = f"the trigger {trigger.name} on {site.name} is disabled"
        yield replace(site.alters(trigger.name, change, sentence, harms=harms), plain=True)


@operator("lagging-sequence", Aspect.STRUCTURE, plain=True, common=75)
def lagging_sequence(site: Site) -> Iterator[Fault]:
    """A sequence is behind its column, as after a load that brought its own ids."""
    for field in site.all_fields:
        start, high = field.profile.start, field.profile.high
        if start is not None and high is not None and high >= min(start, 1) and not field.profile.lagging:
            # One that was added to a filled table began above its rows.
            change = changes.RewindSequence(site.name, field.name, None if start <= high else 1)
            sentence = f"the sequence of {site.name}.{field.name} is behind its rows, and hands out ids that are taken"
            yield replace(site.alters_column(field.name, change, sentence, Aspect.UNIQUENESS), plain=True)


@operator("lost-identity", Aspect.STRUCTURE, needs_rows=False)
def lost_identity(site: Site) -> Iterator[Fault]:
    """A column is no longer an identity, so a new row gets no id."""
    for column in site.table.columns:
        if column.identity:
            change = changes.DropTrait(site.name, column.name, changes.Trait.AUTOINCREMENT)
            sentence = f"{site.name}.{column.name} is no longer an identity, so a new row gets no id"
            yield site.alters_column(column.name, change, sentence)


@operator("lost-time-zone", Aspect.STRUCTURE, needs_rows=False)
def lost_time_zone(site: Site) -> Iterator[Fault]:
    """A `timestamptz` column turns `timestamp`, and its values then depend on each client's zone."""
    for column in site.table.columns:
        if canonical(column.type)[0] == "timestamp with time zone":
            change = changes.Retype(site.name, column.name, "timestamp")
            sentence = f"{site.name}.{column.name} is now a timestamp without time zone"
            yield site.alters_column(column.name, change, sentence)


@operator("lost-row-security", Aspect.STRUCTURE, plain=True, needs_rows=False)
def lost_row_security(site: Site) -> Iterator[Fault]:
    """Row-level security is off. The policies are still there, and bind nobody."""
    if site.table.row_security:
        sentence = f"row-level security is off on {site.name}, so its policies bind nobody"
        yield replace(site.alters(_POLICIES, changes.DisableRowSecurity(site.name), sentence), plain=True)


@operator("open-policy", Aspect.STRUCTURE, needs_rows=False, milder_than="lost-row-security")
def open_policy(site: Site) -> Iterator[Fault]:
    """Row-level security is on, and one more policy lets everybody through."""
    if site.table.row_security and not site.table.open_policy:
        sql = f"CREATE POLICY left_open ON {site.table.ref} USING (true);"
        sentence = f"{site.name} has gained a policy that permits every row to every role"
        yield Fault(site.name, _POLICIES, site.claims([_POLICIES], Aspect.STRUCTURE), (), (), (sql,), sentence)


@operator("lost-vector-index", Aspect.STRUCTURE, needs_rows=False, milder_than="dropped-index")
def lost_vector_index(site: Site) -> Iterator[Fault]:
    """A vector index keeps its name and is built for another distance, so that no search uses it."""
    for index in site.schema.indexes_on(site.name):
        if index.method in ("hnsw", "ivfflat") and (old := _DISTANCE.search(index.sql)):
            new = _OTHER_DISTANCE.get(old[0], "l2")
            sql = f"{index.sql[: old.start()]}{new}{index.sql[old.end() :]};".replace(" ON ONLY ", " ON ", 1)
            sentence = f"the index {index.name} now serves the {new} distance, so no search by {old[0]} uses it"
            yield replace(site.alters(index.name, changes.Drop(index), sentence), statements=(sql,))


@operator("detached-partition", Aspect.VOLUME, needs_rows=False)
def detached_partition(site: Site) -> Iterator[Fault]:
    """A partition is detached, and its rows no longer show in the table."""
    for partition in site.schema.partitions_of(site.name):
        rows = site.survey.profile.partitions.get(partition.name, 0)
        # How small a loss gets past a determiner is for `lost-rows` to measure.
        harms = site.claims([""] if rows * 5 > site.rows else [], Aspect.VOLUME)
        lost = f"{rows:,} of {site.rows:,} rows of {site.name} are gone" if rows else f"{site.name} refuses its rows"
        sentence = f"the partition {partition.name} is detached, so {lost}"
        yield site.alters(partition.name, changes.DetachPartition(partition.name), sentence, harms=harms)


@operator("empty-arrays", Aspect.PRESENCE)
def empty_arrays(site: Site) -> Iterator[Fault]:
    """Arrays are empty, which is not NULL."""
    for field in site.fields():
        if field.column.type.endswith("]"):
            yield field.is_now("{}", Aspect.PRESENCE, reach=Reach.WHOLE if "{}" in field.profile.sample else Reach.ANY)


@operator("nan-values", Aspect.DOMAIN)
def nan_values(site: Site) -> Iterator[Fault]:
    """Numbers are NaN, which is not NULL and sorts above every number."""
    for field in site.fields(Role.NUMBER):
        if family_of(field.column.type) is Family.REAL and "NaN" not in field.profile.sample:
            yield field.is_now("NaN", Aspect.DOMAIN, effect=Effect.UNSEEN)


@operator("unknown-labels", Aspect.DOMAIN, plain=True)
def unknown_labels(site: Site) -> Iterator[Fault]:
    """An enum type gains a label that means nothing, and a column holds it."""
    for field in site.fields():
        # A new label must be committed before it is used, so each such mutant costs a copy of the baseline.
        if field.column.enum and field.read:
            fault = field.is_now("???", Aspect.DOMAIN, reach=Reach.WHOLE, plain=True, effect=Effect.MALFORMED)
            yield replace(fault, statements=(f"ALTER TYPE {field.column.type} ADD VALUE IF NOT EXISTS '???';",))


@operator("stale-view", Aspect.SYNC, plain=True, needs_rows=False, any_object=True, common=75)
def stale_view(site: Site) -> Iterator[Fault]:
    """Rows of a table come, go or change, and a materialized view of it is not refreshed."""
    view = site.subject
    for derived in site.survey.profile.derivations:
        if isinstance(view, View) and derived.table == site.name and derived.source and derived.rows:
            source = site.survey.site(derived.source)
            if source.rows:
                for edit, how in _source_changes(source, view):
                    # The figure is the view's own, so a change that the view does not show is no finding.
                    edit = replace(
                        edit,
                        noun=f"rows of the materialized view {site.name}",
                        predicate=f"out of date, since rows of {source.name} {how}",
                        population=derived.rows,
                        evidence=_compared(view, "EXCEPT ALL" if edit.grows else "INTERSECT ALL"),
                    )
                    yield Fault(site.name, source.name, site.claims([""], Aspect.SYNC), edit=edit, plain=edit.grows)


def _source_changes(source: Site, view: View) -> Iterator[tuple[RowEdit, str]]:
    if added := copies(source, "", keys_to_renew(source, every_key=True)):
        yield added, "were added"
    yield source.deletes("", Reach.MIXED), "were deleted"
    for field in source.fields(Role.NUMBER, Role.TEXT):
        if re.search(rf"\b{re.escape(field.name)}\b", view.sql):
            value = f"{field.ref} + 1" if field.profile.numeric else field.fitted("rewritten")
            yield source.updates({field.column: value}, "", Reach.ANY), f"got another {field.name}"


def _compared(view: View, operation: str) -> str:
    """The rows that a set operation leaves of the query's and the view's. Equal rows are numbered apart."""
    rows = f" {operation} ".join(due_and_kept(view))
    return f"SELECT c0, row_number() OVER (PARTITION BY c0) AS c1 FROM ({rows}) AS compared"
