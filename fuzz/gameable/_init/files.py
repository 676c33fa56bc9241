"""The spec and the suite of a starter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gameable._files.editing import FileEdit, new_spec, new_suite
from gameable._files.project import read_subjects, yaml_files
from gameable._files.text import read_text
from gameable._init.starters import Starter
from gameable._model.project import Config

_MARK = "# Written by `gameable init`."
_HEADER = f"{_MARK} A rule with a comment is a guess from the rows: read those, and keep what fits.\n"


def is_starter(spec: Path) -> bool:
    return read_text(spec).startswith(_MARK)


def unwritten(config: Config, starters: Sequence[Starter]) -> list[Starter]:
    """The starters that have no suite yet, each without the rules that the project or an earlier starter has."""
    said = {rule.sentence for subject in read_subjects(config)[0] for rule in subject.spec.rules}
    suites, found = yaml_files(config.mutations), []
    for starter in (each for each in starters if each.id not in suites):
        new = [at for at, cure in enumerate(starter.cures) if cure.probe.label not in said]
        said.update(cure.probe.label for cure in starter.cures)
        mutations = (*(starter.mutations[at] for at in new), *starter.mutations[len(starter.cures) :])
        found += [replace(starter, cures=tuple(starter.cures[at] for at in new), mutations=mutations)] if new else []
    return found


def starter_files(config: Config, starter: Starter) -> list[FileEdit]:
    name = f"{starter.id}.yaml"
    spec = new_spec(
        config.specs / name, starter.id, starter.cures, title=f"Health of {starter.table}", routine_eligible=True
    )
    suite = new_suite(config.mutations / name, starter.seed, starter.mutations)
    return [replace(spec, after=_HEADER + spec.after), suite]
