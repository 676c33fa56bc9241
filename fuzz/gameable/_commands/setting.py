"""What every command starts from: a project and its target."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from gameable._engines.base import Target
from gameable._engines.resolve import resolve_target
from gameable._files.project import load_project
from gameable._model.clock import Clock
from gameable._model.project import Project


def load(start: Path, ids: Sequence[str], target: str | None, now: datetime | None) -> tuple[Project, Target]:
    project = load_project(start, ids)
    return project, resolve_target(target, project.config, Clock(now))
