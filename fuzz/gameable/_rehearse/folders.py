"""Finds what is wrong with a folder of migrations as a whole, and so shows in no statement that we run.

Each of these is untried, not a failure: the tool is only known by the look of its files, and a deletion may be meant.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from gameable._engines.provision.child import Revision
from gameable._files import migrations as files
from gameable._files.migrations import SqlMigration
from gameable._model.errors import Location, listed
from gameable._model.results import slug
from gameable._model.untried import Cause, Untried

_NEED_A_MARKER = (files.DBMATE, files.GOOSE, files.SQL_MIGRATE)
_NEED_OWN_VERSIONS = (files.DBMATE, files.GOOSE, files.GOLANG_MIGRATE, files.SQLX, files.DIESEL, files.FLYWAY)


def unrunnable(paths: Iterable[Path]) -> Iterator[Untried]:
    """The migrations that are no plain SQL, and so are part of neither the baseline nor the subject."""
    for path in paths:
        why, advice = "Only its own tool can run it.", "Give that tool as --command."
        yield _untried(path.name, path, Cause.UNSUPPORTED, why, advice)


def refused_by_their_tool(subject: Sequence[SqlMigration], found: Sequence[SqlMigration]) -> Iterator[Untried]:
    """Those of `subject` that their tool would not run. Earlier ones may have run under a laxer release of it."""
    for migration in subject:
        path, tool = migration.up.path, migration.tool
        if twin := _with_same_version(migration, found):
            why = f"{Location(twin.up.path)} has the same version, so {tool.name} does not run both."
            yield _untried(f"version {migration.name}", path, Cause.UNREACHED, why, "Give it a version of its own.")
        if why := _wrong_markers(migration, found):
            yield _untried(f"markers {migration.name}", path, Cause.UNREACHED, why, "Correct its markers.")


def _with_same_version(migration: SqlMigration, found: Sequence[SqlMigration]) -> SqlMigration | None:
    numbers = files.numbers_of(migration.name)
    if migration.tool not in _NEED_OWN_VERSIONS or not numbers:
        return None
    for other in found:
        if other is migration or other.tool is not migration.tool:
            continue
        # dbmate compares versions as text, and the others as numbers.
        if migration.tool is files.DBMATE:
            is_same = other.version == migration.version
        else:
            is_same = files.numbers_of(other.name) == numbers
        if is_same:
            return other
    return None


def _wrong_markers(migration: SqlMigration, found: Sequence[SqlMigration]) -> str:
    """Why its tool refuses the file's markers. Empty where it takes them."""
    if migration.tool is files.DBMATE and files.dbmate_markers(migration.up.path) != ["up", "down"]:
        return "dbmate needs one line that starts with `-- migrate:up`, and then one with `-- migrate:down`."
    tool = next((other.tool for other in found if other.tool in _NEED_A_MARKER), None)
    if tool and migration.tool is not tool:
        return f"Its folder is {tool.name}'s, which refuses a file without its marker of the way up."
    return ""


def deleted_files(folder: Path, found: Sequence[SqlMigration], changed: Collection[Path]) -> Iterator[Untried]:
    """The SQL migrations among the changed files that are gone. One whose version is still there was only renamed."""
    versions = {files.numbers_of(each.name) for each in found if each.up.path.resolve() in changed}
    gone = []
    for path in changed:
        if path.exists() or not files.is_a_way_up(path, folder.resolve()):
            continue
        version = files.numbers_of(_name(path))
        if not version or version not in versions:
            gone.append(path)
    return _deleted(gone)


def deleted_modules(revisions: Sequence[Revision], changed: Collection[Path]) -> Iterator[Untried]:
    """The Python migrations among the changed files that are gone."""
    folders = {Path(revision.path).resolve().parent for revision in revisions}
    modules = [path for path in changed if path.suffix == ".py" and not path.name.startswith("_")]
    return _deleted([path for path in modules if path.parent in folders and not path.exists()])


def _deleted(paths: Collection[Path]) -> Iterator[Untried]:
    """One entry for them all, since a squash deletes many at once."""
    names = sorted(map(_name, paths))
    if names:
        what = f"the deletion of {listed(names, 4)}"
        why = "Without a migration that it had, this history builds another schema than existing databases have."
        advice = "Restore the file, and undo its work in a new migration."
        yield Untried(slug(f"untried deleted {names[0]}"), what, Cause.UNREACHED, why, advice)


def _name(path: Path) -> str:
    """The name of a migration's file, or of its folder where it has its own."""
    return path.stem if files.folder_of(path) == path.parent else path.parent.name


def _untried(name: str, path: Path, cause: Cause, why: str, advice: str) -> Untried:
    return Untried(slug(f"untried {name}"), f"the migration {Location(path)}", cause, why, advice)
