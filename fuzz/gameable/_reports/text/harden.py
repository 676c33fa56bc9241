"""`harden`: each probe once, with the findings that it closes; then those that no probe can."""

from __future__ import annotations

from gameable._model.errors import listed
from gameable._model.results import Cure, DeterminerReport, Report, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.cures import caveats
from gameable._reports.text.finding import write_baseline, write_cure, write_notes, write_steps
from gameable._reports.text.page import Page, Span, badge

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def write_harden(page: Page, report: Report) -> None:
    for determiner in report.determiners:
        if determiner.baseline is not Status.GREEN:
            write_baseline(page, determiner)
        _write_cures(page, report, determiner)
        _write_uncured(page, report, determiner)
        if not determiner.verified:
            page.prose(f"{determiner.id}: {wording.UNVERIFIED}", colour="yellow")
        write_notes(page, determiner)
    page.gap()
    for line in report.diff.rstrip("\n").split("\n") if report.diff else ():
        page.code(f"{line}\n", colour=_DIFF_COLOURS.get(line[:1]))


def _write_cures(page: Page, report: Report, determiner: DeterminerReport) -> None:
    closes: dict[Cure, list[str]] = {}
    for result in determiner.results:
        if result.cure:
            closes.setdefault(result.cure, []).append(result.id)
    for cure, findings in closes.items():
        page.gap()
        page.line(
            Span("TEST" if cure.test else "PROBE", "green", bold=True), Span(determiner.id, bold=True), cure.probe.label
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
            page.line(badge(wording.word(result.verdict), result.verdict), Span(determiner.id, bold=True), result.id)
            page.prose(result.description, indent=2)
            page.prose(result.reason, indent=2)
            if result.verdict is Verdict.GAMEABLE:
                page.prose("No sound probe was found for it.", indent=2)
            write_steps(page, report, determiner, result)
            page.gap()
