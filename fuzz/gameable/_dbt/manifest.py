"""Reads target/manifest.json into a pipeline, and refuses one that is missing, partial or outdated."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NoReturn

from gameable._dbt.pipeline import DbtNode, NodeKind, Pipeline, Test
from gameable._dbt.profile import DbtSettings
from gameable._files.config import DBT_PROJECT
from gameable._files.text import read_text
from gameable._model.errors import CouldNotVerify, InputError, Location

Fields = Mapping[str, Any]

REBUILD = "Run `dbt build`, then `dbt compile --full-refresh`."
_KINDS = {
    "table": NodeKind.TABLE,
    "incremental": NodeKind.TABLE,
    "view": NodeKind.VIEW,
    "ephemeral": NodeKind.EPHEMERAL,
}
_PERIODS = {"minute": 60, "hour": 3600, "day": 86_400}
_FOLDERS = {"model-paths": "models", "test-paths": "tests", "macro-paths": "macros", "snapshot-paths": "snapshots"}


def read_pipeline(folder: Path, dialect: str) -> Pipeline:
    settings = DbtSettings(folder / DBT_PROJECT)
    target = folder / (os.environ.get("DBT_TARGET_PATH") or settings.text("target-path") or "target")
    path = target / "manifest.json"
    if not path.is_file():
        _refuse(path, "is missing")
    try:
        manifest = json.loads(read_text(path))
        reader = _ManifestReader(
            manifest, path, folder / (settings.text("packages-install-path") or "dbt_packages"), folder
        )
        pipeline = reader.pipeline(dialect)
        reader.require_current(settings)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, CycleError, InputError):
        _refuse(path, "is damaged, or was written by a version of dbt that gameable cannot read")
    return pipeline


def _refuse(path: Path, reason: str) -> NoReturn:
    raise CouldNotVerify(f"{Location(path)} {reason}. {REBUILD}") from None


class _ManifestReader:
    def __init__(self, manifest: Fields, path: Path, packages: Path, folder: Path) -> None:
        self._manifest, self._path, self._packages, self._folder = manifest, path, packages, folder
        self._project = manifest["metadata"].get("project_name") or DbtSettings(folder / DBT_PROJECT).text("name")
        self._all: dict[str, Fields] = {
            id: each
            for section in ("sources", "nodes", "unit_tests")
            for id, each in (manifest.get(section) or {}).items()
            if each.get("config", {}).get("enabled", True)
        }
        self._inlined = {
            cte["id"]: cte["sql"].partition("(\n")[2].removesuffix("\n)")
            for each in self._all.values()
            for cte in each.get("extra_ctes") or ()
            if cte.get("sql")
        }
        exposures = (manifest.get("exposures") or {}).values()
        self._exposed = {id for each in exposures for id in each["depends_on"]["nodes"]}

    def pipeline(self, dialect: str) -> Pipeline:
        seeds = {self._home(each) for each in self._of("seed")}
        nodes = {each["unique_id"]: self._node(each, seeds) for each in self._of("source", "seed", "model", "snapshot")}
        order = TopologicalSorter({id: nodes[id].parents for id in sorted(nodes)}).static_order()
        tests = [*(self._test(each, nodes) for each in self._of("test")), *map(self._unit_test, self._of("unit_test"))]
        tests += [test for each in self._of("source") for test in self._freshness(each)]
        macros = (each for each in self._manifest.get("macros", {}).values() if self._is_own(each))
        return Pipeline(
            self._folder,
            dialect,
            {id: nodes[id] for id in order},
            sorted(tests, key=lambda test: test.id),
            tuple(map(int, re.findall(r"\d+", self._manifest["metadata"]["dbt_version"])[:3])),
            {
                each["name"].removeprefix("test_"): self._file(each)
                for each in macros
                if each["name"].startswith("test_")
            },
        )

    def require_current(self, settings: DbtSettings) -> None:
        """A model's text is in the manifest. Of any other file, only its time can tell."""
        compared = set()
        for each in self._of("model", "test"):
            path = self._file(each)
            if self._is_own(each) and not path.exists():
                _refuse(self._path, f"is outdated: {Location(path)} is gone")
            if self._is_own(each) and path.suffix == ".sql":
                compared.add(path)
                if read_text(path).split() != each["raw_code"].lstrip("\ufeff").split():
                    _refuse(self._path, f"is outdated: {Location(path)} has changed")
        written = self._path.stat().st_mtime
        folders = [self._folder / name for key, usual in _FOLDERS.items() for name in settings.texts(key) or [usual]]
        for path in (settings.path, *(path for folder in folders for path in sorted(folder.rglob("[!.]*")))):
            is_read = path.suffix in (".sql", ".yml", ".yaml") and path not in compared and path.is_file()
            if is_read and path.stat().st_mtime > written:
                _refuse(self._path, f"is outdated: {Location(path)} is newer")

    def _of(self, *types: str) -> list[Fields]:
        return [each for each in self._all.values() if each["resource_type"] in types]

    def _is_own(self, fields: Fields) -> bool:
        return bool(fields["package_name"] == self._project)

    def _file(self, fields: Fields) -> Path:
        home = self._folder if self._is_own(fields) else self._packages / fields["package_name"]
        return Path(home, fields["original_file_path"].replace("\\", "/"))

    def _home(self, fields: Fields) -> tuple[str, str]:
        return fields["schema"].lower(), (fields.get("identifier") or fields.get("alias") or fields["name"]).lower()

    def _parents(self, fields: Fields) -> tuple[str, ...]:
        direct = [id for id in fields.get("depends_on", {}).get("nodes", ()) if id in self._all]
        through = (far for id in direct if id in self._inlined for far in self._parents(self._all[id]))
        return tuple(dict.fromkeys((*direct, *through)))

    def _compiled(self, fields: Fields) -> str:
        sql = fields.get("compiled_code")
        if not isinstance(sql, str):
            _refuse(self._path, f"is partial: it has no SQL for {fields['name']}")
        return sql.rstrip().removesuffix(";")

    def _node(self, fields: Fields, seeds: set[tuple[str, str]]) -> DbtNode:
        id, config, relation = fields["unique_id"], fields.get("config", {}), fields.get("relation_name") or ""
        alias = fields.get("identifier") or fields.get("alias") or fields["name"]
        node = DbtNode(id, fields["name"], NodeKind.SEED, self._file(fields), fields["schema"], alias, relation)
        if fields["resource_type"] == "source":
            limits = fields.get("freshness") or {}
            return replace(
                node,
                name=f"{fields['source_name']}.{node.name}",
                kind=NodeKind.SOURCE,
                seeded=self._home(fields) in seeds,
                clock=fields.get("loaded_at_field") or "",
                stale_after=_seconds(limits.get("error_after")) or _seconds(limits.get("warn_after")),
            )
        if fields["resource_type"] == "seed":
            return node
        kind = (
            _KINDS.get(config["materialized"], NodeKind.OPAQUE)
            if fields.get("language", "sql") == "sql"
            else NodeKind.OPAQUE
        )
        sql = (
            ""
            if kind is NodeKind.OPAQUE
            else self._inlined.get(id, "")
            if kind is NodeKind.EPHEMERAL
            else self._compiled(fields)
        )
        if config["materialized"] == "incremental" and relation in sql:
            _refuse(self._path, f"was compiled without --full-refresh, so {node.name} reads itself")
        patch = (fields.get("patch_path") or "").partition("://")[2].replace("\\", "/")
        return replace(
            node,
            name=f"{node.name}.v{fields['version']}" if fields.get("version") else node.name,
            kind=kind,
            sql=sql,
            parents=self._parents(fields),
            written=fields.get("raw_code") or "",
            yaml=self._folder / patch if patch else None,
            editable=self._is_own(fields) and not fields.get("version"),
            contract=bool((config.get("contract") or {}).get("enforced")),
            hooks=bool(config.get("pre-hook") or config.get("post-hook") or config.get("sql_header")),
            exposed=id in self._exposed,
        )

    def _test(self, fields: Fields, nodes: Mapping[str, DbtNode]) -> Test:
        config, sql = fields["config"], self._compiled(fields)
        # A singular test may name a table without `ref`.
        words = set() if fields.get("test_metadata") else set(re.findall(r"\w+", fields["raw_code"].lower()))
        named = (node.id for node in nodes.values() if node.alias.lower() in words)
        return Test(
            fields["unique_id"],
            fields["name"],
            self._file(fields),
            tuple(dict.fromkeys((*self._parents(fields), *named))),
            sql,
            fail_calc=config.get("fail_calc") or "count(*)",
            error_if="" if str(config.get("severity")).lower() == "warn" else config.get("error_if") or "!= 0",
            warn_if=config.get("warn_if") or "!= 0",
            limit=None if config.get("limit") is None else int(config["limit"]),
            column=(fields.get("column_name") or "").strip('"'),
        )

    def _unit_test(self, fields: Fields) -> Test:
        """Only `dbt build` and `dbt test` leave its SQL."""
        folder = self._path.parent / "run" / fields["package_name"] / fields["original_file_path"]
        name = fields["name"] + (f"_v{fields['version']}" if fields.get("version") else "")
        path = next((each for each in sorted(folder.rglob("*.sql")) if each.stem == name), None)
        sql = read_text(path) if path else ""
        model = tuple(fields["depends_on"]["nodes"][:1])
        return Test(fields["unique_id"], name, self._file(fields), model, sql, unit=True)

    def _freshness(self, fields: Fields) -> Iterator[Test]:
        limits = fields.get("freshness") or {}
        error, warn = _seconds(limits.get("error_after")), _seconds(limits.get("warn_after"))
        field, query = fields.get("loaded_at_field"), fields.get("loaded_at_query")
        if (error or warn) and (field or query):
            where = f" WHERE {limits['filter']}" if limits.get("filter") else ""
            newest = re.sub(r"{{\s*this\s*}}", lambda _: fields["relation_name"], query or "")
            newest = newest or f"SELECT max({field}) FROM {fields['relation_name']}{where}"
            age = f"extract(epoch FROM now()) - extract(epoch FROM ({newest}\n))"
            yield Test(
                f"freshness.{fields['unique_id']}",
                f"freshness of {fields['source_name']}.{fields['name']}",
                self._file(fields),
                (fields["unique_id"],),
                f"SELECT coalesce({age}, 1e12) AS age",
                freshness=True,
                fail_calc="max(age)",
                error_if=f"> {error}" if error else "",
                warn_if=f"> {warn or error}",
            )


def _seconds(limit: Fields | None) -> int:
    return (
        int(limit["count"] * _PERIODS[limit["period"]]) if limit and limit.get("count") and limit.get("period") else 0
    )
