"""Sound migrations on each engine: on many tables, on many columns, and beside a large table that they do not touch."""

import subprocess

import duckdb

from tests.benchmarks.measuring import gameable, table
from tests.support.postgres import server
from tests.support.projects import Project

_ENGINES = ("sqlite", "postgresql", "duckdb")
_TABLE = """
CREATE TABLE t{number} (
  id integer PRIMARY KEY, {parent} code varchar(20) NOT NULL UNIQUE, name text NOT NULL, note text,
  state text NOT NULL DEFAULT 'new' CHECK (state IN ('new', 'done')), price numeric(10, 2), made_at timestamp
);
"""
_UP = "ALTER TABLE {0} ADD slug text; UPDATE {0} SET slug = lower(name); CREATE TABLE extra (id integer PRIMARY KEY);"
_DOWN = "DROP TABLE extra; ALTER TABLE {0} DROP slug;"
_ROWS = "(WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT i FROM n) AS n"
_THOUSANDS = f"(SELECT n.i * 1000 + m.i AS i FROM {_ROWS}, {_ROWS.format(1000)[:-1]}m) AS n"


def sound(folder, targets):
    rows = []
    for engine in _ENGINES:
        plain, since = _fifty_tables(folder / engine / "tables", engine)
        narrow, wide = (_columns(folder / engine / str(number), engine, number) for number in (50, 500))
        alone, beside = (_untouched(folder / engine / f"log{size}", engine, size) for size in (1, 2000))
        rows.append((engine, *(f"{run.seconds:.1f} s" for run in (plain, since, narrow, wide, alone, beside))))
        targets.at_most(f"{engine}: a migration on 50 tables", plain.seconds, 5, " s")
        targets.at_most(f"{engine}: the same with `--since` and `--markdown`", since.seconds, 10, " s")
        targets.at_most(f"{engine}: ten times the columns", wide.seconds / narrow.seconds, 10, "x")
        targets.at_most(f"{engine}: beside 2,000,000 untouched rows", beside.seconds / alone.seconds, 1.5, "x")
    heads = ("50 tables", "with `--since`", "50 columns", "500 columns", "beside 1,000 rows", "beside 2,000,000")
    table("Rehearsals", ("engine", *heads), rows)


def _project(root, engine):
    return Project(root, None, dialect=engine, **({"scratch": server().url} if engine == "postgresql" else {}))


def _rehearse(project, *arguments):
    return gameable(project.root, "rehearse", "--random-seed", 1, "--budget", "300s", *arguments)


def _fifty_tables(root, engine):
    """Each table has a migration of its own, and points at an earlier one."""
    project = _project(root, engine)
    for number in range(50):
        parent = f"parent_id integer NOT NULL REFERENCES t{number // 2} (id)," if number else ""
        project.write(f"migrations/{number + 1}_table.up.sql", _TABLE.format(number=number, parent=parent))
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.test"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Fifty tables"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    project.write("migrations/51_slug.up.sql", _UP.format("t49"))
    project.write("migrations/51_slug.down.sql", _DOWN.format("t49"))
    return _rehearse(project), _rehearse(project, "--since", "HEAD", "--markdown", "comment.md")


def _columns(root, engine, number):
    """A rebuild that copies every column."""
    project = _project(root, engine)
    kinds = ("text", "integer", "varchar(40)", "timestamp", "numeric(10, 2)")
    columns = ", ".join(["id integer PRIMARY KEY", *(f"c{at} {kinds[at % len(kinds)]}" for at in range(1, number))])
    names = ", ".join(["id", *(f"c{at}" for at in range(1, number))])
    project.write("migrations/1_wide.sql", f"CREATE TABLE wide ({columns});")
    project.write(
        "migrations/2_rebuild.sql",
        f"CREATE TABLE next ({columns}, extra text); INSERT INTO next ({names}) SELECT {names} FROM wide;"
        " DROP TABLE wide; ALTER TABLE next RENAME TO wide;",
    )
    return _rehearse(project)


def _untouched(root, engine, thousands):
    project = _project(root, engine)
    sql = f"""
        {_TABLE.format(number=0, parent="")}
        INSERT INTO t0 (id, code, name) SELECT i, 'c' || i, 'Name ' || i FROM {_ROWS.format(100)};
        CREATE TABLE log (id integer PRIMARY KEY, line text);
        INSERT INTO log SELECT i, 'A line of the log that no migration reads: ' || i FROM {_THOUSANDS.format(thousands)};
    """
    if engine == "postgresql":
        project.configure(database=server().database(f"{sql} ANALYZE"))
    elif engine == "duckdb":
        with duckdb.connect(root / "app.duckdb") as connection:
            connection.execute(sql)
        project.configure(database="app.duckdb")
    else:
        project.configure(database=project.database(sql=sql))
    project.write("up.sql", _UP.format("t0"))
    project.write("down.sql", _DOWN.format("t0"))
    return _rehearse(project, "up.sql")
