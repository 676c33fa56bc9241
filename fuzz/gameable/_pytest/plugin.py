"""The gate as pytest's tests: each suite is a file, each mutation a test, and its verdict the outcome."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import pytest

from gameable._commands.loading import load
from gameable._engines.base import Target
from gameable._files.config import load_config
from gameable._files.values import parse_time
from gameable._gate.running import run_suites
from gameable._gate.suites import evaluable, mutations_of, skip
from gameable._gate.verdicts import why_skipped
from gameable._model.errors import BaselineError, CouldNotVerify, GameableError, InputError, Location, Problem
from gameable._model.exits import FAILS_GATE, gate_exit
from gameable._model.project import Project, Subject
from gameable._model.results import DeterminerReport, Report, Status, Verdict
from gameable._model.secrets import redact
from gameable._model.suites import Mutation
from gameable._probes.baselines import unbuilt
from gameable._reports import wording
from gameable._reports.safety import inert, one_line, place, redacted, relative, visible
from gameable._reports.text import result_text
from gameable._runner import Runner, start_runner


@dataclass(frozen=True)
class GateCase:
    """One test. Without a mutation it only confirms the baseline, as the gate does for a suite with nothing to try."""

    subject: Subject
    mutation: Mutation | None
    location: Location
    skipped: str = ""


class Gate:
    """One project's gate, taken one mutation at a time."""

    def __init__(self, project: Project, target: Target, stack: ExitStack, *, witnesses: bool) -> None:
        self._project, self._target, self._stack, self._witnesses = project, target, stack, witnesses
        self.files: dict[Path, list[GateCase]] = {}
        for subject in project.subjects:
            for case in self._cases(subject):
                self.files.setdefault(case.location.path, []).append(case)

    @property
    def empty(self) -> bool:
        return not any(case.mutation and not case.skipped for cases in self.files.values() for case in cases)

    def run(self, case: GateCase) -> DeterminerReport:
        if not isinstance(self._runner, Runner):
            return unbuilt(case.subject.spec, self._runner)
        due = [(case.subject, [case.mutation] if case.mutation else [])]
        (report,) = run_suites(self._runner, self._project, due, remote=self._target.remote)
        return report

    @cached_property
    def _runner(self) -> Runner | BaselineError | CouldNotVerify:
        """The runner, or why the baseline cannot be built. Either is kept, so migrations run once in a process."""
        try:
            return self._stack.enter_context(start_runner(self._target, 1, None))
        except (BaselineError, CouldNotVerify) as error:
            return error

    def _cases(self, subject: Subject) -> Iterator[GateCase]:
        remote, mutations = self._target.remote, mutations_of(subject, witnesses=self._witnesses)
        skipped = report.reason if (report := skip(subject, mutations)) else ""
        for mutation in mutations:
            assert mutation.location
            yield GateCase(subject, mutation, mutation.location, skipped or why_skipped(mutation, remote=remote))
        if not (mutations if skipped else evaluable(subject, witnesses=self._witnesses, remote=remote)):
            assert subject.spec.location
            yield GateCase(subject, None, subject.spec.location, skipped)


def _explain(error: GameableError | OSError) -> str:
    return _printable(str(error) if isinstance(error, InputError | BaselineError) else f"CNV: {error}")


def _printable(text: str) -> str:
    return inert(visible(redact(text)))


class Stopped(pytest.File):
    """A project that cannot be tested. As a collection error, no `-k` can deselect it."""

    def __init__(self, *, reason: str, **keys: Any) -> None:
        super().__init__(**keys)
        self._reason = reason

    def collect(self) -> NoReturn:
        raise self.CollectError(self._reason)


class SuiteFile(pytest.File):
    def __init__(self, *, gate: Gate, **keys: Any) -> None:
        super().__init__(**keys)
        self._gate = gate

    def collect(self) -> Iterator[pytest.Item]:
        for case in self._gate.files[self.path]:
            name = one_line(case.mutation.id) if case.mutation else "baseline"
            yield MutationTest.from_parent(self, name=name, gate=self._gate, case=case)


class MutationTest(pytest.Item):
    def __init__(self, *, gate: Gate, case: GateCase, **keys: Any) -> None:
        super().__init__(**keys)
        self._gate, self._case = gate, case
        self.add_marker("gameable")
        if case.skipped:
            self.add_marker(pytest.mark.skip(reason=case.skipped))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._case.location.line or 1) - 1, f"{self._case.subject.spec.id} {self.name}"

    def runtest(self) -> None:
        try:
            failure = self._judge(self._gate.run(self._case))
        except (GameableError, OSError) as error:
            failure = _explain(error)
        if failure:
            pytest.fail(failure.strip("\n"), pytrace=False)

    def _judge(self, found: DeterminerReport) -> str:
        """Why the test fails, if it does."""
        report = redacted(Report("verify", gate_exit([found]), (found,)))
        (determiner,) = report.determiners
        if determiner.baseline is not Status.GREEN:
            title = "RED BASELINE" if determiner.baseline is Status.RED else "CNV"
            heading = f"{title}  {determiner.id}  {place(determiner.location)}"
            return _printable(f"{heading}\n{wording.explain_baseline(report, determiner)}")
        if determiner.owed:
            return _printable(
                "\n".join(f"UNTRIED  {each.id}\n{wording.untried_line(each)}" for each in determiner.owed)
            )
        for result in determiner.results:
            self.user_properties.append(("verdict", result.verdict.value))
            if result.verdict in FAILS_GATE or result.verdict is Verdict.CNV:
                return result_text(report, determiner, result)
            if result.verdict is Verdict.GAP:
                pytest.xfail(_printable(f"gap: {result.reason}"))
            if result.verdict is Verdict.CLOSED:
                at = self._case.location
                warnings.warn_explicit(wording.advice(report, result), pytest.PytestWarning, str(at.path), at.line or 1)
        return ""


_NOTHING = "CNV: no suite has a mutation to evaluate, so the gate would prove nothing. Add one under {}."
_SERIAL = Problem("The remote host is asked one thing at a time.", "Run pytest without -n.")


class Plugin:
    """Adds every suite to what pytest collects, whatever `testpaths`, `norecursedirs` or other arguments say.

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
        """Close the sandboxes before an xdist worker says that it has finished, after which it may be ended."""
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
            return _explain(error)
        gate = Gate(project, target, self._stack, witnesses=option.gameable_witnesses)
        return _NOTHING.format(relative(project.config.mutations)) if gate.empty else gate


def _root(folder: Path) -> Path | None:
    """The root of the project that the folder lies in, if any. An unreadable configuration counts, to be reported."""
    try:
        config = load_config(folder)
    except (GameableError, OSError):
        return folder
    return config.root if config.source or config.checks or config.specs.exists() else None
