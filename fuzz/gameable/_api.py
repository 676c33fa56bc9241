"""The Python API. docs/python.md describes it."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from gameable._commands import loading
from gameable._commands.loading import load
from gameable._engines import resolve
from gameable._engines.base import Query, Refusal, Row, Rows, Target, Trouble
from gameable._files.config import load_config
from gameable._files.project import load_project
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, GameableError, InputError, Problem
from gameable._model.results import Report
from gameable._model.specs import Determiner, DeterminerKind, Probe, Spec
from gameable._probes.live import run_live

__all__ = [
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

Folder = str | os.PathLike[str]
Named = str | Path | None
Where = Target | Named


def verify(
    *ids: str, root: Folder = ".", target: Named = None, witnesses: bool = False, now: datetime | None = None
) -> Report:
    """The gate, as `gameable verify` runs it."""
    return loading.verify(*load(_folder(root), ids, _text(target), _aware(now)), witnesses=witnesses)


def fuzz(
    *ids: str,
    root: Folder = ".",
    target: Named = None,
    budget: float = 60,
    random_seed: int | None = None,
    max_mutants: int | None = None,
    claim_all: bool = False,
    export: bool = True,
    jobs: int = 1,
    now: datetime | None = None,
) -> Report:
    """The fuzzer, as `gameable fuzz` runs it. `budget` is in seconds. More than one job starts processes."""
    started = time.monotonic()
    from gameable._commands.fuzz import choose_seed, fuzz_project
    from gameable._search import Options

    if budget <= 0 or jobs < 1 or (max_mutants is not None and max_mutants < 1):
        raise ValueError("budget, jobs and max_mutants must be positive.")
    options = Options(choose_seed(random_seed), budget, max_mutants, claim_all, jobs=jobs, whole_project=not ids)
    return fuzz_project(*load(_folder(root), ids, _text(target), _aware(now)), options, started, export=export)


def resolve_target(value: Named = None, *, root: Folder = ".", now: datetime | None = None) -> Target:
    """What `value` names as `--target` would, else the environment, else `local`. A Path is a database file."""
    return resolve.resolve_target(_text(value), load_config(_folder(root)), Clock(_aware(now)))


def run_sql(query: str, target: Where = None) -> list[Row]:
    """The rows of one query that only reads. Raises GameableError, whose `exit` is 77 where there was no answer."""
    with _target(target).live() as database:
        (reply,) = database.ask([Query(query)])
    if isinstance(reply, Trouble):
        raise CouldNotVerify(reply.reason)
    if isinstance(reply, Refusal):
        raise GameableError(reply.reason)
    assert isinstance(reply, Rows)
    return list(reply.rows)


def probes_for(id: str, *, root: Folder = ".") -> tuple[Probe, ...]:
    """A spec's probes in order, a sql determiner's implicit one first."""
    return load_project(_folder(root), [id]).subjects[0].spec.determiner.probes


def run_probe_list(probes: Sequence[Probe], target: Where = None) -> Report:
    """Evaluate the probes on the real database. The report's `exit` is 0 for green, 1 for red and 77 for CNV."""
    resolved = _target(target)
    return run_live(
        [Spec("probes", Determiner(DeterminerKind.SQL, tuple(probes))).in_dialect(resolved.dialect)], resolved
    )


@contextmanager
def provision_template(id: str | None = None, *, root: Folder = ".") -> Iterator[Path | str]:
    """A fresh baseline, gone when the block ends: a SQLite file's Path, or a PostgreSQL URL.

    With a spec's id it holds the seeds that the gate would give that spec.
    """
    config = load_config(_folder(root))
    project = load_project(config.root, [id]) if id else None
    with resolve.resolve_target("local", config, Clock()).template() as template:
        yield template.baseline(project.seeds(project.subjects[0]) if project else ()).address()


def _folder(root: Folder) -> Path:
    """A misspelt one would lead to whichever project lies above it."""
    folder = Path(root).absolute()
    if not folder.is_dir():
        raise InputError(Problem(f"`root` is {folder}, which is no folder.", "Name the project's, or one below it."))
    return folder


def _text(target: Named) -> str | None:
    return f"local:{target.absolute()}" if isinstance(target, Path) else target


def _aware(now: datetime | None) -> datetime | None:
    """A time without a zone is UTC, as with --now."""
    return now and (now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC))


def _target(target: Where) -> Target:
    return resolve_target(target) if target is None or isinstance(target, str | Path) else target
