"""Reads SQL migrations as the tool that they were written for reads them: its order, its markers, its transaction."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from gameable._files.text import read_text
from gameable._model.errors import InputError, Location, Problem
from gameable._model.suites import Script


class Transaction(Enum):
    """Whether a tool runs a file in one transaction."""

    ALWAYS = auto()
    NEVER = auto()
    IF_SEVERAL = auto()
    """Unless the file holds a single statement."""
    IF_IMPLIED = auto()
    """It sends the file as one message, which only some engines make a transaction of."""
    IF_POSSIBLE = auto()
    """Unless the engine refuses to run it in one."""


@dataclass(frozen=True)
class Tool:
    name: str
    transaction: Transaction
    history: tuple[str, str] = ("", "")
    """The table in which it records what has run, and that table's column of versions."""
    enforces_keys: bool = False
    """It turns foreign keys on, in an engine where they start as off."""
    generates: bool = False
    """It writes its SQL from the application's model, so a rebuilt table is declared as the model means it to be."""
    runs_latecomers: bool = False
    """It runs every file that it has no record of, also one that comes before the last that it ran."""


PLAIN = Tool("", Transaction.IF_POSSIBLE)
DBMATE = Tool("dbmate", Transaction.ALWAYS, ("schema_migrations", "version"), runs_latecomers=True)
GOOSE = Tool("goose", Transaction.ALWAYS, ("goose_db_version", "version_id"))
SQL_MIGRATE = Tool("sql-migrate", Transaction.ALWAYS, ("gorp_migrations", "id"), runs_latecomers=True)
GOLANG_MIGRATE = Tool("golang-migrate", Transaction.IF_SEVERAL, ("schema_migrations", "version"))
SQLX = Tool("sqlx", Transaction.ALWAYS, ("_sqlx_migrations", "version"), enforces_keys=True, runs_latecomers=True)
DIESEL = Tool("diesel", Transaction.ALWAYS, ("__diesel_schema_migrations", "version"), runs_latecomers=True)
FLYWAY = Tool("Flyway", Transaction.IF_POSSIBLE, ("flyway_schema_history", "version"))
PRISMA = Tool(
    "Prisma", Transaction.IF_IMPLIED, ("_prisma_migrations", "migration_name"), True, True, runs_latecomers=True
)
DRIZZLE = Tool("Drizzle", Transaction.ALWAYS, ("__drizzle_migrations", "created_at"), True, True)
MARKED = Tool("", Transaction.IF_POSSIBLE, ("pgmigrations", "name"))
"""Any other tool that keeps both ways in one file: node-pg-migrate, tern, MyBatis, Play, or a team's own script."""

BEFORE_THE_FIRST = "base"
"""The name of the state in which no migration has run, as Alembic has it."""

_MARKERS = {
    DBMATE: re.compile(r"--\s*migrate:(up|down)\b(.*)"),
    GOOSE: re.compile(r"--\s*\+goose\s+(up|down)\b(.*)", re.IGNORECASE),
    SQL_MIGRATE: re.compile(r"--\s*\+migrate\s+(Up|Down)\b(.*)"),
    MARKED: re.compile(
        r"(?:--|#)[\W_]*(?:migrat\w+\W+|create above\W+)?"
        r"(up|down|undo|rollback|revert|drop below)s?(?:\s+migration)?(\W*)$",
        re.IGNORECASE,
    ),
}
_OPTS_OUT = re.compile(r"transaction:false|notransaction")
_FILE_OPTS_OUT = re.compile(r"(?im)^--\s*(\+goose\s+no\s+transaction|no-transaction|morph:nontransactional)\b")
_SETTING_OPTS_OUT = re.compile(r"(?m)^\s*(run_in_transaction|executeInTransaction)\s*=\s*false")
_FLYWAY_NAME = re.compile(r"V(\d[\d._]*?)(__.*)?\.sql")
_PLACEHOLDER = re.compile(r"\$\{([\w:.-]+)\}")
_DOWN_NAME = re.compile(r"(.*[._-])?down\.sql|U\d[\d._]*(__.*)?\.sql")
_PROGRAM_NAME = re.compile(r"V?\d.*(?<!_test)\.(go|java|kt|py|rb|[cm]?js|ts)")
_REPEATED_NAME = re.compile(r"R__.*\.sql")


@dataclass(frozen=True)
class Half:
    """The way up or the way down. Its SQL keeps the lines that it has in its file."""

    sql: str
    path: Path
    transaction: Transaction


@dataclass(frozen=True)
class SqlMigration:
    name: str
    """Its file's or its folder's name, without the endings."""
    version: str
    """What its tool records once it has run."""
    tool: Tool
    up: Half
    down: Half | None


def read_migration(path: Path, version: str = "") -> SqlMigration:
    """One file, whose tool is known by its markers, its name or its neighbours."""
    text = read_text(path)
    tool = _tool_of(path, text)
    name = path.parent.name if path.name in ("migration.sql", "up.sql") and tool is not PLAIN else _stem(path)
    down: Half | None
    if tool in _MARKERS:
        up, down = _halves(path, text, tool)
    else:
        up = _whole(path, text, tool)
        other = _down_file(path, tool)
        down = _whole(other, read_text(other), tool) if other and other.is_file() else None
    return SqlMigration(name, version or _version(path, name, tool), tool, up, down)


def read_folder(folder: Path) -> list[SqlMigration]:
    """The migrations in a folder, in the order in which their tool runs them."""
    journal = folder / "meta" / "_journal.json"
    if journal.is_file():
        found = [read_migration(folder / f"{tag}.sql", when) for tag, when in _journal(journal)]
    else:
        found = sorted(map(read_migration, _up_files(folder)), key=_order)
    if not found:
        raise InputError(Problem("This folder holds no SQL migration.", "Name the one that does.", Location(folder)))
    return found


def unrunnable(folder: Path) -> list[Path]:
    """The migrations that only their tool can run: those in a programming language, and Flyway's repeatable ones."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if _REPEATED_NAME.fullmatch(path.name) or _PROGRAM_NAME.fullmatch(path.name))


def folder_of(path: Path) -> Path:
    """The folder of migrations that a file would be part of."""
    return path.parent.parent if path.name in ("migration.sql", "up.sql") else path.parent


def dialect_of(folder: Path) -> str:
    """The engine that Prisma or Drizzle wrote these migrations for. Empty where the folder does not say."""
    for path in (folder / "migration_lock.toml", folder / "meta" / "_journal.json"):
        if path.is_file() and (found := re.search(r'(?:provider|dialect)"?\s*[=:]\s*"(\w+)"', read_text(path))):
            return {"pg": "postgresql", "postgres": "postgresql", "turso": "sqlite"}.get(found[1], found[1])
    return ""


def baseline_scripts(folder: Path, last: str) -> list[Script]:
    """The way up of each migration as far as the one named `last`, or of all if none has that name."""
    found = read_folder(folder)
    names = [BEFORE_THE_FIRST, *(migration.name for migration in found)]
    earlier = found[: names.index(last)] if last in names else found
    return [Script(migration.up.sql, Location(migration.up.path, 1)) for migration in earlier]


def is_a_way_up(path: Path, folder: Path) -> bool:
    """Whether a file of this name and place is one of the folder's SQL migrations. It need not exist."""
    if path.suffix.lower() != ".sql" or _DOWN_NAME.fullmatch(path.name) or _REPEATED_NAME.fullmatch(path.name):
        return False
    # Only Flyway looks into subfolders.
    if _FLYWAY_NAME.fullmatch(path.name):
        return path.is_relative_to(folder)
    return folder in (folder_of(path), path.parent)


def dbmate_markers(path: Path) -> list[str]:
    """`up` or `down` for each marker that dbmate sees in a file. It sees none that is indented."""
    markers = map(_MARKERS[DBMATE].match, read_text(path).splitlines())
    return [marker[1] for marker in markers if marker]


def _up_files(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*.[sS][qQ][lL]"):
        if path.is_file() and is_a_way_up(path, folder):
            if path.suffix != ".sql":
                message = f"Some tools run a file that ends in {path.suffix}, and some pass over it."
                raise InputError(Problem(message, "End its name in .sql.", Location(path)))
            yield path


def _journal(path: Path) -> list[tuple[str, str]]:
    try:
        return [(str(entry["tag"]), str(entry["when"])) for entry in json.loads(read_text(path))["entries"]]
    except (ValueError, KeyError, TypeError):
        raise InputError(Problem("This is not Drizzle's journal.", "Restore it.", Location(path))) from None


def _order(migration: SqlMigration) -> tuple[tuple[int, ...], str]:
    if migration.tool in (PRISMA, DIESEL, DBMATE, DRIZZLE):
        return (), migration.name
    return numbers_of(migration.name), migration.name


def numbers_of(name: str) -> tuple[int, ...]:
    """The numbers that a name starts with: (1, 10) for `V1.10__users`."""
    start = re.match(r"[Vv]?(\d+(?:[._-]\d+(?![A-Za-z\d]))*)", name)
    return tuple(map(int, re.findall(r"\d+", start[1]))) if start else ()


def _stem(path: Path) -> str:
    return re.sub(r"([._-]up)?\.sql$", "", path.name) or path.name


def _version(path: Path, name: str, tool: Tool) -> str:
    if tool in (PRISMA, MARKED):
        return name
    if tool is SQL_MIGRATE:
        return path.name
    if tool is FLYWAY:
        return name[1:].partition("__")[0].replace("_", ".")
    if tool is DBMATE and (digits := re.match(r"\d+", name)):
        return digits[0]
    return name.partition("_")[0].replace("-", "")


def _tool_of(path: Path, text: str) -> Tool:
    lines = text.splitlines()
    for tool in (DBMATE, GOOSE, SQL_MIGRATE):
        if any(_MARKERS[tool].match(line.strip()) for line in lines):
            return tool
    has_journal = (path.parent / "meta" / "_journal.json").is_file() or path.with_name("snapshot.json").is_file()
    if has_journal or "--> statement-breakpoint" in text:
        return DRIZZLE
    if path.name == "migration.sql" and numbers_of(path.parent.name):
        return PRISMA
    if path.name == "up.sql" and numbers_of(path.parent.name):
        return DIESEL
    if _FLYWAY_NAME.fullmatch(path.name):
        return FLYWAY
    if numbers_of(path.name) and any((folder / "Cargo.toml").is_file() for folder in path.absolute().parents[:3]):
        return SQLX
    if path.name.endswith(".up.sql"):
        return GOLANG_MIGRATE
    return MARKED if _has_a_way_down(lines) else PLAIN


def _has_a_way_down(lines: Sequence[str]) -> bool:
    """Whether a comment that says only `down`, or the like, follows some SQL. Before any, it is a mere heading."""
    has_sql = False
    for line in map(str.strip, lines):
        marker = _MARKERS[MARKED].match(line)
        if marker and marker[1].lower() != "up" and has_sql:
            return True
        has_sql = has_sql or bool(line and not line.startswith(("--", "#")))
    return False


def _halves(path: Path, text: str, tool: Tool) -> tuple[Half, Half | None]:
    """Split a file at its markers. Each half has an empty line in the place of each line of the other."""
    halves: dict[str, list[str]] = {"up": [], "down": []}
    opted_out = {"up", "down"} if _FILE_OPTS_OUT.search(text) else set()
    current = "up" if tool is MARKED else ""
    for number, line in enumerate(text.split("\n"), 1):
        if marker := _MARKERS[tool].match(line.strip()):
            current = "up" if marker[1].lower() == "up" else "down"
            if _OPTS_OUT.search(marker[2]):
                opted_out.add(current)
        if not current and tool in (DBMATE, GOOSE) and line.strip() and not line.lstrip().startswith("--"):
            message = f"This comes before the marker of the way up, so {tool.name} refuses the file."
            raise InputError(Problem(message, "Move it below the marker, or correct that.", Location(path, number)))
        for name, lines in halves.items():
            lines.append(line if name == current and not marker else "")
    up, down = (
        Half("\n".join(lines), path, Transaction.NEVER if name in opted_out else tool.transaction)
        for name, lines in halves.items()
    )
    return up, down if down.sql.strip() else None


def _whole(path: Path, text: str, tool: Tool) -> Half:
    settings = (path.with_name("metadata.toml"), path.with_name(f"{path.name}.conf"))
    opts_out = _FILE_OPTS_OUT.search(text) or any(
        each.is_file() and _SETTING_OPTS_OUT.search(read_text(each)) for each in settings
    )
    if tool is FLYWAY:
        text = _PLACEHOLDER.sub(_placeholder, text)
    if tool is DRIZZLE:
        # Drizzle cuts the file here, whether or not a semicolon ends the statement.
        text = text.replace("--> statement-breakpoint", ";")
    return Half(text, path, Transaction.NEVER if opts_out else tool.transaction)


def _placeholder(found: re.Match[str]) -> str:
    """The value that Flyway would take from the environment. A placeholder that has none stays as written."""
    name = found[1]
    variable = "FLYWAY_DEFAULT_SCHEMA" if name == "flyway:defaultSchema" else f"FLYWAY_PLACEHOLDERS_{name.upper()}"
    return os.environ.get(variable, found[0])


def _down_file(path: Path, tool: Tool) -> Path | None:
    if tool is FLYWAY:
        version = path.name[1:].partition("__")[0]
        return next(iter(sorted(path.parent.glob(f"U{version}__*.sql"))), None)
    if tool in (DIESEL, PRISMA):
        return path.with_name("down.sql")
    if re.search(r"(^|[._-])up\.sql$", path.name):
        return path.with_name(path.name.removesuffix("up.sql") + "down.sql")
    return None
