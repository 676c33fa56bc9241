"""A dbt project as gameable sees it: relations in the order of their build, and the tests on them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from gameable._model.errors import InputError, Problem, nearest, shown

INLINED = "__dbt__cte__"
"""dbt puts this before the name of an ephemeral model, or a unit test's fixture, when it makes that a CTE."""


class NodeKind(StrEnum):
    SOURCE = "source"
    SEED = "seed"
    TABLE = "table"
    VIEW = "view"
    EPHEMERAL = "ephemeral"
    OPAQUE = "opaque"
    """A snapshot, a Python model or a custom materialization: only dbt can build it."""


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

    @property
    def is_model(self) -> bool:
        return self.kind in (NodeKind.TABLE, NodeKind.VIEW, NodeKind.EPHEMERAL)

    @property
    def reference(self) -> str:
        """How a test's argument names it."""
        names = self.name.split(".", 1) if self.kind is NodeKind.SOURCE else [self.name]
        return f"{'source' if self.kind is NodeKind.SOURCE else 'ref'}({', '.join(map(repr, names))})"


@dataclass(frozen=True)
class DbtTest:
    """A data test, a unit test, or the freshness of a source."""

    id: str
    name: str
    path: Path
    parents: tuple[str, ...]
    sql: str
    """The rows that a data test finds. For a unit test, the actual and the expected rows."""
    unit: bool = False
    freshness: bool = False
    fail_calc: str = "count(*)"
    error_if: str = "!= 0"
    """Empty where it can only warn."""
    warn_if: str = "!= 0"
    limit: int | None = None
    column: str = ""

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

    @cached_property
    def children(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {id: [] for id in self.nodes}
        for node in self.nodes.values():
            for parent in node.parents:
                found[parent].append(node.id)
        return found

    @cached_property
    def finals(self) -> list[str]:
        """The models that people read: first those behind an exposure, then those that no model is built from."""
        built = [node for node in self.nodes.values() if node.kind in (NodeKind.TABLE, NodeKind.VIEW)]
        last = [n for n in built if n.exposed or not any(self.nodes[id].is_model for id in self.children[n.id])]
        return [node.id for node in sorted(last, key=lambda node: (not node.exposed, node.name))]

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

    def select(self, selectors: Sequence[str]) -> set[str]:
        """The nodes that `orders`, `orders+` or `+orders` name; with no selector, all."""
        chosen = set() if selectors else set(self.nodes)
        for selector in selectors:
            if (node := self.named(selector.strip("+"))) is None:
                near = nearest(selector.strip("+"), (each.name for each in self.nodes.values()))
                cure = f"Did you mean `{near}`?" if near else "`dbt ls` lists them."
                raise InputError(Problem(f"There is no model {shown(selector)}.", cure))
            chosen |= self.downstream([node.id]) if selector.endswith("+") else {node.id}
            chosen |= self.upstream([node.id]) if selector.startswith("+") else set()
        return chosen

    def local(self, sql: str) -> str:
        """The SQL without the database's name, because a copy has another."""
        return self._database.sub("", sql)

    @cached_property
    def _database(self) -> re.Pattern[str]:
        part = r'(?:"(?:[^"]|"")+"|\w+)'
        found = (re.fullmatch(rf"({part}\.)({part}\.){part}", node.relation) for node in self.nodes.values())
        homes = sorted({f"{re.escape(each[1])}(?={re.escape(each[2])})" for each in found if each})
        return re.compile(rf"(?<![\w.'])(?:{'|'.join(homes) or '(?!)'})")
