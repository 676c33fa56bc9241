"""Which file in a folder belongs to which id."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from gameable._model.errors import InputError, Location, Problem
from gameable._model.project import Config

_SUFFIXES = (".yaml", ".yml")


def yaml_files(folder: Path) -> dict[str, list[Path]]:
    """By stem. A name that starts with `.` or `_` is no id: it is a temporary file or a template."""
    try:
        paths = sorted(folder.iterdir())
    except FileNotFoundError:
        return {}
    except OSError as error:
        problem = Problem(f"Cannot list this folder: {error.strerror}.", "Check the configuration.", Location(folder))
        raise InputError(problem) from None
    files: dict[str, list[Path]] = {}
    for path in paths:
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith((".", "_")):
            files.setdefault(path.stem, []).append(path)
    return files


def unread_folders(config: Config) -> Iterator[Problem]:
    """A spec or suite in a subfolder would be left out of a gate that then passes."""
    read = dict.fromkeys((config.specs, config.mutations, config.witnesses))
    for folder in read:
        for inner in sorted(folder.glob("[!._]*/")):
            if any(each.is_relative_to(inner) for each in read):
                continue
            if any(path.suffix.lower() in _SUFFIXES for path in inner.rglob("[!._]*")):
                cure = f"Move them to {Location(folder)}, or rename the folder to _{inner.name} to leave them out."
                yield Problem("The YAML files in this folder are not read.", cure, Location(inner), warning=True)


def suite_path(config: Config, id: str) -> Path:
    """The spec's curated suite, or where a new one belongs."""
    return _path(config.mutations, id)


def witness_path(config: Config, id: str) -> Path:
    """The spec's exported witnesses, or where they belong."""
    return _path(config.witnesses, id)


def _path(folder: Path, id: str) -> Path:
    usual = folder / f"{id}.yaml"
    return usual if usual.exists() else yaml_files(folder).get(id, [usual])[0]
