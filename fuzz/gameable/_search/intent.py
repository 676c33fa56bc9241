"""What a determiner's owner has shown that they care about. It backs guesses that a few rows could not."""

from __future__ import annotations

import re
from dataclasses import replace

from gameable._model.specs import QueryProbe
from gameable._search.case import Case
from gameable._search.queries import analyse
from hypothesis_ddl.profile.facts import DAY, Hints
from hypothesis_ddl.rules.remedy import is_cure

_SPAN = re.compile(r"'-?\s*(\d+) (second|minute|hour|day)s?'")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY}
_CLOCK = re.compile(r"'now'|\bnow\s*\(|\bcurrent_(date|time)|\b(unixepoch|julianday|datetime|date)\s*\(\s*\)")


def stated(case: Case, dialect: str) -> Hints:
    """Our own probes are left out: else each run would find backing in what the last one wrote."""
    own = [
        (probe, traits)
        for probe, traits in zip(case.probes, case.traits, strict=True)
        if isinstance(probe, QueryProbe) and not is_cure(probe.label)
    ]
    _, hints = analyse([probe for probe, _ in own], [traits.access for _, traits in own], dialect)
    columns = [
        (place, _text(probe), rf"(?:\w+\.)?{re.escape(place[1].lower())}\b")
        for probe, traits in own
        for place in sorted(traits.access.columns)
        if place[1]
    ]
    return replace(
        hints,
        keys=frozenset(place for place, query, column in columns if _wants_unique(query, column)),
        watched={place: _window(query) for place, query, column in columns if _wants_recent(query, column)},
        strings=frozenset(text for _, traits in own for text in traits.strings),
    )


def _text(probe: QueryProbe) -> str:
    return " ".join(probe.query.lower().replace('"', "").split())


def _wants_unique(query: str, column: str) -> bool:
    value, every = rf"(?:\w+\()*{column}\)*", rf"count\((?:\*|{column})\)"
    grouped = re.search(rf"group by {value} having count\([^)]*\) ?(> ?1|>= ?2)\b", query) and " where " not in re.sub(
        rf" where {column} is not null", "", query
    )
    distinct = rf"count\(distinct {value}\)"
    return bool(grouped or re.search(rf"{every} ?[-=] ?{distinct}|{distinct} ?= ?{every}", query))


def _wants_recent(query: str, column: str) -> bool:
    """It looks at the newest value, or counts those after a limit. A search for old rows wants no such thing."""
    newest = rf"\bmax\((?:\w+\()?{column}|\b{column}\)? ?(>|between\b)|order by {column} desc"
    return bool(_CLOCK.search(query) and re.search(newest, query))


def _window(query: str) -> int:
    return max((int(number) * _SECONDS[unit] for number, unit in _SPAN.findall(query)), default=0)
