"""The body of each command's report: `fuzz`, `verify`, `harden`, `rehearse` and `run`."""

from __future__ import annotations

from gameable._model.errors import count, listed
from gameable._model.exits import NO_ANSWER
from gameable._model.ranking import to_act_on, weakest_first
from gameable._model.results import Cure, DeterminerReport, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.cures import caveats
from gameable._reports.safety import place
from gameable._reports.text.coverage import write_coverage
from gameable._reports.text.finding import (
    write_baseline,
    write_cure,
    write_diff,
    write_notes,
    write_reading,
    write_result,
    write_steps,
)
from gameable._reports.text.page import Page, Styled, badge

_FINDINGS = 5
_BLIND_SPOTS = 5


def write_fuzz(page: Page, report: Report, *, everything: bool = False) -> None:
    """One screen: the score, the determiners from the weakest on, the best findings and the worst blind spots."""
    page.prose(wording.score(report))
    page.gap()
    green = [each for each in weakest_first(report.determiners) if each.baseline is Status.GREEN]
    width = max((len(each.id) for each in green), default=0)
    for determiner in green:
        page.line(Styled(determiner.id.ljust(width), bold=True), wording.standing(determiner), indent=2)
    for determiner in report.determiners:
        if determiner.baseline is not Status.GREEN and (everything or determiner.baseline is not Status.SKIPPED):
            write_baseline(page, determiner)
        for result in (each for each in determiner.results if each.verdict in NO_ANSWER):
            write_result(page, report, determiner, result)
    findings = to_act_on(report.determiners)
    # What fails the run is never the part that is left out.
    findings.sort(key=lambda finding: not wording.fails(report, finding[1]))
    for determiner, result in findings if everything else findings[:_FINDINGS]:
        write_result(page, report, determiner, result)
    _write_blind_spots(page, report, None if everything else _BLIND_SPOTS)
    for determiner in report.determiners:
        if everything and determiner.baseline is Status.GREEN:
            _write_overview(page, determiner)
            write_notes(page, determiner)
        else:
            for note in determiner.notes:
                page.prose(f"{determiner.id}: {note}")
    page.gap()
    if not everything and (more := len(findings) - _FINDINGS) > 0:
        page.prose(f"{count(more, 'more finding')}: add --all to see them.", dim=True)
    page.prose(wording.effort(report), dim=True)


def _write_blind_spots(page: Page, report: Report, most: int | None) -> None:
    spots = wording.blind_spots(report)
    if spots:
        page.gap()
        rest = f", the worst {most} of {len(spots)}" if most and len(spots) > most else ""
        page.prose(f"Blind spots{rest}. No determiner goes red on these, and they never fail a run:")
        for spot in spots[:most]:
            page.brief(Styled("-"), text=spot.description, indent=2)
        page.gap()


def _write_overview(page: Page, determiner: DeterminerReport) -> None:
    page.gap()
    page.line(Styled(determiner.id, bold=True), wording.headline(determiner))
    write_coverage(page, determiner.coverage)
    for state in (State.OPEN, State.ACCEPTED):
        for result in determiner.results:
            if wording.state(result) is state:
                label = Styled(f"{state:<9}", "yellow" if state is State.OPEN else None)
                kind = "" if result.verdict is Verdict.GAMEABLE else wording.word(result.verdict)
                others = f"and {len(result.objects) - 1:,} more" if result.objects[1:] else ""
                page.line(label, result.id, kind, others, indent=2)
    _write_margins(page, determiner)
    for witness in determiner.fixed:
        page.line(Styled(f"{'fixed':<9}", "green"), witness, indent=2)
    if not determiner.swept:
        page.prose(wording.sweep(determiner), indent=2, colour="yellow")


def _write_margins(page: Page, determiner: DeterminerReport) -> None:
    """Write the tolerated faults, with one line for all that concern the same object."""
    margins: dict[tuple[str, ...], list[Result]] = {}
    for result in determiner.results:
        if result.verdict is Verdict.TOLERATED:
            margins.setdefault(result.objects[:1] or (result.id,), []).append(result)
    for first, *alike in margins.values():
        more = f" Likewise {count(len(alike), 'other fault')}." if alike else ""
        page.brief(badge("tolerated", first.verdict), text=(first.description or first.id) + more, indent=2)


def write_gate(page: Page, report: Report) -> None:
    """A line for each determiner and mutation, then each failure in full."""
    for determiner in report.determiners:
        _write_suite(page, report, determiner)
    for determiner in report.determiners:
        for result in determiner.results:
            if wording.fails(report, result):
                write_result(page, report, determiner, result)


def _write_suite(page: Page, report: Report, determiner: DeterminerReport) -> None:
    if determiner.baseline is Status.GREEN:
        page.gap()
        page.line(Styled(determiner.id, bold=True), wording.tally(determiner.results) or "no mutations")
    else:
        write_baseline(page, determiner)
    for result in determiner.results:
        verdict = badge(f"{wording.word(result.verdict):<8}", result.verdict)
        page.brief(verdict, Styled(result.id), text=_remark(report, determiner, result), indent=2)
    write_notes(page, determiner)
    if determiner.baseline is not Status.SKIPPED or determiner.results:
        page.gap()


def _remark(report: Report, determiner: DeterminerReport, result: Result) -> str:
    if result.verdict is Verdict.CLOSED:
        return f"{wording.advice(report, result)} {place(result.location)}"
    explained = result.verdict in (Verdict.GAP, Verdict.SKIPPED, Verdict.CNV) and result.reason != determiner.reason
    return result.reason if explained else ""


def write_harden(page: Page, report: Report) -> None:
    """Each new probe with the findings that it closes, then the findings that no probe closes."""
    for determiner in report.determiners:
        if determiner.baseline is not Status.GREEN:
            write_baseline(page, determiner)
        _write_cures(page, report, determiner)
        _write_uncured(page, report, determiner)
        write_notes(page, determiner)
    page.gap()
    write_diff(page, report.diff)


def _write_cures(page: Page, report: Report, determiner: DeterminerReport) -> None:
    closes: dict[Cure, list[str]] = {}
    for result in determiner.results:
        if result.cure:
            closes.setdefault(result.cure, []).append(result.id)
    for cure, findings in closes.items():
        page.gap()
        page.line(
            Styled("TEST" if cure.test else "PROBE", "green", bold=True),
            Styled(determiner.id, bold=True),
            cure.probe.label,
        )
        lead = f"Closes {listed(findings, 6)}."
        if report.diff:  # It shows the probe already.
            page.prose(" ".join([lead, *caveats(cure)]), indent=2)
        else:
            write_cure(page, cure, lead)
        page.gap()


def _write_uncured(page: Page, report: Report, determiner: DeterminerReport) -> None:
    for result in determiner.results:
        left = result.verdict is Verdict.FLAKY or wording.state(result) in (State.NEW, State.OPEN)
        if result.cure is None and left:
            page.gap()
            page.line(badge(wording.word(result.verdict), result.verdict), Styled(determiner.id, bold=True), result.id)
            page.prose(result.description, indent=2)
            page.prose(result.reason, indent=2)
            if result.verdict is Verdict.GAMEABLE:
                page.prose(result.stays_open or "No sound probe was found for it.", indent=2)
            write_steps(page, report, determiner, result)
            page.gap()


_LINES = 25


def write_rehearsal(page: Page, report: Report) -> None:
    """A line for each intended change, then in full what the migration loses or fails on."""
    for determiner in report.determiners:
        page.line(Styled(determiner.id, bold=True), Styled("rehearsed on a copy", dim=True))
        intended = [each for each in determiner.results if each.verdict is Verdict.INTENDED]
        intended.sort(key=lambda each: not each.reason)
        for result in intended[:_LINES]:
            page.brief(badge("intended", result.verdict), text=f"{result.description} {result.reason}", indent=2)
        if intended[_LINES:]:
            page.prose(f"And {len(intended) - _LINES:,} more, which --json lists.", indent=2, dim=True)
        for result in (each for each in determiner.results if each.state is State.ACCEPTED):
            page.brief(Styled("accepted"), text=f"{result.description} {result.reason}", indent=2)
        for result in (each for each in determiner.results if each.state is State.NEW):
            write_result(page, report, determiner, result)
        page.gap()
        write_notes(page, determiner)


def write_run(page: Page, report: Report) -> None:
    """One determiner in full. Of several, the healthy take a line each, and the probes that are not green come last."""
    several = len(report.determiners) > 1
    order = (Status.GREEN, Status.SKIPPED, Status.CNV, Status.RED)
    for determiner in sorted(report.determiners, key=lambda each: order.index(each.baseline)):
        status = determiner.baseline
        title = (
            badge(status if status is Status.SKIPPED else status.upper(), status),
            Styled(determiner.id, bold=True),
        )
        warned = any(reading.warning for reading in determiner.readings)
        if status is Status.SKIPPED or (several and status is Status.GREEN and not warned):
            page.brief(*title, text=determiner.reason or count(len(determiner.readings), "probe"), dim=True)
            continue
        page.gap()
        page.line(*title)
        page.code(wording.own_reason(determiner), indent=2)
        for position, reading in enumerate(determiner.readings):
            if not several or reading.status is not Status.GREEN or reading.warning:
                write_reading(page, reading, position)
        for note in determiner.notes:
            page.code(note, indent=2)
        page.gap()
