"""What every command starts from: a project and its target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gameable._engines.base import Target
from gameable._engines.resolve import resolve_target
from gameable._files.project import load_project
from gameable._model.clock import Clock
from gameable._model.project import Project


def load(start: Path, ids: Sequence[str], target: str | None, now: datetime | None) -> tuple[Project, Target]:
    project = load_project(start, ids)
    resolved = resolve_target(target, project.config, Clock(now))
    subjects = (replace(subject, spec=subject.spec.in_dialect(resolved.dialect)) for subject in project.subjects)
    return replace(project, subjects=tuple(subjects)), resolved
