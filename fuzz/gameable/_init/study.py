"""Find the rows that starters are proven on: real ones, the project's seed, a new seed, or one for each suite."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gameable._engines.base import Sandbox, Template
from gameable._files.editing import FileEdit
from gameable._files.text import read_text
from gameable._init.setup import Setup
from gameable._init.starters import Starter, spec_ids, starters
from gameable._model.errors import Location, Problem, listed
from gameable._model.project import SourceKind
from gameable._model.suites import Script
from gameable._seed.proof import empty_tables
from gameable._seed.script import is_bookkeeping, seed_script

_SEED = "suites/seed.sql"


@dataclass
class Study:
    setup: Setup
    starters: list[Starter] = field(default_factory=list)
    files: list[FileEdit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def study(template: Template, setup: Setup, deadline: float) -> Study:
    config, found = setup.config, Study(setup)
    snapshot = config.source is not None and config.source.kind is SourceKind.DATABASE
    with template.baseline(()).open() as sandbox:
        schema = sandbox.schema()
        tables = [table for table in schema.tables if not is_bookkeeping(table.name) and not table.partition_of]
        if not tables:
            return found
        ids, empty = spec_ids([table.name for table in tables]), empty_tables(sandbox, schema, tables)
        # Rows that a migration inserts are no sample.
        real = snapshot and not config.seed and len(empty) < len(tables)
        seed = _new_seed(sandbox, found) if setup.settings and not real else config.seed
        if empty and not (real or seed):
            _seed_each_suite(template, sandbox, ids, deadline, found)
    if not found.starters:
        with template.baseline((seed,) if seed else ()).open() as sandbox:
            found.starters = starters(sandbox, ids, config.tolerance, deadline, guesses=real)
    found.starters.sort(key=lambda starter: starter.id)
    if not real:
        found.notes.append("The baseline has no real rows, so every rule rests on the schema alone.")
    elif empty:
        found.notes.append(f"These have no rows, so only their structure is checked: {listed(empty)}.")
    if snapshot and (found.files or any(starter.seed for starter in found.starters)):
        found.notes.append("The seed will clash with rows that the database gains. Then run `gameable seed` anew.")
    return found


def _new_seed(sandbox: Sandbox, found: Study) -> Script | None:
    """A seed file that is there already is the user's own, and is used as it is."""
    path = found.setup.config.root / _SEED
    if os.path.lexists(path):
        sql = read_text(path)
    else:
        seeded = seed_script(sandbox)
        found.problems += (replace(problem, warning=True) for problem in seeded.problems)
        if not (sql := seeded.sql):
            return None
        found.files.append(FileEdit(path, None, sql))
    found.setup = replace(found.setup, settings=(*found.setup.settings, ("seed", _SEED)))
    return Script(sql, Location(path, 1))


def _seed_each_suite(template: Template, bare: Sandbox, ids: Mapping[str, str], deadline: float, found: Study) -> None:
    """A configuration that exists is not edited, so it cannot name a new seed file."""
    config = found.setup.config
    for done, (table, id) in enumerate(ids.items()):
        if (now := time.monotonic()) >= deadline:
            found.starters.append(Starter(id, table, (), (), complete=False))
            continue
        seeded = seed_script(bare, tables=[table])
        found.problems += (replace(problem, warning=True) for problem in seeded.problems if not problem.warning)
        seeds = (Script(seeded.sql, Location(config.mutations / f"{id}.yaml", 2)),) if seeded.sql else ()
        with template.baseline(seeds).open() as sandbox:
            share = now + (deadline - now) / (len(ids) - done)
            (starter,) = starters(sandbox, {table: id}, config.tolerance, share, guesses=False)
        found.starters.append(replace(starter, seed=seeded.sql))
