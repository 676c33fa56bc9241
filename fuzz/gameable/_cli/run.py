"""`gameable run`."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import Output, emit, now_option, output_options, target_option
from gameable._cli.completion import complete_ids
from gameable._model.results import Report


@click.command()
@click.argument("spec", metavar="ID", shell_complete=complete_ids)
@click.option("--probe", is_flag=True, help="Evaluate only the probes, and leave out the command.")
@target_option
@now_option
@output_options
def command(spec: str, probe: bool, target: str | None, now: datetime | None, output: Output) -> None:
    """Evaluate one determiner on the real database, which is only read. Exit 0 is green, 1 red and 77 CNV."""

    def work() -> Report:
        from gameable._commands.setting import load
        from gameable._probes.live import run_live

        project, resolved = load(Path.cwd(), (spec,), target, now)
        return replace(run_live(project.subjects[0].spec, resolved, probes_only=probe), problems=project.warnings)

    emit(output, work)
