"""Standard output and error may be closed, full or unread. None of that may look like a red verdict."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click


def prepare() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        if hasattr(stream := getattr(sys, name), "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def say(text: str | bytes, *, err: bool = False, colour: bool | None = None) -> bool:
    """Write the text as it is. False if it was lost: a reader that left, as `head` does, has all that it wanted."""
    try:
        click.echo(text, nl=False, err=err, color=colour)
    except OSError as error:
        _discard(err=err)
        if isinstance(error, BrokenPipeError):
            return True
        if not err:
            say(f"Cannot write to standard output: {error.strerror}.\n", err=True)
        return False
    return True


def _discard(*, err: bool) -> None:
    """Python flushes the stream once more at exit, and exits 120 if that fails."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())
