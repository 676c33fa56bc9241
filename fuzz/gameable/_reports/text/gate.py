"""`verify`: a line for each determiner and mutation, then each failure in full."""

from __future__ import annotations

from gameable._model.results import DeterminerReport, Report, Result, Status, Verdict
from gameable._reports import wording
from gameable._reports.safety import place
from gameable._reports.text.finding import write_baseline, write_notes, write_result
from gameable._reports.text.page import Page, Span, badge


def write_gate(page: Page, report: Report) -> None:
    for determiner in report.determiners:
        _write_suite(page, report, determiner)
    for determiner in report.determiners:
        for result in determiner.results:
            if wording.fails(report, result):
                write_result(page, report, determiner, result)


def _write_suite(page: Page, report: Report, determiner: DeterminerReport) -> None:
    if determiner.baseline is Status.GREEN:
        page.gap()
        page.line(Span(determiner.id, bold=True), wording.tally(determiner.results) or "no mutations")
    else:
        write_baseline(page, determiner)
    for result in determiner.results:
        verdict = badge(f"{wording.word(result.verdict):<8}", result.verdict)
        page.brief(verdict, Span(result.id), text=_remark(report, determiner, result), indent=2)
    write_notes(page, determiner)
    if determiner.baseline is not Status.SKIPPED or determiner.results:
        page.gap()


def _remark(report: Report, determiner: DeterminerReport, result: Result) -> str:
    if result.verdict is Verdict.CLOSED:
        return f"{wording.advice(report, result)} {place(result.location)}"
    explained = result.verdict in (Verdict.GAP, Verdict.SKIPPED, Verdict.CNV) and result.reason != determiner.reason
    return result.reason if explained else ""
