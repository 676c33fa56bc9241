"""Looks for valid rows on which a migration fails or loses data, although today's rows pass."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from hypothesis import strategies as st

from gameable._engines.base import Mutant
from gameable._model.results import Verdict
from gameable._rehearse.migrations import Migration
from gameable._rehearse.rehearsal import Rehearsal, Rehearsed
from gameable._rehearse.structure import Consequence
from gameable._search import isolated, smallest
from hypothesis_ddl.rules.base import listed
from hypothesis_ddl.valid_rows.awkward import AwkwardRows, Twist

_EXAMPLES = 60
_MOST_TWISTS = 3
_COMPARED_ROWS = 2000

Draft = tuple[AwkwardRows, Sequence[Twist]]


@dataclass(frozen=True)
class Witness:
    effect: Consequence
    sql: str
    failure: str = ""


class Search:
    """Quick replays propose a witness, and only the real migration confirms one."""

    def __init__(
        self, rehearsal: Rehearsal, migration: Migration, replay: Migration | None, known: Collection[str]
    ) -> None:
        self._rehearsal, self._migration, self._replay = rehearsal, migration, replay
        self._known = set(known)
        """The ids of losses and the causes of failures that have been reported, or have proved false."""
        self._harmful: list[Draft] = []
        self.witnesses: list[Witness] = []
        self.unfilled: list[str] = []
        """The tables for which no valid row was found."""

    def sweep(self, tables: Sequence[AwkwardRows], literals: Sequence[str | float]) -> None:
        """A plain row, each awkward value alone, and two rows that are alike in everything."""
        names, drafts = [rows.table.name for rows in tables], list[Draft]()
        for rows in tables:
            twists = rows.twists(literals)
            own = [[], *([twist] for twist in twists), [twist for twist in twists if twist.twin == "same"]]
            valid = [each for each in own if isinstance(self._rehearsal.sandbox.attempt(rows.sql(each), ()), Mutant)]
            self.unfilled += [] if valid else [rows.table.name]
            drafts += ((rows, each) for each in valid)
        for rows in tables if self._replay else ():
            self._sift([draft for draft in drafts if draft[0] is rows])
        if self._migration.sql is None:
            # Its code may do more than its replay. One real run tries many rows at once.
            self._narrow(names, [draft for draft in drafts if not self._is_explained(draft)])

    def draw(self, tables: Sequence[AwkwardRows], literals: Sequence[str | float], seed: int) -> None:
        """Let Hypothesis combine awkward values, and shrink a combination that does harm."""
        with isolated():
            for rows in tables if self._replay else ():
                twists = [twist for twist in rows.twists(literals) if not self._is_explained((rows, [twist]))]
                if twists and rows.table.name not in self.unfilled:
                    strategy = st.lists(st.sampled_from(twists), min_size=1, max_size=_MOST_TWISTS, unique=True)
                    if found := smallest(strategy, partial(self._is_new, rows), f"{seed} {rows.table.name}", _EXAMPLES):
                        self._confirm((rows, found))

    def _sift(self, drafts: Sequence[Draft]) -> None:
        """Replay many rows of one table at once, and look closer only where that does harm."""
        assert self._replay
        drafts = [draft for draft in drafts if not self._is_explained(draft)]
        if len(drafts) == 1 and self._is_new(*drafts[0]):
            self._confirm(self._shrunk(drafts[0]))
        elif drafts[1:]:
            only = [drafts[0][0].table.name]
            tried = self._rehearsal.run(self._replay, _together(drafts), only=only, limit=_COMPARED_ROWS)
            if not tried.valid or tried.failure or _signs(tried) - self._known:
                self._sift(drafts[: len(drafts) // 2])
                self._sift(drafts[len(drafts) // 2 :])

    def _is_explained(self, draft: Draft) -> bool:
        """Whether it holds a witness that is known to make the migration fail."""
        return any(rows is draft[0] and set(twists) <= set(draft[1]) for rows, twists in self._harmful)

    def _is_new(self, rows: AwkwardRows, twists: Sequence[Twist]) -> bool:
        assert self._replay
        tried = self._rehearsal.run(self._replay, rows.sql(twists), only=[rows.table.name], limit=_COMPARED_ROWS)
        if tried.failure and not _signs(tried) - self._known:
            self._harmful.append((rows, twists))
        return bool(_signs(tried) - self._known)

    def _shrunk(self, draft: Draft) -> Draft:
        rows, twists = draft
        for twist in draft[1] if draft[1][1:] else ():
            fewer = [each for each in twists if each != twist]
            twists = fewer if self._is_new(rows, fewer) else twists
        return rows, twists

    def _narrow(self, names: Sequence[str], drafts: Sequence[Draft]) -> None:
        drafts = [draft for draft in drafts if not self._is_explained(draft)]
        if len(drafts) == 1:
            self._confirm(drafts[0])
        elif drafts:
            tried = self._rehearsal.run(self._migration, _together(drafts), only=names, limit=_COMPARED_ROWS)
            if not tried.valid or _signs(tried) - self._known:
                self._narrow(names, drafts[: len(drafts) // 2])
                self._narrow(names, drafts[len(drafts) // 2 :])

    def _confirm(self, draft: Draft) -> None:
        rows, twists = draft
        sql = rows.sql(twists)
        real = self._rehearsal.run(self._migration, sql)
        self.witnesses += (Witness(each, sql, real.failure) for each in _effects(real, draft, self._known))
        self._known |= _signs(real)
        self._harmful += [draft] if real.failure else []
        if self._replay and self._replay is not self._migration:
            self._known |= _signs(self._rehearsal.run(self._replay, sql, only=[rows.table.name], limit=_COMPARED_ROWS))


def _together(drafts: Sequence[Draft]) -> str:
    script: list[str] = []
    for rows, twists in drafts:
        rows.extend(script, twists)
    return "\n".join(script)


def _signs(tried: Rehearsed) -> set[str]:
    """What went wrong. Of an error only the first line counts, without the values that it quotes."""
    cause = re.sub(r"""(?<=: )["'].*|\b\d+\b""", "", tried.failure.partition("\n")[0])
    return {cause} if tried.failure else {each.id for each in tried.losses}


def _effects(real: Rehearsed, draft: Draft, known: Collection[str]) -> Iterator[Consequence]:
    table, twists = draft[0].table.name, draft[1]
    columns = list(dict.fromkeys(twist.column for twist in twists))
    rows = "two valid rows" if any(twist.twin for twist in twists) else "one valid row"
    given = f"{rows} of {table}" + (f" with {listed(twist.words for twist in twists)}" if twists else "")
    if real.failure and not _signs(real) <= set(known):
        place = f"{table}.{columns[0]}" if len(columns) == 1 else table
        detail = " ".join(["twice" * rows.startswith("two"), *(columns if columns[1:] else ())])
        yield Consequence(Verdict.FAILS, "on", table, place, f"The migration fails on {given}.", detail)
    for each in real.losses:
        if each.id not in known:
            yield Consequence(
                each.verdict, each.kind, each.table, each.object, f"Given {given}: {each.sentence}", each.detail
            )
