"""What `--since` compares: the files that differ from their merge base with a git revision."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Change:
    ref: str
    files: frozenset[Path]
    """Each file that was added, edited or removed, committed or not. The paths are absolute, with links resolved."""
    before: Callable[[Path], str] = field(compare=False)
    """A file's text at the merge base. Empty where it did not exist."""
    after: Callable[[Path], str] = field(compare=False)
    """Its text now. Empty where it is gone."""

    def touches(self, path: Path) -> bool:
        """Whether that file, or any in that folder, has changed."""
        return bool(self.below(path))

    def below(self, path: Path) -> list[Path]:
        real = path.resolve()
        return sorted(file for file in self.files if file.is_relative_to(real))


@dataclass(frozen=True)
class Since:
    """What a run with `--since` was narrowed to."""

    ref: str
    changed: tuple[str, ...] = ()
    """Each check, model or migration that was tried, and each check that is gone, as in `check orders`."""
    uncovered: tuple[str, ...] = ()
    """Each new dbt model and column that no test covers, as in `column orders.discount`."""
