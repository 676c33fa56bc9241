"""Starter determiners: choose the rows to learn from, prove each table's rules, and make its spec and suite."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gameable._engines.base import Baseline, Query, Rows, Sandbox
from gameable._files.editing import FileEdit, new_spec, new_suite
from gameable._files.project import read_subjects, yaml_files
from gameable._files.text import read_text
from gameable._init.setup import Setup
from gameable._model.errors import InputError, Location, Problem, listed
from gameable._model.project import Config, SourceKind
from gameable._model.results import Cure, Status
from gameable._model.suites import Expect, Mutation, Script
from gameable._probes.slices import slice_note
from gameable._probes.trial import trial
from gameable._runner import Budget, Job, OpenBaseline, Runner
from gameable._search import RuleSettings, as_cure, digest, learner_of, member_id, sentence, shown_by
from gameable._seed.proof import empty_tables
from gameable._seed.script import seed_script
from hypothesis_ddl.faults.controls import new_column
from hypothesis_ddl.profile.words import is_bookkeeping

_SEED = "suites/seed.sql"
_MARK = "# Written by `gameable init`."
_HEADER = f"{_MARK} A rule with a comment is a guess from the rows: read those, and keep what fits.\n"


@dataclass(frozen=True)
class Starter:
    """A table's proven rules, with the mutations for its suite."""

    id: str
    table: str
    cures: tuple[Cure, ...]
    mutations: tuple[Mutation, ...]
    """One for each cure, in the same order, and then the harmless ones."""
    seed: str = ""
    """For its suite, where the project has none."""


def starter(opened: OpenBaseline, table: str, id: str, settings: RuleSettings, guesses: bool) -> Starter:
    """Learn and prove one table's rules. Without `guesses`, as for made-up rows, only what the schema declares."""
    learner, cures, mutations = learner_of(opened, settings), [], dict[str, Mutation]()
    for learned in learner.obeyed(table):
        if (guesses or not learned.evidence) and (shown := shown_by(opened, learned)):
            fault, sql = shown
            name = member_id(fault) + f"-{digest(sql)}" * (member_id(fault) in mutations)
            cures.append(as_cure(learned, opened.schema.dialect))
            mutations[name] = Mutation(name, sql, Expect.FAIL, f"{sentence(fault.sentence, table)}.")
    site = learner.data.site(table)
    if cures and site.ordinary:
        change = new_column(site)
        if trial(opened.sandbox, change.sql, [cure.probe for cure in cures]).status is Status.GREEN:
            mutations[change.name] = Mutation(
                change.name, change.sql, Expect.PASS, f"{change.sentence}.", harmless=True
            )
    return Starter(id, table, tuple(cures), tuple(mutations.values()))


def _by_importance(opened: OpenBaseline, names: Sequence[str]) -> list[str]:
    """The tables in the order in which to study them: first those with many rows and many children."""
    tables = [table for table in opened.schema.tables if table.name in names]
    replies = opened.sandbox.ask([Query(f"SELECT count(*) FROM {table.ref}") for table in tables])
    counts = (reply.rows[0][0] if isinstance(reply, Rows) else 0 for reply in replies)
    rows = {table.name: n if isinstance(n, int) else 0 for table, n in zip(tables, counts, strict=True)}
    children = Counter(key.parent for table in opened.schema.tables for key in table.foreign_keys)
    return sorted(rows, key=lambda name: -rows[name] * (1 + children[name]))


def _spec_ids(tables: Sequence[str]) -> dict[str, str]:
    """Each table's spec id, as `invoice-line` for `InvoiceLine`. Ids that clash, or are empty, get a short hash."""
    spaced = {table: re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", table).lower() for table in tables}
    slugs = {table: "-".join(re.findall(r"[a-z0-9]+", text[:80])) for table, text in spaced.items()}
    clear = {slug for slug, count in Counter(slugs.values()).items() if slug and count == 1}
    return {table: slug if slug in clear else f"{slug or 'table'}-{digest(table)}" for table, slug in slugs.items()}


@dataclass
class Study:
    """The starters that were found, and what else is to be written or said."""

    setup: Setup
    starters: list[Starter] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """The tables that the budget did not reach."""
    files: list[FileEdit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    slice_notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def study(
    runner: Runner, setup: Setup, budget: Budget, done: Collection[str] = (), *, real_target: bool = False
) -> Study:
    """Starters for the tables whose spec id or name is not among `done`."""
    config, found, template = setup.config, Study(setup), runner.template
    snapshot = real_target or (config.source is not None and config.source.kind is SourceKind.DATABASE)
    with template.baseline(()).open() as sandbox:
        opened = OpenBaseline(sandbox)
        found.slice_notes = [slice_note(sandbox.slice, sandbox.slice.rows)] if sandbox.slice else []
        tables = [table for table in opened.schema.tables if not is_bookkeeping(table.name) and not table.partition_of]
        ids, empty = _spec_ids([table.name for table in tables]), empty_tables(sandbox, opened.schema, tables)
        due = [name for name in _by_importance(opened, list(ids)) if ids[name] not in done and name not in done]
        if not due:
            return found
        # Rows that a migration inserts are no sample.
        real = snapshot and (real_target or not config.seed) and len(empty) < len(tables)
        seed = _new_seed(sandbox, found) if setup.settings and not real else config.seed
        own_seeds = {
            name: _suite_seed(sandbox, name, found)
            for name in due
            if empty and not (real or seed) and not budget.exhausted
        }

    def baseline(name: str) -> Baseline:
        own = [Script(sql, Location(config.mutations / f"{ids[name]}.yaml", 2))] if (sql := own_seeds.get(name)) else []
        return template.baseline([seed] if seed else own)

    jobs = {name: Job(baseline(name), starter, (name, ids[name], RuleSettings.of(config), real)) for name in due}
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
    """The seed file for a new project, added to its settings. One that is there already is used as it is."""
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


def _suite_seed(sandbox: Sandbox, table: str, found: Study) -> str:
    """Seed rows for one suite. A configuration that exists is never edited, so it cannot name a new seed file."""
    seeded = seed_script(sandbox, tables=[table])
    found.problems += (replace(problem, warning=True) for problem in seeded.problems if not problem.warning)
    return seeded.sql


def is_starter(spec: Path) -> bool:
    return read_text(spec).startswith(_MARK)


def unwritten(config: Config, starters: Sequence[Starter]) -> list[Starter]:
    """The starters that have no suite yet, each without the rules that the project or an earlier starter has."""
    said = {rule.sentence for subject in read_subjects(config)[0] for rule in subject.spec.rules}
    suites, found = yaml_files(config.mutations), []
    for starter in (each for each in starters if each.id not in suites):
        new = [at for at, cure in enumerate(starter.cures) if cure.probe.label not in said]
        said.update(cure.probe.label for cure in starter.cures)
        mutations = (*(starter.mutations[at] for at in new), *starter.mutations[len(starter.cures) :])
        found += [replace(starter, cures=tuple(starter.cures[at] for at in new), mutations=mutations)] if new else []
    return found


def starter_files(config: Config, starter: Starter) -> list[FileEdit]:
    name = f"{starter.id}.yaml"
    spec = new_spec(
        config.specs / name, starter.id, starter.cures, title=f"Health of {starter.table}", routine_eligible=True
    )
    suite = new_suite(config.mutations / name, starter.seed, starter.mutations)
    return [replace(spec, after=_HEADER + spec.after), suite]
