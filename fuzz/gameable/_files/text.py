"""Reads a text file as people really save it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from gameable._model.errors import InputError, Location, Problem

BOM = "\ufeff"
ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u3000]")
MEGABYTE = 1 << 20
MAX_TEXT_BYTES = 256 * MEGABYTE


def read_text(path: Path, *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The text without a byte order mark, its lines ended by `\\n`."""
    text, _ = read_verbatim(path, max_bytes=max_bytes)
    # A lone \r among other line ends is data, as in a dumped string. Ctrl-Z is DOS's end of file.
    ending = "\r\n" if "\n" in text else "\r"
    return text.lstrip(BOM).removesuffix("\x1a").replace(ending, "\n")


def read_verbatim(path: Path, *, max_bytes: int = MAX_TEXT_BYTES) -> tuple[str, str]:
    """The text and the encoding that turns it back into the very same bytes."""
    raw = _read_bytes(path, max_bytes)
    # Name the byte order, so that the mark stays in the text and is written back as it was.
    encoding = json.detect_encoding(raw).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if raw[0] == 0xFF else "-be"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"The byte 0x{raw[error.start]:02X} is not {encoding.upper()} text."
        raise InputError(Problem(message, "Save the file as UTF-8.", Location(path, line))) from None
    if "\0" in text:
        where = Location(path, text.count("\n", 0, text.index("\0")) + 1)
        raise InputError(Problem("This holds a NUL byte, so it is not text.", "Save the file as UTF-8 text.", where))
    return text, encoding


def pasting_advice(lines: Sequence[str]) -> str | None:
    """The cure for what came along with text that was copied from a page. A parser has refused the last of `lines`."""
    for line in [line for line in lines if line.strip(" ") and not line.lstrip(" ").startswith("#")][-2:]:
        if line.startswith("```"):
            return "Remove the ``` lines: they are Markdown."
        if space := ODD_SPACE.search(line):
            return f"Retype the spaces on this line or the one above: there is a special one, U+{ord(space[0]):04X}."
    return None


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        advice = "Check its permissions." if isinstance(error, PermissionError) else "Check the path."
        raise InputError(Problem(f"Cannot read this file: {error.strerror}.", advice, Location(path))) from None
    if len(raw) > max_bytes:
        message = f"This file is larger than the limit of {max_bytes // MEGABYTE} MB."
        raise InputError(
            Problem(message, "Keep bulk rows in a database, and use that as the baseline.", Location(path))
        )
    return raw
