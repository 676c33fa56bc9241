"""`refresh` for a dbt project: new expected rows for the unit tests that we wrote, after an intended change."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from gameable._dbt.contents import columns_of
from gameable._dbt.manifest import pipeline_of
from gameable._dbt.pipeline import DbtNode, DbtTest, Pipeline
from gameable._dbt.selectors import select
from gameable._dbt.sweep import whole
from gameable._dbt.unit_tests.finding import on_scratchpad
from gameable._dbt.unit_tests.jinja import overrides_for, recorded_overrides
from gameable._dbt.unit_tests.renewing import Renewal, is_ours, renewal_of, renewed
from gameable._dbt.unit_tests.subject import Columns, Subject, Untestable
from gameable._dbt.unit_tests.translation import Translator
from gameable._dbt.warehouse.owing import CONFIRM, doubt_without_database
from gameable._engines.base import Rejected, Sandbox, Target
from gameable._engines.scratchpad import Scratchpad
from gameable._files.editing import FileEdit, commit, editing, open_edit
from gameable._model.errors import Exit, Location, Problem, count
from gameable._model.project import Project
from gameable._model.results import Report
from gameable._runner import start_runner, within_budget
from hypothesis_ddl.dialects.base import dialect_named

_START_AGAIN = "Delete it, and run `gameable harden --write`."


def refresh_dbt(project: Project, target: Target, budget: float, *, write: bool) -> Report:
    started, pipeline = time.monotonic(), pipeline_of(project, target)
    chosen = select(pipeline, project.models, project.excluded)
    tests = [test for test in pipeline.tests if is_ours(test) and test.parents[0] in chosen]
    renewals: list[tuple[DbtTest, Renewal]] = []
    problems: list[Problem] = []
    with (
        start_runner(whole(target), 1, started + budget) as runner,
        runner.template.baseline(()).open() as sandbox,
        within_budget(started + budget, "the unit tests were being run"),
    ):
        for test in tests:
            try:
                if renewal := _renewal(sandbox, pipeline, test):
                    renewals.append((test, renewal))
            except Untestable as untestable:
                message = f"The unit test {test.name} cannot be refreshed. {untestable}"
                problems.append(Problem(message, untestable.advice or _START_AGAIN, Location(test.path)))

    with editing(project.config) if write else nullcontext():
        edits: dict[Path, FileEdit] = {}
        for test, renewal in renewals:
            edits[test.path] = renewed(edits.get(test.path) or open_edit(test.path), test.name, renewal)
        if write:
            commit(list(edits.values()))
    changed = [edit for edit in edits.values() if edit.changed]
    return Report(
        "refresh",
        Exit.FAILED if problems else Exit.OK,
        seconds=time.monotonic() - started,
        problems=(*project.warnings, *problems),
        notes=_notes(pipeline, len(tests) - len(problems), changed, write=write),
        diff="".join(edit.diff() for edit in changed),
    )


def _renewal(sandbox: Sandbox, pipeline: Pipeline, test: DbtTest) -> Renewal | None:
    """Raises Untestable."""
    model = pipeline.nodes[test.parents[0]]
    if pipeline.catalogue is not None and (doubt := doubt_without_database(model)):
        raise Untestable(doubt.why, advice=doubt.advice)
    if not model.sql:
        raise Untestable(f"The manifest has no SQL for {model.name}.", advice="Run `dbt compile --full-refresh`.")
    columns = pipeline.catalogue or _parents_columns(sandbox, pipeline, model)
    recorded = recorded_overrides(sandbox, pipeline, model)

    def work(pad: Scratchpad, translator: Translator) -> Renewal | None:
        subject = Subject(pad, pipeline, model, columns, translator)
        if overrides_for(subject, recorded) != test.overrides:
            raise Untestable("The macros and vars that it overrides are not those that the model needs now.")
        return renewal_of(subject, test)

    try:
        return on_scratchpad(sandbox, pipeline, model, columns, work)
    except Rejected as rejected:
        raise Untestable(f"The model fails on its rows: {rejected.failure.reason.rstrip('.')}.") from None


def _parents_columns(sandbox: Sandbox, pipeline: Pipeline, model: DbtNode) -> Columns:
    found = {}
    for parent in (pipeline.nodes[id] for id in model.parents if pipeline.nodes[id].relation):
        with suppress(Rejected):
            columns = columns_of(sandbox, pipeline.local(parent.relation), dialect_named(pipeline.dialect))
            found[parent.id] = [(each.name, each.type) for each in columns]
    return found


def _notes(pipeline: Pipeline, checked: int, changed: Sequence[FileEdit], *, write: bool) -> tuple[str, ...]:
    if not changed:
        return (f"Checked {count(checked, 'unit test')} that gameable wrote. None has to change.",)
    notes = ["Read the new expected rows: they are what the models give now, right or wrong."]
    if not write:
        return (*notes, "Nothing was written. Add --write to make these changes.")
    notes += [f"Updated {Location(edit.path)}." for edit in changed]
    return tuple(notes) if pipeline.catalogue is None else (*notes, CONFIRM)
