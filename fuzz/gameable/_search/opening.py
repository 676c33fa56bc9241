"""A determiner's first jobs: confirm its baseline, study it, and replay the witnesses of earlier runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gameable._model.results import Status
from gameable._model.specs import Probe
from gameable._model.suites import Suite
from gameable._probes.trial import Outcome, confirm
from gameable._search.bench import Station
from gameable._search.case import Case, build_case
from gameable._search.tester import Sight, Tester

_NO_GUARDS = (
    "A command probe does not show what it reads, so {}. "
    "List the tables or columns that it answers for under `guards:` in its suite."
)


@dataclass(frozen=True)
class Opened:
    outcome: Outcome
    case: Case | None = None
    """None where there is nothing to fuzz."""
    notes: tuple[str, ...] = ()


def prepare(station: Station, probes: Sequence[Probe], suite: Suite, tolerance: int, claim_all: bool) -> Opened:
    outcome = confirm(station.sandbox, probes)
    if outcome.status is not Status.GREEN or outcome.flaky:
        return Opened(outcome)
    case = build_case(station.sandbox, station.schema, probes, suite, tolerance, station.profiles, claim_all)
    if any(probe.command for probe in case.traits) and not suite.guards:
        if not case.scope:
            return Opened(outcome, notes=(_NO_GUARDS.format("it was not fuzzed"),))
        return Opened(outcome, case, (*case.warnings, _NO_GUARDS.format("its scope is a guess")))
    return Opened(outcome, case, case.warnings)


def replay(tester: Tester, witnesses: Sequence[str]) -> dict[str, Sight]:
    return {sql: tester.see(sql.strip()) for sql in witnesses}
