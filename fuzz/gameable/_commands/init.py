"""Start a project. Nothing is written until all of it is proven, and no file that exists is touched."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gameable._files.editing import Edit, add_mutations, commit, editing, new_spec
from gameable._files.folders import yaml_files
from gameable._files.text import read_text
from gameable._init.setup import Setup, set_up
from gameable._init.starters import Starter, starters
from gameable._model.clock import Clock
from gameable._model.errors import Exit, Location, Problem
from gameable._model.project import Config, SourceKind
from gameable._model.results import Report
from gameable._model.suites import Expect, Script
from gameable._search.bench import Station
from gameable._seed.proof import empty_tables
from gameable._seed.script import BOOKKEEPING, Seeded, seed_script
from gameable._targets.base import Sandbox
from gameable._targets.resolve import resolve_target

_HEADER = "# Written by `gameable init`. Each query lists what is wrong. Read the guesses, and keep what fits.\n"
_MADE_UP = "The baseline has no real rows, so every rule rests on the schema alone."


def init(start: Path, db: str | None, now: datetime | None, budget: float, started: float) -> Report:
    setup = set_up(start, db)
    config, notes = setup.config, list(setup.notes)
    files: list[Edit] = []
    problems: tuple[Problem, ...] = ()
    found: list[Starter] = []
    ids = sorted(yaml_files(config.specs))
    if ids:
        notes.append(f"Kept the specs in {Location(config.specs)}, and wrote no starters.")
    else:
        with resolve_target("local", config, Clock(now)).template() as template:
            with template.baseline(()).open() as sandbox:
                tables, real, seeded = _study(sandbox, setup)
            seeds: tuple[Script, ...] = (config.seed,) if config.seed else ()
            if setup.settings and not real:
                setup, seeds, files = _with_seed(setup, seeded)
                problems = tuple(replace(problem, warning=True) for problem in seeded.problems)
            with template.baseline(seeds).open() as sandbox:
                found = starters(Station(sandbox), tables, config.tolerance, started + budget, guesses=real)
        notes += [_MADE_UP] if tables and not real else []
        problems += tuple(_shortfalls(config, found))
        found = [each for each in found if each.cures and each.id not in yaml_files(config.mutations)]
        ids = [each.id for each in found]
    files += [setup.edit()] if setup.settings else []
    with editing(config):
        commit([*files, *(edit for each in found for edit in _edits(config, each))])
    notes += [f"Wrote {Location(edit.path)}." for edit in files] + _summary(config, found)
    if not ids:
        problems += (Problem("There is no table for which a probe could be proven.", "Check the baseline."),)
    notes += _next(config, ids[0]) if ids else []
    code = Exit.OK if ids else Exit.CNV
    return Report("init", code, seconds=time.monotonic() - started, problems=problems, notes=tuple(notes))


def _study(sandbox: Sandbox, setup: Setup) -> tuple[list[str], bool, Seeded]:
    """The tables, whether their rows are real ones, and else a seed. Rows that a migration inserts are no sample."""
    schema, source = sandbox.schema(), setup.config.source
    tables = [table for table in schema.tables if table.name.lower() not in BOOKKEEPING and not table.partition_of]
    snapshot = source is not None and source.kind is SourceKind.DATABASE and not setup.config.seed
    real = snapshot and len(empty_tables(sandbox, schema, tables)) < len(tables)
    return [table.name for table in tables], real, seed_script(sandbox) if setup.settings and not real else Seeded("")


def _with_seed(setup: Setup, seeded: Seeded) -> tuple[Setup, tuple[Script, ...], list[Edit]]:
    """A seed file that is there already is the user's own, and is used as it is."""
    path = setup.config.root / "suites" / "seed.sql"
    exists = os.path.lexists(path)
    if not (exists or seeded.sql):
        return setup, (), []
    script = Script(read_text(path) if exists else seeded.sql, Location(path, 1))
    setup = replace(setup, settings=(*setup.settings, ("seed", "suites/seed.sql")))
    return setup, (script,), [] if exists else [Edit(path, None, script.sql)]


def _edits(config: Config, starter: Starter) -> list[Edit]:
    name, probes = f"{starter.id}.yaml", [cure.probe for cure in starter.cures]
    spec = new_spec(config.specs / name, starter.id, probes, title=f"Health of {starter.table}", routine_eligible=True)
    suite = add_mutations(Edit(config.mutations / name, None, ""), starter.mutations)
    return [replace(spec, after=_HEADER + spec.after), suite]


def _shortfalls(config: Config, found: Sequence[Starter]) -> Iterator[Problem]:
    if short := [each.table for each in found if not each.complete]:
        cure = "`gameable harden --claim-all --write` goes on with each table that has a spec."
        yield Problem(f"The budget ended before every rule was tried on {', '.join(short)}.", cure, warning=True)
    if bare := [each.table for each in found if each.complete and not each.cures]:
        yield Problem(f"No probe could be proven for {', '.join(bare)}.", "Write its spec by hand.", warning=True)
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
    real = "postgresql://…" if config.dialect == "postgresql" else "local:/path/to/real.db"
    steps = {
        "gameable verify": "the gate: each determiner must catch its mutations",
        f"gameable run {example}{'' if snapshot else f' --target {real}'}": "check the real database",
        "gameable fuzz": "find what still gets past",
    }
    width = max(map(len, steps))
    return ["Next:", *(f"  {command:{width}}  # {purpose}" for command, purpose in steps.items())]
