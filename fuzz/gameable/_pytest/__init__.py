"""`pytest --gameable`. Every pytest run imports this module, so it holds the options and nothing else."""

from __future__ import annotations

import pytest

_SETTINGS = ("--gameable-witnesses", "--gameable-target", "--gameable-now")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gameable")
    group.addoption("--gameable", action="store_true", help="Run each curated mutation as a test.")
    group.addoption("--gameable-witnesses", action="store_true", help="Run the exported witnesses too.")
    group.addoption("--gameable-target", metavar="TARGET", help="The same as `gameable verify --target`.")
    group.addoption("--gameable-now", metavar="TIME", help="The clock that probes see, in ISO 8601.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.gameable:
        from gameable._pytest.plugin import Plugin

        config.addinivalue_line("markers", "gameable: a mutation from a gameable suite")
        config.pluginmanager.register(Plugin(config), "gameable-gate")
        return
    # In `addopts` they may wait for a run that has the flag. Typed without it, they would pass with no suite run.
    for argument in config.invocation_params.args:
        if (name := str(argument).partition("=")[0]) in _SETTINGS:
            raise pytest.UsageError(f"{name} runs no suite by itself. Add --gameable.")
