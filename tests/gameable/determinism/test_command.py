import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gameable._cli.commands import determinism_command as command
from gameable._commands.determinism import _ADVICE
from gameable.determinism._results import Hazard


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    Path("empty").mkdir()
    Path("clean.py").write_text("x = 1\n")
    Path("dirty.ts").write_text("\nMath.random()\n")
    Path("notes.txt").write_text("")
    return lambda *args: CliRunner().invoke(command, args, catch_exceptions=False)


@pytest.mark.parametrize(
    ("args", "code", "text"),
    [
        (["clean.py"], 0, "Scanned 1 file."),
        (["clean.py", "notes.txt"], 0, "notes.txt: warning: Not scanned"),
        (["."], 1, "dirty.ts:2:Math.random"),
        (["empty"], 77, "nothing was scanned"),
        (["notes.txt"], 77, "nothing was scanned"),
        (["clean.py", "gone"], 2, "'gone' does not exist"),
        ([], 2, "Missing argument"),
    ],
)
def test_the_exit_code_and_the_output_tell_the_outcome(run, args, code, text):
    result = run(*args)
    assert result.exit_code == code
    assert text in result.output


def test_json_gives_file_line_and_token_apart(run):
    report = json.loads(run(".", "--json").stdout)
    assert (report["command"], report["exit"]) == ("determinism", 1)
    (hit,) = report["problems"]
    assert (hit["location"], hit["token"]) == ({"file": "dirty.ts", "line": 2}, "Math.random")


def test_every_kind_has_its_advice():
    assert set(_ADVICE) == set(Hazard)
