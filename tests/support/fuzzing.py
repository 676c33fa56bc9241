"""The fuzzer on one check, and an independent client to replay its SQL in."""

import json
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import apsw

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.faults.sites import Survey
from hypothesis_ddl.profile import profiling, relations
from hypothesis_ddl.profile.facts import Hints
from tests.support.projects import Project
from tests.support.schemas import connect, statements

LIBRARY = """
CREATE TABLE members (id INTEGER PRIMARY KEY, login TEXT NOT NULL, phone TEXT, branch TEXT);
CREATE TABLE loans (id INTEGER PRIMARY KEY, member_id INTEGER, state TEXT, fee REAL, lent_at TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
INSERT INTO members SELECT i, 'reader' || i, iif(i % 4, '555-01' || (10 + i), NULL), iif(i % 2, 'north', 'south') FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
INSERT INTO loans SELECT i, 1 + i % 40, iif(i % 3, 'out', 'back'), i / 4.0, datetime('now', (i - 201) || ' hours') FROM n;
"""


def cell(script, apply, query):
    """The first cell of `query`, in a new database after `script` and `apply`."""
    with closing(connect(script)) as db:
        db.execute(apply).fetchall()
        return next(iter(db.execute(query)), (None,))[0]


def survey_of(db, hints=None):
    def ask(query):
        try:
            return db.execute(query).fetchall()
        except apsw.SQLError:
            return []

    schema, hints = parse(statements(db)), hints or Hints()
    tables = {table.name: profiling.measure(schema, table, ask) for table in schema.tables}
    return Survey(
        schema, relations.relate(schema, tables, relations.derivations(schema, hints, ask), hints, ask), hints
    )


@dataclass(frozen=True)
class Fuzzed:
    project: Project
    exit: int
    report: dict
    trace: list

    @property
    def determiner(self):
        return self.report["determiners"][0]

    @property
    def results(self):
        return {result["id"]: result for result in self.determiner["results"]}

    def ids(self, verdict="gameable"):
        return {id for id, result in self.results.items() if result["verdict"] == verdict}

    @property
    def holes(self):
        """The GAMEABLE findings, and the other faults that they stand for."""
        return self.ids() | {name for id in self.ids() for name in self.results[id]["covers"]}

    @property
    def claims(self):
        claimed = (cover for cover in self.determiner["coverage"] if cover["claimed"])
        return {(".".join(filter(None, (cover["table"], cover["column"]))), cover["aspect"]) for cover in claimed}


def fuzz(root, schema, check, *flags, guards=None, mutants=3000, seed=1):
    """A run that the clock does not cut short, and that exports nothing."""
    project = Project(root, schema)
    project.spec("check", **check)
    if guards:
        project.suite("check", guards=guards)
    run = partial(project.json, "fuzz", "--no-export", "--trace", "trace.jsonl", "--budget", "10m")
    done = run("--max-mutants", mutants, "--random-seed", seed, *flags)
    trace = [json.loads(line) for line in (root / "trace.jsonl").read_text().splitlines()]
    return Fuzzed(project, done.exit, done.report, trace)
