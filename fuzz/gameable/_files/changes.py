"""Asks git which files a branch has changed."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from gameable._model.errors import InputError, Problem


def changed_since(revision: str, root: Path) -> frozenset[Path]:
    """The files that differ from the merge base with that revision, whether or not they are committed or added."""
    top = Path(_git(root, revision, "rev-parse", "--show-toplevel").strip())
    base = _git(top, revision, "merge-base", "--end-of-options", revision, "HEAD").strip()
    names = _git(top, revision, "diff", "--name-only", "-z", base, "--")
    names += _git(top, revision, "ls-files", "--others", "--exclude-standard", "-z")
    return frozenset((top / name).resolve() for name in names.split("\0") if name)


def _git(folder: Path, revision: str, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise InputError(Problem(f"--since needs git: {error}.", "Install it.")) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip() or "they have no commit in common"
        cure = "In CI, fetch the history first, as with `fetch-depth: 0`."
        raise InputError(Problem(f"git cannot compare with {revision}: {said}.", cure))
    return os.fsdecode(done.stdout)
