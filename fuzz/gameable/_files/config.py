"""Finds a project's root and reads its configuration."""

from __future__ import annotations

import os
import re
import tomllib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gameable._files.nodes import MAX_BYTES, MAX_DEPTH, Node
from gameable._files.text import pasting_advice, read_text
from gameable._files.validation import CheckedNode, ProblemList, validate
from gameable._files.values import parse_duration, parse_share
from gameable._model.engines import (
    DATABASE_ADVICE,
    DEFAULT_ENGINE,
    SERVERS,
    engine_named,
    file_named,
    server_of_url,
    url_scheme,
)
from gameable._model.errors import InputError, Location, Problem
from gameable._model.project import Config, Remote, Source, SourceKind
from gameable._model.suites import Script
from gameable._model.variables import IN_PACKAGE, expand, is_expanded, require_expanded

_FILES = ("gameable.toml", "pyproject.toml")
DBT_PROJECT = "dbt_project.yml"
_LANDMARKS = ("suites/specs", "docs/spec/data", "alembic.ini", DBT_PROJECT)


def load_config(start: Path) -> Config:
    """The configuration of the project that `start` lies in, or the defaults."""
    start = _absolute(start)
    folders = (start, *start.parents)
    for path in (folder / name for folder in folders for name in _FILES):
        if os.path.lexists(path) and (settings := read_settings(path)):
            return _config(settings, path)
    marked = (folder for folder in folders if any(os.path.lexists(folder / name) for name in _LANDMARKS))
    return _config(Node({}, 1), next(marked, start) / _FILES[0])


def locate(value: str, root: Path) -> str:
    """The absolute path or the URL that `value` names, with `${VAR}` expanded. An unset variable stays as written."""
    value = _expanded(value)
    if not is_expanded(value) or (path := file_named(value)) is None:
        return value
    # Path.expanduser raises on an unknown user.
    return str(_absolute(root / os.path.expanduser(path)))  # noqa: PTH111


def _expanded(value: str) -> str:
    """Expand `${VAR}`. A URL loses the blanks and quotes around it, which `docker run --env-file` leaves in place."""
    value = expand(value, os.environ)
    bare = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip()).strip()
    return bare if "://" in bare else value


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _config(settings: Node, path: Path) -> Config:
    root, problems = path.parent, ProblemList(path)
    entry = validate(settings, "config", problems, closed=True)
    mutations = _folder(entry, "mutations", root, "docs/spec/mutations")
    config = Config(
        root,
        specs=_folder(entry, "specs", root, "docs/spec/data"),
        mutations=mutations,
        witnesses=_folder(entry, "witnesses", root) if entry.text("witnesses") else mutations.parent / "witnesses",
        source=_source(entry, root, problems),
        title=entry.text("title"),
        extensions=tuple(_extension(name, root) for name in entry.texts("extensions")),
        scratch=_expanded(entry.text("scratch")) or None,
        candidates=tuple(filter(is_expanded, (locate(name, root) for name in entry.texts("candidates")))),
        checks=tuple(expand(pattern, os.environ) for pattern in entry.texts("checks")),
        checks_location=problems.at(checks) if (checks := entry.get("checks")) else None,
        remote=_remote(remote) if (remote := entry.get("remote")) else None,
    )
    config = replace(config, dialect=_dialect(entry, config, problems))
    config = _with_dbt(config, entry, problems)
    if python := entry.text("python"):
        config = replace(config, python=locate(python, root) if "/" in python else expand(python, os.environ))
    if share := entry.get("tolerance"):
        config = replace(config, tolerance=problems.attempt(share, lambda: parse_share(entry.text("tolerance"))) or 0)
    if limit := entry.get("timeout"):
        config = replace(config, timeout=problems.attempt(limit, lambda: parse_duration(entry.text("timeout"))) or 0)
    if (rows := entry.get("slice")) and isinstance(rows.value, int | float):
        config = replace(config, slice=int(rows.value))
    if (clocks := entry.get("clocks")) and isinstance(clocks.value, dict):
        from hypothesis_ddl.rules.timeline import read_clock

        config = replace(config, clocks=tuple((table, clocks.text(table)) for table in clocks.value))
        for _, text in config.clocks:
            problems.attempt(clocks, partial(read_clock, text))
    if (session := entry.get("settings")) and isinstance(session.value, dict):
        config = replace(config, settings=tuple((name, session.text(name)) for name in session.value))
    if confine := entry.get("confine"):
        config = replace(config, confine=bool(confine.value))
    if seed := entry.get("seed"):
        config = _with_seed(config, seed, problems)
    if len({config.specs, config.mutations, config.witnesses}) < 3:
        line = (entry.get("witnesses") or entry.get("mutations") or entry.get("specs") or entry).line
        problems.add(line, "Two of `specs`, `mutations` and `witnesses` are one folder.", "Give each its own.")
    problems.settle()
    return config


def _folder(entry: CheckedNode, key: str, root: Path, fallback: str = "") -> Path:
    if written := entry.text(key):
        return root / require_expanded(locate(written, root), f"`{key}`")
    usual = root / "suites" / key
    return root / fallback if not os.path.lexists(usual) and os.path.lexists(root / fallback) else usual


def _source(entry: CheckedNode, root: Path, problems: ProblemList) -> Source | None:
    given = sorted((written.line, kind) for kind in SourceKind if (written := entry.get(kind)))
    if not given:
        ini = root / "alembic.ini"
        return Source(SourceKind.ALEMBIC, str(ini), Location(ini)) if os.path.lexists(ini) else None
    (line, kind), *others = given
    for other_line, other in others:
        problems.add(other_line, f"`{other}` is a second baseline, after `{kind}` on line {line}.", "Keep one.")
    in_package = kind is SourceKind.ALEMBIC and IN_PACKAGE.match(entry.text(kind))
    value = entry.text(kind) if kind is SourceKind.PROVISION or in_package else locate(entry.text(kind), root)
    if kind is SourceKind.DATABASE and is_expanded(value) and url_scheme(value) and not server_of_url(value):
        problems.add(line, "`database` is a URL of a kind that gameable cannot read.", DATABASE_ADVICE)
    elif kind in (SourceKind.ALEMBIC, SourceKind.SCHEMA) and url_scheme(value):
        problems.add(line, f"`{kind}` is a file's path, not a URL.", "For a snapshot, use `database`.")
    return Source(kind, value, Location(problems.path, line))


def _with_dbt(config: Config, entry: CheckedNode, problems: ProblemList) -> Config:
    """A dbt_project.yml at the root is the baseline, unless the project has another one or specs of its own."""
    written = entry.get("dbt")
    if written is None:
        is_bare = not (config.source or config.checks or os.path.lexists(config.specs))
        return replace(config, dbt=config.root) if is_bare and os.path.lexists(config.root / DBT_PROJECT) else config
    folder = _folder(entry, "dbt", config.root)
    if config.source and entry.get(config.source.kind):
        problems.add(written.line, f"`dbt` is a second baseline, beside `{config.source.kind}`.", "Keep one.")
    elif not os.path.lexists(folder / DBT_PROJECT):
        problems.add(written.line, f"There is no {DBT_PROJECT} in that folder.", "Give the dbt project's folder.")
    return replace(config, dbt=folder, source=None)


def _dialect(entry: CheckedNode, config: Config, problems: ProblemList) -> str:
    """The dialect that the settings name or imply. Which engine made a database file is seen when it is opened."""
    source, written, scratch = config.source, entry.get("dialect"), entry.get("scratch")
    database = source.value if source and source.kind is SourceKind.DATABASE else ""
    named = engine_named(entry.text("dialect")) if entry.text("dialect") else None
    # `scratch` means a server even while its variable is unset.
    scratch_server = (server_of_url(config.scratch or "") or SERVERS[0]) if scratch else None
    if scratch and scratch_server and is_expanded(config.scratch or "") and not server_of_url(config.scratch or ""):
        advice = f"Write {scratch_server.dialect}://user@host/database."
        problems.add(scratch.line, f"`scratch` is not a {scratch_server.title} URL.", advice)
    server = server_of_url(database)
    if not database or not is_expanded(database):
        return (named or server or scratch_server or DEFAULT_ENGINE).dialect
    engine = server or (named if named and named.signature else DEFAULT_ENGINE)
    if written and named is not engine:
        actual = server.dialect if server else "a file"
        problems.add(written.line, f"`dialect` is {written.value}, but `database` is {actual}.", "Remove it.")
    return engine.dialect


def _extension(name: str, root: Path) -> str:
    """The extension's path. A bare name that is no file of the project is left to the system's library search."""
    path = locate(name, root)
    is_here = any(os.path.lexists(path + suffix) for suffix in ("", ".so", ".dylib", ".dll"))
    name = expand(name, os.environ)
    return path if is_here or "/" in name else name


def _with_seed(config: Config, entry: CheckedNode, problems: ProblemList) -> Config:
    value = locate(str(entry.value), config.root)
    if not is_expanded(value):
        return replace(config, unread_seed=value)
    if not os.path.lexists(value):
        problems.add(entry.line, "`seed` names no file.", "Give the path of a SQL file, relative to this one.")
        return config
    try:
        return replace(config, seed=Script(read_text(Path(value)), Location(Path(value), 1)))
    except InputError as error:
        problems.found += error.problems
        return config


def _remote(entry: CheckedNode) -> Remote:
    def words(key: str) -> tuple[str, ...]:
        return tuple(expand(word, os.environ) for word in entry.texts(key))

    remote = Remote(
        host="".join(words("host")),
        database="".join(words("database")),
        ssh_options=words("ssh-options"),
        wrapper=words("wrapper"),
        extensions=words("extensions"),
        scratch_dir="".join(words("scratch-dir")) or None,
    )
    cap = entry.get("max-bytes")
    return replace(remote, max_bytes=int(cap.value)) if cap and isinstance(cap.value, int | float) else remote


_TABLE = ("tool", "gameable")
_HEADER_OR_KEY = re.compile(r"""\s*(?:\[+([\w\s."'-]+)\]+\s*(?:#.*)?$|([\w\s."'-]+)=)""")

Keys = tuple[str, ...]


def read_settings(path: Path) -> Node | None:
    """The settings in a TOML file. None for a pyproject.toml without `[tool.gameable]`."""
    text = read_text(path, max_bytes=MAX_BYTES)
    shared = path.name == "pyproject.toml"
    # Another tool's broken file is not ours to complain of.
    if shared and "gameable" not in text:
        return None
    data = _parse(text, path)
    tools = data.get("tool")
    if isinstance(tools, dict) and "gameable" in tools and (shared or len(data) == 1):
        return _node(tools["gameable"], _TABLE, _lines(text), 1)
    return None if shared else _node(data, (), _lines(text), 1)


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        reason, _, place = str(error).partition(" (at ")
        number = re.match(r"line (\d+)", place)
        line = int(number[1]) if number else text.rstrip().count("\n") + 1 if place else None
        advice = "Write each key once, as key = \"text\", with straight quotes; use 'single' ones around a backslash."
        pasted = pasting_advice(text.split("\n")[line - 1 : line]) if line else None
        raise InputError(Problem(f"Invalid TOML: {reason}.", pasted or advice, Location(path, line))) from None


def _lines(text: str) -> dict[Keys, int]:
    """The line on which each table and key first stands, which tomllib does not tell."""
    lines: dict[Keys, int] = {}
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _HEADER_OR_KEY.match(line[:200]):
            keys = tuple(part.strip(" \t\"'") for part in (match[1] or match[2]).split("."))
            if match[1]:
                table, keys = keys, ()
            for size in range(len(keys) + 1):
                lines.setdefault(table + keys[:size], number)
    return lines


def _node(value: Any, keys: Keys, lines: dict[Keys, int], line: int, depth: int = 0) -> Node:
    """A TOML value as a Node. One that has no line of its own, as in an inline table, takes its parent's."""
    line = lines.get(keys, line)
    if depth > MAX_DEPTH:
        return Node(None, line)
    if isinstance(value, dict):
        children = {key: _node(child, (*keys, key), lines, line, depth + 1) for key, child in value.items()}
        return Node(children, line, keys=children)
    if isinstance(value, list):
        return Node([_node(item, keys, lines, line, depth + 1) for item in value], line)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return Node(value if isinstance(value, int | float) else text, line, text)
