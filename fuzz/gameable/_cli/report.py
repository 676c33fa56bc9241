"""`gameable report`: merge saved JSON reports and render them."""

from __future__ import annotations

import json
from pathlib import Path

import click

from gameable._cli.common import Output, emit, output_options
from gameable._model.errors import InputError, Location, Problem
from gameable._model.results import Report


@click.command("report")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@output_options
def command(files: tuple[Path, ...], output: Output) -> None:
    """Merge saved JSON reports and render them.

    Each FILE is what a command printed with --json. The exit code is that of one run that did all their work,
    and 77 if a shard is missing.
    """
    emit(output, lambda: _merged(files))


def _merged(files: tuple[Path, ...]) -> Report:
    from gameable._reports.json import from_json
    from gameable._reports.merge import merge

    reports: list[Report] = []
    problems: list[Problem] = []
    for path in files:
        try:
            reports.append(from_json(_read(path), path))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return merge(reports)


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        problem = Problem(f"Cannot read it: {error.strerror}.", "Name a file saved from --json.", Location(path))
        raise InputError(problem) from None
    # Windows PowerShell's `>` saves UTF-16.
    return data.decode(json.detect_encoding(data), "replace")
