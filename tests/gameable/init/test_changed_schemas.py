"""No change of the schema leaves a rule green that can no longer go red."""

import pytest
import yaml

from tests.support.learning import load, project_on


def refreshed(project, engine, change):
    assert project.call("init").exit == 0
    load(project, engine, change)
    return project.call("refresh", "--write")


def test_the_rules_on_a_text_clock_follow_it_when_it_becomes_a_date(tmp_path):
    rates = """CREATE TABLE rates AS SELECT to_char(current_date - ago, 'MM/DD/YYYY') AS day, 'C' || n AS code
        FROM generate_series(60, 1, -1) AS ago, generate_series(1, 12) AS n"""
    project = project_on(tmp_path, "postgresql", rates)
    refreshed(project, "postgresql", "ALTER TABLE rates ALTER day TYPE date USING to_date(day, 'MM/DD/YYYY')")
    assert "green  rates misses no day" in project.call("run").out
    load(project, "postgresql", "DELETE FROM rates WHERE day = current_date - 4")
    assert "red    rates misses no day" in project.call("run").out


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "duckdb"])
def test_a_link_is_red_once_its_parent_has_no_such_key(tmp_path, engine):
    tables = "CREATE TABLE owners (id int); CREATE TABLE pets (owner_id int); INSERT INTO pets VALUES (1)"
    project = project_on(tmp_path, engine, tables)
    link = {"rule": "found-in", "table": "pets", "columns": ["owner_id"], "other": "owners", "keys": ["owner_id"]}
    load(project, engine, "INSERT INTO owners VALUES (2)")
    project.spec("pets", probe=[link])
    assert project.call("run").exit == 1


@pytest.mark.parametrize(("engine", "exact"), [("postgresql", "numeric(10,2)"), ("duckdb", "DECIMAL(10,2)")])
def test_a_precision_that_a_rule_gives_is_kept(tmp_path, engine, exact):
    project = project_on(tmp_path, engine, "CREATE TABLE prices (amount numeric(10, 2))")
    project.spec("prices", probe=[{"rule": "declared", "table": "prices", "columns": [f"amount {exact}"]}])
    assert project.call("run").exit == 0
    for other in ("numeric(12, 2)", "numeric(10, 0)"):
        load(project, engine, f"ALTER TABLE prices ALTER amount TYPE {other}")
        assert project.call("run").exit == 1


@pytest.mark.parametrize(("engine", "type"), [("postgresql", "numeric"), ("duckdb", "DECIMAL")])
def test_a_type_without_a_size_allows_any(tmp_path, engine, type):
    project = project_on(tmp_path, engine, "CREATE TABLE prices (amount numeric(10, 0))")
    project.spec("prices", probe=[{"rule": "declared", "table": "prices", "columns": [f"amount {type}"]}])
    assert project.call("run").exit == 0


DECIMALS = [
    ("numeric(10,2)", "numeric(10,0)"),
    ("numeric(10,2)", "numeric(9,2)"),
    ("numeric(10,2)[]", "numeric(12,1)[]"),
]
NARROWED = {
    "duckdb": DECIMALS,
    "postgresql": [
        *DECIMALS,
        ("numeric", "numeric(30,10)"),
        ("varchar(255)", "varchar(20)"),
        ("varchar", "varchar(1000)"),
        ("text", "varchar(20)"),
        ("char(3)", "char(2)"),
        ("varbit(8)", "varbit(4)"),
        ("timestamptz", "timestamptz(0)"),
        ("time(3)", "time(1)"),
        ("interval day to second(3)", "interval day to second(0)"),
    ],
}


def retyped(project, engine, changes):
    """The changes that turn the starter red. Each is made in a column of its own."""
    columns = ", ".join(f'"c({at})" {old}' for at, (old, _) in enumerate(changes))
    load(project, engine, f"CREATE TABLE items ({columns})")
    assert [project.call(command).exit for command in ("init", "run")] == [0, 0]
    red = []
    for at, (old, new) in enumerate(changes):
        load(project, engine, f'ALTER TABLE items ALTER "c({at})" TYPE {new}')
        if project.call("run").exit:
            red.append((old, new))
        load(project, engine, f'ALTER TABLE items ALTER "c({at})" TYPE {old}')
    return red


@pytest.mark.parametrize("engine", NARROWED)
def test_a_starter_is_red_on_a_narrower_type_and_green_on_a_wider_one(tmp_path, engine):
    # More decimals in the same precision leave fewer digits before the point.
    narrowed = [*NARROWED[engine], ("numeric(10,2)", "numeric(10,4)")]
    widened = [("numeric(10,2)", "numeric(12,4)"), ("numeric(9,2)[]", "numeric(10,2)[]")]
    if engine == "postgresql":
        widened += [(new, old) for old, new in NARROWED[engine] if (old, new) not in DECIMALS]
        widened += [("timestamp", "timestamp(6)")]
    assert retyped(project_on(tmp_path, engine, "SELECT 1"), engine, narrowed + widened) == narrowed


@pytest.mark.parametrize(("engine", "type"), [("postgresql", "numeric"), ("duckdb", "DECIMAL")])
def test_refresh_follows_a_change_of_size_and_declares_each_column_once(tmp_path, engine, type):
    project = project_on(tmp_path, engine, "CREATE TABLE prices (net numeric(10,2), tax numeric(10,2))")
    assert project.call("init").exit == 0
    load(
        project,
        engine,
        "ALTER TABLE prices ALTER net TYPE numeric(8,2); ALTER TABLE prices ALTER tax TYPE numeric(12,2)",
    )
    assert f"it has net {type}(8,2)" in project.call("run").out
    done = project.call("refresh", "--write")
    assert f"no longer checks that prices has net {type}(10,2) or wider." in done.out
    assert "New columns" not in done.out
    spec = yaml.safe_load((project.root / "suites/specs/prices.yaml").read_text("utf-8"))
    assert spec["success_determiner"]["probe"][0]["columns"] == [
        f"net {type}(8,2) or wider",
        f"tax {type}(12,2) or wider",
    ]
    assert [project.call(command).exit for command in ("run", "verify")] == [0, 0]


def test_a_table_whose_only_column_is_narrowed_keeps_its_starter(tmp_path):
    project = project_on(tmp_path, "duckdb", "CREATE TABLE prices (net numeric(10,2))")
    assert "is gone" not in refreshed(project, "duckdb", "ALTER TABLE prices ALTER net TYPE numeric(8,2)").out
    assert [project.call(command).exit for command in ("run", "verify")] == [0, 0]
    load(project, "duckdb", "ALTER TABLE prices ALTER net TYPE numeric(6,2)")
    assert project.call("run").exit == 1


def test_a_new_column_is_not_taken_for_a_widened_one_whose_name_starts_alike(tmp_path):
    project = project_on(tmp_path, "duckdb", 'CREATE TABLE prices ("net price" numeric(10,2))')
    change = 'ALTER TABLE prices ALTER "net price" TYPE numeric(12,2); ALTER TABLE prices ADD net int'
    assert "New columns: prices.net." in refreshed(project, "duckdb", change).out


def table_with(column):
    return f"""CREATE TABLE items (id INTEGER PRIMARY KEY, {column});
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
        INSERT INTO items SELECT i, i * 37 % 101 + 0.5 FROM n"""


def test_a_column_that_is_renamed_to_its_first_word_gets_rules_again(tmp_path):
    project = project_on(tmp_path, "sqlite", table_with('"net price" REAL'))
    done = refreshed(project, "sqlite", 'ALTER TABLE items RENAME "net price" TO net')
    assert "New columns: items.net." in done.out
    load(project, "sqlite", "UPDATE items SET net = NULL")
    assert project.call("run").exit == 1


def test_a_suite_that_loses_every_mutation_is_reported(tmp_path):
    project = project_on(tmp_path, "sqlite", table_with("price REAL NOT NULL"))
    done = refreshed(project, "sqlite", "ALTER TABLE items RENAME TO goods; CREATE VIEW items AS SELECT * FROM goods")
    assert done.exit == 1
    assert "No mutation of items applies any more" in done.out + done.err


def test_a_column_without_a_name_does_not_stop_init(tmp_path):
    project = project_on(tmp_path, "sqlite", table_with('"" REAL NOT NULL'))
    assert [project.call(command).exit for command in ("init", "verify", "run")] == [0, 0, 0]
