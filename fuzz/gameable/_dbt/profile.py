"""Finds the database that the manifest was built for in the project's profile, with its settings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlencode

from gameable._dbt.artifacts import catalogue_path, is_warehouse, without_database
from gameable._dbt.manifest import REBUILD, database_name, pipeline_from
from gameable._dbt.pipeline import NodeKind, Pipeline
from gameable._dbt.settings import DEBUG, DbtSettings, Invocation, last_invocation, metadata_of
from gameable._files.config import locate
from gameable._model.errors import CouldNotVerify, InputError, Location, Problem, listed, shown
from gameable._model.project import Config, Source, SourceKind
from hypothesis_ddl.dialects.base import dialect_named

_URL_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert")


def with_profile(config: Config) -> Config:
    """The configuration with the database of the dbt profile as its baseline.

    A warehouse's profile is not read. Where there is no profile at all, dbt's catalogue can stand in for a database.
    """
    assert config.dbt
    invocation = last_invocation(config.dbt)
    if is_warehouse(invocation) or (catalogue_path(invocation).is_file() and not _profiles_file(invocation)):
        return without_database(config)
    output = _output(invocation)
    adapter = output.required("type").lower()
    if adapter == "duckdb":
        config = _with_duckdb(config, output, invocation)
    elif adapter == "postgres":
        settings = [(name, output.text(name)) for name in ("role", "search_path") if output.text(name)]
        source = Source(SourceKind.DATABASE, _url(output), output.location)
        config = replace(config, dialect="postgresql", source=source, settings=(*settings, *config.settings))
    elif invocation.manifest:
        message = f"This dbt target runs on {shown(adapter)}, and the manifest was built for another."
        raise InputError(Problem(message, "Set DBT_TARGET to the target that it was built for.", output.location))
    else:
        return without_database(config)
    _require_same_database(invocation, output, database_name(config))
    return config


def _output(invocation: Invocation) -> DbtSettings:
    """The settings of the target that dbt used."""
    path = _profiles_file(invocation)
    if path is None:
        advice = "Put one beside this file, or set DBT_PROFILES_DIR."
        raise InputError(Problem("There is no profiles.yml for this dbt project.", advice, invocation.project.location))
    name = _option(invocation, "profile") or invocation.project.required("profile")
    profile = DbtSettings(path, invocation.variables).section(name)
    if profile is None:
        raise InputError(Problem(f"There is no profile {shown(name)}.", DEBUG, Location(path)))
    default = profile.text("target") or "default"
    target = _option(invocation, "target") or default
    output = (outputs := profile.section("outputs")) and outputs.section(target)
    if output is None:
        advice = "Set DBT_TARGET to one of its `outputs`."
        raise InputError(Problem(f"This profile has no target {shown(target)}.", advice, profile.location))
    built = invocation.recorded_text("target") or default
    asked = invocation.variable("target") or target
    if invocation.recorded and asked != built:
        raise CouldNotVerify(
            f"The manifest was built for the target {shown(built)}, and the environment asks for {shown(asked)}."
            f" {REBUILD}"
        )
    is_guessed = invocation.manifest and not invocation.recorded and not invocation.variable("target")
    if is_guessed and outputs and (twins := list(_twins(outputs, output))):
        raise CouldNotVerify(
            f"The manifest fits the target {shown(target)} as well as {listed(twins)}, and no run_results.json says"
            " which it was built for. Set DBT_TARGET."
        )
    return output


def _twins(outputs: DbtSettings, output: DbtSettings) -> Iterator[str]:
    """The other targets that lead to another database of the same name, which a manifest cannot tell apart."""

    def address(each: DbtSettings) -> tuple[str, ...]:
        name = each.text("dbname", "database") or Path(each.text("path")).stem
        return each.text("type"), name, each.text("path"), each.text("host"), each.text("port")

    own = address(output)
    for name in outputs.names():
        # A target whose variables are not set is not one that dbt has used here.
        with suppress(InputError):
            other = outputs.section(name)
            if other and address(other)[:2] == own[:2] and address(other) != own:
                yield shown(name)


def _option(invocation: Invocation, name: str) -> str:
    """What dbt was told, where it recorded that. Else what it would be told now."""
    return invocation.recorded_text(name) if invocation.recorded else invocation.variable(name)


def _profiles_file(invocation: Invocation) -> Path | None:
    folder = invocation.project.path.parent
    folders = [folder, Path.home() / ".dbt"]
    if chosen := invocation.variable("profiles_dir"):
        folders = [Path(chosen), folder / chosen]
    # The project may have been moved since, with the profile in it, or built on another machine.
    if recorded := invocation.recorded_text("profiles_dir"):
        built_in, used = Path(invocation.recorded_text("project_dir")), Path(recorded)
        folders.insert(0, folder / (used.relative_to(built_in) if used.is_relative_to(built_in) else used))
    for each in folders:
        if (each / "profiles.yml").is_file():
            return each / "profiles.yml"
    return None


def _require_same_database(invocation: Invocation, output: DbtSettings, database: str) -> None:
    """Refuse a profile that leads to another database than the one in the manifest's SQL."""
    nodes = invocation.manifest.get("nodes")
    resources = [each for each in nodes.values() if isinstance(each, dict)] if isinstance(nodes, dict) else []
    databases = {each["database"] for each in resources if each.get("database") and type(each["database"]) is str}
    adapter = metadata_of(invocation.manifest, "adapter_type").lower()
    if adapter not in ("", output.text("type").lower()):
        built_for = f"a {shown(adapter)} target"
    elif databases and database.lower() not in map(str.lower, databases):
        built_for = f"the database {listed([shown(name) for name in sorted(databases)])}"
    else:
        return
    raise CouldNotVerify(
        f"The manifest was built for {built_for}, but {output.location} leads to {shown(database)}, which was not"
        f" opened. Set the variables that dbt had, or build this target. {REBUILD}"
    )


def _with_duckdb(config: Config, output: DbtSettings, invocation: Invocation) -> Config:
    folder, path = invocation.project.path.parent, output.text("path")
    if not _is_local_file(path):
        advice = "Give the target the `path` of a local file, and run `dbt build`."
        raise InputError(Problem("This dbt target keeps no local DuckDB file.", advice, output.location))
    attached = [
        (each.text("alias") or Path(each.text("path")).stem, locate(each.text("path"), folder))
        for each in output.sections("attach")
        if _is_local_file(each.text("path")) and each.text("type").lower() in ("", "duckdb")
    ]
    config = replace(
        config,
        dialect="duckdb",
        source=Source(SourceKind.DATABASE, locate(path, folder), output.location),
        settings=(*output.pairs("config_options"), *output.pairs("settings"), *config.settings),
        attached=tuple(attached),
    )
    if not attached and "external_location" not in str(invocation.manifest.get("sources")):
        return config
    # A command that needs the manifest says what is wrong with it.
    with suppress(CouldNotVerify):
        pipeline = pipeline_from(invocation, config.dialect, database_name(config))
        config = replace(config, imports=tuple(_imports(pipeline)))
    return config


def _is_local_file(path: str) -> bool:
    return bool(path) and not path.startswith((":memory:", "md:", "motherduck:")) and "://" not in path


def _imports(pipeline: Pipeline) -> Iterator[str]:
    """SQL that brings the relations in other files into the copy, and points the views of them there."""
    dialect = dialect_named(pipeline.dialect)
    if not pipeline.outside:
        return
    yield f"SET file_search_path = {dialect.literal(str(pipeline.folder))}"
    for node in pipeline.nodes.values():
        is_outside = node.id in pipeline.outside
        if is_outside:
            yield f"CREATE SCHEMA IF NOT EXISTS {dialect.identifier(pipeline.schema_of(node))}"
        if node.kind is NodeKind.VIEW and node.sql:
            if is_outside or not pipeline.outside.isdisjoint(node.parents):
                yield f"CREATE OR REPLACE VIEW {pipeline.local(node.relation)} AS (\n{pipeline.local(node.sql)}\n)"
        elif is_outside:
            yield f"CREATE TABLE {pipeline.local(node.relation)} AS SELECT * FROM {node.relation}"


def _url(output: DbtSettings) -> str:
    """A part that was left out would be taken from libpq's defaults, and so lead to some other database."""
    host, port = output.required("host"), output.text("port").strip() or "5432"
    if not re.fullmatch(r"[0-9]{1,5}", port):
        raise InputError(Problem("`port` is not a port number.", DEBUG, output.location))
    host = f"[{quote(host, safe=':')}]" if ":" in host else quote(host, safe="")
    user, password, database = (
        quote(part, safe="")
        for part in (output.required("user"), output.text("password", "pass"), output.required("dbname", "database"))
    )
    options = urlencode({key: value for key in _URL_OPTIONS if (value := output.text(key))}, quote_via=quote)
    return f"postgresql://{user}{password and ':' + password}@{host}:{port}/{database}{options and '?' + options}"
