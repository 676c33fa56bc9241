"""Proves that a SQL health check goes red when its database breaks.

The names are loaded on first use, so that the command and the pytest plugin start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gameable._api import (
        GameableError,
        Report,
        fuzz,
        probes_for,
        provision_template,
        resolve_target,
        run_probe_list,
        run_sql,
        verify,
    )

__all__ = [
    "CNV_EXIT",
    "GameableError",
    "Report",
    "fuzz",
    "probes_for",
    "provision_template",
    "resolve_target",
    "run_probe_list",
    "run_sql",
    "verify",
]

CNV_EXIT = 77
"""The exit code for "could not verify"."""


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'gameable' has no attribute {name!r}")
    return getattr(import_module("gameable._api"), name)


def __dir__() -> list[str]:
    return list(__all__)
