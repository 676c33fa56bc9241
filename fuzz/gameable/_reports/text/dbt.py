"""`fuzz` and `harden` on a dbt project, in dbt's words: models, sources and tests."""

from __future__ import annotations

from collections import Counter

from gameable._model.errors import count
from gameable._model.ranking import to_act_on
from gameable._model.results import Report, Result, State, Verdict
from gameable._reports import wording
from gameable._reports.text.finding import write_diff, write_result
from gameable._reports.text.page import Page, Styled

_FINDINGS = 5
_MODELS = 15


def write_dbt_fuzz(page: Page, report: Report, *, everything: bool = False) -> None:
    """The score, the models and sources from the weakest on, and the worst findings."""
    (tests,) = report.determiners
    page.prose(wording.score(report))
    page.gap()
    _write_scores(page, report, None if everything else _MODELS)
    findings = [result for _, result in to_act_on(report.determiners)]
    # What fails the run is never the part that is left out.
    findings.sort(key=lambda finding: not wording.fails(report, finding))
    for result in findings if everything else findings[:_FINDINGS]:
        write_result(page, report, tests, result)
    page.gap()
    if not everything and findings[_FINDINGS:]:
        page.prose(f"{count(len(findings) - _FINDINGS, 'more finding')}: add --all to see them.", dim=True)
    for note in tests.notes:
        page.prose(note, dim=True)


def _write_scores(page: Page, report: Report, most: int | None) -> None:
    faults = report.score.ordinary_faults if report.score else ()
    judged = Counter(fault.table for fault in faults)
    caught = Counter(fault.table for fault in faults if fault.caught_by)
    names = sorted(judged, key=lambda name: (caught[name] - judged[name], name))
    if len(names) < 2:
        return
    states = {each.table: each.state for each in report.determiners[0].results if each.state is not State.NEW}
    width = max(map(len, names[:most]))
    for name in names[:most]:
        share = f"{100 * caught[name] // judged[name]:>3}%  {caught[name]:,} of {judged[name]:,}"
        page.line(Styled(name.ljust(width), bold=True), share, Styled(states.get(name) or "", dim=True), indent=2)
    if most and names[most:]:
        page.prose(f"And {len(names) - most:,} more, in which fewer faults get past.", indent=2, dim=True)


def write_dbt_harden(page: Page, report: Report) -> None:
    """A line for each new test, what still gets past, and the change to the project."""
    (tests,) = report.determiners
    by_model: dict[str, list[Result]] = {}
    for result in tests.results:
        if result.cure:
            by_model.setdefault(result.table, []).append(result)
    for name, results in sorted(by_model.items()):
        page.line(Styled("TESTS", "green", bold=True), Styled(name, bold=True))
        for result in results:
            assert result.cure
            guess = " It is a guess from today's rows." * result.cure.guess
            page.prose(f"{result.cure.probe.label} catches {count(len(result.covers), 'fault')}.{guess}", indent=2)
    for result in tests.results:
        is_left = result.cure is None and wording.state(result) in (State.NEW, State.OPEN)
        if is_left and result.verdict is Verdict.GAMEABLE:
            write_result(page, report, tests, result)
    page.gap()
    write_diff(page, report.diff)
    page.gap()
