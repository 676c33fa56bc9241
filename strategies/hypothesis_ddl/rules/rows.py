"""Rules about the rows of one table: each by itself, in groups, and in their order."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.rules.base import WHOLE, Duration, InvalidKey, Names, Rule, Share, in_words, problems_of, span_words
from hypothesis_ddl.rules.timeline import Timeline, check_unit
from hypothesis_ddl.sql import all_of, where_clause


class Flaw(NamedTuple):
    """One way in which a row can break a rule."""

    condition: str
    """SQL that is true of a bad row."""
    words: str
    """What is wrong with such a row: `total is NULL`."""
    example: str = ""
    """SQL for a value to show."""


@dataclass(frozen=True, kw_only=True)
class RowRule(Rule):
    """A rule that counts bad rows. It is red when they exceed both `strays`, a number, and `tolerance`, a share."""

    where: str = ""
    """A condition that chooses the rows."""
    tolerance: Share = 0
    strays: int = 0
    clock: str = ""
    unit: str = ""
    last: Duration = 0
    """Look only at the rows whose `clock` is at most this far behind the newest."""

    @abstractmethod
    def flaws(self, dialect: Dialect) -> Iterator[Flaw]: ...

    def check(self) -> None:
        check_unit("unit", self.unit)
        if bool(self.clock) != bool(self.last):
            raise InvalidKey("clock" if self.clock else "last", "`clock` and `last` go together. Give both or neither.")
        if self.tolerance >= WHOLE:
            raise InvalidKey("tolerance", "With this tolerance the rule could never fail. Write a share below 100%.")

    def source(self, dialect: Dialect) -> str:
        """What follows FROM."""
        return dialect.table_ref(self.table) + self.chosen(dialect)

    def count_all(self) -> str:
        """The aggregate over `source` that gives the number of rows looked at."""
        return "count(*)"

    def count_bad(self, dialect: Dialect, flaw: Flaw) -> str:
        return dialect.count_where(flaw.condition)

    def group_by(self, dialect: Dialect, values: Sequence[str]) -> str:
        """A GROUP BY clause. Sorting the recent rows is far quicker than walking an index of all rows for its order."""
        if self.last:
            values = [dialect.unindexed(value) for value in values]
        return f"GROUP BY {', '.join(values)}"

    def chosen(self, dialect: Dialect, alias: str = "", *more: str) -> str:
        """A WHERE clause for the rows that it looks at, or nothing."""
        conditions = [*more, enclosed(self.where)] if self.where else [*more]
        if self.clock:
            conditions.append(Timeline(dialect, self.table, self.clock, self.unit, alias=alias).window(WINDOW_START))
        return where_clause(all_of(*conditions))

    def sql(self, dialect: Dialect) -> str:
        tables, queries = [], []
        if self.clock:
            newest = Timeline(dialect, self.table, self.clock, self.unit).newest
            # If no row has a clock that can be read, the window holds them all.
            start = f"coalesce(max(_at) - {self.last}, 0)"
            tables.append(f"_window AS (SELECT {start} AS start FROM (SELECT {newest} AS _at) AS _moment)")
        flaws = list(self.flaws(dialect))
        for first in range(0, len(flaws), _FLAWS_IN_ONE_SCAN):
            name, figures = f"_counted_{first}", [f"{self.count_all()} AS total"]
            problems = []
            for at, flaw in enumerate(flaws[first : first + _FLAWS_IN_ONE_SCAN]):
                figures.append(f"{self.count_bad(dialect, flaw)} AS bad_{at}")
                if flaw.example:
                    example = dialect.aggregate_where("min", dialect.exact_text(flaw.example), flaw.condition)
                    figures.append(f"{example} AS example_{at}")
                problems.append(self._problem(dialect, flaw, at))
            queries.append(problems_of(name, problems))
            tables.append(f"{name} AS (SELECT {', '.join(figures)}\n  FROM {self.source(dialect)})")
        return "WITH " + ",\n".join(tables) + "\n" + dialect.union_all(queries)

    @property
    def rows_in_words(self) -> str:
        """What the counted rows are called in a problem."""
        return f"rows of its last {span_words(self.last)}" if self.last else "rows"

    def _problem(self, dialect: Dialect, flaw: Flaw, at: int) -> tuple[str, str]:
        template = f"{flaw.words} in {slot('bad')} of {slot('total')} {self.rows_in_words}"
        text = dialect.sentence(template, bad=f"bad_{at}", total="total")
        if flaw.example:
            such_as = dialect.concat("', such as '", f"substr(example_{at}, 1, 60)")
            text = dialect.concat(text, f"coalesce({such_as}, '')")
        too_many = f"bad_{at} > {self.strays}"
        if self.tolerance:
            too_many += f" AND bad_{at} * {WHOLE} > total * {self.tolerance}"
        return text, too_many


_FLAWS_IN_ONE_SCAN = 200
"""Engines limit the columns of a query, and each flaw takes two."""
WINDOW_START = "(SELECT start FROM _window)"


def enclosed(sql: str) -> str:
    """An expression from a spec in parentheses, so that it can stand in a larger one even if it ends in a comment."""
    return f"({sql}\n)" if "--" in sql else f"({sql})"


@dataclass(frozen=True, kw_only=True)
class NotNull(RowRule):
    """The columns have a value."""

    kind = "not-null"
    parts = ("columns",)
    columns: Names

    @property
    def sentence(self) -> str:
        rows = f"where {self.where}" if self.where else f"in {'nearly ' * bool(self.strays or self.tolerance)}every row"
        return f"{self.table} has {in_words(self.columns)} {rows}"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        return (Flaw(f"{dialect.identifier(column)} IS NULL", f"{column} is NULL") for column in self.columns)


@dataclass(frozen=True, kw_only=True)
class Unique(RowRule):
    """No two rows agree in all of these columns. A row whose first column is NULL passes."""

    kind = "unique"
    columns: Names
    ignoring: str = ""
    """`padding`, or `case` for both."""

    @property
    def sentence(self) -> str:
        loosely = f", even but for {self.ignoring}" if self.ignoring else ""
        recent = f" within a {span_words(self.last)}" if self.last and self.tolerance else ""
        return (
            f"{self.table} {'seldom' if self.tolerance else 'never'} repeats"
            f" its {', '.join(self.columns)}{loosely}{recent}"
        )

    def check(self) -> None:
        super().check()
        if self.ignoring not in ("", "padding", "case"):
            raise InvalidKey("ignoring", f"`ignoring` cannot be {self.ignoring}. Use padding, or case for both.")

    def source(self, dialect: Dialect) -> str:
        values = [dialect.identifier(column) for column in self.columns]
        first = values[0]
        if self.ignoring:
            values = [f"trim({dialect.exact_text(value)}, ' ')" for value in values]
        if self.ignoring == "case":
            values = [dialect.lower_case(value) for value in values]
        rows = dialect.table_ref(self.table) + self.chosen(dialect, "", f"{first} IS NOT NULL")
        # Grouping takes half the time of numbering the rows in a window.
        return f"(SELECT {values[0]} AS value, count(*) AS size FROM {rows} {self.group_by(dialect, values)}) AS _alike"

    def count_all(self) -> str:
        return "CAST(sum(size) AS BIGINT)"

    def count_bad(self, dialect: Dialect, flaw: Flaw) -> str:
        return "CAST(sum(size - 1) AS BIGINT)"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        yield Flaw("size > 1", f"({', '.join(self.columns)}) repeats that of another row", "value")


@dataclass(frozen=True, kw_only=True)
class EachRow(RowRule):
    """A condition is true of each row. As in a CHECK, NULL passes."""

    kind = "each-row"
    holds: str
    means: str = ""
    """The condition in words, where its SQL is hard to read."""

    @property
    def sentence(self) -> str:
        return f"in {self.table}, {self.means or self.holds}"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        yield Flaw(f"NOT {enclosed(self.holds)}", f"`{self.means or self.holds}` is false")


@dataclass(frozen=True, kw_only=True)
class EachGroup(RowRule):
    """A condition on aggregates is true of each group of rows, or without `by` of the whole table. NULL passes."""

    kind = "each-group"
    holds: str
    by: Names = ()
    means: str = ""
    """The condition in words, where its SQL is hard to read."""

    @property
    def sentence(self) -> str:
        groups = f"for each {', '.join(self.by)} of" if self.by else "in"
        return f"{groups} {self.table}, {self.means or self.holds}"

    @property
    def rows_in_words(self) -> str:
        return f"groups of its last {span_words(self.last)}" if self.last else "groups"

    def source(self, dialect: Dialect) -> str:
        keys, table = [dialect.identifier(column) for column in self.by], dialect.table_ref(self.table)
        # The count makes it one group even where the condition has no aggregate of these rows.
        figures = f"{enclosed(self.holds)} AS holds, count(*) AS size"
        if not keys:
            return f"(SELECT {figures} FROM {table}{self.chosen(dialect)}) AS _groups"
        rows = table + self.chosen(dialect, "", f"{keys[0]} IS NOT NULL")
        return f"(SELECT {keys[0]} AS name, {figures} FROM {rows} {self.group_by(dialect, keys)}) AS _groups"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        name = dialect.concat(dialect.literal(f"{self.by[0]} "), dialect.text("name")) if self.by else ""
        yield Flaw("NOT holds", f"`{self.means or self.holds}` is false", name)

    def _problem(self, dialect: Dialect, flaw: Flaw, at: int) -> tuple[str, str]:
        if self.by:
            return super()._problem(dialect, flaw, at)
        return dialect.literal(flaw.words), f"bad_{at} > 0"


@dataclass(frozen=True, kw_only=True)
class InOrder(RowRule):
    """In each group, sorted by one column, each row follows from the one before it."""

    kind = "in-order"
    order: str
    by: Names = ()
    never_falls: str = ""
    ends: str = ""
    """The column that holds the next row's value of `order`."""
    holds: str = ""
    """A condition on `this` row and the `previous` one. NULL passes."""
    means: str = ""

    @property
    def sentence(self) -> str:
        claims = [f"{self.never_falls} never falls"] if self.never_falls else []
        claims += [f"{self.ends} is the next {self.order}"] if self.ends else []
        claims += [self.means or self.holds] if self.holds else []
        groups = f"for each {', '.join(self.by)} of" if self.by else "in"
        return f"{groups} {self.table}, {in_words(claims)}"

    def check(self) -> None:
        super().check()
        if not (self.never_falls or self.ends or self.holds):
            raise InvalidKey("rule", "This rule asks for nothing. Add `never_falls`, `ends` or `holds`.")
        if self.holds and (self.never_falls or self.ends):
            raise InvalidKey("holds", "`holds` cannot stand beside `never_falls` or `ends`. Write two rules.")

    def source(self, dialect: Dialect) -> str:
        order, groups = dialect.identifier(self.order), [dialect.identifier(column) for column in self.by]
        partition = f"PARTITION BY {', '.join(groups)} " if groups else ""
        columns, known = [f"{groups[0] if groups else order} AS name"], [order, *groups]
        if self.holds:
            rows = dialect.table_ref(self.table) + self.chosen(dialect, "", *(f"{each} IS NOT NULL" for each in known))
            # One count runs through all groups, so that the join needs a single number.
            numbered = f"(SELECT *, row_number() OVER (ORDER BY {', '.join([*groups, order])}) AS _nth FROM {rows})"
            follows = all_of("previous._nth = this._nth - 1", *(f"previous.{each} = this.{each}" for each in groups))
            return f"{numbered} AS this JOIN {numbered} AS previous ON {follows}"
        if self.never_falls:
            # Rows of one moment are in no order, so they cannot fall.
            meter = dialect.identifier(self.never_falls)
            columns += [f"{meter} AS meter", f"lag({meter}) OVER ({partition}ORDER BY {order}, {meter}) AS earlier"]
            known.append(meter)
        if self.ends:
            end = dialect.identifier(self.ends)
            columns += [f"{end} AS ending", f"lead({order}) OVER ({partition}ORDER BY {order}, {end}) AS next_start"]
        rows = dialect.table_ref(self.table) + self.chosen(dialect, "", *(f"{column} IS NOT NULL" for column in known))
        return f"(SELECT {', '.join(columns)} FROM {rows}) AS _ordered"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        column = (self.by or (self.order,))[0]
        value = f"this.{dialect.identifier(column)}" if self.holds else "name"
        name = dialect.concat(dialect.literal(f"{column} "), dialect.text(value))
        if self.holds:
            yield Flaw(f"NOT {enclosed(self.holds)}", f"`{self.means or self.holds}` is false", name)
        if self.never_falls:
            yield Flaw("meter < earlier", f"{self.never_falls} falls", name)
        if self.ends:
            overlaps = "next_start IS NOT NULL AND (ending IS NULL OR ending > next_start)"
            yield Flaw(overlaps, f"{self.ends} is after the next {self.order}", name)
            yield Flaw("ending < next_start", f"{self.ends} leaves a gap before the next {self.order}", name)
