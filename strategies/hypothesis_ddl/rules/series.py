"""The rule that compares each new reading with the last one of the same thing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.rules.base import InvalidKey, Names, in_words
from hypothesis_ddl.rules.rows import WINDOW_START, Flaw, RowRule
from hypothesis_ddl.rules.timeline import Timeline


@dataclass(frozen=True, kw_only=True)
class Series(RowRule):
    """In the rows of the newest day, no number leaps, or some number moves. `last` is how far it looks back.

    A leap is one from both of the two rows before, so that the return to normal after one bad row is none.
    """

    kind = "series"
    parts = ("steady",)
    steady: Names = ()
    """The columns that stay within `factor` of their last value."""
    factor: float = 3
    above: int = 0
    """Sizes below this count as this, since small counts often leap."""
    moving: Names = ()
    """The columns that are not all as in the row before, as they are when a source serves a stale copy."""
    back: int = 1
    """How many rows back the one before is: 24 compares hourly rows with those of the day before."""
    by: Names = ()

    @property
    def sentence(self) -> str:
        claims = [f"no leap in {in_words(self.steady)}"] if self.steady else []
        if self.moving:
            claims.append(f"new figures in {in_words(self.moving)}")
        subject = f"each {', '.join(self.by)} of {self.table}" if self.by else self.table
        return f"{subject} has {in_words(claims)}"

    @property
    def rows_in_words(self) -> str:
        return "rows of its newest day"

    def check(self) -> None:
        super().check()
        if not self.clock:
            raise InvalidKey("rule", "This series rule has no `clock` and `last`. Add them.")
        if bool(self.steady) == bool(self.moving):
            raise InvalidKey("rule", "Give either `steady` or `moving`.")
        if not self.back:
            raise InvalidKey("back", "With 0 a row is compared with itself. Write 1 or more.")
        if self.factor <= 1:
            raise InvalidKey("factor", "`factor` makes no sense so. Write a number above 1.")

    def sql(self, dialect: Dialect) -> str:
        timeline = Timeline(dialect, self.table, self.clock, self.unit)
        return dialect.union_all([super().sql(dialect), timeline.unreadable(f"{WINDOW_START} = 0")])

    def source(self, dialect: Dialect) -> str:
        seconds = Timeline(dialect, self.table, self.clock, self.unit).seconds
        keys = [f"{dialect.identifier(column)} AS key_{at}" for at, column in enumerate(self.by)]
        numbers = [dialect.number(dialect.identifier(column)) for column in self.steady or self.moving]
        if self.steady:
            numbers = [f"abs({number})" for number in numbers]
        columns = [f"{seconds} AS moment", *keys, *(f"{number} AS new_{at}" for at, number in enumerate(numbers))]
        rows = f"SELECT {', '.join(columns)} FROM {super().source(dialect)}"
        partition = f"PARTITION BY {', '.join(f'key_{at}' for at in range(len(keys)))} " if keys else ""
        # The first number orders the rows of one moment, so that every engine pairs them alike.
        order = f"{partition}ORDER BY moment, coalesce(new_0, 0)"
        earlier = (
            f"lag(new_{at}, {self.back}) OVER ({order}) AS old_{at},"
            f" lag(new_{at}, {2 * self.back}) OVER ({order}) AS older_{at}"
            for at in range(len(numbers))
        )
        paired = f"SELECT *, {', '.join(earlier)} FROM ({rows}) AS _rows WHERE moment IS NOT NULL"
        return f"({paired}) AS _paired WHERE moment > {WINDOW_START} + {self.last - DAY}"

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        name = dialect.concat(dialect.literal(f"{self.by[0]} "), dialect.text("key_0")) if self.by else ""
        for at, column in enumerate(self.steady):
            new, old, older = f"new_{at}", f"old_{at}", f"coalesce(older_{at}, old_{at})"
            up = " AND ".join(f"{new} / {self.factor} > {size}" for size in (old, older, self.above))
            down = " AND ".join(
                f"{large} / {self.factor} > {small}" for large in (old, older) for small in (new, self.above)
            )
            yield Flaw(f"{up} OR {down}", f"{column} leaps by more than {self.factor} times", name)
        if self.moving:
            moved = " OR ".join(f"new_{at} <> old_{at}" for at in range(len(self.moving)))
            compared = " OR ".join(f"new_{at} = old_{at}" for at in range(len(self.moving)))
            yield Flaw(f"({compared}) AND NOT coalesce({moved}, FALSE)", "the figures are those of an earlier row")
