"""`gameable lint`."""

from __future__ import annotations

from pathlib import Path

import click

from gameable._cli.common import Output, emit, output_options


@click.command()
@click.option("--strict", is_flag=True, help="Also fail on warnings, random() and unproven routine_eligible specs.")
@output_options
def command(strict: bool, output: Output) -> None:
    """Validate every spec, suite and witness file. No database is opened."""
    from gameable._files.lint import lint

    emit(output, lambda: lint(Path.cwd(), strict=strict))
