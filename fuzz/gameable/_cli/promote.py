"""`gameable promote`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import Output, emit, now_option, output_options, target_option
from gameable._cli.completion import complete_ids
from gameable._model.results import Report


@click.command()
@click.argument("spec", metavar="ID", shell_complete=complete_ids)
@click.argument("findings", nargs=-1, required=True, metavar="FINDING...")
@click.option("--gap", metavar="REASON", help="Accept the findings as documented gaps.")
@target_option
@now_option
@output_options
def command(
    spec: str, findings: tuple[str, ...], gap: str | None, target: str | None, now: datetime | None, output: Output
) -> None:
    """Move witnesses into the curated suite as `expect: fail`, so that the gate fails until they are caught."""

    def work() -> Report:
        from gameable._commands.promote import promote
        from gameable._commands.setting import load

        return promote(*load(Path.cwd(), (spec,), target, now), findings, gap)

    emit(output, work)
