"""`gameable harden`."""

from __future__ import annotations

import time
from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import DURATION, Output, emit, now_option, output_options, target_option
from gameable._cli.completion import complete_ids
from gameable._model.results import Report


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--claim-all", is_flag=True, help="Close every survivor in scope, not only what is claimed.")
@click.option("--budget", type=DURATION, default="60s", show_default=True, help="The time for the whole run.")
@click.option("--write", is_flag=True, help="Add the probes to the specs, and their witnesses to the suites.")
@click.option("--random-seed", type=int, help="Repeat an earlier run. It matters only where the budget is too short.")
@target_option
@now_option
@output_options
def command(
    *,
    ids: tuple[str, ...],
    claim_all: bool,
    budget: float,
    write: bool,
    random_seed: int | None,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Find probes that close each determiner's findings, prove them, and print the change to its spec."""

    def work() -> Report:
        from gameable._cli.progress import progress_bar
        from gameable._commands.fuzz import choose_seed
        from gameable._commands.harden import harden
        from gameable._commands.setting import load
        from gameable._search.options import Options

        started = time.monotonic()
        project, chosen = load(Path.cwd(), ids, target, now)
        seed = choose_seed(random_seed)
        with progress_bar(budget, seed) as on_progress:
            options = Options(seed, budget, claim_all=claim_all, on_progress=on_progress)
            return harden(project, chosen, options, started, write=write)

    emit(output, work)
