"""Is there anything that turns this probe red? Asked of each probe that no plain fault did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

from gameable._analysis import Traits
from gameable._engines.base import Obstacle
from gameable._model.results import Result, Verdict
from gameable._model.specs import QueryProbe
from gameable._probes.wording import label
from gameable._search.claims import Catch
from gameable._search.findings import finding_id
from gameable._search.plain import claims_of
from gameable._search.tester import Tester
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults import controls
from hypothesis_ddl.faults.drawing import named_extents
from hypothesis_ddl.faults.extents import LAST
from hypothesis_ddl.faults.fault import Claim, Fault, Step, describe
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.model import View

_MOST_COMBINATIONS = 600


@dataclass(frozen=True)
class VacuityOutcome:
    """What turned the probe red after all, or else the finding or a note on why there is none."""

    catches: tuple[Catch, ...] = ()
    finding: Result | None = None
    note: str = ""
    position: int = 0
    """Of the probe that the finding is about."""


def provoke(tester: Tester, position: int) -> VacuityOutcome:
    """Try to turn one probe red.

    It is VACUOUS only when every single fault, and every combination of telling values, has left it green.
    """
    probe, traits = tester.case.probes[position], tester.case.traits[position]
    sites = [tester.survey.site(name) for name in tester.case.scope]
    everywhere = traits.command or traits.access.catalogue or traits.access.audit
    faults = [
        fault
        for site in sites
        for operator in OPERATORS.values()
        for fault in operator.faults(site)
        if everywhere or _touches(fault, traits)
    ]
    if catches := tuple(_singles(tester, position, faults)):
        return VacuityOutcome(catches)
    if traits.command or traits.access.unbreakable:
        return VacuityOutcome()
    read = [site for site in sites if traits.reads(site.name) and site.name in tester.survey.profile.tables]
    if empty := [site.name for site in read if not site.rows]:
        return VacuityOutcome(note=f"{label(probe)}: {', '.join(empty)} has no rows to damage. Give the suite a seed.")
    combined = list(islice(_combinations(read, traits, faults), _MOST_COMBINATIONS + 1))
    for steps in combined[:_MOST_COMBINATIONS]:
        if position in tester.run([tester.force(step)[0] for step in steps]).asserted:
            return VacuityOutcome(tuple(_combined_catches(position, steps)))
    if traits.access.catalogue:
        for sql in controls.catalogue_changes(tester.survey, sites, traits.strings):
            if position in tester.see(sql).asserted:
                return VacuityOutcome()
    partly_tried = len(combined) > _MOST_COMBINATIONS or (isinstance(probe, QueryProbe) and probe.stand_ins)
    if partly_tried or not _understood(tester, traits) or _barred(tester, traits, faults):
        return VacuityOutcome(note=f"{label(probe)}: no fault turned it red, but not all that might were tried.")
    if tester.troubled:
        return VacuityOutcome(note=f"{label(probe)}: no fault turned it red, but some could not be judged.")
    name = finding_id(Verdict.VACUOUS, label(probe)[:60])
    finding = Result(
        name,
        Verdict.VACUOUS,
        description=f"No fault makes the assertion of this probe fail: {label(probe)}",
        reason="Look for `= NULL`, a bound that always holds, or a condition that no row can meet.",
        location=probe.location,
        covers=(name,),
    )
    return VacuityOutcome(finding=finding, position=position)


def _understood(tester: Tester, traits: Traits) -> bool:
    """Whether our faults cover everything that could turn this probe red."""
    too_large = traits.tables and traits.counts and traits.largest > controls.MOST_ROWS
    too_long = traits.measures_text and traits.largest >= controls.MOST_CHARACTERS
    subjects = [tester.survey.site(name) for name in traits.tables if name in tester.case.scope]
    # No fault writes the values of a virtual table, or of one that could not be modelled.
    writable = all(site.ordinary or isinstance(site.subject, View) for site in subjects)
    return (
        traits.simple
        and writable
        and not (too_large or too_long or controls.has_uncovered_values(tester.survey, traits.columns))
    )


def _barred(tester: Tester, traits: Traits, faults: Sequence[Fault]) -> bool:
    """Whether a constraint that could not be dropped kept a fault from a column that the probe reads."""
    for fault in (each for each in faults if each.edit and each.part and traits.reads(each.table, each.part)):
        for extent in named_extents(tester.survey, fault)[:1]:
            step, seen = tester.force(Step.of(fault, extent))
            refusal = seen.refusal
            if refusal and refusal.obstacle is not Obstacle.TYPE and (refusal.obstacle or step.cleared):
                return True
    return False


def _touches(fault: Fault, traits: Traits) -> bool:
    """Whether a probe that reads only rows could see it other than by an error."""
    if fault.edit is None:
        return traits.reads(fault.table) and (
            not fault.columns or any(traits.reads(fault.table, c) for c in fault.columns)
        )
    return traits.reads(fault.table) or traits.reads(fault.edit.table.name) or fault.aspect is Aspect.SYNC


def _singles(tester: Tester, position: int, faults: Sequence[Fault]) -> Iterator[Catch]:
    """The claims made by the first single fault that the probe catches."""
    for fault in sorted(faults, key=lambda fault: fault.edit is None):
        read = fault.edit is not None and not tester.case.traits[position].command
        extents = named_extents(tester.survey, fault)
        for extent in [*extents[:2], LAST] if read else extents[:1]:
            step, seen = tester.force(Step.of(fault, extent))
            if position in seen.asserted:
                claims = [Claim(fault.table, "", Aspect.STRUCTURE)] if fault.edit is None else claims_of(fault)
                yield from (Catch(position, claim, describe(step), confirmed=True) for claim in claims)
                return


def _combinations(sites: Sequence[Site], traits: Traits, faults: Sequence[Fault]) -> Iterator[list[Step]]:
    """Telling values in several columns at once, for a probe that looks for rows which meet several conditions."""
    choices = [
        options
        for site in sites
        for options in controls.extreme_faults(site, faults, traits.largest, traits.strings)
        if not options[0].part or traits.reads(site.name, options[0].part)
    ]
    for size in range(1, len(choices) + 1):
        for chosen in combinations(choices, size):
            yield from ([Step.of(fault) for fault in combination] for combination in product(*chosen))


def _combined_catches(position: int, steps: Sequence[Step]) -> Iterator[Catch]:
    """The claims made by a combination of values.

    The probe claims the domain of a column that had to hold its literal, and the presence of the others.
    """
    sentence = " and ".join(map(describe, steps))
    for step in steps:
        fault = step.fault
        if fault.part:
            aspect = Aspect.DOMAIN if not fault.harmful or len(steps) == 1 else Aspect.PRESENCE
            yield Catch(position, Claim(fault.table, fault.part, aspect), sentence, confirmed=True)
