"""Files as a report names them."""

from __future__ import annotations

import os
from pathlib import Path

from gameable._model.errors import Location


def relative(path: Path, base: Path | None = None) -> str:
    """The way to `path` from `base` or the working directory; absolute only if the two share no folder."""
    base = base or Path.cwd()
    if path.is_absolute() and path.parts[:2] != base.parts[:2] and not path.is_relative_to(base):
        return path.as_posix()
    return Path(os.path.relpath(path, base)).as_posix()


def place(location: Location | None) -> str:
    if location is None:
        return ""
    return relative(location.path) + ("" if location.line is None else f":{location.line}")
