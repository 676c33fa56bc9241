"""The report for a terminal or a log."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gameable._model.results import DeterminerReport, Report, Result, Status
from gameable._reports import wording
from gameable._reports.safety import redacted
from gameable._reports.summary import has_summary, summary
from gameable._reports.text.commands import write_fuzz, write_gate, write_harden, write_rehearsal, write_run
from gameable._reports.text.dbt import write_dbt_fuzz, write_dbt_harden
from gameable._reports.text.finding import write_result
from gameable._reports.text.page import EXIT_COLOURS, Page, Styled
from gameable._reports.text.untried import write_untried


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
        "run": write_run,
    }
    if wording.is_dbt(report) and report.determiners[0].baseline is Status.GREEN:
        writers |= {"fuzz": partial(write_dbt_fuzz, everything=everything), "harden": write_dbt_harden}
    page.prose(report.preface)
    page.gap()
    if write := writers.get(report.command):
        write(page, report)
    write_untried(page, report, everything=everything)
    if report.since:
        page.prose(wording.since_line(report.since))
    for problem in report.problems:
        page.code(wording.problem_line(problem), colour="yellow" if problem.warning else None)
    for note in report.notes:
        page.code(note)
    if has_summary(report):
        page.gap()
        outcome = Styled(wording.OUTCOMES[report.exit], EXIT_COLOURS[report.exit], bold=True)
        page.line(outcome, summary(report))
    return page.text()


def result_text(report: Report, determiner: DeterminerReport, result: Result) -> str:
    """One result of a redacted report, in full and without colour, for the formats that embed it."""
    page = Page(colour=False, width=120)
    write_result(page, report, determiner, result)
    return page.text()
