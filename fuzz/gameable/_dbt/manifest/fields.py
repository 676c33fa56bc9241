"""The manifest's JSON, each part of which is checked as it is read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gameable._model.errors import shown

T = TypeVar("T")

DAMAGED = "is damaged, or was written by a version of dbt that gameable cannot read"


class Untrusted(Exception):
    """The manifest cannot be used. The text says why, and follows the file's name in a sentence."""


@dataclass(frozen=True)
class Fields:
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

    def section(self, key: str, *, required: bool = False) -> Fields:
        return Fields(self.required(key, dict) if required else self.optional(key, dict), f"{self.place}/{key}")

    def sections(self, key: str) -> dict[str, Fields]:
        """The objects in the object under `key`, by their ids."""
        outer = self.section(key)
        return {id: outer.section(id, required=True) for id in outer.values}

    def items(self, key: str, kind: type[T], *, required: bool = False) -> list[T]:
        items = self.required(key, list) if required else self.optional(key, list)
        if not all(isinstance(item, kind) for item in items):
            raise self.damaged(key)
        return items

    def damaged(self, key: str) -> Untrusted:
        return Untrusted(f"{DAMAGED} (see {shown(key)} in {shown(self.place or '/')})")
