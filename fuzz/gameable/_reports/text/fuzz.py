"""`fuzz`: the new findings in full, then what each determiner claims, misses and leaves unguarded."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._model.exits import NO_ANSWER
from gameable._model.results import Cover, DeterminerReport, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.safety import one_line
from gameable._reports.text.finding import write_baseline, write_notes, write_result
from gameable._reports.text.page import Page, Span, badge
from hypothesis_ddl.aspects import Aspect

_HEADINGS = ("aspect", "claims", "GAMEABLE", "nothing guards")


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
    _write_table(page, determiner.coverage)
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


def _write_table(page: Page, coverage: Sequence[Cover]) -> None:
    if not coverage:
        return
    # With one table, its name before every column would only take their room.
    qualify = len({cover.table for cover in coverage}) > 1
    room = (page.width - 18) // 3
    rows = [_HEADINGS]
    for aspect in Aspect:
        if covers := [cover for cover in coverage if cover.aspect is aspect]:
            claimed = _cell([each for each in covers if each.claimed], room, qualify)
            gameable = _cell([each for each in covers if each.verdict is Verdict.GAMEABLE], room, qualify)
            unguarded = _cell([each for each in covers if each.verdict is Verdict.UNGUARDED], room, qualify)
            rows += [(aspect.value, claimed, gameable, unguarded)] if {claimed, gameable, unguarded} != {"-"} else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [*(cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False)), row[-1]]
        spans = (
            Span(cell, dim=True) if row is _HEADINGS or cell.strip() == "-" else Span(cell, colour)
            for cell, colour in zip(cells, (None, "green", "red", None), strict=True)
        )
        page.line(*spans, indent=2)
    page.gap()


def _cell(covers: Sequence[Cover], room: int, qualify: bool) -> str:
    """As many names as fit, and the number of the rest; where not even one does, only numbers."""
    names = [
        one_line(f"{each.table}.{each.column}" if qualify and each.column else each.column or each.table)
        for each in covers
    ]
    for shown in range(min(len(names), room), 0, -1):
        text = ", ".join(names[:shown]) + (f" +{len(names) - shown:,}" if names[shown:] else "")
        if len(text) <= room:
            return text
    columns = sum(bool(cover.column) for cover in covers)
    counts = ((len(covers) - columns, "table"), (columns, "column"))
    return ", ".join(wording.count(number, noun) for number, noun in counts if number) or "-"
