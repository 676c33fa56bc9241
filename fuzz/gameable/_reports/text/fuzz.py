"""`fuzz`: the new findings in full, then what each determiner claims, misses and leaves unguarded."""

from __future__ import annotations

from gameable._model.exits import NO_ANSWER
from gameable._model.results import DeterminerReport, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.text.coverage import write_coverage
from gameable._reports.text.finding import write_baseline, write_notes, write_result
from gameable._reports.text.page import Page, Span, badge


def write_fuzz(page: Page, report: Report) -> None:
    for determiner in report.determiners:
        for result in determiner.results:
            if wording.state(result) is State.NEW or result.verdict in NO_ANSWER:
                write_result(page, report, determiner, result)
    for determiner in report.determiners:
        if determiner.baseline is Status.GREEN:
            _write_overview(page, determiner)
        else:
            write_baseline(page, determiner)
        write_notes(page, determiner)
        if determiner.baseline is not Status.SKIPPED:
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
