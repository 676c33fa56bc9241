"""The verdict on one curated mutation."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._engines.base import Refusal, Sandbox
from gameable._model.results import Reading, Result, Status, Verdict
from gameable._model.specs import Probe, QueryProbe
from gameable._model.suites import Expect, Mode, Mutation
from gameable._probes.trial import Outcome, trial_until_red


def why_skipped(mutation: Mutation, *, remote: bool) -> str:
    if mutation.mode is Mode.MANUAL:
        return "It is tried by hand."
    if mutation.mode is Mode.REMOTE_ONLY and not remote:
        return "It is remote-only: run with `--target remote`."
    return ""


def try_mutation(sandbox: Sandbox, probes: Sequence[Probe], mutation: Mutation) -> Result:
    # A spec may end in dozens of rules. They are asked only until the determiner is red.
    first = max(
        (at + 1 for at, each in enumerate(probes) if not (isinstance(each, QueryProbe) and each.rule)), default=0
    )
    split = first if mutation.expect is Expect.FAIL else len(probes)
    outcome = trial_until_red(sandbox, mutation.apply, probes[:split], probes[split:], twice=True)
    if not outcome.changed and sandbox.slice and sandbox.slice.touched_by(sandbox.writes(mutation.apply)):
        reason = "`apply` changed nothing in the slice. Raise `slice`, or aim it at the newest rows."
        return result_for(mutation, Verdict.CNV, reason)
    return result_for(mutation, *_judge(mutation, outcome), outcome.readings)


def result_for(mutation: Mutation, verdict: Verdict, reason: str, readings: tuple[Reading, ...] = ()) -> Result:
    return Result(
        mutation.id,
        verdict,
        mutation.apply,
        mutation.description,
        reason,
        readings,
        mutation.location,
        model=mutation.model,
        fault=mutation.fault,
    )


def _judge(mutation: Mutation, outcome: Outcome) -> tuple[Verdict, str]:
    if isinstance(outcome.failure, Refusal):
        return Verdict.ERROR, f"`apply` failed: {outcome.reason}"
    if not outcome.changed:
        return Verdict.ERROR, "`apply` changed nothing. Check its WHERE clause against the seed."
    if outcome.flaky:
        return Verdict.FLAKY, outcome.flaky
    if outcome.status is Status.CNV:
        return Verdict.CNV, outcome.reason
    return verdict_on(mutation, red=outcome.status is Status.RED, why_red=outcome.reason)


def verdict_on(mutation: Mutation, *, red: bool, why_red: str) -> tuple[Verdict, str]:
    """The verdict and its reason, once the determiner has answered."""
    if mutation.harmless:
        return (Verdict.BRITTLE, why_red) if red else (Verdict.STABLE, "")
    if mutation.expect is Expect.PASS:
        return Verdict.CLOSED if red else Verdict.GAP, mutation.gap
    return Verdict.CAUGHT if red else Verdict.GAMEABLE, ""
