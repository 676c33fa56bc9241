"""Seed rows for a project's baseline, or for one database."""

from __future__ import annotations

import time
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from gameable._engines.base import Target
from gameable._engines.resolve import resolve_target, target_for_database
from gameable._files.config import load_config
from gameable._model.clock import Clock
from gameable._model.errors import Exit, InputError, Problem
from gameable._model.results import Report
from gameable._seed.script import seed_script


def seed_target(start: Path, db: str | None, target: str | None, now: datetime | None) -> Target:
    """No spec or suite is read, and the project's seed may be the very file that the output goes to."""
    if db is not None and target is not None:
        raise InputError(Problem("--db and --target both name a database.", "Leave one out."))
    config = load_config(start)
    return resolve_target(target, config, Clock(now)) if db is None else target_for_database(db, config, Clock(now))


def run_seed(target: Target, tables: Collection[str], *, rows: int, random_seed: int) -> Report:
    started = time.monotonic()
    with target.template() as template, template.baseline(()).open() as sandbox:
        seeded = seed_script(sandbox, random_seed=random_seed, rows=rows, tables=tables)
    return Report(
        "seed",
        Exit.OK if all(problem.warning for problem in seeded.problems) else Exit.FAILED,
        seconds=time.monotonic() - started,
        random_seed=random_seed,
        problems=seeded.problems,
        notes=() if seeded.sql or seeded.problems else ("There is no table without rows.",),
        sql=seeded.sql,
    )
