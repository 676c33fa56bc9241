"""The line that ends a report: its outcome, why it could not verify, and its figures."""

from __future__ import annotations

import textwrap
from collections import Counter

from gameable._model.errors import Exit, count
from gameable._model.exits import NO_ANSWER
from gameable._model.results import FailOn, Report, Result, State, Status, Verdict
from gameable._reports.wording import OUTCOMES, is_dbt, problem_line, state, tally

_REASON_LENGTH = 160
_RUN_WORDS = {Status.GREEN: "green", Status.RED: "RED", Status.CNV: "not verified", Status.SKIPPED: "skipped"}


def verdict_line(report: Report) -> str:
    """The outcome, with its figures where the command has any."""
    outcome = OUTCOMES[report.exit]
    if not has_summary(report):
        return outcome
    return f"{outcome}: {summary(report)}"


def has_summary(report: Report) -> bool:
    """Whether the report ends with figures. A run that an error stopped has none: zeroes would look like a pass."""
    if report.command in ("lint", "determinism"):
        return True
    if report.command == "run":
        return len(report.determiners) > 1
    return report.command in ("verify", "fuzz", "harden", "rehearse") and not was_stopped(report)


def was_stopped(report: Report) -> bool:
    """Whether an error ended the run before it had results."""
    return not report.determiners and any(not problem.warning for problem in report.problems)


def summary(report: Report) -> str:
    """What follows a report's outcome: why it could not verify and what to do, if so, and then its figures."""
    if report.exit is not Exit.CNV:
        return figures(report)
    return f"{_why_unverified(report)} {figures(report)}".lstrip()


def figures(report: Report) -> str:
    """What the run left untried, and what it judged."""
    if report.since and not report.determiners:
        return "nothing to try"
    untried = sum(len(each.owed) for each in report.determiners)
    if untried:
        return f"{untried:,} untried, {_judged(report)}"
    return _judged(report)


def _why_unverified(report: Report) -> str:
    """The first thing that kept the run from an answer, and what to do about it."""
    reasons = [problem_line(each) for each in report.problems if not each.warning]
    for determiner in report.determiners:
        if determiner.baseline is Status.CNV:
            reasons.append(f"{determiner.id}: {determiner.reason}")
        for entry in determiner.owed:
            reasons.append(f"{_short(entry.why)} {entry.advice}")
        for result in determiner.results:
            if result.verdict in NO_ANSWER:
                reasons.append(f"{result.id}: {result.reason}")
    if not reasons:
        return ""
    return _short(reasons[0], 2 * _REASON_LENGTH)


def _short(text: str, length: int = _REASON_LENGTH) -> str:
    """The text on one line, as a sentence."""
    return textwrap.shorten(text, length, placeholder=" ...").removesuffix(".") + "."


def _judged(report: Report) -> str:
    results = [result for determiner in report.determiners for result in determiner.results]
    match report.command:
        case "run":
            return _of_run(report)
        case "verify":
            return _with_mutants(report, [tally(results) or "no mutation was run"])
        case "fuzz":
            return _with_mutants(report, _findings(report, results))
        case "rehearse":
            return _of_rehearsal(report, results)
        case "harden" if is_dbt(report):
            return _of_dbt_harden(results)
        case "harden":
            return _of_harden(results)
        case _:
            return _of_lint(report)


def _of_run(report: Report) -> str:
    counts = Counter(determiner.baseline for determiner in report.determiners)
    found = ", ".join(f"{counts[status]:,} {word}" for status, word in _RUN_WORDS.items() if counts[status])
    probes = sum(bool(reading.source) for determiner in report.determiners for reading in determiner.readings)
    return f"{found}; {count(probes, 'probe')} in {report.seconds:.1f} s"


def _with_mutants(report: Report, found: list[str]) -> str:
    """What was found, then the baselines that were not green, and then the work that it took."""
    baselines = Counter(determiner.baseline for determiner in report.determiners)
    troubles = []
    if baselines[Status.RED]:
        troubles.append(count(baselines[Status.RED], "red baseline"))
    # A dbt report does not speak of determiners.
    if baselines[Status.CNV] and not is_dbt(report):
        troubles.append(f"{count(baselines[Status.CNV], 'determiner')} not verified")

    effort = [f"{count(report.mutants, 'mutant')} (broken copies) in {report.seconds:.1f} s"]
    if report.random_seed is not None:
        effort.append(f"--random-seed {report.random_seed}")
    if report.shard:
        effort.append(f"shard {report.shard.index}/{report.shard.count}")
    return f"{', '.join(found + troubles)}; {', '.join(effort)}"


def _findings(report: Report, results: list[Result]) -> list[str]:
    states = Counter(map(state, results))
    parts = [f"{states[State.NEW]:,} new", f"{states[State.OPEN]:,} still open"]
    if states[State.ACCEPTED]:
        parts.append(f"{states[State.ACCEPTED]:,} accepted")
    if fixed := sum(len(determiner.fixed) for determiner in report.determiners):
        parts.append(f"{fixed:,} fixed")
    if report.fail_on is not FailOn.NEW:
        parts[-1] += f" (--fail-on {report.fail_on})"
    return parts


def _of_rehearsal(report: Report, results: list[Result]) -> str:
    found = tally(each for each in results if each.state is not State.ACCEPTED) or "no finding"
    runs = count(report.mutants, "run")
    return f"{found}; {runs} in {report.seconds:.1f} s, --random-seed {report.random_seed}"


def _of_dbt_harden(results: list[Result]) -> str:
    tests = [result for result in results if result.cure]
    left = [each for each in results if each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED]
    caught = sum(len(result.covers) for result in tests)
    faults = sum(len(result.covers) for result in left)
    if not faults:
        return "no finding to close"
    return f"{count(len(tests), 'new test')} for {caught:,} of the {count(faults, 'fault')} that got past"


def _of_harden(results: list[Result]) -> str:
    findings = [result for result in results if result.cure or state(result) in (State.NEW, State.OPEN)]
    if not findings:
        return "no finding to close"
    cures = [result.cure for result in findings if result.cure]
    probes = {cure.probe for cure in cures}
    noun = "test" if any(cure.test for cure in cures) else "probe"
    verb = "closes" if len(probes) == 1 else "close"
    return f"{count(len(probes), noun)} {verb} {len(cures):,} of {count(len(findings), 'finding')}"


def _of_lint(report: Report) -> str:
    warnings = sum(problem.warning for problem in report.problems)
    return f"{count(len(report.problems) - warnings, 'problem')}, {count(warnings, 'warning')}"
