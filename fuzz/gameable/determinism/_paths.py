"""Scans files and trees of Python, JavaScript, TypeScript and SQL."""

from __future__ import annotations

import codecs
import errno
import os
import re
import tokenize
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import decode_source
from pathlib import Path

from gameable.determinism._javascript import scan_javascript
from gameable.determinism._python import scan_python
from gameable.determinism._results import Comment, DeterminismError, ForbiddenUse, Hazard, Violation
from gameable.determinism._sql import scan_sql, sql_comments

NOTHING_SCANNED = "No Python, JavaScript, TypeScript or SQL file was found, tests aside, so nothing was scanned."

_SCANNERS: dict[str, Callable[[str], tuple[list[ForbiddenUse], list[Comment]]]] = {
    **dict.fromkeys((".py", ".pyw"), scan_python),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".tsx"), scan_javascript),
    **dict.fromkeys((".ts", ".mts", ".cts"), partial(scan_javascript, jsx=False)),  # There, `<T>x` is a cast.
    ".sql": lambda text: (scan_sql(text), sql_comments(text)),
}
_LEFT_OUT_FOLDERS = {"test", "tests", "__tests__", "node_modules", "__pycache__", ".git", ".hg", ".svn"}
_TEST_STEM = re.compile(r"conftest|tests?|test_.*|.*(_test|\.test|\.spec)")
_IGNORE = re.compile(r"\bdeterminism:\s*ignore(?![\w-])(?P<reason>[^\n#]*(?:#\d[^\n]*)?)", re.IGNORECASE)

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Scan:
    files: int
    violations: tuple[Violation, ...]
    unsupported: tuple[Path, ...]
    """Files that were named, but are in no language that is read here."""


def scan_paths(paths: _Path | Iterable[_Path]) -> list[Violation]:
    """The forbidden tokens in these files and trees, each with its `file`, `line`, `token` and `kind`.

    A file that cannot be read or parsed is a violation. Raises `FileNotFoundError` for a path that does not exist,
    and `DeterminismError` where there was no file to scan.
    """
    result = scan([paths] if isinstance(paths, str | os.PathLike) else paths)
    if not result.files and not result.violations:
        raise DeterminismError(NOTHING_SCANNED)
    return list(result.violations)


def scan(named: Iterable[_Path]) -> Scan:
    paths = []
    for name in named:
        if not os.path.lexists(name):  # Asked of the text: `Path("")` would be the working directory.
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(name))
        paths.append(Path(name))
    files = 0
    violations: list[Violation] = []
    unsupported = []
    for found in _walk(paths):
        if isinstance(found, Violation):
            violations.append(found)
        elif found.suffix.lower() in _SCANNERS:
            files += 1
            violations += (Violation(found, hit.line, hit.token, hit.kind) for hit in _scan_file(found))
        elif found in paths:
            unsupported.append(found)
    return Scan(files, tuple(violations), tuple(unsupported))


def _walk(paths: list[Path]) -> Iterator[Path | Violation]:
    """Each file once, in order of name, through links too. A path that was named is never left out."""
    seen = set()
    pending = paths[::-1]
    while pending:
        path = pending.pop()
        # A link may give a file another extension, and so another scanner or none.
        identity = os.path.realpath(path), path.suffix.lower()
        if identity in seen:
            continue
        seen.add(identity)
        try:
            if path.is_dir():
                pending += sorted((child for child in path.iterdir() if not _left_out(child)), reverse=True)
            else:
                yield path
        except OSError as error:
            yield Violation(path, 1, f"unreadable ({error.strerror})", Hazard.UNREADABLE)


def _left_out(path: Path) -> bool:
    # Unlike pathlib's, these tests never raise, so an unreadable folder is reported under its own name.
    if os.path.isdir(path):  # noqa: PTH112
        return path.name.lower() in _LEFT_OUT_FOLDERS or os.path.lexists(path / "pyvenv.cfg")
    return _TEST_STEM.fullmatch(path.stem.lower()) is not None


def _scan_file(path: Path) -> list[ForbiddenUse]:
    scanner = _SCANNERS[path.suffix.lower()]
    try:
        if not path.is_file():  # Reading a pipe would never end.
            return [ForbiddenUse(1, "unreadable (not a regular file)", Hazard.UNREADABLE)]
        hits, comments = scanner(_decode(path.read_bytes(), python=scanner is scan_python))
    except OSError as error:
        return [ForbiddenUse(1, f"unreadable ({error.strerror})", Hazard.UNREADABLE)]
    except SyntaxError as error:
        return [ForbiddenUse(error.lineno or 1, f"unparsable ({error.msg})", Hazard.UNREADABLE)]
    except (ValueError, LookupError, RecursionError, MemoryError, tokenize.TokenError) as error:
        return [ForbiddenUse(1, f"unparsable ({error})", Hazard.UNREADABLE)]
    return _apply_ignores(hits, comments)


def _decode(data: bytes, *, python: bool) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16")
    elif python:
        text = decode_source(data)
    else:
        text = data.decode("utf-8-sig", errors="replace")  # Every forbidden token is ASCII.
    if "\0" in text:
        raise ValueError("it holds NUL bytes; save it as UTF-8")
    return re.sub(r"\r\n?", "\n", text)


def _apply_ignores(hits: list[ForbiddenUse], comments: list[Comment]) -> list[ForbiddenUse]:
    ignored, unexplained = set(), []
    for comment in comments:
        if match := _IGNORE.search(comment.text):
            line = comment.line + comment.text.count("\n", 0, match.start())
            if re.search(r"[^\W_]", match["reason"]):
                ignored.add(line)
            else:
                unexplained.append(ForbiddenUse(line, "ignore without a reason", Hazard.IGNORE))
    kept = [hit for hit in hits if hit.line not in ignored or hit.kind is Hazard.UNREADABLE]
    return sorted(dict.fromkeys([*kept, *unexplained]), key=lambda hit: hit.line)
