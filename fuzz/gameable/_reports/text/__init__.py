"""The report for a terminal or a log."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gameable._model.results import DeterminerReport, Report, Result, Status
from gameable._reports import wording
from gameable._reports.safety import redacted
from gameable._reports.text.finding import write_reading, write_result
from gameable._reports.text.fuzz import write_fuzz
from gameable._reports.text.gate import write_gate
from gameable._reports.text.harden import write_harden
from gameable._reports.text.page import EXIT_COLOURS, Page, Span, badge
from gameable._reports.text.rehearsal import write_rehearsal


def to_text(report: Report, *, colour: bool, width: int, everything: bool = False) -> str:
    """Whole lines, each with its newline; prose is wrapped to `width`, but SQL and commands never are."""
    report = redacted(report)
    page = Page(colour=colour, width=width)
    fuzz = partial(write_fuzz, everything=everything)
    writers: dict[str, Callable[[Page, Report], None]] = {
        "verify": write_gate,
        "fuzz": fuzz,
        "harden": write_harden,
        "refresh": write_harden,
        "rehearse": write_rehearsal,
        "run": _write_run,
    }
    if write := writers.get(report.command):
        write(page, report)
    page.gap()
    for problem in report.problems:
        page.code(wording.problem_line(problem), colour="yellow" if problem.warning else None)
    for note in report.notes:
        page.code(note)
    if wording.has_summary(report):
        page.gap()
        outcome = Span(wording.OUTCOMES[report.exit], EXIT_COLOURS[report.exit], bold=True)
        page.line(outcome, wording.summary(report))
    return page.text()


def result_text(report: Report, determiner: DeterminerReport, result: Result) -> str:
    """One result of a redacted report, in full and without colour, for the formats that embed it."""
    page = Page(colour=False, width=120)
    write_result(page, report, determiner, result)
    return page.text()


def _write_run(page: Page, report: Report) -> None:
    """One determiner in full. Of several, the healthy take a line each, and the probes that are not green come last."""
    several = len(report.determiners) > 1
    order = (Status.GREEN, Status.SKIPPED, Status.CNV, Status.RED)
    for determiner in sorted(report.determiners, key=lambda each: order.index(each.baseline)):
        status = determiner.baseline
        title = (badge(status if status is Status.SKIPPED else status.upper(), status), Span(determiner.id, bold=True))
        warned = any(reading.warning for reading in determiner.readings)
        if status is Status.SKIPPED or (several and status is Status.GREEN and not warned):
            page.brief(*title, text=determiner.reason or wording.count(len(determiner.readings), "probe"), dim=True)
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
