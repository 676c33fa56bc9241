"""Reads target/manifest.json into a pipeline, and refuses one that is missing, damaged or outdated."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from gameable._dbt.artifacts import GENERATE, has_database, with_catalogue, with_compiled_sql
from gameable._dbt.incremental import with_full_sql
from gameable._dbt.inlining import inlined_models
from gameable._dbt.macros import MATERIALIZATION, names_of, words_in_tags
from gameable._dbt.pipeline import INLINED, DbtNode, DbtTest, NodeKind, Pipeline
from gameable._dbt.settings import Invocation, last_invocation, version_of
from gameable._dbt.staleness import is_stale
from gameable._engines.base import Target, refuse_fuzzing
from gameable._files.text import read_text
from gameable._model.errors import CouldNotVerify, Location, shown
from gameable._model.project import Config, Project
from hypothesis_ddl.dialects.base import Dialect, dialect_named

T = TypeVar("T")

REBUILD = "Run `dbt build`, then `dbt compile --full-refresh`."
_DAMAGED = "is damaged, or was written by a version of dbt that gameable cannot read"
_RELATIONS = ("source", "seed", "model", "snapshot")
_KINDS = {
    "table": NodeKind.TABLE,
    "incremental": NodeKind.TABLE,
    "external": NodeKind.TABLE,  # dbt-duckdb's view of a file, which the copy holds as a table.
    "view": NodeKind.VIEW,
    "materialized_view": NodeKind.MATERIALIZED_VIEW,
    "ephemeral": NodeKind.EPHEMERAL,
}
_PERIODS = {"minute": 60, "hour": 3600, "day": 86_400}
_FOLDERS = {
    "model-paths": "models",
    "test-paths": "tests",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
}
_ARGUMENTS_SINCE = (1, 10, 8)
_DEFINITION = ("fqn", "tags", "config", "access", "group", "checksum", "unrendered_config")
_DECISIVE_SETTINGS = ("severity", "fail_calc", "error_if", "warn_if", "limit", "contract")
"""Where the user has set one of these, its default must not stand in for it."""


class _Untrusted(Exception):
    """The manifest cannot be used. The text says why, and follows the file's name in a sentence."""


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
        reader = _ManifestReader(invocation)
        compiled = reader.pipeline(dialect, database)
        pipeline = with_full_sql(compiled)
        if artifacts_only:
            pipeline = with_compiled_sql(pipeline, compiled)
        else:
            reader.require_current()
            pipeline = reader.without_stale_sql(pipeline)
    except _Untrusted as reason:
        raise CouldNotVerify(f"{Location(path)} {reason}. {cure}") from None
    except (ValueError, OverflowError, RecursionError):  # A cycle of models, or an impossible path or number.
        raise CouldNotVerify(f"{Location(path)} {_DAMAGED}. {cure}") from None
    return pipeline


@dataclass(frozen=True)
class _Fields:
    """One JSON object of the manifest. It gives out a field only if that has the expected type."""

    values: Mapping[str, Any]
    place: str = ""
    """The keys that lead to it, for messages."""

    def optional(self, key: str, kind: type[T]) -> T:
        """The empty value of that type where the field is missing or null."""
        return kind() if self.values.get(key) is None else self.required(key, kind)

    def required(self, key: str, kind: type[T]) -> T:
        value = self.values.get(key)
        if not isinstance(value, kind) or type(value) is not kind or value == "":  # To isinstance, true is an int.
            raise self.damaged(key)
        return value

    def section(self, key: str, *, required: bool = False) -> _Fields:
        return _Fields(self.required(key, dict) if required else self.optional(key, dict), f"{self.place}/{key}")

    def sections(self, key: str) -> dict[str, _Fields]:
        """The objects in the object under `key`, by their ids."""
        outer = self.section(key)
        return {id: outer.section(id, required=True) for id in outer.values}

    def items(self, key: str, kind: type[T], *, required: bool = False) -> list[T]:
        items = self.required(key, list) if required else self.optional(key, list)
        if not all(isinstance(item, kind) for item in items):
            raise self.damaged(key)
        return items

    def damaged(self, key: str) -> _Untrusted:
        return _Untrusted(f"{_DAMAGED} (see {shown(key)} in {shown(self.place or '/')})")


class _ManifestReader:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._path = invocation, invocation.manifest_path
        self._settings = settings = invocation.project
        self._folder = settings.path.parent
        self._packages = self._folder / (settings.text("packages-install-path") or "dbt_packages")
        if not invocation.manifest:
            raise _Untrusted(_DAMAGED if self._path.exists() else "is missing")
        self._manifest = manifest = _Fields(invocation.manifest)
        self._macros = manifest.sections("macros")
        self._metadata = manifest.section("metadata", required=True)
        self._project = self._metadata.optional("project_name", str) or settings.text("name")
        self._listed = {
            id: each
            for section in ("sources", "nodes", "unit_tests", "exposures")
            for id, each in manifest.sections(section).items()
        }
        self._enabled = {id: each for id, each in self._listed.items() if _is_enabled(each)}
        self._relations = self._of(*_RELATIONS)
        self._ephemeral = {
            id for id, each in self._of("model").items() if _config(each).optional("materialized", str) == "ephemeral"
        }
        self._inlined = self._ephemeral_sql()
        self._exposures = {
            each.required("name", str): tuple(self._dependencies(each)) for each in self._of("exposure").values()
        }
        self._exposed = {id for ids in self._exposures.values() for id in ids}

    def pipeline(self, dialect: str, database: str) -> Pipeline:
        for id in self._manifest.section("parent_map").values:
            self._require_listed(id)
        if not self._relations:
            raise _Untrusted("is partial: it has no model")
        seeds = {_table_of(each) for each in self._of("seed").values()}
        nodes = {id: self._node(id, each, seeds) for id, each in self._relations.items()}
        order = TopologicalSorter({id: nodes[id].parents for id in sorted(nodes)}).static_order()
        tests = [self._data_test(id, each, nodes) for id, each in self._of("test").items()]
        tests += [test for id, each in self._of("unit_test").items() for test in self._unit_test(id, each)]
        for id, each in self._of("source").items():
            tests += _freshness_test(nodes[id], each, dialect_named(dialect))
        macros = (each for each in self._macros.values() if self._is_own(each))
        generics = {
            name.removeprefix("test_"): self._file(each)
            for each in macros
            if (name := each.required("name", str)).startswith("test_")
        }
        self._metadata.required("dbt_version", str)
        invocation = self._invocation
        state = invocation.variable("state") or invocation.recorded_text("state")
        return Pipeline(
            self._folder,
            dialect,
            {id: nodes[id] for id in order},
            sorted(tests, key=lambda test: test.id),
            version_of(invocation.manifest),
            generics,
            shared_macros=self._shared_macros([*nodes.values(), *tests]),
            adapter=self._metadata.optional("adapter_type", str),
            compiled_at=self._metadata.optional("generated_at", str),
            database=database,
            warnings_fail=invocation.warnings_fail,
            sets_threshold="error_if" in read_text(self._settings.path),
            test_folder=(self._settings.texts("test-paths") or ["tests"])[0],
            nests_arguments=self._nests_arguments(),
            variables=self._variables(),
            exposures=self._exposures,
            state=self._folder / state if state else None,
        )

    def require_current(self) -> None:
        """The text of a model or a singular test is compared with the manifest's. Other files go by their times."""
        compared = set()
        for each in filter(self._is_own, self._of("model", "test").values()):
            path = self._file(each)
            if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
                raise _Untrusted(f"is outdated: {Location(path)} is gone")
            if path.suffix == ".sql":
                compared.add(path)
                if read_text(path).split() != each.optional("raw_code", str).lstrip("\ufeff").split():
                    raise _Untrusted(f"is outdated: {Location(path)} has changed")
        written, settings = self._path.stat().st_mtime, self._settings
        folders = [self._folder / name for key, usual in _FOLDERS.items() for name in settings.texts(key) or [usual]]
        for path in (settings.path, *(path for folder in folders for path in sorted(folder.rglob("[!.]*")))):
            is_read = path.suffix in (".sql", ".yml", ".yaml") and path not in compared and path.is_file()
            if is_read and path.stat().st_mtime > written:
                raise _Untrusted(f"is outdated: {Location(path)} is newer")

    def without_stale_sql(self, pipeline: Pipeline) -> Pipeline:
        """The pipeline in which a unit test has SQL only if dbt would run the same now."""
        tests = []
        for test in pipeline.tests:
            if test.unit and self._is_stale(pipeline, test):
                tests.append(replace(test, sql=""))
            else:
                tests.append(test)
        return replace(pipeline, tests=tests)

    def _is_stale(self, pipeline: Pipeline, test: DbtTest) -> bool:
        file, model = self._run_file(self._enabled[test.id]), pipeline.nodes[test.parents[0]]
        if file is None or _any_newer([test.path, model.path, *test.fixtures], than=file):
            return True
        if test.id in self._invocation.finished:
            # It ran in the very call that compiled the model.
            return False
        # dbt's own macros lie in its installation, and not among the project's packages, so they are not found.
        macros = [self._file(self._macros[id]) for id in model.jinja if id]
        return is_stale(pipeline, test, has_newer_macros=_any_newer([self._settings.path, *macros], than=file))

    def _nests_arguments(self) -> bool:
        flags = self._settings.section("flags")
        flag = flags.text("require_generic_test_arguments_property").lower() if flags else ""
        return flag in ("true", "yes", "on") if flag else version_of(self._manifest.values) >= _ARGUMENTS_SINCE

    def _variables(self) -> dict[str, object]:
        """The command line's `vars`, over those for this project, over those for all packages."""
        shared = self._settings.data("vars")
        own = shared.get(self._project) if isinstance(shared, dict) else None
        found: dict[str, object] = {}
        for each in (shared, own, self._invocation.recorded.get("vars")):
            if isinstance(each, dict):
                found |= each
        return found

    def _ephemeral_sql(self) -> dict[str, str]:
        """The SQL of each ephemeral model, by its id, from the compiled SQL of what reads it."""
        by_cte = {INLINED + _alias(self._relations[id]): id for id in self._ephemeral}
        found: dict[str, str] = {}
        if by_cte:
            for each in self._of("model", "test").values():
                sql = each.optional("compiled_code", str)
                if any(name in sql and id not in found for name, id in by_cte.items()):
                    found = {by_cte[name]: text for name, text in inlined_models(sql).items() if name in by_cte} | found
        return found

    def _jinja(self, fields: _Fields) -> dict[str, str]:
        text = fields.optional("raw_code", str)
        return {"": text} | self._with_callees(self._callees(fields, text))

    def _with_callees(self, ids: Iterable[str]) -> dict[str, str]:
        """By their ids, the text of these macros and of all that they call, however deep."""
        found: dict[str, str] = {}
        waiting = list(ids)
        while waiting:
            id = waiting.pop()
            if id in self._macros and id not in found:
                found[id] = self._macros[id].optional("macro_sql", str)
                waiting += self._callees(self._macros[id], found[id])
        return found

    def _callees(self, fields: _Fields, text: str) -> list[str]:
        """The ids of the macros that a resource or a macro with this text may call."""
        found = list(fields.section("depends_on").items("macros", str))
        if self._is_own(fields):
            # dbt does not list a macro that is passed on as a value, or looked up by its name.
            for word in sorted(words_in_tags(text)):
                found += self._own_macros.get(word, ())
        return found

    @cached_property
    def _own_macros(self) -> dict[str, list[str]]:
        """The ids of the project's own macros, by each name that may call them."""
        found: dict[str, list[str]] = {}
        for id, each in self._macros.items():
            if self._is_own(each):
                for name in names_of(id):
                    found.setdefault(name, []).append(id)
        return found

    def _shared_macros(self, callers: Iterable[DbtNode | DbtTest]) -> frozenset[str]:
        """The names of the macros that run without a call in a model or a test, such as `generate_schema_name`."""
        built_in = {name for id in self._macros if id.startswith("macro.dbt.") for name in names_of(id)}
        called = {name for caller in callers for id in caller.jinja for name in names_of(id)}
        uncalled = built_in - called
        # A project replaces one of dbt's macros by defining another of the same name.
        ids = [id for id in self._macros if names_of(id) & uncalled or f".{MATERIALIZATION}" in id]
        for hook in self._of("operation").values():
            ids += self._jinja(hook)
        return frozenset(name for id in self._with_callees(ids) for name in names_of(id))

    def _of(self, *types: str) -> dict[str, _Fields]:
        """The enabled resources of these types. An id starts with its type."""
        return {id: each for id, each in self._enabled.items() if id.partition(".")[0] in types}

    def _require_listed(self, id: str) -> None:
        """A resource that is named but not described would silently drop out of the pipeline."""
        if id.partition(".")[0] in (*_RELATIONS, "test", "unit_test", "exposure") and id not in self._listed:
            raise _Untrusted(f"is partial: it lacks {shown(id)}")

    def _is_own(self, fields: _Fields) -> bool:
        return fields.required("package_name", str) == self._project

    def _file(self, fields: _Fields) -> Path:
        home = self._folder if self._is_own(fields) else self._packages / fields.required("package_name", str)
        return home / fields.required("original_file_path", str).replace("\\", "/")

    def _dependencies(self, fields: _Fields) -> list[str]:
        """The enabled relations that a resource names with `ref` or `source`."""
        ids = fields.section("depends_on").items("nodes", str, required=True)
        return [id for id in ids if id in self._relations]

    def _parents(self, fields: _Fields) -> tuple[str, ...]:
        """Its dependencies, and those of the ephemeral models that dbt has copied into its SQL."""
        found = self._dependencies(fields)
        for id in [each for each in found if each in self._ephemeral]:
            found += self._parents(self._relations[id])
        return tuple(dict.fromkeys(found))

    def _is_read_instead(self, deferred: str, own: str) -> bool:
        return deferred in self._all_sql and own not in self._all_sql

    @cached_property
    def _all_sql(self) -> str:
        return "\n".join(map(_compiled, self._of("model", "test").values()))

    def _node(self, id: str, fields: _Fields, seeds: set[tuple[str, str]]) -> DbtNode:
        name, schema = fields.required("name", str), fields.required("schema", str)
        relation = "" if id in self._ephemeral else fields.required("relation_name", str)
        # With --defer, a model that dbt did not build is read from where the earlier manifest has it.
        deferred = fields.section("defer_relation")
        if relation and (other := deferred.optional("relation_name", str)) and self._is_read_instead(other, relation):
            schema, relation = deferred.required("schema", str), other
        node = DbtNode(id, name, NodeKind.SEED, self._file(fields), schema, _alias(fields), relation)
        definition = {key: fields.values[key] for key in _DEFINITION if key in fields.values}
        node = replace(node, package=fields.required("package_name", str), definition=definition)
        if id.startswith("seed."):
            return node
        if not id.startswith("source."):
            return self._model(node, fields)
        error, warn = _freshness_limits(fields)
        return replace(
            node,
            name=f"{fields.required('source_name', str)}.{name}",
            kind=NodeKind.SOURCE,
            yaml=node.path,
            editable=self._is_own(fields),
            seeded=_table_of(fields) in seeds,
            clock=fields.optional("loaded_at_field", str),
            stale_after=error or warn,
        )

    def _model(self, node: DbtNode, fields: _Fields) -> DbtNode:
        config, version = _config(fields), _version(fields)
        materialized, contract = config.required("materialized", str), config.section("contract")
        is_sql = fields.optional("language", str) in ("", "sql")
        # With `full_refresh: false` a model keeps rows that its SQL would not give again, as a snapshot does.
        keeps_history = materialized == "incremental" and config.values.get("full_refresh") is False
        kind = _KINDS.get(materialized, NodeKind.OPAQUE) if is_sql and not keeps_history else NodeKind.OPAQUE
        sql = self._inlined.get(node.id, "") if kind is NodeKind.EPHEMERAL else _compiled(fields)
        hooks = config.optional("pre-hook", list) + config.optional("post-hook", list)
        patch = fields.optional("patch_path", str).partition("://")[2].replace("\\", "/")
        return replace(
            node,
            name=f"{node.name}.v{version}" if version else node.name,
            kind=kind,
            sql=sql,
            parents=self._parents(fields),
            written=fields.optional("raw_code", str),
            yaml=self._folder / patch if patch else None,
            editable=self._is_own(fields) and not version,
            contract=bool(contract.values) and contract.required("enforced", bool),
            hooks=bool(hooks or config.optional("sql_header", str)),
            exposed=node.id in self._exposed,
            inputs=tuple(self._dependencies(fields)),
            version=version,
            incremental=materialized == "incremental",
            jinja=self._jinja(fields),
        )

    def _data_test(self, id: str, fields: _Fields, nodes: Mapping[str, DbtNode]) -> DbtTest:
        config = _config(fields)
        severity = config.optional("severity", str).lower() or "error"
        if severity not in ("warn", "error"):
            raise config.damaged("severity")
        # A singular test may name a table without `ref`.
        text = "" if fields.optional("test_metadata", dict) else fields.required("raw_code", str)
        words = set(re.findall(r"\w+", text.lower()))
        named = (node.id for node in nodes.values() if node.alias.lower() in words)
        return DbtTest(
            id,
            fields.required("name", str),
            self._file(fields),
            tuple(dict.fromkeys((*self._parents(fields), *named))),
            _compiled(fields),
            fail_calc=config.optional("fail_calc", str) or "count(*)",
            error_if="" if severity == "warn" else config.optional("error_if", str) or "!= 0",
            warn_if=config.optional("warn_if", str) or "!= 0",
            limit=None if config.values.get("limit") is None else config.required("limit", int),
            column=fields.optional("column_name", str).strip('"'),
            generic=fields.section("test_metadata").optional("name", str),
            arguments=fields.section("test_metadata").optional("kwargs", dict),
            jinja=self._jinja(fields),
        )

    def _unit_test(self, id: str, fields: _Fields) -> Iterator[DbtTest]:
        """Nothing where its model is disabled."""
        file = self._run_file(fields)
        for model in self._dependencies(fields)[:1]:
            yield DbtTest(
                id,
                _unit_test_name(fields),
                self._file(fields),
                (model,),
                read_text(file) if file else "",
                unit=True,
                definition=fields.values,
                fixtures=self._fixtures(fields),
            )

    def _run_file(self, fields: _Fields) -> Path | None:
        """The newest file with a unit test's SQL. That is not in the manifest: `dbt build` leaves it in target/run."""
        package, file = fields.required("package_name", str), fields.required("original_file_path", str)
        folder = self._path.parent / "run" / package / file.replace("\\", "/")
        name = f"{_unit_test_name(fields)}.sql"
        files = [Path(at, name) for at, _, names in os.walk(folder) if name in names]
        return max(files, key=lambda each: each.stat().st_mtime, default=None)

    def _fixtures(self, fields: _Fields) -> tuple[Path, ...]:
        """The files that a unit test names with `fixture`."""
        entries = [*fields.items("given", dict), fields.optional("expect", dict)]
        names = [entry.get("fixture") for entry in entries]
        return tuple(file for file in self._fixture_files if file.stem in names)

    @cached_property
    def _fixture_files(self) -> list[Path]:
        folders = self._settings.texts("test-paths") or ["tests"]
        return [file for folder in folders for file in sorted((self._folder / folder / "fixtures").rglob("*.*"))]


def _unit_test_name(fields: _Fields) -> str:
    name, version = fields.required("name", str), _version(fields)
    return f"{name}_v{version}" if version else name


def _any_newer(files: Iterable[Path], *, than: Path) -> bool:
    written = than.stat().st_mtime
    return any(file.is_file() and file.stat().st_mtime > written for file in files)


def _compiled(fields: _Fields) -> str:
    """The SQL of a model or a data test. Empty where dbt's last command left it out."""
    return fields.optional("compiled_code", str).rstrip().removesuffix(";")


def _is_enabled(fields: _Fields) -> bool:
    config = fields.section("config")
    return config.values.get("enabled") is None or config.required("enabled", bool)


def _config(fields: _Fields) -> _Fields:
    """The settings of a model or a data test, once they are seen to hold those that the user wrote."""
    config, written = fields.section("config", required=True), fields.section("unrendered_config").values
    for key in _DECISIVE_SETTINGS:
        # What the user wrote in Jinja may well come out as nothing.
        is_set = written.get(key) and not (isinstance(written[key], str) and "{{" in written[key])
        if is_set and config.values.get(key) in (None, "", {}):
            raise config.damaged(key)
    return config


def _alias(fields: _Fields) -> str:
    """The relation's name in the database."""
    return fields.optional("identifier", str) or fields.optional("alias", str) or fields.required("name", str)


def _table_of(fields: _Fields) -> tuple[str, str]:
    return fields.required("schema", str).lower(), _alias(fields).lower()


def _version(fields: _Fields) -> str:
    """Empty for a model without versions."""
    version = fields.values.get("version")
    if version is not None and type(version) not in (str, int, float):
        raise fields.damaged("version")
    return "" if version is None else str(version)


def _freshness_limits(source: _Fields) -> tuple[int, int]:
    """The ages in seconds at which a source fails and warns. 0 stands for never."""

    def seconds(limit: _Fields) -> int:
        count, period = limit.optional("count", int), limit.optional("period", str)
        if period and period not in _PERIODS:
            raise limit.damaged("period")
        return count * _PERIODS.get(period, 0)

    limits = source.section("freshness")
    return seconds(limits.section("error_after")), seconds(limits.section("warn_after"))


def _freshness_test(source: DbtNode, fields: _Fields, dialect: Dialect) -> Iterator[DbtTest]:
    """What `dbt source freshness` would ask, if anything. dbt compiles no SQL for it."""
    (error, warn), query = _freshness_limits(fields), fields.optional("loaded_at_query", str)
    if (error or warn) and (source.clock or query):
        only = fields.section("freshness").optional("filter", str)
        newest = re.sub(r"{{\s*this\s*}}", lambda _: source.relation, query)
        newest = newest or f"SELECT max({source.clock}) FROM {source.relation}{only and ' WHERE ' + only}"
        now, loaded = dialect.epoch_as_utc("now()"), dialect.epoch_as_utc(f"({newest}\n)")
        yield DbtTest(
            f"freshness.{source.id}",
            f"freshness of {source.name}",
            source.path,
            (source.id,),
            f"SELECT coalesce({now} - {loaded}, 1e12) AS age",
            freshness=True,
            fail_calc="max(age)",
            error_if=f"> {error}" if error else "",
            warn_if=f"> {warn or error}",
        )
