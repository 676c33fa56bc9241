"""The options and arguments that commands share."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import click

from gameable._cli.output import Output
from gameable._model.engines import HEADER_BYTES, TARGET_FORMS, engine_of_header
from gameable._model.errors import GameableError
from gameable._model.results import Shard

Callback = Callable[..., None]
_SOURCES = (".yaml", ".yml", ".toml", ".ini", ".sql", ".py", ".sh", ".js", ".ts")


class Parsed(click.ParamType[object]):
    """An option's text, read by a function that raises ValueError with advice."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _not_an_option(text: str) -> str:
    """With `--target $UNSET --prometheus FILE`, click would take the second option for the value of the first."""
    if text.startswith("--"):
        raise ValueError(f"it needs a value before {text}.")
    return text


def _parse_shard(text: str) -> Shard:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ValueError(f"{text!r} is no shard. Write K/N with K from 1 to N, such as 2/4.")
    return Shard(int(index), int(count))


def _parse_time(text: str) -> object:
    from gameable._files.values import parse_time

    return parse_time(text)


def _parse_duration(text: str) -> object:
    from gameable._files.values import parse_duration

    return parse_duration(text)


def _parse_share(text: str) -> object:
    from gameable._files.values import parse_share

    return parse_share(text)


class _OutputFile(click.Path):
    """A wrong completion, or a name left out, must not put a report in the place of a database or another input."""

    def __init__(self, *inputs: str) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self._inputs = inputs

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        _TEXT.convert(value, param, ctx)
        path = super().convert(value, param, ctx)
        named = os.fsdecode(os.path.realpath(path))
        database = Path(re.sub(r"[-.](wal|shm|journal)$", "", named))
        with suppress(OSError):
            if (suffix := Path(named).suffix.lower()) in self._inputs and Path(named).is_file():
                self.fail(f"it would overwrite {path!s}, a {suffix} file. Name another file.", param, ctx)
            if database.is_file():
                with database.open("rb") as file:
                    if engine_of_header(file.read(HEADER_BYTES)):
                        what = "a database" if str(database) == named else "part of a database"
                        self.fail(f"{path!s} is {what}. Name another file.", param, ctx)
        return path


_TEXT = Parsed("text", _not_an_option)
DURATION = Parsed("duration", _parse_duration)
SHARE = Parsed("share", _parse_share)
FILE = _OutputFile(*_SOURCES)
MARKUP_FILE = _OutputFile(*_SOURCES, ".json")

target_option = click.option("--target", type=_TEXT, metavar="TARGET", help=f"The database: {TARGET_FORMS}")
now_option = click.option("--now", type=Parsed("time", _parse_time), help="The time that checks see, in ISO 8601.")
since_option = click.option("--since", metavar="REF", help="Only what differs from the merge base with this revision.")
exclude_option = click.option("--exclude", metavar="SELECTOR", multiple=True, help="In a dbt project, leave these out.")
shard_option = click.option("--shard", type=Parsed("K/N", _parse_shard), help="Do only part K of N, for a CI matrix.")


def output_options(callback: Callback) -> Callback:
    """Add --json, --junit, --html and --markdown, and pass them on as `output`."""

    @click.option("--json", "as_json", is_flag=True, help="Print the JSON report, and nothing else.")
    @click.option("--junit", type=MARKUP_FILE, help="Also write a JUnit XML report.")
    @click.option("--html", type=MARKUP_FILE, help="Also write a self-contained HTML report.")
    @click.option("--markdown", type=MARKUP_FILE, help="Also write a short comment for a pull request.")
    @functools.wraps(callback)
    def with_output(
        *, as_json: bool, junit: Path | None, html: Path | None, markdown: Path | None, **rest: object
    ) -> None:
        callback(output=Output(as_json, junit, html, markdown), **rest)

    return with_output


def output_named_in(args: Sequence[str]) -> Output:
    """The report files of a call that click has refused. Its own parser stops at the first mistake."""
    words = []
    for arg in takewhile(lambda arg: arg != "--", args):
        words += arg.split("=", 1) if arg.startswith("--") else [arg]
    values = dict(pairwise(words))

    def file(option: str) -> Path | None:
        if option in values:
            # The mistake may be this very name, such as that of a database.
            with suppress(click.BadParameter):
                return Path(MARKUP_FILE.convert(values[option], None, None))
        return None

    return Output(
        junit=file("--junit"), html=file("--html"), markdown=file("--markdown"), prometheus=file("--prometheus")
    )


def complete_ids(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    """From file names alone, and silent on any mistake: the user is in the middle of a line."""
    from gameable._files.checks import check_files
    from gameable._files.config import load_config
    from gameable._files.project import yaml_files

    try:
        config = load_config(Path.cwd())
        return sorted(id for id in {*yaml_files(config.specs), *check_files(config)} if id.startswith(start))
    except (GameableError, OSError):
        return []
