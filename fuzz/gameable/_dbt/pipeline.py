"""A dbt project as gameable sees it: relations in the order of their build, and the tests on them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

INLINED = "__dbt__cte__"
"""dbt puts this before the name of an ephemeral model, or a unit test's fixture, when it makes that a CTE."""
_NAME = r'(?:"(?:[^"]|"")+"|\w+)'
_RELATION = re.compile(rf"(?:({_NAME})\.)?({_NAME})\.{_NAME}")


class NodeKind(StrEnum):
    SOURCE = "source"
    SEED = "seed"
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized view"
    EPHEMERAL = "ephemeral"
    OPAQUE = "opaque"
    """A snapshot, a Python model, a custom materialization or `full_refresh: false`: only dbt can build it."""


@dataclass(frozen=True)
class DbtNode:
    id: str
    name: str
    """As the user names it. For a source, that is `source.table`."""
    kind: NodeKind
    path: Path
    schema: str = ""
    alias: str = ""
    relation: str = ""
    """As dbt writes it, with the database's name."""
    sql: str = ""
    parents: tuple[str, ...] = ()
    """The ids of the nodes that it reads, and of those that its ephemeral parents read."""
    written: str = ""
    """The text of a model's file."""
    yaml: Path | None = None
    """The file that describes it."""
    editable: bool = False
    """It belongs to the project and not to a package, so tests can be added to it."""
    contract: bool = False
    hooks: bool = False
    exposed: bool = False
    seeded: bool = False
    """A source that a seed loads, so that `dbt build` undoes any harm to it."""
    clock: str = ""
    """A source's `loaded_at_field`."""
    stale_after: int = 0
    """The seconds after which a source's freshness fails, or else warns."""
    inputs: tuple[str, ...] = ()
    """The ids of the nodes that its own text names with `ref` or `source`."""
    package: str = ""
    version: str = ""
    incremental: bool = False
    jinja: Mapping[str, str] = field(default_factory=dict)
    """Its own text under the empty key, and by their ids that of all the macros that it calls, however deep."""
    definition: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The entries of the manifest that selectors and incremental runs are read from, unchecked."""

    @property
    def is_model(self) -> bool:
        return self.is_view or self.kind in (NodeKind.TABLE, NodeKind.EPHEMERAL)

    @property
    def resource_type(self) -> str:
        """As dbt has it: `model`, `source`, `seed` or `snapshot`."""
        return self.id.partition(".")[0]

    @property
    def is_view(self) -> bool:
        return self.kind in (NodeKind.VIEW, NodeKind.MATERIALIZED_VIEW)

    @property
    def reference(self) -> str:
        """How a test's argument names it."""
        names = self.name.split(".", 1) if self.kind is NodeKind.SOURCE else [self.name]
        return f"{'source' if self.kind is NodeKind.SOURCE else 'ref'}({', '.join(map(repr, names))})"


@dataclass(frozen=True)
class Overrides:
    """What a unit test sets while dbt compiles its model, each by its name."""

    macros: Mapping[str, Any] = field(default_factory=dict)
    vars: Mapping[str, Any] = field(default_factory=dict)
    env_vars: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_incremental(self) -> bool:
        """Whether they ask for the SQL of an incremental run."""
        return bool(self.macros.get("is_incremental"))

    def __bool__(self) -> bool:
        return bool(self.macros or self.vars or self.env_vars)


@dataclass(frozen=True)
class DbtTest:
    """A data test, a unit test, the freshness of a source, or a constraint of a model."""

    id: str
    name: str
    path: Path
    parents: tuple[str, ...]
    sql: str
    """The rows that a data test finds. For a unit test, the actual and the expected rows."""
    unit: bool = False
    freshness: bool = False
    constraint: bool = False
    fail_calc: str = "count(*)"
    error_if: str = "!= 0"
    """Empty where it can only warn."""
    warn_if: str = "!= 0"
    limit: int | None = None
    column: str = ""
    generic: str = ""
    """The name of the generic test that it is an instance of, such as `unique`."""
    arguments: Mapping[str, Any] = field(default_factory=dict, compare=False)
    definition: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """A unit test's entry in the manifest, with `given`, `expect` and `overrides`, unchecked."""
    jinja: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """A data test's own text and that of its macros, as for a model. A generic test is one of those macros."""
    fixtures: tuple[Path, ...] = ()
    """The files that hold rows of a unit test."""
    run_file: Path | None = field(default=None, compare=False)
    """The file in which dbt has left a unit test's SQL."""

    @property
    def overrides(self) -> Overrides:
        written = self.definition.get("overrides")

        def section(key: str) -> Mapping[str, Any]:
            values = written.get(key) if isinstance(written, dict) else None
            return values if isinstance(values, dict) else {}

        return Overrides(section("macros"), section("vars"), section("env_vars"))

    @property
    def counts_rows(self) -> bool:
        """Whether its failures are dbt's usual count. Another `fail_calc` may give a value of any type."""
        return self.fail_calc == "count(*)"

    @property
    def query(self) -> str:
        """The SQL to run. For a data test it gives one row: whether it fails, whether it warns, and the failures."""
        if self.unit:
            return self.sql
        fails = f"{self.fail_calc} {self.error_if}" if self.error_if else "false"
        limit = "" if self.limit is None else f"\nLIMIT {self.limit}"
        rows = f"(\n{self.sql}{limit}\n) dbt_internal_test"
        return f"SELECT {fails}, {self.fail_calc} {self.warn_if}, {self.fail_calc} FROM {rows}"


@dataclass(frozen=True)
class Pipeline:
    folder: Path
    dialect: str
    nodes: Mapping[str, DbtNode]
    """By id, each after its parents."""
    tests: Sequence[DbtTest]
    version: tuple[int, ...] = ()
    macros: Mapping[str, Path] = field(default_factory=dict)
    """The generic tests of the project itself, by name."""
    shared_macros: frozenset[str] = frozenset()
    """The names of the macros that dbt calls by itself, or for the project's hooks. They may change any model."""
    adapter: str = ""
    compiled_at: str = ""
    """When dbt wrote the manifest, in ISO 8601."""
    database: str = ""
    """The name of the database that the profile opens."""
    warnings_fail: bool = False
    """A data test that warns fails `dbt build`."""
    sets_threshold: bool = False
    """dbt_project.yml has an `error_if` for tests, which a new test must not inherit."""
    test_folder: str = "tests"
    nests_arguments: bool = True
    """A generic test's arguments stand under `arguments:`, which older versions of dbt refuse."""
    variables: Mapping[str, object] = field(default_factory=dict, compare=False)
    """dbt's `vars`."""
    exposures: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of the nodes that each exposure reads, by its name."""
    state: Path | None = field(default=None, compare=False)
    """The folder of the earlier manifest that `state:` selectors compare with."""
    catalogue: Mapping[str, Sequence[tuple[str, str]]] | None = field(default=None, compare=False)
    """Where there is no database to ask: the name and the type of each column, by the id of its node."""
    foreign_dialect: str = ""
    """With a catalogue: what sqlglot calls the dialect of the SQL, which is translated for DuckDB."""

    @cached_property
    def children(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {id: [] for id in self.nodes}
        for node in self.nodes.values():
            for parent in node.parents:
                found[parent].append(node.id)
        return found

    def downstream(self, ids: Collection[str]) -> set[str]:
        """These nodes, and all that are built from them."""
        found = set(ids)
        for node in self.nodes.values():
            if not found.isdisjoint(node.parents):
                found.add(node.id)
        return found

    def upstream(self, ids: Collection[str]) -> set[str]:
        """These nodes, and all that they are built from."""
        found = set(ids)
        for node in reversed(list(self.nodes.values())):
            if node.id in found:
                found.update(node.parents)
        return found

    def named(self, name: str) -> DbtNode | None:
        return next((node for node in self.nodes.values() if node.name.lower() == name.lower()), None)

    @cached_property
    def outside(self) -> frozenset[str]:
        """The ids of the relations that lie in an attached database, or in a file of their own."""
        found = set()
        for node in self.nodes.values():
            parts = _RELATION.fullmatch(node.relation)
            if node.relation and not (parts and self._is_home(parts[1])):
                found.add(node.id)
        return frozenset(found)

    def schema_of(self, node: DbtNode) -> str:
        """The schema in which the copy holds the relation. What lies outside must not take a model's name there."""
        if node.id not in self.outside:
            return node.schema
        parts = _RELATION.fullmatch(node.relation)
        return re.sub(r"\W+", "_", f"{_unquoted(parts[1]) if parts else 'files'}__{node.schema}")

    def local(self, sql: str) -> str:
        """The SQL for the copy, which has another name than the database, and holds the `outside` relations too."""
        return self._foreign_names.sub(lambda found: self._local_names[found[0]], sql)

    def _is_home(self, database: str | None) -> bool:
        return not (database and self.database) or _unquoted(database).lower() == self.database.lower()

    @cached_property
    def _local_names(self) -> dict[str, str]:
        """The texts that `local` replaces, and their replacements."""
        names = {}
        for node in self.nodes.values():
            parts = _RELATION.fullmatch(node.relation)
            if node.id in self.outside:
                names[node.relation] = f'"{self.schema_of(node)}"."{node.alias.replace(chr(34), "")}"'
            elif parts and parts[1]:
                names[f"{parts[1]}.{parts[2]}."] = f"{parts[2]}."
        return names

    @cached_property
    def _foreign_names(self) -> re.Pattern[str]:
        longest_first = sorted(self._local_names, key=len, reverse=True)
        return re.compile(rf"(?<![\w.'])(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})")


def _unquoted(name: str) -> str:
    return name.strip('"').replace('""', '"')
