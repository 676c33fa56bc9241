"""Adds the suites of a project to what pytest collects."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest

from gameable._commands.setting import load
from gameable._files.config import load_config
from gameable._files.values import parse_time
from gameable._model.errors import GameableError, InputError, Problem
from gameable._pytest.gate import Gate, explain
from gameable._pytest.nodes import Stopped, SuiteFile
from gameable._reports.safety import relative

_NOTHING = "CNV: no suite has a mutation to evaluate, so the gate would prove nothing. Add one under {}."
_SERIAL = Problem("The remote host is asked one thing at a time.", "Run pytest without -n.")


class Plugin:
    """The flag adds every suite, whatever `testpaths`, `norecursedirs` or other arguments say.

    Only an argument that names a suite's file narrows the gate to it.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._named: set[Path] = set()
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        try:
            self._now = None if config.option.gameable_now is None else parse_time(config.option.gameable_now)
        except ValueError as error:
            raise pytest.UsageError(f"--gameable-now: {error}") from None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if not parent.session.isinitpath(file_path) or file_path.suffix.lower() not in (".yaml", ".yml"):
            return None
        for root, gate in self._gates.items():
            if isinstance(gate, str) and file_path.is_relative_to(root):
                self._named.add(root)
                return Stopped.from_parent(parent, path=file_path, reason=gate)
            if isinstance(gate, Gate) and file_path in gate.files:
                self._named.add(root)
                return SuiteFile.from_parent(parent, path=file_path, gate=gate)
        return None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            for root in self._gates:
                report.result += [] if root in self._named else self._whole(root, collector)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Before an xdist worker says that it has finished, after which it may be ended."""
        self._stack.close()

    def _whole(self, root: Path, session: pytest.Session) -> list[pytest.Collector]:
        gate = self._gates[root]
        if isinstance(gate, str):
            return [Stopped.from_parent(session, path=root, nodeid="gameable", reason=gate)]
        return [
            SuiteFile.from_parent(session, path=path, nodeid=relative(path, self._config.rootpath), gate=gate)
            for path in gate.files
        ]

    @cached_property
    def _gates(self) -> dict[Path, Gate | str]:
        """Each project that the arguments lie in, else that of the working directory; or why it cannot be tested."""
        config, here = self._config, self._config.invocation_params.dir
        given = config.args if config.args_source is config.ArgsSource.ARGS and not config.option.pyargs else []
        paths = (here / argument.partition("::")[0] for argument in given)
        folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
        roots = dict.fromkeys(filter(None, map(_root, folders))) or [_root(here) or here]
        return {root: self._load(root) for root in roots}

    def _load(self, root: Path) -> Gate | str:
        option = self._config.option
        try:
            project, target = load(root, (), option.gameable_target, self._now)
            if target.remote and hasattr(self._config, "workerinput"):
                raise InputError(_SERIAL)
        except (GameableError, OSError) as error:
            return explain(error)
        gate = Gate(project, target, self._stack, witnesses=option.gameable_witnesses)
        return _NOTHING.format(relative(project.config.mutations)) if gate.empty else gate


def _root(folder: Path) -> Path | None:
    """None outside any project. A configuration that cannot be read counts as a project, so that it is reported."""
    try:
        config = load_config(folder)
    except (GameableError, OSError):
        return folder
    return config.root if config.source or config.checks or config.specs.exists() else None
