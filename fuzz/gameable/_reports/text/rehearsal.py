"""`rehearse`: what the migration does on purpose in a line each, and then what it loses or fails on in full."""

from __future__ import annotations

from gameable._model.results import Report, State, Verdict
from gameable._reports.text.finding import write_notes, write_result
from gameable._reports.text.page import Page, Span, badge

_LINES = 25


def write_rehearsal(page: Page, report: Report) -> None:
    for determiner in report.determiners:
        page.line(Span(determiner.id, bold=True), Span("rehearsed on a copy", dim=True))
        intended = [each for each in determiner.results if each.verdict is Verdict.INTENDED]
        intended.sort(key=lambda each: not each.reason)
        for result in intended[:_LINES]:
            page.brief(badge("intended", result.verdict), text=f"{result.description} {result.reason}", indent=2)
        if intended[_LINES:]:
            page.prose(f"And {len(intended) - _LINES:,} more, which --json lists.", indent=2, dim=True)
        for result in (each for each in determiner.results if each.state is State.ACCEPTED):
            page.brief(Span("accepted"), text=f"{result.description} {result.reason}", indent=2)
        for result in (each for each in determiner.results if each.state is State.NEW):
            write_result(page, report, determiner, result)
        page.gap()
        write_notes(page, determiner)
