"""Rules that keep a search index, vectors or a counter in step with their source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.profile.roles import is_state
from hypothesis_ddl.rules.evidence import is_a, says, vocabulary
from hypothesis_ddl.rules.forms import never
from hypothesis_ddl.rules.pairs import Pairing, pairings, totals
from hypothesis_ddl.rules.remedy import Remedy, Topic
from hypothesis_ddl.schema.model import Storage

_QUEUES = vocabulary("job queue task outbox")
_PROGRESS = vocabulary("embedded indexed pending dirty needs deleted")


def _pairings(site: Site) -> Iterator[Pairing]:
    return (pair for pair in pairings(site.survey) if pair.derived is site)


def _may_lag(pair: Pairing) -> bool:
    """A trigger picks the rows that get an entry; or a queue, or a column of the source, says that some wait."""
    source = pair.source.table
    if pair.triggers:
        return any(re.search(r"(?is)\bWHEN\b.*\bBEGIN\b", t.sql) for t in pair.triggers if "INSERT" in t.events)
    queued = any(is_a(table.name, _QUEUES) for table in pair.source.schema.tables)
    return queued or any(is_state(column) or says(column.name, _PROGRESS) for column in source.columns)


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
        source, engine = pair.source, site.dialect.cures
        shared = filter(None, (source.table.column(each.name) for each in site.table.columns if each.ref != pair.key))
        queries = [
            q for c in shared if (q := engine.stale_words(site.table, pair.key, source.table, pair.source_key, c))
        ]
        # All columns at once, so that one witness closes them all. Then each alone, in case one is not indexed.
        for group in [queries, *([query] for query in queries)] if queries and not _may_lag(pair) else ():
            stale, guess = "\nOR ".join(f"EXISTS ({query})" for query in group), site.table.content != source.name
            yield never(site, Topic.SYNC, stale, f"{site.name} has old text", guess=guess, others=(source.name,))


def totals_match(site: Site, fault: Fault) -> Iterator[Remedy]:
    """A counter or total equals the count or sum of the rows that point at it."""
    for total in totals(site):
        if total.column.name in fault.columns or not fault.columns:
            drifted = f"SELECT 1 FROM {site.table.ref} WHERE abs({total.column.ref} - {total.sql}) > 0.001"
            problem = f"{total.column.name} does not add up to {total.child.name}"
            yield never(site, Topic.SYNC, f"EXISTS ({drifted})", problem, guess=True, others=(total.child.name,))
