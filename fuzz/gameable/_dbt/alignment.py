"""Carries a change from one text of a model to another: its file, its compiled SQL, or its copy in a unit test."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from gameable._dbt.inlining import inlined_ctes
from hypothesis_ddl.edits import Splice

# A Jinja tag is one token, so that no word in it is taken for one of the SQL that it stands for.
_TOKEN = re.compile(r"""{{.*?}}|{%.*?%}|{\#.*?\#}|'[^'\n]*'|"[^"\n]*"|\w+|\S""", re.DOTALL)

_Run = tuple[bool, int, int, int, int]
"""Whether two runs of tokens are equal, and where each starts and ends."""


class Alignment:
    """Which parts of two texts stand for each other. The CTEs that dbt has put before either are left out.

    >>> written = Alignment('select a + 1 from "db"."main"."t"', "select a + 1 from {{ ref('t') }}")
    >>> written.carry([Splice(18, 33, '(select distinct * from "db"."main"."t")')])
    [Splice(start=18, end=32, text="(select distinct * from {{ ref('t') }})")]
    """

    def __init__(self, base: str, other: str) -> None:
        self._base, self._other = base, other
        ours, theirs = _tokens(base), _tokens(other)
        self._tokens = ours
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self.differences: list[tuple[Splice, str]] = []
        """The parts of the base that the other text lacks, each with what that has in their place."""
        for is_equal, first, last, their_first, their_last in _runs(base, ours, other, theirs):
            own, their = ours[first:last], theirs[their_first:their_last]
            if is_equal:
                self._starts |= {a.start: b.start for a, b in zip(own, their, strict=True)}
                self._ends |= {a.end: b.end for a, b in zip(own, their, strict=True)}
            elif own and their:
                start, end = own[0].start, own[-1].end
                self._starts[start], self._ends[end] = their[0].start, their[-1].end
                self.differences.append((Splice(start, end, base[start:end]), other[their[0].start : their[-1].end]))

    def carry(self, splices: Sequence[Splice]) -> list[Splice] | None:
        """The same change, as splices of the other text. None where it changes what that does not have."""
        carried = [self._carry(splice) for splice in splices]
        return None if None in carried else [splice for splice in carried if splice]

    def _carry(self, splice: Splice) -> Splice | None:
        inside = [token for token in self._tokens if splice.start < token.end and token.start < splice.end]
        if not inside:
            offset = self._gap(splice.start)
            return None if offset is None else Splice(offset, offset, splice.text)
        first, last = inside[0], inside[-1]
        if first.start not in self._starts or last.end not in self._ends:
            return None
        # A splice may take only a part of a token, or the space around it too.
        before, after = self._base[first.start : splice.start], self._base[splice.end : last.end]
        text = before + splice.text + after
        for own, _ in self.differences:
            if (own.start, own.end) == (first.start, last.end) and own.text not in text:
                return None
        replacements = {own.text: theirs for own, theirs in self.differences if first.start <= own.start < last.end}
        if replacements:
            pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
            text = re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda found: replacements[found[0]], text)
        return Splice(self._starts[first.start], self._ends[last.end], text)

    def _gap(self, offset: int) -> int | None:
        """The place in the other text of a place between two tokens."""
        if offset in (0, len(self._base)):
            return offset and len(self._other)
        before = max((token.end for token in self._tokens if token.end <= offset), default=-1)
        after = min((token.start for token in self._tokens if token.start >= offset), default=-1)
        if offset == after and after in self._starts:
            return self._starts[after]
        return self._ends.get(before, self._starts.get(after))

    def near(self, offset: int) -> int:
        """The place in the other text of the last part that starts at or before this offset."""
        return max(((own, theirs) for own, theirs in self._starts.items() if own <= offset), default=(0, 0))[1]


def words_of(text: str) -> list[str]:
    """The tokens of a model's text, without its layout."""
    return _TOKEN.findall(text)


def _tokens(text: str) -> list[Splice]:
    ctes = inlined_ctes(text)
    tokens = _TOKEN.finditer(text, ctes[-1].end if ctes else 0)
    # Jinja's statements and comments leave no text behind.
    return [Splice(*found.span(), found[0]) for found in tokens if not found[0].startswith(("{%", "{#"))]


def _runs(base: str, ours: list[Splice], other: str, theirs: list[Splice]) -> Iterator[_Run]:
    """Compare whole lines first, and then the tokens of those that differ, because tokens alone repeat too often."""
    own_lines, their_lines = _lines(base, ours), _lines(other, theirs)
    own_at, their_at = ([0, *accumulate(map(len, lines))] for lines in (own_lines, their_lines))
    for tag, first, last, their_first, their_last in _opcodes(own_lines, their_lines):
        start, end, their_start, their_end = own_at[first], own_at[last], their_at[their_first], their_at[their_last]
        if tag == "equal":
            yield True, start, end, their_start, their_end
            continue
        own, their = [each.text for each in ours[start:end]], [each.text for each in theirs[their_start:their_end]]
        for inner, a, b, c, d in _opcodes(own, their):
            yield inner == "equal", start + a, start + b, their_start + c, their_start + d


def _lines(text: str, tokens: list[Splice]) -> list[tuple[str, ...]]:
    lines = groupby(tokens, key=lambda token: text.rfind("\n", 0, token.start))
    return [tuple(token.text for token in line) for _, line in lines]


def _opcodes(one: Sequence[object], other: Sequence[object]) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
