"""Rules that keep derived data in step with its source: search indexes and vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.incidents import (
    faults_of,
    few_rows,
)
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import held_on
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.relations import Pairing, pairings
from hypothesis_ddl.profile.words import is_a, is_state, says
from hypothesis_ddl.rules import EachGroup, FoundIn
from hypothesis_ddl.rules.base import in_words
from hypothesis_ddl.schema.model import Storage, Table


def learn(data: Data, site: Site) -> Iterator[Learned]:
    for pair in pairings(data.schema, site.table, data.derivations):
        yield from _entries(data, site, pair)


def _may_lag(data: Data, pair: Pairing) -> bool:
    """Whether a row may rightly lack its entry: a trigger is conditional, or a queue or column says that some wait."""
    if pair.triggers:
        return any(trigger.conditional for trigger in pair.triggers if "INSERT" in trigger.events)
    queued = any(is_a(table.name, words.QUEUES) for table in data.schema.tables)
    return queued or any(is_state(column.name) or says(column.name, words.PROGRESS) for column in pair.source.columns)


def _name(table: Table, ref: str) -> str:
    return next((column.name for column in table.columns if column.ref == ref), ref)


def _entries(data: Data, site: Site, pair: Pairing) -> Iterator[Learned]:
    """Learn that each row has its entry, and each entry its row.

    Where entries may lag, only that most rows have one.
    """
    dialect, table, source = data.dialect, site.table, data.site(pair.source.name)
    holder, key = dialect.entries(table, _name(table, pair.key))
    source_key, lags = _name(source.table, pair.source_key), _may_lag(data, pair)
    evidence = "" if pair.triggers or table.content == source.name else held_on(source.rows)
    emptied = faults_of("emptied-index", site)
    rule = FoundIn(table=source.name, columns=(source_key,), other=holder, keys=(key,))
    rule = replace(rule, tolerance=data.tolerance, strays=1) if lags else rule
    yield Learned(rule, Aspect.SYNC, (), held_on(source.rows) if lags else evidence, emptied)
    orphaned = faults_of("orphaned-entries", site, few_rows(source))
    rule = FoundIn(table=holder, columns=(key,), other=source.name, keys=(source_key,))
    yield Learned(rule, Aspect.SYNC, (), evidence, () if pair.triggers else orphaned, cure_only=bool(pair.triggers))
    shared = filter(None, (source.table.column(each.name) for each in table.columns if each.ref != pair.key))
    columns = list(shared) if table.storage is Storage.SEARCH and not lags else []
    tests = (dialect.has_words(table, pair.key, source.table, pair.source_key, column) for column in columns)
    if holds := " AND ".join(filter(None, tests)):
        means = f"{site.name} has the present {in_words(column.name for column in columns)}"
        yield Learned(EachGroup(table=source.name, holds=holds, means=means), Aspect.SYNC, (), evidence, cure_only=True)
