"""Scan sources for forbidden operations, and report each with its cure."""

from __future__ import annotations

from pathlib import Path

from gameable._model.errors import CouldNotVerify, Exit, InputError, Location, Problem
from gameable._model.results import Report
from gameable.determinism._paths import NOTHING_SCANNED, scan

_ADVICE = {
    "randomness": ("Randomness.", "Pass the values in."),
    "clock": ("Reads the clock.", "Pass the time in."),
    "timer": ("Depends on timing.", "Leave the waiting to the caller."),
    "network": ("Uses the network.", "Pass the data in."),
    "file-system": ("Uses the file system.", "Pass the data in."),
    "async": ("Depends on scheduling.", "Keep this code synchronous."),
    "float": ("Floating point.", "Use integers, such as basis points."),
    "identity": ("Differs between processes.", "Use a digest of the content."),
    "environment": ("Depends on the process or the machine.", "Pass the value in."),
    "unordered": ("Any rows may be returned.", "Add ORDER BY on a unique key."),
    "dynamic": ("No scan can tell what this reaches.", "Name the operation directly."),
    "unreadable": ("The file is not known to be clean.", "Repair it, or leave it out of the paths."),
    "ignore": ("It hides nothing.", "Write `determinism: ignore -- why this is safe`."),
}


def scan_report(paths: tuple[str, ...]) -> Report:
    try:
        result = scan(paths)
    except FileNotFoundError as error:
        raise InputError(Problem(f"{error.filename!r} does not exist.", "Name a source file or a folder.")) from None
    if not result.files and not result.violations:
        raise CouldNotVerify(NOTHING_SCANNED)
    problems = [
        Problem(*_ADVICE[found.kind], Location(found.file.absolute(), found.line), token=found.token)
        for found in result.violations
    ]
    skipped = [
        Problem("Not scanned: it is no Python, JavaScript, TypeScript or SQL file.", "", Location(path), warning=True)
        for path in map(Path.absolute, result.unsupported)
    ]
    return Report(
        "determinism",
        Exit.FAILED if problems else Exit.OK,
        problems=(*problems, *skipped),
        notes=(f"Scanned {result.files:,} {'file' if result.files == 1 else 'files'}.",),
    )
