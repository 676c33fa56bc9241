"""Asks one probe, and mended forms of it, what they make of some damage. No question is asked twice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from gameable._analysis import Editable, Evidence, Lineage, Mend, mended, stricter_forms
from gameable._model.results import Reading, Status
from gameable._model.specs import QueryProbe
from gameable._probes.reading import read_all
from gameable._probes.trial import confirm, trial
from gameable._probes.wording import show_row
from gameable._search.slips.damage import Script, sql_of
from gameable._search.tester import Tester
from hypothesis_ddl.edits import Edit

UNMENDED: Mend = ()


class Trials:
    def __init__(self, tester: Tester, probe: QueryProbe, evidence: Evidence) -> None:
        self._evidence = evidence
        self._tester = tester
        self._probe = probe
        self._probes: dict[Mend, QueryProbe] = {UNMENDED: probe}
        self._answers: dict[tuple[Script, Mend], Status | None] = {}
        self.gave_null: set[Script] = set()
        """The damage after which the probe's own answer was NULL."""

    def is_red(self, script: Script, mend: Mend = UNMENDED) -> bool:
        return self.statuses(script, [mend]) == [Status.RED]

    def is_green(self, script: Script, mend: Mend = UNMENDED) -> bool:
        """With an empty script, whether it is green on the baseline."""
        return self.statuses(script, [mend]) == [Status.GREEN]

    def statuses(self, script: Script, mends: Sequence[Mend]) -> list[Status | None]:
        """The answer of the probe with each mend. None where the database refuses the damage or the query."""
        due = [mend for mend in mends if (script, mend) not in self._answers]
        if due:
            readings = self._ask(script, due)
            self._answers |= dict.fromkeys((script, mend) for mend in due)
            for mend, reading in zip(due, readings, strict=False):
                self._answers[script, mend] = None if reading.refused else reading.status
                if mend == UNMENDED and reading.seen == show_row((None,)):
                    self.gave_null.add(script)
        return [self._answers[script, mend] for mend in mends]

    def is_sound(self, mend: Mend) -> bool:
        """Whether the mended probe is steadily green on the baseline, and red on none of the harmless mutations."""
        sandbox, probes = self._tester.sandbox, [self.probe_with(mend)]
        outcome = confirm(sandbox, probes)
        if outcome.status is not Status.GREEN or outcome.flaky:
            return False
        return all(trial(sandbox, sql, probes).status is not Status.RED for sql in self._tester.case.harmless)

    def gets_past_determiner(self, script: Script) -> bool:
        """Whether its other probes are green too."""
        return len(self._tester.case.probes) == 1 or self._tester.see(sql_of(script)).survived

    def probe_with(self, mend: Mend) -> QueryProbe:
        if mend not in self._probes:
            query = mended(self._probe.query, mend)
            probe = replace(self._probe, query=query)
            if self._scaled and all(edit.name in self._scaled_edits for edit in mend):
                scaled = mended(self._scaled, [self._scaled_edits[edit.name] for edit in mend])
                probe = replace(probe, on_slice={query: scaled})
            self._probes[mend] = probe
        return self._probes[mend]

    def _ask(self, script: Script, mends: Sequence[Mend]) -> Sequence[Reading]:
        probes = [self.probe_with(mend) for mend in mends]
        if not script:
            return read_all(self._tester.sandbox, probes)
        # The trace records the first answer, which must be that of the probe as it is written.
        if self._tester.log.tracing and mends[0] != UNMENDED:
            return self._tester.readings(sql_of(script), [self._probe, *probes])[1:]
        readings = self._tester.readings(sql_of(script), probes)
        if mends[0] == UNMENDED and readings and readings[0].status is Status.CNV:
            self._tester.log.troubles.append(readings[0].reason)
        return readings

    @property
    def _scaled(self) -> str:
        """On a slice, the query with its totals scaled, which is asked in place of the probe's own."""
        return self._probe.on_slice.get(self._probe.query, "")

    @cached_property
    def _scaled_edits(self) -> dict[str, Edit]:
        """The edits of that query. Scaling does not change their names."""
        schema = self._tester.survey.schema
        probe = replace(self._probe, query=self._scaled)
        scaled = Editable(probe, Lineage(self._scaled, schema), schema, self._evidence)
        edits = [*scaled.all_edits, *(edit for _, mend in stricter_forms(scaled) for edit in mend)]
        return {edit.name: edit for edit in edits}
