"""The options that commands share, and the one way in which every command ends."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from gameable._cli.streams import say
from gameable._model.errors import Exit, GameableError, InputError, Problem
from gameable._model.results import Report, Shard

Callback = Callable[..., None]
_SQLITE_HEADER = b"SQLite format 3\0"
_SOURCES = (".yaml", ".yml", ".toml", ".ini", ".sql", ".py", ".sh", ".js", ".ts")


@dataclass(frozen=True)
class Output:
    json: bool = False
    junit: Path | None = None
    html: Path | None = None


class Parsed(click.ParamType[object]):
    """An option's text, read by a function that raises ValueError with the cure."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _parse_shard(text: str) -> Shard:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ValueError(f"{text!r} is no shard. Write K/N with K from 1 to N, such as 2/4.")
    return Shard(int(index), int(count))


def _parse_time(text: str) -> object:
    from gameable._files.values import parse_time

    return parse_time(text)


def _parse_duration(text: str) -> object:
    from gameable._files.values import parse_duration

    return parse_duration(text)


class _OutputFile(click.Path):
    """A slip of the tab key, or a name left out, must not put a report in the place of a database or another input."""

    def __init__(self, *inputs: str) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self._inputs = inputs

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        named = os.fsdecode(os.path.realpath(path))
        database = Path(re.sub(r"-(wal|shm|journal)$", "", named))
        with suppress(OSError):
            if (suffix := Path(named).suffix.lower()) in self._inputs and Path(named).is_file():
                self.fail(f"it would overwrite {path!s}, a {suffix} file. Name another file.", param, ctx)
            if database.is_file():
                with database.open("rb") as file:
                    if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                        what = "a database" if str(database) == named else "part of a database"
                        self.fail(f"{path!s} is {what}. Name another file.", param, ctx)
        return path


DURATION = Parsed("duration", _parse_duration)
FILE = _OutputFile(*_SOURCES)
_MARKUP_FILE = _OutputFile(*_SOURCES, ".json")

target_option = click.option("--target", metavar="TARGET", help="local, local:/abs.db, remote or a postgresql:// URL.")
now_option = click.option("--now", type=Parsed("time", _parse_time), help="The clock that probes see, in ISO 8601.")
shard_option = click.option("--shard", type=Parsed("K/N", _parse_shard), help="Do only part K of N, for a CI matrix.")


def output_options(callback: Callback) -> Callback:
    """Add --json, --junit and --html, and pass them on as `output`."""

    @click.option("--json", "as_json", is_flag=True, help="Print the JSON report, and nothing else.")
    @click.option("--junit", type=_MARKUP_FILE, help="Also write a JUnit XML report.")
    @click.option("--html", type=_MARKUP_FILE, help="Also write a self-contained HTML report.")
    @functools.wraps(callback)
    def with_output(*, as_json: bool, junit: Path | None, html: Path | None, **rest: object) -> None:
        callback(output=Output(as_json, junit, html), **rest)

    return with_output


def emit(output: Output, work: Callable[[], Report], *, sql_only: bool = False) -> NoReturn:
    """Do the work, render its report, and exit with its code. An expected failure is a report too.

    With `sql_only`, standard output gets the report's SQL, and the rest goes to standard error.
    """
    report, stopped = _attempt(work)
    report = _save(report, output)
    written = True
    if output.json:
        from gameable._reports.json import to_json

        written &= say(to_json(report) + "\n")
    if stopped or not output.json:
        written &= say(report.sql.encode())
        written &= _print(report, err=stopped or sql_only)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        _tell_github(report, err=output.json or sql_only)
    sys.exit(Exit.CNV if report.exit is Exit.OK and not written else report.exit)


def _attempt(work: Callable[[], Report]) -> tuple[Report, bool]:
    name = click.get_current_context().info_name or "gameable"
    try:
        return work(), False
    except InputError as error:
        return Report(name, error.exit, problems=error.problems), True
    except GameableError as error:
        return Report(name, error.exit, problems=(Problem(str(error)),)), True
    except OSError as error:
        return Report(name, Exit.CNV, problems=(Problem(f"The system refused: {error}"),)), True
    except KeyboardInterrupt:
        return Report(name, Exit.CNV, problems=(Problem("Interrupted before there was a verdict."),)), True


def _save(report: Report, output: Output) -> Report:
    if output.junit:
        from gameable._reports.junit import to_junit

        report = _write(report, output.junit, to_junit(report))
    if output.html:
        from gameable._reports.html import to_html

        report = _write(report, output.html, to_html(report))
    return report


def _write(report: Report, path: Path, text: str) -> Report:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        problem = Problem(f"Cannot write {path}: {error.strerror}.", "Name a file in a folder that you can write.")
        failed = report.exit is Exit.FAILED
        return replace(report, exit=report.exit if failed else Exit.USAGE, problems=(*report.problems, problem))
    return report


def _print(report: Report, *, err: bool) -> bool:
    from gameable._reports.text import to_text

    stream = sys.stderr if err else sys.stdout
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = shutil.get_terminal_size().columns if stream.isatty() else 120
    text = to_text(report, colour=colour, width=width).rstrip("\n")
    return not text or say(text + "\n", err=err, colour=colour)


def _tell_github(report: Report, *, err: bool) -> None:
    from gameable._reports.github import to_annotations, to_summary

    if annotations := to_annotations(report):
        say(annotations, err=err)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(to_summary(report))
        except OSError as error:
            say(f"Cannot write the job summary: {error.strerror}.\n", err=True)
