"""Looks around a folder that is no project yet, to name the command that suits what is there."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from gameable._files.checks import parse_check
from gameable._files.config import DBT_PROJECT
from gameable._files.text import read_text
from gameable._model.engines import HEADER_BYTES, engine_of_header
from gameable._model.errors import InputError, Location, Problem, count
from gameable._model.project import Config

_SKIPPED_FOLDERS = {"node_modules", "site-packages", "venv", "__pycache__", "build", "dist", "target", "dbt_packages"}
_DEEPEST = 3
_MOST_FOLDERS = 500
"""Of each depth. A home folder has too many to search before an error message."""
_LONGEST_CHECK = 100_000
_DATABASE_ENDINGS = (".db", ".sqlite", ".sqlite3", ".duckdb", ".ddb")
_MOST_SUGGESTIONS = 4


def no_spec(config: Config) -> Problem:
    """What to say where a command finds nothing to work on."""
    start = "Start a project with `gameable init`, or set `specs` or `checks` in the configuration."
    advice = [start, *offer_checks(config.root), what_to_run(config.root)]
    return Problem("There is no spec here.", "\n".join(filter(None, advice)), Location(config.specs))


def what_to_run(root: Path) -> str:
    """A line for each thing in the folder that gameable works on, with its command. Empty where there is none."""
    folders = list(chain.from_iterable(levels(root)))
    lines = list(dict.fromkeys(line for folder in folders for line in _suggestions(folder, root)))
    if not lines:
        return ""
    return "\n  ".join(["For what is in this folder, run:", *lines[:_MOST_SUGGESTIONS]])


def _suggestions(folder: Path, root: Path) -> Iterator[str]:
    place = shlex.quote(relative(folder, root))
    enter = "" if folder == root else f"cd {place} && "
    names = _names(folder)
    if DBT_PROJECT in names:
        yield f"{enter}dbt build --full-refresh && gameable fuzz  # find the bugs that dbt's tests miss"
    if "manage.py" in names:
        yield f"{enter}gameable rehearse  # try Django's last migration on a copy"
    if "alembic.ini" in names:
        yield f"{enter}gameable rehearse  # try Alembic's last migration on a copy"
    if _holds_migrations(folder, names):
        yield f"gameable rehearse {place}  # try the last of these migrations on a copy"
    for name in names:
        if name.lower().endswith(_DATABASE_ENDINGS) and _is_database(folder / name):
            yield f"gameable init --db {shlex.quote(relative(folder / name, root))}  # learn checks from its rows"


def _holds_migrations(folder: Path, names: list[str]) -> bool:
    """Every tool numbers its migrations, as files or as folders. Flyway puts a V first."""
    for name in names:
        if name.removeprefix("V")[:1].isdigit():
            scripts = [folder / name, folder / name / "migration.sql", folder / name / "up.sql"]
            if any(path.suffix == ".sql" and os.path.isfile(path) and not _is_one_query(path) for path in scripts):  # noqa: PTH113
                return True
    return False


def _is_database(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return engine_of_header(file.read(HEADER_BYTES)) is not None
    return False


def offer_checks(root: Path) -> tuple[str, ...]:
    """A note with the `checks` setting for the project's SQL files. It is only offered: a query may be a report."""
    offers = {}
    for folder in chain.from_iterable(levels(root)):
        files = sorted(folder.glob("[!._]*.[sS][qQ][lL]"))
        queries = [path for path in files if _is_one_query(path)]
        if len(queries) == len(files) > 0:
            offers[relative(folder / "*.sql", root)] = len(queries)
        elif 2 * len(queries) >= len(files):
            offers |= {relative(path, root): 1 for path in queries}
    if not offers:
        return ()
    found = f"Found {count(sum(offers.values()), 'SQL file')} with one query."
    return (
        f"{found} If they are checks, this setting makes them determiners:",
        f"  checks = {json.dumps(list(offers), ensure_ascii=False)}",
    )


def _is_one_query(path: Path) -> bool:
    try:
        return path.is_file() and bool(parse_check(read_text(path, max_bytes=_LONGEST_CHECK), path))
    except InputError:
        return False


def levels(root: Path) -> Iterator[list[Path]]:
    """The project's own folders, one list for each depth, starting with the root."""
    level = [root]
    yield level
    for _ in range(_DEEPEST):
        level = [folder / name for folder in level[:_MOST_FOLDERS] for name in _subfolders(folder)]
        yield level


def _subfolders(folder: Path) -> list[str]:
    """The names of the subfolders to look in. There are none where the folder may not be listed."""
    _, names, _ = next(os.walk(folder), ("", [], []))
    return sorted(name for name in names if not name.startswith(".") and name not in _SKIPPED_FOLDERS)


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(path.name for path in folder.iterdir())
    return []


def relative(path: Path, root: Path) -> str:
    """The path relative to the project, or in full for a file elsewhere, such as /data/app.db."""
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
