"""The rule that each value of a column has a certain form."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hypothesis_ddl.dialects.base import Dialect
from hypothesis_ddl.dialects.expressions import CAPITALS, SMALL_LETTERS
from hypothesis_ddl.dialects.times import is_pattern
from hypothesis_ddl.profile.facts import DAY
from hypothesis_ddl.profile.words import ARTEFACTS, PLACEHOLDERS
from hypothesis_ddl.rules.base import Duration, InvalidKey, Names, in_words
from hypothesis_ddl.rules.rows import Flaw, RowRule
from hypothesis_ddl.rules.timeline import check_unit

Condition = Callable[[Dialect, str], str]
"""Gives SQL that is true of a wrong value."""


def among(dialect: Dialect, value: str, texts: Names) -> str:
    return f"{dialect.exact_text(value)} IN ({', '.join(map(dialect.literal, texts))})"


def padded(dialect: Dialect, value: str) -> str:
    text = dialect.text(value)
    return f"length({text}) > length(trim({text}, ' '))"


def blank(dialect: Dialect, value: str) -> str:
    # Only a text that sorts before every visible character can be blank, and comparing is far quicker than trimming.
    return f"({dialect.exact_text(value)} < '!' AND length({dialect.trimmed(dialect.text(value))}) = 0)"


def _time_like(gap: str) -> Condition:
    """Text is no time, or has something other than `gap` after its date."""

    def condition(dialect: Dialect, value: str) -> str:
        text = dialect.exact_text(value)
        other_gap = f" OR substr({text}, 11, 1) <> '{gap}'" if gap else ""
        return dialect.not_a_time(text) + other_gap

    return condition


def _garbled(dialect: Dialect, value: str) -> str:
    """The text has U+FFFD, or a UTF-8 sequence as Latin-1 or Windows-1252 shows it."""
    runs = (("Â-ÅÎ-Ñ", "\x80-¿"), ("à-ð", "\x80-¿€", "\x80-¿™œ"), ("\ufffd",))
    return " OR ".join(dialect.matches(dialect.exact_text(value), run) for run in runs)


def _negative(dialect: Dialect, value: str) -> str:
    endless = f"lower({dialect.text(value)}) IN ('-inf', '-infinity')"
    return f"coalesce({dialect.number(value)} < 0, {endless})"


def _padded_or_has(letters: str) -> Condition:
    return lambda dialect, value: f"{padded(dialect, value)} OR {dialect.matches(dialect.exact_text(value), [letters])}"


FORMS: dict[str, tuple[str, Condition]] = {
    "numbers": ("is not a number", lambda dialect, value: dialect.not_a_number(value)),
    "not-negative": ("is negative", _negative),
    "not-blank": ("is blank", blank),
    "not-artefacts": ("is a program's word for no value", lambda dialect, value: among(dialect, value, ARTEFACTS)),
    "not-placeholders": ("is a placeholder", lambda dialect, value: among(dialect, value, PLACEHOLDERS)),
    "trimmed": ("is padded", padded),
    "lower-case": ("is padded, or not in lower case", _padded_or_has(CAPITALS)),
    "upper-case": ("is padded, or not in upper case", _padded_or_has(SMALL_LETTERS)),
    "clean-text": ("is garbled by a wrong encoding", _garbled),
    "json": ("is not JSON", lambda dialect, value: f"{dialect.json_start(value)} = '?'"),
    "json-objects": ("is not a JSON object", lambda dialect, value: f"{dialect.json_start(value)} <> '{{'"),
    "json-arrays": ("is not a JSON array", lambda dialect, value: f"{dialect.json_start(value)} <> '['"),
    "dates": ("is not a date like 2000-12-31", _time_like("")),
    "times": ("is not a time like 2000-12-31 23:59", _time_like(" ")),
    "iso-times": ("is not a time like 2000-12-31T23:59", _time_like("T")),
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
    below: float | None = None
    """A bound on the size of a number, whatever its sign."""
    ahead: Duration | None = None
    """How far in the future a time may lie. None may be 1970-01-01, which is how a missing time arrives."""
    written: str = ""
    """The unit of those times, or the pattern of `dates`."""

    @property
    def sentence(self) -> str:
        traits = [self.are.replace("-", " ")] if self.are else []
        traits += ["of full length"] * bool(self.shortest) + ["known"] * bool(self.one_of)
        traits += [f"below {self.below:,}"] if self.below else []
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
        if not (self.are or self.shortest or self.one_of or self.below or self.ahead is not None):
            raise InvalidKey("rule", "This rule asks for nothing. Add `are`, `shortest`, `one_of`, `below` or `ahead`.")

    def flaws(self, dialect: Dialect) -> Iterator[Flaw]:
        for column in self.columns:
            value, wrong = dialect.identifier(column), {}
            if self.are == "dates" and is_pattern(self.written):
                wrong[f"is not a date like {self.written}"] = f"{dialect.seconds(value, self.written)} IS NULL"
            elif self.are:
                wrong[FORMS[self.are][0]] = FORMS[self.are][1](dialect, value)
            if self.shortest:
                wrong[f"is shorter than {self.shortest}"] = f"length({dialect.text(value)}) < {self.shortest}"
            if self.one_of:
                wrong["is unknown"] = f"NOT {among(dialect, value, self.one_of)}"
            if self.below:
                wrong[f"is {self.below:,} or more in size"] = f"abs({dialect.number(value)}) >= {self.below}"
            if self.ahead is not None:
                seconds = dialect.seconds(value, self.written)
                wrong["is in the future"] = f"{seconds} > {dialect.now} + {self.ahead}"
                wrong["is 1970-01-01"] = f"{seconds} = 0"
            for words, condition in wrong.items():
                yield Flaw(f"{value} IS NOT NULL AND ({condition})", f"{column} {words}", value)
