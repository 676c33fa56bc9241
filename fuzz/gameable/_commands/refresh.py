"""Follow an intended change: in the rules of the specs, and in the unit tests of a dbt project."""

from __future__ import annotations

from collections.abc import Sequence

from gameable._commands.loading import on_both
from gameable._engines.base import Target
from gameable._init.refresh import refresh as refresh_specs
from gameable._model.errors import Exit, InputError, Problem
from gameable._model.project import Project
from gameable._model.results import Report


def refresh(
    project: Project, target: Target, budget: float, *, write: bool, ids: Sequence[str], accept: str | None
) -> Report:
    def specs(part: Project) -> Report:
        return refresh_specs(part, target, budget, write=write, ids=ids, accept=accept)

    def tests(part: Project) -> Report:
        from gameable._dbt import refresh_dbt

        return refresh_dbt(part, target, budget, write=write)

    if accept is None:
        return on_both(project, specs, tests)
    return on_both(project, specs, lambda part: _nothing_to_accept(part, project))


def _nothing_to_accept(tests: Project, whole: Project) -> Report:
    if tests.subjects == whole.subjects:
        advice = "Edit a data test in its own file. After an intended change of a model, leave out --accept."
        raise InputError(Problem("--accept loosens the rules of specs, and no dbt test.", advice))
    return Report("refresh", Exit.OK)
