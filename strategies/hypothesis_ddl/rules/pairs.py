"""How the rows of a derived table, and a counter's figures, answer to the rows of their source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from hypothesis_ddl.faults.sites import Site, Survey
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.profile.words import words
from hypothesis_ddl.rules.evidence import is_a, says, vocabulary
from hypothesis_ddl.schema.model import Column, Family, Storage, Table, Trigger

_COUNTS = vocabulary("count num n")


@dataclass(frozen=True)
class Pairing:
    """A search index or vector table with one entry for each row of its source."""

    derived: Site
    key: str
    source: Site
    source_key: str
    triggers: tuple[Trigger, ...]
    """None where the application writes the entries."""


@dataclass(frozen=True)
class Total:
    """A column that may count or sum the rows that point at its own."""

    column: Column
    child: Table
    sql: str
    """The true figure, as a subquery for a row of the column's table."""
    by_trigger: bool


def pairings(survey: Survey) -> Iterator[Pairing]:
    for derivation in survey.profile.derivations:
        derived = survey.site(derivation.table)
        table = survey.schema.table(derivation.table)
        if derivation.source and table and (table.storage is Storage.SEARCH or table.has_vectors):
            source = survey.site(derivation.source)
            if source.ordinary and (keys := _keys(derived, source.table)):
                yield Pairing(derived, keys[0], source, keys[1], _feeding(survey, source.name, derived.name))


def _feeding(survey: Survey, source: str, table: str) -> tuple[Trigger, ...]:
    return tuple(t for t in survey.schema.triggers_on(source) if any(write.table == table for write in t.writes))


def _keys(site: Site, source: Table) -> tuple[str, str] | None:
    table = site.table
    if table.content == source.name:
        return "rowid", refs(source, [table.content_key])[0]
    for key in table.foreign_keys:
        if key.parent == source.name and len(key.columns) == 1:
            return refs(table, key.columns)[0], refs(source, key.parent_columns)[0]
    own = refs(source, source.primary_key) if source.primary_key else source.row_key
    if len(own) != 1:
        return None
    for column in table.columns:
        named = words(column.name)
        points = named[-1:] == ["id"] and (len(named) == 1 or says(source.name, vocabulary(" ".join(named[:-1]))))
        if points or (column.name,) == source.primary_key:
            return column.ref, column.ref if source.column(column.name) else own[0]
    return (table.row_key[0] if len(table.row_key) == 1 else "rowid"), own[0]


@lru_cache(maxsize=16)
def totals(site: Site) -> tuple[Total, ...]:
    """Each reading that triggers or names suggest. Only the rows can tell which is right."""
    return tuple(_totals(site))


def _totals(site: Site) -> Iterator[Total]:
    table = site.table
    for child in site.schema.tables if site.ordinary else ():
        triggers = _feeding(site.survey, child.name, table.name) if child is not table else ()
        kept = {name for trigger in triggers for write in trigger.writes for name in write.columns}
        for own, theirs in _joins(table, child, triggers):
            rows = f"FROM {child.ref} AS _child WHERE _child.{theirs} = {table.ref}.{own}"
            for column in (c for c in table.columns if c.family in (Family.INTEGER, Family.REAL) and c.ref != own):
                by_trigger = column.name in kept
                if by_trigger or _counts(column, child):
                    yield Total(column, child, f"(SELECT count(*) {rows})", by_trigger)
                for term in _summed(child, triggers, theirs) if by_trigger else ():
                    yield Total(column, child, f"(SELECT coalesce(sum(_child.{term}), 0) {rows})", by_trigger)


def _counts(column: Column, child: Table) -> bool:
    rest = [word for word in words(column.name) if word not in _COUNTS]
    return says(column.name, _COUNTS) and len(rest) == 1 and is_a(child.name, vocabulary(rest[0]))


def _joins(table: Table, child: Table, triggers: tuple[Trigger, ...]) -> list[tuple[str, str]]:
    keys = [key for key in child.foreign_keys if key.parent == table.name and len(key.parent_columns) == 1]
    pairs = [(key.parent_columns[0], key.columns[0]) for key in keys]
    for trigger in triggers:
        pairs += re.findall(r"\bWHERE\s+(?:\w+\.)?(\w+)\s*=\s*(?:new|old)\.(\w+)", trigger.sql, re.IGNORECASE)
    found = [(table.column(own), child.column(theirs)) for own, theirs in dict.fromkeys(pairs)]
    return [(own.ref, theirs.ref) for own, theirs in found if own and theirs]


def _summed(child: Table, triggers: tuple[Trigger, ...], link: str) -> list[str]:
    named = {name for trigger in triggers for name in trigger.columns}
    numbers = (c for c in child.columns if c.family in (Family.INTEGER, Family.REAL) and not c.serial)
    return [column.ref for column in numbers if column.name in named and column.ref != link]
