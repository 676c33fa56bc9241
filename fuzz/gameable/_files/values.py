"""Durations, shares, times and assertions as people type them. Each parser's ValueError holds the cure."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime
from fractions import Fraction

from gameable._model.specs import Compare, Op, QueryProbe

_DECIMAL = r"[0-9]{1,12}(?:\.[0-9]{0,12})?|\.[0-9]{1,12}"
_SPAN = re.compile(rf"({_DECIMAL})\s*([a-z]*)\s*")
_SECONDS = {
    "ms": Fraction(1, 1000),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Fraction(1)),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), Fraction(60)),
    **dict.fromkeys(("h", "hr", "hour", "hours"), Fraction(3600)),
}
_LONGEST = 7 * 24 * 3600
_SYMBOLS = {">=": Op.GTE, "<=": Op.LTE, "!=": Op.NE, "<>": Op.NE, "==": Op.EQ, "=": Op.EQ, ">": Op.GT, "<": Op.LT}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+\u2212]?[0-9]+(?:[,_'\s][0-9]+)*(?:[.,][0-9]+)?|[-+]?[0-9]{1,3}(?:\.[0-9]{3})+(?:,[0-9]+)?")
_QUANTITY = re.compile(
    r"([$€£<>=~]{0,2})\s?([-+]?[0-9]{1,20}(?:,[0-9]{3})*(?:\.[0-9]{1,20})?)\s*((?:[^\W\d]|[%/ $€£])*)"
)
QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|/\*(?s:.*?)(?:\*/|\Z)|(--.*)""")
_PLACEHOLDER = re.compile(
    r"""(?<!%)  # In a LIKE pattern, it is what the check looks for.
    (?: \{\{-?\s*[A-Za-z_][\w.]*\s*(?:[(|\[][^{}]{0,200})?-?\}\}  # Unlike PostgreSQL's '{{1,2},{3,4}}'.
      | \{%-?\s*(?:if|for|set|include|macro)\s[^{}]{0,200}%\}
      | \$__[A-Za-z]\w*+(?!\$) | \$\{[A-Za-z_][^{}]{0,80}\} | (?<=')\$[A-Za-z_]\w*(?=') | %\([A-Za-z_]\w*\)s )""",
    re.VERBOSE,
)
_CURLY = re.compile("[\u2018-\u201f].*[\u2018-\u201f]")
_WORDS = {"true": True, "false": False, "null": None}
# The engine unrolls a repeat's lower bound, and a large one would take gigabytes.
_HUGE_REPEAT = re.compile(r"(?<!\\)\{0*[1-9][0-9]{5,}(?:,[0-9]*)?\}")
_LABEL_WIDTH = 72

Value = bool | int | float | str | None


def parse_duration(text: str) -> float:
    """Seconds, from `60s`, `2m`, `500ms`, `1h`, `1m30s` or a bare number."""
    rest = text.strip().lower()
    if re.fullmatch(_DECIMAL, rest):
        rest += "s"
    seconds = Fraction(0)
    while (span := _SPAN.match(rest)) and span[2] in _SECONDS:
        seconds += Fraction(span[1]) * _SECONDS[span[2]]
        rest = rest[span.end() :]
    if rest or not 0 < seconds <= _LONGEST:
        raise ValueError(
            f"{text!r} is not a duration above zero and within a week. Write it like 500ms, 60s, 2m or 1h."
        )
    return float(seconds)


def parse_share(text: str) -> int:
    """Basis points, from `20%` or `0.25%`. A bare number could be a fraction or a percentage, so only 0 is taken."""
    if text.strip() == "0":
        return 0
    match = re.fullmatch(rf"({_DECIMAL})\s*%", text.strip())
    points = Fraction(match[1]) * 100 if match else None
    if points is None or points > 10_000 or points.denominator != 1:
        raise ValueError(f"{text!r} is not a share. Write a percentage from 0% to 100%, like 20% or 0.25%.")
    return points.numerator


def parse_time(text: str) -> datetime:
    """An ISO 8601 date or time, in UTC. One without a zone is in UTC already."""
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
        return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time. Write it like 2026-01-31 or 2026-01-31T09:30:00Z.") from None


def probe_from_words(query: str, compare: str) -> QueryProbe:
    """A probe from an assertion such as `gte 100`, `>= 100`, `contains foo` or `no-rows`."""
    if not query.strip():
        raise ValueError("The query is empty. Give one SELECT statement.")
    if re.fullmatch(r"no[-_ ]rows", compare.strip().lower()):
        return QueryProbe(query, label=default_label(query), no_rows=True)
    match = re.fullmatch(r"([<>=!]+|[A-Za-z_-]+(?=\s))\s*(\S.*)", compare.strip(), re.DOTALL)
    name = match[1].lower().replace("-", "_") if match else ""
    if not match or name not in {*_SYMBOLS, *Op}:
        raise ValueError(
            f'{compare!r} is not an assertion. Write "no-rows", or an op and a value like "gte 100". '
            f"The ops are {', '.join(Op)}."
        )
    op, written = _SYMBOLS.get(name) or Op(name), match[2]
    if len(written) > 1 and written[0] == written[-1] and written[0] in "'\"":
        checked = checked_compare(op, written[1:-1], None)
    else:
        checked = checked_compare(op, _WORDS.get(written.lower(), parse_number(written)), written)
    return QueryProbe(query, (checked,), default_label(query))


def parse_number(text: str) -> int | float | str:
    """The decimal number that the text spells, or else the text."""
    if not _NUMBER.fullmatch(text):
        return text
    # int() refuses thousands of digits.
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 1000 else float(text)


def split_quantity(text: str) -> tuple[Fraction, str] | None:
    """The number and the unit of text such as `5%`, `$20` or `500 rows`; None for any other text."""
    found = _QUANTITY.fullmatch(text.strip())
    if not found or not (found[1] or found[3]):
        return None
    return Fraction(found[2].replace(",", "")), f"{found[1]}{found[3]}".lower()


def unfilled_variables(sql: str) -> list[str]:
    """The placeholders of Jinja, Grafana, a shell or Python that stand in the SQL, outside its comments."""
    code = QUOTED_OR_COMMENT.sub(lambda found: found[0] if found[0][0] in "'\"" else " ", sql)
    return list(dict.fromkeys(_PLACEHOLDER.findall(code)))


def checked_compare(op: Op, value: Value, bare: str | None, column: int = 0) -> Compare:
    """Refuses a value that makes no sense for its op. `bare` is the value as written, where it had no quotes."""
    if bare and _CURLY.fullmatch(bare):
        raise ValueError("These curly quotes would be part of the value. Use straight ones, around them if they are.")
    if op in (Op.CONTAINS, Op.MATCHES):
        return Compare(op, _checked_pattern(op, value if bare is None or value is None else bare))
    if op is Op.EQ_COL and (type(value) is not int or value < 0):
        raise ValueError("The value of eq_col is not a column index. Write a whole number, 0 for the first column.")
    if op is Op.EQ_COL and value == column:
        raise ValueError(f"eq_col {column} compares a column with itself. Name another; the first column is 0.")
    if value is None and op not in (Op.EQ, Op.NE):
        raise ValueError(f"Nothing is {op} null. Give a value, or use eq or ne.")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{bare} is not a finite number. Write one, or quote it if it is text.")
    if isinstance(value, str) and bare is not None and _GROUPED.fullmatch(bare):
        raise ValueError(
            f"{bare} would be compared as text. Write a number like 20000 or 0.5, or quote it if it is text."
        )
    return Compare(op, value)


def _checked_pattern(op: Op, value: Value) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"{op} has no text to look for. Give it some, in quotes.")
    if op is Op.MATCHES:
        import regex  # The engine that will run it: `re` takes other patterns.

        if _HUGE_REPEAT.search(value):
            raise ValueError("This regex repeats something 100,000 times or more. Compare length() instead.")
        try:
            regex.compile(value)
        except (regex.error, RecursionError, ValueError) as error:
            raise ValueError(f"Invalid regex: {error}. Escape it with \\, or use contains for plain text.") from None
    return value


def default_label(code: str) -> str:
    """The label of a probe that has none: its query or command, shortened to one line."""
    line = " ".join(code.split())
    return line if len(line) <= _LABEL_WIDTH else line[: _LABEL_WIDTH - 3] + "..."
