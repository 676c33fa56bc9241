"""Rules about how many rows there are, and when they come."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.profile.facts import DAY, HOUR
from hypothesis_ddl.rules.base import (
    LOAD,
    WHOLE,
    Duration,
    InvalidKey,
    Names,
    Period,
    Rule,
    Share,
    period_word,
    problems_of,
    span_words,
)
from hypothesis_ddl.rules.timeline import Timeline, check_unit

HISTORY = 28
"""With how many earlier batches one is compared. Four weeks of days hold each weekday equally often."""
FEWEST_BATCHES = 3
"""A batch is compared only when at least so many came before it."""
FEWEST_ROWS = 10
"""A batch, or a source within one, is judged only from this many rows. Smaller ones vary too much by chance."""
_CLOCK_CHANGE = HOUR * 3 // 2
"""By so much a daily job may be late in the night in which the clocks go back."""
_NO_NEWEST_BATCH = "(SELECT newest FROM _bounds) IS NULL"


def _listed(dialect: Dialect, values: Names) -> str:
    """An item of a WITH clause: `_listed(source)`, which holds these values."""
    return f"_listed(source) AS (VALUES {', '.join(f'({dialect.literal(value)})' for value in values)})"


def _check_each_of(per: str, each_of: Names) -> None:
    if each_of and not per:
        raise InvalidKey("each_of", "`each_of` lists values of a column. Name that column in `per`.")


def _day_number(key: str, text: str) -> int:
    """A day like 2026-01-31, counted from 1970."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return (date.fromisoformat(text) - date(1970, 1, 1)).days
    raise InvalidKey(key, f"`{key}` cannot be {text}. Write a day like 2026-01-31.")


def median_of(rows: str, value: str) -> str:
    """A subquery for the median of a value over these rows, which are what follows FROM and end in a condition."""
    places = f"row_number() OVER (ORDER BY {value}) AS _place, count(*) OVER () AS _places"
    ranked = f"SELECT {value} AS _value, {places} FROM {rows} AND {value} IS NOT NULL"
    middle = f"_place * 2 BETWEEN _places AND _places + 2 AND _places >= {FEWEST_BATCHES}"
    return f"(SELECT avg(_value) FROM ({ranked}) AS _ranked WHERE {middle})"


@dataclass(frozen=True, kw_only=True)
class RowCount(Rule):
    """The table has at least so many rows. With `per`, it has that many for each value in `each_of`."""

    kind = "row-count"
    reads_values = False
    at_least: int
    at_most: int = 0
    per: str = ""
    each_of: Names = ()

    @property
    def sentence(self) -> str:
        if self.per:
            return f"{self.table} has every large {self.per}"
        return f"{self.table} has {'rows' if self.at_least == 1 else 'enough rows'}"

    def check(self) -> None:
        if not self.at_least:
            raise InvalidKey("at_least", "With 0 the rule could never fail. Write 1 or more.")
        if 0 < self.at_most < self.at_least:
            raise InvalidKey("at_most", "`at_most` is below `at_least`, so the rule could never hold. Raise it.")
        _check_each_of(self.per, self.each_of)
        if self.per and not self.each_of:
            raise InvalidKey("per", "Say in `each_of` which values of that column must have rows.")

    def sql(self, dialect: Dialect) -> str:
        table, head, whose = dialect.table_ref(self.table), "", ""
        rows = dialect.first_rows(f"SELECT 1 FROM {table}", max(self.at_least, self.at_most + 1))
        counted = f"SELECT count(*) AS n FROM ({rows}) AS _rows"
        if self.per:
            source = dialect.exact_text(dialect.identifier(self.per))
            sizes = f"_sizes AS (SELECT {source} AS source, count(*) AS n FROM {table} GROUP BY 1)"
            head, whose = f"WITH {_listed(dialect, self.each_of)},\n{sizes}\n", f" for {self.per} {slot('source')}"
            counted = "SELECT _listed.source, coalesce(n, 0) AS n FROM _listed LEFT JOIN _sizes USING (source)"
        few = f"{self.table} has {slot('n')} rows{whose}, and should have at least {self.at_least}"
        problems = {few: f"n < {self.at_least}"}
        if self.at_most:
            problems[f"{self.table} has more than {self.at_most} rows{whose}"] = f"n > {self.at_most}"
        sentences = [(dialect.sentence(text, n="n", source="source"), wrong) for text, wrong in problems.items()]
        return head + problems_of(f"({counted}) AS _counted", sentences)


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
        latest = f"SELECT max(_at) AS newest FROM (SELECT {timeline.newest} AS _at) AS _moment"
        who = self.table
        if self.per:
            source, who = dialect.identifier(self.per), f"{self.per} {slot('source')}"
            newest = f"{source} AS source, {timeline.newest_of_group} AS newest"
            latest = f"SELECT {newest} FROM {dialect.table_ref(self.table)} WHERE {source} IS NOT NULL GROUP BY 1"
        template = f"{who} has no row from the last {span_words(self.within)}; its newest {self.clock} is {slot('at')}"
        shown = f"coalesce({dialect.minute(dialect.local('newest'))}, 'missing')"
        text = dialect.sentence(template, source="source", at=shown)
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
    starts: Duration = 0
    """How long after midnight a batch begins. A job that runs near midnight then stays within one."""
    history: int = HISTORY

    def check(self) -> None:
        check_unit("unit", self.unit)
        if self.history < FEWEST_BATCHES:
            raise InvalidKey("history", f"So few batches say nothing. Write {FEWEST_BATCHES} or more.")

    def timeline(self, dialect: Dialect) -> Timeline:
        return Timeline(dialect, self.table, self.clock, self.unit, self.every, self.delay, self.starts)


@dataclass(frozen=True, kw_only=True)
class NoGaps(BatchRule):
    """None of the last `history` batches is missing. With `since`, at most `tolerance` of all from that day are."""

    kind = "no-gaps"
    history: int = 7
    since: str = ""
    tolerance: Share = 0
    after: str = ""
    """A day. Recent gaps that had ended by then are accepted."""
    due: Duration | None = None
    """So long after its end, a batch must have rows. Without it, a batch is missed only once a later one has come."""

    @property
    def sentence(self) -> str:
        return f"{self.table} misses no {period_word(self.every)}"

    def check(self) -> None:
        super().check()
        if self.every == LOAD:
            raise InvalidKey("every", "Loads come at no fixed times, so none can be missing. Write a span like 1d.")
        for key, day in (("since", self.since), ("after", self.after)):
            if day:
                _day_number(key, day)

    def sql(self, dialect: Dialect) -> str:
        timeline = self.timeline(dialect)
        problems = [self._recent_gaps(timeline), timeline.unreadable(_NO_NEWEST_BATCH)]
        if self.since:
            problems.append(self._all_gaps(timeline))
        if self.due is not None:
            problems.append(self._overdue(timeline))
        return f"WITH _bounds AS ({timeline.bounds})\n{dialect.union_all(problems)}"

    def _recent_gaps(self, timeline: Timeline) -> str:
        dialect = timeline.dialect
        rows = f"{dialect.table_ref(self.table)} WHERE {timeline.recent(self.history + 1)}"
        # The batch before the first counts as present, so that a gap at the start shows too.
        present = (
            f"SELECT {timeline.batch} AS batch, min({timeline.seconds}) AS began FROM {rows} GROUP BY 1"
            f"\n  UNION ALL SELECT judged - {self.history + 1}, NULL FROM _bounds"
        )
        order = "OVER (ORDER BY batch)"
        steps = (
            f"SELECT batch, lead(batch) {order} AS next, lead(min(began)) {order} - min(began) AS pause"
            f" FROM ({present}) AS _present WHERE batch <= (SELECT newest FROM _bounds) GROUP BY batch"
        )
        missing = "next > batch + 1"
        if self.every % DAY == 0:
            missing += f" AND coalesce(pause > {self.every + _CLOCK_CHANGE}, TRUE)"
        if self.after:
            missing += f" AND (next - 1) * {self.every} >= {(_day_number('after', self.after) + 1) * DAY}"
        template = f"{self.table} has no row of {slot('first')}; {slot('n')} missing before the next"
        text = dialect.sentence(template, first=timeline.shown("batch + 1"), n="CAST(next - batch - 1 AS BIGINT)")
        return f"SELECT {text} AS problem\nFROM ({steps}) AS _steps WHERE {missing}"

    def _overdue(self, timeline: Timeline) -> str:
        dialect = timeline.dialect
        last_due = f"{timeline.batch_at(f'{dialect.now} - {self.due}')} - 1"
        missing = timeline.shown(f"coalesce(newest + 1, {last_due})")
        text = dialect.sentence(f"{self.table} has no row of {slot('batch')} yet", batch=missing)
        return f"SELECT {text} FROM _bounds WHERE newest IS NULL OR newest < {last_due}"

    def _all_gaps(self, timeline: Timeline) -> str:
        dialect, first = timeline.dialect, _day_number("since", self.since) * DAY // self.every
        newest = "(SELECT newest FROM _bounds)"
        batches = f"SELECT DISTINCT {timeline.batch} AS batch FROM {dialect.table_ref(self.table)}"
        counted = (
            f"SELECT count(*) AS found, CAST({newest} AS BIGINT) - ({first - 1}) AS due"
            f" FROM ({batches}) AS _batches WHERE batch BETWEEN {first} AND {newest}"
        )
        template = f"{self.table} has rows of only {slot('found')} of {slot('due')} batches since {self.since}"
        text = dialect.sentence(template, found="found", due="due")
        return f"SELECT {text} FROM ({counted}) AS _counted WHERE (due - found) * {WHOLE} > due * {self.tolerance}"


@dataclass(frozen=True, kw_only=True)
class BatchSize(BatchRule):
    """The newest complete batch has about the usual number of rows. With `per`, it has each large source's.

    A batch that is missing altogether is for `arrives` and `no-gaps` to report.
    """

    kind = "batch-size"
    at_least: Share = 0
    at_most: Share = 0
    fewest: int = 0
    """The least number of rows, however small the earlier batches have become."""
    like: Duration = 0
    """The batch is compared only with those a multiple of this span before it: `7d` for the same weekday."""
    per: str = ""
    """A source is a value of this column. It is large if it was in every earlier batch, with ten rows on average."""
    each_of: Names = ()
    """The large sources by name. One of these is missed for as long as it stays away."""

    @property
    def sentence(self) -> str:
        what = f"every large {self.per}" if self.per else "its usual size"
        return f"each {period_word(self.every)} of {self.table} has {what}"

    def check(self) -> None:
        super().check()
        _check_each_of(self.per, self.each_of)
        if not (self.at_least or self.at_most or self.fewest or self.per):
            raise InvalidKey("rule", "This rule asks for nothing. Add `at_least`, `at_most`, `fewest` or `per`.")
        if self.per and (self.fewest or self.like):
            raise InvalidKey("per", "`fewest` and `like` are about whole batches. Put them in a rule without `per`.")
        if self.each_of and (self.at_least or self.at_most):
            raise InvalidKey("each_of", "`each_of` only asks for rows. Put the shares in a rule of their own.")
        if self.like and (self.every == LOAD or self.like % self.every):
            raise InvalidKey("like", "`like` must be a multiple of `every`, such as 7d with 1d.")
        if self.like * FEWEST_BATCHES > self.history * self.every and self.like:
            raise InvalidKey("like", f"`history` holds fewer than {FEWEST_BATCHES} such batches. Raise it.")

    def sizes(self, dialect: Dialect) -> str:
        """A WITH clause for `_bounds` and for `_sizes(batch, source, n)`."""
        timeline = self.timeline(dialect)
        source = dialect.exact_text(dialect.identifier(self.per)) if self.per else "''"
        rows = f"{dialect.table_ref(self.table)} WHERE {timeline.recent(0 if self.each_of else self.history)}"
        sizes = f"SELECT {timeline.batch} AS batch, {source} AS source, count(*) AS n FROM {rows}"
        return f"WITH _bounds AS ({timeline.bounds}),\n_sizes AS ({sizes} GROUP BY 1{', 2' * bool(self.per)})"

    def sql(self, dialect: Dialect) -> str:
        tables = self.sizes(dialect)
        if self.each_of:
            tables += f",\n{_listed(dialect, self.each_of)}"
            problems = self._missing_sources(dialect)
        elif self.per:
            problems = self._sizes_of_sources(dialect)
        else:
            problems = self._size(dialect)
        return f"{tables}\n{dialect.union_all([problems, self.timeline(dialect).unreadable(_NO_NEWEST_BATCH)])}"

    def _size(self, dialect: Dialect) -> str:
        earlier = "_sizes, _bounds WHERE batch < judged"
        if self.like:
            earlier += f" AND CAST(judged - batch AS BIGINT) % {self.like // self.every} = 0"
        compared = f"SELECT batch, n, {median_of(earlier, 'n')} AS usual FROM _sizes, _bounds WHERE batch = judged"
        wrong = [f"n * {WHOLE} < usual * {self.at_least}", f"n < {self.fewest}"]
        if self.at_most:
            wrong.append(f"n * {WHOLE} > usual * {self.at_most}")
        usual = dialect.concat("'usually '", dialect.text("CAST(round(usual) AS BIGINT)"))
        too_few = dialect.literal(f"it should have at least {self.fewest}")
        text = dialect.sentence(
            f"{self.table} has {slot('n')} rows of {slot('batch')}; {slot('due')}",
            n="n",
            batch=self.timeline(dialect).shown("batch"),
            due=f"CASE WHEN usual >= {self.fewest} THEN {usual} ELSE {too_few} END",
        )
        return f"SELECT {text} AS problem\nFROM ({compared}) AS _compared WHERE {' OR '.join(wrong)}"

    def _missing_sources(self, dialect: Dialect) -> str:
        template = f"{self.table} has no row of {slot('batch')} for {self.per} {slot('source')}"
        text = dialect.sentence(template, batch=self.timeline(dialect).shown("judged"), source="source")
        present = "SELECT 1 FROM _sizes WHERE batch = judged"
        missing = f"EXISTS ({present}) AND NOT EXISTS ({present} AND _sizes.source = _listed.source)"
        return f"SELECT {text} AS problem\nFROM _listed, _bounds WHERE {missing}"

    def _sizes_of_sources(self, dialect: Dialect) -> str:
        figures = (
            f"source, judged, coalesce({dialect.aggregate_where('sum', 'n', 'batch = judged')}, 0) AS n,"
            f" {dialect.aggregate_where('avg', 'n', 'batch < judged')} AS usual,"
            f" {dialect.count_where('batch < judged')} AS batches"
        )
        wrong = [f"n * {WHOLE} < usual * {self.at_least}" if self.at_least else "n = 0"]
        if self.at_most:
            wrong.append(f"n * {WHOLE} > usual * {self.at_most}")
        every_batch = "(SELECT count(DISTINCT batch) FROM _sizes WHERE batch < judged)"
        large = f"usual >= {FEWEST_ROWS} AND batches >= {FEWEST_BATCHES} AND batches = {every_batch}"
        whose = f"{slot('batch')} for {self.per} {slot('source')}"
        text = dialect.sentence(
            f"{self.table} has {slot('n')} rows of {whose}; usually {slot('usual')}",
            n="n",
            batch=self.timeline(dialect).shown("judged"),
            source="coalesce(source, 'NULL')",
            usual="CAST(round(usual) AS BIGINT)",
        )
        compared = f"(SELECT {figures} FROM _sizes, _bounds GROUP BY source, judged) AS _compared"
        judged = "judged IN (SELECT batch FROM _sizes)"
        return f"SELECT {text} AS problem\nFROM {compared}\nWHERE {large} AND {judged} AND ({' OR '.join(wrong)})"
