"""Fuzz a project and export its witnesses, or fuzz one query."""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from gameable._commands.loading import on_both
from gameable._engines.base import Target
from gameable._engines.resolve import target_for_database
from gameable._files.editing import commit, editing, merge_witnesses, witness_path
from gameable._files.saving import writing_output
from gameable._files.values import probe_from_words
from gameable._model.clock import Clock
from gameable._model.errors import Exit, GameableError, InputError, Location, Problem
from gameable._model.project import Config, Project, SourceKind, Subject
from gameable._model.results import Report
from gameable._model.specs import Determiner, DeterminerKind, Spec
from gameable._search import Export, Fuzzed, Options, run_fuzz


def choose_seed(given: int | None) -> int:
    return secrets.randbelow(1_000_000) if given is None else given


def fuzz_project(project: Project, target: Target, options: Options, started: float, *, export: bool) -> Report:
    exports: dict[str, Export] = {}

    def run(search: Callable[[Project, Target, Options, float], Fuzzed], part: Project) -> Report:
        # Specs that stand beside a dbt project get the first half of the budget.
        share = replace(options, budget=options.budget / 2) if search is run_fuzz and part != project else options
        fuzzed = search(part, target, share, started)
        exports.update(fuzzed.exports)
        return fuzzed.report

    def tests(part: Project) -> Report:
        from gameable._dbt import fuzz_dbt

        return run(fuzz_dbt, part)

    report = replace(on_both(project, partial(run, run_fuzz), tests), seconds=time.monotonic() - started)
    if not report.preface and not project.config.dbt:
        report = replace(report, preface=_what_is_broken(project.config, target))
    if not export:
        return report
    try:
        return replace(report, notes=report.notes + _export(project.config, exports))
    except GameableError as error:
        code = report.exit if report.exit is Exit.FAILED else Exit.CNV
        return replace(report, exit=code, problems=report.problems + error.problems)


def _what_is_broken(config: Config, target: Target) -> str:
    """The report's first line: which database this is about, and that only copies of it were harmed."""
    source = config.source
    if target.name != "local":
        database = target.name.removeprefix("local:")
    elif source is None:
        return config.title
    elif source.kind is SourceKind.PROVISION:
        database = "the database that `provision` builds"
    else:
        name = source.value if "://" in source.value else str(Location(Path(source.value)))
        database = name if config.database else f"the database that {name} builds"
    return f"{config.title} Only throwaway copies of {database} are broken.".lstrip()


def fuzz_query(
    database: str, query: str, compare: str, now: datetime | None, options: Options, started: float
) -> Report:
    try:
        probe = probe_from_words(query, compare)
    except ValueError as error:
        raise InputError(Problem(f"--compare: {error}")) from None
    config = Config.default(Path.cwd())
    project = Project(config, (Subject(Spec("query", Determiner(DeterminerKind.SQL, (probe,)))),))
    fuzzed = run_fuzz(project, target_for_database(database, config, Clock(now)), options, started)
    return replace(fuzzed.report, standalone=True)


@contextmanager
def tracing(path: Path | None) -> Iterator[Callable[[str, str, str], None] | None]:
    """A writer of one JSON line for each mutant."""
    if path is None:
        yield None
        return
    with writing_output(path):
        file = path.open("w", encoding="utf-8", buffering=1)  # So that it can be followed while the run goes on.

    def write(determiner: str, sql: str, result: str) -> None:
        file.write(json.dumps({"determiner": determiner, "apply": sql, "result": result}) + "\n")

    with file:
        yield write


def _export(config: Config, exports: Mapping[str, Export]) -> tuple[str, ...]:
    due = {name: export for name, export in exports.items() if export.put or export.remove}
    if not due:
        return ()
    with editing(config):
        edits = [merge_witnesses(witness_path(config, name), each.put, each.remove) for name, each in due.items()]
        commit(edits)
    return tuple(f"Updated {Location(edit.path)}." for edit in edits if edit.changed)
