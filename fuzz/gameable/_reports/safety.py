"""What every format does to users' text: it hides passwords, spells out invisible characters and shortens paths."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from gameable._model.errors import Location, Problem
from gameable._model.results import DeterminerReport, Reading, Report, Result
from gameable._model.secrets import redact, redact_urls
from gameable._model.untried import Untried

# Controls but tab and newline, marks that reorder or hide text, and what UTF-8 or XML cannot hold.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# A CI runner obeys `::name::` at the start of a line, after any indent, and `##[name]` anywhere.
_RUNNER_COMMAND = re.compile(r"^([^\w\n]*?):(?=:.*::)", re.MULTILINE)
_RUNNER_TAG = re.compile(r"#(?=#(?:vso)?\[)")


def visible(text: str) -> str:
    """The text with its lines and tabs, and an escape in place of each other control character."""
    return _INVISIBLE.sub(_escape, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Like `visible`, with line breaks and tabs escaped too. It is for names."""
    return _INVISIBLE.sub(_escape, text).replace("\n", r"\n").replace("\t", r"\t")


def inert(text: str) -> str:
    """The text such that a CI runner reading it from a log finds no command. JSON keeps its value."""
    return _RUNNER_TAG.sub(r"\\u0023", _RUNNER_COMMAND.sub(r"\1\\u003a", text))


def redacted(report: Report) -> Report:
    """The report without passwords. A mutation's and a cure's SQL must still run, so they stay as they are."""
    return replace(
        report,
        determiners=tuple(map(_determiner, report.determiners)),
        problems=tuple(map(_problem, report.problems)),
        notes=tuple(map(redact, report.notes)),
        preface=redact(report.preface),
        target=redact(report.target),
        diff="\n".join(redact_urls(line) if line.startswith("+") else redact(line) for line in report.diff.split("\n")),
    )


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def _determiner(determiner: DeterminerReport) -> DeterminerReport:
    return replace(
        determiner,
        reason=_reason(determiner),
        readings=tuple(map(_reading, determiner.readings)),
        results=tuple(map(_result, determiner.results)),
        notes=tuple(map(redact, determiner.notes)),
        untried=tuple(map(_untried, determiner.untried)),
    )


def _problem(problem: Problem) -> Problem:
    return replace(problem, message=redact(problem.message), advice=redact(problem.advice))


def _untried(entry: Untried) -> Untried:
    texts = {name: redact(getattr(entry, name)) for name in ("what", "why", "advice", "accepted")}
    return Untried(entry.id, cause=entry.cause, **texts)


def _result(result: Result) -> Result:
    return replace(
        result,
        description=redact(result.description),
        reason=_reason(result),
        readings=tuple(map(_reading, result.readings)),
    )


def _reason(subject: DeterminerReport | Result) -> str:
    """Redact `label: reason` in its two parts, because a label may end in the word "password"."""
    label = next((each.label for each in subject.readings if subject.reason == f"{each.label}: {each.reason}"), "")
    return redact(label) + redact(subject.reason[len(label) :])


def _reading(reading: Reading) -> Reading:
    return replace(
        reading,
        label=redact(reading.label),
        seen=redact(reading.seen),
        wanted=redact(reading.wanted),
        reason=redact(reading.reason),
        warning=redact(reading.warning),
        source=redact(reading.source),
        sample=tuple(map(redact, reading.sample)),
    )


def relative(path: Path, base: Path | None = None) -> str:
    """The way to `path` from `base` or the working directory; absolute only if the two share no folder."""
    base = base or Path.cwd()
    if path.is_absolute() and path.parts[:2] != base.parts[:2] and not path.is_relative_to(base):
        return redact_urls(path.as_posix())
    return redact_urls(Path(os.path.relpath(path, base)).as_posix())  # A URL may have been given for a file.


def place(location: Location | None) -> str:
    if location is None:
        return ""
    return relative(location.path) + ("" if location.line is None else f":{location.line}")
