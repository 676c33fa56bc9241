"""The specs on a real file that holds a suite's seed."""

import shutil
from contextlib import closing

import apsw
import pytest
import sqlite_vec

from gameable._engines.provision import build
from gameable._model.project import Config, Source, SourceKind
from tests.support.migrations import is_empty
from tests.support.needs import need


@pytest.fixture
def load(reference, tmp_path):
    def loaded(name):
        path = tmp_path / "substrate.db"
        source = Source(SourceKind.ALEMBIC, str(reference.root / "migrations/alembic.ini"))
        build(source, f"sqlite:///{path}", Config.default(reference.root), is_empty)
        connection = apsw.Connection(str(path))
        connection.enable_load_extension(True)
        connection.load_extension(sqlite_vec.loadable_path())
        connection.execute(reference.read(f"mutations/{name}.yaml")["seed"])
        return closing(connection)

    return loaded


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("crs-reports", {"crs_reports": 23211}),
        ("legislators-and-committees", {"legislators": 12780, "committees": 230, "committee_memberships": 3879}),
    ],
)
def test_a_seed_has_the_size_of_a_loaded_system_and_no_orphans(load, name, counts):
    with load(name) as database:
        assert {table: database.execute(f"SELECT count(*) FROM {table}").get for table in counts} == counts
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []


@pytest.mark.parametrize(
    ("name", "table", "column"),
    [
        ("substrate-vector-pipeline", "chunk_embedding_jobs", "model_id"),
        ("roll-call-votes", "roll_call_votes", "source_url"),
        ("statements-of-administration-policy", "saps", "source_url"),
    ],
)
def test_a_command_sees_damage_that_the_probes_do_not(reference, load, name, table, column):
    need(shutil.which("sqlite3"), "no sqlite3 program")
    with load(name) as database:
        run = ("run", name, "--target", f"local:{database.filename}")
        assert reference.report(*run)["exit"] == 0
        # An index that holds none of the table's rows.
        database.execute(f"""
            CREATE INDEX torn ON {table} (length({column}) + 0) WHERE 0;
            PRAGMA writable_schema = ON;
            UPDATE sqlite_schema SET sql = replace(sql, 'WHERE 0', 'WHERE {column} <> ''x''') WHERE name = 'torn';
        """)
    assert reference.report(*run, "--probe")["exit"] == 0
    assert reference.report(*run)["exit"] == 1
