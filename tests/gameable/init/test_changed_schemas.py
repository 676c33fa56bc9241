"""No change of the schema leaves a rule green that can no longer go red."""

import pytest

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
    load(project, engine, "ALTER TABLE prices ALTER amount TYPE numeric(10, 0)")
    assert project.call("run").exit == 1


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
