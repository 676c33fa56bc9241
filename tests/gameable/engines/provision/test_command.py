"""A baseline that a `provision` command builds."""

import shlex
import sys
from dataclasses import replace

import pytest

from gameable._engines.provision import build
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Config, Source, SourceKind
from tests.support.migrations import is_empty
from tests.support.needs import need_confinement

PYTHON = shlex.quote(sys.executable)
OPEN = "import os, sqlite3\ndb = sqlite3.connect(os.environ['SUBSTRATE_DB_PATH'])\n"


@pytest.fixture
def provision(tmp_path, throwaway):
    need_confinement()

    def run(command=f"{PYTHON} make.py", script="", timeout=30):
        (tmp_path / "make.py").write_text(script)
        source = Source(SourceKind.PROVISION, command, Location(tmp_path / "gameable.toml", 3))
        build(source, f"sqlite:///{throwaway}", replace(Config.default(tmp_path), timeout=timeout), is_empty)

    return run


def test_it_runs_in_the_root_and_both_variables_name_the_throwaway_database(provision, built, throwaway, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///real.db")
    provision(script=OPEN + "db.execute('CREATE TABLE made AS SELECT ? AS url', [os.environ['DATABASE_URL']])")
    assert built("SELECT url FROM made") == [f"sqlite:///{throwaway}"]


def test_a_failure_shows_the_error_and_its_line_in_place_of_the_traceback(provision, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BaselineError) as raised:
        provision(script=OPEN + "db.execute('DROP TABLE absent')")
    assert str(raised.value) == (
        "gameable.toml:3: The provision command failed (exit 1). "
        "make.py:3: sqlite3.OperationalError: no such table: absent"
    )


def test_a_password_in_its_output_is_hidden(provision):
    with pytest.raises(BaselineError, match=r"app:\*\*\*@db"):
        provision("echo cannot reach postgresql://app:hunter2@db/app; false")


@pytest.mark.parametrize(
    ("command", "words"),
    [("true", "left the throwaway database empty"), ('yes | head -99 > "$SUBSTRATE_DB_PATH"', "cannot be read")],
)
def test_success_without_a_database_is_an_error(provision, command, words):
    with pytest.raises(BaselineError, match=words):
        provision(command)


@pytest.mark.parametrize(
    ("command", "words"),
    [("./absent-program", "program that is missing"), ("exit 77", "exit 77"), ("sleep 60", "20 times `timeout`")],
)
def test_trouble_could_not_verify(provision, command, words):
    with pytest.raises(CouldNotVerify, match=words):
        provision(command, timeout=0.02 if "sleep" in command else 30)
