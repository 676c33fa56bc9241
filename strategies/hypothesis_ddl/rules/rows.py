"""Rules about whole rows: that they are there, there once, and point at something."""

from __future__ import annotations

from collections.abc import Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.profile.facts import Link, Role
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.profile.words import words
from hypothesis_ddl.rules.evidence import ENOUGH_ROWS, TRANSIENT, harmed, is_a, plenty, says, vocabulary
from hypothesis_ddl.rules.forms import never, no_row, overall
from hypothesis_ddl.rules.remedy import Remedy, Topic
from hypothesis_ddl.schema.model import ConstraintKind

_PRUNED = vocabulary("event log history run sample reading metric audit message notification snapshot visit request")
_PEOPLE = vocabulary("user account member customer subscriber employee staff")
_LOGINS = vocabulary("email username login handle")
_ELSEWHERE = vocabulary("remote external upstream idempotency")
_IDS = vocabulary("id key ref number no code")
_CASED = vocabulary("id key token hash secret code path url uri ref symbol")
_SCOPES = vocabulary("source provider system tenant org organization workspace account site version revision deleted")
_KEYS = (ConstraintKind.PRIMARY_KEY, ConstraintKind.UNIQUE)
_LONG_TEXT = 12


def has_rows(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The table has a row, and so the owner's probes a value to check. Not for a queue, a cache or the like."""
    if not is_a(site.name, TRANSIENT):
        # A probe that only an empty table trips would promise the table's volume, which nobody asked for.
        checked = next(
            (f for f in site.fields() if f.read and not (f.sparse or f.column.serial or f.column.vector)), None
        )
        where = f" WHERE {checked.ref} IS NOT NULL" if checked else ""
        problem = f"{site.name} has no {checked.name} to check" if checked else f"{site.name} is empty"
        empty = f"NOT EXISTS (SELECT 1 FROM {site.table.ref}{where})"
        yield never(site, Topic.VOLUME, empty, problem, guess=True, scans=False)


def enough_rows(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A large table keeps about four fifths of today's rows; one that may be pruned, a quarter."""
    if site.rows >= ENOUGH_ROWS and not is_a(site.name, TRANSIENT):
        least = site.rows // 4 if is_a(site.name, _PRUNED) else site.rows * 4 // 5
        step = 10 ** (len(str(least)) - 2)
        floor = (least // step + 1) * step
        few = f"(SELECT count(*) FROM {site.table.ref}) < {floor}"
        yield never(site, Topic.VOLUME, few, f"{site.name} has fewer than {floor:,} rows", guess=True)


def _key_scope(field: Field) -> list[str] | None:
    """None unless it is a key; else the columns within which it is, as an external id is within its source."""
    site, named = field.site, words(field.name)
    if any(index.where and field.name in index.columns for index in site.schema.indexes_on(site.name)):
        return None
    if field.constrained_unique or (site.name, field.name) in site.survey.hints.keys:
        return []
    declared = any(field.name in key.columns for key in site.table.constraints if key.kind in _KEYS)
    if declared or field.role not in (Role.KEY, Role.TEXT) or not field.profile.unique or is_a(site.name, _PRUNED):
        return None
    own_id = is_a(field.name, _IDS) and (says(field.name, _ELSEWHERE) or is_a(site.name, vocabulary(named[0])))
    if own_id or named in (["uuid"], ["guid"]) or (is_a(field.name, _LOGINS) and is_a(site.name, _PEOPLE)):
        return [other.ref for other in site.all_fields if other is not field and says(other.name, _SCOPES)]
    return None


def _repeats(field: Field, values: list[str], flaw: str, *, guess: bool) -> Remedy:
    rows = f"{field.site.table.ref} WHERE {field.ref} IS NOT NULL"
    groups = f"SELECT 1 FROM {rows} GROUP BY {', '.join(values)} HAVING count(*) > 1"
    return never(field.site, Topic.UNIQUENESS, f"EXISTS ({groups})", f"{field.name} {flaw}", guess=guess)


def keys_unique(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A declared or natural key repeats no value."""
    for field in harmed(site, fault):
        if (scope := _key_scope(field)) is not None:
            yield _repeats(field, [*scope, field.ref], "repeats a value", guess=not field.constrained_unique)


def keys_distinct(site: Site, fault: Fault) -> Iterator[Remedy]:
    """No two values of a key differ only in padding, or for names and addresses in case."""
    for field in harmed(site, fault):
        if field.profile.textual and (scope := _key_scope(field)) is not None:
            cased = is_a(field.name, _CASED) and not field.column.collation
            value = f"trim({field.text})" if cased else f"lower(trim({field.text}))"
            flaw = f"repeats a value but for {'padding' if cased else 'case or padding'}"
            yield _repeats(field, [*scope, value], flaw, guess=True)


def values_vary(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Long texts that are all different today stay mostly so."""
    for field in harmed(site, fault, Role.TEXT, Role.KEY):
        lengths = sorted(len(value) for value in field.profile.sample if isinstance(value, str))
        if plenty(field) and field.profile.unique and lengths and lengths[len(lengths) // 2] >= _LONG_TEXT:
            repeats = f"5 * count(DISTINCT {field.ref}) < 4 * count({field.ref})"
            yield overall(site, repeats, f"over a fifth of {field.name} are repeats")


def rows_differ(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Few rows are equal in all but their key."""
    content = [field for field in site.all_fields if field.name not in site.table.primary_key]
    content = [field for field in content if field.role is not Role.VECTOR]
    telling = any(
        field.profile.unique and not field.sparse and field.role in (Role.TEXT, Role.KEY, Role.TIME)
        for field in content
    )
    backed = site.rows >= ENOUGH_ROWS or bool(fault.edit and fault.edit.grows)
    if site.ordinary and len(content) > 1 and telling and backed:
        values = ", ".join(site.dialect.comparable(field.column, field.ref) for field in content)
        different = f"(SELECT count(*) FROM (SELECT DISTINCT {values} FROM {site.table.ref}) AS different)"
        kept, share = (4, "a fifth") if site.rows >= ENOUGH_ROWS else (3, "two fifths")
        yield overall(site, f"5 * {different} < {kept} * count(*)", f"over {share} of the rows are copies")


def _links(site: Site) -> Iterator[tuple[Link, Site, list[str], list[str]]]:
    for link in site.survey.profile.links:
        if link.table == site.name and not link.orphans:
            parent = site.survey.site(link.parent)
            yield link, parent, refs(site.table, link.columns), refs(parent.table, link.parent_columns)


def parents_exist(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Every link finds its parent."""
    for link, parent, own, keys in _links(site):
        if link.columns == fault.columns:
            same = " AND ".join(f"_parent.{key} = {site.table.ref}.{ref}" for key, ref in zip(keys, own, strict=True))
            filled = " AND ".join(f"{ref} IS NOT NULL" for ref in own)
            orphan = f"{filled} AND NOT EXISTS (SELECT 1 FROM {parent.table.ref} AS _parent WHERE {same})"
            declared = any(key.columns == link.columns for key in site.table.foreign_keys)
            problem = f"{', '.join(link.columns)} is not in {parent.name}"
            yield no_row(site, Topic.REFERENCES, orphan, problem, guess=not declared, others=(parent.name,))


def children_exist(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Where each of many parents has children, most still do. A new parent may have none yet."""
    for link, parent, own, _ in _links(site) if not is_a(site.name, TRANSIENT | _PRUNED) else ():
        profile = site.survey.profile.tables[site.name].columns.get(link.columns[0])
        if len(own) == 1 and profile and profile.distinct >= parent.rows >= ENOUGH_ROWS:
            served = f"(SELECT count(DISTINCT {own[0]}) FROM {site.table.ref})"
            few = f"2 * {served} < (SELECT count(*) FROM {parent.table.ref})"
            problem = f"most rows of {parent.name} have none in {site.name}"
            yield never(site, Topic.VOLUME, few, problem, guess=True, others=(parent.name,))
