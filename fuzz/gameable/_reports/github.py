"""For GitHub Actions: annotations on the user's files, and a job summary."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gameable._model.errors import Location
from gameable._model.exits import NO_ANSWER
from gameable._model.results import DeterminerReport, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.markdown import block, escaped
from gameable._reports.safety import inert, one_line, redacted, relative, visible
from gameable._reports.summary import verdict_line
from gameable._reports.text import result_text

# GitHub shows 10 annotations of each level for a step, and drops the step's whole summary beyond 1 MiB.
_ANNOTATIONS = 10
_MESSAGE_LENGTH = 4000
_SUMMARY_BYTES = 250_000
_LEVELS = ("error", "warning", "notice")


@dataclass(frozen=True)
class _Item:
    level: str
    title: str
    location: Location | None
    body: str | tuple[DeterminerReport, Result]
    """A result is put into words only if there is room for it."""

    def text(self, report: Report) -> str:
        whole = self.body if isinstance(self.body, str) else result_text(report, *self.body)
        return visible(whole if len(whole) <= _MESSAGE_LENGTH else whole[:_MESSAGE_LENGTH] + " ...").rstrip()


def to_annotations(report: Report) -> str:
    """Workflow commands, a line each, errors first. Empty where there is nothing to say."""
    report = redacted(report)
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    lines = []
    for item in _shown(_items(report)):
        at = item.location
        properties = {"file": at and relative(at.path, workspace), "line": at and at.line, "title": item.title}
        listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items() if value)
        lines.append(f"::{item.level} {listed}::{_data(item.text(report))}\n")
    return "".join(lines)


def to_summary(report: Report) -> str:
    """Markdown: the outcome, a row for each determiner, then each failure in full for as long as there is room."""
    report = redacted(report)
    parts, size = [], 0
    for part in _summary_parts(report):
        size += len(part.encode())
        if size > _SUMMARY_BYTES:
            parts.append("\nThe rest does not fit here. `--html FILE` and `--json` hold all of it.\n")
            break
        parts.append(part)
    return "".join(parts) + "\n"


def _shown(items: list[_Item]) -> Iterator[_Item]:
    """As many of each level as GitHub shows. Where there are more, the last one counts them."""
    for level in _LEVELS:
        alike = [item for item in items if item.level == level]
        if len(alike) > _ANNOTATIONS:
            more = f"{len(alike) - _ANNOTATIONS + 1:,} more"
            alike[_ANNOTATIONS - 1 :] = [_Item(level, more, None, f"The log and the job's summary have {more}.")]
        yield from alike


def _summary_parts(report: Report) -> Iterator[str]:
    yield f"## gameable {escaped(report.command)}\n\n{escaped(verdict_line(report))}\n"
    if report.preface:
        yield f"\n{escaped(report.preface)}\n"
    if report.determiners:
        yield "\n| determiner | baseline | results |\n|---|---|---|\n"
    for determiner in report.determiners:
        yield f"| {escaped(determiner.id)} | {determiner.baseline} | {escaped(_overview(report, determiner))} |\n"
    for note in report.notes:
        yield f"\n{escaped(note)}\n"
    for item in _items(report):
        yield f"\n### {escaped(item.title)}\n\n{block(item.text(report), 'text')}\n"


def _overview(report: Report, determiner: DeterminerReport) -> str:
    if determiner.baseline is not Status.GREEN:
        return determiner.reason.partition("\n")[0]
    if report.command != "fuzz":
        return wording.tally(determiner.results)
    findings = wording.tally(each for each in determiner.results if each.verdict is not Verdict.UNGUARDED)
    unswept = "" if determiner.swept else "the sweep did not finish"
    return "; ".join(filter(None, (findings, wording.headline(determiner), unswept)))


def _items(report: Report) -> list[_Item]:
    items = [
        _Item(
            "warning" if each.warning else "error",
            f"gameable {report.command}",
            each.location,
            wording.problem_line(each),
        )
        for each in report.problems
    ]
    for determiner in report.determiners:
        if determiner.baseline is not Status.SKIPPED and (why := wording.explain_baseline(report, determiner)):
            level, word = ("error", "RED") if determiner.baseline is Status.RED else ("warning", "CNV")
            items.append(_Item(level, f"{word} {determiner.id}", determiner.location, why))
        for entry in determiner.owed:
            title = f"UNTRIED {determiner.id} {entry.id}"
            items.append(_Item("warning", title, determiner.location, wording.untried_line(entry)))
        for result in determiner.results:
            if level := _level(report, result):
                title = f"{wording.word(result.verdict)} {determiner.id} {result.id}"
                title += " (still open)" if result.state is State.OPEN else ""
                items.append(_Item(level, title, result.location or determiner.location, (determiner, result)))
    return sorted(items, key=lambda item: _LEVELS.index(item.level))


def _level(report: Report, result: Result) -> str:
    if wording.fails(report, result):
        return "error"
    if result.verdict in NO_ANSWER or wording.state(result) is State.NEW:
        return "warning"
    # An open finding is older than the change that --since is about.
    is_open = result.state is State.OPEN and not report.since
    return "notice" if is_open or result.verdict is Verdict.CLOSED else ""


def _data(text: str) -> str:
    return inert(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(one_line(text)).replace(":", "%3A").replace(",", "%2C")
