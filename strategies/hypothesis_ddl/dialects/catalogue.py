"""How a dialect asks its engine what a table declares."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from hypothesis_ddl.schema.model import Opaque, Schema, Table, View

Fact = tuple[tuple[str, ...], str, str]
"""The columns, indexes or triggers that it is about; the key of a `declared` rule; and the item under that key."""

OR_WIDER = " or wider"
"""After a column's type, it makes the length or precision a floor. A type without one may then not gain one."""
_SIZE = re.compile(r"[(]([0-9]+)(?:,(-?[0-9]+))?[)](?=(?: with(?:out)? time zone)?(?:\[])*$)")
"""It is tied to the end of a fact, because a column's name may have parentheses too."""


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


def floors_met(wanted: Sequence[str], sizes: str, literal: Callable[[str], str]) -> list[str]:
    """A query for the wanted facts that end in `or wider` and hold, unless none ends so.

    `sizes` is a query for each column's name and type without the size, its length or precision, and its scale.
    The length or precision is NULL where there is no limit.
    """
    floors = []
    for fact in wanted:
        if fact.endswith(OR_WIDER):
            column = fact.removesuffix(OR_WIDER)
            size = _SIZE.search(column)
            digits, scale = size.groups("0") if size else ("CAST(NULL AS integer)", "0")
            floors.append(f"({literal(fact)}, {literal(_SIZE.sub('', column))}, {digits}, {scale})")
    if not floors:
        return []
    # A number must lose no digit on either side of its point.
    holds_as_much = "_own.scale >= _floor.scale AND _own.digits - _own.scale >= _floor.digits - _floor.scale"
    return [
        f"SELECT fact, 'implied' FROM (VALUES {', '.join(floors)}) AS _floor(fact, unsized, digits, scale)"
        f" JOIN ({sizes}) AS _own(unsized, digits, scale) USING (unsized)"
        f" WHERE _own.digits IS NULL OR ({holds_as_much})"
    ]
