"""Chooses from a project's history of migrations those to rehearse, and those that the baseline has had."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

from gameable._engines.provision.child import Revision
from gameable._files.migrations import BEFORE_THE_FIRST, numbers_of
from gameable._model.errors import InputError, Problem, listed, nearest


@dataclass(frozen=True)
class Wish:
    """What the command line asks for."""

    start: str | None = None
    end: str | None = None
    changed: Collection[Path] | None = None
    """With --since, the files that differ."""


@dataclass(frozen=True)
class Choice:
    before: list[Revision]
    subject: list[Revision]
    """Each of the two in an order in which they can be run."""


class History:
    def __init__(
        self, revisions: Sequence[Revision], newest: Callable[[list[Revision]], list[Revision]] | None = None
    ) -> None:
        """With `newest`, the history has a line for each application, and that picks among their ends."""
        self._by_name = {revision.name: revision for revision in revisions}
        self._newest = newest
        order = TopologicalSorter({revision.name: revision.parents for revision in revisions}).static_order()
        self._order = [self._by_name[name] for name in order if name in self._by_name]

    def choose(self, wish: Wish, applied: Collection[str] | None = None) -> Choice:
        """`applied` are the migrations that a real database says that it has had."""
        ends = [self.named(wish.end, "--to")] if wish.end else self.heads(self._order)
        wanted = self._with_ancestors(end.name for end in ends)
        if applied is not None:
            subject = wanted - self._with_ancestors(applied)
        elif wish.start == BEFORE_THE_FIRST:
            subject = wanted
        elif wish.start:
            start = self.named(wish.start, "--from").name
            subject = wanted - self._with_ancestors([start])
            if self._newest:
                subject &= self._with_descendants([start])
        elif wish.changed is not None:
            changed = (each.name for each in self._order if Path(each.path).resolve() in wish.changed)
            subject = wanted & self._with_descendants(changed)
        else:
            last = self._newest(ends) if self._newest and not wish.end else ends
            subject = wanted & self._with_descendants(self._through_merges(last))
        before = [each for each in self._order if each.name in wanted - subject]
        return Choice(before, [each for each in self._order if each.name in subject])

    def named(self, wanted: str, option: str) -> Revision:
        """The migration with that name, or the only one whose name or number starts so."""
        if wanted in self._by_name:
            return self._by_name[wanted]
        if wanted in ("head", "heads") and len(heads := self.heads(self._order)) == 1:
            return heads[0]
        numbers = numbers_of(wanted) if re.fullmatch(r"V?[\d._]+", wanted) else None
        for found in (
            [each for each in self._order if Path(each.path).name == wanted],
            [each for each in self._order if numbers_of(each.name) == numbers],
            [each for each in self._order if each.name.startswith(wanted)],
        ):
            if len(found) == 1:
                return found[0]
        near = nearest(wanted, self._by_name)
        advice = f"Did you mean {near}?" if near else f"The newest are {listed([*self._by_name][::-1], 3)}."
        raise InputError(Problem(f"{option} is {wanted}, which names no single migration.", advice))

    def heads(self, revisions: Sequence[Revision]) -> list[Revision]:
        """Those of them that none of the others follows."""
        followed = {parent for revision in revisions for parent in revision.parents}
        return [revision for revision in revisions if revision.name not in followed]

    def _through_merges(self, revisions: Iterable[Revision]) -> list[str]:
        """Their names, and for a merge, which does nothing by itself, those of what it merges."""
        names = []
        for revision in revisions:
            names.append(revision.name)
            # Among several applications, a migration may only depend on another's.
            line = revision.name.partition(".")[0] if self._newest else ""
            parents = [self._by_name[name] for name in revision.parents if name.startswith(line)]
            if len(parents) > 1:
                names += self._through_merges(parents)
        return names

    def _with_ancestors(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        for revision in reversed(self._order):
            if revision.name in found:
                found.update(revision.parents)
        return found

    def _with_descendants(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        for revision in self._order:
            if not found.isdisjoint(revision.parents):
                found.add(revision.name)
        return found
