"""The commands that run a Django project's migrations. They are confined as any other command is."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from gameable._engines.provision import run_migration
from gameable._engines.provision.child import Revision
from gameable._engines.workspace import workspace
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Config
from gameable._model.variables import require_expanded

_START = Path(__file__).with_name("child") / "django_start.py"


def command(manage: Path, config: Config, action: str, names: Iterable[str]) -> str:
    """`baseline` and `up` migrate as far as those named. `down` undoes them, in the order given."""
    python = require_expanded(config.python or sys.executable, "`python`")
    return shlex.join([python, "-B", str(_START), str(manage), action, *names])


def graph(manage: Path, config: Config) -> tuple[str, list[Revision]]:
    """The dialect that the project's settings name, and all of its migrations."""
    with workspace() as folder:
        answer = folder / "graph.json"
        own = command(manage, config, "graph", [str(answer)])
        try:
            run_migration(own, f"sqlite:///{folder / 'unused.db'}", config)
        except BaselineError as error:
            advice = 'If a module is missing, set `python` to the project\'s interpreter, such as ".venv/bin/python".'
            raise CouldNotVerify(f"{Location(manage)}: Django could not be started. {error}\n{advice}") from None
        if not answer.exists():
            raise CouldNotVerify(f"{Location(manage)} does not hand over to Django. Rehearse it with --command.")
        fields = json.loads(answer.read_text("utf-8"))
    return fields["dialect"], [Revision(**each) for each in fields["revisions"]]
