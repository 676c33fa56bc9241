"""How every command ends: its report goes to the screen and to files, and its exit code to the caller."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from gameable._model.errors import Exit, GameableError, Problem
from gameable._model.results import Report
from gameable._model.secrets import redact

if TYPE_CHECKING:
    from gameable._search import Progress

_SETTING = "gameable.setting"


@dataclass(frozen=True)
class Output:
    json: bool = False
    junit: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    prometheus: Path | None = None
    everything: bool = False
    """The terminal gets all of a fuzz report, not one screen."""


def emit(output: Output, work: Callable[[], Report], *, sql_only: bool = False) -> NoReturn:
    """Do the work, render its report, and exit with its code. An expected failure is a report too.

    With `sql_only`, standard output gets the report's SQL, and the rest goes to standard error.
    """
    try:
        report, stopped = _attempt(work)
    except Exception:
        # A bug of ours. The files of an earlier run may say green.
        name = click.get_current_context().info_name or "gameable"
        _save(Report(name, Exit.CNV, problems=(Problem("gameable itself failed."),)), output)
        raise
    report = _save(report, output)
    written = True
    if output.json:
        from gameable._reports.json import to_json

        written &= write_out(to_json(report) + "\n")
    if stopped or not output.json:
        written &= write_out(report.sql.encode())
        written &= _print(report, err=stopped or sql_only, everything=output.everything)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        _tell_github(report, err=output.json or sql_only)
    sys.exit(Exit.CNV if report.exit is Exit.OK and not written else report.exit)


def _attempt(work: Callable[[], Report]) -> tuple[Report, bool]:
    """The report, with its time, project and target, and whether an error stopped the work."""
    context, began = click.get_current_context(), datetime.now(UTC)
    name, stopped = context.info_name or "gameable", True
    try:
        report, stopped = work(), False
    except GameableError as error:
        report = Report(name, error.exit, problems=error.problems)
    except OSError as error:
        report = Report(name, Exit.CNV, problems=(Problem(f"The system refused: {error}"),))
    except KeyboardInterrupt:
        report = Report(name, Exit.CNV, problems=(Problem("Interrupted before there was a verdict."),))
    if report.command != name:  # It was read from files, and keeps what they say.
        return report, stopped
    project, target = context.meta.get(_SETTING, ("", context.params.get("db") or ""))
    return replace(report, project=project, target=target, time=began), stopped


def name_setting(project: str, target: str) -> None:
    """Name the project and target of the running command, for its report, however the command ends."""
    click.get_current_context().meta[_SETTING] = (project, target)


def save_wrong_call(command: str, message: str, output: Output) -> None:
    """Replace the files of an earlier run, which may say green."""
    report = Report(command, Exit.USAGE, problems=(Problem(message),), time=datetime.now(UTC))
    for unsaved in _save(report, output).problems[1:]:
        write_out(f"{unsaved}\n", err=True)


def _save(report: Report, output: Output) -> Report:
    if output.junit:
        from gameable._reports.junit import to_junit

        report = _write(report, output.junit, to_junit(report))
    if output.html:
        from gameable._reports.html import to_html

        report = _write(report, output.html, to_html(report))
    if output.markdown:
        from gameable._reports.comment import to_comment

        report = _write(report, output.markdown, to_comment(report))
    if output.prometheus:
        from gameable._reports.prometheus import to_prometheus

        report = _write(report, output.prometheus, to_prometheus(report, output.prometheus.stem))
    return report


def _write(report: Report, path: Path, text: str) -> Report:
    from gameable._files.saving import save_output

    try:
        save_output(path, text)
    except GameableError as error:
        code = report.exit if report.exit in (Exit.FAILED, Exit.USAGE) else error.exit
        return replace(report, exit=code, problems=(*report.problems, *error.problems))
    return report


def _print(report: Report, *, err: bool, everything: bool) -> bool:
    from gameable._reports.text import to_text

    stream = sys.stderr if err else sys.stdout
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = shutil.get_terminal_size().columns if stream.isatty() else 120
    text = to_text(report, colour=colour, width=width, everything=everything).rstrip("\n")
    return not text or write_out(text + "\n", err=err, colour=colour)


def _tell_github(report: Report, *, err: bool) -> None:
    from gameable._reports.github import to_annotations, to_summary

    if annotations := to_annotations(report):
        write_out(annotations, err=err)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(to_summary(report))
        except OSError as error:
            write_out(f"Cannot write the job summary: {error.strerror}.\n", err=True)


def give_up(message: str) -> NoReturn:
    """Python and click would exit 1 here, which a caller takes for red."""
    write_out(f"{redact(message)}\n", err=True)
    sys.exit(Exit.CNV)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        if hasattr(stream := getattr(sys, name), "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def write_out(text: str | bytes, *, err: bool = False, colour: bool | None = None) -> bool:
    """Write the text as it is. False if it was lost: a reader that left, as `head` does, has all that it wanted."""
    try:
        click.echo(text, nl=False, err=err, color=colour)
    except OSError as error:
        _discard(err=err)
        if isinstance(error, BrokenPipeError):
            return True
        if not err:
            write_out(f"Cannot write to standard output: {error.strerror}.\n", err=True)
        return False
    return True


def _discard(*, err: bool) -> None:
    """Python flushes the stream once more at exit, and exits 120 if that fails."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())


@contextmanager
def progress_bar(budget: float, random_seed: int) -> Iterator[Callable[[Progress], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description:12}"),
        progress.BarColumn(24),
        progress.TextColumn("{task.fields[facts]}"),
    )
    # No thread of its own: workers are forked while it shows.
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("baseline", total=budget, facts=f"random seed {random_seed}")
        bar.refresh()

        def show(now: Progress) -> None:
            facts = f"{now.seconds:.0f} s, {now.mutants:,} mutants, {now.witnesses} GAMEABLE, random seed {random_seed}"
            bar.update(task, description=now.stage, completed=now.seconds, facts=facts, refresh=True)

        yield show
