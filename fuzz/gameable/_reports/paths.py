"""Files as a report names them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from gameable._model.errors import Location
from gameable._model.secrets import redact

_SCHEME = re.compile(r"^[a-z][\w+]+:/")


def relative(path: Path, base: Path | None = None) -> str:
    """The way to `path` from `base` or the working directory; absolute only if the two share no folder."""
    base = base or Path.cwd()
    if path.is_absolute() and path.parts[:2] != base.parts[:2] and not path.is_relative_to(base):
        return path.as_posix()
    name = Path(os.path.relpath(path, base)).as_posix()
    # A URL that was given for a file has lost a slash on its way here, and may hold a password.
    return redact(_SCHEME.sub(r"\g<0>/", name)) if _SCHEME.match(name) else name


def place(location: Location | None) -> str:
    if location is None:
        return ""
    return relative(location.path) + ("" if location.line is None else f":{location.line}")
