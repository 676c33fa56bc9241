from tests.support.projects import CHECKOUT, Project, mutation, probe

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT UNIQUE);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INT REFERENCES customers, total REAL, placed_at TEXT);
CREATE TABLE notes (body TEXT);
CREATE TABLE alembic_version (version_num TEXT);
"""


def counts(db):
    tables = ("customers", "orders", "notes", "alembic_version")
    return [db.execute(f"SELECT count(*) FROM {table}").get for table in tables]


def test_standard_output_is_only_sql_and_json_holds_the_same(tmp_path, seed):
    done, db = seed(SHOP, "--rows", 4)
    report = Project(tmp_path, SHOP).json("seed", "--rows", 4).report
    assert counts(db) == [4, 4, 4, 0]
    assert (report["command"], report["exit"], report["sql"], done.err) == ("seed", 0, done.out, "")


def test_a_named_table_brings_only_its_parents(seed):
    assert counts(seed(SHOP, "ORDERS")[1]) == [30, 30, 0, 0]


def test_a_misspelt_table_gets_the_nearest_name(seed):
    done, _ = seed(SHOP, "ordres", exit=2)
    assert (done.out, done.err) == ("", "The baseline has no table `ordres`. Did you mean `orders`?\n")


def test_a_baseline_with_rows_gets_none(tmp_path):
    project = Project(tmp_path)
    everything, named = project.call("seed"), project.call("seed", "orders")
    assert (everything.exit, everything.out, everything.err) == (0, "", "There is no table without rows.\n")
    assert (named.exit, named.out, named.err) == (0, "", "warning: orders has rows already, and gets no more.\n")


def test_the_output_is_a_seed_that_is_fresh_on_any_day_and_can_be_made_again(tmp_path):
    project = Project(tmp_path, SHOP, seed="seed.sql")
    project.write("seed.sql", "")
    project.write("seed.sql", first := project.call("seed").out)
    project.spec("orders", **probe("SELECT max(placed_at) > datetime('now', '-1 hour') FROM orders", "eq", 1))
    project.suite("orders", mutation("aged", "UPDATE orders SET placed_at = '2000-01-01'"))
    assert project.json("verify", "--now", "2040-01-01T00:00:00Z").verdicts == {"aged": "caught"}
    assert project.call("seed").out == first


def test_db_reads_a_file_and_changes_nothing(tmp_path):
    project = Project(tmp_path, None)
    project.database("app.db", SHOP)
    before = project.files()
    assert project.call("seed", "--db", "app.db").out.startswith("INSERT INTO customers (id, email) VALUES\n")
    assert project.call("seed", "--db", "missing.db").exit == 77
    assert project.call("seed", "--db", "app.db", "--target", "local").exit == 2
    assert project.files() == before


def test_the_same_random_seed_gives_the_same_bytes_in_any_process(tmp_path):
    project = Project(tmp_path, SHOP + "CREATE VIRTUAL TABLE notes_vec USING vec0(e float[8]);")
    first, second = (project.spawn("gameable", "seed", env={"PYTHONHASHSEED": salt}).out for salt in (1, 2))
    assert first == second == project.call("seed", "--random-seed", 0).out
    assert first != project.call("seed", "--random-seed", 1).out


def test_the_reference_migrations_are_filled(tmp_path):
    done = Project(tmp_path, None, alembic=CHECKOUT / "migrations" / "alembic.ini").call("seed")
    assert (done.exit, done.err) == (0, "")
    assert "INSERT INTO crs_report_chunks_vec0" in done.out
    assert "crs_reports_fts" not in done.out
