"""The rule that a column's values look as they usually do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules.base import WHOLE, InvalidKey, Period, Share, period_word
from hypothesis_ddl.rules.batches import FEWEST_BATCHES, FEWEST_ROWS, BatchRule

SHARES = {
    "nulls": "is NULL",
    "blanks": "is blank",
    "zeros": "is 0",
    "negatives": "is negative",
    "positives": "is positive",
    "whole": "has no decimals",
    "rounded": "has been through a float",
    "repeats": "has one and the same value",
    "unknown": "has a value that no earlier batch has",
    "odd": "has a form that no earlier batch has",
}
"""The shares that can be bounded, each with the words for a row that counts towards it."""
SIZES = {"scale": "size", "length": "length"}
_NUMERIC = {"zeros", "negatives", "positives", "whole", "rounded", "scale"}
_NOVEL = ("unknown", "odd")


@dataclass(frozen=True, kw_only=True)
class UsualValues(BatchRule):
    """Each share is the most that the newest batch may have. Without `clock` the whole table is the one batch.

    `scale` and `length` are factors by which the typical value, a geometric mean, may differ from that of the earlier
    batches, or from `typical`. One outlier therefore moves nothing.
    """

    kind = "usual-values"
    column: str
    nulls: Share | None = None
    blanks: Share | None = None
    zeros: Share | None = None
    negatives: Share | None = None
    positives: Share | None = None
    whole: Share | None = None
    rounded: Share | None = None
    repeats: Share | None = None
    unknown: Share | None = None
    odd: Share | None = None
    scale: float | None = None
    length: float | None = None
    typical: float | None = None
    clock: str = ""
    every: Period = DAY

    @property
    def sentence(self) -> str:
        where = f" in each {period_word(self.every)}" if self.clock else ""
        return f"{self.table}.{self.column} has its usual values{where}"

    @property
    def limits(self) -> dict[str, float]:
        return {name: limit for name in (*SHARES, *SIZES) if (limit := getattr(self, name)) is not None}

    def check(self) -> None:
        super().check()
        limits = self.limits
        if not limits:
            raise InvalidKey("rule", f"This rule asks for nothing. Add one of {', '.join((*SHARES, *SIZES))}.")
        for name, limit in limits.items():
            if limit >= WHOLE if name in SHARES else limit <= 1:
                cure = "Write a share below 100%." if name in SHARES else "Write a factor above 1."
                raise InvalidKey(name, f"`{name}` makes no sense so. {cure}")
            if not self.clock and (name in _NOVEL or (name in SIZES and self.typical is None)):
                raise InvalidKey(name, f"`{name}` compares with earlier batches. Add `clock`.")

    def measures(self, dialect: Dialect) -> str:
        """A WITH clause for `_bounds` and `_measured(batch, total, filled, …)`, which has a column for each limit."""
        limits, value, rows = self.limits, dialect.identifier(self.column), dialect.table_ref(self.table)
        if limits.keys() == {"nulls"}:
            value = f"CASE WHEN {value} IS NOT NULL THEN 1 END"
        elif _NUMERIC.isdisjoint(limits):
            value = dialect.text(value)
        batch, bounds = "0", "SELECT 0 AS newest, 0 AS judged"
        if self.clock:
            timeline = self.timeline(dialect)
            batch, bounds, rows = timeline.batch, timeline.bounds, f"{rows} WHERE {timeline.recent(self.history)}"
        seen = f"SELECT {batch} AS batch, {value} AS value, count(*) AS n FROM {rows} GROUP BY 1, 2"
        novel = {"unknown": "value", "odd": _form(dialect)}
        if firsts := [
            f"min(batch) OVER (PARTITION BY {novel[name]}) AS {name}_since" for name in novel if name in limits
        ]:
            seen = f"SELECT *, {', '.join(firsts)} FROM ({seen}) AS _values"
        figures = "".join(f",\n  {_measure(dialect, name)} AS {name}" for name in limits)
        return (
            f"WITH _bounds AS ({bounds}),\n_seen AS ({seen}),\n"
            f"_measured AS (SELECT batch, sum(n) AS total, {_rows('value IS NOT NULL')} AS filled{figures}\n"
            "  FROM _seen GROUP BY batch)"
        )

    def sql(self, dialect: Dialect) -> str:
        usual = ["count(*) AS batches", "avg(total) AS usual_total"]
        for name in self.limits:
            share = f"100.0 * {name} / nullif({_base(name)}, 0)"
            ends = (f"CAST(round({end}({share})) AS INTEGER) AS {end}_{name}" for end in ("min", "max"))
            usual += [f"avg({name}) AS usual_{name}"] if name in SIZES else ends
        earlier = f"SELECT {', '.join(usual)} FROM _measured, _bounds WHERE batch < judged"
        # A batch that is still arriving is judged once it is half as large as usual.
        judged = (
            "SELECT * FROM _measured, _bounds, _usual WHERE batch = judged"
            " OR (batch > judged AND total * 2 >= usual_total)"
        )
        problems = "\nUNION ALL ".join(self._problems(dialect))
        return f"{self.measures(dialect)},\n_usual AS ({earlier}),\n_judged AS ({judged})\n{problems}"

    def _problems(self, dialect: Dialect) -> Iterator[str]:
        batch = self.timeline(dialect).shown("batch") if self.clock else dialect.literal(self.table)
        for name, limit in self.limits.items():
            base = _base(name)
            wrong = f"{base} >= {FEWEST_ROWS if self.clock else 2}"
            if name in SIZES:
                usual = f"ln({self.typical})" if self.typical else f"usual_{name}"
                template = f"the typical {SIZES[name]} of {self.column} in {slot('batch')} is {slot('now')}"
                template += f"; usually {slot('usual')}"
                text = dialect.sentence(
                    template, batch=batch, now=dialect.figure(f"exp({name})"), usual=dialect.figure(f"exp({usual})")
                )
                wrong += f" AND abs({name} - {usual}) > ln({limit})"
            else:
                template = f"{self.column} {SHARES[name]} in {slot('n')} of {slot('base')} rows of {slot('batch')}"
                text = dialect.sentence(template, n=name, base=base, batch=batch)
                if name not in _NOVEL:
                    text += f" || coalesce('; usually ' || min_{name} || ' to ' || max_{name} || '%', '')"
                wrong += f" AND {name} * {WHOLE} > {base} * {limit}"
            if name in _NOVEL or (name in SIZES and not self.typical):
                wrong += f" AND batches >= {FEWEST_BATCHES}"
            yield f"SELECT {text} AS problem FROM _judged WHERE {wrong}"


def _base(name: str) -> str:
    """The count that a share is taken of: all rows for NULLs, and else the rows that have a value."""
    return "total" if name == "nulls" else "filled"


def _rows(condition: str) -> str:
    return f"coalesce(sum(n) FILTER (WHERE {condition}), 0)"


def _form(dialect: Dialect) -> str:
    """A number for the kinds of character that a text has, and for whether it is padded or quoted."""
    tests = [dialect.matches("value", [characters]) for characters in ("A-Z", "a-z", "0-9")]
    tests += ["length(value) > length(trim(value))", "substr(value, 1, 1) = '\"'"]
    return " + ".join(f"CASE WHEN {test} THEN {2**at} ELSE 0 END" for at, test in enumerate(tests))


def _measure(dialect: Dialect, name: str) -> str:
    if name in SIZES:
        size = "abs(CAST(value AS DOUBLE PRECISION))" if name == "scale" else f"length({dialect.text('value')})"
        return f"sum(n * ln(nullif({size}, 0))) / nullif({_rows(f'{size} > 0')}, 0)"
    if name == "repeats":
        return "coalesce(max(n) FILTER (WHERE value IS NOT NULL), 0)"
    if name in _NOVEL:
        return _rows(f"value IS NOT NULL AND {name}_since = batch")
    conditions = {
        "nulls": "value IS NULL",
        "blanks": f"{dialect.trimmed(dialect.text('value'))} = ''",
        "zeros": "value = 0",
        "negatives": "value < 0",
        "positives": "value > 0",
        "whole": "value = round(value)",
        "rounded": "value = CAST(CAST(value AS DOUBLE PRECISION) AS BIGINT) OR value % 1000 = 0",
    }
    return _rows(conditions[name])
