"""Asks git what has changed. It only reads."""

from __future__ import annotations

import json
import os
import subprocess
from functools import cache, partial
from pathlib import Path

from gameable._model.change import Change
from gameable._model.errors import CouldNotVerify, InputError, Problem, shown

_FETCH = "Fetch it with its history. On GitHub, give actions/checkout `fetch-depth: 0`."


def change_since(ref: str, root: Path) -> Change:
    """How the working tree of the repository around `root` differs from its merge base with `ref`."""
    top = _git(root, "rev-parse", "--show-toplevel")
    if top.returncode:
        reason = top.stderr.decode(errors="replace").strip()
        raise InputError(Problem(f"--since needs a git repository: {reason}.", "Run it in a clone, or leave it out."))
    repository = Path(os.fsdecode(top.stdout.removesuffix(b"\n")))
    merge_base = _git(repository, "merge-base", "--end-of-options", ref, "HEAD")
    if merge_base.returncode:
        raise InputError(Problem(f"git knows no revision {shown(ref)} that shares history with HEAD.", _FETCH))
    base = merge_base.stdout.decode().strip()
    names = _names(repository, "diff", "--name-only", "--no-renames", "-z", base, "--")
    names += _names(repository, "ls-files", "--others", "--exclude-standard", "-z")
    files = frozenset(repository / name for name in names)
    return Change(ref, files, cache(partial(_text_at, repository, base)), _text_now)


def _names(repository: Path, *arguments: str) -> list[str]:
    ended = _git(repository, *arguments)
    if ended.returncode:
        raise CouldNotVerify(f"git could not say what has changed: {ended.stderr.decode(errors='replace').strip()}")
    return [os.fsdecode(name) for name in ended.stdout.split(b"\0") if name]


def _text_at(repository: Path, commit: str, path: Path) -> str:
    name = path.resolve().relative_to(repository).as_posix()
    return _decoded(_git(repository, "cat-file", "blob", f"{commit}:{name}").stdout)


def _text_now(path: Path) -> str:
    return _decoded(path.read_bytes()) if path.is_file() else ""


def _decoded(data: bytes) -> str:
    """The text is only compared and searched for names, so no file is refused. Git may have changed the line ends."""
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, cwd=folder, input=b"", capture_output=True, check=False)
    except OSError as error:
        raise CouldNotVerify(f"--since needs git, which could not be started: {error.strerror}.") from None
