"""Which determiners go red on which effect of a migration."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from gameable._model.errors import listed
from gameable._model.project import Subject
from gameable._model.results import Result, Verdict
from gameable._model.specs import Probe, QueryProbe, rule_probe
from gameable._rehearse.rehearsal import Rehearsal, Rehearsed
from gameable._rehearse.structure import Consequence
from hypothesis_ddl.rules import Declared

_OF_ROWS = ("rows", "values")


class Watchers:
    """The project's probes. Each fact of a `declared` rule is a probe of its own, so that its red has one cause."""

    def __init__(self, subjects: Sequence[Subject], dialect: str) -> None:
        self._owners: list[str] = []
        self.probes: list[Probe] = []
        for subject in subjects:
            for probe in subject.spec.determiner.probes:
                rule = probe.rule if isinstance(probe, QueryProbe) else None
                parts = [rule_probe(atom, dialect) for atom in rule.atoms()] if isinstance(rule, Declared) else [probe]
                self.probes += parts
                self._owners += [subject.spec.id] * len(parts)

    def result(self, rehearsal: Rehearsal, effect: Consequence, seen: Rehearsed) -> Result:
        red = sorted({self._owners[at] for at in seen.turned_red if _is_about(rehearsal, self.probes[at], effect)})
        result = Result(
            effect.id, effect.verdict, description=effect.sentence, table=effect.table, object=effect.object
        )
        if effect.verdict is Verdict.INTENDED:
            reason = f"It turns {listed(red)} red: mend that, or run `gameable refresh` afterwards." if red else ""
        else:
            reason = f"{listed(red)} would notice." if red else "No determiner would notice."
        return replace(result, reason=reason, caught_elsewhere=tuple(red))


def _is_about(rehearsal: Rehearsal, probe: Probe, effect: Consequence) -> bool:
    """Whether a probe that has turned red looks at what the effect changes."""
    if effect.kind.startswith("new-") or not isinstance(probe, QueryProbe):
        return not effect.kind.startswith("new-")
    name = effect.object.removeprefix(f"{effect.table}.")
    if isinstance(probe.rule, Declared):
        fact = " ".join((*probe.rule.facts, *probe.rule.ddl))
        words = set(re.findall(r"\w+", fact.lower()))
        is_named = name == effect.table or name.lower() in words or effect.kind in words
        return probe.rule.table == effect.table and effect.kind not in _OF_ROWS and is_named
    access = rehearsal.sandbox.reads(probe.query)
    if access.catalogue or access.audit:
        return effect.table.lower() in probe.query.lower() or name.lower() in probe.query.lower() or access.audit
    reads = any(table == effect.table and name in (table, column) for table, column in access.columns)
    return reads and effect.kind in (*_OF_ROWS, "table", "column", "rename", "type", "view", "collation")
