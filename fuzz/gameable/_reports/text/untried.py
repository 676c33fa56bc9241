"""What a run owed and did not judge. Every command's text ends with it."""

from __future__ import annotations

from gameable._model.errors import listed
from gameable._model.results import DeterminerReport, Report
from gameable._model.untried import Untried
from gameable._reports import wording
from gameable._reports.text.page import Page, Styled

_SHOWN = 5
_NAMED = 4


def write_untried(page: Page, report: Report, *, everything: bool) -> None:
    """One entry for each reason, so that a budget which ends before a thousand checks takes a few lines."""
    alike: dict[tuple[str, str], list[tuple[DeterminerReport, Untried]]] = {}
    for determiner in report.determiners:
        for entry in determiner.owed:
            key = (determiner.id, entry.id) if everything else (entry.why, entry.advice)
            alike.setdefault(key, []).append((determiner, entry))
    groups = list(alike.values())
    shown = groups if everything else groups[:_SHOWN]
    for (determiner, entry), *others in shown:
        page.gap()
        page.line(Styled("UNTRIED", "yellow", bold=True), Styled(determiner.id, bold=True), entry.id)
        page.prose(wording.untried_line(entry), indent=2)
        if others:
            names = [each.id if owner is determiner else f"{owner.id} {each.id}" for owner, each in others]
            page.prose(f"Likewise: {listed(names, _NAMED)}.", indent=2)
        if command := wording.accept_untried(report, determiner, entry):
            page.line(f"Accept it: {command}", indent=2)
    page.gap()
    if left := sum(map(len, groups[len(shown) :])):
        page.prose(f"And {left:,} more untried, which --json lists.", dim=True)
