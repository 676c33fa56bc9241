"""What the gate and the fuzzer say of a determiner before any mutation."""

from __future__ import annotations

from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.results import DeterminerReport, Status
from gameable._model.specs import Determiner, Spec
from gameable._probes.trial import Outcome

NO_BASELINE = "The baseline could not be built."


def why_untestable(determiner: Determiner) -> str:
    if determiner.probes:
        return ""
    if determiner.remote_only:
        return "It is remote_only and has no probes: its command runs with `gameable run --target remote`."
    return f"A {determiner.kind} determiner without probes asserts nothing that a mutation could break."


def baseline_report(spec: Spec, outcome: Outcome) -> DeterminerReport:
    notes = tuple(f"{reading.label}: {reading.warning}" for reading in outcome.readings if reading.warning)
    notes += (outcome.slice_note,) if outcome.slice_note else ()
    reason = outcome.flaky if outcome.flaky and outcome.status is Status.RED else outcome.reason
    return DeterminerReport(spec.id, outcome.status, reason, outcome.readings, notes=notes, location=spec.location)


def unbuilt(spec: Spec, error: BaselineError | CouldNotVerify, reason: str = "") -> DeterminerReport:
    status = Status.CNV if isinstance(error, CouldNotVerify) else Status.RED
    return DeterminerReport(spec.id, status, reason or str(error), location=spec.location)
