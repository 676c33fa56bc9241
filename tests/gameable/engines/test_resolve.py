import sys

import pytest

from gameable._engines.resolve import target_for_database
from gameable._model.clock import Clock
from gameable._model.engines import ENGINES
from gameable._model.errors import CouldNotVerify, InputError
from gameable._model.project import Config
from hypothesis_ddl.dialects import DIALECTS
from tests.support.sqlite import local_target


def test_the_flag_outranks_our_variable_which_outranks_the_older_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GAMEABLE_TARGET", "")
    monkeypatch.delenv("JOSH_SUBSTRATE_TARGET", raising=False)
    assert local_target(tmp_path, None).name == "local"
    monkeypatch.setenv("JOSH_SUBSTRATE_TARGET", "local:/c.db")
    assert local_target(tmp_path, None).name == "local:/c.db"
    monkeypatch.setenv("GAMEABLE_TARGET", "local:/b.db")
    assert local_target(tmp_path, None).name == "local:/b.db"
    assert local_target(tmp_path, "local:/a.db").name == "local:/a.db"


@pytest.mark.parametrize(
    "value", ["prod", "local:app.db", "local:", "mysql://me:secret@db/x", "host=db password=secret", "me:secret@db"]
)
def test_a_wrong_target_names_its_origin_and_no_password(tmp_path, monkeypatch, value):
    monkeypatch.setenv("GAMEABLE_TARGET", value)
    with pytest.raises(InputError, match="GAMEABLE_TARGET") as error:
        local_target(tmp_path, None)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("value", ["app.db", "sqlite:///app.db", "sqlite+aiosqlite:///{}/app.db?timeout=5"])
def test_db_is_a_path_from_the_working_directory_or_a_url(tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    target = target_for_database(value.format(tmp_path), Config.default(tmp_path / "project"), Clock())
    assert target.name == f"local:{tmp_path}/app.db"


def test_db_refuses_another_engine(tmp_path):
    with pytest.raises(InputError, match="mysql://…"):
        target_for_database("mysql://me:secret@db/x", Config.default(tmp_path), Clock())


@pytest.mark.parametrize(("value", "dialect"), [("postgresql+asyncpg:///x", "sqlite"), ("local", "postgresql")])
def test_postgresql_without_its_driver_says_how_to_install_it(tmp_path, monkeypatch, value, dialect):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(CouldNotVerify, match=r"\[postgres\]"):
        local_target(tmp_path, value, dialect=dialect)


def test_both_registries_name_the_same_engines():
    assert [engine.dialect for engine in ENGINES] == list(DIALECTS)
