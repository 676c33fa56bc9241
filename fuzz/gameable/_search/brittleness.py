"""Does the determiner go red when nothing is wrong?"""

from __future__ import annotations

from collections.abc import Iterator

from gameable._analysis import Traits
from gameable._model.results import Result, Verdict
from gameable._probes.trial import trial
from gameable._search.findings import finding_id
from gameable._search.footprints import Footprint
from gameable._search.tester import Observation, Tester
from hypothesis_ddl.faults import controls
from hypothesis_ddl.faults.copies import keys_to_renew
from hypothesis_ddl.faults.sites import Site


def brittle(tester: Tester) -> list[Result]:
    """A finding for each harmless change on which the determiner goes red."""
    findings = []
    for change, site in _changes(tester):
        # A new row may fire a trigger. A new table or column changes nothing else.
        touched = None if site else Footprint(frozenset({(change.table, "")}), alters_schema=True)
        seen = tester.see(change.sql, touched)
        if any(_unprovoked(tester.case.traits[position], position, seen, site) for position in seen.red):
            outcome = trial(tester.sandbox, change.sql, tester.case.probes, twice=True, fresh=True)
            name = finding_id(Verdict.BRITTLE, change.name, change.table)
            description = f"The determiner goes red when {change.sentence}, which is harmless."
            if not outcome.flaky and not outcome.failure and outcome.reason:
                findings.append(
                    Result(
                        name,
                        Verdict.BRITTLE,
                        change.sql,
                        description,
                        outcome.reason,
                        outcome.readings,
                        table=change.table,
                        covers=(name,),
                    )
                )
    return findings


def _changes(tester: Tester) -> Iterator[tuple[controls.Harmless, Site | None]]:
    """Each harmless change, and for a new row its table."""
    yield controls.new_table(tester.survey), None
    for site in map(tester.survey.site, tester.case.scope):
        if site.ordinary:
            yield controls.new_column(site), None
            if any(probe.pins for probe in tester.case.traits) and (row := controls.new_row(site)):
                yield row, site


def _unprovoked(probe: Traits, position: int, seen: Observation, grown: Site | None) -> bool:
    """Whether the probe had no good reason to go red.

    An exact count is pinned on purpose. And our new row is valid only as far as one table's constraints say.
    """
    if grown is None:
        return not probe.counts or probe.command or position not in seen.asserted
    made_up = any(
        probe.reads(grown.name, key.name) for key in keys_to_renew(grown, every_key=True) if not key.column.serial
    )
    return probe.pins and probe.tables == {grown.name} and not (probe.counts or probe.compares_rows or made_up)
