"""The sentences and figures that every format shares, so that all of them say the same."""

from __future__ import annotations

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable

from gameable._model.change import Since
from gameable._model.errors import Exit, Problem, count, listed
from gameable._model.exits import FAILS_FUZZ, FAILS_GATE, NO_ANSWER, fails_fuzz
from gameable._model.project import DBT
from gameable._model.results import (
    DeterminerReport,
    FailOn,
    OrdinaryFault,
    Reading,
    Report,
    Result,
    State,
    Status,
    Verdict,
)
from gameable._model.untried import Cause, Untried
from gameable._reports.safety import one_line, place
from hypothesis_ddl.aspects import Aspect

RED_BASELINE = (
    "The determiner is red before any mutation, so none was run. "
    "That is a fault of the seed or the probe, or a snapshot that has aged."
)
OUTCOMES = {Exit.OK: "PASSED", Exit.FAILED: "FAILED", Exit.USAGE: "ERROR", Exit.CNV: "COULD NOT VERIFY"}
_PASSING_CAUSES = (Cause.BUDGET, Cause.INTERRUPTED, Cause.TROUBLE)
"""Another run may well get past these, so no report suggests accepting them."""
_REASON_LENGTH = 160
_GATE_ADVICE = {
    Verdict.GAMEABLE: "The determiner stayed green. Add a probe that sees this, "
    "or document the gap with `expect: pass` and `gap:`.",
    Verdict.BRITTLE: "The determiner went red on a harmless change. Loosen the probe.",
    Verdict.FLAKY: "The same mutant gave different answers.",
    Verdict.CLOSED: "This gap is now caught: make it `expect: fail`.",
}
_DBT_ADVICE = {
    Verdict.GAMEABLE: "No test fails. Add one with `gameable harden --write`, "
    "or document the gap with `expect: pass` and `gap:`.",
    Verdict.BRITTLE: "A test fails on a harmless change. Loosen it.",
}


def is_dbt(report: Report) -> bool:
    """Whether the report is about a dbt project alone, and so speaks of tests."""
    return [each.id for each in report.determiners] == [DBT]


def word(verdict: Verdict) -> str:
    """The verdict as it is printed. One that needs attention is in capitals, so that it stands out without colour."""
    return verdict.upper() if verdict in FAILS_GATE | FAILS_FUZZ | NO_ANSWER | {Verdict.RISK} else verdict.value


def fails(report: Report, result: Result) -> bool:
    """Whether this result makes its run fail."""
    if report.command == "verify":
        return result.verdict in FAILS_GATE
    return report.command in ("fuzz", "rehearse") and fails_fuzz(result, report.fail_on)


def state(result: Result) -> State | None:
    """The state of a finding that can fail a run, which is new unless it says otherwise. None for other results."""
    return (result.state or State.NEW) if result.verdict in FAILS_FUZZ else None


def advice(report: Report, result: Result) -> str:
    advices = _GATE_ADVICE | _DBT_ADVICE if is_dbt(report) else _GATE_ADVICE
    return advices.get(result.verdict, "") if report.command == "verify" else ""


def next_steps(report: Report, determiner: DeterminerReport, result: Result) -> list[tuple[str, str]]:
    """What to do about a finding: a caption and a shell command each."""
    if report.command in ("verify", "rehearse") or report.standalone or state(result) not in (State.NEW, State.OPEN):
        return []
    name = shlex.quote(determiner.id)
    accept = ("Accept it:", f'gameable promote {name} {shlex.quote(result.id)} --gap "why"')
    if determiner.id == DBT and result.table and report.command == "fuzz":
        return [("Close it:", f"gameable harden {shlex.quote(result.table)} --write"), accept]
    if (result.cure or result.rewrite) and report.command == "fuzz":
        return [("Close it:", f"gameable harden {name} --write"), accept]
    return [accept]


def untried_line(entry: Untried) -> str:
    return f"Not judged: {entry.what}. {entry.why} {entry.advice}".rstrip()


def accept_untried(report: Report, determiner: DeterminerReport, entry: Untried) -> str:
    """The command that accepts an untried entry. Empty where there is none, or it is better to run again."""
    if report.command not in ("fuzz", "harden") or report.standalone or entry.cause in _PASSING_CAUSES:
        return ""
    return f'gameable promote {shlex.quote(determiner.id)} {shlex.quote(entry.id)} --gap "why"'


def since_line(since: Since) -> str:
    if since.uncovered:
        return f"Changed since {since.ref}: {listed(since.changed)}. New, and in no test: {listed(since.uncovered)}."
    if since.changed:
        return f"Changed since {since.ref}: {listed(since.changed)}."
    return f"Nothing that this command tests has changed since {since.ref}."


def probe_name(reading: Reading, position: int) -> str:
    return reading.label or f"probe {position + 1}"


def seen_and_wanted(reading: Reading, before: Reading | None = None) -> str:
    """What a probe saw, what it saw on the baseline, and what it wants."""
    if reading.wanted == "no-rows" and reading.status is Status.GREEN:
        return "found nothing wrong"
    if reading.sample:
        # A rule's row is its reason: a sentence about any number of bad rows.
        noun = "problem" if reading.reason == reading.seen else "bad row"
        found = count(reading.bad_rows, noun) if reading.bad_rows else "bad rows, which could not be counted"
        return found if reading.wanted == "no-rows" else f"{found}, wants {reading.wanted}"
    parts = []
    if reading.seen:
        was = before.seen if before else ""
        parts.append(
            f"saw {reading.seen}" + ("" if not was else " as before" if was == reading.seen else f" (was {was})")
        )
    if reading.wanted:
        parts.append(f"wants {reading.wanted}")
    # After a command's output, the assertion would read as part of its last line.
    return ", ".join(reversed(parts) if "\n" in reading.seen else parts)


def further_reason(reading: Reading) -> str:
    """A reading's bad rows, or else its reason, unless `seen_and_wanted` has said it all."""
    if reading.sample:
        more = (reading.bad_rows or 0) - len(reading.sample)
        return "\n".join((*map(one_line, reading.sample), *([f"and {more:,} more"] if more > 0 else ())))
    said = (reading.seen, f"saw {reading.seen}, wanted {reading.wanted}")
    return "" if reading.reason in said else reading.reason


def own_reason(subject: DeterminerReport | Result) -> str:
    """The reason, unless it only repeats that of a probe."""
    said = [text for each in subject.readings for text in (each.reason, f"{each.label}: {each.reason}")]
    return "" if subject.reason in said else subject.reason


def headline(determiner: DeterminerReport) -> str:
    """How many aspects a determiner claims, and how many faults get past it in the others."""
    claimed = {cover.aspect for cover in determiner.coverage if cover.claimed}
    found = sum(len(each.objects) or 1 for each in determiner.results if each.verdict is Verdict.UNGUARDED)
    # The faults that nothing claims come last, so a sweep that was cut short has found few of them or none.
    if determiner.swept:
        unguarded = f"{count(found, 'survivor')} unguarded"
    else:
        unguarded = f"at least {count(found, 'survivor')} unguarded" if found else "unguarded survivors not counted"
    return f"claims {len(claimed)} of {len(Aspect)} aspects, {unguarded}"


def score(report: Report) -> str:
    found = report.score
    if found is None or not found.faults:
        missing = "There is no score to hold against --min-score: no ordinary fault was tried."
        return "" if report.min_score is None else missing
    catchers, noun = ("tests", "fault") if is_dbt(report) else ("checks", "ordinary fault")
    text = (
        f"Score: {100 * found.caught // found.faults}%. The {catchers} catch"
        f" {found.caught:,} of {count(found.faults, noun)}"
    )
    if found.complete:
        in_dbt = any(determiner.id == DBT for determiner in report.determiners)
        text += "." if in_dbt else ", one for each rule that the data obeys."
    else:
        text += "; the budget ended before the rest were tried."
    if untried := sum(len(each.owed) for each in report.determiners):
        text += f" It leaves out what is untried ({untried:,})."
    return text + (f" The minimum is {report.min_score / 100:g}%." if report.min_score is not None else "")


def blind_spots(report: Report) -> list[OrdinaryFault]:
    """The worst first, without those that are findings already."""
    found = [result for each in report.determiners for result in each.results if result.verdict in FAILS_FUZZ]
    known = {text for result in found for text in (result.id, result.apply, *result.covers) if text}
    return (
        [spot for spot in report.score.blind_spots if known.isdisjoint((spot.id, spot.apply))] if report.score else []
    )


def standing(determiner: DeterminerReport) -> str:
    """A few words on what a fuzz run made of a determiner whose baseline is green."""
    states = Counter(map(state, determiner.results))
    parts = [f"{states[each]:,} {each}" for each in State if states[each]]
    parts += [f"{len(determiner.fixed):,} fixed"] if determiner.fixed else []
    if determiner.owed:
        parts.append(f"{len(determiner.owed):,} untried")
    return ", ".join(parts) or "no finding"


def effort(report: Report) -> str:
    """A sentence on whether a larger budget could find more."""
    green = [each for each in report.determiners if each.baseline is Status.GREEN]
    if any(each.owed for each in report.determiners):
        return ""  # Each untried entry says what to do.
    if green and all(each.swept for each in green) and (report.score is None or report.score.complete):
        return "Every fault was tried, so a larger budget would find no more."
    return "The budget ended first. Raise --budget, or let another --random-seed cover other ground." if green else ""


def also(determiner: DeterminerReport, result: Result, most: int = 6) -> list[str]:
    """Sentences on the findings that are shown as part of this one, on who else catches it, and on what stays open."""
    same = [each.id for each in determiner.results if each.shown_with == result.id]
    same += result.covers[1:] if result.rewrite else ()
    sentences = [f"The same cure closes {listed(same, most)}."] if same else []
    if result.caught_elsewhere and not result.object:
        sentences.append(f"It is caught by {listed(result.caught_elsewhere, most)}, though.")
    if result.stays_open:
        sentences.append(result.stays_open)
    return sentences


def sweep(determiner: DeterminerReport) -> str:
    if determiner.swept:
        return "The sweep finished: every single fault was tried."
    return "The sweep did not finish: raise --budget, or let another --random-seed cover other ground."


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[verdict]:,} {word(verdict)}" for verdict in Verdict if counts[verdict])


def problem_line(problem: Problem) -> str:
    where = ":".join(part for part in (place(problem.location), problem.token) if part)
    parts = (f"{where}:" if where else "", "warning:" if problem.warning else "", problem.message, problem.advice)
    return " ".join(part for part in parts if part)


def summary(report: Report) -> str:
    """What follows a report's outcome: why it could not verify and what to do, if so, and then its figures."""
    why = _why_unverified(report) if report.exit is Exit.CNV else ""
    return f"{why} {figures(report)}".lstrip()


def _why_unverified(report: Report) -> str:
    """The first thing that kept the run from an answer, and what to do about it."""
    reasons = [problem_line(each) for each in report.problems if not each.warning]
    for determiner in report.determiners:
        if determiner.baseline is Status.CNV:
            reasons.append(f"{determiner.id}: {determiner.reason}")
        reasons += [f"{_short(each.why)} {each.advice}" for each in determiner.owed]
        reasons += [f"{each.id}: {each.reason}" for each in determiner.results if each.verdict in NO_ANSWER]
    return _short(reasons[0], 2 * _REASON_LENGTH) if reasons else ""


def _short(text: str, length: int = _REASON_LENGTH) -> str:
    """The text on one line, as a sentence."""
    return textwrap.shorten(text, length, placeholder=" ...").removesuffix(".") + "."


def figures(report: Report) -> str:
    if report.since and not report.determiners:
        return "nothing to try"
    untried = sum(len(each.owed) for each in report.determiners)
    return f"{untried:,} untried, {_judged(report)}" if untried else _judged(report)


def _judged(report: Report) -> str:
    results = [result for determiner in report.determiners for result in determiner.results]
    if report.command == "run":
        return _run_summary(report)
    if report.command == "rehearse":
        unaccepted = tally(each for each in results if each.state is not State.ACCEPTED) or "no finding"
        return (
            f"{unaccepted}; {count(report.mutants, 'run')} in {report.seconds:.1f}"
            f" s, --random-seed {report.random_seed}"
        )
    if report.command == "harden" and is_dbt(report):
        return _dbt_harden_summary(results)
    if report.command not in ("verify", "fuzz"):
        return _harden_summary(results) if report.command == "harden" else _lint_summary(report)
    baselines = Counter(determiner.baseline for determiner in report.determiners)
    found = [tally(results) or "no mutation was run"] if report.command == "verify" else _findings(report, results)
    found += [count(baselines[Status.RED], "red baseline")] if baselines[Status.RED] else []
    unsure = sum(each.baseline is Status.CNV for each in report.determiners)
    found += [f"{count(unsure, 'determiner')} not verified"] if unsure and not is_dbt(report) else []
    effort = [f"{count(report.mutants, 'mutant')} (broken copies) in {report.seconds:.1f} s"]
    effort += [] if report.random_seed is None else [f"--random-seed {report.random_seed}"]
    effort += [f"shard {report.shard.index}/{report.shard.count}"] if report.shard else []
    return f"{', '.join(found)}; {', '.join(effort)}"


def _run_summary(report: Report) -> str:
    counts = Counter(determiner.baseline for determiner in report.determiners)
    words = {Status.GREEN: "green", Status.RED: "RED", Status.CNV: "CNV", Status.SKIPPED: "skipped"}
    found = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
    probes = sum(bool(reading.source) for determiner in report.determiners for reading in determiner.readings)
    return f"{found}; {count(probes, 'probe')} in {report.seconds:.1f} s"


def _findings(report: Report, results: list[Result]) -> list[str]:
    states = Counter(map(state, results))
    parts = [f"{states[State.NEW]:,} new", f"{states[State.OPEN]:,} still open"]
    parts += [f"{states[State.ACCEPTED]:,} accepted"] if states[State.ACCEPTED] else []
    fixed = sum(len(determiner.fixed) for determiner in report.determiners)
    parts += [f"{fixed:,} fixed"] if fixed else []
    parts[-1] += "" if report.fail_on is FailOn.NEW else f" (--fail-on {report.fail_on})"
    return parts


def _dbt_harden_summary(results: list[Result]) -> str:
    tests = [result for result in results if result.cure]
    left = [each for each in results if each.verdict is Verdict.GAMEABLE and each.state is not State.ACCEPTED]
    caught = sum(len(result.covers) for result in tests)
    faults = sum(len(result.covers) for result in left)
    if not faults:
        return "no finding to close"
    return f"{count(len(tests), 'new test')} for {caught:,} of the {count(faults, 'fault')} that got past"


def _harden_summary(results: list[Result]) -> str:
    findings = [result for result in results if result.cure or state(result) in (State.NEW, State.OPEN)]
    probes = {result.cure.probe for result in findings if result.cure}
    closed = sum(result.cure is not None for result in findings)
    if not findings:
        return "no finding to close"
    noun = "test" if any(result.cure and result.cure.test for result in findings) else "probe"
    return f"{count(len(probes), noun)} close{'s' * (len(probes) == 1)} {closed:,} of {count(len(findings), 'finding')}"


def _lint_summary(report: Report) -> str:
    warnings = sum(problem.warning for problem in report.problems)
    return f"{count(len(report.problems) - warnings, 'problem')}, {count(warnings, 'warning')}"


def _trouble(determiner: DeterminerReport) -> str:
    if determiner.baseline is Status.GREEN:
        return ""
    probes = [
        f"{probe_name(each, position)}: {'; '.join(filter(None, (seen_and_wanted(each), further_reason(each))))}"
        for position, each in enumerate(determiner.readings)
        if each.status is not Status.GREEN
    ]
    return "\n".join(filter(None, (own_reason(determiner), *probes))) or f"The determiner is {determiner.baseline}."


def explain_baseline(report: Report, determiner: DeterminerReport) -> str:
    """Why a determiner's baseline is not green; empty where it is."""
    mutates = determiner.baseline is Status.RED and determiner.readings and report.command != "run"
    return (f"{RED_BASELINE}\n" if mutates else "") + _trouble(determiner)


def verdict_line(report: Report) -> str:
    """The outcome, with its figures where the command has any."""
    return f"{OUTCOMES[report.exit]}: {summary(report)}" if has_summary(report) else OUTCOMES[report.exit]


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
