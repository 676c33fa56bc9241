"""Choose the rules that close one finding: for each fault in it, the best sound rule that catches it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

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
    member_id,
    present,
)
from hypothesis_ddl.faults.fault import Fault, Step
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.rules import Rule, merged
from hypothesis_ddl.schema.changes import DropConstraint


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
    families = _variants_by_member(tester, finding)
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


def _variants_by_member(tester: Tester, finding: Result) -> dict[str, list[Fault]]:
    """The variants of each member of the finding, by the member's id."""
    operators = [operator for name, operator in OPERATORS.items() if finding.id.startswith(f"{name}-")]
    sites = [tester.survey.site(finding.table)] if finding.table in tester.case.scope else []
    found = {member_id(each[0]): each for site in sites for op in operators for each in op.families(site).values()}
    # A finding whose plainer form is closed has a number after its id.
    names = (name if name in found else name.rpartition("-")[0] for name in finding.covers)
    return {cover: found[name] for cover, name in zip(finding.covers, names, strict=True) if name in found}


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
