"""Whether the manifest, and the SQL that dbt has left beside it, still match the project's files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gameable._dbt.manifest.fields import Untrusted
from gameable._dbt.manifest.resources import Resources
from gameable._dbt.pipeline import DbtTest, Pipeline
from gameable._dbt.staleness import is_stale
from gameable._files.text import read_text
from gameable._model.errors import Location

_FOLDERS = {
    "model-paths": "models",
    "test-paths": "tests",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
}


def require_current(resources: Resources) -> None:
    """The text of a model or a singular test is compared with the manifest's. Other files go by their times."""
    compared = set()
    for each in filter(resources.is_own, resources.of("model", "test").values()):
        path = resources.file(each)
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
            raise Untrusted(f"is outdated: {Location(path)} is gone")
        if path.suffix == ".sql":
            compared.add(path)
            if read_text(path).split() != each.optional("raw_code", str).lstrip("\ufeff").split():
                raise Untrusted(f"is outdated: {Location(path)} has changed")
    written, settings = resources.invocation.manifest_path.stat().st_mtime, resources.settings
    folders = [resources.folder / name for key, usual in _FOLDERS.items() for name in settings.texts(key) or [usual]]
    for path in (settings.path, *(path for folder in folders for path in sorted(folder.rglob("[!.]*")))):
        is_read = path.suffix in (".sql", ".yml", ".yaml") and path not in compared and path.is_file()
        if is_read and path.stat().st_mtime > written:
            raise Untrusted(f"is outdated: {Location(path)} is newer")


def without_stale_sql(resources: Resources, pipeline: Pipeline) -> Pipeline:
    """The pipeline in which a unit test has SQL only if dbt would run the same now."""
    tests = []
    for test in pipeline.tests:
        if test.unit and _is_stale(resources, pipeline, test):
            tests.append(replace(test, sql=""))
        else:
            tests.append(test)
    return replace(pipeline, tests=tests)


def _is_stale(resources: Resources, pipeline: Pipeline, test: DbtTest) -> bool:
    file, model = test.run_file, pipeline.nodes[test.parents[0]]
    if file is None or _any_newer([test.path, model.path, *test.fixtures], than=file):
        return True
    if test.id in resources.invocation.finished:
        # It ran in the very call that compiled the model.
        return False
    # dbt's own macros lie in its installation, and not among the project's packages, so they are not found.
    macros = [resources.file(resources.macros[id]) for id in model.jinja if id]
    return is_stale(pipeline, test, has_newer_macros=_any_newer([resources.settings.path, *macros], than=file))


def _any_newer(files: Iterable[Path], *, than: Path) -> bool:
    written = than.stat().st_mtime
    return any(file.is_file() and file.stat().st_mtime > written for file in files)
