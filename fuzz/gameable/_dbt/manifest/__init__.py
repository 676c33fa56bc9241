"""Reads target/manifest.json into a pipeline, and refuses one that is missing, damaged or outdated."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote, urlsplit

from gameable._dbt.artifacts import GENERATE, has_database, with_catalogue, with_compiled_sql
from gameable._dbt.incremental import with_full_sql
from gameable._dbt.manifest.currency import require_current, without_stale_sql
from gameable._dbt.manifest.fields import DAMAGED, Untrusted
from gameable._dbt.manifest.reading import Reader
from gameable._dbt.manifest.resources import Resources
from gameable._dbt.pipeline import Pipeline
from gameable._dbt.settings import Invocation, last_invocation
from gameable._engines.base import Target, refuse_fuzzing
from gameable._model.errors import CouldNotVerify, Location
from gameable._model.project import Config, Project

REBUILD = "Run `dbt build`, then `dbt compile --full-refresh`."


def pipeline_of(project: Project, target: Target) -> Pipeline:
    """The pipeline of a dbt project that is to be mutated, which a remote target does not allow."""
    if target.remote:
        refuse_fuzzing()
    assert project.config.dbt
    if not has_database(project.config):
        # Artifacts come from another machine, so their times say nothing. A model's text is compared later.
        invocation = last_invocation(project.config.dbt)
        return with_catalogue(pipeline_from(invocation, "duckdb", "", artifacts_only=True), invocation)
    return read_pipeline(project.config.dbt, target.dialect, database_name(project.config))


def database_name(config: Config) -> str:
    """What dbt calls the configured database in its SQL."""
    address = config.database or ""
    return unquote(urlsplit(address).path.removeprefix("/")) if "://" in address else Path(address).stem


def read_pipeline(folder: Path, dialect: str, database: str = "") -> Pipeline:
    """Raises CouldNotVerify, with the command that mends it, unless the manifest is sound and current.

    A model or a test that dbt did not compile has no `sql`. Without `database`, no relation lies in another one.
    """
    return pipeline_from(last_invocation(folder), dialect, database)


def pipeline_from(invocation: Invocation, dialect: str, database: str, *, artifacts_only: bool = False) -> Pipeline:
    path, cure = invocation.manifest_path, GENERATE if artifacts_only else REBUILD
    try:
        resources = Resources(invocation)
        compiled = Reader(resources).pipeline(dialect, database)
        pipeline = with_full_sql(compiled)
        if artifacts_only:
            pipeline = with_compiled_sql(pipeline, compiled)
        else:
            require_current(resources)
            pipeline = without_stale_sql(resources, pipeline)
    except Untrusted as reason:
        raise CouldNotVerify(f"{Location(path)} {reason}. {cure}") from None
    except (ValueError, OverflowError, RecursionError):  # A cycle of models, or an impossible path or number.
        raise CouldNotVerify(f"{Location(path)} {DAMAGED}. {cure}") from None
    return pipeline
