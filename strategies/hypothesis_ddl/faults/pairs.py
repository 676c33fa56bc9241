"""How the rows of a derived table answer to the rows of their source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hypothesis_ddl.faults.sites import Site, Survey
from hypothesis_ddl.profile.relations import refs
from hypothesis_ddl.profile.words import says, vocabulary, words
from hypothesis_ddl.schema.model import Storage, Table, Trigger


@dataclass(frozen=True)
class Pairing:
    """A search index or vector table with one entry for each row of its source."""

    derived: Site
    key: str
    source: Site
    source_key: str
    triggers: tuple[Trigger, ...]
    """None where the application writes the entries."""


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
