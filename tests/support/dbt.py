"""The lending library in tests/gameable/dbt/library, built by a real dbt."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import duckdb

from gameable._engines.throwaway import Throwaway
from tests.support.needs import need
from tests.support.postgres import server
from tests.support.projects import CHECKOUT, Project

LIBRARY = CHECKOUT / "tests/gameable/dbt/library"


# 1.12 downloads from GitHub while it installs.
PACKAGES = ("dbt-core>=1.11,<1.12", "dbt-duckdb", "dbt-postgres")


@cache
def dbt_program():
    """The dbt that GAMEABLE_TEST_DBT names. Without that variable, uv installs one."""
    named = os.environ.get("GAMEABLE_TEST_DBT")
    return need(shutil.which(named) if named else _install(), "dbt is not installed, and uv could not install it")


def _install():
    """It gets an environment of its own, as at a user's, inside the tests' environment."""
    folder = Path(sys.prefix, "dbt")
    program, uv = folder / "bin/dbt", shutil.which("uv")
    if not uv:
        return None
    folder.mkdir(exist_ok=True)
    with Path(sys.prefix, "dbt.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The test processes take turns.
        if not program.exists():
            # This dbt does not run on Python 3.14, so uv may have to find or fetch an older one.
            subprocess.run(
                [uv, "venv", "-q", "--clear", "--python", ">=3.11,<3.14", folder], cwd=folder.parent, check=False
            )
            subprocess.run(
                [uv, "pip", "install", "-q", "--compile-bytecode", "--python", folder, *PACKAGES], check=False
            )
    return str(program) if program.exists() else None


class DbtProject(Project):
    def __init__(self, root, env=None):
        self.root = Path(root)
        self.env = {
            "DO_NOT_TRACK": 1,
            "DBT_VERSION_CHECK": "false",
            "DBT_TARGET": None,
            "DBT_PROFILES_DIR": None,
            **(env or {}),
        }

    def call(self, *args, cwd=".", env=None):
        return super().call(*args, cwd=cwd, env={**self.env, **(env or {})})

    def dbt(self, *args):
        return self.spawn(dbt_program(), *args, "--full-refresh", env=self.env)

    def build(self):
        for command in ("build", "compile"):
            run = self.dbt(command)
            assert run.exit == 0, run.out

    def copy(self, root):
        """With the same times, so that its manifest stays current."""
        return DbtProject(shutil.copytree(self.root, root, dirs_exist_ok=True), self.env)

    def edit(self, name, old, new):
        text = (self.root / name).read_text("utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def load(self, sql):
        with closing(duckdb.connect(self.root / "library.duckdb")) as db:
            return db.execute(sql).fetchall()


@cache
def shared_library(folder, engine):
    """Built once for all tests, in a new folder below `folder`. Change only a copy of it."""
    return library(folder / f"library-on-{engine}", engine)


def library(root, engine="duckdb"):
    # Whatever may skip the test comes first: the next test would trip over half a project.
    dbt_program()
    if engine != "duckdb":
        server()
    project = DbtProject(shutil.copytree(LIBRARY, root, dirs_exist_ok=True))
    sources = (LIBRARY / "sources.sql").read_text("utf-8")
    if engine == "duckdb":
        project.load(sources)
    else:
        url = server().database(sources)
        known = Throwaway(url).parameters()
        names = {"HOST": "host", "PORT": "port", "USER": "user", "PASSWORD": "password", "DATABASE": "dbname"}
        project.env |= {f"LIBRARY_{name}": known.get(key, "5432" * (key == "port")) for name, key in names.items()}
        project.env["LIBRARY_TARGET"] = "server"
        project.write("gameable.toml", f"scratch = {server().url!r}\n")
    project.build()
    return project


def small_project(root, files, sources, env=None):
    """A built project of these files on DuckDB. `sources` is a query for its one source, raw.orders."""
    dbt_program()
    project = DbtProject(root, env)
    project.write("profiles.yml", "shop: {target: a, outputs: {a: {type: duckdb, path: library.duckdb}}}\n")
    project.write("dbt_project.yml", "name: shop\nprofile: shop\n")
    project.write("models/sources.yml", "sources: [{name: raw, tables: [{name: orders}]}]\n")
    for name, text in files.items():
        project.write(name, text)
    project.load(f"CREATE SCHEMA raw; CREATE TABLE raw.orders AS {sources}")
    project.build()
    return project
