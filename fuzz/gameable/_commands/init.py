"""Start a project. Nothing is written until all of it is proven, and no file that exists is touched."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from gameable._engines.resolve import resolve_target
from gameable._files.editing import commit, editing
from gameable._files.project import yaml_files
from gameable._init.setup import set_up
from gameable._init.starters import (
    Starter,
    Study,
    guarded_tables,
    is_snapshot,
    is_starter,
    starter_files,
    study,
    unwritten,
)
from gameable._model.clock import Clock
from gameable._model.engines import engine_named
from gameable._model.errors import Exit, Location, Problem, listed
from gameable._model.project import Config
from gameable._model.results import Report
from gameable._runner import Budget, start_runner


def init(start: Path, db: str | None, now: datetime | None, budget: float, started: float) -> Report:
    setup = set_up(start, db)
    config, ids = setup.config, sorted(yaml_files(setup.config.specs))
    if ids and not any(is_starter(paths[0]) for paths in yaml_files(config.specs).values()):
        found = Study(setup, notes=[f"Kept the specs in {Location(config.specs)}, and wrote no starters."])
    else:
        done = set(ids).union(*guarded_tables(config).values())
        with start_runner(resolve_target("local", config, Clock(now)), None, started + budget) as runner:
            found = study(runner, setup, Budget(started + budget), done)
        found.problems += _shortfalls(config, found, ids)
    files = [*found.files, *([found.setup.edit()] if setup.settings else [])]
    with editing(config):
        new = unwritten(config, found.starters)
        commit([*files, *(edit for each in new for edit in starter_files(config, each))])
    notes = [*setup.notes, *found.notes, *(f"Wrote {Location(edit.path)}." for edit in files), *_summary(config, new)]
    notes += found.slice_notes
    if ids := ids or [each.id for each in new]:
        notes += _next(config)
    else:
        found.problems.append(
            Problem("There is no table for which a probe could be proven.", "Check the baseline and --budget.")
        )
    code, problems = Exit.OK if ids and not found.failed else Exit.CNV, tuple(dict.fromkeys(found.problems))
    return Report("init", code, seconds=time.monotonic() - started, problems=problems, notes=tuple(notes))


def _shortfalls(config: Config, found: Study, ids: Sequence[str]) -> Iterator[Problem]:
    if found.unreached:
        message = f"The budget ended before any spec was written for {listed(found.unreached)}."
        yield Problem(message, "Run `init` again, and it goes on with these.", warning=True)
    if bare := [each.tables[0] for each in found.starters if not each.cures]:
        yield Problem(f"No probe could be proven for {listed(bare)}.", "Write its spec by hand.", warning=True)
    for name, paths in yaml_files(config.mutations).items():
        if name not in ids:
            yield Problem(
                f"This suite has no spec {name}.", "Write one, or remove it.", Location(paths[0]), warning=True
            )


def _summary(config: Config, found: Sequence[Starter]) -> list[str]:
    if not found:
        return []
    width = max(len(each.id) for each in found)
    lines = [f"Wrote these specs in {Location(config.specs)}, each with a suite in {Location(config.mutations)}:"]
    for each in found:
        guesses = sum(cure.guess for cure in each.cures)
        facts = f"rules: {len(each.cures)}, guessed from its rows: {guesses}"
        if len(each.tables) > 1:
            facts += f"; for {listed(each.tables)}"
        lines.append(f"  {each.id:{width}}  {facts}")
    if clocks := [clock for each in found for clock in each.clocks]:
        lines.append("A clock says when a row arrived. Where one is wrong or missing, set `clocks` and start again:")
        lines += (f"  {clock}" for clock in clocks)
    return lines


def _next(config: Config) -> list[str]:
    real = engine_named(config.dialect).example_target
    steps = {
        "gameable verify": "the gate: each determiner must catch its mutations",
        f"gameable run{'' if is_snapshot(config) else f' --target {real}'}": "check the real database",
        "gameable fuzz": "find what still gets past",
    }
    width = max(map(len, steps))
    return ["Next:", *(f"  {command:{width}}  # {purpose}" for command, purpose in steps.items())]
