"""Production sizes: a million guarded rows, starters from five million, a slice, and hundreds of tables."""

import shutil

from tests.benchmarks.measuring import fuzz, gameable, median_seconds, table
from tests.benchmarks.workloads import weather
from tests.support.postgres import server
from tests.support.projects import Project, mutation, probe

_ORDERS = """
CREATE TABLE orders (id integer PRIMARY KEY, email text, total integer, placed_at {time});
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO orders SELECT i, 'u' || (i % 99991) || '@example.test', 1 + i % 499, {ago} FROM n;
CREATE INDEX orders_by_time ON orders (placed_at);
"""
_BAD_ROWS = probe("SELECT count(*) FROM orders WHERE email IS NULL OR total < 0", "eq", 0)
_MILLIONS = (
    ("sqlite", "bad rows", 30),
    ("sqlite", "count, minimum and age", 30),
    ("postgresql", "bad rows", 60),
    ("postgresql", "count", 60),
)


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


def _columns(root, columns):
    """Two months of hourly readings in so many columns."""
    values = ", ".join(f"abs(random() % 100000) / 100.0 AS c{n}" for n in range(columns))
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1440)"
    sql = f"CREATE TABLE wide AS {counting} SELECT datetime('now', (i - 1440) || ' hours') AS at, {values} FROM n"
    project = Project(root, None)
    project.configure(database=project.database(sql=sql))
    return project


def _witnesses(run):
    return {each["id"] for each in run.report["determiners"][0]["results"] if each["verdict"] == "gameable"}


def _accept_older_rows(project, id, table, *mutations):
    """As an owner would: else a run goes on to the whole table, or exits 77."""
    gap = {"id": f"untried-older-rows-{table}", "mode": "manual", "expect": "pass", "gap": "Too large."}
    project.suite(id, gap, *mutations)


def _guarded(root, rows, engine, check):
    if check == "count, minimum and age":
        project = weather(root, rows=rows)
        _accept_older_rows(project, "stations-0", "stations")
        return project
    project = _orders(root, rows, engine)
    project.spec("orders", **(_BAD_ROWS if check == "bad rows" else probe("SELECT count(*) FROM orders", "gte", rows)))
    _accept_older_rows(project, "orders", "orders")
    return project


def million(folder, targets):
    rows = []
    for number, (engine, check, budget) in enumerate(_MILLIONS):
        few, many = (
            fuzz(_guarded(folder / f"{number}-{size}", size, engine, check).root, budget) for size in (10**4, 10**6)
        )
        what, scored = f"{engine}, {check}, a million rows", many.report["ordinary_faults"]["complete"]
        times = (f"{few.seconds:.1f} s", f"{many.seconds:.1f} s" + ("" if scored else ", score cut short"))
        rows.append((engine, check, *times, len(_witnesses(many)), f"{many.megabytes:.0f} MB"))
        targets.none(f"{what}: sweeps cut short in {budget} s", int(not many.report["determiners"][0]["swept"]))
        targets.none(f"{what}: findings that differ from 10,000", len(_witnesses(few) ^ _witnesses(many)))
        targets.at_most(f"{what}: peak memory of a process", many.megabytes, 500, " MB")
        targets.overrun(what, many, budget)
    table("`fuzz` on a large table", ("engine", "check", "10,000 rows", "1,000,000 rows", "GAMEABLE", "memory"), rows)


def init(folder, targets):
    large = _orders(folder / "rows", 5_000_000)
    started = gameable(large.root, "init")
    targets.at_most("`init` on five million rows", started.seconds, 60, " s")
    targets.at_most("its peak memory", started.megabytes, 500, " MB")
    targets.at_most("`run` of its rules", gameable(large.root, "run").seconds, 2, " s")
    wide = weather(folder / "tables", tables=300, specs=0, rows=200)
    targets.at_most("`init` on 300 tables", gameable(wide.root, "init").seconds, 120, " s")
    specs = "".join(path.read_text("utf-8") for path in (wide.root / "suites/specs").iterdir())
    targets.none("tables without a rule", 301 - specs.count("rule: declared"))
    narrow, broad = (gameable(_columns(folder / str(size), size).root, "init").seconds for size in (75, 300))
    targets.at_most("`init` on 300 columns", broad, 60, " s")
    targets.at_most("its time, against that on 75 columns", broad / narrow, 8, " times")


def slices(folder, targets):
    """It needs 10 GB of free disk."""
    rows, seconds = [], []
    for megabytes in (1000, 10_000):
        project = weather(folder / str(megabytes), megabytes=megabytes)
        project.configure(slice=2000)
        project.spec("size", probe=[{"command": 'wc -c < "$SUBSTRATE_DB_PATH"'}], kind="bash", command="true")
        project.suite("size", mutation("any", "DELETE FROM stations", "pass", gap="It only measures the copy."))
        seconds.append(median_seconds(3, project.root, "verify", "stations-0"))
        (reading,) = gameable(project.root, "verify", "size", "--json", exits=(0, 77)).report["determiners"][0][
            "readings"
        ]
        rows.append(
            (f"{megabytes // 1000} GB", f"{seconds[-1]:.2f} s", f"{int(reading['seen'].split()[-1]) / 1e6:.1f} MB")
        )
        shutil.rmtree(project.root)
    table("`verify` on a slice of 2,000 rows", ("the file", "time", "the copy"), rows)
    targets.at_most("a slice of ten times the file", seconds[1] / seconds[0], 2, "x")
