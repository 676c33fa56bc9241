"""`gameable seed`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import Output, emit, now_option, output_options, target_option
from gameable._model.results import Report


@click.command()
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@click.option("--db", metavar="PATH_OR_URL", help="Use this database's schema, and not the project's baseline.")
@click.option("--rows", type=click.IntRange(1, 10_000), default=30, show_default=True, help="Rows for each table.")
@click.option("--random-seed", type=int, default=0, show_default=True, help="The same number gives the same SQL.")
@target_option
@now_option
@output_options
def command(
    tables: tuple[str, ...],
    db: str | None,
    rows: int,
    random_seed: int,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Print INSERT statements for the tables that have no rows, proven on a throwaway copy. Nothing is changed.

    With TABLE, only for those tables, their empty parents and their search and vector tables.
    """

    def work() -> Report:
        from gameable._commands.seed import run_seed, seed_target

        return run_seed(seed_target(Path.cwd(), db, target, now), tables, rows=rows, random_seed=random_seed)

    emit(output, work, sql_only=True)
