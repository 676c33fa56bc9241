"""`${VAR}` in paths and URLs. An unset one stays in the value, and stops only the command that uses it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gameable._model.errors import CouldNotVerify

IN_PACKAGE = re.compile(r"[A-Za-z_][\w.]+:(?!//)")
"""How a path inside an installed package starts, as in `app:alembic.ini`."""
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def expand(value: str, environ: Mapping[str, str]) -> str:
    """An empty variable may be a part, such as a password, but never the whole path or URL."""
    return _VARIABLE.sub(lambda match: environ.get(match[1], match[0]), value) or value


def is_expanded(value: str) -> bool:
    return _VARIABLE.search(value) is None


def require_expanded(value: str, what: str) -> str:
    """`what` names the setting. The value may hold a password, so the error never shows it."""
    if names := list(dict.fromkeys(_VARIABLE.findall(value))):
        raise CouldNotVerify(f"{what} needs {' and '.join(names)}, which the environment does not set. Set it first.")
    return value
