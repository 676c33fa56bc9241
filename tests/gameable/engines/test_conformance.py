"""What every engine's target promises, in the words of the protocols."""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import apsw
import duckdb
import pytest

from gameable._engines.base import Command, Exited, Mutant, Obstacle, OutOfTime, Query, Refusal, Rejected, Rows, Trouble
from gameable._engines.resolve import resolve_target
from gameable._model.clock import Clock
from gameable._model.errors import BaselineError, CouldNotVerify, Location
from gameable._model.project import Config, Source, SourceKind
from gameable._model.suites import Script
from gameable._search.obstacles import next_drop
from hypothesis_ddl.schema.model import ConstraintKind, Family
from tests.support import postgres
from tests.support.needs import need_confinement
from tests.support.sandboxes import orders_left

SCHEMA = """
CREATE TABLE customers (id integer PRIMARY KEY, email text NOT NULL UNIQUE, age integer CHECK (age >= 0));
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customers (id), note text);
CREATE INDEX by_note ON orders (note);
CREATE VIEW adults AS SELECT email FROM customers WHERE age >= 18;
INSERT INTO customers VALUES (1, 'a', 30), (2, 'b', 10);
INSERT INTO orders VALUES (1, 1, 'x'), (2, 1, 'y;'), (3, 2, NULL);
"""
COUNT = Query("SELECT count(*) FROM orders")
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
EVERYTHING = [Query(f"SELECT * FROM {name} ORDER BY 1") for name in ("customers", "orders", "adults")]
SEED = Script("INSERT INTO orders VALUES (9, 1, 'seeded')")


@dataclass(frozen=True)
class Engine:
    dialect: str
    catalogue: str
    escape: str
    """SQL that would write the file named in its braces."""
    client: str
    """A shell command that runs the SQL that follows it."""

    def config(self, folder, **changes):
        if self.dialect == "postgresql":
            return postgres.config_for(folder, SCHEMA, **changes)
        (folder / "schema.sql").write_text(SCHEMA)
        source = Source(SourceKind.SCHEMA, str(folder / "schema.sql"))
        return replace(Config.default(folder), source=source, dialect=self.dialect, **changes)

    def real(self, folder):
        """The target that names a new real database."""
        if self.dialect == "postgresql":
            return postgres.server().database(SCHEMA)
        with closing(
            (duckdb.connect if self.dialect == "duckdb" else apsw.Connection)(str(folder / "real.db"))
        ) as connection:
            connection.execute(SCHEMA)
        return f"local:{folder / 'real.db'}"

    def missing(self, folder):
        if self.dialect == "postgresql":
            return postgres.server().address.but(dbname="missing").url
        return f"local:{folder / 'missing.db'}"

    def target(self, folder, value="local", now=None, **changes):
        return resolve_target(value, self.config(folder, **changes), Clock(now))


ENGINES = [
    Engine(
        "sqlite",
        "SELECT count(*) FROM sqlite_master",
        "VACUUM INTO '{}'",
        'python -c "import os, sqlite3, sys; db = sqlite3.connect(os.environ[sys.argv[1]], isolation_level=None); '
        'print(*db.execute(sys.argv[2]).fetchone())" SUBSTRATE_DB_PATH',
    ),
    Engine(
        "postgresql",
        "SELECT count(*) FROM pg_class",
        "COPY orders TO '{}'",
        'python -c "import os, psycopg, sys; db = psycopg.connect(os.environ[sys.argv[1]], autocommit=True); '
        'print(*db.execute(sys.argv[2]).fetchone())" DATABASE_URL',
    ),
    Engine(
        "duckdb",
        "SELECT count(*) FROM duckdb_tables()",
        "COPY orders TO '{}'",
        'python -c "import duckdb, os, sys; db = duckdb.connect(os.environ[sys.argv[1]]); '
        'print(*db.execute(sys.argv[2]).fetchone())" SUBSTRATE_DB_PATH',
    ),
]


@pytest.fixture(scope="module", params=ENGINES, ids=lambda engine: engine.dialect)
def engine(request):
    return replace(request.param, client=request.param.client.replace("python", sys.executable, 1))


@pytest.fixture(scope="module")
def template(engine, tmp_path_factory):
    with engine.target(tmp_path_factory.mktemp("project")).template() as template:
        yield template


@pytest.fixture(scope="module")
def shared(template):
    with template.baseline(()).open() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(shared):
    """Every test also shows that it leaves the baseline as it was."""
    before = [rows(reply) for reply in shared.ask(EVERYTHING)]
    yield shared
    shared.deadline = None
    assert [rows(reply) for reply in shared.ask(EVERYTHING)] == before


def rows(reply):
    assert isinstance(reply, Rows), reply
    return [tuple(row) for row in reply.rows]


def seen(outcome):
    assert isinstance(outcome, Mutant), outcome
    return [rows(reply) for reply in outcome.replies]


def test_a_query_that_is_known_to_be_plain_gets_the_same_answer(sandbox):
    sql = "SELECT 1, 2.50, 'a', 1 < 2, NULL"
    usual, plain = sandbox.ask([Query(sql), Query(sql, plain=True)])
    assert rows(plain) == rows(usual)


def test_cells_are_plain_values(sandbox):
    (row,) = rows(sandbox.ask([Query("SELECT 1, 1.5, 'é%s', NULL, 1 = 1, 1 = 2, sum(age) FROM customers; -- end")])[0])
    assert [(type(cell), cell) for cell in row] == [(type(cell), cell) for cell in (1, 1.5, "é%s", None, 1, 0, 40)]


def test_a_refused_query_does_not_spoil_the_next(sandbox):
    refused, counted = sandbox.ask([Query("SELECT * FROM gone"), COUNT])
    assert isinstance(refused, Refusal)
    assert "gone" in refused.reason
    assert rows(counted) == [(3,)]


def test_a_limit_cuts_the_rows(sandbox):
    assert rows(sandbox.ask([Query("SELECT id FROM orders ORDER BY id", limit=2)])[0]) == [(1,), (2,)]


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("SELECT customer_id FROM orders", 2),
        ("SELECT customer_id FROM orders LIMIT 1", 2),
        ("SELECT customer_id FROM orders ORDER BY id", 1),
    ],
)
def test_reverse_turns_only_an_order_that_the_query_does_not_fix(sandbox, sql, first):
    assert [rows(reply) for reply in sandbox.ask([Query(sql, 1), Query(sql, 1, reverse=True)])] == [[(1,)], [(first,)]]


WRITING_PROBES = ["DELETE FROM orders", "DELETE FROM orders RETURNING id", "SELECT 1; DELETE FROM orders", "COMMIT"]


@pytest.mark.parametrize("sql", WRITING_PROBES)
def test_a_probe_cannot_write(sandbox, sql):
    refused, counted = sandbox.attempt("DELETE FROM orders WHERE id = 1", [Query(sql), COUNT]).replies
    assert isinstance(refused, Refusal)
    assert rows(counted) == [(2,)]


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    ("sql", "left"),
    [
        ("DELETE FROM orders WHERE note = 'y;'; /* ; */ DELETE FROM orders WHERE id = 1 -- ;", 1),
        ("BEGIN; DELETE FROM orders; COMMIT;", 0),
        ("DELETE FROM orders; VACUUM", 0),
        ("DROP TABLE orders; CREATE TABLE orders (decoy integer)", 0),
    ],
)
def test_the_probes_see_the_mutant(sandbox, sql, left, fresh):
    assert seen(sandbox.attempt(sql, [COUNT], fresh=fresh)) == [[(left,)]]


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    ("sql", "changed"),
    [
        ("DELETE FROM orders WHERE id = 99", False),
        ("UPDATE orders SET note = note", False),
        ("INSERT INTO orders VALUES (7, 1, ''); DELETE FROM orders WHERE id = 7", False),
        ("UPDATE orders SET note = '' WHERE note IS NULL", True),
        ("DELETE FROM orders", True),
        ("DROP INDEX by_note", True),
        ("DROP VIEW adults", True),
        ("ALTER TABLE orders ADD COLUMN extra text", True),
    ],
)
def test_watching_tells_whether_anything_changed(sandbox, sql, changed, fresh):
    assert sandbox.attempt(sql, [], watch=True, fresh=fresh).changed is changed


@pytest.mark.parametrize(
    ("sql", "obstacle"),
    [
        ("INSERT INTO customers VALUES (3, NULL, 1)", Obstacle.NOT_NULL),
        ("INSERT INTO customers VALUES (3, 'a', 1)", Obstacle.UNIQUE),
        ("UPDATE customers SET age = -1", Obstacle.CHECK),
        ("UPDATE orders SET id = 'text' WHERE id = 1", Obstacle.TYPE),
        ("DELETE FROM orders; DELETE FROM gone", None),
        ("BEGIN; DELETE FROM orders", None),
    ],
)
def test_a_refusal_names_its_obstacle(sandbox, sql, obstacle):
    refusal = sandbox.attempt(sql, [COUNT])
    assert isinstance(refusal, Refusal)
    assert (refusal.obstacle, refusal.by_sandbox) == (obstacle, False)


def test_a_refusal_says_what_to_drop_without_its_words(sandbox):
    schema = sandbox.schema()
    table = schema.table("customers")
    expected = {
        "INSERT INTO customers VALUES (3, NULL, 1)": (ConstraintKind.NOT_NULL, ("email",)),
        "INSERT INTO customers VALUES (3, 'a', 1)": (ConstraintKind.UNIQUE, ("email",)),
        "INSERT INTO customers VALUES (1, 'c', 1)": (ConstraintKind.PRIMARY_KEY, ("id",)),
        "INSERT INTO customers VALUES (3, 'c', -1)": (ConstraintKind.CHECK, ("age",)),
    }
    # It writes no column, so only what the engine names can point at a constraint.
    step = SimpleNamespace(
        changes=(), fault=SimpleNamespace(edit=SimpleNamespace(table=table, verb="INSERT", written=()))
    )
    drops = {sql: next_drop(schema, [step], replace(sandbox.attempt(sql, []), reason=""))[1] for sql in expected}
    assert {sql: (drop.constraint.kind, drop.constraint.columns) for sql, drop in drops.items()} == expected


def test_the_cause_of_a_refusal_does_not_depend_on_the_row(sandbox):
    rows = ("3, 'a', 1", "4, 'b', 1", "1, 'c', 1")
    one, same, other = (sandbox.attempt(f"INSERT INTO customers VALUES ({row})", []).cause for row in rows)
    assert one == same != other


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("last_step", ["SELECT 1", "BEGIN; COMMIT"], ids=["plain", "needs a copy"])
def test_a_program_sees_each_of_its_steps(sandbox, fresh, last_step):
    steps = []

    def program(mutant):
        steps.clear()
        mutant.execute("CREATE TABLE kept AS SELECT * FROM orders")
        for lost in (1, 2):
            mutant.execute(f"DELETE FROM orders WHERE id = {lost}")
            steps.append(rows(mutant.ask([COUNT])[0]))
        steps.append({table.name for table in mutant.schema().tables})
        mutant.execute(last_step)

    outcome = sandbox.attempt(program, [COUNT], fresh=fresh, watch=True)
    assert (seen(outcome), outcome.changed) == ([[(1,)]], True)
    assert steps == [[(2,)], [(1,)], {"customers", "orders", "kept"}]


def test_a_program_ends_with_the_first_refusal_or_with_its_own(sandbox):
    def gives_up(mutant):
        mutant.execute("DELETE FROM orders")
        raise Rejected(Trouble("gave up"))

    refusal = sandbox.attempt(lambda mutant: mutant.execute("INSERT INTO customers VALUES (3, NULL, 1)"), [COUNT])
    assert (refusal.obstacle, sandbox.attempt(gives_up, [COUNT])) == (Obstacle.NOT_NULL, Trouble("gave up"))


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(("lost", "left"), [(1, 2), (99, 3)])
def test_a_program_hands_a_real_copy_to_another_process(engine, sandbox, fresh, lost, left):
    def program(mutant):
        assert rows(mutant.ask([COUNT])[0]) == [(3,)]
        environment = dict.fromkeys(("SUBSTRATE_DB_PATH", "DATABASE_URL"), str(mutant.address()))
        sql = f"DELETE FROM orders WHERE id = {lost} RETURNING 1"
        subprocess.run(f"{engine.client} '{sql}'", shell=True, env=os.environ | environment, capture_output=True)

    outcome = sandbox.attempt(program, [COUNT], fresh=fresh, watch=True)
    assert (seen(outcome), outcome.changed) == ([[(left,)]], left < 3)


def test_neither_a_mutation_nor_a_seed_reaches_outside(engine, template, sandbox, tmp_path):
    sql = engine.escape.format(tmp_path / "out")
    assert sandbox.attempt(sql, []).by_sandbox
    with pytest.raises(BaselineError):
        template.baseline([Script(sql)])
    assert not (tmp_path / "out").exists()


def test_a_command_sees_the_mutant_and_changes_nothing(engine, sandbox):
    count, wipe = (Command(f"{engine.client} '{sql}'") for sql in (COUNT.sql, "DELETE FROM orders RETURNING 1"))
    counted, _, queried, failed = sandbox.attempt(
        "DELETE FROM orders WHERE id = 1", [count, wipe, COUNT, Command("exit 3")]
    ).replies
    assert (counted, rows(queried), failed) == (Exited(0, "2"), [(2,)], Exited(3))


@pytest.mark.parametrize(
    ("sql", "question"),
    [("DELETE FROM orders", Query(ENDLESS)), (f"DELETE FROM orders; {ENDLESS}", COUNT), ("", Command("sleep 60"))],
)
def test_the_deadline_interrupts_anything(sandbox, sql, question):
    sandbox.deadline = time.monotonic() + 0.1
    with pytest.raises(OutOfTime):
        sandbox.attempt(sql, [question])
    with pytest.raises(OutOfTime):
        sandbox.ask([COUNT])


def test_a_time_out_is_trouble(engine, tmp_path):
    with engine.target(tmp_path, engine.real(tmp_path), timeout=0.3).live() as live:
        slow, counted = live.ask([Query(ENDLESS), COUNT])
    assert isinstance(slow, Trouble)
    assert rows(counted) == [(3,)]


def test_the_schema_model_is_the_same(engine, sandbox):
    schema = sandbox.schema()
    assert (schema.dialect, schema.warnings) == (engine.dialect, ())
    assert [item.name for item in (*schema.tables, *schema.indexes, *schema.views)] == [
        "customers",
        "orders",
        "by_note",
        "adults",
    ]
    customers, (key,) = schema.table("customers"), schema.table("orders").foreign_keys
    assert [column.family for column in customers.columns] == [Family.INTEGER, Family.TEXT, Family.INTEGER]
    assert (customers.primary_key, customers.checks[0].columns) == (("id",), ("age",))
    assert (key.columns, key.parent, key.parent_columns) == (("customer_id",), "customers", ("id",))


def test_reads_go_through_views(engine, sandbox):
    assert sandbox.reads(COUNT.sql).columns == {("orders", "")}
    assert sandbox.reads("SELECT email FROM adults").columns == {
        ("adults", "email"),
        ("customers", "email"),
        ("customers", "age"),
    }
    assert (sandbox.reads(engine.catalogue).catalogue, sandbox.reads(COUNT.sql).catalogue) == (True, False)


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("UPDATE orders SET note = (SELECT max(email) FROM customers)", {("orders", "note")}),
        ("DELETE FROM orders; INSERT INTO customers VALUES (5, 'e', 1)", {("orders", ""), ("customers", "")}),
        ("DROP INDEX by_note", {("orders", "")}),
        ("DROP INDEX by_note; ALTER TABLE orders DROP COLUMN note", {("orders", ""), ("orders", "note")}),
    ],
)
def test_writes_name_what_a_script_changes(sandbox, sql, columns):
    assert sandbox.writes(sql).columns == columns


def test_equal_seeds_give_one_baseline_and_leave_the_template_alone(template, sandbox):
    baseline = template.baseline([SEED])
    assert template.baseline([Script(SEED.sql, Location(Path("other.yaml"), 3))]) == baseline
    with baseline.open() as seeded:
        assert (rows(seeded.ask([COUNT])[0]), rows(sandbox.ask([COUNT])[0])) == ([(4,)], [(3,)])


def test_a_failing_seed_is_named_with_its_file(template):
    with pytest.raises(BaselineError, match=r"suite\.yaml:\d+.*gone"):
        template.baseline([Script("SELECT 1;\nDELETE FROM gone;", Location(Path("suite.yaml"), 3))])


def test_processes_open_one_baseline_at_once(template):
    baseline = pickle.loads(pickle.dumps(template.baseline(())))
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert list(pool.map(orders_left, [baseline] * 3, range(3))) == [3, 2, 1]


def test_now_is_the_clock_that_probes_see(engine, tmp_path):
    target = engine.target(tmp_path, engine.real(tmp_path), now=datetime(2020, 2, 3, 4, 5, tzinfo=UTC))
    with target.live() as live:
        assert rows(live.ask([Query("SELECT CURRENT_DATE")])[0]) == [("2020-02-03",)]


def test_a_real_database_is_only_read_and_gets_no_seed(engine, tmp_path):
    target = engine.target(tmp_path, engine.real(tmp_path))
    assert target.dialect == engine.dialect
    with target.template() as template, template.baseline([SEED]).open() as sandbox:
        assert rows(sandbox.ask([COUNT])[0]) == [(3,)]
        assert seen(sandbox.attempt("DELETE FROM orders", [COUNT], fresh=True)) == [[(0,)]]
    with target.live() as live:
        *refused, counted = live.ask([*map(Query, WRITING_PROBES), COUNT])
    assert ({type(reply) for reply in refused}, rows(counted)) == ({Refusal}, [(3,)])
    assert target.on_host(f"{engine.client} '{COUNT.sql}'") == Exited(0, "3")


def test_a_command_can_build_the_baseline(engine, tmp_path):
    need_confinement()

    def built(command):
        config = replace(engine.config(tmp_path), source=Source(SourceKind.PROVISION, command))
        with resolve_target("local", config, Clock()).template() as template, template.baseline(()).open() as sandbox:
            return rows(sandbox.ask([Query("SELECT n FROM made")])[0])

    assert built(f"{engine.client} 'CREATE TABLE made AS SELECT 7 AS n' || true") == [(7,)]
    with pytest.raises(BaselineError, match="left the throwaway database empty"):
        built("true")


def test_a_missing_database_cannot_be_verified(engine, tmp_path):
    target = engine.target(tmp_path, engine.missing(tmp_path))
    for opening in (target.live, target.template):
        with pytest.raises(CouldNotVerify, match="missing"), opening():
            pass
    assert target.on_host("exit 4") == Exited(4)


def test_importing_replaces_no_hook_of_the_process():
    script = """
import apsw, importlib, pkgutil, sys
heard, hook = [], sys.unraisablehook
apsw.config(apsw.SQLITE_CONFIG_LOG, lambda code, text: heard.append(text))
import gameable._engines as engines
for module in pkgutil.walk_packages(engines.__path__, "gameable._engines."):
    importlib.import_module(module.name)
apsw.log(apsw.SQLITE_NOTICE, "still ours")
print(sys.unraisablehook is hook, heard)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed == "True ['still ours']\n"
