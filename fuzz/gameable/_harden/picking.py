"""Choose the rules that close one finding: for each fault in it, the best sound rule that catches it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gameable._model.results import Cure, Result, Status, Verdict
from gameable._probes.trial import trial
from gameable._runner import OpenBaseline
from gameable._search import (
    Case,
    Cures,
    Tester,
    as_cure,
    claiming_everything,
    judge_variants,
    learner_of,
    present,
    variants_of,
)
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.rules import Rule, merged
from hypothesis_ddl.schema.changes import DropConstraint

C = TypeVar("C")
F = TypeVar("F")


@dataclass(frozen=True)
class Pick:
    """A rule that was chosen to close a finding."""

    cure: Cure
    sql: str
    """A mutant that was green, and is red by this cure."""
    witness: Result | None = None
    """That mutant as a finding. A rule that only extends another needs none."""


@dataclass(frozen=True)
class Picked:
    """What was picked for one finding."""

    picks: tuple[Pick, ...]
    stays_open: str = ""
    """Why no rule closes the finding's own witness."""


def pick(opened: OpenBaseline, case: Case, finding: Result, accepted: Collection[str], taken: Sequence[Rule]) -> Picked:
    """The picks for a finding's own witness, and for each variant of each of its members that no gap accepts."""
    tester = claiming_everything(opened, case)
    cures = Cures(opened.sandbox, learner_of(opened, case.settings), case, taken)
    families = {member.id: variants_of(tester.survey, member.fault) for member in finding.members}
    picks = []
    stays_open = ""
    if finding.id not in accepted:
        own = families.get(finding.id, [])
        learned = cures.catching(finding.apply, own) if own else cures.catching_any(finding.apply)
        if learned:
            picks.append(Pick(as_cure(learned, opened.schema.dialect), finding.apply, finding))
        else:
            stays_open = cures.why_none(finding.apply, own)

    if case.is_scouted:
        # Each member has been proved on the whole database. The next round looks for its variants on the slice.
        for member in finding.members[1:]:
            if member.id not in accepted and (learned := cures.catching(member.apply, families[member.id])):
                picks.append(Pick(as_cure(learned, opened.schema.dialect), member.apply))
        return Picked(tuple(picks), stays_open)

    for name, variants in families.items():
        if name in accepted:
            continue
        for fault in variants:
            if further := _further_pick(tester, cures, fault, picks):
                picks.append(further)

    for at, each in enumerate(picks):
        if each.witness:
            picks[at] = replace(each, witness=_without_unique_keys(tester, each.witness, families))
    return Picked(tuple(picks), stays_open)


def _further_pick(tester: Tester, cures: Cures, fault: Fault, picks: Sequence[Pick]) -> Pick | None:
    """A pick for the fault, if it gets past the determiner and needs a rule that is not among these."""
    judged = judge_variants(tester, [fault])
    if judged is None or judged.verdict is not Verdict.GAMEABLE:
        return None
    rules = [each.cure.probe.rule for each in picks if each.cure.probe.rule]
    sql = tester.sql(judged.steps)
    learned = cures.catching(sql, [fault])
    if learned is None or learned.rule in rules:
        return None
    cure = as_cure(learned, tester.survey.schema.dialect)
    only_adds_columns = len(merged([*rules, learned.rule])) == len(merged(rules))
    if only_adds_columns:
        return Pick(cure, sql)
    witness = present(tester, judged)
    return Pick(cure, sql, witness) if witness and witness.verdict is Verdict.GAMEABLE else None


def fewest_picks(opened: OpenBaseline, picks: Sequence[Pick]) -> list[Pick]:
    """The picks, with as few rules as are still red on all their mutants."""
    cures = list({each.cure.probe: each.cure for each in picks}.values())
    probes = [cure.probe for cure in cures]
    catches: dict[int, list[int]] = {at: [] for at in range(len(cures))}
    for position, each in enumerate(picks):
        readings = trial(opened.sandbox, each.sql, probes).readings
        red = {at for at, reading in enumerate(readings) if reading.status is Status.RED and not reading.refused}
        for at in red | {probes.index(each.cure.probe)}:
            catches[at].append(position)

    chosen = dict(fewest_cures(catches, lambda at, adds: (-adds, cures[at].guess)))
    needed = [cures[at].probe for at in chosen]
    cure_of = {position: cures[at] for at, positions in chosen.items() for position in positions}
    # A pick keeps its own rule if that is needed anyway, since it says best what is wrong.
    return [each if each.cure.probe in needed else replace(each, cure=cure_of[at]) for at, each in enumerate(picks)]


def fewest_cures(
    catches: Mapping[C, Collection[F]], preference: Callable[[C, int], Any]
) -> Iterator[tuple[C, list[F]]]:
    """Few cures that together catch every fault that any of them catches, each with the faults that it adds.

    The next one is always the least by `preference`, which is told the cure and how many faults it would add.
    """
    caught: set[F] = set()
    while True:
        adds = {cure: [fault for fault in faults if fault not in caught] for cure, faults in catches.items()}
        useful = [cure for cure in adds if adds[cure]]
        if not useful:
            return
        best = min(useful, key=lambda cure: preference(cure, len(adds[cure])))
        yield best, adds[best]
        caught.update(adds[best])


def _without_unique_keys(tester: Tester, witness: Result, families: dict[str, list[Fault]]) -> Result:
    """The witness, made to drop each unique key of several columns that it writes a part of.

    Such a key lets today's rows through by luck, and could refuse the witness once other rows have arrived.
    """
    for fault in families.get(witness.id, ()):
        if (drops := tuple(_partly_written_keys(fault))) and (judged := judge_variants(tester, [fault])):
            (step,) = judged.steps
            freed = Step(fault, step.extent, tuple(dict.fromkeys(step.cleared + drops)))
            if tester.sql([step]) == witness.apply and tester.run([freed]).changed:
                return replace(witness, apply=tester.sql([freed]))
    return witness


def _partly_written_keys(fault: Fault) -> Iterator[DropConstraint]:
    if fault.edit and fault.edit.verb == "UPDATE":
        for key in fault.edit.table.unique_keys:
            if len(key.columns) > 1 and set(key.columns) & set(fault.edit.written):
                yield DropConstraint(fault.edit.table.name, key)
