"""How a dialect asks its engine what a table declares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from hypothesis_ddl.schema.model import Opaque, Schema, Table, View

Fact = tuple[tuple[str, ...], str, str]
"""The columns, indexes or triggers that it is about; the key of a `declared` rule; and the item under that key."""


class Catalogue(ABC):
    """The part of `Dialect` behind the `declared` rule."""

    @abstractmethod
    def facts(self, schema: Schema, subject: Table | View | Opaque) -> Iterable[Fact]:
        """Each fact about a table or view. It goes by meaning, so that it survives a dump, a rebuild and additions."""

    @abstractmethod
    def fact_queries(self, table: str, wanted: Sequence[str]) -> list[str]:
        """Queries for what the catalogue declares of a table, each with the columns (fact, kind).

        The kind is `column` for a column with its type, `implied` for a fact that follows from another, such as
        the narrower type that a wider one can stand in for, and `other`. What no wanted fact needs may be left out.
        """

    @abstractmethod
    def definitions(self, table: str) -> str:
        """A query for the DDL of a table or view, and of its indexes and triggers, as the column `ddl`."""
