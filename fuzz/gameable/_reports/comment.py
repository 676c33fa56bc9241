"""The comment on a pull request: what changed, what it leaves unguarded or would break, the mend, and what was untried.

Many people read a comment, so it leaves out what the probes saw.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gameable._model.errors import count
from gameable._model.exits import NO_ANSWER
from gameable._model.results import DeterminerReport, Report, Result, State, Status, Verdict
from gameable._reports import wording
from gameable._reports.cures import cure_yaml, rewrite_diff
from gameable._reports.markdown import block, code, prose
from gameable._reports.safety import place, redacted
from gameable._reports.summary import figures, has_summary

_FINDINGS = 5
_ITEMS = 10
_BLOCK_LINES = 40
_TEXT_LENGTH = 600
_MOST_CHARACTERS = 20_000
"""GitHub takes 65,536 in one comment, which may hold the reports of three commands."""


def to_comment(report: Report) -> str:
    report = redacted(report)
    parts, length = [], 0
    for part in _parts(report):
        length += len(part)
        if length > _MOST_CHARACTERS:
            parts.append("The rest does not fit here. The job's log has it.")
            break
        parts.append(part)
    return "\n\n".join(parts) + "\n"


def _parts(report: Report) -> Iterator[str]:
    yield f"### gameable {prose(report.command)}: {wording.OUTCOMES[report.exit]}"
    if report.preface:
        yield _sentence(report.preface)
    if report.since and report.since.changed:
        yield f"Changed since {code(report.since.ref)}: {_names(report.since.changed)}."
    elif report.since:
        yield prose(wording.since_line(report.since))
    if report.since and report.since.uncovered:
        yield f"New, and in no test: {_names(report.since.uncovered)}."
    yield from _list([_sentence(wording.problem_line(each)) for each in report.problems if not each.warning])
    yield from _list(list(_baselines(report)))
    findings = _findings(report)
    for determiner, result in findings[:_FINDINGS]:
        yield from _finding(report, determiner, result)
    if rest := [result.id for _, result in findings[_FINDINGS:]]:
        yield f"And {count(len(rest), 'more finding')}: {_names(rest)}."
    results = [result for each in report.determiners for result in each.results]
    if intended := [_sentence(each.description) for each in results if each.verdict is Verdict.INTENDED]:
        yield "**Intended**"
        yield from _list(intended)
    if report.diff:
        yield "**The change that mends it**"
        yield _block(report.diff, "diff")
    if untried := [entry for each in report.determiners for entry in each.owed]:
        yield "**Untried**"
        yield from _list([f"{code(entry.id)}: {_sentence(wording.untried_line(entry))}" for entry in untried])
    if report.determiners and has_summary(report):
        yield f"<sub>{prose(figures(report))}</sub>"


def _baselines(report: Report) -> Iterator[str]:
    for determiner in report.determiners:
        if determiner.baseline is Status.RED:
            when = "" if report.command == "run" else " before any fault was tried"
            yield f"{code(determiner.id)} is red{when}. The job's log says why."
        elif determiner.baseline is Status.CNV:
            yield f"{code(determiner.id)} could not be verified: {_sentence(determiner.reason)}"


def _findings(report: Report) -> list[tuple[DeterminerReport, Result]]:
    """What fails the run, is new or has no answer. An open finding is older than the change, and is only counted."""
    found = []
    for determiner in report.determiners:
        for result in determiner.results:
            is_news = wording.fails(report, result) or result.state is State.NEW or result.verdict in NO_ANSWER
            if is_news and not result.shown_with:
                found.append((determiner, result))
    return sorted(found, key=lambda pair: (not wording.fails(report, pair[1]), pair[1].rank or 0))


def _finding(report: Report, determiner: DeterminerReport, result: Result) -> Iterator[str]:
    where = place(result.location or determiner.location)
    yield f"**{wording.word(result.verdict)}** {code(result.id)} in {code(where or determiner.id)}"
    yield _sentence(f"{result.description} {wording.own_reason(result)} {wording.advice(report, result)}")
    if result.statement:
        yield _block(result.statement, "sql")
    if result.diff:
        yield _block(result.diff, "diff")
    if result.apply:
        yield _block(result.apply, "sql")
    if result.rewrite:
        yield "The mended query catches it:"
        yield _block("\n".join(rewrite_diff(result.rewrite)), "diff")
    elif result.cure and not report.diff:
        yield "This catches it:"
        yield _block("\n".join(f"+ {line}" for line in cure_yaml(result.cure).split("\n")), "diff")
    if steps := wording.next_steps(report, determiner, result):
        yield " ".join(f"{caption} {code(command)}" for caption, command in steps)


def _sentence(text: str) -> str:
    return prose(_cut(text))


def _cut(text: str) -> str:
    return text if len(text) <= _TEXT_LENGTH else f"{text[:_TEXT_LENGTH]} ..."


def _block(text: str, language: str) -> str:
    lines = text.strip("\n").split("\n")
    shown = [_cut(line) for line in lines[:_BLOCK_LINES]]
    if left := len(lines) - len(shown):
        shown.append(f"... {count(left, 'more line')}")
    return block("\n".join(shown), language)


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _ITEMS:,} more" if names[_ITEMS:] else ""
    return ", ".join(map(code, names[:_ITEMS])) + more


def _list(items: list[str]) -> Iterator[str]:
    """The items as one list, or nothing where there are none."""
    if items[_ITEMS:]:
        items = [*items[:_ITEMS], f"and {len(items) - _ITEMS:,} more"]
    if items:
        yield "\n".join(f"- {item}" for item in items)
