"""`gameable verify`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import Output, emit, now_option, output_options, shard_option, target_option
from gameable._cli.completion import complete_ids
from gameable._model.results import Report, Shard


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--witnesses", is_flag=True, help="Run the exported witnesses too.")
@shard_option
@target_option
@now_option
@output_options
def command(
    ids: tuple[str, ...], witnesses: bool, shard: Shard | None, target: str | None, now: datetime | None, output: Output
) -> None:
    """The gate: run each curated mutation on a throwaway baseline, and check that its determiner reacts as expected."""

    def work() -> Report:
        from gameable._commands.setting import load
        from gameable._gate.suites import run_gate

        return run_gate(*load(Path.cwd(), ids, target, now), witnesses=witnesses, shard=shard)

    emit(output, work)
