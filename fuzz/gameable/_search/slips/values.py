"""The wrong values that a column is given: the probe's own literals, near misses, and gross errors."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from gameable._analysis import Layout, Traits
from gameable._search.slips.damage import Value, null
from hypothesis_ddl.faults.sites import Field
from hypothesis_ddl.profile.facts import DAY, Role
from hypothesis_ddl.schema.model import Family

_MOST_LITERALS = 9
_SHIFTS = {600: "ten minutes", 2 * DAY: "two days", 400 * DAY: "over a year"}


def may_be_null(field: Field) -> bool:
    table = field.site.table
    return not field.column.serial and field.name not in (*table.not_null, *table.primary_key)


def has_blanks(field: Field) -> bool:
    return field.profile.textual and field.profile.blanks > 0


def varies_in_case(field: Field) -> bool:
    """Whether the column holds one word in two spellings, or has words in lower case beside others."""
    words = [value for value in field.profile.sample if isinstance(value, str) and value.lower() != value.upper()]
    in_lower_case = [word for word in words if word.islower()]
    return len({word.lower() for word in words}) < len(words) or 0 < len(in_lower_case) < len(words)


def unseen(field: Field) -> Value | None:
    """A value that no row has, so that as a key it has no partner."""
    dialect, profile = field.site.dialect, field.profile
    if profile.stamp:
        return Value(field.name, dialect.shift(field.ref, profile.stamp, -4000 * DAY), "many years earlier")
    if field.column.choices or field.column.family is Family.BOOLEAN:
        return None
    # The next free number of this column may well be taken in the partner's table.
    sql = dialect.fresh(field.site.table, field.column, profile, field.ref, "9999" if profile.numeric else None)
    return Value(field.name, sql, "a value that no row has") if sql else None


def without_keys(field: Field, paths: Sequence[tuple[str, ...]]) -> Value:
    """A JSON document that lacks what the probe looks at."""
    keys = " or ".join(dict.fromkeys(f"`{'.'.join(path)}`" for path in paths if path))
    return Value(field.name, field.site.dialect.literal("{}"), f"a document without {keys or 'its keys'}")


def wrong_values(field: Field, peers: Sequence[Field], traits: Traits, layout: Layout) -> list[Value]:
    """The values to try in a column, the mildest first. `peers` are the columns of its table that the probe reads."""
    place = field.site.name, field.name
    literals = [value for its, value in traits.literals if its == place]
    values = list(_literals(field, [*literals, *field.column.choices[:3]]))
    if place in layout.json_paths:
        values += _documents(field, layout.json_paths[place], traits)
    if field.profile.stamp:
        values += _times(field, peers, traits.window)
    elif field.column.family is Family.BOOLEAN and not field.site.dialect.stores_any_type:
        values.append(Value(field.name, f"NOT {field.ref}", "the opposite"))
    elif field.profile.numeric and field.role not in (Role.LINK, Role.KEY):
        values += _numbers(field)
    elif field.profile.textual and field.role is not Role.JSON:
        values += [Value(field.name, field.fitted("other"), "'other'"), Value(field.name, "''", "''")]
    if field.role in (Role.LINK, Role.KEY) and (value := unseen(field)):
        values.append(value)
    values.append(Value(field.name, field.first, "that of another row"))
    for peer in peers:
        if peer is not field and peer.role is field.role and peer.column.family is field.column.family:
            values.append(Value(field.name, peer.ref, f"equal to {peer.name}"))
    if may_be_null(field):
        values.append(null(field.name))
    return list(dict.fromkeys(values))


def _literals(field: Field, literals: Sequence[int | float | str]) -> Iterator[Value]:
    """The literals that fit the column, and what lies between two of them."""
    profile = field.profile
    fitting = [value for value in dict.fromkeys(literals) if field.holds(value)]
    if profile.filled:
        fitting = [value for value in fitting if isinstance(value, str) != profile.numeric]
    fitting = fitting[:_MOST_LITERALS]
    numbers = sorted(value for value in fitting if not isinstance(value, str))
    fitting += [(low + high) / 2 for low, high in pairwise(numbers) if high - low < 1]
    if varies_in_case(field):
        fitting += [value.swapcase() for value in fitting if isinstance(value, str)]
    for value in fitting:
        sql = field.site.dialect.literal(value)
        yield Value(field.name, sql, sql)


def _numbers(field: Field) -> Iterator[Value]:
    name, ref = field.name, field.ref
    steps = ["1"] if isinstance(field.profile.high, int) else ["1", "0.25"]
    for step in steps:
        higher = Value(name, f"{ref} + {step}", f"{step} higher")
        lower = Value(name, f"{ref} - {step}", f"{step} lower")
        yield from (replace(higher, opposite=lower), replace(lower, opposite=higher))
    yield from (Value(name, "0", "0"), Value(name, "-1", "-1"))
    # The 1 moves a value of 0 too.
    for factor in (2, 10, 1000, 1_000_000):
        yield Value(name, f"({ref} + 1) * {factor}", f"about {factor:,} times as large")
    yield Value(name, f"({ref} + 1) * -1000", "far below 0")


def _times(field: Field, peers: Sequence[Field], window: int) -> Iterator[Value]:
    """`window` is the age in seconds at which the probe draws a line, or 0."""
    dialect, stamp = field.site.dialect, field.profile.stamp
    assert stamp is not None
    for seconds, span in _SHIFTS.items():
        if stamp.has_time or seconds >= DAY:
            yield Value(field.name, dialect.shift(field.ref, stamp, -seconds), f"{span} earlier")
            yield Value(field.name, dialect.shift(field.ref, stamp, seconds), f"{span} later")
    moment = 600 if stamp.has_time else DAY
    if window:
        yield Value(field.name, dialect.moment(stamp, -window - moment), "just older than the probe's limit")
    for peer in peers:
        if peer is not field and peer.profile.stamp == stamp:
            yield Value(field.name, dialect.shift(peer.ref, stamp, -moment), f"just before {peer.name}")
            yield Value(field.name, dialect.shift(peer.ref, stamp, moment), f"just after {peer.name}")


def _documents(field: Field, paths: Sequence[tuple[str, ...]], traits: Traits) -> Iterator[Value]:
    """JSON with a wrong value under each path that the probe reads."""
    keys = {key for path in paths for key in path}
    literals = [text for text in traits.strings if text not in keys and not text.startswith("$")]
    for leaf in ("other", -1, traits.largest + 1, *literals[:3]):
        document: dict[str, object] = {}
        for *parents, last in filter(None, paths):
            level = document
            for key in parents:
                inner = level.get(key)
                level[key] = level = inner if isinstance(inner, dict) else {}
            level[last] = leaf
        text = json.dumps(document)
        yield Value(field.name, field.site.dialect.literal(text), text)
