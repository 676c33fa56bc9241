"""The locks that a migration was seen to take."""

from __future__ import annotations

from dataclasses import dataclass

from gameable._model.errors import Location

_BLOCKS = {
    "ACCESS EXCLUSIVE": "reads and writes",
    "EXCLUSIVE": "writes",
    "SHARE ROW EXCLUSIVE": "writes",
    "SHARE": "writes",
}


@dataclass(frozen=True)
class Lock:
    """The strongest lock on one table while one statement ran."""

    table: str
    mode: str
    statement: str
    location: Location | None = None
    rewrites: bool = False
    """The statement wrote the whole table anew."""
    scans: bool = False
    """The statement read the whole table."""
    seconds: float = 0
    """How long the statement took, scaled to the real table's rows where the copy is a slice."""
    rows: int | None = None
    """How many rows the real table has. None where the baseline is no copy of a real database."""

    @property
    def blocks(self) -> str:
        """What other sessions cannot do to the table meanwhile. Empty for a lock that lets them read and write."""
        return _BLOCKS.get(self.mode, "")
