"""The package does its main job outside the checkout, with only its own dependencies."""

import shutil
import sys
import zipfile

import pytest

from tests.support.migrations import App
from tests.support.needs import need
from tests.support.projects import Project, mutation, probe

MIGRATION = """
op.create_table("notes", sa.Column("id", sa.Integer, primary_key=True), sa.Column("body", sa.Text))
op.execute("CREATE VIRTUAL TABLE note_vectors USING vec0(embedding float[8])")
"""


@pytest.fixture
def uv():
    return need(shutil.which("uv"), "uv is missing")


@pytest.fixture
def app(tmp_path):
    """Alembic's stock environment with a sqlite-vec table, and a check that only sees whether that table exists."""
    stock = App(tmp_path / "app", url=None)
    stock.set_url("sqlite:///data/real.db")
    stock.revision(MIGRATION.strip())
    app = Project(stock.root, None, alembic="alembic.ini")
    app.spec("vectors", **probe("SELECT count(*) FROM sqlite_master WHERE name = 'note_vectors'", "eq", 1))
    app.suite("vectors", mutation("dropped", "DROP TABLE note_vectors"))
    return app


def succeed(done):
    assert done.exit == 0, done.out + done.err
    return done


def wheel(app, uv, clone, folder):
    """Built by way of the source distribution, which proves that one too."""
    succeed(app.spawn(uv, "build", "--python", sys.executable, "--out-dir", folder, clone))
    (built,) = folder.glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        top = {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
    assert top == {"gameable", "hypothesis_ddl"}
    return built


def git_url(app, uv, clone, folder):
    return f"gameable @ git+{clone.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_verifies_and_finds_a_witness(app, uv, clone, tmp_path, source):
    venv = tmp_path / "venv"
    succeed(app.spawn(uv, "venv", "--python", sys.executable, venv))
    succeed(app.spawn(uv, "pip", "install", "--python", venv, source(app, uv, clone, tmp_path / "dist")))
    (packages,) = venv.glob("lib/*/site-packages")
    assert not {path.name for path in packages.iterdir()} & {"fuzz", "strategies", "tests", "psycopg", "mypy"}
    assert (packages / "gameable" / "py.typed").exists()

    def run(*args):
        return app.spawn(*args, env={"PATH": f"{venv}/bin:/usr/bin:/bin", "PYTHONPATH": None, "VIRTUAL_ENV": None})

    assert succeed(run("gameable", "verify", "--json")).verdicts == {"dropped": "caught"}
    assert "1 passed" in succeed(run("pytest", "--gameable")).out
    found = run("gameable", "fuzz", "--max-mutants", 200, "--random-seed", 1, "--json", "--html", "fuzz.html")
    assert found.exit == 1, found.out + found.err
    witnesses = {id: result["apply"] for id, result in found.results.items() if result["verdict"] == "gameable"}
    assert any("vec0" in sql and "float[8]" not in sql for sql in witnesses.values())
    assert all(id in (app.root / "fuzz.html").read_text() for id in witnesses)
    replayed = run("gameable", "verify", "--witnesses", "--json")
    assert replayed.verdicts == {"dropped": "caught", **dict.fromkeys(witnesses, "gameable")}
