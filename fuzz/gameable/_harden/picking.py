"""Choose the rules that close one finding: for each fault in it, the best sound rule that catches it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gameable._model.results import Cure, Result, Verdict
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
    witness: Result | None = None
    """A mutant that was green, and is red by this cure. A rule that only extends another needs none."""


def pick(
    opened: OpenBaseline, case: Case, finding: Result, accepted: Collection[str], taken: Sequence[Rule]
) -> list[Pick]:
    """The picks for a finding's own witness, and for each variant of each of its members that no gap accepts."""
    tester, dialect = claiming_everything(opened, case), opened.schema.dialect
    cures = Cures(opened.sandbox, learner_of(opened, case.settings), case, taken)
    families = {member.id: variants_of(tester.survey, member.fault) for member in finding.members}
    picks = []
    if finding.id not in accepted:
        first = families.get(finding.covers[0]) if finding.covers else None
        learned = cures.catching(finding.apply, first) if first else cures.catching_any(finding.apply)
        picks += [Pick(as_cure(learned, dialect), finding)] if learned else []
    for fault in (fault for name, variants in families.items() if name not in accepted for fault in variants):
        judged = judge_variants(tester, [fault])
        if judged is None or judged.verdict is not Verdict.GAMEABLE:
            continue
        learned, rules = cures.catching(tester.sql(judged.steps), [fault]), [each.cure.probe.rule for each in picks]
        if learned and learned.rule not in rules:
            extends = len(merged([*filter(None, rules), learned.rule])) == len(merged(filter(None, rules)))
            witness = None if extends else present(tester, judged)
            if extends or (witness and witness.verdict is Verdict.GAMEABLE):
                picks.append(Pick(as_cure(learned, dialect), witness))
    return [
        replace(each, witness=_without_unique_keys(tester, each.witness, families)) if each.witness else each
        for each in picks
    ]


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
    for fault in families.get(witness.covers[0], ()) if witness.covers else ():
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
