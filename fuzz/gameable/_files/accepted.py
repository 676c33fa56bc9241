"""Reads the findings of `rehearse` that the user has accepted."""

from __future__ import annotations

import os
from pathlib import Path

from gameable._files.nodes import MAX_BYTES, parse_yaml
from gameable._files.text import read_text
from gameable._model.errors import InputError, Location, Problem
from gameable._model.project import Config


def accepted_path(config: Config) -> Path:
    return config.mutations.parent / "rehearsal.yaml"


def read_accepted(path: Path) -> dict[str, str]:
    """Each id with its reason. A missing file accepts nothing."""
    problems: list[Problem] = []
    root = parse_yaml(read_text(path, max_bytes=MAX_BYTES) if os.path.lexists(path) else "", path, problems)
    entries = root.value if isinstance(root.value, dict) else {"": root} if root.value is not None else {}
    for id, node in entries.items():
        if not id or not isinstance(node.value, str) or not node.value.strip():
            advice = 'Write one line for each, such as `lost-column-users-fax: "Nobody has a fax."`'
            problems.append(
                Problem("An accepted finding needs its id and a reason.", advice, Location(path, node.line))
            )
    if problems:
        raise InputError(*problems)
    return {id.lower(): node.text.strip() for id, node in entries.items()}
