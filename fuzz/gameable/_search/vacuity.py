"""Is there anything that turns this probe red? Asked of each probe that no plain fault did.

A probe that stays green is VACUOUS only if one of its clauses is proved dead, or if it is so plain that our faults
cover all that could trip it. In any other case the run says that it could not tell.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice, product

from gameable._engines.base import Obstacle
from gameable._model.errors import listed
from gameable._model.results import Result, Verdict
from gameable._probes.wording import label
from gameable._search.claims import Catch
from gameable._search.findings import finding_id
from gameable._search.plain import claims_of
from gameable._search.relevance import Judges
from gameable._search.slips import ProbeSearch
from gameable._search.tester import Tester
from hypothesis_ddl.aspects import Aspect
from hypothesis_ddl.faults import controls
from hypothesis_ddl.faults.copies import padding
from hypothesis_ddl.faults.extents import LAST
from hypothesis_ddl.faults.fault import Claim, Fault, Step, describe
from hypothesis_ddl.faults.operators import OPERATORS
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.schema.model import View

_MOST_COMBINATIONS = 600
_USUAL_CAUSES = "Look for a filter that leaves out the rows that it looks for, or a value that is compared with itself."


@dataclass(frozen=True)
class VacuityOutcome:
    """What turned the probe red after all, or else the finding or a note on why there is none."""

    catches: tuple[Catch, ...] = ()
    finding: Result | None = None
    note: str = ""
    position: int = 0
    """Of the probe that the finding is about."""


def provoke(tester: Tester, position: int) -> VacuityOutcome:
    """Try to turn one probe red, with ever less likely damage, and judge it if nothing does."""
    attempts = _Attempts(tester, position)
    traits = attempts.traits
    if catches := attempts.single_faults():
        return VacuityOutcome(catches)
    if traits.command or traits.access.unbreakable:
        return VacuityOutcome()
    if empty := [site.name for site in attempts.read_tables if not site.rows]:
        return _undecided(attempts, f"{listed(empty)} has no rows to damage. Give the suite a seed.")

    if steps := attempts.combined_values() or attempts.distinct_values():
        return VacuityOutcome(tuple(_combined_catches(position, steps)))
    if attempts.catalogue_changes():
        return VacuityOutcome()
    search = ProbeSearch(tester, position)
    if search.can_go_red():
        return VacuityOutcome()
    return _judged(attempts, search)


def _judged(attempts: _Attempts, search: ProbeSearch) -> VacuityOutcome:
    """The outcome for a probe that nothing has turned red."""
    clause = search.first_dead_clause()
    if clause is None and (doubt := attempts.doubt(is_exhausted=search.is_exhausted)):
        return _undecided(attempts, f"no fault turned it red, but {doubt}.")
    probe = attempts.tester.case.probes[attempts.position]
    name = finding_id(Verdict.VACUOUS, label(probe)[:60])
    finding = Result(
        name,
        Verdict.VACUOUS,
        description=f"No fault makes the assertion of this probe fail: {label(probe)}",
        reason=search.blamed(clause) if clause else "",
        location=probe.location,
        covers=(name,),
        weight=100,
    )
    # Where no clause is proved dead, the mend shows which one is to blame.
    finding = search.with_mend(finding, clause.span if clause else None, whole_probe=True)
    return VacuityOutcome(finding=replace(finding, reason=finding.reason or _USUAL_CAUSES), position=attempts.position)


def _undecided(attempts: _Attempts, why: str) -> VacuityOutcome:
    return VacuityOutcome(note=f"{label(attempts.tester.case.probes[attempts.position])}: {why}")


class _Attempts:
    """The ways of turning one probe red."""

    def __init__(self, tester: Tester, position: int) -> None:
        self.tester = tester
        self.position = position
        self.traits = tester.case.traits[position]
        self._sites = [tester.survey.site(name) for name in tester.case.scope]

    @cached_property
    def read_tables(self) -> list[Site]:
        profiled = self.tester.survey.profile.tables
        return [site for site in self._sites if self.traits.reads(site.name) and site.name in profiled]

    def single_faults(self) -> tuple[Catch, ...]:
        """The claims made by the first single fault that the probe catches. Faults in rows are tried first."""
        for fault in sorted(self._faults, key=lambda fault: fault.edit is None):
            extents = self.tester.survey.named_extents(fault)
            # A command is too slow to be run on several extents.
            extents = [*extents[:2], LAST] if fault.edit and not self.traits.command else extents[:1]
            for extent in extents:
                step, seen = self.tester.force(Step.of(fault, extent))
                if self.position in seen.asserted and not self._trips_by_accident(fault):
                    claims = claims_of(fault) if fault.edit else [Claim(fault.table, "", Aspect.STRUCTURE)]
                    return tuple(Catch(self.position, claim, describe(step), confirmed=True) for claim in claims)
        return ()

    def _trips_by_accident(self, fault: Fault) -> bool:
        """Overwritten rows count as lost rows, but they also trip a search for bad values that wants no volume."""
        overwrites_rows = fault.aspect is Aspect.VOLUME and fault.edit is not None and fault.edit.verb == "UPDATE"
        asserts = self.traits.asserts
        return overwrites_rows and asserts is not None and fault.table not in asserts.volume

    def combined_values(self) -> list[Step]:
        """Telling values in several columns at once, for a probe that wants rows to meet several conditions."""
        return next(filter(self._turns_red, self._combinations[:_MOST_COMBINATIONS]), [])

    def distinct_values(self) -> list[Step]:
        """Another value in each row, and then in more rows, for a probe that limits how many values there are."""
        if not self.traits.compares_rows:
            return []
        for site in self.read_tables:
            more = padding(site, self.traits.largest + 1) if site.ordinary else None
            attempts: list[list[Fault]] = [[]]
            if more and self.traits.largest <= controls.MOST_ROWS:
                attempts.append([Fault(site.name, "", frozenset(), sentence=more.predicate, edit=more)])
            for first, fault in product(attempts, self._spreads(site)):
                steps = [Step.of(each) for each in (*first, fault)]
                if self._turns_red(steps):
                    return steps
        return []

    def catalogue_changes(self) -> bool:
        """Whether a probe of the catalogue goes red when objects are dropped or made."""
        if not self.traits.access.catalogue:
            return False
        changes = controls.catalogue_changes(self.tester.survey, self._sites, self.traits.strings)
        return any(self.position in self.tester.see(sql).asserted for sql in changes)

    def doubt(self, *, is_exhausted: bool) -> str:
        """Why something that we have not tried may still turn the probe red, as a clause. Empty if nothing can."""
        traits, survey = self.traits, self.tester.survey
        if traits.beyond_reach:
            return f"no fault is made for {traits.beyond_reach}"
        if len(self._combinations) > _MOST_COMBINATIONS and not is_exhausted:
            return "there are too many combinations of values to try"
        # No fault writes the values of a virtual table, or of one that could not be modelled.
        read = [site for site in self._sites if site.name in traits.tables]
        are_writable = all(site.ordinary or isinstance(site.subject, View) for site in read)
        if not are_writable or controls.has_uncovered_values(survey, traits.columns):
            return "it reads values that no fault can write"
        if any(map(self._is_barred, self._faults)):
            return "a constraint that cannot be dropped kept some faults out"
        if self.tester.troubled:
            return "some could not be judged"
        return ""

    @cached_property
    def _faults(self) -> list[Fault]:
        """Every fault that the probe could see other than by an error."""
        traits = self.traits
        faults = [fault for site in self._sites for operator in OPERATORS.values() for fault in operator.faults(site)]
        if traits.command or traits.access.catalogue or traits.access.audit:
            return faults
        return [fault for fault in faults if self._touches(fault)]

    def _touches(self, fault: Fault) -> bool:
        reads = self.traits.reads
        if fault.edit:
            return reads(fault.table) or reads(fault.edit.table.name) or fault.aspect is Aspect.SYNC
        return reads(fault.table) and (not fault.columns or any(reads(fault.table, name) for name in fault.columns))

    @cached_property
    def _combinations(self) -> list[list[Step]]:
        """The smallest first. One more than can be tried shows that there are too many."""
        traits = self.traits
        choices = []
        for site in self.read_tables:
            for options in controls.extreme_faults(site, self._faults, traits.largest, traits.strings):
                column = options[0].part
                if not column or traits.reads(site.name, column):
                    choices.append([Step.of(fault) for fault in options])
        subsets = (chosen for size in range(1, len(choices) + 1) for chosen in combinations(choices, size))
        every = (list(steps) for chosen in subsets for steps in product(*chosen))
        return list(islice(every, _MOST_COMBINATIONS + 1))

    def _spreads(self, site: Site) -> Iterator[Fault]:
        """For each column that the probe reads, the fault that numbers its values by the row's key."""
        if not site.ordinary or len(site.table.row_key) != 1:
            return
        for field in site.all_fields:
            value = site.dialect.fresh(site.table, field.column, field.profile, field.ref, site.table.row_key[0])
            if value and self.traits.reads(site.name, field.name):
                yield replace(field.becomes(value, "now all different"), harmful=False)

    def _turns_red(self, steps: Sequence[Step]) -> bool:
        forced = [self.tester.force(step)[0] for step in steps]
        return self.position in self.tester.run(forced).asserted

    def _is_barred(self, fault: Fault) -> bool:
        """Whether a constraint that could not be dropped keeps the fault from a column that the probe reads."""
        if not (fault.edit and fault.part and self.traits.reads(fault.table, fault.part)):
            return False
        for extent in self.tester.survey.named_extents(fault)[:1]:
            step, seen = self.tester.force(Step.of(fault, extent))
            refusal = seen.refusal
            # A value that the column's type refuses cannot occur in life either.
            if refusal and refusal.obstacle is not Obstacle.TYPE and (refusal.obstacle or step.cleared):
                return True
        return False


def _combined_catches(position: int, steps: Sequence[Step]) -> Iterator[Catch]:
    """The claims made by a combination of values.

    The probe claims the domain of a column that had to hold its literal, and the presence of the others.
    """
    sentence = " and ".join(map(describe, steps))
    for step in steps:
        fault = step.fault
        if fault.part:
            aspect = Aspect.DOMAIN if not fault.harmful or len(steps) == 1 else Aspect.PRESENCE
            yield Catch(
                position, Claim(fault.table, fault.part, aspect), sentence, confirmed=True, judges=Judges.LISTED
            )
