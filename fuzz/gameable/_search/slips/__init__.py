"""Finds slips, which are bugs in a probe's own SQL, by one property: damage never heals.

1. `violations` finds small damage that turns the probe red, in rows that `aiming` picks.
2. `stories` adds further damage to each: a NULL, a lost partner, the rest of the group.
3. Where the probe is green again, `mending` looks for the edit of the query that keeps it red.
4. `telling` makes one finding of each such mend.

Nothing is random: the seeds are fixed, so that every night finds the same.
"""

from __future__ import annotations

from dataclasses import replace

from gameable._analysis import DeadClause, Editable, Layout, Lineage, Slip, dead_clauses
from gameable._model.results import Result, Verdict
from gameable._model.specs import QueryProbe
from gameable._probes.wording import label
from gameable._search.findings import finding_id, proved
from gameable._search.slips.aiming import Aim
from gameable._search.slips.mending import Mended, Mending, Span
from gameable._search.slips.telling import as_finding
from gameable._search.slips.trials import UNMENDED, Trials
from gameable._search.tester import Tester

__all__ = ["ProbeSearch", "search"]


def search(tester: Tester, position: int) -> list[Result]:
    """The dead clauses and the slips of the probe at this position."""
    probe, traits = tester.case.probes[position], tester.case.traits[position]
    if not isinstance(probe, QueryProbe) or traits.asserts is None:
        return []
    own = ProbeSearch(tester, position)
    slips = [] if traits.access.catalogue else own.slips()
    dead = own.dead_clauses()
    # A slip that has the same mend as a dead clause is that clause, seen from the data.
    mends = [finding.rewrite for finding in dead]
    return [*dead, *(slip for slip in slips if slip.rewrite not in mends)]


class ProbeSearch:
    """What can be found out about the SQL of one probe."""

    def __init__(self, tester: Tester, position: int) -> None:
        probe = tester.case.probes[position]
        assert isinstance(probe, QueryProbe)
        self._tester = tester
        self._position = position
        self._probe = probe
        schema = tester.survey.schema
        self._lineage = Lineage(probe.query, schema)
        self._aim = Aim(tester, tester.case.traits[position], Layout(self._lineage, schema))
        self._editable = Editable(probe, self._lineage, schema, self._aim.evidence)
        self._trials = Trials(tester, probe, self._aim.evidence)
        self._mending = Mending(self._aim, self._editable, self._trials)
        self.is_exhausted = False
        """`can_go_red` has tried every way in which the probe's tests of single values can come out together."""

    def slips(self) -> list[Result]:
        findings = (self._as_finding(each) for each in self._mending.slips())
        return [proof for finding in findings if (proof := proved(self._tester, finding))]

    def can_go_red(self) -> bool:
        """Whether any of the damage that the search for slips starts from turns the probe red."""
        violations = self._mending.violations
        violations.find()
        self.is_exhausted = not violations.red and violations.exhaust()
        return bool(violations.red)

    def dead_clauses(self) -> list[Result]:
        """A VACUOUS finding for each clause that is proved unable to raise the alarm."""
        findings = []
        for clause in dead_clauses(self._probe, self._lineage):
            name = finding_id("dead-clause", *(clause.place or ()))
            finding = Result(
                name,
                Verdict.VACUOUS,
                description=f"A clause of this probe is dead: {label(self._probe)}",
                reason=self.blamed(clause),
                location=self._probe.location,
                table=clause.place[0] if clause.place else "",
                covers=(name,),
                weight=100,
            )
            findings.append(self.with_mend(finding, clause.span, whole_probe=False) if clause.span else finding)
        return findings

    def first_dead_clause(self) -> DeadClause | None:
        """For a probe that never goes red, the clause that is to blame, if that can be proved."""
        return next(iter(dead_clauses(self._probe, self._lineage, thorough=True)), None)

    def blamed(self, clause: DeadClause) -> str:
        """A sentence on what is wrong with the clause, with its line if the query has several."""
        query = self._probe.query
        if clause.span is None or "\n" not in query.strip():
            return f"{clause.sentence[0].upper()}{clause.sentence[1:]}."
        line = query.count("\n", 0, clause.span[0]) + 1
        return f"On line {line} of the query, {clause.sentence}."

    def with_mend(self, finding: Result, span: Span | None, *, whole_probe: bool) -> Result:
        """The VACUOUS finding with the likeliest edit that brings the clause to life, and a witness for it."""
        self._mending.violations.find()
        found = self._mending.revived(span, whole_probe=whole_probe)
        if found is None:
            return finding
        slip = self._as_finding(found)
        edits = " and ".join(edit.description for edit in found.mend)
        reason = f"{finding.reason} If {edits}, it goes red when {found.stories[0].words}.".strip()
        return replace(finding, apply=slip.apply, rewrite=slip.rewrite, rows=slip.rows, reason=reason)

    def _as_finding(self, found: Mended) -> Result:
        found = self._anchored(found)
        finding = as_finding(self._tester, self._position, found, self._trials.probe_with(found.mend))
        return replace(finding, aliases=(*finding.covers, *self._other_ids(found)))

    def _anchored(self, found: Mended) -> Mended:
        """The slip with a first story that stays true as rows arrive, if that tells the same today."""
        story, *others = found.stories
        violation, witness = self._aim.anchored(story.violation), self._aim.anchored(story.witness)
        for old, new in ((story.violation, violation), (story.witness, witness)):
            mends = [UNMENDED, found.mend]
            if new != old and self._trials.statuses(new, mends) != self._trials.statuses(old, mends):
                return found
        return replace(found, stories=(replace(story, violation=violation, witness=witness), *others))

    def _other_ids(self, found: Mended) -> list[str]:
        """The ids that the same slip has on other rows, where another of its columns gives the plainest witness."""
        slip = found.stories[0].slip
        places = self._editable.places(found.mend)
        # Only NULL can make two findings in one probe.
        if slip is not Slip.NULL:
            for site in self._aim.sites.values():
                places |= {(site.name, name) for name in ("", *(field.name for field in site.all_fields))}
        return sorted(finding_id(slip, *place) for place in places)
