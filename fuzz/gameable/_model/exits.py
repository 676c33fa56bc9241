"""The exit code that a set of results earns. A failure always beats CNV."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gameable._model.errors import Exit
from gameable._model.results import DeterminerReport, FailOn, Result, Score, State, Status, Verdict

FAILS_GATE = frozenset({Verdict.GAMEABLE, Verdict.ERROR, Verdict.BRITTLE, Verdict.FLAKY})
FAILS_FUZZ = frozenset({Verdict.GAMEABLE, Verdict.VACUOUS, Verdict.BRITTLE, Verdict.LOST, Verdict.FAILS})
NO_ANSWER = frozenset({Verdict.CNV, Verdict.ERROR, Verdict.FLAKY})


def gate_exit(determiners: Sequence[DeterminerReport]) -> Exit:
    """The exit of `verify`. A gate that evaluated no mutation has proved nothing, so it is CNV."""
    verdicts = {result.verdict for determiner in determiners for result in determiner.results}
    return _exit(determiners, failed=bool(verdicts & FAILS_GATE), ran=bool(verdicts - {Verdict.SKIPPED}))


def fuzz_exit(determiners: Sequence[DeterminerReport], fail_on: FailOn) -> Exit:
    """The exit of `fuzz`. `fail_on` forgives findings only, never a red baseline or a run that verified nothing."""
    failed = any(fails_fuzz(result, fail_on) for determiner in determiners for result in determiner.results)
    return _exit(determiners, failed=failed, ran=any(each.baseline is Status.GREEN for each in determiners))


def score_exit(score: Score | None, min_score: int | None) -> Exit:
    """The exit that --min-score asks for. A score that is incomplete, or counts no fault, is CNV."""
    if min_score is None:
        return Exit.OK
    if score is None or not score.complete or not score.faults:
        return Exit.CNV
    return Exit.OK if score.caught * 10_000 >= min_score * score.faults else Exit.FAILED


def worst_exit(exits: Iterable[Exit]) -> Exit:
    return min(exits, key=(Exit.USAGE, Exit.FAILED, Exit.CNV, Exit.OK).index)


def fails_fuzz(result: Result, fail_on: FailOn) -> bool:
    if result.verdict is Verdict.RISK:
        return fail_on is FailOn.RISK and result.state is not State.ACCEPTED
    if result.verdict not in FAILS_FUZZ or fail_on is FailOn.NEVER or result.state is State.ACCEPTED:
        return False
    return result.state is not State.OPEN or fail_on is FailOn.OPEN


def _exit(determiners: Sequence[DeterminerReport], *, failed: bool, ran: bool) -> Exit:
    if failed or any(determiner.baseline is Status.RED for determiner in determiners):
        return Exit.FAILED
    return Exit.OK if ran and all(map(_answered, determiners)) else Exit.CNV


def _answered(determiner: DeterminerReport) -> bool:
    return (
        not determiner.owed
        and determiner.baseline is not Status.CNV
        and not any(result.verdict in NO_ANSWER for result in determiner.results)
    )
