"""Find the rows that starters are proven on: real ones, the project's seed, a new seed, or one for each suite."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from gameable._engines.base import Baseline, Sandbox
from gameable._files.editing import FileEdit
from gameable._files.text import read_text
from gameable._init.setup import Setup
from gameable._init.starters import Starter, by_stake, spec_ids, starter
from gameable._model.errors import InputError, Location, Problem, listed
from gameable._model.project import SourceKind
from gameable._model.suites import Script
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search import Settings
from gameable._seed.proof import empty_tables
from gameable._seed.script import seed_script
from hypothesis_ddl.profile.words import is_bookkeeping

_SEED = "suites/seed.sql"


@dataclass
class Study:
    setup: Setup
    starters: list[Starter] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """The tables that the budget did not reach."""
    files: list[FileEdit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def study(
    runner: Runner, setup: Setup, budget: Budget, done: Collection[str] = (), *, real_target: bool = False
) -> Study:
    """Starters for the tables whose spec id or name is not among `done`."""
    config, found, template = setup.config, Study(setup), runner.template
    snapshot = real_target or (config.source is not None and config.source.kind is SourceKind.DATABASE)
    with template.baseline(()).open() as sandbox:
        opened = OpenBaseline(sandbox)
        tables = [table for table in opened.schema.tables if not is_bookkeeping(table.name) and not table.partition_of]
        ids, empty = spec_ids([table.name for table in tables]), empty_tables(sandbox, opened.schema, tables)
        due = [name for name in by_stake(opened, list(ids)) if ids[name] not in done and name not in done]
        if not due:
            return found
        # Rows that a migration inserts are no sample.
        real = snapshot and (real_target or not config.seed) and len(empty) < len(tables)
        seed = _new_seed(sandbox, found) if setup.settings and not real else config.seed
        own_seeds = {
            name: _own_seed(sandbox, name, found)
            for name in due
            if empty and not (real or seed) and not budget.exhausted
        }

    def baseline(name: str) -> Baseline:
        own = [Script(sql, Location(config.mutations / f"{ids[name]}.yaml", 2))] if (sql := own_seeds.get(name)) else []
        return template.baseline([seed] if seed else own)

    jobs = {name: Job(baseline(name), starter, (name, ids[name], Settings.of(config), real)) for name in due}
    runner.run_jobs(list(jobs.values()), budget)
    for name, job in jobs.items():
        if isinstance(job.error, InputError):
            raise job.error
        if job.finished:
            found.starters.append(replace(job.value, seed=own_seeds.get(name, "")))
        elif reason := job.error or next(iter(job.log.troubles), None):
            found.problems.append(Problem(f"No spec was written for {name}. {reason}", warning=True))
        else:
            found.unreached.append(name)
    found.starters.sort(key=lambda each: each.id)
    found.notes += _notes(found, [name for name in empty if name in due], real=real, snapshot=snapshot)
    return found


def _notes(found: Study, empty: Sequence[str], *, real: bool, snapshot: bool) -> list[str]:
    notes = [] if real else ["The baseline has no real rows, so every rule rests on the schema alone."]
    notes += [f"These have no rows, so only their structure is checked: {listed(empty)}."] if real and empty else []
    if snapshot and (found.files or any(each.seed for each in found.starters)):
        notes.append("The seed will clash with rows that the database gains. Then run `gameable seed` anew.")
    return notes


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


def _own_seed(sandbox: Sandbox, table: str, found: Study) -> str:
    """A configuration that exists is not edited, so it cannot name a new seed file."""
    seeded = seed_script(sandbox, tables=[table])
    found.problems += (replace(problem, warning=True) for problem in seeded.problems if not problem.warning)
    return seeded.sql
