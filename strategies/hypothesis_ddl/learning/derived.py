"""Rules that keep a search index or a vector table in step with its source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.pairs import Pairing, pairings
from hypothesis_ddl.faults.sites import Site, Survey
from hypothesis_ddl.learning import dose
from hypothesis_ddl.learning.data import Data, Learned, held_on
from hypothesis_ddl.learning.engine import engine_rules
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import Hints, Profile
from hypothesis_ddl.profile.roles import is_state
from hypothesis_ddl.profile.words import is_a, says
from hypothesis_ddl.rules import EachGroup, FoundIn
from hypothesis_ddl.rules.base import listed
from hypothesis_ddl.schema.model import Storage, Table


def learn(data: Data, site: Site) -> Iterator[Learned]:
    own = tuple(each for each in data.derivations if each.table == site.name)
    for pair in pairings(Survey(data.schema, Profile({}, derivations=own), Hints())):
        yield from _entries(data, site, pair)


def _may_lag(pair: Pairing) -> bool:
    """A trigger picks the rows that get an entry; or a queue, or a column of the source, says that some wait."""
    if pair.triggers:
        return any(re.search(r"(?is)\bWHEN\b.*\bBEGIN\b", t.sql) for t in pair.triggers if "INSERT" in t.events)
    queued = any(is_a(table.name, words.QUEUES) for table in pair.source.schema.tables)
    return queued or any(is_state(column) or says(column.name, words.PROGRESS) for column in pair.source.table.columns)


def _name(table: Table, ref: str) -> str:
    return next((column.name for column in table.columns if column.ref == ref), ref)


def _entries(data: Data, site: Site, pair: Pairing) -> Iterator[Learned]:
    """Each row has its entry, and each entry its row. Where entries may lag, most rows have one."""
    engine, table, source = engine_rules(data.schema.dialect), site.table, data.site(pair.source.name)
    holder, key = engine.entries(table, _name(table, pair.key))
    source_key, lags = _name(source.table, pair.source_key), _may_lag(pair)
    evidence = "" if pair.triggers or table.content == source.name else held_on(source.rows)
    search = data.dialect.text_search
    clear = search.clear(table) if search and table.content is not None else f"DELETE FROM {table.ref};"
    emptied = dose.fault(site, "emptied-index", "", f"{site.name} has lost its entries", "DELETE", [clear])
    rule = FoundIn(
        table=source.name,
        columns=(source_key,),
        other=holder,
        keys=(key,),
        tolerance=data.tolerance * lags,
        strays=int(lags),
    )
    yield Learned(rule, Aspect.SYNC, (), held_on(source.rows) if lags else evidence, (emptied,))
    newest = f"{source.table.row_value} IN {dose.newest(data, source, rows=1)}"
    orphaned = dose.deletion(
        site, "lost-parents", f"a row of {source.name} is gone, and stays in {site.name}", newest, on=source
    )
    rule = FoundIn(table=holder, columns=(key,), other=source.name, keys=(source_key,))
    yield Learned(rule, Aspect.SYNC, (), evidence, () if pair.triggers else (orphaned,), spare=bool(pair.triggers))
    shared = filter(None, (source.table.column(each.name) for each in table.columns if each.ref != pair.key))
    columns = list(shared) if table.storage is Storage.SEARCH and not lags else []
    tests = (engine.has_words(table, pair.key, source.table, pair.source_key, column) for column in columns)
    if holds := " AND ".join(filter(None, tests)):
        means = f"{site.name} has the present {listed(column.name for column in columns)}"
        yield Learned(EachGroup(table=source.name, holds=holds, means=means), Aspect.SYNC, (), evidence, spare=True)
