"""Rules about how many rows there are, and when they come."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules.base import LOAD, WHOLE, Duration, InvalidKey, Period, Rule, Share, period_word, span_words
from hypothesis_ddl.rules.timeline import Timeline, check_unit

HISTORY = 28
"""With how many earlier batches one is compared. Four weeks of days hold each weekday equally often."""
FEWEST_BATCHES = 3
"""A batch is judged only when at least so many came before it."""
FEWEST_ROWS = 10
"""A batch, or a source within one, is judged only from this many rows. Smaller ones vary too much by chance."""


@dataclass(frozen=True, kw_only=True)
class RowCount(Rule):
    """The table has at least so many rows."""

    kind = "row-count"
    at_least: int

    @property
    def sentence(self) -> str:
        return f"{self.table} has {'rows' if self.at_least == 1 else 'enough rows'}"

    def check(self) -> None:
        if not self.at_least:
            raise InvalidKey("at_least", "With 0 the rule could never fail. Write 1 or more.")

    def sql(self, dialect: Dialect) -> str:
        counted = (
            f"SELECT count(*) AS n FROM (SELECT 1 FROM {dialect.table_ref(self.table)} LIMIT {self.at_least}) AS _rows"
        )
        text = dialect.sentence(f"{self.table} has {slot('n')} rows, and should have at least {self.at_least}", n="n")
        return f"SELECT {text} AS problem\nFROM ({counted}) AS _counted WHERE n < {self.at_least}"


@dataclass(frozen=True, kw_only=True)
class Arrives(Rule):
    """The newest row is younger than `within`. With `per`, so is the newest of each value of that column."""

    kind = "arrives"
    clock: str
    within: Duration
    unit: str = ""
    per: str = ""

    @property
    def sentence(self) -> str:
        return f"new rows of {f'each {self.per} of ' * bool(self.per)}{self.table} keep arriving, by {self.clock}"

    def check(self) -> None:
        check_unit("unit", self.unit)

    def sql(self, dialect: Dialect) -> str:
        timeline = Timeline(dialect, self.table, self.clock, self.unit)
        latest, who = f"SELECT {timeline.newest} AS newest", self.table
        if self.per:
            source, who = dialect.identifier(self.per), f"{self.per} {slot('source')}"
            newest = f"{source} AS source, max({timeline.seconds}) AS newest"
            latest = f"SELECT {newest} FROM {dialect.table_ref(self.table)} WHERE {source} IS NOT NULL GROUP BY 1"
        template = f"{who} has no row from the last {span_words(self.within)}; its newest {self.clock} is {slot('at')}"
        text = dialect.sentence(template, source="source", at=f"coalesce({dialect.minute('newest')}, 'missing')")
        late = f"newest IS NULL OR newest <= {dialect.now} - {self.within}"
        return f"SELECT {text} AS problem\nFROM ({latest}) AS _latest WHERE {late}"


@dataclass(frozen=True, kw_only=True)
class BatchRule(Rule):
    """A rule that compares the newest complete batch with those before it."""

    clock: str
    every: Period
    unit: str = ""
    delay: Duration = 0
    """How long after its end a batch may still gain rows. It is complete at once when a later one has begun."""
    history: int = HISTORY

    def check(self) -> None:
        check_unit("unit", self.unit)
        if self.history < FEWEST_BATCHES:
            raise InvalidKey("history", f"So few batches say nothing. Write {FEWEST_BATCHES} or more.")

    def timeline(self, dialect: Dialect) -> Timeline:
        return Timeline(dialect, self.table, self.clock, self.unit, self.every, self.delay)


@dataclass(frozen=True, kw_only=True)
class NoGaps(BatchRule):
    """None of the last `history` batches is missing. With `since`, at most `tolerance` of all from that day are."""

    kind = "no-gaps"
    history: int = 7
    since: str = ""
    tolerance: Share = 0

    @property
    def sentence(self) -> str:
        return f"{self.table} misses no {period_word(self.every)}"

    def check(self) -> None:
        super().check()
        if self.every == LOAD:
            raise InvalidKey("every", "Loads come at no fixed times, so none can be missing. Write a span like 1d.")
        if self.since and self._start is None:
            raise InvalidKey("since", f"`since` cannot be {self.since}. Write a day like 2026-01-31.")

    @property
    def _start(self) -> int | None:
        with suppress(ValueError):
            if re.fullmatch(r"\d{4}-\d\d-\d\d", self.since):
                return (date.fromisoformat(self.since) - date(1970, 1, 1)).days * DAY
        return None

    def sql(self, dialect: Dialect) -> str:
        timeline, table = self.timeline(dialect), dialect.table_ref(self.table)
        present = f"SELECT {timeline.batch} AS batch FROM {table} WHERE {timeline.recent(self.history)}"
        before = f"SELECT judged - {self.history + 1} FROM _bounds"
        steps = (
            f"SELECT batch, lead(batch) OVER (ORDER BY batch) AS next FROM ({present}\n  UNION {before}) AS _present"
        )
        template = f"{self.table} has no row of {slot('first')}; {slot('n')} missing before the next"
        text = dialect.sentence(template, first=timeline.shown("batch + 1"), n="next - batch - 1")
        sql = f"WITH _bounds AS ({timeline.bounds})\nSELECT {text} AS problem\nFROM ({steps}) AS _steps"
        sql += " WHERE next > batch + 1"
        if (start := self._start) is None:
            return sql
        due = f"(SELECT newest FROM _bounds) - {start // self.every - 1}"
        rows = f"{table} WHERE {timeline.since(str(start))} AND {timeline.batch} <= (SELECT newest FROM _bounds)"
        counted = f"SELECT count(DISTINCT {timeline.batch}) AS found, {due} AS due FROM {rows}"
        template = f"{self.table} has rows of only {slot('found')} of {slot('due')} batches since {self.since}"
        text = dialect.sentence(template, found="found", due="due")
        too_many = f"(due - found) * {WHOLE} > due * {self.tolerance}"
        return f"{sql}\nUNION ALL SELECT {text} FROM ({counted}) AS _counted WHERE {too_many}"


@dataclass(frozen=True, kw_only=True)
class BatchSize(BatchRule):
    """The newest complete batch has about the usual number of rows. With `per`, it has each large source's."""

    kind = "batch-size"
    at_least: Share = 0
    at_most: Share = 0
    per: str = ""
    """A source is a value of this column. It is large if it was in every earlier batch, with ten rows on average."""

    @property
    def sentence(self) -> str:
        what = f"every large {self.per}" if self.per else "its usual size"
        return f"each {period_word(self.every)} of {self.table} has {what}"

    def check(self) -> None:
        super().check()
        if not (self.at_least or self.at_most or self.per):
            raise InvalidKey("rule", "This rule asks for nothing. Add `at_least`, `at_most` or `per`.")

    def sizes(self, dialect: Dialect) -> str:
        """A WITH clause for `_bounds` and for `_sizes(batch, source, n)`."""
        timeline, source = self.timeline(dialect), dialect.text(dialect.identifier(self.per)) if self.per else "''"
        rows = f"{dialect.table_ref(self.table)} WHERE {timeline.recent(self.history)}"
        sizes = f"SELECT {timeline.batch} AS batch, {source} AS source, count(*) AS n FROM {rows}"
        return f"WITH _bounds AS ({timeline.bounds}),\n_sizes AS ({sizes} GROUP BY 1{', 2' * bool(self.per)})"

    def sql(self, dialect: Dialect) -> str:
        earlier = "FILTER (WHERE batch < judged)"
        figures = (
            f"source, judged, coalesce(sum(n) FILTER (WHERE batch = judged), 0) AS n, avg(n) {earlier} AS usual,"
            f" count(*) {earlier} AS batches"
        )
        wrong = [f"n * {WHOLE} < usual * {self.at_least}"] if self.at_least else ["n = 0"] * bool(self.per)
        wrong += [f"n * {WHOLE} > usual * {self.at_most}"] if self.at_most else []
        # A batch that is missing altogether is for `arrives` and `no-gaps` to report.
        judgeable = f"batches >= {FEWEST_BATCHES} AND judged IN (SELECT batch FROM _sizes)"
        if self.per:
            every = "(SELECT count(DISTINCT batch) FROM _sizes WHERE batch < judged)"
            judgeable += f" AND usual >= {FEWEST_ROWS} AND batches = {every}"
        of_source = f" for {self.per} {slot('source')}" * bool(self.per)
        text = dialect.sentence(
            f"{self.table} has {slot('n')} rows of {slot('batch')}{of_source}; usually {slot('usual')}",
            n="n",
            batch=self.timeline(dialect).shown("judged"),
            source="coalesce(source, 'NULL')",
            usual="CAST(round(usual) AS BIGINT)",
        )
        compared = f"(SELECT {figures} FROM _sizes, _bounds GROUP BY source, judged) AS _compared"
        return (
            f"{self.sizes(dialect)}\nSELECT {text} AS problem\nFROM {compared}\nWHERE"
            f" {judgeable} AND ({' OR '.join(wrong)})"
        )
