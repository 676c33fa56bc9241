"""A project on a user's database of any engine."""

from contextlib import closing

import duckdb

from tests.support.postgres import server
from tests.support.projects import Project


def project_on(root, engine, sql):
    project = Project(root, None)
    project.url = server().database() if engine == "postgresql" else None
    project.configure(**({"database": project.url, "scratch": server().url} if project.url else {"database": "app.db"}))
    load(project, engine, sql)
    return project


def load(project, engine, sql):
    if engine == "postgresql":
        server().run(sql, project.url)
    elif engine == "duckdb":
        with closing(duckdb.connect(project.root / "app.db")) as db:
            db.execute(sql)
    else:
        project.database(sql=sql)
