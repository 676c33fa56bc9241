"""Search indexes, vectors and trigger-fed tables that are out of step with their source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.copies import copies, keys_to_renew
from hypothesis_ddl.faults.extents import Reach
from hypothesis_ddl.faults.fault import Fault, RowEdit
from hypothesis_ddl.faults.operators.registry import operator
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.profile.facts import Derivation, Role
from hypothesis_ddl.profile.relations import pairings
from hypothesis_ddl.schema.changes import Drop
from hypothesis_ddl.schema.model import Storage, Trigger


def _derivations(site: Site) -> list[Derivation]:
    return [derived for derived in site.survey.profile.derivations if derived.table == site.name]


def _sources(site: Site, event: str) -> Iterator[tuple[Derivation, Site, list[Trigger]]]:
    """Each source with rows whose `event` must reach this table, and the triggers that carry it."""
    for derived in _derivations(site):
        source = site.survey.site(derived.source) if derived.source else None
        if source and source.ordinary and source.rows and source.table.row_key:
            triggers = site.schema.triggers_on(source.name)
            feeding = [trigger for trigger in triggers if event in trigger.events and trigger.writes_to(site.name)]
            if feeding or not site.ordinary or site.table.has_vectors:
                yield derived, source, feeding


def _out_of_step(site: Site, edit: RowEdit, source: Site | None = None, feeding: Iterable[Trigger] = ()) -> Fault:
    """A sync fault that drops the feeding triggers and makes the edit. It names its source where there are several."""
    part = source.name if source and len(_derivations(site)) > 1 else ""
    return Fault(site.name, part, site.claims([""], Aspect.SYNC), changes=tuple(map(Drop, feeding)), edit=edit)


def _removal(site: Site, reach: Reach) -> Iterator[Fault]:
    table, noun = site.table, f"entries of {site.name}"
    if not any(not derived.columns for derived in _derivations(site)):
        return
    if table.storage is not Storage.SEARCH or table.content is None:
        fault = _out_of_step(site, replace(site.deletes("gone", reach), noun=noun))
    elif edit := _index_removal(site, noun, reach):
        fault = _out_of_step(site, edit)
    else:
        return
    yield fault if site.ordinary else replace(fault, harms=fault.harms | site.claims([""], Aspect.VOLUME))


def _index_removal(site: Site, noun: str, reach: Reach) -> RowEdit | None:
    """An edit that removes entries from a search index over another table's text."""
    table, search = site.table, site.dialect.text_search
    picked = table if reach is Reach.WHOLE else site.schema.table(table.content or "")
    if search is None or picked is None:
        return None

    def statements(where: str) -> tuple[str, ...]:
        return (search.clear(table) if reach is Reach.WHOLE else search.remove(table, picked, where),)

    return RowEdit(picked, "DELETE", statements, noun, "gone", site.rows, search.indexed_keys(table), reach=reach)


@operator("emptied-index", Aspect.SYNC, plain=True, common=75)
def emptied_index(site: Site) -> Iterator[Fault]:
    """A search index, a vector table or a trigger-fed table is emptied, and its source is not."""
    return (replace(fault, plain=True) for fault in _removal(site, Reach.WHOLE))


@operator("missing-entries", Aspect.SYNC, common=85)
def missing_entries(site: Site) -> Iterator[Fault]:
    """Some rows of the source have no entry."""
    return _removal(site, Reach.PART)


@operator("unsynced-rows", Aspect.SYNC, common=85)
def unsynced_rows(site: Site) -> Iterator[Fault]:
    """The trigger or job that feeds it is gone, and new rows arrive in the source."""
    for _, source, feeding in _sources(site, "INSERT"):
        predicate = f"matched by a new row that never reached {site.name}"
        if edit := copies(source, predicate, keys_to_renew(source, every_key=True)):
            yield _out_of_step(site, edit, source, feeding)


@operator("orphaned-entries", Aspect.SYNC, common=65)
def orphaned_entries(site: Site) -> Iterator[Fault]:
    """Rows are deleted from the source, and their entries stay."""
    for _, source, feeding in _sources(site, "DELETE"):
        edit = source.deletes(f"gone, but still in {site.name}", Reach.MIXED)
        fault = _out_of_step(site, edit, source, feeding)
        yield replace(fault, changes=fault.changes + source.key_drops(site.name))


@operator("renumbered-source", Aspect.SYNC, milder_than="unsynced-rows", common=35)
def renumbered_source(site: Site) -> Iterator[Fault]:
    """The source is loaded again under new ids, and the entries keep the old ones. The two counts still agree."""
    keys = {pair.source.name: pair.source_key for pair in pairings(site.schema, site.table, _derivations(site))}
    if site.ordinary:
        return
    for _, source, feeding in _sources(site, "UPDATE"):
        for key in (field for field in source.all_fields if field.ref == keys.get(source.name)):
            if value := site.dialect.fresh(source.table, key.column, key.profile, key.ref, None):
                edit = key.becomes(value, f"new, and {site.name} still has the old").row_edit
                yield _out_of_step(site, edit, source, feeding)


@operator("stale-entries", Aspect.SYNC, common=65)
def stale_entries(site: Site) -> Iterator[Fault]:
    """Rows of the source change, and their entries still say what they said before.

    No SQL can tell whether a vector still fits its text, so vector tables are left out.
    """
    if site.table.has_vectors:
        return
    for _, source, feeding in _sources(site, "UPDATE"):
        carried = {name for trigger in feeding for name in trigger.watched or trigger.columns}
        carried = carried or {column.name for column in site.table.columns}
        fields = [field for field in source.fields(Role.TEXT, Role.CHOICE, Role.NUMBER) if field.name in carried]
        predicate = f"rewritten, and {site.name} still has the old"
        prose = [f for f in fields if f.role is Role.TEXT and f.profile.textual and not f.constrained_unique]
        if len(prose) > 1 and site.table.storage is Storage.SEARCH:
            values = {field.column: field.fitted("rewritten") for field in prose}
            edit = source.updates(values, f"{predicate} text", Reach.ANY)
            yield _out_of_step(site, edit, source, feeding)
        for field in sorted(fields, key=lambda field: field.role is Role.CHOICE)[:1]:
            # An enum takes no other text, but it takes another row's.
            texts = (
                [field.fitted("rewritten"), f"{field.ref} || ' addendum'"] if field.profile.textual else [field.first]
            )
            for value in [f"{field.ref} + 1"] if field.profile.numeric else texts:
                yield _out_of_step(site, field.becomes(value, predicate).row_edit, source, feeding)


@operator("drifted-totals", Aspect.SYNC, plain=True, common=75)
def drifted_totals(site: Site) -> Iterator[Fault]:
    """A counter or total that triggers keep has drifted from its source."""
    kept = {name for derived in _derivations(site) for name in derived.columns}
    for field in site.fields(Role.NUMBER, Role.FLAG):
        if field.name in kept and field.profile.numeric:
            fault = field.becomes(f"{field.ref} + 1", "now off by one", plain=True)
            yield replace(fault, harms=site.claims([""], Aspect.SYNC))


@operator("emptied-with-source", Aspect.SYNC, milder_than="orphaned-entries")
def emptied_with_source(site: Site) -> Iterator[Fault]:
    """A derived table and its source are both emptied, so that they agree with nothing to compare."""
    for _, source, feeding in _sources(site, "DELETE"):
        for removal in _removal(site, Reach.WHOLE):
            edit = source.deletes(f"gone, with every entry of {site.name}", Reach.WHOLE)
            fault = _out_of_step(site, edit, source)
            yield fault if feeding else replace(fault, statements=removal.row_edit.statements(""))
