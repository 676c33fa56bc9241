"""The commands and their options. Each imports what it needs when it runs, so that the others start quickly."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gameable._cli.options import (
    DURATION,
    FILE,
    MARKUP_FILE,
    SHARE,
    complete_ids,
    exclude_option,
    now_option,
    output_named_in,
    output_options,
    shard_option,
    since_option,
    target_option,
)
from gameable._cli.output import Output, emit, give_up, name_setting, progress_bar, save_wrong_call
from gameable._model.errors import Exit, GameableError, InputError, Location, Problem
from gameable._model.results import FailOn, Report, Shard
from gameable._model.secrets import redact

if TYPE_CHECKING:
    from gameable._engines.base import Target
    from gameable._model.project import Project

_ARGS = "gameable.args"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:
            click.echo(f"{ctx.get_help()}\n\n{_first_step()}".rstrip(), err=True)
            ctx.exit(Exit.USAGE)
        ctx.meta[_ARGS] = tuple(args)
        with _reporting_wrong_call(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with _reporting_wrong_call(ctx):
                return super().invoke(ctx)
        except KeyboardInterrupt:
            give_up("Interrupted before there was a report.")


@contextmanager
def _reporting_wrong_call(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        # click repeats the word that it refuses, which may be a URL in the wrong place.
        message = redact(error.format_message())
        save_wrong_call(ctx.invoked_subcommand or "gameable", message, output_named_in(ctx.meta[_ARGS]))
        raise click.UsageError(message, error.ctx) from None


def _first_step() -> str:
    """For `gameable` alone, outside a project: the command that suits what is in the folder."""
    from gameable._files.config import load_config
    from gameable._files.looking import what_to_run

    try:
        config = load_config(Path.cwd())
    except GameableError:
        return ""
    return "" if config.checks or config.specs.exists() else what_to_run(config.root)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gameable", prog_name="gameable")
def cli() -> None:
    """Prove that a SQL health check goes red when its database breaks.

    A health check is called a determiner, and an ID on the command line names one. If you have none yet, start with
    `gameable init --db app.db`.

    Exit codes: 0 passed, 1 failed, 2 wrong call or invalid file, 77 could not verify (CNV).
    """


def _load_checks(ids: tuple[str, ...], target: str | None, now: datetime | None) -> tuple[Project, Target]:
    """For a command that works on checks. Where there is none, its report says how to start."""
    project, resolved = _load(ids, target, now)
    if not project.subjects:
        from gameable._files.looking import no_spec

        project = replace(project, warnings=(*project.warnings, no_spec(project.config)))
    return project, resolved


def _narrowed(
    work: Callable[[Project, Target], Report],
    project: Project,
    target: Target,
    since: str | None,
    exclude: tuple[str, ...],
) -> Report:
    """Do the work on the project, less what --exclude names and what --since shows to be unchanged."""
    if exclude and not project.config.dbt:
        raise InputError(
            Problem("--exclude takes dbt's selectors, and this is no dbt project.", "Name the IDs to run.")
        )
    project = replace(project, excluded=exclude)
    if since is None:
        return work(project, target)
    from gameable._commands.since import on_change

    command = click.get_current_context().info_name or ""
    return on_change(command, project, target, since, lambda part: work(part, target))


def _load(ids: tuple[str, ...], target: str | None, now: datetime | None) -> tuple[Project, Target]:
    from gameable._commands.loading import load

    project, resolved = load(Path.cwd(), ids, target, now)
    name_setting(project.config.root.name, resolved.name)
    return project, resolved


@cli.command("verify", short_help="Prove that each check catches the failures in its suite.")
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--witnesses", is_flag=True, help="Also run the mutations that `fuzz` has saved.")
@since_option
@exclude_option
@shard_option
@target_option
@now_option
@output_options
def verify_command(
    *,
    ids: tuple[str, ...],
    witnesses: bool,
    since: str | None,
    exclude: tuple[str, ...],
    shard: Shard | None,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Prove that each check catches the failures that its suite lists. This is the gate for CI.

    It runs each mutation of the suite on a throwaway database, and fails unless the check reacts as expected.
    """

    def work() -> Report:
        from gameable._commands.loading import verify

        gate = partial(verify, witnesses=witnesses, shard=shard, workers=True)
        return _narrowed(gate, *_load_checks(ids, target, now), since, exclude)

    emit(output, work)


@cli.command("fuzz", short_help="Find the faults that get past your checks.")
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--budget", type=DURATION, default="60s", show_default=True, help="The time for the whole run.")
@click.option("--random-seed", type=int, help="Repeat an earlier run. Every run prints its own.")
@click.option("--max-mutants", type=click.IntRange(min=1), help="Stop after this many faults, tried in a fixed order.")
@click.option("--claim-all", is_flag=True, help="Report every fault that a check misses in the tables that it reads.")
@click.option(
    "--fail-on",
    type=click.Choice([FailOn.NEW.value, FailOn.OPEN.value, FailOn.NEVER.value], case_sensitive=False),
    default=FailOn.NEW.value,
    show_default=True,
    help="Which findings give exit 1.",
)
@click.option("--min-score", type=SHARE, metavar="P%", help="Exit 1 if the score is lower than this.")
@click.option("--all", "everything", is_flag=True, help="Show every finding, and what each check guards.")
@click.option("--no-export", is_flag=True, help="Do not save the findings in the witness files.")
@click.option("--trace", type=FILE, help="Write a JSON line for each fault that is tried.")
@click.option(
    "--jobs", type=click.IntRange(min=1), help="The number of worker processes.  [default: one for each core]"
)
@since_option
@exclude_option
@shard_option
@click.option("--db", metavar="PATH_OR_URL", help="Fuzz one query on a copy of this database, with no project.")
@click.option("--query", metavar="SQL", help="With --db: the check's query.")
@click.option("--compare", metavar="'OP VALUE'", help="With --db: the right answer, such as 'gte 100' or 'no-rows'.")
@target_option
@now_option
@output_options
def fuzz_command(
    *,
    ids: tuple[str, ...],
    budget: float,
    random_seed: int | None,
    max_mutants: int | None,
    claim_all: bool,
    fail_on: str,
    min_score: int | None,
    everything: bool,
    no_export: bool,
    trace: Path | None,
    jobs: int | None,
    since: str | None,
    exclude: tuple[str, ...],
    shard: Shard | None,
    db: str | None,
    query: str | None,
    compare: str | None,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Break a throwaway database in every way that its schema and rows suggest, and report what gets past each check.

    The SQL that shows a hole is called its witness. In a project, witnesses are saved for `harden` and `promote`.
    """

    def work() -> Report:
        _check_form(db, query, compare, bool(ids or target or shard or since or exclude))
        from gameable._commands.loading import head_start

        began = time.monotonic()
        setting = _load_checks(ids, target, now) if db is None else None
        spent = time.monotonic() - began
        # A change or a shard may leave nothing to do, and then no baseline is built.
        may_be_idle = bool(since or shard)
        in_one_process = jobs == 1 or max_mutants is not None
        if setting is None or may_be_idle or in_one_process:
            return search(setting, spent)
        with head_start(*setting):
            return search(setting, spent)

    def search(setting: tuple[Project, Target] | None, spent: float) -> Report:
        from gameable._commands.fuzz import choose_seed, fuzz_project, fuzz_query, tracing
        from gameable._search import Options

        # Loading Python's modules is no part of the budget: on a busy machine it would use up a short one.
        started = time.monotonic() - spent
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
                whole_project=not ids and db is None and since is None,
                min_score=min_score,
                on_mutant=on_mutant,
                on_progress=on_progress,
            )
            if setting:
                fuzz = partial(fuzz_project, options=options, started=started, export=not no_export)
                return _narrowed(fuzz, *setting, since, exclude)
            return fuzz_query(db or "", query or "", compare or "", now, options, started)

    emit(replace(output, everything=everything), work)


def _check_form(db: str | None, query: str | None, compare: str | None, in_project: bool) -> None:
    given = [value is not None for value in (db, query, compare)]
    if any(given) and not all(given):
        example = """Example: gameable fuzz --db app.db --query "SELECT count(*) FROM t" --compare "gte 100\""""
        raise InputError(Problem("--db, --query and --compare go together.", example))
    if any(given) and in_project:
        raise InputError(
            Problem(
                "--db fuzzes one query, without a project.",
                "Leave out the IDs, --target, --since, --exclude and --shard.",
            )
        )


@cli.command("promote", short_help="Move findings into a suite, or accept them.")
@click.argument("spec", metavar="ID", shell_complete=complete_ids)
@click.argument("findings", nargs=-1, required=True, metavar="FINDING...")
@click.option("--gap", metavar="REASON", help="Accept the findings as known gaps, for this reason.")
@target_option
@now_option
@output_options
def promote_command(
    spec: str, findings: tuple[str, ...], gap: str | None, target: str | None, now: datetime | None, output: Output
) -> None:
    """Move findings of `fuzz` into the suite of the check ID, so that `verify` fails until they are caught."""

    def work() -> Report:
        from gameable._commands.promote import promote

        return promote(*_load((spec,), target, now), findings, gap)

    emit(output, work)


@cli.command("harden", short_help="Add what a check needs to close its holes.")
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--claim-all", is_flag=True, help="Close every hole in the tables that a check reads.")
@click.option("--budget", type=DURATION, default="60s", show_default=True, help="The time for the whole run.")
@click.option("--write", is_flag=True, help="Change the specs, and add the closed holes to the suites.")
@click.option("--random-seed", type=int, help="Repeat an earlier run. It matters only if the budget runs out.")
@since_option
@exclude_option
@target_option
@now_option
@output_options
def harden_command(
    *,
    ids: tuple[str, ...],
    claim_all: bool,
    budget: float,
    write: bool,
    random_seed: int | None,
    since: str | None,
    exclude: tuple[str, ...],
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Find the rules and mended queries that close the holes in each check, prove them, and print the change."""

    def work() -> Report:
        from gameable._commands.fuzz import choose_seed
        from gameable._commands.harden import harden
        from gameable._search import Options

        started = time.monotonic()
        project, chosen = _load_checks(ids, target, now)
        seed = choose_seed(random_seed)
        with progress_bar(budget, seed) as on_progress:
            options = Options(seed, budget, claim_all=claim_all, on_progress=on_progress)
            mend = partial(harden, options=options, started=started, write=write)
            return _narrowed(mend, project, chosen, since, exclude)

    emit(output, work)


@cli.command("run", short_help="Evaluate the checks on the real database.")
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--probe", is_flag=True, help="Evaluate only the probes, and not a check's own command.")
@click.option("--prometheus", type=MARKUP_FILE, help="Also write metrics for the node exporter's textfile collector.")
@target_option
@now_option
@output_options
def run_command(
    ids: tuple[str, ...], probe: bool, prometheus: Path | None, target: str | None, now: datetime | None, output: Output
) -> None:
    """Evaluate the checks on the real database, which is only read.

    Without an ID, it evaluates every check that a machine can judge there. The exit code is the worst answer: 1 for
    red, 77 for could not verify, and 0 for green.
    """

    def work() -> Report:
        from gameable._probes.live import run_live

        project, resolved = _load_checks(ids, target, now)
        specs = [subject.spec for subject in project.subjects]
        return replace(run_live(specs, resolved, probes_only=probe, chosen=bool(ids)), problems=project.warnings)

    emit(replace(output, prometheus=prometheus), work)


@cli.command("rehearse", short_help="Run a migration on a copy, and report what it loses.")
@click.argument("path", metavar="[FILE.sql | FOLDER]", required=False, type=click.Path(readable=False, path_type=Path))
@click.option("--from", "start", metavar="REV", help="Start after this migration.  [default: the last but one]")
@click.option("--to", "end", metavar="REV", help="Stop after this migration.  [default: the last]")
@since_option
@click.option("--command", metavar="CMD", help="A command that migrates the database in DATABASE_URL.")
@click.option("--fail-on", type=click.Choice(["risk"]), help="Also fail on a long lock, or on old code that breaks.")
@click.option("--budget", type=DURATION, default="60s", show_default=True, help="The time for the whole run.")
@click.option("--random-seed", type=int, help="Repeat an earlier run. Every run prints its own.")
@target_option
@now_option
@output_options
def rehearse_command(
    *,
    path: Path | None,
    start: str | None,
    end: str | None,
    since: str | None,
    command: str | None,
    fail_on: str | None,
    budget: float,
    random_seed: int | None,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Run a migration on a copy, and report what it loses, the valid rows that make it fail, and what it blocks.

    With no file and no command, it runs the last migration of Alembic, of Django, or in the project's folder of SQL
    migrations. A real database is only read.
    """

    def work() -> Report:
        if path and command:
            raise InputError(Problem("A file and --command are two migrations.", "Give one."))
        if since and (start or command):
            raise InputError(Problem("--since chooses the migrations by itself.", "Leave out --from and --command."))
        from gameable._commands.fuzz import choose_seed
        from gameable._model.clock import Clock
        from gameable._rehearse import RehearsalOptions, rehearse

        failing, seed = FailOn(fail_on or FailOn.NEW), choose_seed(random_seed)
        request = RehearsalOptions(path, command, start, end, since, failing, budget, seed, Clock(now))
        return rehearse(*_load((), target, now), request, time.monotonic())

    emit(output, work)


@cli.command("refresh", short_help="Update the rules after an intended change, or a false alarm.")
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--accept", metavar="REASON", help="The alarm was fine: loosen the learned rules that are red now.")
@click.option("--write", is_flag=True, help="Make the changes.")
@click.option("--budget", type=DURATION, default="120s", show_default=True, help="The time for the whole run.")
@target_option
@now_option
@output_options
def refresh_command(
    ids: tuple[str, ...],
    accept: str | None,
    write: bool,
    budget: float,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Update the rules that an intended change of the schema has outdated, and cover new tables and columns.

    It lists every rule that it would weaken, and never changes a probe that a person wrote. In a dbt project it shows
    the new expected rows of the unit tests that `harden` wrote.
    """

    def work() -> Report:
        from gameable._commands.refresh import refresh

        return refresh(*_load(ids, target, now), budget, write=write, ids=ids, accept=accept)

    emit(output, work)


@cli.command("lint", short_help="Validate specs and suites.")
@click.option("--strict", is_flag=True, help="Also fail on warnings, random() and unproven routine_eligible specs.")
@output_options
def lint_command(strict: bool, output: Output) -> None:
    """Validate every spec, suite and witness file. No database is opened."""
    from gameable._files.lint import lint

    emit(output, lambda: lint(Path.cwd(), strict=strict))


@cli.command("determinism", short_help="Scan source code for clocks, randomness and floats.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))
@output_options
def determinism_command(paths: tuple[str, ...], output: Output) -> None:
    """Scan source code for clocks, randomness and floats.

    It reads Python, JavaScript, TypeScript and SQL, and prints file:line:token for each operation that could make a
    result vary. Test files are left out. To excuse a line, add the comment `determinism: ignore -- REASON`.
    """
    from gameable._commands.determinism import scan_report

    emit(output, lambda: scan_report(paths))


@cli.command("init", short_help="Start a project, with checks learned from your data.")
@click.option("--db", metavar="PATH_OR_URL", help="Learn from a copy of this database, and not from Alembic.")
@click.option("--budget", type=DURATION, default="120s", show_default=True, help="The time for learning rules.")
@now_option
@output_options
def init_command(db: str | None, budget: float, now: datetime | None, output: Output) -> None:
    """Write gameable.toml and, unless you have checks of your own, a check and a suite for each table.

    It overwrites nothing, and only reads the database.
    """
    started = time.monotonic()

    def work() -> Report:
        from gameable._commands.init import init

        return init(Path.cwd(), db, now, budget, started)

    emit(output, work)


@cli.command("seed", short_help="Print made-up rows for the tables that are empty.")
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@click.option("--db", metavar="PATH_OR_URL", help="Use this database's schema, and not the project's.")
@click.option("--rows", type=click.IntRange(1, 10_000), default=30, show_default=True, help="Rows for each table.")
@click.option("--random-seed", type=int, default=0, show_default=True, help="The same number gives the same SQL.")
@target_option
@now_option
@output_options
def seed_command(
    tables: tuple[str, ...],
    db: str | None,
    rows: int,
    random_seed: int,
    target: str | None,
    now: datetime | None,
    output: Output,
) -> None:
    """Print INSERT statements for the tables that have no rows, proven on a throwaway copy. Nothing is changed.

    With TABLE, it fills only those tables, their empty parents, and their search and vector tables.
    """

    def work() -> Report:
        from gameable._commands.seed import run_seed, seed_target

        return run_seed(seed_target(Path.cwd(), db, target, now), tables, rows=rows, random_seed=random_seed)

    emit(output, work, sql_only=True)


@cli.command("report", short_help="Merge saved JSON reports and render them.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@output_options
def report_command(files: tuple[Path, ...], output: Output) -> None:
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
