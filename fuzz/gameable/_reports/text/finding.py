"""One result in full, like a compiler's error: what broke, the SQL, what the probes saw, what to do next."""

from __future__ import annotations

import textwrap

from gameable._model.errors import count, listed
from gameable._model.exits import NO_ANSWER
from gameable._model.project import DBT
from gameable._model.results import Cure, DeterminerReport, Reading, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.cures import caveats, cure_yaml, rewrite_diff
from gameable._reports.safety import place
from gameable._reports.text.page import Page, Styled, badge

_SQL_LINES = 12
_SQL_LINE_LENGTH = 400
_STATEMENT_LENGTH = 200
_OBJECTS = 24
_READINGS = 5
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def write_result(page: Page, report: Report, determiner: DeterminerReport, result: Result) -> None:
    page.gap()
    still = Styled("(still open)" if result.state is State.OPEN else "", dim=True)
    page.line(badge(wording.word(result.verdict), result.verdict), Styled(determiner.id, bold=True), result.id, still)
    if result.location and (result.model or result.state is not State.OPEN):
        page.line(Styled(place(result.location), dim=True), indent=2)
    page.prose(result.description, indent=2)
    _write_statements(page, result)
    if result.diff:
        page.gap()
        write_diff(page, _shortened(result.diff), indent=4)
        page.gap()
    # A database's own error is left unwrapped, so that a search of the log finds it.
    (page.code if result.verdict in NO_ANSWER | {Verdict.FAILS} else page.prose)(wording.own_reason(result), indent=2)
    if others := result.objects[1:]:
        page.prose(f"Likewise: {listed(others, _OBJECTS)}.", indent=2)
    page.prose(" ".join(wording.also(determiner, result)), indent=2)
    if result.rows:
        page.gap()
        page.code("\n".join(result.rows), indent=4)
    if sql := result.apply.strip():
        page.gap()
        # No file holds the rows that a rehearsal has made up.
        short = sql if report.command == "rehearse" else _shortened(sql)
        page.code(short, indent=4, colour="cyan")
        if short != sql:
            source = place(result.location) or "the --json report"
            page.line(Styled(f"-- Shortened. The whole SQL is in {source}.", dim=True), indent=4)
    page.gap()
    _write_readings(page, result.readings, determiner.readings)
    if result.rewrite:
        page.gap()
        page.prose("The mended query catches it:", indent=2)
        page.gap()
        for line in rewrite_diff(result.rewrite):
            page.code(line, indent=4, colour={"+": "green", "-": "red"}.get(line[0]))
    elif result.cure:
        page.gap()
        write_cure(page, result.cure, f"Add this {'test' if result.cure.test else 'probe'} to catch it.")
    page.gap()
    page.prose(wording.advice(report, result), indent=2)
    write_steps(page, report, determiner, result)
    page.gap()


def _write_statements(page: Page, result: Result) -> None:
    """The migration's statements that a finding is about, each with the locks that it held."""
    locks: dict[str, list[str]] = {result.statement: []} if result.statement else {}
    for lock in result.locks:
        locks.setdefault(lock.statement, []).append(f"{lock.mode} on {lock.table}")
    for statement, held in locks.items():
        page.code(textwrap.shorten(statement, _STATEMENT_LENGTH, placeholder=" ..."), indent=4)
        page.prose(listed(held, 4), indent=6, dim=True)


def write_diff(page: Page, diff: str, indent: int = 0) -> None:
    if not diff:
        return
    for line in diff.rstrip("\n").split("\n"):
        page.code(f"{line}\n", indent=indent, colour=_DIFF_COLOURS.get(line[:1]))


def write_steps(page: Page, report: Report, determiner: DeterminerReport, result: Result) -> None:
    for caption, command in wording.next_steps(report, determiner, result):
        page.line(f"{caption:<10} {command}", indent=2)


def write_cure(page: Page, cure: Cure, lead: str) -> None:
    page.prose(" ".join([lead, *caveats(cure)]), indent=2)
    page.gap()
    page.code(cure_yaml(cure), indent=4, colour="green")


def write_reading(page: Page, reading: Reading, position: int, before: Reading | None = None) -> None:
    status = badge(f"{'CNV' if reading.status is Status.CNV else reading.status:<5}", reading.status)
    name, seen = Styled(wording.probe_name(reading, position)), wording.seen_and_wanted(reading, before)
    if "\n" in seen:  # A command's output keeps its lines.
        page.line(status, name, indent=2)
        page.code(seen, indent=9)
    else:
        page.brief(status, name, text=seen, indent=2, dim=True)
    page.code(wording.further_reason(reading), indent=9)
    page.prose(reading.warning and f"warning: {reading.warning}", indent=9, colour="yellow")


def write_baseline(page: Page, determiner: DeterminerReport) -> None:
    """Write why a baseline is not green, which stopped its determiner's run."""
    is_dbt = determiner.id == DBT
    title = {Status.RED: "RED BASELINE", Status.CNV: "NOT VERIFIED" if is_dbt else "CNV"}.get(
        determiner.baseline, "skipped"
    )
    spans = (badge(title, determiner.baseline), Styled(determiner.id, bold=True))
    if determiner.baseline is Status.SKIPPED:
        page.brief(*spans, text=determiner.reason)
        return
    page.gap()
    page.line(*spans, Styled(place(determiner.location), dim=True))
    if determiner.baseline is Status.RED and determiner.readings and not is_dbt:
        page.prose(wording.RED_BASELINE, indent=2)
    page.code(wording.own_reason(determiner), indent=2)
    for position, reading in enumerate(determiner.readings):
        if reading.status is not Status.GREEN:
            write_reading(page, reading, position)


def write_notes(page: Page, determiner: DeterminerReport) -> None:
    for note in determiner.notes:
        page.prose(note, indent=2)


def _write_readings(page: Page, readings: tuple[Reading, ...], baseline: tuple[Reading, ...]) -> None:
    """Write what each probe saw. Where there are many, those that saw no change are only counted."""
    unmoved = 0
    for position, reading in enumerate(readings):
        before = baseline[position] if position < len(baseline) else None
        if len(readings) > _READINGS and reading == before:
            unmoved += 1
        else:
            write_reading(page, reading, position, before)
    if unmoved:
        which = "All" if unmoved == len(readings) else "The other"
        page.line(badge("green", Status.GREEN), f"{which} {count(unmoved, 'probe')} saw no change.", indent=2)


def _shortened(sql: str) -> str:
    """Long SQL without its middle: a rebuild opens with the changed table, and the harm that it allows comes last."""
    lines = [line if len(line) <= _SQL_LINE_LENGTH else line[:_SQL_LINE_LENGTH] + " ..." for line in sql.split("\n")]
    if len(lines) > _SQL_LINES + 2:
        lines[_SQL_LINES - 4 : -4] = [f"... {len(lines) - _SQL_LINES:,} more lines ..."]
    return "\n".join(lines)
