"""From judged mutants to findings: shrunk, proved on a fresh copy, named and put into words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gameable._model.authorship import signature
from gameable._model.results import Cover, Member, Result, Status, Verdict
from gameable._probes.trial import trial
from gameable._search.claims import Claims
from gameable._search.tester import Tester, Told
from gameable._search.verdicts import Judged
from gameable.integer_math import bps_div, safe_div
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults.extents import Shape
from hypothesis_ddl.faults.fault import Claim, Fault, Step, describe, name_cleared
from hypothesis_ddl.faults.ids import digest as digest
from hypothesis_ddl.faults.ids import finding_id as finding_id
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.schema.changes import Drop

_HEAVIEST = 89


def sentence(clause: str, table: str) -> str:
    """The clause with a capital, unless it starts with the table's name."""
    return clause if clause.startswith((f"{table} ", f"{table}.")) else clause[0].upper() + clause[1:]


def covers_of(judged: Judged, columns: frozenset[str]) -> list[Cover]:
    """The cells of the map that one verdict fills. `columns` are those of the fault's table."""
    fault = judged.steps[0].fault
    parts = fault.columns if fault.part and fault.columns else ("",)
    own = [Claim(fault.table, part, fault.aspect) for part in parts]
    # A fault shows under its own aspect, and under another only where that alone made it a finding.
    cells = [claim for claim in judged.harmed if claim.aspect is fault.aspect] or judged.harmed or own
    caught_by = tuple(sorted(judged.caught_by))
    return [
        Cover(table, part if part in columns else "", aspect, judged.verdict, bool(judged.harmed), caught_by)
        for table, part, aspect in cells
    ]


def grouped(tester: Tester, group: Sequence[Judged]) -> Result | None:
    """One finding for the faults of one operator on one table, all with the same verdict.

    Its witness is that of the first which passes its proof.
    """
    for position, judged in enumerate(group):
        finding = present(tester, judged)
        if finding is None:
            continue
        others = group[position + 1 :]
        if finding.verdict is Verdict.GAMEABLE:
            members = (_member(each, tester.tell(tester, each).apply) for each in others)
            return finding.with_members([*finding.members, *members])
        faults = [each.steps[0].fault for each in (judged, *others)]
        return replace(finding, objects=tuple(map(_object, faults)), covers=tuple(map(member_id, faults)))
    return None


def present(tester: Tester, judged: Judged) -> Result | None:
    """The finding for one judged fault. None where it damages nothing, or where a witness fails its proof."""
    if judged.verdict is not Verdict.UNGUARDED and judged.damaged is None:
        judged = replace(judged, damaged=tester.damage(judged.steps))
    if judged.damaged == 0:
        return None
    if judged.verdict is Verdict.GAMEABLE:
        judged = _without_needless_drops(tester, judged)

    fault = judged.steps[0].fault
    name = member_id(fault)
    told = tester.tell(tester, judged)
    finding = Result(
        name,
        judged.verdict,
        told.apply,
        told.description,
        _reason(judged, tester.claims),
        table=fault.table,
        aspect=fault.aspect,
        objects=(_object(fault),),
        covers=(name,),
        weight=_weight_by_nearness(tester, judged),
    )
    if judged.verdict is not Verdict.GAMEABLE:
        return finding
    proof = proved(tester, replace(finding, apply=tester.sql(judged.steps)))
    return proof and replace(proof, apply=told.apply, members=(_member(judged, told.apply),))


def _member(judged: Judged, apply: str) -> Member:
    fault = judged.steps[0].fault
    harm = fault.edit.predicate if fault.edit else fault.sentence
    form = signature(harm, judged.steps[0].extent.shape.name, len(judged.steps))
    mask = None
    if len(judged.steps) > 1:
        # Padding has no operator. What it leaves is rows that are copies of one.
        mask = judged.steps[1].fault.operator or "copied-rows"
    leaves_nothing = fault.harms.isdisjoint(judged.harmed)
    extent, margin = judged.steps[0].extent, ""
    if fault.edit and mask is None and extent.shape in (Shape.HEAD, Shape.TAIL):
        margin = extent.where(fault.edit.table)
    return Member(member_id(fault), _object(fault), apply, fault.id, form, mask, leaves_nothing, margin)


def weight_of(fault: Fault, damaged: int | None = None) -> int:
    """From 0 to 99: how common the fault is in life, less up to two fifths where it spoils only a part."""
    common = OPERATORS[fault.operator].common if fault.operator in OPERATORS else 0
    whole = fault.edit.population if fault.edit else 0
    spared = safe_div(common * 2 * (whole - min(damaged, whole)), 5 * whole) if whole and damaged is not None else 0
    return common - spared


def _weight_by_nearness(tester: Tester, judged: Judged) -> int:
    """The weight of a survivor, which grows with how near the data already is to it. It stays below any slip's."""
    step = judged.steps[0]
    fault = step.fault
    weight = weight_of(fault, judged.damaged)
    if fault.edit is None:
        return weight
    # Two things must go wrong, where a constraint or a trigger has to be lost first.
    if step.changes:
        return safe_div(weight, 2)
    field = tester.survey.site(fault.table).field(fault.part)
    has_some_already = field is not None and (field.sparse or field.profile.blanks > 0)
    if fault.aspect is Aspect.PRESENCE and has_some_already:
        return max(weight, min(weight + 15, _HEAVIEST))
    return weight


def member_id(fault: Fault) -> str:
    return str(fault.id)


def _object(fault: Fault) -> str:
    if not fault.part:
        return fault.table
    return f"{fault.table}.{fault.part}" if fault.columns == (fault.part,) or fault.edit else fault.part


def _without_needless_drops(tester: Tester, judged: Judged) -> Judged:
    """The same witness, with each dropped constraint put back that it turns out not to need."""
    for position, step in enumerate(judged.steps):
        # With its trigger back in place a row would still have changed, but not to what the sentence says.
        undoers = [drop for drop in step.fault.refused_by if isinstance(drop, Drop)]
        for drop in (drop for drop in step.cleared if drop not in undoers):
            steps = list(judged.steps)
            steps[position] = replace(steps[position], cleared=tuple(c for c in steps[position].cleared if c != drop))
            if tester.run(steps).survived and tester.damage(steps) == judged.damaged:
                judged = replace(judged, steps=tuple(steps))
    return judged


def proved(tester: Tester, result: Result) -> Result | None:
    """The result with what the probes saw on a fresh copy, as the gate would try it. None if it is caught there."""
    outcome = trial(tester.sandbox, result.apply, tester.case.probes, twice=True, fresh=True, watch=True)
    if outcome.flaky:
        return replace(result, verdict=Verdict.FLAKY, reason=outcome.flaky, readings=outcome.readings)
    if outcome.status is Status.GREEN and outcome.changed:
        return replace(result, readings=outcome.readings)
    tester.log.troubles.append(f"{result.id} did not replay on a fresh copy: {outcome.reason or 'nothing changed'}")
    return None


def as_tried(tester: Tester, judged: Judged) -> Told:
    """The SQL of a judged mutant just as it was run, and what it did."""
    share = share_of(judged) if judged.verdict is Verdict.TOLERATED else ""
    remark = f" ({share})" if share else ""
    return Told(tester.sql(judged.steps), describe_steps(judged.steps, judged.damaged, remark))


def describe_steps(steps: Sequence[Step], damaged: int | None, remark: str) -> str:
    """A finding's sentence. The remark follows its first step."""
    first, *masks = steps
    text = describe(first, damaged) + remark
    for mask in masks:
        text += f", then {describe(mask, 1)}"
    if dropped := _dropped(steps):
        text = f"without {dropped}, {text}"
    return f"{sentence(text, first.fault.table)}, and the determiner is green."


def share_of(judged: Judged) -> str:
    """How much of its rows or values the fault has damaged, in words. Empty where that was not measured."""
    edit = judged.steps[0].fault.edit
    if edit is None or not judged.damaged:
        return ""
    if judged.damaged == edit.population:
        return "all"
    basis_points = bps_div(judged.damaged, edit.population)
    if basis_points < 100:
        return "under 1%"
    percent = safe_div(basis_points + 50, 100)
    return "nearly all" if percent == 100 else f"{percent}%"


def _dropped(steps: Sequence[Step]) -> str:
    drops = [change for step in steps if step.fault.edit for change in step.changes]
    names = list(dict.fromkeys(filter(None, map(name_cleared, drops))))
    if len(names) > 2:
        return f"{len(names)} constraints"
    return " and ".join(f"the {name}" for name in names)


def _reason(judged: Judged, claims: Claims) -> str:
    if not judged.harmed:
        return ""
    promise = claims.promise(judged.harmed)
    if judged.verdict is Verdict.TOLERATED:
        return f"More is caught, and this is within the tolerance of {_percent(promise.tolerance)}."
    if len(judged.steps) > 1:
        return "The first step alone turns it red. What follows hides the damage."
    if judged.steps[0].fault.harms.isdisjoint(judged.harmed):
        return f"{promise.why} Now it has nothing left to check."
    return promise.why


def _percent(bps: int) -> str:
    return f"{safe_div(bps, 100)}.{bps % 100:02}".rstrip("0").rstrip(".") + "%"
