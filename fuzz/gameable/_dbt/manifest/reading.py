"""Makes the pipeline's nodes and tests from the manifest's resources."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path

from gameable._dbt.inlining import inlined_models
from gameable._dbt.manifest.calls import MacroCalls
from gameable._dbt.manifest.fields import Fields, Untrusted
from gameable._dbt.manifest.freshness import freshness_limits, freshness_test
from gameable._dbt.manifest.resources import RELATIONS, Resources
from gameable._dbt.pipeline import INLINED, DbtNode, DbtTest, NodeKind, Pipeline
from gameable._dbt.settings import version_of
from gameable._files.text import read_text
from hypothesis_ddl.dialects.base import dialect_named

_KINDS = {
    "table": NodeKind.TABLE,
    "incremental": NodeKind.TABLE,
    "external": NodeKind.TABLE,  # dbt-duckdb's view of a file, which the copy holds as a table.
    "view": NodeKind.VIEW,
    "materialized_view": NodeKind.MATERIALIZED_VIEW,
    "ephemeral": NodeKind.EPHEMERAL,
}
_ARGUMENTS_SINCE = (1, 10, 8)
_DEFINITION = ("fqn", "tags", "config", "access", "group", "checksum", "unrendered_config")
_DECISIVE_SETTINGS = ("severity", "fail_calc", "error_if", "warn_if", "limit", "contract")
"""Where the user has set one of these, its default must not stand in for it."""


class Reader:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._calls = resources, MacroCalls(resources)
        self._invocation, self._settings, self._folder = resources.invocation, resources.settings, resources.folder
        self._relations = self._resources.of(*RELATIONS)
        self._ephemeral = {
            id
            for id, each in self._resources.of("model").items()
            if _config(each).optional("materialized", str) == "ephemeral"
        }
        self._inlined = self._ephemeral_sql()
        self._exposures = {
            each.required("name", str): tuple(self._dependencies(each))
            for each in self._resources.of("exposure").values()
        }
        self._exposed = {id for ids in self._exposures.values() for id in ids}

    def pipeline(self, dialect: str, database: str) -> Pipeline:
        for id in self._resources.manifest.section("parent_map").values:
            self._resources.require_listed(id)
        if not self._relations:
            raise Untrusted("is partial: it has no model")
        seeds = {_table_of(each) for each in self._resources.of("seed").values()}
        nodes = {id: self._node(id, each, seeds) for id, each in self._relations.items()}
        order = TopologicalSorter({id: nodes[id].parents for id in sorted(nodes)}).static_order()
        tests = [self._data_test(id, each, nodes) for id, each in self._resources.of("test").items()]
        tests += [test for id, each in self._resources.of("unit_test").items() for test in self._unit_test(id, each)]
        for id, each in self._resources.of("source").items():
            tests += freshness_test(nodes[id], each, dialect_named(dialect))
        macros = (each for each in self._resources.macros.values() if self._resources.is_own(each))
        generics = {
            name.removeprefix("test_"): self._resources.file(each)
            for each in macros
            if (name := each.required("name", str)).startswith("test_")
        }
        self._resources.metadata.required("dbt_version", str)
        invocation = self._invocation
        state = invocation.variable("state") or invocation.recorded_text("state")
        return Pipeline(
            self._folder,
            dialect,
            {id: nodes[id] for id in order},
            sorted(tests, key=lambda test: test.id),
            version_of(invocation.manifest),
            generics,
            shared_macros=self._calls.shared_macros([*nodes.values(), *tests]),
            adapter=self._resources.metadata.optional("adapter_type", str),
            compiled_at=self._resources.metadata.optional("generated_at", str),
            database=database,
            warnings_fail=invocation.warnings_fail,
            sets_threshold="error_if" in read_text(self._settings.path),
            test_folder=(self._settings.texts("test-paths") or ["tests"])[0],
            nests_arguments=self._nests_arguments(),
            variables=self._variables(),
            exposures=self._exposures,
            state=self._folder / state if state else None,
        )

    def _nests_arguments(self) -> bool:
        flags = self._settings.section("flags")
        flag = flags.text("require_generic_test_arguments_property").lower() if flags else ""
        return (
            flag in ("true", "yes", "on") if flag else version_of(self._resources.manifest.values) >= _ARGUMENTS_SINCE
        )

    def _variables(self) -> dict[str, object]:
        """The command line's `vars`, over those for this project, over those for all packages."""
        shared = self._settings.data("vars")
        own = shared.get(self._resources.project) if isinstance(shared, dict) else None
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
            for each in self._resources.of("model", "test").values():
                sql = each.optional("compiled_code", str)
                if any(name in sql and id not in found for name, id in by_cte.items()):
                    found = {by_cte[name]: text for name, text in inlined_models(sql).items() if name in by_cte} | found
        return found

    def _dependencies(self, fields: Fields) -> list[str]:
        """The enabled relations that a resource names with `ref` or `source`."""
        ids = fields.section("depends_on").items("nodes", str, required=True)
        return [id for id in ids if id in self._relations]

    def _parents(self, fields: Fields) -> tuple[str, ...]:
        """Its dependencies, and those of the ephemeral models that dbt has copied into its SQL."""
        found = self._dependencies(fields)
        for id in [each for each in found if each in self._ephemeral]:
            found += self._parents(self._relations[id])
        return tuple(dict.fromkeys(found))

    def _is_read_instead(self, deferred: str, own: str) -> bool:
        return deferred in self._all_sql and own not in self._all_sql

    @cached_property
    def _all_sql(self) -> str:
        return "\n".join(map(_compiled, self._resources.of("model", "test").values()))

    def _node(self, id: str, fields: Fields, seeds: set[tuple[str, str]]) -> DbtNode:
        name, schema = fields.required("name", str), fields.required("schema", str)
        relation = "" if id in self._ephemeral else fields.required("relation_name", str)
        # With --defer, a model that dbt did not build is read from where the earlier manifest has it.
        deferred = fields.section("defer_relation")
        if relation and (other := deferred.optional("relation_name", str)) and self._is_read_instead(other, relation):
            schema, relation = deferred.required("schema", str), other
        node = DbtNode(id, name, NodeKind.SEED, self._resources.file(fields), schema, _alias(fields), relation)
        definition = {key: fields.values[key] for key in _DEFINITION if key in fields.values}
        node = replace(node, package=fields.required("package_name", str), definition=definition)
        if id.startswith("seed."):
            return node
        if not id.startswith("source."):
            return self._model(node, fields)
        error, warn = freshness_limits(fields)
        return replace(
            node,
            name=f"{fields.required('source_name', str)}.{name}",
            kind=NodeKind.SOURCE,
            yaml=node.path,
            editable=self._resources.is_own(fields),
            seeded=_table_of(fields) in seeds,
            clock=fields.optional("loaded_at_field", str),
            stale_after=error or warn,
        )

    def _model(self, node: DbtNode, fields: Fields) -> DbtNode:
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
            editable=self._resources.is_own(fields) and not version,
            contract=bool(contract.values) and contract.required("enforced", bool),
            hooks=bool(hooks or config.optional("sql_header", str)),
            exposed=node.id in self._exposed,
            inputs=tuple(self._dependencies(fields)),
            version=version,
            incremental=materialized == "incremental",
            jinja=self._calls.jinja(fields),
        )

    def _data_test(self, id: str, fields: Fields, nodes: Mapping[str, DbtNode]) -> DbtTest:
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
            self._resources.file(fields),
            tuple(dict.fromkeys((*self._parents(fields), *named))),
            _compiled(fields),
            fail_calc=config.optional("fail_calc", str) or "count(*)",
            error_if="" if severity == "warn" else config.optional("error_if", str) or "!= 0",
            warn_if=config.optional("warn_if", str) or "!= 0",
            limit=None if config.values.get("limit") is None else config.required("limit", int),
            column=fields.optional("column_name", str).strip('"'),
            generic=fields.section("test_metadata").optional("name", str),
            arguments=fields.section("test_metadata").optional("kwargs", dict),
            jinja=self._calls.jinja(fields),
        )

    def _unit_test(self, id: str, fields: Fields) -> Iterator[DbtTest]:
        """Nothing where its model is disabled."""
        file = self._run_file(fields)
        for model in self._dependencies(fields)[:1]:
            yield DbtTest(
                id,
                _unit_test_name(fields),
                self._resources.file(fields),
                (model,),
                read_text(file) if file else "",
                unit=True,
                definition=fields.values,
                fixtures=self._fixtures(fields),
                run_file=file,
            )

    def _run_file(self, fields: Fields) -> Path | None:
        """The newest file with a unit test's SQL. That is not in the manifest: `dbt build` leaves it in target/run."""
        package, file = fields.required("package_name", str), fields.required("original_file_path", str)
        folder = self._invocation.manifest_path.parent / "run" / package / file.replace("\\", "/")
        name = f"{_unit_test_name(fields)}.sql"
        files = [Path(at, name) for at, _, names in os.walk(folder) if name in names]
        return max(files, key=lambda each: each.stat().st_mtime, default=None)

    def _fixtures(self, fields: Fields) -> tuple[Path, ...]:
        """The files that a unit test names with `fixture`."""
        entries = [*fields.items("given", dict), fields.optional("expect", dict)]
        names = [entry.get("fixture") for entry in entries]
        return tuple(file for file in self._fixture_files if file.stem in names)

    @cached_property
    def _fixture_files(self) -> list[Path]:
        folders = self._settings.texts("test-paths") or ["tests"]
        return [file for folder in folders for file in sorted((self._folder / folder / "fixtures").rglob("*.*"))]


def _unit_test_name(fields: Fields) -> str:
    name, version = fields.required("name", str), _version(fields)
    return f"{name}_v{version}" if version else name


def _compiled(fields: Fields) -> str:
    """The SQL of a model or a data test. Empty where dbt's last command left it out."""
    return fields.optional("compiled_code", str).rstrip().removesuffix(";")


def _config(fields: Fields) -> Fields:
    """The settings of a model or a data test, once they are seen to hold those that the user wrote."""
    config, written = fields.section("config", required=True), fields.section("unrendered_config").values
    for key in _DECISIVE_SETTINGS:
        # What the user wrote in Jinja may well come out as nothing.
        is_set = written.get(key) and not (isinstance(written[key], str) and "{{" in written[key])
        if is_set and config.values.get(key) in (None, "", {}):
            raise config.damaged(key)
    return config


def _alias(fields: Fields) -> str:
    """The relation's name in the database."""
    return fields.optional("identifier", str) or fields.optional("alias", str) or fields.required("name", str)


def _table_of(fields: Fields) -> tuple[str, str]:
    return fields.required("schema", str).lower(), _alias(fields).lower()


def _version(fields: Fields) -> str:
    """Empty for a model without versions."""
    version = fields.values.get("version")
    if version is not None and type(version) not in (str, int, float):
        raise fields.damaged("version")
    return "" if version is None else str(version)
