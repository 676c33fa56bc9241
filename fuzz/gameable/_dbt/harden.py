"""`harden` for a dbt project: the fewest tests that catch what got past, and a gate that keeps it caught."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import replace

from gameable._dbt.cures import NewTest
from gameable._dbt.findings import as_result, find, findings, preference
from gameable._dbt.manifest import REBUILD, read_pipeline
from gameable._dbt.sweep import Sweep, Tried
from gameable._dbt.writing import add_tests
from gameable._engines.base import Target
from gameable._files.editing import commit, editing, merge_mutations, merge_witnesses, suite_path, witness_path
from gameable._model.errors import Exit, Location
from gameable._model.exits import fuzz_exit
from gameable._model.project import DBT, Project
from gameable._model.results import FailOn, Report, Result, State, Verdict
from gameable._model.suites import Expect
from gameable._search import Options, as_witness


def harden_dbt(project: Project, target: Target, options: Options, started: float, *, write: bool) -> Report:
    found = find(project, target, options, started)
    report, swept = replace(found.report, command="harden", score=None), found.sweep
    if swept is None:
        return report
    (subject,), (determiner,), config = project.subjects, report.determiners, project.config
    curated = subject.suite.mutations if subject.suite else ()
    gaps = {name for each in curated if each.expect is Expect.PASS for name in (each.id, *each.covers)}
    picked = list(_pick(swept, gaps))
    closed = {fault.id for _, catches in picked for fault, _ in catches}
    cured = [_closed(swept, test, each) for test, catches in picked for each in catches]
    rest = replace(swept, tried=[(f, replace(o, cures=[])) for f, o in swept.tried if f.id not in closed | gaps])
    left = [replace(each, state=State.NEW) for each in findings(rest, swept.study.pipeline.finals)]
    exported = {each.id for each in subject.witnesses.mutations} if subject.witnesses else set()
    # The gate needs one fault for each test. It also takes over every witness that has been shown.
    kept = ({catches[0][0].id for _, catches in picked} | exported) - {each.id for each in curated}
    with editing(config) if write else nullcontext():
        if write:
            # If another run or a person has edited the project meanwhile, the manifest is outdated, and this raises.
            assert config.dbt
            read_pipeline(config.dbt, target.dialect)
        tests = add_tests(swept.study.pipeline, [test for test, _ in picked])
        edits = [*tests, merge_mutations(suite_path(config, DBT), [as_witness(r) for r in cured if r.id in kept], ())]
        if exported and swept.complete and not project.models:
            edits.append(merge_witnesses(witness_path(config, DBT), [*map(as_witness, left)], exported))
        if write:
            commit(edits)
    notes = [f"Updated {Location(edit.path)}." for edit in edits if edit.changed and write]
    if picked and write:
        notes.append(f"{REBUILD} Then `gameable verify` is the gate.")
    elif picked:
        notes.append("Nothing was written. Add --write to keep these tests.")
    others = [each for each in determiner.results if each.verdict is not Verdict.GAMEABLE]
    determiners = (replace(determiner, results=(*cured, *left, *others)),)
    return replace(
        report,
        exit=Exit.FAILED if left else fuzz_exit(determiners, FailOn.NEVER),
        determiners=determiners,
        seconds=time.monotonic() - started,
        notes=tuple(notes),
        diff="".join(edit.diff() for edit in tests),
    )


def _pick(swept: Sweep, accepted: Collection[str]) -> Iterator[tuple[NewTest, list[Tried]]]:
    """Few tests that together catch all that can be caught, each with the faults that it was picked for.

    Each is the one that catches the most of what is left. Guesses are picked only after all other tests.
    """
    left = [(fault, outcome) for fault, outcome in swept.tried if outcome.is_hole and fault.id not in accepted]
    while True:
        catches: dict[str, list[Tried]] = {}
        for each in left:
            for name in each[1].cures:
                catches.setdefault(name, []).append(each)
        if not catches:
            return
        best = min(
            catches, key=lambda name: (swept.cures[name].guess, -len(catches[name]), preference(swept.cures[name]))
        )
        yield swept.cures[best], sorted(catches[best], key=lambda each: (-each[0].weight, each[0].id))
        left = [each for each in left if best not in each[1].cures]


def _closed(swept: Sweep, test: NewTest, tried: Tried) -> Result:
    fault, outcome = tried
    result = as_result(swept, fault, outcome, next(iter(outcome.harms)), test)
    return replace(result, description=f"{fault.owner}: {fault.clause}.", state=State.NEW)
