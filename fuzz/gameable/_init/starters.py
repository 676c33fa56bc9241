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
from gameable._files.specs import parse_spec
from gameable._files.text import read_text
from gameable._init.setup import Setup
from gameable._model.authorship import Author
from gameable._model.errors import InputError, Location, Problem, listed
from gameable._model.project import Config, SourceKind
from gameable._model.results import Cure, Status
from gameable._model.specs import rule_probe
from gameable._model.suites import Expect, Mutation, Script
from gameable._probes.slices import slice_note
from gameable._probes.trial import trial
from gameable._runner import Budget, Job, OpenBaseline, Runner, within_budget
from gameable._search import RuleSettings, as_cure, digest, learner_of, member_id, sentence, shown_by
from gameable._seed.proof import empty_tables
from gameable._seed.script import seed_script
from hypothesis_ddl.faults.controls import new_column
from hypothesis_ddl.learning import Learned
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.rules import Declared, Rule, merged

_SEED = "suites/seed.sql"
_HEADER = (
    "# Written by `gameable init`. A rule with a comment is a guess from the rows: read those, and keep what fits.\n"
)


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
    learner = learner_of(opened, settings)
    cures, mutations = _prove(opened, table, [each for each in learner.obeyed(table) if guesses or not each.evidence])
    site = learner.data.site(table)
    if cures and site.ordinary:
        change = new_column(site)
        if trial(opened.sandbox, change.sql, [cure.probe for cure in cures]).status is Status.GREEN:
            mutations[change.name] = Mutation(
                change.name, change.sql, Expect.PASS, f"{change.sentence}.", harmless=True, author=Author.GAMEABLE
            )
    return Starter(id, table, tuple(cures), tuple(mutations.values()))


def for_new_columns(
    opened: OpenBaseline, table: str, columns: Collection[str], settings: RuleSettings, guesses: bool
) -> tuple[list[Cure], list[Mutation]]:
    """Those of a starter's rules on rows that read one of these columns, each with its mutation."""

    def reads_one(atom: Rule) -> bool:
        read = opened.sandbox.reads(rule_probe(atom, opened.schema.dialect).query).columns
        return any((table, column) in read for column in columns)

    narrowed = [
        replace(each, rule=rule, faults=tuple(f for f in each.faults if not set(columns).isdisjoint(f.columns)))
        for each in learner_of(opened, settings).obeyed(table)
        if not isinstance(each.rule, Declared) and (guesses or not each.evidence)
        for rule in merged(filter(reads_one, each.rule.atoms()))
    ]
    cures, mutations = _prove(opened, table, narrowed)
    return cures, list(mutations.values())


def _prove(opened: OpenBaseline, table: str, rules: Sequence[Learned]) -> tuple[list[Cure], dict[str, Mutation]]:
    """The rules that one of their faults turns red, and in the same order those faults as mutations, by id."""
    cures, mutations = [], dict[str, Mutation]()
    for learned in rules:
        if shown := shown_by(opened, learned):
            fault, sql = shown
            name = member_id(fault) + f"-{digest(sql)}" * (member_id(fault) in mutations)
            cures.append(as_cure(learned, opened.schema.dialect))
            mutations[name] = Mutation(
                name, sql, Expect.FAIL, f"{sentence(fault.sentence, table)}.", author=Author.GAMEABLE
            )
    return cures, mutations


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
    failed: list[str] = field(default_factory=list)
    """The tables on which some trouble, such as a full disk, stopped the work. `problems` says which."""
    files: list[FileEdit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    slice_notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def study(
    runner: Runner, setup: Setup, budget: Budget, done: Collection[str] = (), *, real_target: bool = False
) -> Study:
    """Starters for the tables whose spec id or name is not among `done`, or whose starter lacks its suite."""
    config, found, template = setup.config, Study(setup), runner.template
    snapshot, unfinished = real_target or is_snapshot(config), _without_suite(config)
    with (
        within_budget(budget.deadline, "the tables were being counted and seeded"),
        template.baseline(()).open() as sandbox,
    ):
        opened = OpenBaseline(sandbox)
        found.slice_notes = [slice_note(sandbox.slice, sandbox.slice.rows)] if sandbox.slice else []
        tables = [table for table in opened.schema.tables if not is_bookkeeping(table.name) and not table.partition_of]
        ids, empty = _spec_ids([table.name for table in tables]), empty_tables(sandbox, opened.schema, tables)
        todo = [name for name, id in ids.items() if id in unfinished or (id not in done and name not in done)]
        due = _by_importance(opened, todo)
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

    with within_budget(budget.deadline, "the baseline was being seeded"):
        jobs = {name: Job(baseline(name), starter, (name, ids[name], RuleSettings.of(config), real)) for name in due}
    runner.run_jobs(list(jobs.values()), budget)
    for name, job in jobs.items():
        if isinstance(job.error, InputError):
            raise job.error
        if job.finished:
            found.starters.append(replace(job.value, seed=own_seeds.get(name, "")))
        elif reason := job.error or next(iter(job.log.troubles), None):
            found.failed.append(name)
            found.problems.append(Problem(f"No spec was written for {name}: {reason}", warning=True))
        else:
            found.unreached.append(name)
    found.starters.sort(key=lambda each: each.id)
    found.notes += _notes(found, [name for name in empty if name in due], real=real, snapshot=snapshot)
    return found


def is_snapshot(config: Config) -> bool:
    """Whether the baseline is a copy of a real database."""
    return config.source is not None and config.source.kind is SourceKind.DATABASE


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
    """Whether `init` started this file."""
    return parse_spec(read_text(spec), spec, adds=True)[0].author is Author.GAMEABLE


def _without_suite(config: Config) -> set[str]:
    """The ids of the starters that have a spec and no suite, as a run that was killed between the two leaves them."""
    suites = yaml_files(config.mutations)
    return {id for id, paths in yaml_files(config.specs).items() if id not in suites and is_starter(paths[0])}


def unwritten(config: Config, starters: Sequence[Starter]) -> list[Starter]:
    """The starters that have no suite yet, each without the rules that the project or an earlier starter has.

    One whose spec is there already keeps just the rules of that spec.
    """
    written = {each.spec.id: {rule.sentence for rule in each.spec.rules} for each in read_subjects(config)[0]}
    said, suites, found = set[str]().union(*written.values()), yaml_files(config.mutations), []
    for starter in (each for each in starters if each.id not in suites):
        labels = [cure.probe.label for cure in starter.cures]
        wanted = written.get(starter.id, set(labels) - said)
        new = [at for at, label in enumerate(labels) if label in wanted]
        said.update(labels)
        mutations = (*(starter.mutations[at] for at in new), *starter.mutations[len(starter.cures) :])
        found += [replace(starter, cures=tuple(starter.cures[at] for at in new), mutations=mutations)] if new else []
    return found


def starter_files(config: Config, starter: Starter) -> list[FileEdit]:
    """Its spec, unless that is there already, and then its suite: no project loads with a suite that lacks a spec."""
    name = f"{starter.id}.yaml"
    suite = new_suite(config.mutations / name, starter.seed, starter.mutations)
    if starter.id in yaml_files(config.specs):
        return [suite]
    spec = new_spec(
        config.specs / name, starter.id, starter.cures, title=f"Health of {starter.table}", routine_eligible=True
    )
    return [replace(spec, after=_HEADER + spec.after), suite]
