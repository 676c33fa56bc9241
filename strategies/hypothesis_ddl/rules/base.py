"""What all rules share: their keys as a spec writes them, and how several become one."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from decimal import Decimal
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Self

from hypothesis_ddl.profile.facts import DAY, HOUR, WEEK

if TYPE_CHECKING:
    from hypothesis_ddl.dialects.base import Dialect

Share = int
"""In basis points. A spec writes `20%`."""
Duration = int
"""In seconds. A spec writes `36h`."""
Period = int
"""A duration, or LOAD. A spec writes `1d` or `load`."""
Names = tuple[str, ...]
Key = str | int | float | list[str]

WHOLE = 10_000
LOAD = 0
"""The period of a table whose clock has one value for each batch."""

KINDS: dict[str, type[Rule]] = {}
_SPANS = {"d": DAY, "h": HOUR, "m": 60, "s": 1}
_SPAN_WORDS = {"d": "day", "h": "hour", "m": "minute", "s": "second"}


class InvalidKey(ValueError):
    """One key of a rule is wrong. The message says why, and what to write."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True)
class Plot:
    """One measure of each batch, the oldest first, and the band that a rule allows it."""

    title: str
    values: tuple[float, ...]
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Rule(ABC):
    """Something that the data obeys. Its query gives no row while it holds, and else one sentence for each problem."""

    kind: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ()
    """The keys that are lists of independent items. Rules that differ only in these can be written as one."""
    reads_values: ClassVar[bool] = True
    """False for a rule that only counts rows, or asks the catalogue."""
    table: str

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def sentence(self) -> str:
        """What holds, without any threshold. It is the probe's label."""

    @abstractmethod
    def sql(self, dialect: Dialect) -> str: ...

    def check(self) -> None:  # noqa: B027
        """Raise InvalidKey where the keys do not fit together."""

    @property
    def tables(self) -> Names:
        """Every table that it reads."""
        return (self.table,)

    @property
    def scans(self) -> bool:
        """Whether it reads a whole table. One with a clock reads only recent rows."""
        return self.reads_values and not getattr(self, "clock", "")

    def atoms(self) -> Iterator[Self]:
        """Split it into the smallest rules that together say the same."""
        for part in self.parts:
            yield from (self._with_parts({part: (item,)}) for item in getattr(self, part))
        if not self.parts:
            yield self

    def _with_parts(self, given: Mapping[str, Names]) -> Self:
        """The rule with these of its `parts`, and the others empty."""
        keys: dict[str, Any] = {part: given.get(part, ()) for part in self.parts}
        return replace(self, **keys)

    def to_keys(self) -> dict[str, Key]:
        """As a spec writes it, without what is the default."""
        keys: dict[str, Key] = {"rule": self.kind}
        for field in sorted(fields(self), key=lambda field: (field.default is not MISSING, _is_scope(field.name))):
            if (value := getattr(self, field.name)) != field.default:
                keys[field.name] = _written(str(field.type), value)
        return keys

    @staticmethod
    def from_keys(keys: Mapping[str, object]) -> Rule:
        """The rule that a spec writes so, or InvalidKey."""
        kind = KINDS.get(str(keys["rule"]))
        if kind is None:
            raise InvalidKey("rule", f"There is no rule `{keys['rule']}`. Use one of {', '.join(sorted(KINDS))}.")
        known = {field.name: field for field in fields(kind)}
        for key in keys:
            if key != "rule" and key not in known:
                raise InvalidKey(key, f"A {kind.kind} rule has no `{key}`. Its keys are {', '.join(known)}.")
        for name, field in known.items():
            if field.default is MISSING and (keys.get(name) in (None, []) or not str(keys[name]).strip()):
                raise InvalidKey("rule", f"This {kind.kind} rule has no `{name}`. Add it.")
        values: dict[str, Any] = {key: _read(key, str(known[key].type), keys[key]) for key in keys if key != "rule"}
        rule = kind(**values)
        rule.check()
        return rule


def merged(rules: Iterable[Rule]) -> dict[Rule, list[Rule]]:
    """Join rules that differ only in their `parts`. Maps each result to the rules that it replaces, in their order."""
    groups: dict[Rule, list[Rule]] = {}
    for rule in dict.fromkeys(rules):
        groups.setdefault(rule._with_parts({}), []).append(rule)
    found = {}
    for bare, members in groups.items():
        items = {
            part: tuple(dict.fromkeys(item for each in members for item in getattr(each, part))) for part in bare.parts
        }
        found[bare._with_parts(items)] = members
    return found


def problems_of(source: str, problems: Sequence[tuple[str, str]]) -> str:
    """A query for the sentences whose conditions a row of the source meets. Each problem is SQL for the two.

    It names the source only once, since an engine plans it again for each mention.
    """
    if len(problems) == 1:
        return f"SELECT {problems[0][0]} AS problem FROM {source} WHERE {problems[0][1]}"
    numbers = ", ".join(f"({at})" for at in range(len(problems)))
    texts, conditions = (
        "CASE _nth" + "".join(f"\n  WHEN {at} THEN {sql}" for at, sql in enumerate(part)) + " END"
        for part in zip(*problems, strict=True)
    )
    kinds = f"(WITH _kinds(_nth) AS (VALUES {numbers}) SELECT _nth FROM _kinds) AS _kinds"
    return f"SELECT {texts} AS problem\nFROM {source} CROSS JOIN {kinds}\nWHERE {conditions}"


def in_words(names: Iterable[str]) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    *most, last = names
    if len(most) > 3:
        most, last = most[:3], f"{len(most) - 2} more"
    return f"{', '.join(most)} and {last}" if most else last


def percent(share: Share) -> str:
    return f"{Decimal(share) / 100:f}%"


def span_text(seconds: Duration) -> str:
    return next(f"{seconds // size}{unit}" for unit, size in _SPANS.items() if seconds % size == 0)


def span_words(seconds: Duration) -> str:
    """`36 hours`, or only `day` for one."""
    text = span_text(seconds)
    return _SPAN_WORDS[text[-1]] if text[:-1] == "1" else f"{text[:-1]} {_SPAN_WORDS[text[-1]]}s"


def period_word(every: Period) -> str:
    return {LOAD: "load", HOUR: "hour", DAY: "day", WEEK: "week"}.get(every, "batch")


def read_period(key: str, text: str) -> Period:
    if text.lower() == "load":
        return LOAD
    if period := _read_span(key, text):
        return period
    raise InvalidKey(key, f"`{key}` cannot be {text}. Write it like 1h, 1d, 7d or load.")


def _is_scope(key: str) -> bool:
    """Whether the key chooses the rows that a rule looks at. Such keys are written last."""
    return key in ("where", "tolerance", "strays", "clock", "unit", "last", "every", "delay", "starts", "history")


def _written(declared: str, value: Any) -> Key:
    if declared.startswith("Share"):
        return percent(value)
    if declared.startswith(("Duration", "Period")):
        return "load" if declared.startswith("Period") and value == LOAD else span_text(value)
    return list(value) if isinstance(value, tuple) else value


def _read(key: str, declared: str, value: object) -> object:
    if declared == "Names":
        items = value if isinstance(value, list) else [value]
        if all(isinstance(item, str) and item.strip() and "\0" not in item for item in items):
            return tuple(items)
        raise InvalidKey(key, f"`{key}` must be a list of texts, and none may be empty. Write it like [a, b].")
    text = str(value).strip()
    if isinstance(value, list | dict | bool | None) or "\0" in text:
        raise InvalidKey(key, f"`{key}` must be one text or number. If it is text, put it in quotes.")
    if declared.startswith("Share"):
        if re.fullmatch(r"0|\d{1,6}(\.\d\d?)?\s*%", text, re.ASCII):
            return int(Decimal(text.rstrip("% ")) * 100)
        raise InvalidKey(key, f"`{key}` is a share, and cannot be {text}. Write it like 20% or 0.25%.")
    if declared.startswith("Period"):
        return read_period(key, text)
    if declared.startswith("Duration"):
        return _read_span(key, text)
    if declared.startswith("int"):
        if re.fullmatch(r"\d{1,15}", text, re.ASCII):
            return int(text)
        raise InvalidKey(key, f"`{key}` is a whole number, and cannot be {text}. Write it like 20000.")
    if declared.startswith("float"):
        if re.fullmatch(r"\d{1,20}(\.\d+)?(e[-+]?\d{1,3})?", text, re.ASCII) and 0 < float(text) < inf:
            return int(text) if text.isdigit() else float(text)
        raise InvalidKey(key, f"`{key}` is a number above 0, and cannot be {text}. Write it like 3 or 0.5.")
    return str(value)


def _read_span(key: str, text: str) -> Duration:
    if found := re.fullmatch(r"(\d{1,6})\s*([dhms])", text.lower(), re.ASCII):
        return int(found[1]) * _SPANS[found[2]]
    raise InvalidKey(key, f"`{key}` is a span of time, and cannot be {text}. Write it like 30m, 36h or 7d.")
