"""Plain SQL files as determiners: finding them, and reading each as one probe."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from gameable._files.validation import UNFILLED_ADVICE, ProblemList, check_spaces, check_unit
from gameable._files.values import probe_from_words, unfilled_variables
from gameable._model.errors import InputError, Location, Problem, shown
from gameable._model.project import Config
from gameable._model.specs import QueryProbe
from gameable._model.variables import require_expanded
from hypothesis_ddl.sql import Lexer, Token, TokenKind

_COMPARE = re.compile(
    r"^[^\w\n]*compare\b[ \t]*(?P<colon>[:=]?)(?P<words>.*?)(?:[ \t]--.*|\*/.*|;[ \t]*)?$", re.IGNORECASE | re.MULTILINE
)
_PARAMETER = re.compile(r"""(?<![^\s(,=<>])(?:[:@$][A-Za-z_]\w*+(?![$\]])|:'\w+'|\{\w+\}|\{\{.*?\}\}|\{%.*?%\})""")
_QUERY_STARTS = ("select", "with", "values", "table", "from", "pragma", "show", "explain", "(")


def check_files(config: Config) -> dict[str, list[Path]]:
    """The files that `checks` names, by stem. A pattern that matches none is an error: its checks may have moved."""
    files: dict[str, list[Path]] = {}
    for pattern in config.checks:
        found = _matches(require_expanded(pattern, "`checks`"), config.root)
        if not found:
            advice = 'Name SQL files relative to the project\'s root, as in checks = ["monitoring/*.sql"].'
            raise InputError(Problem(f"No file matches {shown(pattern)} of `checks`.", advice, config.checks_location))
        for path in found:
            files[path.stem] = list(dict.fromkeys((*files.get(path.stem, ()), path)))
    return files


def _matches(pattern: str, root: Path) -> list[Path]:
    """The SQL files that a glob or a folder names.

    `.sql` matches in any letter case, and names that start with `.` or `_` are left out.
    """
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 - Path.expanduser raises on an unknown user.
    if os.path.isdir(root / pattern):  # noqa: PTH112 - Path.is_dir raises in a folder that we may not enter.
        pattern = f"{glob.escape(pattern)}/*"
    pattern = re.sub(r"(?i)\.sql$|(?<=\*)$", ".[sS][qQ][lL]", re.sub(r"\*\*$", "**/*", pattern))
    paths = (Path(os.path.normpath(root / name)) for name in glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    return sorted(path for path in paths if not path.name.startswith((".", "_")) and not path.is_dir())


def parse_check(text: str, path: Path) -> tuple[QueryProbe, tuple[Problem, ...]]:
    """The file's query, which lists bad rows unless a comment before it says `compare: gte 100`; and its warnings."""
    problems, tokens = ProblemList(path), list(Lexer().tokenize(text))
    code = [token for token in tokens if token.key != ";"]
    if not code:
        raise InputError(Problem("This check holds no query.", "Write one, or remove the file.", Location(path, 1)))
    start = code[0].start
    _check_variables(text, tokens, problems)
    if not problems.found:
        _check_one_query(text, tokens, code, problems)
    query, line = text[start : code[-1].end], _line(text, start)
    check_spaces(query, line, problems)
    probe = _probe_with_assertion(text, query, tokens, problems)
    return replace(probe, label=path.name, location=Location(path, line)), problems.settle()


def _check_variables(text: str, tokens: list[Token], problems: ProblemList) -> None:
    """Refuse template variables. Nothing fills them in, and one inside a string could keep the check green for ever."""
    starts = {token.start for token in tokens if token.kind is TokenKind.SYMBOL}
    found = {match[0]: match.start() for match in reversed([*_PARAMETER.finditer(text)]) if match.start() in starts}
    found |= {name: text.find(name, tokens[0].start) for name in unfilled_variables(text) if name not in found}
    for name, offset in found.items():
        problems.add(_line(text, offset), f"Nothing fills in the template variable {shown(name)}.", UNFILLED_ADVICE)


def _check_one_query(text: str, tokens: list[Token], code: list[Token], problems: ProblemList) -> None:
    first = code[0]
    if first.key not in _QUERY_STARTS and first.kind is not TokenKind.UNCLOSED:
        message = f"A check is a query, and this starts with {shown(text[first.start :].partition(chr(10))[0])}."
        problems.add(_line(text, first.start), message, "Keep the query alone, or leave the file out of `checks`.")
    elif end := next((each for each in tokens if each.key == ";" and first.start < each.start < code[-1].start), None):
        second = next(token for token in code if token.start > end.start)
        advice = "Give each query a file of its own."
        problems.add(_line(text, second.start), "A check is one query, and more follows it here.", advice)


def _probe_with_assertion(text: str, query: str, tokens: list[Token], problems: ProblemList) -> QueryProbe:
    """The query as a probe, with the assertion of its opening comments.

    An assertion in any later comment is refused, since passing over it would change the check.
    """
    probes: list[QueryProbe] = []
    for start, end in zip((0, *(t.end for t in tokens)), (*(t.start for t in tokens), len(text)), strict=True):
        for found in _COMPARE.finditer(text[start:end]):
            line = _line(text, start + found.start())
            try:
                probes.append(probe_from_words(query, found["words"]))
            except ValueError as error:
                if found["colon"] and not start:
                    problems.add(line, str(error), "")
                continue
            if not found["words"].strip().endswith(("'", '"')):
                for compare in probes[-1].compare:
                    check_unit(compare.op, compare.value, line, problems)
            if start or probes[1:]:
                problems.add(line, "This `compare` would not be read.", "Keep one, in a comment above the query.")
    return probes[0] if probes else QueryProbe(query, no_rows=True)


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
