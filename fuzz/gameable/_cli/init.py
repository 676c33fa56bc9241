"""`gameable init`."""

from __future__ import annotations

import time
from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import DURATION, Output, emit, now_option, output_options
from gameable._model.results import Report


@click.command()
@click.option("--db", metavar="PATH_OR_URL", help="Start from a snapshot of this database, and not from Alembic.")
@click.option("--budget", type=DURATION, default="120s", show_default=True, help="The time for finding probes.")
@now_option
@output_options
def command(db: str | None, budget: float, now: datetime | None, output: Output) -> None:
    """Write gameable.toml and, where there is no spec yet, a proven spec and suite for each table.

    It overwrites nothing, and only reads the database.
    """
    started = time.monotonic()

    def work() -> Report:
        from gameable._commands.init import init

        return init(Path.cwd(), db, now, budget, started)

    emit(output, work)
