"""Learn the usual values of each column.

A band is fitted on the older batches, tried on the later, then fitted on all.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import ceil, exp, sqrt
from statistics import fmean, median, pstdev
from typing import Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.batches import newest_batch
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import (
    ALL_ROWS,
    faults_of,
)
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning.clocks import FEWEST_PERIODS, TableClock, clock_of
from hypothesis_ddl.learning.columns import never_null
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import (
    ENOUGH_ROWS,
    held_on,
    held_on_batches,
    is_keyed,
    is_required,
    sounds_optional,
)
from hypothesis_ddl.profile import words
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.words import is_a, is_state, says
from hypothesis_ddl.rules import Plot, UsualValues
from hypothesis_ddl.rules.base import LOAD, WHOLE
from hypothesis_ddl.rules.batches import FEWEST_BATCHES, FEWEST_ROWS
from hypothesis_ddl.rules.usual import SHARES, SIZES

_NEARLY_ALL = 0.95
_OFTEN = 0.75
"""A share that has ever passed this gets no limit, as it may rightly reach all of a batch."""
_VOLATILE_SHARES = ("repeats", "unknown", "odd", "whole", "rounded")
"""One busy customer or one new product moves these shares, so their limit is at least a half."""
_FACTORS = (3, 5, 8, 30)
_EXACT_FLOATS = 2**53
_LONG_TEXT = 16
_OPERATORS = {
    "nulls": "null-values",
    "blanks": "blank-values",
    "zeros": "zero-values",
    "repeats": "constant-values",
    "negatives": "flipped-sign",
    "positives": "flipped-sign",
    "scale": "wrong-scale",
    "whole": "truncated-values",
    "rounded": "floated-ids",
    "unknown": "unknown-values",
    "odd": "recased-values",
    "length": "truncated-values",
}
"""For each limit, the operator whose fault it is there to catch."""
Batch = dict[str, Any]


def learn(data: Data, site: Site) -> Iterator[Learned]:
    clock = clock_of(data, site.name)
    for field in site.all_fields:
        if field.profile.filled and not field.column.serial and field.role is not Role.VECTOR:
            if clock and clock.every is not None and field.name != clock.name:
                yield from _in_batches(data, field, clock)
            yield from _in_all_rows(data, field, cure_only=bool(clock and clock.every is not None))


def _measures(field: Field, *, batched: bool) -> list[str]:
    """The limits of `usual-values` that suit this column, that of the commonest fault first."""
    names = [] if is_required(field) else ["nulls"]
    if field.profile.numeric and field.role in (Role.KEY, Role.NUMBER) and field.size > _EXACT_FLOATS:
        names.append("rounded")
    elif field.role is Role.NUMBER and not is_keyed(field):
        names += ["scale", "repeats", "zeros", "negatives" if (field.profile.high or 0) > 0 else "positives", "whole"]
    elif field.role is Role.FLAG and not is_keyed(field):
        names.append("repeats")
    elif field.role in (Role.CHOICE, Role.TEXT) and not is_a(field.name, words.ANYTHING):
        texts = [len(str(value)) for value in field.profile.sample]
        names += [] if is_keyed(field) else ["repeats", "blanks"]
        names += ["unknown", "odd"] * (batched and field.profile.textual and not field.column.choices)
        names += ["length"] * (bool(texts) and median(texts) >= _LONG_TEXT and not is_keyed(field))
    return names


def _measure(data: Data, rule: UsualValues, names: Sequence[str]) -> list[Batch]:
    """The figures for these limits in each batch that the rule would judge, the oldest first."""
    asked: dict[str, Any] = dict.fromkeys(names, 2)
    columns = ("total", "filled", *names)
    query = f"{replace(rule, **asked).measures(data.dialect)} SELECT {', '.join(columns)} FROM _measured ORDER BY batch"
    return [dict(zip(columns, row, strict=True)) for row in data.ask(query)] if names else []


def _shares(batches: Sequence[Batch], name: str, fewest: int) -> list[float]:
    base = "total" if name == "nulls" else "filled"
    return [batch[name] / batch[base] for batch in batches if batch[base] >= fewest]


def _share_band(shares: Sequence[float], rows: float, tolerance: int, name: str) -> float | None:
    """The limit for a share: that of the worst batch, plus the tolerance, plus the spread of the batches."""
    worst, usual = max(shares), fmean(shares)
    spread = 4 * max(pstdev(shares), sqrt(usual * (1 - usual) / rows))
    if worst > _OFTEN or usual + spread > _NEARLY_ALL:
        return None
    band = max(worst + tolerance / WHOLE + max(worst - usual, spread), 0.5 if name in _VOLATILE_SHARES else 0)
    # A value that is often common comes in runs, as the weather does. Lost decimals are lost in every row.
    if name in ("whole", "rounded") or (name == "repeats" and worst > 0.25):
        return _NEARLY_ALL
    return min(ceil(round(band * 20, 6)) / 20, _NEARLY_ALL)


def _replayed_share(shares: Sequence[float], rows: float, tolerance: int, name: str) -> int | None:
    """The limit for a share, in basis points. Where the older half's limit would have alarmed, it is nearly all."""
    early, band = (_share_band(each, rows, tolerance, name) for each in (shares[: len(shares) // 2], shares))
    if early is None or band is None:
        return None
    return round((band if max(shares) <= early else _NEARLY_ALL) * WHOLE)


def _replayed_factor(ratios: Sequence[float]) -> int | None:
    """A round factor of at least the square of the largest swing. None where the older half's would have alarmed."""
    early, whole = (max(max(each), 1 / min(each)) for each in (ratios[: len(ratios) // 2], ratios))
    early_factor, factor = (next((f for f in _FACTORS if swing**2 <= f), None) for swing in (early, whole))
    return factor if whole <= (early_factor or 0) else None


def _in_batches(data: Data, field: Field, clock: TableClock) -> Iterator[Learned]:
    assert clock.every is not None
    site = field.site
    rule = UsualValues(table=site.name, column=field.name, **clock.batch_keys)
    names = [name for name in _measures(field, batched=True) if not (name == "nulls" and never_null(field))]
    # The rows of a load have had time to move on when we see them, and will not have when the rule does.
    moves = says(field.name, words.LATER) or is_state(field.name)
    if moves and clock.every == LOAD and any(says(each.name, words.UPDATED) for each in site.fields(Role.TIME)):
        return
    batches = _measure(data, replace(rule, history=clock.replayed), names)
    limits: dict[str, Any] = {}
    plots = []
    for name in names if batches else ():
        if name in SHARES:
            # Every value is new to the first batches.
            shares = _shares(batches[FEWEST_BATCHES:] if name in ("unknown", "odd") else batches, name, FEWEST_ROWS)
            if len(shares) * 4 >= max(len(batches), FEWEST_PERIODS) * 3:
                rows = median(batch["total" if name == "nulls" else "filled"] for batch in batches)
                if (limit := _replayed_share(shares, max(rows, 1), data.tolerance, name)) is not None:
                    limits[name] = round(_NEARLY_ALL * WHOLE) if moves else limit
                    values = tuple(round(100 * share, 1) for share in shares)
                    plots.append(Plot(f"% of rows in which it {SHARES[name]}", values, 0, limits[name] / 100))
        elif (ratios := _ratios(batches, name, clock.history)) and (factor := _replayed_factor(ratios)):
            limits[name], values = factor, tuple(round(ratio, 2) for ratio in ratios)
            plots.append(Plot(f"its typical {SIZES[name]}, against the usual", values, 1 / factor, factor))
    if limits := _needed(limits, batches):
        faults = _faults(data, field, limits)
        evidence = held_on_batches(min(len(plot.values) for plot in plots), clock.every)
        yield Learned(replace(rule, **limits), Aspect.DOMAIN, (field.name,), evidence, faults, plot=plots[0])


def _ratios(batches: Sequence[Batch], name: str, history: int) -> list[float]:
    """Each batch's typical value, divided by that of those before it. Empty where too few values are not zero."""
    logs = [batch[name] for batch in batches if batch["filled"] >= FEWEST_ROWS]
    sparse = name == "scale" and max(_shares(batches, "zeros", FEWEST_ROWS), default=1) > 0.5
    if sparse or None in logs or len(logs) * 4 < max(len(batches), FEWEST_PERIODS) * 3:
        return []
    return [exp(log - fmean(logs[max(at - history, 0) : at])) for at, log in enumerate(logs) if at >= FEWEST_BATCHES]


def _needed(limits: dict[str, Any], batches: Sequence[Batch]) -> dict[str, Any]:
    """The limits without those that others cover: `repeats` covers `zeros` and `blanks`, `unknown` covers `odd`."""
    covered = {"zeros": "repeats", "blanks": "repeats", "odd": "unknown"}
    signed = any(batch.get("negatives") or batch.get("positives") for batch in batches)
    return {
        name: limit
        for name, limit in limits.items()
        if covered.get(name) not in limits or (name == "odd" and limit < limits["unknown"])
        if not (signed and name in ("negatives", "positives") and limit > WHOLE // 2)
    }


def _in_all_rows(data: Data, field: Field, *, cure_only: bool) -> Iterator[Learned]:
    """Learn wide limits for the whole table. In a small one, only that the column is not wiped in every row."""
    site, rule = field.site, UsualValues(table=field.site.name, column=field.name)
    names = _measures(field, batched=False)
    doubtful = sounds_optional(field) or says(field.name, words.PASSING) or is_a(site.name, words.TRANSIENT)
    if field.profile.filled < ENOUGH_ROWS:
        wiped = {"nulls": field.sparse, "zeros": field.profile.blanks or field.column.default == "0"}
        kept: dict[str, Any] = {name: WHOLE - 100 for name in wiped if name in names and not wiped[name]}
        if kept and not doubtful and site.rows > 1:
            yield Learned(replace(rule, **kept), Aspect.PRESENCE, (field.name,), held_on(site.rows), cure_only=True)
        return
    if site.rows > 2000 * ENOUGH_ROWS and cure_only:
        return
    limits: dict[str, Any] = {}
    for batch in _measure(data, rule, names):
        for name in names:
            if name in SHARES and (name != "nulls" or cure_only or not never_null(field)):
                band = _share_band(_shares([batch], name, 1), batch["filled"], data.tolerance, name)
                if band is not None:
                    limits[name] = round((_NEARLY_ALL if doubtful or name in _VOLATILE_SHARES else band) * WHOLE)
            elif name in SIZES and batch[name] is not None and not says(field.name, words.GROWING | words.ANYTHING):
                limits |= {name: 10 if name == "scale" else 3, "typical": _round(exp(batch[name]))}
        limits = _needed(limits, [batch])
    if limits:
        faults = () if cure_only else _faults(data, field, (name for name in limits if name != "typical"))
        small = site.rows < 10 * ENOUGH_ROWS
        yield Learned(
            replace(rule, **limits), Aspect.DOMAIN, (field.name,), held_on(site.rows), faults, cure_only or small, True
        )


def _round(number: float) -> float:
    """The number to one digit, so that a rule shows no value of any row."""
    rounded = float(f"{number:.1g}")
    return int(rounded) if rounded >= 1 else rounded


def _faults(data: Data, field: Field, names: Iterable[str]) -> tuple[Fault, ...]:
    """The faults that break these limits: in the newest batch, or without batches in all rows."""
    clock = clock_of(data, field.site.name)
    rows = newest_batch(clock.timeline(data)) if clock and clock.every is not None else ALL_ROWS
    found: list[Fault] = []
    for name in names:
        # Only the shortest cut is sure to pass a limit on the length.
        found += faults_of(_OPERATORS[name], field, rows, variant=-1 if name == "length" else 0)
    return tuple(found)
