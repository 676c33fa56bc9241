"""Says what a migration blocks, from the locks that each of its statements was seen to hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from gameable._engines.base import Query, Rows
from gameable._engines.stage import Watched
from gameable._model.errors import count, listed
from gameable._model.locks import Lock
from gameable._model.results import Verdict
from gameable._rehearse.change import Change
from gameable._rehearse.effects import Effect
from gameable._rehearse.rehearsal import Rehearsal
from gameable._rehearse.statements import Statement
from hypothesis_ddl.profile.words import is_bookkeeping

_FEW_ROWS = 10


def lock_effects(
    rehearsal: Rehearsal, change: Change, watched: Mapping[Statement, Watched], *, is_real: bool
) -> Iterator[Effect]:
    """A risk for each table that is read or rewritten whole while others must wait, and one line for all brief locks.

    With `is_real` the baseline is a copy of a real database, so its sizes mean something.
    """
    size = cache(lambda name: _size(rehearsal, name) if is_real else None)
    slow: dict[str, dict[Statement, list[Lock]]] = defaultdict(dict)
    brief: list[Lock] = []
    held: Mapping[str, str] = {}
    for statement, seen in watched.items():
        worked_on = [name for name in sorted(seen.scanned | seen.rewritten) if not is_bookkeeping(name)]
        named = [name for name in change.lineage.tables_in(statement) if name in seen.locks]
        subject = next((name for name in named if _covers(change, name, worked_on)), worked_on[0] if worked_on else "")
        sizes = size(subject) if subject else None
        seconds = seen.seconds * (sizes[0] / max(sizes[1], 1) if sizes else 1)
        locks = [
            Lock(
                name,
                mode,
                statement.public_text,
                statement.location,
                rewrites=_covers(change, name, list(seen.rewritten)),
                scans=_covers(change, name, list(seen.scanned)),
                seconds=round(seconds, 3),
                rows=sizes[0] if sizes and name == subject else None,
            )
            for name, mode in sorted(seen.locks.items(), key=lambda item: (item[0] != subject, item[0]))
            if not is_bookkeeping(name) and _parent(change, name) not in seen.locks
        ]
        blocking = [lock for lock in locks if lock.blocks]
        if not blocking and subject in seen.locks and _writes_most_rows(rehearsal, statement, seen, subject):
            yield _row_locks(statement, locks[0])
        if subject and blocking:
            slow[subject][statement] = blocking
        else:
            brief += (lock for lock in blocking if held.get(lock.table) != lock.mode)
        held = seen.locks
    for table, statements in slow.items():
        yield _risk(rehearsal, table, statements)
    if brief:
        tables = listed(list(dict.fromkeys(lock.table for lock in brief)), 5)
        sentence = f"It locks {tables} for a moment."
        if not any("lock_timeout" in statement.names for statement in watched):
            sentence += " Without a lock_timeout, that waits behind any long query, and so does everyone else."
        # An index is the one thing that can go without such a lock.
        drops = (each for each, seen in watched.items() if each.at("drop index") and seen.locks)
        if drop := next(drops, None):
            sentence += f" {rehearsal.stage.safer_way(drop.sql)}"
        yield Effect(Verdict.INTENDED, "locks", "", "", sentence, locks=tuple(brief))


def _writes_most_rows(rehearsal: Rehearsal, statement: Statement, seen: Watched, name: str) -> bool:
    table = rehearsal.schema.table(name)
    if table is None or not statement.at("update") or not isinstance(seen.outcome, int):
        return False
    return not statement.has("where") or seen.outcome > max(rehearsal.contents.count(table) // 2, _FEW_ROWS)


def _row_locks(statement: Statement, lock: Lock) -> Effect:
    sentence = f"It updates most rows of {lock.table} at once, and other writes to those rows wait until it commits."
    advice = "If the table is large, update it in batches that each commit."
    return Effect(Verdict.RISK, "row-locks", lock.table, lock.table, sentence, "", statement, advice, locks=(lock,))


def _risk(rehearsal: Rehearsal, table: str, statements: Mapping[Statement, list[Lock]]) -> Effect:
    locks = [lock for own in statements.values() for lock in own]
    does = "rewrites" if any(lock.rewrites for lock in locks) else "reads all of"
    strongest = {lock.table: lock.blocks for lock in sorted(locks, key=lambda lock: len(lock.blocks))}
    blocked = defaultdict(list)
    for name, blocks in strongest.items():
        blocked[blocks].append(name)
    waits = ", and ".join(f"{blocks} of {listed(names, 4)}" for blocks, names in blocked.items())
    sentence = f"It {does} {table} under a lock that blocks {waits}."
    rows = next((lock.rows for lock in locks if lock.rows is not None), None)
    if rows is None:
        sentence += " That takes as long as the table is large."
    else:
        seconds = sum(own[0].seconds for own in statements.values())
        sentence += f" That takes about {seconds:.2g} s here for its {count(rows, 'row')}."
    advice = dict.fromkeys(rehearsal.stage.safer_way(statement.sql) for statement in statements)
    first = next(iter(statements))
    return Effect(Verdict.RISK, "lock", table, table, sentence, "", first, " ".join(advice).strip(), locks=tuple(locks))


def _parent(change: Change, name: str) -> str | None:
    table = change.before.table(name)
    return table.partition_of if table else None


def _covers(change: Change, name: str, tables: list[str]) -> bool:
    """Whether one of the tables is that one, or a partition of it."""
    return any(name in (table, _parent(change, table)) for table in tables)


def _size(rehearsal: Rehearsal, name: str) -> tuple[int, int] | None:
    """How many rows the real table has, and how many its copy."""
    table = rehearsal.schema.table(name)
    if table is None:
        return None
    copied = real = rehearsal.contents.count(table)
    if table.sliced and rehearsal.sandbox.slice:
        with rehearsal.sandbox.slice.original() as original:
            (reply,) = original.ask([Query(f"SELECT count(*) FROM {table.ref}")])
        if not isinstance(reply, Rows):
            return None
        real = int(reply.rows[0][0] or 0)
    return real, copied
