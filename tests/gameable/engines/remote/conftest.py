import gc
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import apsw
import pytest
import sqlite_vec

from gameable._engines.remote.target import RemoteTarget
from gameable._engines.sqlite.target import SqliteTarget
from gameable._model.clock import Clock
from gameable._model.project import Config
from tests.support.sshd import Sshd, running_sshd

ROWS = """
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT NOT NULL COLLATE NOCASE, score);
INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3);
"""


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@dataclass(frozen=True)
class Site:
    """What the host holds: a database alone in its folder, and an empty scratch-dir. Their names need quoting."""

    sshd: Sshd
    root: Path
    database: Path
    scratch: Path

    def connect(self):
        db = apsw.Connection(str(self.database))
        db.enable_load_extension(True)
        db.load_extension(sqlite_vec.loadable_path())
        return db

    def execute(self, sql, *bindings):
        db = self.connect()
        db.execute(sql, bindings).fetchall()
        db.close()

    def files(self):
        return {path.name: path.read_bytes() for path in self.database.parent.iterdir()}

    def copies(self):
        return [path.name for path in self.scratch.iterdir()]

    def script(self, name, body):
        path = self.root / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def instead_of(self, program, body):
        """A wrapper under which `program` is a script that has the real one in $real."""
        folder = Path(self.script(program, f"real={shutil.which(program)}\n{body}")).parent
        return (self.script("wrapper", f'PATH={folder}:$PATH exec "$@"'),)

    def remote(self, timeout=30, **settings):
        settings = {"scratch_dir": str(self.scratch), "extensions": (sqlite_vec.loadable_path(),), **settings}
        remote = self.sshd.remote(settings.pop("database", self.database), **settings)
        return RemoteTarget(replace(Config.default(self.root), remote=remote, timeout=timeout), Clock())

    def local(self):
        return SqliteTarget(Config.default(self.root), Clock(), self.database)


def make_site(sshd, root):
    site = Site(sshd, root, root / "it's $data" / "live #1?.db", root / 'scr"atch \\ *')
    site.database.parent.mkdir()
    site.scratch.mkdir()
    site.execute(ROWS)
    return site


@pytest.fixture
def site(sshd, tmp_path):
    yield make_site(sshd, tmp_path)
    gc.collect()  # Closes the connection of a target that a traceback still refers to.


@pytest.fixture(scope="module")
def shared_site(sshd, tmp_path_factory):
    return make_site(sshd, tmp_path_factory.mktemp("site"))
