"""Start a project. Nothing is written until all of it is proven, and no file that exists is touched."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gameable._engines.resolve import resolve_target
from gameable._files.editing import FileEdit, commit, editing, new_spec, new_suite
from gameable._files.project import yaml_files
from gameable._init.setup import set_up
from gameable._init.starters import Starter
from gameable._init.study import Study, study
from gameable._model.clock import Clock
from gameable._model.engines import engine_named
from gameable._model.errors import Exit, Location, Problem, listed
from gameable._model.project import Config, SourceKind
from gameable._model.results import Report
from gameable._model.suites import Expect

_HEADER = "# Written by `gameable init`. Each query lists what is wrong. Read the guesses, and keep what fits.\n"


def init(start: Path, db: str | None, now: datetime | None, budget: float, started: float) -> Report:
    setup = set_up(start, db)
    config, ids = setup.config, sorted(yaml_files(setup.config.specs))
    if ids:
        found = Study(setup, notes=[f"Kept the specs in {Location(config.specs)}, and wrote no starters."])
    else:
        with resolve_target("local", config, Clock(now)).template() as template:
            found = study(template, setup, started + budget)
        found.problems += _shortfalls(config, found.starters)
    new = [each for each in found.starters if each.cures and each.id not in yaml_files(config.mutations)]
    files = [*found.files, *([found.setup.edit()] if setup.settings else [])]
    with editing(config):
        commit([*files, *(edit for each in new for edit in _edits(config, each))])
    notes = [*setup.notes, *found.notes, *(f"Wrote {Location(edit.path)}." for edit in files), *_summary(config, new)]
    if ids := ids or [each.id for each in new]:
        notes += _next(config, ids[0])
    else:
        found.problems.append(
            Problem("There is no table for which a probe could be proven.", "Check the baseline and --budget.")
        )
    code, problems = Exit.OK if ids else Exit.CNV, tuple(dict.fromkeys(found.problems))
    return Report("init", code, seconds=time.monotonic() - started, problems=problems, notes=tuple(notes))


def _edits(config: Config, starter: Starter) -> list[FileEdit]:
    name, probes = f"{starter.id}.yaml", [cure.probe for cure in starter.cures]
    spec = new_spec(config.specs / name, starter.id, probes, title=f"Health of {starter.table}", routine_eligible=True)
    suite = new_suite(config.mutations / name, starter.seed, starter.mutations)
    return [replace(spec, after=_HEADER + spec.after), suite]


def _shortfalls(config: Config, found: Sequence[Starter]) -> Iterator[Problem]:
    cure = "Remove the starters, and run `init` with a larger --budget."
    if missed := [each.table for each in found if not each.complete and not each.cures]:
        yield Problem(f"The budget ended before any spec was written for {listed(missed)}.", cure, warning=True)
    if short := [each.table for each in found if not each.complete and each.cures]:
        yield Problem(f"The budget ended before every rule was tried on {listed(short)}.", cure, warning=True)
    if bare := [each.table for each in found if each.complete and not each.cures]:
        yield Problem(f"No probe could be proven for {listed(bare)}.", "Write its spec by hand.", warning=True)
    for name, paths in yaml_files(config.mutations).items():
        yield Problem(f"This suite has no spec {name}.", "Write one, or remove it.", Location(paths[0]), warning=True)


def _summary(config: Config, found: Sequence[Starter]) -> list[str]:
    if not found:
        return []
    width = max(len(each.id) for each in found)
    lines = [f"Wrote a spec in {Location(config.specs)} and a suite in {Location(config.mutations)} for each table:"]
    for each in found:
        guessed, scanning = sum(cure.guess for cure in each.cures), sum(cure.scans for cure in each.cures)
        breaks = sum(mutation.expect is Expect.FAIL for mutation in each.mutations)
        facts = f"probes: {len(each.cures)}, guessed: {guessed}, full scans: {scanning}, mutations caught: {breaks}"
        lines.append(f"  {each.id:{width}}  {facts}")
    return lines


def _next(config: Config, example: str) -> list[str]:
    snapshot = config.source is not None and config.source.kind is SourceKind.DATABASE
    real = engine_named(config.dialect).example_target
    steps = {
        "gameable verify": "the gate: each determiner must catch its mutations",
        f"gameable run {example}{'' if snapshot else f' --target {real}'}": "check the real database",
        "gameable fuzz": "find what still gets past",
    }
    width = max(map(len, steps))
    return ["Next:", *(f"  {command:{width}}  # {purpose}" for command, purpose in steps.items())]
