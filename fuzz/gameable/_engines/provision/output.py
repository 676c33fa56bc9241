"""Cleans the output of another program before it is shown: no passwords, and no tracebacks."""

from __future__ import annotations

import re
from pathlib import Path

from gameable._model.errors import Location
from gameable._model.secrets import redact

_HEADING = re.compile(r"(Exception Group )?Traceback \(most recent call last\):")
_FRAME = re.compile(r'\s+File "(.+)", line (\d+)')
_CHAINED = ("The above exception was", "During handling of the above", "(Background on this error")
_LIBRARY = re.compile(r"^<|[/\\](site-packages|dist-packages|python3\.\d+)[/\\]")


def without_passwords(text: str, own: str | None) -> str:
    """Hide whatever is written like a password, and the one that we handed out wherever it stands alone."""
    return redact(re.sub(rf"(?<!\w){re.escape(own)}(?!\w)", "***", text) if own else text)


def without_tracebacks(output: str) -> str:
    """Each Python traceback becomes its error, after the last place in the user's own code."""
    kept: list[str] = []
    place, inside = "", False
    for line in output.splitlines():
        if frame := _FRAME.match(line):
            inside = True
            if not _LIBRARY.search(frame[1]):
                place = f"{Location(Path(frame[1]), int(frame[2]))}: "
        elif heading := _HEADING.search(line):
            inside = True
            kept.append(line[: heading.start()].rstrip(" +|"))
        elif not (inside and line.startswith(" ")) and not line.startswith(_CHAINED):
            kept.append(place + line)
            place, inside = "", False
    return "\n".join(line for line in kept if line.strip())
