"""Rules that keep a search index, vectors or a counter in step with their source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.cures.evidence import is_a, says, vocabulary
from hypothesis_ddl.cures.forms import never
from hypothesis_ddl.cures.pairs import Pairing, pairings, totals
from hypothesis_ddl.cures.remedy import Remedy, Topic
from hypothesis_ddl.faults import Fault
from hypothesis_ddl.model import Storage
from hypothesis_ddl.sites import Site

_QUEUES = vocabulary("job queue task outbox")
_FEEDS = vocabulary("embed embedding vector vec index indexing")


def _pairings(site: Site) -> Iterator[Pairing]:
    return (pair for pair in pairings(site.survey) if pair.derived is site)


def _may_lag(pair: Pairing) -> bool:
    """Entries wait in a queue, or a trigger picks the rows that get one."""
    queued = any(is_a(table.name, _QUEUES) and says(table.name, _FEEDS) for table in pair.source.schema.tables)
    choosy = any(re.search(r"(?is)\bWHEN\b.*\bBEGIN\b", t.sql) for t in pair.triggers if "INSERT" in t.events)
    return choosy or (queued and not pair.triggers)


def entries_match(site: Site, fault: Fault) -> Iterator[Remedy]:
    """Each row has its entry, and each entry its row. Where entries may lag, four rows in five have one."""
    for pair in _pairings(site):
        source, guess = pair.source, not pair.triggers and site.table.content != pair.source.name
        rows, entries = (
            f"SELECT {pair.source_key} FROM {source.table.ref}",
            site.dialect.cures.entries(site.table, pair.key),
        )
        if _may_lag(pair):
            missing = f"(SELECT count(*) FROM ({rows} EXCEPT {entries}) AS missing)"
            condition = f"5 * {missing} > (SELECT count(*) + 5 FROM {source.table.ref})"
            problem = f"over a fifth of {source.name} is not in {site.name}"
            yield never(site, Topic.SYNC, condition, problem, guess=True, others=(source.name,))
        else:
            problem = f"a row of {source.name} is not in {site.name}"
            yield never(
                site, Topic.SYNC, f"EXISTS ({rows} EXCEPT {entries})", problem, guess=guess, others=(source.name,)
            )
        problem = f"an entry of {site.name} is not in {source.name}"
        yield never(site, Topic.SYNC, f"EXISTS ({entries} EXCEPT {rows})", problem, guess=guess, others=(source.name,))


def words_match(site: Site, fault: Fault) -> Iterator[Remedy]:
    """The search index finds a row by the text that it has now."""
    for pair in _pairings(site) if site.table.storage is Storage.SEARCH else ():
        source = pair.source
        for column in filter(None, (source.table.column(each.name) for each in site.table.columns)):
            query = site.dialect.cures.stale_words(site.table, pair.key, source.table, pair.source_key, column)
            if query and column.name in (fault.edit.written if fault.edit else ()) and not _may_lag(pair):
                problem, guess = f"{site.name} has an old {column.name}", site.table.content != source.name
                yield never(site, Topic.SYNC, f"EXISTS ({query})", problem, guess=guess, others=(source.name,))


def totals_match(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A counter or total equals the count or sum of the rows that point at it."""
    for total in totals(site):
        if total.column.name in fault.columns or not fault.columns:
            drifted = f"SELECT 1 FROM {site.table.ref} WHERE abs({total.column.ref} - {total.sql}) > 0.001"
            problem = f"{total.column.name} does not add up to {total.child.name}"
            yield never(site, Topic.SYNC, f"EXISTS ({drifted})", problem, guess=True, others=(total.child.name,))
