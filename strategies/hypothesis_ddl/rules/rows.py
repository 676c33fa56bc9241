"""Rules about the rows of one table: each by itself, in groups, and in their order."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import slot
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.profile.words import ARTEFACTS, PLACEHOLDERS
from hypothesis_ddl.rules.base import WHOLE, Duration, InvalidKey, Names, Rule, Share, in_words, span_words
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

    def chosen(self, dialect: Dialect, alias: str = "", *more: str) -> str:
        """A WHERE clause for the rows that it looks at, or nothing."""
        conditions = [*more, enclosed(self.where)] if self.where else [*more]
        if self.clock:
            conditions.append(Timeline(dialect, self.table, self.clock, self.unit, alias=alias).since(_START))
        return where_clause(all_of(*conditions))

    def sql(self, dialect: Dialect) -> str:
        flaws = list(self.flaws(dialect))
        figures = ["count(*) AS total"]
        for at, flaw in enumerate(flaws):
            figures.append(f"count(*) FILTER (WHERE {flaw.condition}) AS bad_{at}")
            if flaw.example:
                figures.append(f"min({dialect.text(flaw.example)}) FILTER (WHERE {flaw.condition}) AS example_{at}")
        tables = [f"_counted AS (SELECT {', '.join(figures)}\n  FROM {self.source(dialect)})"]
        if self.clock:
            start = f"{Timeline(dialect, self.table, self.clock, self.unit).newest} - {self.last}"
            tables.insert(0, f"_window AS (SELECT {start} AS start)")
        problems = (self._problem(dialect, flaw, at) for at, flaw in enumerate(flaws))
        return "WITH " + ",\n".join(tables) + "\n" + "\nUNION ALL ".join(problems)

    def _problem(self, dialect: Dialect, flaw: Flaw, at: int) -> str:
        window = f" of its last {span_words(self.last)}" if self.last else ""
        template = f"{flaw.words} in {slot('bad')} of {slot('total')} rows{window}"
        text = dialect.sentence(template, bad=f"bad_{at}", total="total")
        text += f" || coalesce(', such as ' || substr(example_{at}, 1, 60), '')" if flaw.example else ""
        too_many = f" AND bad_{at} * {WHOLE} > total * {self.tolerance}" if self.tolerance else ""
        return f"SELECT {text} AS problem FROM _counted WHERE bad_{at} > {self.strays}{too_many}"


_START = "(SELECT start FROM _window)"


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


def _among(texts: Names) -> Callable[[Dialect, str], str]:
    return lambda dialect, value: f"{dialect.text(value)} IN ({', '.join(map(dialect.literal, texts))})"


def _time_like(gap: str) -> Callable[[Dialect, str], str]:
    return lambda dialect, value: f"{dialect.text(value)} NOT LIKE '____-__-__{gap}' OR {dialect.not_a_time(value)}"


def _garbled(dialect: Dialect, value: str) -> str:
    """A condition: the text has U+FFFD, or a UTF-8 sequence as Latin-1 or Windows-1252 shows it."""
    runs = (("Â-ÅÎ-Ñ", "\x80-¿"), ("à-ð", "\x80-¿€", "\x80-¿™œ"), ("\ufffd",))
    return " OR ".join(dialect.matches(dialect.text(value), run) for run in runs)


def _recased(function: str) -> Callable[[Dialect, str], str]:
    return lambda dialect, value: dialect.differs(dialect.text(value), f"{function}(trim({dialect.text(value)}))")


FORMS: dict[str, tuple[str, Callable[[Dialect, str], str]]] = {
    "numbers": ("is not a number", lambda dialect, value: dialect.not_a_number(value)),
    "not-negative": ("is negative", lambda _, value: f"{value} < 0"),
    "not-blank": ("is blank", lambda dialect, value: f"{dialect.trimmed(dialect.text(value))} = ''"),
    "not-artefacts": ("is a program's word for no value", _among(ARTEFACTS)),
    "not-placeholders": ("is a placeholder", _among(PLACEHOLDERS)),
    "trimmed": (
        "is padded",
        lambda dialect, value: dialect.differs(dialect.text(value), f"trim({dialect.text(value)})"),
    ),
    "lower-case": ("is padded, or not in lower case", _recased("lower")),
    "upper-case": ("is padded, or not in upper case", _recased("upper")),
    "clean-text": ("is garbled by a wrong encoding", _garbled),
    "json": ("is not JSON", lambda dialect, value: f"{dialect.json_start(value)} = '?'"),
    "json-objects": ("is not a JSON object", lambda dialect, value: f"{dialect.json_start(value)} <> '{{'"),
    "json-arrays": ("is not a JSON array", lambda dialect, value: f"{dialect.json_start(value)} <> '['"),
    "dates": ("is not a date like 2000-12-31", _time_like("%")),
    "times": ("is not a time like 2000-12-31 23:59", _time_like(" %")),
    "iso-times": ("is not a time like 2000-12-31T23:59", _time_like("T%")),
    # Zero and below may stand for "never". Where a column takes text, text sorts above every number.
    "epoch-seconds": ("is not in epoch seconds", lambda _, value: f"{value} > 1e11"),
    "epoch-milliseconds": ("is not in epoch milliseconds", lambda _, v: f"{v} BETWEEN 1e8 AND 1e10 OR {v} > 1e14"),
    "julian-days": ("is not in Julian days", lambda _, value: f"{value} > 1e7"),
}
"""What `are` may say, each with the words and the condition for a value that is not so."""


@dataclass(frozen=True, kw_only=True)
class Values(RowRule):
    """The columns' values have a form, a least length, one of a few values, or lie in the past. NULL passes."""

    kind = "values"
    parts = ("columns",)
    columns: Names
    are: str = ""
    shortest: int = 0
    one_of: Names = ()
    ahead: Duration | None = None
    """How far in the future a time may lie. None may be 1970-01-01, which is how a missing time arrives."""
    written: str = ""
    """The unit of those times."""

    @property
    def sentence(self) -> str:
        traits = [self.are.replace("-", " ")] if self.are else []
        traits += ["of full length"] * bool(self.shortest) + ["known"] * bool(self.one_of)
        traits += [] if self.ahead is None else ["in the past" if self.ahead >= DAY else "not ahead of the clock"]
        return (
            f"{'most' if self.tolerance else 'the'} values of {in_words(self.columns)}"
            f" in {self.table} are {in_words(traits)}"
        )

    def check(self) -> None:
        super().check()
        check_unit("written", self.written)
        if self.are and self.are not in FORMS:
            raise InvalidKey("are", f"`are` cannot be {self.are}. Use one of {', '.join(FORMS)}.")
        if not (self.are or self.shortest or self.one_of or self.ahead is not None):
            raise InvalidKey("rule", "This rule asks for nothing. Add `are`, `shortest`, `one_of` or `ahead`.")

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        for column in self.columns:
            value, wrong = dialect.identifier(column), {}
            if self.are:
                wrong[FORMS[self.are][0]] = FORMS[self.are][1](dialect, value)
            if self.shortest:
                wrong[f"is shorter than {self.shortest}"] = f"length({dialect.text(value)}) < {self.shortest}"
            if self.one_of:
                wrong["is unknown"] = f"NOT {_among(self.one_of)(dialect, value)}"
            if self.ahead is not None:
                seconds = dialect.seconds(value, self.written)
                wrong["is in the future"] = f"{seconds} > {dialect.now} + {self.ahead}"
                wrong["is 1970-01-01"] = f"{seconds} = 0"
            for words, condition in wrong.items():
                yield Flaw(f"{value} IS NOT NULL AND ({condition})", f"{column} {words}", value)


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
            values = [f"{'lower' * (self.ignoring == 'case')}(trim({dialect.text(value)}))" for value in values]
        nth = f"row_number() OVER (PARTITION BY {', '.join(values)})"
        rows = dialect.table_ref(self.table) + self.chosen(dialect, "", f"{first} IS NOT NULL")
        return f"(SELECT {first} AS value, {nth} AS nth FROM {rows}) AS _numbered"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        yield Flaw("nth > 1", f"({', '.join(self.columns)}) repeats that of another row", "value")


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
class EachGroup(Rule):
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

    def sql(self, dialect: Dialect) -> str:
        keys, claim = [dialect.identifier(column) for column in self.by], f"`{self.means or self.holds}` is false"
        rows = dialect.table_ref(self.table)
        if not keys:
            checked = f"(SELECT {enclosed(self.holds)} AS holds, count(*) AS total FROM {rows}) AS _checked"
            return f"SELECT {dialect.literal(claim)} AS problem FROM {checked} WHERE NOT holds"
        groups = f"SELECT {keys[0]} AS name, {enclosed(self.holds)} AS holds FROM {rows} WHERE {keys[0]} IS NOT NULL"
        figures = f"count(*) AS bad, min({dialect.text('name')}) AS example"
        counted = f"SELECT {figures} FROM ({groups} GROUP BY {', '.join(keys)}) AS _groups WHERE NOT holds"
        template = f"{claim} for {slot('bad')} values of {self.by[0]}, such as {slot('example')}"
        text = dialect.sentence(template, bad="bad", example="example")
        return f"SELECT {text} AS problem\nFROM ({counted}) AS _counted WHERE bad > 0"


@dataclass(frozen=True, kw_only=True)
class InOrder(RowRule):
    """In each group, sorted by one column, a meter never falls, or each version ends where the next begins."""

    kind = "in-order"
    order: str
    by: Names = ()
    never_falls: str = ""
    ends: str = ""
    """The column that holds the next row's value of `order`."""

    @property
    def sentence(self) -> str:
        claims = [f"{self.never_falls} never falls"] if self.never_falls else []
        claims += [f"{self.ends} is the next {self.order}"] if self.ends else []
        groups = f"for each {', '.join(self.by)} of" if self.by else "in"
        return f"{groups} {self.table}, {in_words(claims)}"

    def check(self) -> None:
        super().check()
        if not (self.never_falls or self.ends):
            raise InvalidKey("rule", "This rule asks for nothing. Add `never_falls` or `ends`.")

    def source(self, dialect: Dialect) -> str:
        order, groups = dialect.identifier(self.order), [dialect.identifier(column) for column in self.by]
        partition = f"PARTITION BY {', '.join(groups)} " if groups else ""
        columns, known = [f"{groups[0] if groups else order} AS name"], [order, *groups]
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
        name = f"{dialect.literal((self.by or (self.order,))[0] + ' ')} || {dialect.text('name')}"
        if self.never_falls:
            yield Flaw("meter < earlier", f"{self.never_falls} falls", name)
        if self.ends:
            overlaps = "next_start IS NOT NULL AND (ending IS NULL OR ending > next_start)"
            yield Flaw(overlaps, f"{self.ends} is after the next {self.order}", name)
            yield Flaw("ending < next_start", f"{self.ends} leaves a gap before the next {self.order}", name)
