"""The sentences and figures that every format shares, so that all of them say the same."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable

from gameable._model.change import Since
from gameable._model.errors import Exit, Problem, count, listed
from gameable._model.exits import FAILS_FUZZ, FAILS_GATE, NO_ANSWER, fails_fuzz
from gameable._model.project import DBT
from gameable._model.results import (
    DeterminerReport,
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
        parts.append(f"saw {reading.seen}{_compared_with(reading, before)}")
    if reading.wanted:
        parts.append(f"wants {reading.wanted}")
    # After a command's output, the assertion would read as part of its last line.
    return ", ".join(reversed(parts) if "\n" in reading.seen else parts)


def _compared_with(reading: Reading, before: Reading | None) -> str:
    if before is None or not before.seen:
        return ""
    if before.seen == reading.seen:
        return " as before"
    return f" (was {before.seen})"


def further_reason(reading: Reading) -> str:
    """A reading's bad rows, or else its reason, unless `seen_and_wanted` has said it all."""
    if reading.sample:
        lines = [one_line(row) for row in reading.sample]
        more = (reading.bad_rows or 0) - len(reading.sample)
        if more > 0:
            lines.append(f"and {more:,} more")
        return "\n".join(lines)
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
    if not report.score:
        return []
    found = [result for each in report.determiners for result in each.results if result.verdict in FAILS_FUZZ]
    known = {text for result in found for text in (result.id, result.apply, *result.covers) if text}
    return [spot for spot in report.score.blind_spots if known.isdisjoint((spot.id, spot.apply))]


def standing(determiner: DeterminerReport) -> str:
    """A few words on what a fuzz run made of a determiner whose baseline is green."""
    states = Counter(map(state, determiner.results))
    parts = [f"{states[each]:,} {each}" for each in State if states[each]]
    if determiner.fixed:
        parts.append(f"{len(determiner.fixed):,} fixed")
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
