"""A Hypothesis extension: DDL to a schema model, to faults, to SQL. It opens no file and no connection.

The names are loaded on first use, so that importing a submodule costs neither Hypothesis nor sqlglot.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hypothesis_ddl.public import Mutation, Schema, mutations, parse_schema, rows

__all__ = ["Mutation", "Schema", "mutations", "parse_schema", "rows"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'hypothesis_ddl' has no attribute {name!r}")
    return getattr(import_module("hypothesis_ddl.public"), name)


def __dir__() -> list[str]:
    return list(__all__)
