"""Compares a table's rows before a migration with those after it."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

from gameable._engines.base import Cell, Database, Query, Refusal, Rejected, Row, Rows, Trouble
from gameable._rehearse.intent import Intent, bare_name
from gameable._rehearse.structure import Consequence, TablePair, effect
from hypothesis_ddl.schema.model import Family, Schema, Storage, Table


@dataclass(frozen=True)
class Sample:
    """A table's number of rows, and the last of them in the order of its key."""

    count: int
    rows: Sequence[Row]


def sample(database: Database, table: Table, limit: int) -> Sample:
    key = [column.ref for name in table.primary_key if (column := table.column(name))]
    order = f" ORDER BY {', '.join(f'{ref} DESC' for ref in key)}" if key else ""
    select = f"SELECT {', '.join(column.ref for column in table.columns)} FROM {table.ref}{order} LIMIT {limit}"
    wanted = limit and table.columns and table.storage is Storage.ORDINARY
    replies = database.ask([Query(f"SELECT count(*) FROM {table.ref}"), *([Query(select)] if wanted else [])])
    for reply in replies:
        if isinstance(reply, Refusal | Trouble):
            raise Rejected(Trouble(f"could not read {table.name}: {reply.reason}"))
    count, *rows = (reply.rows for reply in replies if isinstance(reply, Rows))
    return Sample(int(count[0][0] or 0), rows[0] if rows else ())


def row_effects(pair: TablePair, old: Sample, new: Sample, schema: Schema, intent: Intent) -> Iterator[Consequence]:
    """The rows that are gone and the columns whose values have changed. Rows are matched by key where possible."""
    table, names = pair.old.name, [column.name for column in pair.old.columns]
    places = {name: (names.index(name), pair.new.columns.index(column)) for name, column in pair.columns.items()}
    key = pair.old.primary_key
    is_keyed = bool(key) and all(name in places and not _is_written(schema, intent, table, name) for name in key)
    whole = len(old.rows) == old.count and len(new.rows) == new.count
    gone = old.count - new.count
    changed: Mapping[str, int] = {}
    if is_keyed:
        after = {tuple(_key(row[places[name][1]]) for name in key): row for row in new.rows}
        rows = [(row, after.get(tuple(_key(row[places[name][0]]) for name in key))) for row in old.rows]
        kept = [(row, twin) for row, twin in rows if twin is not None]
        # A row whose key holds NULL cannot be found again.
        if whole and len(after) == new.count:
            gone = max(gone, len(rows) - len(kept))
        changed = {name: sum(not _same(row[at], twin[to]) for row, twin in kept) for name, (at, to) in places.items()}
    elif whole and gone <= 0:
        changed = {
            name: _missing([row[at] for row in old.rows], [row[to] for row in new.rows])
            for name, (at, to) in places.items()
        }
    if gone > 0:
        asked = _is_deleted(schema, intent, table, set())
        fate = "gone" if new.count < old.count else "gone, or under another key"
        yield effect(
            asked,
            "rows",
            table,
            table,
            f"{gone:,} of the {old.count:,} rows of {table} {'is' if gone == 1 else 'are'} {fate}.",
        )
    for name, count in changed.items():
        column = pair.old.columns[places[name][0]]
        if count and not column.generated:
            others = [
                other
                for other in places
                if is_keyed and other != name and _was_moved(kept, places[other][0], places[name][1])
            ]
            how = (
                f"now holds the values of {others[0]}"
                if others
                else f"has another value in {count:,} of {old.count:,} rows"
            )
            is_stamp = column.family is Family.TIMESTAMP and _fires_trigger_on(schema, intent, table)
            asked = is_stamp or _is_written(schema, intent, table, name)
            yield effect(asked, "values", table, f"{table}.{name}", f"{table}.{name} {how}.")


def _was_moved(rows: Sequence[tuple[Row, Row]], old: int, new: int) -> bool:
    """Whether the new column at one position holds exactly the values of the old column at another."""
    return all(row[old] == twin[new] for row, twin in rows) and any(row[old] is not None for row, _ in rows)


def _missing(old: Sequence[Cell], new: Sequence[Cell]) -> int:
    """How many values of a column are no longer in it."""
    return (Counter(_key(cell) for cell in old if cell is not None) - Counter(map(_key, new))).total()


def _key(cell: Cell) -> object:
    """A form of the value that is the same in any type, such as for 7, 7.0 and '7'."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.hex()
    if cell is None:
        return None
    return str(cell).replace("-", "") if _is_uuid(cell) else str(cell)


def _is_uuid(cell: Cell) -> bool:
    return isinstance(cell, str) and len(cell) == 36 and cell.count("-") == 4


def _same(old: Cell, new: Cell) -> bool:
    """Whether a value has kept its meaning. One that was NULL had none to lose."""
    if old is None or old == new:
        return True
    if new is None:
        return False
    if isinstance(old, int | float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-15) and not isinstance(old, int)
    if isinstance(old, bytes) != isinstance(new, bytes):
        return old == str(new).encode() or new == str(old).encode()
    # '007' is not 7, but 7 is '7.00', and '1.50' is 1.5.
    is_number = not isinstance(old, str) or (not isinstance(new, str) and not (old[:1] in "0+ " and old[1:2].isdigit()))
    readers: list[Callable[[str], object]] = [_moment, UUID, json.loads, *([Decimal] if is_number else [])]
    for read in readers:
        with suppress(ValueError, ArithmeticError, RecursionError):
            if read(str(old)) == read(str(new)):
                return True
    return _key(old) == _key(new)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _is_written(schema: Schema, intent: Intent, table: str, column: str) -> bool:
    """Whether the migration means to write a column: by an UPDATE, a trigger that it fires, or a key's action."""
    if intent.asks("update", table, column) or intent.asks("compute", table, column):
        return True
    fired = (trigger for trigger in schema.triggers if _fires_trigger_on(schema, intent, trigger.table))
    if any(
        bare_name(write.table) == bare_name(table) and write.verb != "INSERT" for each in fired for write in each.writes
    ):
        return True
    own = schema.table(table)
    keys = (key for key in own.foreign_keys if column in key.columns and key.actions) if own else ()
    return any(_is_deleted(schema, intent, key.parent, set()) or intent.named("update", key.parent) for key in keys)


def _fires_trigger_on(schema: Schema, intent: Intent, table: str) -> bool:
    return bool(schema.triggers_on(table)) and (bool(intent.named("update", table)) or intent.asks("delete", table))


def _is_deleted(schema: Schema, intent: Intent, table: str, seen: set[str]) -> bool:
    """Whether the migration means to delete rows: by a DELETE, a trigger that it fires, or with their parents.

    The DROP of a rebuild is none of these.
    """
    own = schema.table(table)
    if own is None or table in seen:
        return False
    fired = (trigger for trigger in schema.triggers if _fires_trigger_on(schema, intent, trigger.table))
    parts = (each.name for each in schema.tables if each.partition_of == table)
    parents = [*(key.parent for key in own.foreign_keys if "ON DELETE CASCADE" in key.actions), own.partition_of or ""]
    return (
        intent.asks("delete", table)
        or any(intent.asks("drop table", part) or intent.asks("delete", part) for part in parts)
        or any(
            write.verb == "DELETE" and bare_name(write.table) == bare_name(table)
            for each in fired
            for write in each.writes
        )
        or any(_is_deleted(schema, intent, parent, seen | {table}) for parent in parents)
    )
