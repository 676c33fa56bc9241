"""`fuzz` on one screen: the score, the determiners from the weakest on, the best findings and the worst blind spots."""

from __future__ import annotations

from gameable._model.exits import NO_ANSWER
from gameable._model.ranking import to_act_on, weakest_first
from gameable._model.results import DeterminerReport, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.text.coverage import write_coverage
from gameable._reports.text.finding import write_baseline, write_notes, write_result
from gameable._reports.text.page import Page, Span, badge

_FINDINGS = 5
_BLIND_SPOTS = 5


def write_fuzz(page: Page, report: Report, *, everything: bool = False) -> None:
    page.prose(wording.score(report))
    page.gap()
    green = [each for each in weakest_first(report.determiners) if each.baseline is Status.GREEN]
    width = max((len(each.id) for each in green), default=0)
    for determiner in green:
        page.line(Span(determiner.id.ljust(width), bold=True), wording.standing(determiner), indent=2)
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
        page.prose(f"{wording.count(more, 'more finding')}: add --all to see them.", dim=True)
    page.prose(wording.effort(report), dim=True)


def _write_blind_spots(page: Page, report: Report, most: int | None) -> None:
    spots = report.score.blind_spots if report.score else []
    if spots:
        page.gap()
        rest = f", the worst {most} of {len(spots)}" if most and len(spots) > most else ""
        page.prose(f"Blind spots{rest}. No determiner goes red on these, and they never fail a run:")
        for spot in spots[:most]:
            page.brief(Span("-"), text=spot.description, indent=2)
        page.gap()


def _write_overview(page: Page, determiner: DeterminerReport) -> None:
    page.gap()
    page.line(Span(determiner.id, bold=True), wording.headline(determiner))
    write_coverage(page, determiner.coverage)
    for state in (State.OPEN, State.ACCEPTED):
        for result in determiner.results:
            if wording.state(result) is state:
                label = Span(f"{state:<9}", "yellow" if state is State.OPEN else None)
                kind = "" if result.verdict is Verdict.GAMEABLE else wording.word(result.verdict)
                others = f"and {len(result.objects) - 1:,} more" if result.objects[1:] else ""
                page.line(label, result.id, kind, others, indent=2)
    _write_margins(page, determiner)
    for witness in determiner.fixed:
        page.line(Span(f"{'fixed':<9}", "green"), witness, indent=2)
    page.prose(wording.sweep(determiner), indent=2, colour=None if determiner.swept else "yellow", dim=determiner.swept)
    if not determiner.verified:
        page.prose(wording.UNVERIFIED, indent=2, colour="yellow")


def _write_margins(page: Page, determiner: DeterminerReport) -> None:
    """Many faults pass within the same margin of the same object, and one line says it for all."""
    margins: dict[tuple[str, ...], list[Result]] = {}
    for result in determiner.results:
        if result.verdict is Verdict.TOLERATED:
            margins.setdefault(result.objects[:1] or (result.id,), []).append(result)
    for first, *alike in margins.values():
        more = f" Likewise {wording.count(len(alike), 'other fault')}." if alike else ""
        page.brief(badge("tolerated", first.verdict), text=(first.description or first.id) + more, indent=2)
