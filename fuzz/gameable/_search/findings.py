"""From judged mutants to findings: shrunk, proved on a fresh copy, named and put into words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gameable._model.results import Cover, Result, Status, Verdict
from gameable._probes.trial import trial
from gameable._search.claims import Claims
from gameable._search.judge import Judged
from gameable._search.tester import Tester
from gameable.integer_math import bps_div, safe_div
from hypothesis_ddl.faults.extents import Shape
from hypothesis_ddl.faults.fault import Claim, Fault, Step, describe, name_cleared
from hypothesis_ddl.faults.ids import digest as digest
from hypothesis_ddl.faults.ids import finding_id as finding_id
from hypothesis_ddl.faults.masks import pad
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.schema.changes import Drop


def sentence(clause: str, table: str) -> str:
    """The clause with a capital, unless it starts with the table's name."""
    return clause if clause.startswith((f"{table} ", f"{table}.")) else clause[0].upper() + clause[1:]


def covers_of(judged: Judged, columns: frozenset[str]) -> list[Cover]:
    """The cells of the map that one verdict fills. `columns` are those of the fault's table."""
    fault = judged.steps[0].fault
    own = [Claim(fault.table, part, fault.aspect) for part in (fault.columns if fault.part else ()) or ("",)]
    # A fault shows under its own aspect, and under another only where that alone made it a finding.
    cells = [claim for claim in judged.harmed if claim.aspect is fault.aspect] or judged.harmed or own
    caught_by = tuple(sorted(judged.caught_by))
    return [
        Cover(table, part if part in columns else "", aspect, judged.verdict, bool(judged.harmed), caught_by)
        for table, part, aspect in cells
    ]


def grouped(tester: Tester, members: Sequence[Judged]) -> Result | None:
    """One finding for the members of one operator on one table, all with the same verdict."""
    for position, member in enumerate(members):
        faults = [each.steps[0].fault for each in members[position:]]
        if result := present(tester, member, faults):
            return replace(result, objects=tuple(map(_object, faults)), covers=tuple(map(member_id, faults)))
    return None


def present(tester: Tester, judged: Judged, to_cure: Sequence[Fault] = ()) -> Result | None:
    """The finding, with a cure for those faults if there is one. None where a witness fails its proof."""
    first = judged.steps[0]
    fault, name = first.fault, member_id(first.fault)
    if judged.verdict is not Verdict.UNGUARDED and judged.damaged is None:
        judged = replace(judged, damaged=tester.damage(judged.steps))
    if judged.damaged == 0:
        return None
    if judged.verdict is Verdict.GAMEABLE:
        judged = _without_needless_drops(tester, judged)
    result = Result(
        name,
        judged.verdict,
        tester.sql(judged.steps),
        _description(judged, in_shares=False),
        _reason(judged, tester.claims),
        table=fault.table,
        aspect=fault.aspect,
        objects=(_object(fault),),
        covers=(name,),
        weight=weight_of(fault, judged.damaged),
    )
    finding = proved(tester, result) if judged.verdict is Verdict.GAMEABLE else result
    if finding and finding.verdict is Verdict.GAMEABLE and tester.cures and to_cure:
        finding = replace(finding, cure=tester.cures.suggest(finding.apply, to_cure))
    if finding and fault.table in tester.case.whole_rows:
        description = _description(replace(judged, steps=_on_whole(tester, judged.steps)), in_shares=True)
        return replace(finding, apply=sql_on_whole(tester, judged.steps), description=description)
    return finding


def sql_on_whole(tester: Tester, steps: Sequence[Step]) -> str:
    """The SQL that does to the whole database what these steps did where they were tried."""
    return tester.sql(_on_whole(tester, steps) if steps[0].fault.table in tester.case.whole_rows else steps)


def _on_whole(tester: Tester, steps: Sequence[Step]) -> tuple[Step, ...]:
    """Steps that were tried on a slice, with the numbers of rows that they leave or add grown to the whole table's."""
    first, *masks = steps
    site = tester.survey.site(first.fault.table)
    rows = tester.case.whole_rows[site.name]
    if first.extent.shape in (Shape.BUT_FIRST, Shape.BUT_LAST) and first.extent.size > 1:
        first = replace(first, extent=replace(first.extent, size=safe_div(first.extent.size * rows, site.rows)))
    padded = (pad(site, first, rows) if mask.fault.edit and mask.fault.edit.grows else None for mask in masks)
    return first, *(new or old for new, old in zip(padded, masks, strict=True))


def weight_of(fault: Fault, damaged: int | None = None) -> int:
    """From 0 to 99: how common the fault is in life, less up to two fifths where it spoils only a part."""
    common = OPERATORS[fault.operator].common if fault.operator in OPERATORS else 0
    whole = fault.edit.population if fault.edit else 0
    spared = safe_div(common * 2 * (whole - min(damaged, whole)), 5 * whole) if whole and damaged is not None else 0
    return common - spared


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


def _description(judged: Judged, *, in_shares: bool) -> str:
    """`in_shares` leaves out the numbers of rows, for a fault that was measured on a slice."""
    first, *masks = judged.steps
    text = describe(first, None if in_shares else judged.damaged)
    if (in_shares or judged.verdict is Verdict.TOLERATED) and first.fault.edit and judged.damaged:
        text += _share(judged.damaged, first.fault.edit.population, of_slice=in_shares)
    text += "".join(f", then {describe(mask, 1)}" for mask in masks)
    if dropped := _dropped(judged.steps):
        text = f"without {dropped}, {text}"
    return f"{sentence(text, first.fault.table)}, and the determiner is green."


def _share(damaged: int, population: int, *, of_slice: bool) -> str:
    share = bps_div(damaged, population)
    percent = f"{safe_div(share + 50, 100)}%" if share >= 100 else "under 1%"
    if not of_slice:
        return f" ({percent})"
    return "" if damaged == population else f" ({'nearly all' if percent == '100%' else percent} on the slice)"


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
