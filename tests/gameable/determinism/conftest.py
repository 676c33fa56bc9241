import importlib
import sys
from textwrap import dedent

import pytest


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write `rules.py`, and any modules beside it, and import it."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    names = {"rules"}

    def write_and_import(source, others=None):
        for name, text in {"rules": source, **(others or {})}.items():
            path = tmp_path / f"{name}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(dedent(text))
            names.add(name.removesuffix("/__init__").replace("/", "."))
        return importlib.import_module("rules")

    yield write_and_import
    for name in names:
        sys.modules.pop(name, None)
