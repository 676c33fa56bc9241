"""What the shell offers for an ID."""

from __future__ import annotations

from pathlib import Path

import click

from gameable._model.errors import GameableError


def complete_ids(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    """From file names alone, and silent on any mistake: the user is in the middle of a line."""
    from gameable._files.config import load_config
    from gameable._files.folders import yaml_files

    try:
        return [id for id in yaml_files(load_config(Path.cwd()).specs) if id.startswith(start)]
    except (GameableError, OSError):
        return []
