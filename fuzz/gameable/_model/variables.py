"""`${VAR}` in paths and URLs. An unset one stays in the value, and stops only the command that uses it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gameable._model.errors import CouldNotVerify

IN_PACKAGE = re.compile(r"[A-Za-z_][\w.]+:(?!//)")
"""How a path inside an installed package starts, as in `app:alembic.ini`."""
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def expand(value: str, environ: Mapping[str, str]) -> str:
    """The value with its variables filled in. It is left as it is if that would make it empty."""
    return _VARIABLE.sub(lambda match: environ.get(match[1], match[0]), value) or value


def is_expanded(value: str) -> bool:
    return _VARIABLE.search(value) is None


def require_expanded(value: str, what: str) -> str:
    """The value, or CouldNotVerify if a variable in it is unset. The error names `what`, never the value."""
    if names := list(dict.fromkeys(_VARIABLE.findall(value))):
        raise CouldNotVerify(f"{what} needs {' and '.join(names)}, which the environment does not set. Set it first.")
    return value
