"""Choose remedies for one determiner: for each fault that gets past it, the first sound one that catches it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Sandbox
from gameable._model.results import Cure, Result, Status, Verdict
from gameable._probes.trial import trial
from gameable._runner import OpenBaseline
from gameable._search import Case, Cures, as_cure, asserted, claiming_everything, judge_variants, member_id, present
from hypothesis_ddl.faults.fault import Fault
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.rules.remedy import Remedy, Topic, merge


@dataclass
class Picks:
    """A remedy enters only once it is proven, so the budget may end at any moment."""

    remedies: list[Remedy] = field(default_factory=list)
    witnesses: list[tuple[Result, Remedy]] = field(default_factory=list)
    """Each was green before, and is red by that remedy."""
    replay_seconds: float = 0
    """What it will take to run the witnesses once more."""


@dataclass(frozen=True)
class Taste:
    """Which sound remedies are wanted."""

    guesses: bool = True
    shunned: tuple[Topic, ...] = ()
    enforced: bool = True
    """Also those against a fault that the schema refuses."""


class Picker:
    def __init__(self, opened: OpenBaseline, case: Case, tolerance: int, picks: Picks, taste: Taste) -> None:
        self.tester = claiming_everything(opened, case, tolerance)
        self.cures = Cures(opened.schema, case)
        self._sandbox, self._picks, self._taste = opened.sandbox, picks, taste

    def families(self, table: str) -> dict[str, list[Fault]]:
        """Every fault of a table, by the id that it has as a member of a finding."""
        site = self.tester.survey.site(table)
        return {member_id(each[0]): each for op in OPERATORS.values() for each in op.families(site).values()}

    def vet(self, faults: Iterable[Fault]) -> list[Remedy]:
        """The sound remedies for these faults. Many at once cost little more than one."""
        return self._sound(remedy for fault in faults for remedy in self.cures.candidates(fault))

    def close(self, finding: Result, members: Sequence[Sequence[Fault]]) -> None:
        """Its witness, and every variant of every member. Without members, any rule about what it touches may do."""
        if members:
            shown = self._catch(finding, self.vet(members[0]))
        else:
            written = {table for table, _ in self._sandbox.writes(finding.apply).columns}
            tables = [table for table in self.tester.case.scope if table in written]
            shown = self._catch(finding, self._sound(remedy for table in tables for remedy in self.cures.pool(table)))
        for fault in (fault for variants in members for fault in variants):
            shown |= self.cure(fault, witnessed=shown)

    def cure(self, fault: Fault, *, witnessed: bool) -> bool:
        """Say whether it has left a witness. It leaves none where its finding has one, unless it starts a new probe."""
        chosen, remedies = self._picks.remedies, self.vet([fault])
        if all(remedy in chosen for remedy in remedies):
            return False
        judged = judge_variants(self.tester, [fault])
        if judged is None or judged.verdict is not Verdict.GAMEABLE:
            return False
        if judged.steps[0].cleared and not self._taste.enforced:
            return False
        started = time.monotonic()
        remedy = self.cures.catching(self._sandbox, self.tester.sql(judged.steps), remedies)
        seconds = time.monotonic() - started
        if remedy is None or remedy in chosen:
            return False
        if witnessed and len(merge([*chosen, remedy])) == len(merge(chosen)):
            chosen.append(remedy)
            return False
        witness = present(self.tester, judged)
        return bool(witness and witness.verdict is Verdict.GAMEABLE and self._keep(witness, remedy, seconds))

    def _catch(self, witness: Result, remedies: Sequence[Remedy]) -> bool:
        started = time.monotonic()
        remedy = self.cures.catching(self._sandbox, witness.apply, remedies)
        return remedy is not None and self._keep(witness, remedy, time.monotonic() - started)

    def _keep(self, witness: Result, remedy: Remedy, seconds: float) -> bool:
        self._picks.remedies += [remedy] if remedy not in self._picks.remedies else []
        self._picks.witnesses.append((witness, remedy))
        self._picks.replay_seconds += seconds
        return True

    def _sound(self, remedies: Iterable[Remedy]) -> list[Remedy]:
        taste = self._taste
        wanted = (each for each in remedies if each.topic not in taste.shunned and (taste.guesses or not each.guess))
        return self.cures.sound(self._sandbox, wanted)


@dataclass(frozen=True)
class Proven:
    cures: tuple[Cure, ...] = ()
    closed: tuple[Result, ...] = ()
    """Each with the cure that catches it."""


def prove(sandbox: Sandbox, cures: Cures, picks: Picks, others: Sequence[Result] = ()) -> Proven:
    """The merged probes, as they will be written, through the gate's own trial. They may close `others` by the way."""
    steady = {merged: as_cure(merged) for merged in cures.steady(sandbox, merge(picks.remedies))}
    homes = {remedy: cure for merged, cure in steady.items() for remedy in merged.remedies}
    closed = [hit for witness, r in picks.witnesses if r in homes and (hit := _closed(sandbox, witness, [homes[r]]))]
    needed = [cure for cure in steady.values() if any(hit.cure == cure for hit in closed)]
    closed += [hit for witness in others if needed and (hit := _closed(sandbox, witness, needed))]
    return Proven(tuple(needed), tuple(closed))


def _closed(sandbox: Sandbox, witness: Result, cures: Sequence[Cure]) -> Result | None:
    outcome = trial(sandbox, witness.apply, [cure.probe for cure in cures], twice=True, watch=True)
    red = asserted(outcome) or [at for at, each in enumerate(outcome.readings) if each.status is Status.RED]
    return replace(witness, cure=cures[red[0]]) if red and outcome.changed and not outcome.flaky else None
