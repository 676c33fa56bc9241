"""What the gate and the fuzzer say of a determiner before any mutation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gameable._engines.base import Sandbox
from gameable._model.errors import BaselineError, CouldNotVerify
from gameable._model.results import DeterminerReport, Status
from gameable._model.specs import CommandProbe, Determiner, Probe, Spec
from gameable._probes.reading import read_all, why
from gameable._probes.slices import allow_for_slice, older_rows
from gameable._probes.trial import Outcome, confirm
from gameable._probes.wording import source

NO_BASELINE = "The baseline could not be built."


def why_untestable(determiner: Determiner) -> str:
    if determiner.probes:
        return ""
    if determiner.remote_only:
        return "It is remote_only and has no probes: its command runs with `gameable run --target remote`."
    return f"A {determiner.kind} determiner without probes asserts nothing that a mutation could break."


def confirmed(sandbox: Sandbox, probes: Sequence[Probe]) -> Outcome:
    """What the probes make of the baseline. Unless they are green on it, no red mutant proves anything."""
    return allow_for_slice(sandbox, probes, confirm(sandbox, probes))


def why_aged(sandbox: Sandbox, probes: Sequence[Probe]) -> str:
    """Why a baseline that was green no longer is, or nothing.

    That can happen to a command, or where the clock cannot be stopped.
    """
    if sandbox.stops_clock and not any(isinstance(probe, CommandProbe) for probe in probes):
        return ""
    return why(read_all(sandbox, probes))


def baseline_report(spec: Spec, outcome: Outcome) -> DeterminerReport:
    notes = tuple(f"{reading.label}: {reading.warning}" for reading in outcome.readings if reading.warning)
    reason = outcome.reason
    if outcome.flaky and outcome.status is Status.RED:
        reason = outcome.flaky
    untried = tuple(
        older_rows(table, f"This rests on a slice: {rows:,} rows of {table}.", "Remove `slice` to try all rows.")
        for table, rows in outcome.sliced
    )
    # Only the baseline's readings carry the SQL. A run has thousands of the others.
    probes = spec.determiner.probes
    readings = tuple(replace(each, source=source(probe)) for each, probe in zip(outcome.readings, probes, strict=False))
    return DeterminerReport(
        spec.id, outcome.status, reason, readings, notes=notes, location=spec.location, untried=untried
    )


def unbuilt(spec: Spec, error: BaselineError | CouldNotVerify, reason: str = "") -> DeterminerReport:
    status = Status.CNV if isinstance(error, CouldNotVerify) else Status.RED
    return DeterminerReport(spec.id, status, reason or str(error), location=spec.location)
