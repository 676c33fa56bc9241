"""Learn the usual values of each column.

Each limit goes on the smallest batch that backs it: the table's own, or else a number of its newest rows. A table
without batches is one as a whole.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from math import ceil, exp, sqrt
from statistics import fmean, median, pstdev
from typing import TYPE_CHECKING, Any

from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.dialects.expressions import NUMBER
from hypothesis_ddl.faults.batches import counted_batches, newest_batch
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.incidents import ALL_ROWS, faults_of
from hypothesis_ddl.faults.operators.figures import figures
from hypothesis_ddl.faults.sites import Field, Site
from hypothesis_ddl.learning import replay
from hypothesis_ddl.learning.calendars import counts_periods, follows_clock
from hypothesis_ddl.learning.clocks import COMPARED, FEWEST_PERIODS, TableClock, clock_of
from hypothesis_ddl.learning.columns import is_clock, is_filled_later, never_negative, never_null
from hypothesis_ddl.learning.counts import can_be_named, is_studied
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.learning.evidence import ENOUGH_ROWS, held_on, is_keyed, is_required
from hypothesis_ddl.learning.replay import Fit
from hypothesis_ddl.profile.facts import Role
from hypothesis_ddl.profile.profiling import MOST_CHOICES
from hypothesis_ddl.rules import Plot, UsualValues
from hypothesis_ddl.rules.base import WHOLE
from hypothesis_ddl.rules.batches import FEWEST_BATCHES, FEWEST_ROWS
from hypothesis_ddl.rules.usual import SHARES, SIZES, form_of

if TYPE_CHECKING:
    from hypothesis_ddl.faults.extents import FixedExtent

Figures = dict[str, Any]
"""What a rule measures in one batch: its `batch`, `total` and `filled`, and a figure for each limit."""

UNLIKELY = 1e-3
"""A limit on small batches is kept only if chance would break it in at most this share of them."""
_NEARLY_ALL = 0.95
_GRADUAL = ("nulls", "blanks", "negatives", "positives")
"""These shares are alarming in part of a batch too. One busy customer or one new product moves the others."""
_UNHEARD_OF = ("zeros", "unknown", "odd")
_WRONG_UNIT = 30
"""The widest factor that still catches minutes given in seconds, or euros in cents."""
_THOUSANDS = 300
"""The same for a column that swings too widely for that: it catches a unit a thousand times smaller."""
_ROWS_IN_A_BATCH = 20
_FEWEST_VALUES = 8
_FEW_VALUES = 30
_CHEAP_TO_SCAN = 200_000
_EXACT_FLOATS = 2**53
_LONG_TEXT = 16
_DOCUMENT = 500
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
"""For each limit, the operator that breaks it."""


def learn(data: Data, site: Site) -> Iterator[Learned]:
    clock = clock_of(data, site.name)
    for field in _fields(site):
        yield from _of_column(data, field, clock if clock and clock.every is not None else None)


def learn_cures(data: Data, site: Site) -> Iterator[Learned]:
    """Every limit on each whole column. They cost a scan each and have no fault, so only a cure asks for them."""
    for field in _fields(site):
        if site.rows <= _CHEAP_TO_SCAN and (learned := _in_all_rows(data, field, _suitable(field))):
            yield replace(learned, faults=(), cure_only=True)


def _fields(site: Site) -> list[Field]:
    filled = [field for field in site.all_fields if field.profile.filled]
    return [field for field in filled if not field.column.serial and field.role is not Role.VECTOR]


def _of_column(data: Data, field: Field, clock: TableClock | None) -> Iterator[Learned]:
    site, names = field.site, _suitable(field)
    bare = UsualValues(table=site.name, column=field.name)
    left = [name for name in names if not _has_row_rule(data, field, name)]
    if clock:
        if "unknown" in left and follows_clock(data, field, clock):
            left.remove("unknown")
        if "scale" in left and counts_periods(data, field, clock):
            left.remove("scale")
        batchings = [] if is_clock(field) else _batchings(data, bare, clock)
        for rule, rows in batchings:
            if learned := _in_batches(data, field, clock, rule, left, rows):
                yield learned
                left = _uncovered(field, left, learned)
    elif is_studied(site) and (learned := _in_all_rows(data, field, left)):
        yield learned


def _batchings(data: Data, bare: UsualValues, clock: TableClock) -> Iterator[tuple[UsualValues, FixedExtent]]:
    """The rule with each kind of batch that the table has, and the rows that make the newest such batch."""
    site = clock.field.site
    yield (
        replace(bare, **clock.batch_keys, fewest=clock.fewest, history=clock.periods(_compared(clock))),
        newest_batch(clock.timeline(data)),
    )
    rows = min(_ROWS_IN_A_BATCH, site.rows // FEWEST_PERIODS)
    if clock.small and clock.days and rows >= FEWEST_ROWS:
        counted = replace(bare, clock=clock.name, unit=clock.unit, rows=rows, history=COMPARED)
        yield counted, counted_batches(site, 2 * rows)


def _compared(clock: TableClock) -> int:
    # One batch more than the fewest, since one may be missing.
    if clock.large:
        return FEWEST_BATCHES + 1
    # Small batches may be published a week at a time, and a bad week must not be most of those compared.
    return 2 * COMPARED if clock.small else COMPARED


def _uncovered(field: Field, names: Sequence[str], learned: Learned) -> list[str]:
    """The limits that are still worth a rule of their own beside this one."""
    assert isinstance(learned.rule, UsualValues)
    # In a table of many figures, the rules about all of them together see one that is rounded or stuck.
    few = field.role is Role.NUMBER and len(figures(field.site)) <= 2
    worthy = ("nulls", "zeros", "scale", *(("whole", "repeats") if few else ()))
    return [name for name in names if name not in learned.rule.limits and name in worthy]


def _has_row_rule(data: Data, field: Field, name: str) -> bool:
    """Whether a rule about single rows, which is stricter, says this already."""
    if name == "nulls":
        return never_null(data, field) or (is_clock(field) and field.site.rows >= ENOUGH_ROWS)
    return name == "negatives" and never_negative(field)


def _suitable(field: Field) -> list[str]:
    """The limits that suit this column, that of the commonest fault first."""
    names = [] if is_required(field) else ["nulls"]
    profile, unkeyed = field.profile, not is_keyed(field)
    if profile.numeric and field.role in (Role.KEY, Role.NUMBER) and field.size > _EXACT_FLOATS:
        return [*names, "rounded"]
    if field.role is Role.NUMBER and unkeyed:
        negative = sum(isinstance(value, int | float) and value < 0 for value in profile.sample)
        sign = "positives" if negative * 2 > len(profile.sample) else "negatives"
        return [*names, "scale", "repeats", "zeros", sign, "whole"]
    if field.role in (Role.FLAG, Role.TIME) and unkeyed:
        return [*names, "repeats"]
    if field.role not in (Role.CHOICE, Role.TEXT, Role.KEY, Role.LINK) or not profile.textual:
        return names + ["repeats"] * (field.role is Role.CHOICE and unkeyed)
    texts = [str(value) for value in profile.sample if value != ""]
    if texts and median(map(len, texts)) >= _DOCUMENT:
        return [*names, "blanks", "length"]
    if unkeyed:
        names += ["repeats", "blanks"]
    if field.role is Role.TEXT and texts and all(map(_spells_a_measure, texts)):
        return [*names, "scale", "negatives"]
    if not field.column.choices:
        names += ["unknown", "odd"]
    if unkeyed and texts and median(map(len, texts)) >= _LONG_TEXT:
        names.append("length")
    return names


def _spells_a_measure(text: str) -> bool:
    """Whether it is a number as a CSV import leaves one. A leading zero marks a code."""
    return re.match(NUMBER, text) is not None and not re.match("0[0-9]", text)


def _with_lists(data: Data, field: Field, rule: UsualValues, names: Sequence[str]) -> UsualValues:
    """The rule with the values and the forms that are usual now, so that others never become so."""
    values = Counter(value for value in data.sample(field.site.name).get(field.name, ()) if value is not None)
    few = len(values) <= MOST_CHOICES and len(values) * FEWEST_ROWS <= values.total()
    if "unknown" in names and few and all(map(can_be_named, values)) and (rule.clock or len(values) > 1):
        rule = replace(rule, known=tuple(sorted(map(str, values))))
    if "odd" in names:
        seen = replace(rule, odd=0, forms=("-",), history=rule.history * (4 if rule.fewest < FEWEST_ROWS else 1))
        counted = f"SELECT {form_of(data.dialect, 'value')}, sum(n) FROM _seen WHERE value IS NOT NULL GROUP BY 1"
        forms = Counter({form: int(rows) for form, rows in data.ask(f"{seen.measures(data.dialect)} {counted}")})
        rule = replace(rule, forms=tuple(sorted(form for form, rows in forms.items() if rows * 20 >= forms.total())))
    return rule


def _measure(data: Data, rule: UsualValues, names: Sequence[str]) -> list[Figures]:
    """The figures for these limits in each batch, the oldest first."""
    asked: dict[str, Any] = dict.fromkeys(names, 2)
    columns = ("batch", "total", "filled", *names, *(["numbers"] if "scale" in names else []))
    query = f"{replace(rule, **asked).measures(data.dialect)} SELECT {', '.join(columns)} FROM _measured ORDER BY batch"
    return [dict(zip(columns, row, strict=True)) for row in data.ask(query)] if names else []


def _base(name: str) -> str:
    return "total" if name == "nulls" else "filled"


def _in_batches(
    data: Data, field: Field, clock: TableClock, rule: UsualValues, names: Sequence[str], newest: FixedExtent
) -> Learned | None:
    rule = _with_lists(data, field, rule, names)
    if clock.large and not rule.known:
        names = [name for name in names if name != "unknown"]
    replayed = FEWEST_PERIODS * 4 if rule.rows else clock.replayed
    batches = _measure(data, replace(rule, history=replayed), names)
    # A column that was added later is judged from then on.
    batches = list(dropwhile(lambda batch: not batch["filled"], batches))
    limits: dict[str, Any] = {}
    plots, bad, alarms = [], dict[object, None](), 0.0
    for name in names:
        judged = [batch for batch in batches if batch[_base(name)] >= rule.fewest]
        if len(judged) * 4 < max(len(batches), FEWEST_PERIODS) * 3:
            continue
        if name in SIZES:
            found = _fit_size(field, clock, judged, name, limits)
        else:
            found = _fit_share(data, field, rule, judged, name, limits)
        # The rows of an old batch have no day by which to name it.
        if found is None or (rule.rows and found[0].incidents):
            for key in (name, *(("lowest", "highest") if name in SIZES else ())):
                limits.pop(key, None)
            continue
        fit, plot = found
        plots.append(plot)
        alarms += fit.alarms
        bad |= dict.fromkeys(judged[at - len(plot.values)]["batch"] for at in fit.incidents)
    if not plots:
        return None
    rule = _tidied(replace(rule, **limits))
    # Shares are the same in a batch that is not quite complete.
    if rule.delay < rule.every:
        rule = replace(rule, delay=0)
    held = max(len(plot.values) for plot in plots)
    evidence = f"held on {held} of {held} batches" if rule.rows else replay.evidence(clock, held, list(bad))
    faults = _faults(field, rule.limits, newest)
    if rule.scale == _THOUSANDS:
        faults += faults_of("high-values", field, newest)
    return Learned(
        rule, Aspect.DOMAIN, (field.name,), evidence, faults, plot=plots[0], alarms=replay.per_day(clock, alarms)
    )


def _fit_share(
    data: Data, field: Field, rule: UsualValues, batches: Sequence[Figures], name: str, limits: dict[str, Any]
) -> tuple[Fit, Plot] | None:
    """Fit the limit for a share, and put it into `limits`."""
    if name == "unknown" and not rule.known:
        # Every value is new to the first batches.
        batches = batches[COMPARED:]
    base = _base(name)
    shares = [batch[name] / batch[base] for batch in batches]
    # Old rows have had time to be filled in, and the newest will not have when the rule sees them.
    if shares[-1] > max(shares[:-1]) + 0.1 or (name == "nulls" and is_filled_later(data, field)):
        return None
    rows = median(batch[base] for batch in batches)
    fit = replay.fitted(shares, partial(_share_limit, name=name, rows=rows, tolerance=data.tolerance / WHOLE))
    if fit is None:
        return None
    sound = [share for at, share in enumerate(shares) if at not in fit.incidents]
    if fit.incidents and name != "nulls" and max(sound) > 0.25:
        return None
    if rule.fewest < FEWEST_ROWS and _chance(field, name, fmean(sound), rows * len(sound)) ** rule.fewest > UNLIKELY:
        return None
    # Where the older half's limit would have alarmed in the newer, the share drifts.
    early = _share_limit(sound[: len(sound) // 2], name, rows, data.tolerance / WHOLE)
    limit = fit.limit if early is not None and max(sound) <= early else _NEARLY_ALL
    # A count may dwindle to zero, and a value that came late in the history is a sign that more will.
    if (name == "zeros" and _comes_near_zero(field)) or (name == "unknown" and not _is_closed(data, field)):
        limit = max(limit, _NEARLY_ALL if name == "zeros" else 0.5)
    limits[name] = round(limit * WHOLE)
    percents = tuple(round(100 * share, 1) for share in shares)
    return fit, Plot(f"% of rows in which it {SHARES[name]}", percents, 0, 100 * limit)


def _chance(field: Field, name: str, share: float, rows: float) -> float:
    """The chance that one row counts towards a share. A whole number can come by chance, even if none has so far."""
    return share + 1 / rows if name == "whole" or (name == "zeros" and _comes_near_zero(field)) else share


def _comes_near_zero(field: Field) -> bool:
    low, high = field.profile.low or 0, field.profile.high or 0
    if low == 1 and isinstance(low, int):
        return True
    return low * 100 <= high if low > 0 else high * 100 >= low


def _is_closed(data: Data, field: Field) -> bool:
    """Whether the older half of its newest rows already has every value."""
    values = data.sample(field.site.name).get(field.name, ())
    return set(values) == set(values[: len(values) // 2])


def _share_limit(shares: Sequence[float], name: str, rows: float, tolerance: float) -> float | None:
    """The limit for a share: that of the worst batch, plus the tolerance, plus the spread of the batches."""
    worst, usual = max(shares), fmean(shares)
    spread = 4 * max(pstdev(shares), sqrt(usual * (1 - usual) / rows))
    # A value that is often common comes in runs, as the weather does, and may then fill a batch.
    often = 0.75 if name == "nulls" else 0.35 if name in ("negatives", "positives") else 0.6
    if worst > often or (usual + spread > _NEARLY_ALL and name != "nulls"):
        return None
    if rows < FEWEST_ROWS:
        return 0.6 if worst == 0 else _NEARLY_ALL
    # What has never been seen in many rows is news in part of a batch too.
    unseen = name in _UNHEARD_OF and worst == 0 and rows * len(shares) >= 10 * ENOUGH_ROWS
    if not unseen and (name in ("whole", "rounded", "zeros") or (name not in _GRADUAL and worst > 0.1)):
        return _NEARLY_ALL
    if unseen and name == "zeros":
        return tolerance / 2
    limit = max(worst + tolerance + max(worst - usual, spread), 0 if name in _GRADUAL or unseen else 0.5)
    return min(ceil(round(limit * 20, 6)) / 20, _NEARLY_ALL)


def _fit_size(
    field: Field, clock: TableClock, batches: Sequence[Figures], name: str, limits: dict[str, Any]
) -> tuple[Fit, Plot] | None:
    """Fit the factor for a typical size and its fixed bounds, and put them into `limits`."""
    if not all(_has_size(batch, name) for batch in batches[-FEWEST_PERIODS:]):
        return None
    typical = [exp(batch[name]) if _has_size(batch, name) else 1e-100 for batch in batches]
    ratios = list(replay.against_usual(typical, lambda at: range(max(at - _compared(clock), 0), at)).values())
    # A number that has both signs may come close to zero, where its ratios are large.
    signed = name == "scale" and (field.profile.low or 0) < 0 < (field.profile.high or 0)

    # A few days do not show what a new source, or the weekend, does to a batch.
    brief = 0 < len(clock.days) < FEWEST_PERIODS

    def limit_for(swings: Sequence[float], least: float = 3 if clock.small else 1.75) -> float | None:
        swing = min(max(swings), 1e6)
        return replay.factor_for(swing, max(swing**3, least, 20 * signed, _WRONG_UNIT * brief), 3, (_WRONG_UNIT,))

    swings = [max(ratio, 1 / ratio) for ratio in ratios]
    fit = replay.fitted(swings, limit_for)
    # What began from nothing grows fast at first, and that is no incident.
    if (fit is None or 0 in fit.incidents) and len(swings) >= 3 * FEWEST_PERIODS:
        half = len(swings) // 2
        if later := replay.fitted(swings[half:], partial(limit_for, least=20)):
            fit, ratios, typical = later, ratios[half:], typical[half:]
    if fit is None and name == "scale" and not clock.small and max(swings) * 3 <= _THOUSANDS:
        fit = Fit(_THOUSANDS)
    if fit is None:
        return None
    sound = [value for at, value in enumerate(typical[FEWEST_BATCHES:]) if at not in fit.incidents]
    low, high = min(sound), max(sound)
    # The bounds keep a lasting fault red. They leave room for years of what the history shows.
    steady = high <= 1.5 * low and len(sound) >= FEWEST_PERIODS
    room = 4 if name == "length" else 8 if steady else 50
    lowest, highest = low / room, high * room
    if fit.limit == _THOUSANDS:
        lowest, highest = low / _THOUSANDS, high * _THOUSANDS
    # What swings to and fro is bound by its middle. What has only risen may go on rising.
    elif name == "scale" and max(sound[-COMPARED:]) < high:
        highest = min(highest, max(8 * high, 40 * median(sound)))
    limits |= {name: fit.limit, "lowest": None if signed else _round(lowest, 1), "highest": _round(highest, 1)}
    values = tuple(round(ratio, 2) for ratio in ratios)
    return fit, Plot(f"its typical {SIZES[name]}, against the usual", values, 1 / fit.limit, fit.limit)


def _has_size(batch: Figures, name: str) -> bool:
    """Whether the batch has a typical value that a spec could write, and that rests on most of its rows."""
    if batch[name] is None or abs(batch[name]) > 40:
        return False
    return name != "scale" or bool(batch["numbers"] * 2 >= batch["filled"] >= batch.get("zeros", 0) * 1.1)


def _tidied(rule: UsualValues) -> UsualValues:
    """The rule without the limits that others cover, and without lists that no limit uses."""
    limits, changes = rule.limits, dict[str, Any]()
    if "repeats" in limits and limits.get("zeros", 0) >= limits["repeats"]:
        changes["zeros"] = None
    if rule.known and limits.get("odd", 0) >= limits.get("unknown", WHOLE):
        changes |= {"odd": None, "forms": ()}
    if rule.known and limits.get("blanks", 0) >= limits.get("unknown", WHOLE):
        changes["blanks"] = None
    if "unknown" not in limits:
        changes["known"] = ()
    if "odd" not in limits:
        changes["forms"] = ()
    return replace(rule, **changes)


def _in_all_rows(data: Data, field: Field, names: Sequence[str]) -> Learned | None:
    """Learn wide limits for the whole table. In a tiny one, only that the column is not wiped in every row."""
    site, rule = field.site, UsualValues(table=field.site.name, column=field.name)
    limits: dict[str, Any] = {}
    if not is_studied(site) or field.profile.filled < _FEWEST_VALUES:
        wiped = {"nulls": field.sparse, "zeros": field.profile.blanks or field.column.default == "0"}
        limits = {name: WHOLE - 100 for name in wiped if name in names and not wiped[name] and site.rows > 1}
        learned = Learned(replace(rule, **limits), Aspect.PRESENCE, (field.name,), held_on(site.rows), cure_only=True)
        return learned if limits else None
    rule = _with_lists(data, field, rule, names)
    names = [name for name in names if {"unknown": rule.known, "odd": rule.forms}.get(name, True)]
    for batch in _measure(data, rule, names):
        for name in names:
            if name in SIZES and _has_size(batch, name):
                limits |= {name: _whole_table_factor(name, batch["filled"]), "typical": _round(exp(batch[name]), 2)}
            elif name in SHARES and batch[_base(name)]:
                limits |= _whole_table_share(data, name, batch[name] / batch[_base(name)], batch[_base(name)])
    if not limits:
        return None
    rule = _tidied(replace(rule, **limits))
    faults = _faults(field, rule.limits, ALL_ROWS)
    return Learned(rule, Aspect.DOMAIN, (field.name,), held_on(site.rows), faults, statistical=True)


def _whole_table_factor(name: str, rows: int) -> float:
    """Amounts grow with the years. The typical length of many texts hardly moves, unless they are cut."""
    if name == "scale":
        return 10 if rows >= _FEW_VALUES else _WRONG_UNIT
    return 1.3 if rows >= 5 * ENOUGH_ROWS else 2 if rows >= _FEW_VALUES else 3


def _whole_table_share(data: Data, name: str, share: float, rows: int) -> dict[str, int]:
    """With no history to replay, the limit lies at least halfway to all rows, unless many rows show none at all."""
    limit = _share_limit([share], name, rows, data.tolerance / WHOLE)
    if limit is None or (name == "blanks" and share > 0.5):
        return {}
    if rows < _FEW_VALUES:
        # In so few rows, only a fault in all of them stands out. If they are all blank, they repeat.
        return {} if name == "blanks" or share > 0.4 else {name: round(_NEARLY_ALL * WHOLE)}
    if share or rows < ENOUGH_ROWS:
        limit = max(limit, ceil((1 + share) * 10) / 20)
    elif name in _UNHEARD_OF:
        limit = max(limit, 0.5)
    return {name: round(min(limit, _NEARLY_ALL) * WHOLE)}


def _round(number: float, digits: int) -> float:
    """The number to so few digits that a rule shows no value of any row."""
    rounded = float(f"{number:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded


def _faults(field: Field, names: Iterable[str], rows: FixedExtent) -> tuple[Fault, ...]:
    """The faults that break these limits in those rows."""
    found: list[Fault] = []
    for name in names:
        # Only the shortest cut is sure to pass a limit on the length.
        found += faults_of(_OPERATORS[name], field, rows, variant=-1 if name == "length" else 0)
    return tuple(found)
