"""Throwaway projects, driven as a user drives them: files in, the command's output out."""

import json
import os
import subprocess
import sys
from contextlib import chdir, closing
from dataclasses import dataclass
from pathlib import Path

import apsw
import sqlite_vec
import yaml
from click.testing import CliRunner

from gameable._cli.commands import cli

CHECKOUT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent

ORDERS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, total INTEGER);
INSERT INTO orders VALUES (1, 'ann', 10), (2, 'bob', 20), (3, 'cy', 30);
"""

# What the developer's shell or the CI server sets must not steer the command under test.
_AMBIENT = (
    *("GAMEABLE_TARGET", "JOSH_SUBSTRATE_TARGET", "SUBSTRATE_DB_PATH", "DATABASE_URL"),
    *("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "NO_COLOR", "PYTEST_ADDOPTS"),
)


def probe(query, op, value, **keys):
    return {"query": query, "compare": {"op": op, "value": value}, **keys}


def mutation(id, apply, expect="fail", **keys):
    return {"id": id, "apply": apply, "expect": expect, **keys}


ENOUGH_ORDERS = probe("SELECT count(*) FROM orders", "gte", 3)
EMPTIED = mutation("emptied", "DELETE FROM orders")
BLANKED = mutation("blanked", "UPDATE orders SET customer = ''")


@dataclass(frozen=True)
class Run:
    """What a command left. All but the three fields need `--json`."""

    exit: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)

    @property
    def determiner(self):
        (only,) = self.report["determiners"]
        return only

    @property
    def results(self):
        return {result["id"]: result for each in self.report["determiners"] for result in each["results"]}

    @property
    def verdicts(self):
        return {id: result["verdict"] for id, result in self.results.items()}


class Project:
    """A folder with a gameable.toml. `schema` is the SQL of its baseline; give None to configure another."""

    def __init__(self, root, schema=ORDERS, **settings):
        self.root = root
        self._settings = {}
        if schema is not None:
            settings = {"schema": self.write("schema.sql", schema).name, **settings}
        self.configure(**settings)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def configure(self, **settings):
        """Add top-level settings. JSON spells strings, numbers and lists as TOML does."""
        self._settings |= settings
        lines = (f"{key} = {json.dumps(value, default=str)}\n" for key, value in self._settings.items())
        self.write("gameable.toml", "".join(lines))

    def database(self, name="app.db", sql=ORDERS):
        """Run `sql` on a SQLite file, new or not, with sqlite-vec loaded."""
        path = self.root / name
        with closing(apsw.Connection(str(path))) as connection:
            connection.enable_load_extension(True)
            connection.load_extension(sqlite_vec.loadable_path())
            connection.execute(sql).fetchall()
        return path

    def spec(self, id="orders", kind="sql", **determiner):
        """`project.spec("orders", **probe(…))`, or any other keys of a determiner."""
        return self._yaml("specs", id, {"id": id, "success_determiner": {"kind": kind, **determiner}})

    def suite(self, id, *mutations, **keys):
        return self._yaml("mutations", id, {**keys, "mutations": list(mutations)})

    def witnesses(self, id, *mutations):
        return self._yaml("witnesses", id, {"mutations": list(mutations)})

    def files(self):
        """Every file's bytes, to show that nothing changed."""
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def call(self, *args, cwd=".", env=None):
        """Run `gameable ARGS` in this process, which is quick. An exception that escapes fails the test."""
        with chdir(self.root / cwd):
            done = CliRunner().invoke(cli, list(map(str, args)), env=_changes(env), catch_exceptions=False)
        return Run(done.exit_code, done.stdout, done.stderr)

    def json(self, *args, **where):
        return self.call(*args, "--json", **where)

    def spawn(self, program, *args, cwd=".", env=None):
        """Run a real program to its end. Those of the tests' own environment come first on the PATH."""
        command = [str(program), *map(str, args)]
        done = subprocess.run(
            command, cwd=self.root / cwd, env=environment(env), capture_output=True, text=True, check=False
        )
        return Run(done.returncode, done.stdout, done.stderr)

    def _yaml(self, folder, id, content):
        return self.write(f"suites/{folder}/{id}.yaml", yaml.safe_dump(content, sort_keys=False, width=1000))


def environment(env=None):
    """For a child process. A value of None unsets its variable."""
    merged = {**os.environ, **_changes(env)}
    return {name: value for name, value in merged.items() if value is not None}


def _changes(env):
    given = {name: value if value is None else str(value) for name, value in (env or {}).items()}
    return {**dict.fromkeys(_AMBIENT), "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", **given}
