"""The projects that are measured: a weather service's stations, with as much beside them as a size asks for."""

from tests.support.projects import Project, mutation, probe

_STATIONS = """
CREATE TABLE {name} (
  id INTEGER PRIMARY KEY, serial TEXT NOT NULL UNIQUE, coast TEXT CHECK (coast IN ('east', 'west')),
  pressure REAL, heard_at TEXT
);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO {name}
SELECT i, printf('WS-%07d', i), iif(i % 3, 'east', 'west'), 950 + i % 997 / 10.0, datetime('now', -(i % 9000) || ' minutes')
FROM n;
"""
_RADAR = """
CREATE TABLE radar_images (id INTEGER PRIMARY KEY, image BLOB);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {megabytes} * 490)
INSERT INTO radar_images SELECT i, randomblob(2000) FROM n;
"""


def query(table="stations", rows=1000):
    return (
        f"SELECT count(*) >= {rows} AND min(pressure) > 900 AND max(heard_at) > datetime('now', '-12 hours')"
        f" FROM {table}"
    )


def losses(number, table="stations"):
    return [f"DELETE FROM {table} WHERE id = {id}" for id in range(1, number + 1)]


def weather(root, *, megabytes=1, tables=1, specs=1, rows=1000, mutations=10):
    """`megabytes` are those of a table that no check reads. Each spec guards one of the tables, in turn."""
    project = Project(root, None, database="app.db")
    names = ["stations", *(f"stations_{number}" for number in range(1, tables))]
    stations = "".join(_STATIONS.format(name=name, rows=rows) for name in names)
    project.database(sql=f"PRAGMA synchronous = OFF; BEGIN; {stations} {_RADAR.format(megabytes=megabytes)} COMMIT")
    for number in range(specs):
        id, table = f"stations-{number}", names[number % tables]
        project.spec(id, **probe(query(table, rows), "eq", 1))
        project.suite(id, *(mutation(f"lost-{at}", sql) for at, sql in enumerate(losses(mutations, table))))
    return project
