"""The rule that a column's values look as they usually do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules.base import WHOLE, InvalidKey, Names, Period, Share, period_word, problems_of
from hypothesis_ddl.rules.batches import FEWEST_BATCHES, FEWEST_ROWS, BatchRule, median_of
from hypothesis_ddl.rules.timeline import AHEAD
from hypothesis_ddl.rules.values import among, blank, padded

SHARES = {
    "nulls": "is NULL",
    "blanks": "is blank",
    "zeros": "is 0",
    "negatives": "is negative",
    "positives": "is positive",
    "whole": "has no decimals",
    "rounded": "has been through a float",
    "repeats": "has one and the same value",
    "unknown": "has an unknown value",
    "odd": "has an unknown form",
}
"""The shares that can be bounded, each with the words for a row that counts towards it."""
SIZES = {"scale": "size", "length": "length"}
NOVEL = ("unknown", "odd")
_NUMERIC = {"zeros", "negatives", "positives", "whole", "rounded", "scale"}
_STRAYS = 3
_FORM = re.compile(r'A?a?9?_?"?|-')


@dataclass(frozen=True, kw_only=True)
class UsualValues(BatchRule):
    """Each share is the most that the newest batch may have. Without `clock` the whole table is the one batch.

    `scale` and `length` are factors by which the typical value, a geometric mean, may differ from the median of the
    earlier batches, or from `typical`. One outlier therefore moves nothing.

    What is compared with earlier batches becomes usual if it lasts. `lowest`, `highest`, `known` and `forms` are
    fixed, so a rule that has them stays red.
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
    known: Names = ()
    """The values that are not `unknown`, in place of those of the earlier batches."""
    odd: Share | None = None
    forms: Names = ()
    """The forms that are not `odd`, in place of those of the earlier batches. See `form_of`."""
    scale: float | None = None
    length: float | None = None
    typical: float | None = None
    lowest: float | None = None
    highest: float | None = None
    """Bounds for the typical value that `scale` or `length` compares."""
    fewest: int = FEWEST_ROWS
    """A batch with fewer rows is passed over."""
    rows: int = 0
    """A batch is so many rows, counted back from the newest, in place of a period."""
    clock: str = ""
    every: Period = DAY

    @property
    def sentence(self) -> str:
        where = ""
        if self.clock:
            where = " in its newest rows" if self.rows else f" in each {period_word(self.every)}"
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
            if name in SHARES and limit >= WHOLE:
                raise InvalidKey(name, f"`{name}` makes no sense so. Write a share below 100%.")
            if name in SIZES and limit <= 1:
                raise InvalidKey(name, f"`{name}` makes no sense so. Write a factor above 1.")
            if not self.clock and self._compares(name):
                raise InvalidKey(name, f"`{name}` compares with earlier batches. Add `clock`.")
        needs = {"known": ("unknown",), "forms": ("odd",), "lowest": tuple(SIZES), "highest": tuple(SIZES)}
        for key, others in needs.items():
            if getattr(self, key) and limits.keys().isdisjoint(others):
                raise InvalidKey(key, f"`{key}` belongs to `{others[0]}`. Add that, or remove it.")
        for form in self.forms:
            if not _FORM.fullmatch(form):
                raise InvalidKey("forms", f"{form} is no form. Write one like Aa, A9 or 9.")
        if self.rows and not self.clock:
            raise InvalidKey("rows", "`rows` counts back from the newest row. Add `clock`.")

    def _compares(self, name: str) -> bool:
        """Whether this limit compares a batch with the earlier ones."""
        fixed = {"unknown": self.known, "odd": self.forms, "scale": self.typical, "length": self.typical}
        return name in fixed and not fixed[name]

    def measures(self, dialect: Dialect) -> str:
        """A WITH clause for `_bounds` and `_measured(batch, total, filled, …)`, which has a column for each limit."""
        limits, value = self.limits, dialect.identifier(self.column)
        numeric = not _NUMERIC.isdisjoint(limits)
        if limits.keys() == {"nulls"}:
            value = f"CASE WHEN {value} IS NOT NULL THEN 1 END"
        elif not numeric:
            value = dialect.exact_text(value)
        bounds, rows = self._batches(dialect, value)
        seen = f"SELECT batch, value, count(*) AS n FROM ({rows}) AS _rows GROUP BY 1, 2"
        # Each distinct value is read only once, however many rows have it.
        derived = [f"{dialect.number('value')} AS number"] if numeric else []
        size = f"length({dialect.text('value')}) AS size"
        # Long texts are slow to sort. So they are not grouped where nothing compares one value with another.
        if limits.keys() <= {"nulls", "blanks"}:
            seen = f"SELECT batch, value, 1 AS n FROM ({rows}) AS _rows"
        elif limits.keys() <= {"nulls", "blanks", "length"}:
            stand_in = f"CASE WHEN {blank(dialect, 'value')} THEN '' WHEN value IS NOT NULL THEN 'text' END"
            seen = f"SELECT batch, {stand_in} AS value, {size}, count(*) AS n FROM ({rows}) AS _rows GROUP BY 1, 2, 3"
        elif "length" in limits:
            derived.append(size)
        novel = {"unknown": "value", "odd": form_of(dialect, "value")}
        for name in NOVEL:
            if name in limits and self._compares(name):
                derived.append(f"sum(n) OVER (PARTITION BY {novel[name]}, batch) AS {name}_now")
                derived.append(f"sum(n) OVER (PARTITION BY {novel[name]} ORDER BY batch) AS {name}_so_far")
        if derived:
            seen = f"SELECT *, {', '.join(derived)} FROM ({seen}) AS _values"
        figures = {"total": "sum(n)", "filled": _rows(dialect, "value IS NOT NULL")}
        if "scale" in limits:
            figures["numbers"] = _rows(dialect, "number IS NOT NULL")
        figures |= {name: self._measure(dialect, name) for name in limits}
        listed = ",\n  ".join(f"{figure} AS {name}" for name, figure in figures.items())
        measured = f"SELECT batch, {listed}\n  FROM _seen GROUP BY batch"
        return f"WITH _bounds AS ({bounds}),\n_seen AS ({seen}),\n_measured AS ({measured})"

    def _batches(self, dialect: Dialect, value: str) -> tuple[str, str]:
        """The query for `_bounds`, and one for the `batch` and the `value` of each row that is looked at."""
        table, only_one = dialect.table_ref(self.table), "SELECT 0 AS newest, 0 AS judged"
        if not self.clock:
            return only_one, f"SELECT 0 AS batch, {value} AS value FROM {table}"
        timeline = self.timeline(dialect)
        if not self.rows:
            rows = f"{table} WHERE {timeline.recent(self.history)}"
            return timeline.bounds, f"SELECT {timeline.batch} AS batch, {value} AS value FROM {rows}"
        dated = f"{table} WHERE {timeline.seconds} <= {dialect.now} + {AHEAD}"
        newest = f"SELECT {timeline.order} AS moment, {value} AS value FROM {dated} ORDER BY 1 DESC"
        newest = dialect.first_rows(newest, self.rows * (self.history + 1))
        # Rows of one moment have one rank, and so stay together.
        age = dialect.whole_part("rank() OVER (ORDER BY moment DESC) - 1", self.rows)
        return only_one, f"SELECT 0 - {age} AS batch, value FROM ({newest}) AS _newest"

    def _measure(self, dialect: Dialect, name: str) -> str:
        """An aggregate over `_seen`: the rows that count towards a share, or the mean logarithm of a size."""
        if name in SIZES:
            size = "abs(number)" if name == "scale" else "size"
            return f"sum(n * ln(nullif({size}, 0))) / nullif({_rows(dialect, f'{size} > 0')}, 0)"
        if name == "repeats":
            return f"coalesce({dialect.aggregate_where('max', 'n', 'value IS NOT NULL')}, 0)"
        if name in NOVEL and self._compares(name):
            # A stray row in an earlier batch does not make a flood of its like usual.
            earlier = f"({name}_so_far - {name}_now)"
            return _rows(dialect, f"value IS NOT NULL AND {earlier} <= {_STRAYS} AND {earlier} * 4 < {name}_now")
        forms = ", ".join(map(dialect.literal, self.forms))
        through_float = "value = CAST(number AS BIGINT) OR value % 1000 = 0"
        conditions = {
            "nulls": "value IS NULL",
            "blanks": blank(dialect, "value"),
            "zeros": "number = 0",
            "negatives": "number < 0",
            "positives": "number > 0",
            "whole": "number = round(number)",
            "rounded": f"CASE WHEN abs(number) < 9.2e18 THEN {through_float} END",
            "unknown": f"NOT {among(dialect, 'value', self.known)}",
            "odd": f"value IS NOT NULL AND {form_of(dialect, 'value')} NOT IN ({forms})",
        }
        return _rows(dialect, conditions[name])

    def sql(self, dialect: Dialect) -> str:
        # A batch that is too small to judge must not hide the one before it.
        last = f"SELECT max(batch) AS judged FROM _measured, _bounds WHERE batch <= judged AND total >= {self._least}"
        earlier = "_measured, _last WHERE batch < judged"
        usual = ["count(*) AS batches", "avg(total) AS usual_total"]
        for name in self.limits:
            if name in SIZES:
                usual.append(f"{median_of(f'{earlier} AND filled >= {self._least}', name)} AS usual_{name}")
                continue
            share = f"100.0 * {name} / nullif({_base(name)}, 0)"
            usual += (f"CAST(round({end}({share})) AS INTEGER) AS {end}_{name}" for end in ("min", "max"))
        # A batch that is still arriving is judged once it is half as large as usual.
        judged = "batch = judged OR (batch > judged AND total * 2 >= usual_total)"
        tables = (
            f"_last AS ({last}),\n_usual AS (SELECT {', '.join(usual)} FROM {earlier}),\n"
            f"_judged AS (SELECT * FROM _measured, _last, _usual WHERE {judged})"
        )
        problems = [
            (text, f"{_base(name)} >= {self._least} AND {wrong}")
            for name in self.limits
            for text, wrong in (self._size_problems if name in SIZES else self._share_problems)(dialect, name)
        ]
        queries = [problems_of("_judged", problems)]
        if self.clock:
            queries.append(self.timeline(dialect).unreadable("NOT EXISTS (SELECT 1 FROM _measured)"))
        return f"{self.measures(dialect)},\n{tables}\n{dialect.union_all(queries)}"

    @property
    def _least(self) -> int:
        """The fewest rows from which a batch is judged."""
        if not self.clock:
            return 2
        return min(self.fewest, self.rows or self.fewest)

    def _shown(self, dialect: Dialect) -> str:
        if not self.clock:
            return dialect.literal(self.table)
        return "'the newest batch'" if self.rows else self.timeline(dialect).shown("batch")

    def _share_problems(self, dialect: Dialect, name: str) -> Iterator[tuple[str, str]]:
        """Each way to break the limit, as SQL for a sentence and a condition on `_judged`."""
        base = _base(name)
        template = f"{self.column} {SHARES[name]} in {slot('n')} of {slot('base')} rows of {slot('batch')}"
        wrong = f"{name} * {WHOLE} > {base} * {self.limits[name]}"
        if self._compares(name):
            wrong += f" AND batches >= {FEWEST_BATCHES}"
        text = dialect.sentence(template, n=name, base=base, batch=self._shown(dialect))
        if name not in NOVEL:
            usually = dialect.sentence(f"; usually {slot('a')} to {slot('b')}%", a=f"min_{name}", b=f"max_{name}")
            text = dialect.concat(text, f"coalesce({usually}, '')")
        yield text, wrong

    def _size_problems(self, dialect: Dialect, name: str) -> Iterator[tuple[str, str]]:
        batch, usual = self._shown(dialect), f"ln({self.typical})" if self.typical else f"usual_{name}"
        start = f"the typical {SIZES[name]} of {self.column} in {slot('batch')} is {slot('now')}"
        ends = {f"usually {slot('usual')}": f"abs({name} - {usual}) > ln({self.limits[name]})"}
        if self.lowest:
            ends[f"it should be at least {self.lowest:g}"] = f"{name} < ln({self.lowest})"
        if self.highest:
            ends[f"it should be at most {self.highest:g}"] = f"{name} > ln({self.highest})"
        figures = {"now": dialect.figure(f"exp({name})"), "usual": dialect.figure(f"exp({usual})")}
        for end, wrong in ends.items():
            yield dialect.sentence(f"{start}; {end}", batch=batch, **figures), wrong
        if name == "scale":
            # NaN and text have no size, and a batch full of them would otherwise pass.
            template = f"{self.column} is not a number in {slot('n')} of {slot('of')} rows of {slot('batch')}"
            yield dialect.sentence(template, n="filled - numbers", of="filled", batch=batch), "numbers * 2 < filled"


def form_of(dialect: Dialect, value: str) -> str:
    """SQL for the form of a text, such as `Aa` or `A9`.

    It has A, a and 9 if the text has a capital, a small letter and a digit, _ if it is padded, and " if it is quoted.
    With none of these it is `-`.
    """
    text = dialect.exact_text(value)
    tests = {mark: dialect.matches(text, [kind]) for mark, kind in (("A", "A-Z"), ("a", "a-z"), ("9", "0-9"))}
    tests |= {"_": padded(dialect, value), '"': f"substr({text}, 1, 1) = '\"'"}
    marks = (f"CASE WHEN {test} THEN '{mark}' ELSE '' END" for mark, test in tests.items())
    return f"coalesce(nullif({dialect.concat(*marks)}, ''), '-')"


def _base(name: str) -> str:
    """The count that a share is taken of: all rows for NULLs, and else the rows that have a value."""
    return "total" if name == "nulls" else "filled"


def _rows(dialect: Dialect, condition: str) -> str:
    return f"coalesce({dialect.aggregate_where('sum', 'n', condition)}, 0)"
