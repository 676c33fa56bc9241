"""Starter determiners: choose the rows to learn from, prove each table's rules, and make its spec and suite."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

from gameable._engines.base import Baseline, Query, Rows, Sandbox
from gameable._files.editing import FileEdit, new_spec, new_suite
from gameable._files.nodes import parse_yaml
from gameable._files.project import read_subjects, yaml_files
from gameable._files.specs import parse_spec
from gameable._files.text import read_text
from gameable._init.setup import Setup
from gameable._model.authorship import SIGNATURE_KEY, Author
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
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning import Learned, picking
from hypothesis_ddl.profile.facts import NoClock
from hypothesis_ddl.profile.words import is_bookkeeping
from hypothesis_ddl.rules import Declared, RowCount, Rule, merged

T = TypeVar("T")

_SEED = "suites/seed.sql"
_HEADER = (
    "# Written by `gameable init`. A rule with a comment is a guess from the rows: read those, and keep what fits.\n"
)
_STARTER_KEYS = {
    "id",
    "title",
    "routine_eligible",
    "success_determiner",
    "kind",
    "probe",
    "seed",
    "mutations",
    SIGNATURE_KEY,
}

_SHARED_ID = "schema"
_FEWEST_SHARING = 4
"""Fewer specs are quickly read, and are easier to find under their tables' names."""
_MOST_SHARING = 40
"""How many tables share a spec. Each of its mutations is put to all of its rules, so the gate's time is quadratic."""


@dataclass(frozen=True)
class Starter:
    """The proven rules of a table, or of several that have only a schema to guard, with the mutations for its suite."""

    id: str
    tables: tuple[str, ...]
    cures: tuple[Cure, ...]
    mutations: tuple[Mutation, ...]
    """One for each cure, in the same order, and then the harmless ones."""
    seed: str = ""
    """For its suite, where the project has none."""
    clocks: tuple[str, ...] = ()
    """For each table that has real rows, what was taken as its clock or why there is none."""
    costs: Mapping[Rule, tuple[float, int]] = field(default_factory=dict)
    """For each rule, the false alarms a day to expect from it, and how much it catches."""

    def only(self, wanted: Callable[[Cure], bool]) -> Starter:
        """The starter with those cures alone, and their mutations."""
        kept = [at for at, cure in enumerate(self.cures) if wanted(cure)]
        mutations = (*(self.mutations[at] for at in kept), *self.mutations[len(self.cures) :])
        return replace(self, cures=tuple(self.cures[at] for at in kept), mutations=mutations)


def starter(opened: OpenBaseline, table: str, id: str, settings: RuleSettings, guesses: bool) -> Starter:
    """Learn and prove one table's rules. Without `guesses`, as for made-up rows, only what the schema declares."""
    learner = learner_of(opened, settings)
    rules = learner.obeyed(table) if guesses else learner.required(table)
    cures, mutations = _prove(opened, table, rules)
    site = learner.data.site(table)
    if cures and site.ordinary:
        change = new_column(site)
        if trial(opened.sandbox, change.sql, [cure.probe for cure in cures]).status is Status.GREEN:
            mutations[change.name] = Mutation(
                change.name, change.sql, Expect.PASS, f"{change.sentence}.", harmless=True, author=Author.GAMEABLE
            )
    clocks = (_clock_in_words(site),) if guesses and site.ordinary and site.rows else ()
    costs = {each.rule: (each.alarms, picking.worth(each)) for each in rules}
    return Starter(id, (table,), tuple(cures), tuple(mutations.values()), clocks=clocks, costs=costs)


def _clock_in_words(site: Site) -> str:
    clock = site.profile.clock
    if isinstance(clock, NoClock):
        return f"{site.name} has no clock: {clock.reason}."
    return f"The clock of {site.name} is {clock.column}{', as configured' * clock.configured}."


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
            # Several rules may be shown by faults of one id, and even by the very same SQL.
            names = (f"{member_id(fault)}{suffix}" for suffix in ("", f"-{digest(sql)}", f"-{len(mutations)}"))
            name = next(name for name in names if name not in mutations)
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
        resumed = {table for tables in unfinished.values() for table in tables}
        todo = [name for name, id in ids.items() if name in resumed or (id not in done and name not in done)]
        due = _by_importance(opened, todo)
        if not due:
            return found
        # Rows that a migration inserts are no sample.
        real = snapshot and (real_target or not config.seed) and len(empty) < len(tables)
        seed = _new_seed(sandbox, found) if setup.settings and not real else config.seed
        own_seeds: dict[str, str] = {}
        if empty and not (real or seed):
            for sharing in _in_groups(sorted(due)):
                own_seeds |= dict.fromkeys(sharing, "" if budget.exhausted else _suite_seed(sandbox, sharing, found))

    @cache
    def baseline(own_seed: str) -> Baseline:
        own = [Script(own_seed, Location(config.mutations / f"{_SHARED_ID}.yaml", 2))] if own_seed else []
        return template.baseline([seed] if seed else own)

    settings = RuleSettings.of(config)
    with within_budget(budget.deadline, "the baseline was being seeded"):
        jobs = {
            name: Job(baseline(own_seeds.get(name, "")), starter, (name, ids[name], settings, real)) for name in due
        }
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
    taken = {*ids.values(), *yaml_files(config.specs)} - unfinished.keys()
    found.starters = _shared(_affordable(found.starters), taken, unfinished)
    found.notes += _notes(found, [name for name in empty if name in due], real=real, snapshot=snapshot)
    return found


def _affordable(starters: Sequence[Starter]) -> list[Starter]:
    """The starters without the guesses that would take the whole project past its budget of false alarms."""
    dropped = picking.over_budget({rule: cost for each in starters for rule, cost in each.costs.items()})
    return [each.only(lambda cure: cure.probe.rule not in dropped) for each in starters]


def _in_groups(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[start : start + _MOST_SHARING] for start in range(0, len(items), _MOST_SHARING)]


def _shared(starters: Sequence[Starter], taken: Collection[str], unfinished: Mapping[str, set[str]]) -> list[Starter]:
    """The starters, of which those with only plain rules share a spec, since a reviewer has little to weigh in them."""
    found: list[Starter] = []
    for id, tables in unfinished.items():
        if members := [each for each in starters if each.tables[0] in tables]:
            found.append(_joined(id, members))
            starters = [each for each in starters if each not in members]
    by_seed: dict[str, list[Starter]] = {}
    for each in starters:
        if each.cures and all(map(_is_plain, each.cures)):
            by_seed.setdefault(each.seed, []).append(each)
        else:
            found.append(each)
    names = chain([_SHARED_ID], (f"{_SHARED_ID}-{n}" for n in count(2)))
    free = (name for name in names if name not in taken and name not in unfinished)
    for group in (group for alike in by_seed.values() for group in _in_groups(alike)):
        found += [_joined(next(free), group)] if len(group) >= _FEWEST_SHARING else group
    return sorted(found, key=lambda each: each.id)


def _is_plain(cure: Cure) -> bool:
    """Whether the rule repeats the schema, or only wants the table to keep its rows."""
    rule = cure.probe.rule
    return not cure.guess or (isinstance(rule, RowCount) and not rule.per)


def _joined(id: str, members: Sequence[Starter]) -> Starter:
    """One starter with the rules of all. One new column is enough to show that additions do no harm."""
    cures, mutations = [], dict[str, Mutation]()
    for member in members:
        for cure, mutation in zip(member.cures, member.mutations, strict=False):
            name = mutation.id + f"-{digest(mutation.apply + cure.probe.label)}" * (mutation.id in mutations)
            cures.append(cure)
            mutations[name] = replace(mutation, id=name)
    harmless = [mutation for member in members for mutation in member.mutations[len(member.cures) :]]
    return Starter(
        id,
        tuple(table for member in members for table in member.tables),
        tuple(cures),
        (*mutations.values(), *harmless[:1]),
        members[0].seed,
        tuple(clock for member in members for clock in member.clocks),
    )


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


def _suite_seed(sandbox: Sandbox, tables: Sequence[str], found: Study) -> str:
    """Seed rows for one suite. A configuration that exists is never edited, so it cannot name a new seed file."""
    seeded = seed_script(sandbox, tables=list(tables))
    found.problems += (replace(problem, warning=True) for problem in seeded.problems if not problem.warning)
    return seeded.sql


def is_starter(spec: Path) -> bool:
    """Whether `init` started this file."""
    return parse_spec(read_text(spec), spec, adds=True)[0].author is Author.GAMEABLE


def has_additions(path: Path) -> bool:
    """Whether a starter's spec or suite holds a key or a comment line that `init` does not write."""
    if not path.is_file():
        return False
    text = read_text(path)
    root = parse_yaml(text, path)
    determiner = root.value.get("success_determiner") if isinstance(root.value, dict) else None
    keys = {*root.keys, *(determiner.keys if determiner else ())}
    # The first line of a spec is our own header.
    lines = text.splitlines()[1:] if determiner else text.splitlines()
    return not keys <= _STARTER_KEYS or any(line.lstrip().startswith("#") for line in lines)


def guarded_tables(config: Config) -> dict[str, set[str]]:
    """By the id of each starter, the tables that it declares."""
    specs = (each.spec for each in read_subjects(config)[0] if each.spec.author is Author.GAMEABLE)
    return {spec.id: {rule.table for rule in spec.rules if isinstance(rule, Declared)} for spec in specs}


def _without_suite(config: Config) -> dict[str, set[str]]:
    """The starters that have a spec and no suite, as a run that was killed between the two leaves them."""
    suites = yaml_files(config.mutations)
    return {id: tables for id, tables in guarded_tables(config).items() if id not in suites}


def unwritten(config: Config, starters: Sequence[Starter]) -> list[Starter]:
    """The starters that have no suite yet, each without the rules that the project or an earlier starter has.

    One whose spec is there already keeps just the rules of that spec.
    """
    written = {each.spec.id: {rule.sentence for rule in each.spec.rules} for each in read_subjects(config)[0]}
    said, suites, found = set[str]().union(*written.values()), yaml_files(config.mutations), []
    for starter in (each for each in starters if each.id not in suites):
        labels = {cure.probe.label for cure in starter.cures}
        wanted = written.get(starter.id, labels - said)
        said.update(labels)
        if not wanted.isdisjoint(labels):
            found.append(starter.only(lambda cure: cure.probe.label in wanted))  # noqa: B023
    return found


def _title(starter: Starter) -> str:
    if len(starter.tables) == 1:
        return f"Health of {starter.tables[0]}"
    return f"The schema and size of {len(starter.tables)} tables"


def starter_files(config: Config, starter: Starter) -> list[FileEdit]:
    """Its spec, unless that is there already, and then its suite: no project loads with a suite that lacks a spec."""
    name = f"{starter.id}.yaml"
    suite = new_suite(config.mutations / name, starter.seed, starter.mutations)
    if starter.id in yaml_files(config.specs):
        return [suite]
    spec = new_spec(config.specs / name, starter.id, starter.cures, title=_title(starter), routine_eligible=True)
    return [replace(spec, after=_HEADER + spec.after), suite]
