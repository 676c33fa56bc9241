from contextlib import closing

import apsw
import pytest

from tests.support.migrations import App


@pytest.fixture
def throwaway(tmp_path):
    folder = tmp_path / "100% a folder"
    folder.mkdir()
    return folder / "throwaway.db"


@pytest.fixture
def make_app(tmp_path, throwaway, monkeypatch):
    for variable in ("PYTHONDONTWRITEBYTECODE", "DATABASE_URL"):
        monkeypatch.delenv(variable, raising=False)
    return lambda template="generic", url=f"sqlite:///{throwaway}": App(tmp_path / "app", url, template)


@pytest.fixture
def app(make_app):
    return make_app()


@pytest.fixture
def built(throwaway):
    """Asks the throwaway SQLite database."""

    def ask(query="SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'alembic_version' ORDER BY 1"):
        with closing(apsw.Connection(str(throwaway))) as connection:
            return [value for (value,) in connection.execute(query)]

    return ask
