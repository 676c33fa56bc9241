"""What only a dialect can learn. Each has a module `rules` with a subclass of EngineRules as `RULES`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from importlib import import_module

from hypothesis_ddl.dialects import DIALECTS
from hypothesis_ddl.faults.sites import Site
from hypothesis_ddl.learning.data import Data, Learned
from hypothesis_ddl.schema.model import Column, Table, Vector

Fact = tuple[tuple[str, ...], str, str]
"""The columns, indexes or triggers that it is about; the key of a `declared` rule; and the item under that key."""


class EngineRules(ABC):
    @abstractmethod
    def facts(self, site: Site) -> Iterable[Fact]:
        """Each fact about a table or view. It goes by meaning, so that it survives a dump, a rebuild and additions."""

    def own_rules(self, data: Data, site: Site) -> Iterable[Learned]:
        """Rules about things that other engines do not have."""
        return ()

    def live_vector(self, column: Column, vector: Vector) -> str | None:
        """A condition: the vector has its width, and is neither all zeros nor NaN."""
        return None

    def has_key(self, column: Column, key: str) -> str | None:
        """A condition: the JSON object has this key."""
        return None

    def entries(self, table: Table, key: str) -> tuple[str, str]:
        """The table and the column that hold the keys which a search index or a vector table really has."""
        return table.name, key

    def has_words(self, index: Table, key: str, source: Table, source_key: str, column: Column) -> str | None:
        """A condition on the whole source: the search index has the text that this column has now."""
        return None


@cache
def engine_rules(dialect: str) -> EngineRules:
    rules: EngineRules = import_module(f"{DIALECTS[dialect]}.rules").RULES
    return rules
