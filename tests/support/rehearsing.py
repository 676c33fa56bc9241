"""Rehearses one file of SQL on a schema."""

from tests.support.postgres import server
from tests.support.projects import Project


def rehearsed(root, engine, schema, sql, *options, down=None, **settings):
    project = Project(root, None, **settings)
    if engine == "sqlite":
        project.configure(database=project.database(sql=schema))
    else:
        project.configure(dialect=engine, schema=project.write("schema.sql", schema).name, scratch=server().url)
    project.write("up.sql", sql)
    if down:
        project.write("down.sql", down)
    return project.json("rehearse", "up.sql", "--random-seed", 1, *options)


def ids(run, *verdicts):
    return {id for id, verdict in run.verdicts.items() if verdict in (verdicts or ("lost", "fails"))}
