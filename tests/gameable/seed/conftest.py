import pytest

from tests.support.projects import Project
from tests.support.schemas import connect


@pytest.fixture
def seed(tmp_path):
    """Runs `gameable seed` on a schema, and applies its output with foreign keys on. Gives the run and the database."""

    def run(ddl, *args, exit=0):
        done = Project(tmp_path, ddl).call("seed", *args)
        assert done.exit == exit, done.err
        db = connect(ddl)
        db.execute(f"PRAGMA foreign_keys = ON; {done.out}").fetchall()
        assert not db.in_transaction
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        return done, db

    return run
