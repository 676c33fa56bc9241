"""Hooks on the import system."""

from __future__ import annotations

import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

_INSTALLED = tuple(
    f"{folder}/" for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
)


def is_installed(path: str) -> bool:
    return path.startswith(_INSTALLED)


def leave_no_bytecode() -> None:
    """Compile the user's files afresh, so that no bytecode is stale or left in their tree. Libraries keep theirs."""
    cached = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        if is_installed(loader.path):
            return cached(loader, fullname)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def on_import(name: str, patch: Callable[[Any], None]) -> None:
    """Patch a module before anyone else sees it, without paying for an import that may never happen."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        _WATCHER.patches.setdefault(name, []).append(patch)
        if _WATCHER not in sys.meta_path:
            sys.meta_path.insert(0, _WATCHER)


class _Watcher:
    def __init__(self) -> None:
        self.patches: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.patches:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                # Built-in modules share one loader.
                if module.__name__ == name:
                    for patch in self.patches[name]:
                        patch(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


_WATCHER = _Watcher()
