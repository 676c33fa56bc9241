"""A project whose database is out of reach, and of which only dbt's manifest and catalogue are read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sqlglot.dialects.dialect import Dialect

from gameable._dbt.pipeline import Pipeline
from gameable._dbt.settings import Invocation, json_object, metadata_of
from gameable._model.errors import CouldNotVerify, InputError, Location, Problem, shown
from gameable._model.project import Config, Source, SourceKind

GENERATE = "Run `dbt docs generate`, or copy manifest.json and catalog.json from a CI job that does."

_EMPTY = Source(SourceKind.SCHEMA, str(Path(__file__).with_name("empty.sql")))
_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "fabricspark": "spark", "starburst": "trino"}
"""The adapters whose dialect sqlglot knows under another name."""


def is_warehouse(invocation: Invocation) -> bool:
    return metadata_of(invocation.manifest, "adapter_type").lower() not in ("", "duckdb", "postgres")


def catalogue_path(invocation: Invocation) -> Path:
    return invocation.manifest_path.with_name("catalog.json")


def without_database(config: Config) -> Config:
    """The configuration with an empty DuckDB as its baseline."""
    return replace(config, dialect="duckdb", source=_EMPTY, seed=None)


def has_database(config: Config) -> bool:
    return config.source != _EMPTY


def with_catalogue(pipeline: Pipeline, invocation: Invocation) -> Pipeline:
    """Raises CouldNotVerify unless the catalogue can be read."""
    path, name = catalogue_path(invocation), _DIALECTS.get(pipeline.adapter.lower(), pipeline.adapter.lower())
    if not (name and Dialect.get(name)):
        message = f"This project runs on {shown(pipeline.adapter)}, whose SQL gameable cannot translate."
        advice = "Add a `duckdb` or `postgres` target to the profile, and build it on sample data."
        raise InputError(Problem(message, advice, Location(invocation.manifest_path)))
    catalogue = json_object(path)
    sections = [catalogue.get("nodes"), catalogue.get("sources")]
    if not all(isinstance(section, dict) for section in sections):
        state = "is damaged" if path.exists() else "is missing"
        raise CouldNotVerify(f"{Location(path)} {state}, and only it gives the columns of the tables. {GENERATE}")
    entries = {id: entry for section in sections for id, entry in (section or {}).items()}
    columns = {id: tuple(_columns(entry)) for id, entry in entries.items() if id in pipeline.nodes}
    return replace(pipeline, catalogue={id: each for id, each in columns.items() if each}, foreign_dialect=name)


def with_compiled_sql(pipeline: Pipeline, compiled: Pipeline) -> Pipeline:
    """Where the SQL of a full build cannot be had, that of an incremental run. Its own table gets made-up rows too."""
    nodes = {id: node if node.sql else compiled.nodes[id] for id, node in pipeline.nodes.items()}
    return replace(pipeline, nodes=nodes)


def _columns(entry: object) -> Iterator[tuple[str, str]]:
    listed = entry.get("columns") if isinstance(entry, dict) else None
    columns = [each for each in listed.values() if isinstance(each, dict)] if isinstance(listed, dict) else []
    names = {str(each.get("name")) for each in columns}
    for column in sorted(columns, key=lambda each: each["index"] if isinstance(each.get("index"), int) else 0):
        name, type = column.get("name"), column.get("type")
        # BigQuery also lists each field of a struct, as `column.field`.
        if isinstance(name, str) and isinstance(type, str) and name.rpartition(".")[0] not in names:
            yield name, type
