"""The copy on which mutants are made and rolled back, kept as quick as it was at first."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import psycopg

from gameable._engines.postgres import state
from gameable._engines.postgres.address import Connection

_MUTANTS_PER_VACUUM = 20
_ROWS_PER_VACUUM = 20_000
_MUTANTS_PER_COPY = 1_000
"""VACUUM does not shrink an index."""


class WorkingCopy:
    def __init__(self, name: str, connection: Connection) -> None:
        self.name = name
        self.connection = connection
        self.sequences = state.Sequences.read(connection)
        self._sizes = state.sizes(connection)
        self._digests: dict[str, object] = {}
        self._mutants = self._dead_rows = 0
        self._restored = True

    @property
    def worn(self) -> bool:
        """It must give way to a new copy."""
        return not self._restored or self._mutants >= _MUTANTS_PER_COPY

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Rolled back however the block ends. Where even that fails, the copy is worn."""
        self._restored = False
        self.connection.execute("BEGIN")
        try:
            yield self.connection
        finally:
            with suppress(psycopg.Error):
                self.connection.execute("ROLLBACK")
                self.sequences.restore(self.connection)
                self._restored = True

    def tidy(self, dead_rows: int) -> None:
        """After each mutant. Rows that were rolled back stay in their table, and every scan wades through them."""
        self._mutants += 1
        self._dead_rows += dead_rows
        if not self.worn and (self._mutants % _MUTANTS_PER_VACUUM == 0 or self._dead_rows >= _ROWS_PER_VACUUM):
            self._dead_rows = 0
            grown = [str(ref) for ref, size in state.sizes(self.connection).items() if size != self._sizes.get(ref)]
            if grown:
                self.connection.execute(f"VACUUM {', '.join(grown)}".encode())

    @cached_property
    def structure(self) -> list[str]:
        return state.structure(self.connection)

    def digests(self, refs: Collection[str]) -> dict[str, object]:
        self._digests |= state.digests(self.connection, set(refs).difference(self._digests))
        return {ref: self._digests[ref] for ref in refs}
