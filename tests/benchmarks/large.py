"""Production sizes: a million guarded rows, starters from five million, a slice, and hundreds of tables."""

from tests.benchmarks.measuring import fuzz, gameable, table
from tests.benchmarks.workloads import weather
from tests.support.postgres import server
from tests.support.projects import Project, probe

_ORDERS = """
CREATE TABLE orders (id integer PRIMARY KEY, email text, total integer, placed_at {time});
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO orders SELECT i, 'u' || i % 99991 || '@example.test', 1 + i % 499, {ago} FROM n;
CREATE INDEX orders_by_time ON orders (placed_at);
"""
_BAD_ROWS = probe("SELECT count(*) FROM orders WHERE email IS NULL OR total < 0", "eq", 0)


def _orders(root, rows, engine="sqlite"):
    """A year of orders."""
    project, seconds = Project(root, None), f"(i - {rows}) * (31536000.0 / {rows})"
    if engine == "sqlite":
        sql = _ORDERS.format(rows=rows, time="text", ago=f"datetime('now', ({seconds}) || ' seconds')")
        project.configure(database=project.database(sql=sql))
    else:
        sql = _ORDERS.format(rows=rows, time="timestamptz", ago=f"now() + {seconds} * interval '1 second'")
        project.configure(database=server().database(sql), scratch=server().url)
    return project


def _witnesses(run):
    return {each["id"] for each in run.report["determiners"][0]["results"] if each["verdict"] == "gameable"}


def million(folder, targets):
    rows = []
    for engine, budget in (("sqlite", 30), ("postgresql", 60)):
        runs = []
        for size in (10_000, 1_000_000):
            project = _orders(folder / f"{engine}{size}", size, engine)
            project.spec("orders", **_BAD_ROWS)
            runs.append(run := fuzz(project.root, budget))
            rows.append((engine, f"{size:,}", f"{run.seconds:.1f} s", len(_witnesses(run)), f"{run.megabytes:.0f} MB"))
        targets.none(
            f"{engine}, a million rows: sweeps cut short in {budget} s", int(not run.report["determiners"][0]["swept"])
        )
        targets.none(
            f"{engine}, a million rows: findings that differ from 10,000", len(_witnesses(runs[0]) ^ _witnesses(run))
        )
    table("A check for bad rows", ("engine", "rows", "`fuzz`", "GAMEABLE", "memory"), rows)


def init(folder, targets):
    large = _orders(folder / "rows", 5_000_000)
    started = gameable(large.root, "init")
    targets.at_most("`init` on five million rows", started.seconds, 60, " s")
    targets.at_most("its peak memory", started.megabytes, 500, " MB")
    targets.at_most("`run` of its rules", gameable(large.root, "run").seconds, 2, " s")
    wide = weather(folder / "tables", tables=300, specs=0, rows=200)
    targets.at_most("`init` on 300 tables", gameable(wide.root, "init").seconds, 120, " s")
    targets.none("tables without a spec", 301 - len(list((wide.root / "suites/specs").iterdir())))


def slices(folder, targets):
    seconds = []
    for megabytes in (100, 1000):
        project = weather(folder / str(megabytes), megabytes=megabytes)
        project.configure(slice=2000)
        seconds.append(gameable(project.root, "verify").seconds)
    table("`verify` on a slice of 2,000 rows", ("100 MB", "1,000 MB"), [[f"{each:.2f} s" for each in seconds]])
    targets.at_most("a slice of ten times the file", seconds[1] / seconds[0], 2, "x")
