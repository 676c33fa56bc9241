"""A large value that many jobs need, and that each worker unpacks only once."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gameable._runner import OpenBaseline

T = TypeVar("T")


@dataclass(frozen=True)
class Shared(Generic[T]):
    packed: bytes = field(repr=False)

    @staticmethod
    def of(value: T) -> Shared[T]:
        return Shared(pickle.dumps(value))

    def open(self, opened: OpenBaseline) -> T:
        if self not in opened.kept:
            opened.kept[self] = pickle.loads(self.packed)
        value: T = opened.kept[self]
        return value
