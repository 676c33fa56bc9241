"""`gameable fuzz`."""

from __future__ import annotations

import time
from datetime import datetime
from pathlib import Path

import click

from gameable._cli.common import DURATION, FILE, Output, emit, now_option, output_options, shard_option, target_option
from gameable._cli.completion import complete_ids
from gameable._model.errors import InputError, Problem
from gameable._model.results import FailOn, Report, Shard


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--budget", type=DURATION, default="60s", show_default=True, help="The time for the whole run.")
@click.option("--random-seed", type=int, help="Repeat an earlier run. Every run prints its own.")
@click.option(
    "--max-mutants", type=click.IntRange(min=1), help="Stop after that many. One job runs them, in a fixed order."
)
@click.option("--claim-all", is_flag=True, help="Claim everything in scope, so that every survivor is a witness.")
@click.option(
    "--fail-on",
    type=click.Choice([choice.value for choice in FailOn], case_sensitive=False),
    default=FailOn.NEW.value,
    show_default=True,
    help="The findings that give exit 1.",
)
@click.option("--no-export", is_flag=True, help="Write no witness file.")
@click.option("--trace", type=FILE, help="Write a JSON line for each mutant that is run.")
@click.option("--jobs", type=click.IntRange(min=1), help="Worker processes.  [default: one for each core]")
@shard_option
@click.option("--db", metavar="PATH_OR_URL", help="Fuzz one query on a snapshot of this database, with no project.")
@click.option("--query", metavar="SQL", help="With --db: the check.")
@click.option("--compare", metavar="'OP VALUE'", help="With --db: its assertion, such as 'gte 100' or 'no-rows'.")
@target_option
@now_option
@output_options
def command(
    *,
    ids: tuple[str, ...],
    budget: float,
    random_seed: int | None,
    max_mutants: int | None,
    claim_all: bool,
    fail_on: str,
    no_export: bool,
    trace: Path | None,
    jobs: int | None,
    shard: Shard | None,
    db: str | None,
    query: str | None,
    compare: str | None,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Break a throwaway baseline in every way that its schema suggests, and report what gets past each determiner."""

    def work() -> Report:
        _check_form(db, query, compare, bool(ids or target or shard))
        from gameable._cli.progress import progress_bar
        from gameable._commands.fuzz import choose_seed, fuzz_project, fuzz_query, tracing
        from gameable._commands.setting import load
        from gameable._search.options import Options

        # Loading Python's modules is no part of the budget: on a busy machine it would use up a short one.
        started = time.monotonic()
        setting = load(Path.cwd(), ids, target, now) if db is None else None
        seed = choose_seed(random_seed)
        with tracing(trace) as on_mutant, progress_bar(budget, seed) as on_progress:
            options = Options(
                seed,
                budget,
                max_mutants,
                claim_all,
                FailOn(fail_on),
                jobs,
                shard,
                on_mutant=on_mutant,
                on_progress=on_progress,
            )
            if setting:
                return fuzz_project(*setting, options, started, export=not no_export)
            return fuzz_query(db or "", query or "", compare or "", now, options, started)

    emit(output, work)


def _check_form(db: str | None, query: str | None, compare: str | None, in_project: bool) -> None:
    given = [value is not None for value in (db, query, compare)]
    if any(given) and not all(given):
        example = """Example: gameable fuzz --db app.db --query "SELECT count(*) FROM t" --compare "gte 100\""""
        raise InputError(Problem("--db, --query and --compare go together.", example))
    if any(given) and in_project:
        raise InputError(
            Problem("--db fuzzes one query, without a project.", "Leave out the IDs, --target and --shard.")
        )
