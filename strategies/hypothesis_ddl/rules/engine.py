"""The parts of cures that only an engine can write. Where it gives nothing, that cure is not offered."""

from __future__ import annotations

from collections.abc import Iterable

from hypothesis_ddl.profile.facts import Stamp, Unit
from hypothesis_ddl.rules.remedy import Remedy
from hypothesis_ddl.schema.model import Column, Constraint, Index, Option, Schema, SchemaObject, Table, Trigger, Vector

Flaw = tuple[str, str]
"""A condition that holds for a bad value, and what it says of the column: `is not a number`."""


class EngineCures:
    """Catalogue rules go by meaning, and stay green when a column, an index or a table is added."""

    exactly = ""
    """What follows a comparison of texts so that it heeds case, whatever the column's collation."""

    def exists(self, schema: Schema, subject: SchemaObject) -> Iterable[Remedy]:
        """A table or view is there, and is no stub."""
        return ()

    def column(self, table: Table, column: Column) -> Iterable[Remedy]:
        """It is there, and stores the same kind of value."""
        return ()

    def default(self, table: Table, column: Column) -> Iterable[Remedy]:
        return ()

    def collation(self, table: Table, column: Column) -> Iterable[Remedy]:
        return ()

    def autoincrement(self, table: Table, column: Column) -> Iterable[Remedy]:
        return ()

    def strict(self, table: Table) -> Iterable[Remedy]:
        return ()

    def option(self, table: Table, option: Option) -> Iterable[Remedy]:
        return ()

    def constraint(self, table: Table, constraint: Constraint) -> Iterable[Remedy]:
        return ()

    def key_actions(self, table: Table, key: Constraint) -> Iterable[Remedy]:
        return ()

    def index(self, index: Index) -> Iterable[Remedy]:
        return ()

    def trigger(self, trigger: Trigger) -> Iterable[Remedy]:
        """It fires on the same event, and still writes or refuses."""
        return ()

    def trimmed(self, text: str) -> str:
        """Without white space at either end."""
        return f"trim({text})"

    def no_number(self, column: Column) -> Iterable[Flaw]:
        return ()

    def no_time(self, column: Column, stamp: Stamp) -> Iterable[Flaw]:
        """It does not parse, or has another format or unit. Zero and below may stand for "never"."""
        ref = column.ref
        wrong = {Unit.SECONDS: f"{ref} > 1e11", Unit.MILLIS: f"{ref} BETWEEN 1e8 AND 1e10 OR {ref} > 1e14"}
        return [(wrong.get(stamp.unit, f"{ref} > 1e7"), f"is not in {stamp.unit}")]

    def garbled(self, text: str) -> Iterable[Flaw]:
        return ()

    def wrong_json(self, column: Column, kind: str) -> Iterable[Flaw]:
        """It is no JSON, or not of this kind: `object`, `array`, or empty for any."""
        return ()

    def lacks_key(self, column: Column, key: str) -> str | None:
        """A condition: the JSON document has no such key."""
        return None

    def dead_vector(self, column: Column, vector: Vector) -> Iterable[Flaw]:
        """It is all zeros, holds NaN, or has another width."""
        return ()

    def entries(self, table: Table, key: str) -> str:
        """A query for the keys that a derived table really holds."""
        return f"SELECT {key} FROM {table.ref}"

    def stale_words(self, index: Table, key: str, source: Table, source_key: str, column: Column) -> str | None:
        """A query for rows of the source whose text the search index does not have."""
        return None
