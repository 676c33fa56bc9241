"""After a migration, ordinary statements must still work. A refusal that is meant, or is old, is no failure."""

import pytest

from tests.support.rehearsing import ids, rehearsed


def table(name, key="id serial PRIMARY KEY,"):
    return f"CREATE TABLE {name} ({key} status st NOT NULL DEFAULT 'new', note text, total int);"


def trigger(name, body, events="INSERT OR UPDATE"):
    return f"""
        CREATE FUNCTION on_{name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$;
        CREATE TRIGGER t BEFORE {events} ON {name} FOR EACH ROW EXECUTE FUNCTION on_{name}();
    """


def when(condition, action="NEW.total := OLD.missing"):
    return f"IF {condition} THEN {action}; END IF"


STATUS = "CREATE TYPE st AS ENUM ('new', 'paid', 'void');"


def test_a_new_trigger_is_led_into_its_branches(tmp_path):
    branches = {
        "changed": when("NEW.status IS DISTINCT FROM OLD.status"),
        "paid": when("OLD.status <> 'paid' AND NEW.status = 'paid'"),
        "reopened": when("OLD.status = 'void' AND NEW.status <> 'void'"),
        "noted": when("NEW.note = 'urgent'"),
        "counted": when("NEW.total = 4711"),
        "cleared": when("NEW.total IS NULL"),
    }
    schema = STATUS + "".join(map(table, branches)) + table("keyless", key="")
    branches["keyless"] = branches["changed"]
    sql = "".join(trigger(name, body, "UPDATE") for name, body in branches.items())
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert ids(run) == {f"fails-next-update-{name}" for name in branches}
    assert 'no field "missing"' in run.results["fails-next-update-changed"]["reason"]


def test_a_trigger_that_refuses_our_values_is_no_failure(tmp_path):
    sound = {
        "raises": when("NEW.status <> OLD.status", "RAISE EXCEPTION 'frozen' USING ERRCODE = '42703'"),
        "parses": "NEW.total := NEW.note::int",
        "builds_sql": "EXECUTE format('SELECT %L::int', NEW.note)",
        "checked": "INSERT INTO log VALUES (-1)",
        "looks_up": "SELECT n INTO STRICT NEW.total FROM log",
        "last_id": "NEW.total := currval('last_id_id_seq')",
        "session": "NEW.note := current_setting('app.user')",
    }
    schema = STATUS + "".join(map(table, sound)) + "CREATE TABLE log (n int CHECK (n > 0));"
    sql = "".join(trigger(name, body) for name, body in sound.items())
    assert rehearsed(tmp_path, "postgresql", schema, sql).exit == 0


def test_a_view_may_wait_for_a_refresh_or_for_the_applications_setting(tmp_path):
    sql = """CREATE MATERIALIZED VIEW later AS SELECT 1 AS n WITH NO DATA; CREATE VIEW above AS SELECT * FROM later;
        CREATE VIEW mine AS SELECT * FROM t WHERE total = current_setting('app.id')::int;
    """
    assert rehearsed(tmp_path, "postgresql", STATUS + table("t"), sql).exit == 0


def test_a_branch_of_an_old_trigger_names_a_table_that_is_renamed(tmp_path):
    schema = f"""{STATUS} {table("orders")} CREATE TABLE log (n int);
        CREATE FUNCTION note() RETURNS void LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (1); END';
        {trigger("orders", when("NEW.status <> OLD.status", "PERFORM note()"), "UPDATE")}
    """
    run = rehearsed(tmp_path, "postgresql", schema, "ALTER TABLE log RENAME TO history")
    assert ids(run) == {"fails-next-update-orders"}


def test_old_code_breaks_on_tables_that_no_statement_names(tmp_path):
    schema = f"""{STATUS} {"".join(map(table, ("stale", "unrelated", "broken", "audited")))}
        {trigger("stale", when("NEW.status = 'void'", "NEW.total := 0"))}
        {trigger("unrelated", when("NEW.status = 'paid'", "NEW.total := 0"))}
        {trigger("broken", when("NEW.status::text IN ('void', 'cancelled')"))}
        CREATE TABLE audit (n int); {trigger("audited", "INSERT INTO audit (n) VALUES (1)")}
        CREATE FUNCTION is_open(s st) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RETURN s <> 'void' OR true; END $$;
        CREATE TABLE checked (status st NOT NULL CHECK (is_open(status)));
    """
    sql = """ALTER TYPE st RENAME VALUE 'void' TO 'cancelled';
        ALTER TABLE audit ADD actor text NOT NULL DEFAULT ''; ALTER TABLE audit ALTER actor DROP DEFAULT;
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert ids(run) == {"fails-next-insert-stale", "fails-next-insert-audited", "fails-next-insert-checked"}


USERS = "CREATE TABLE users (id INTEGER PRIMARY KEY, code TEXT, bio TEXT);"
ROWS = "INSERT INTO users VALUES (1, 'a', 'one'), (2, 'b', 'two');"
INDEX = "CREATE VIRTUAL TABLE f USING fts5(bio, content=users, content_rowid=id);"
TRIGGERS = """
    CREATE TRIGGER ai AFTER INSERT ON users BEGIN INSERT INTO f (rowid, bio) VALUES (new.id, new.bio); END;
    CREATE TRIGGER ad AFTER DELETE ON users BEGIN INSERT INTO f (f, rowid, bio) VALUES ('delete', old.id, old.bio); END;
"""
SEARCH = INDEX + TRIGGERS
INVOICES = "CREATE TABLE invoices (id INTEGER PRIMARY KEY, code TEXT REFERENCES users (code));"
ONE_CODE = "CREATE UNIQUE INDEX one_code ON users (code);"
MISMATCH = {"fails-next-insert-invoices", "fails-next-update-users"}
ON_SQLITE = {
    "a search index that is not filled": (ROWS, SEARCH, {"fails-next-delete-users"}),
    "the same without rows": ("", SEARCH, {"fails-next-delete-users"}),
    "a search index that is filled": (ROWS, SEARCH + "INSERT INTO f (f) VALUES ('rebuild');", set()),
    "triggers for an index that the application has kept": (INDEX, TRIGGERS, set()),
    "triggers for an index that lacks today's rows": (ROWS + INDEX, TRIGGERS, {"fails-next-delete-users"}),
    "a foreign key to no key": (ROWS, INVOICES, MISMATCH),
    "a foreign key to a key": (ONE_CODE, INVOICES, set()),
    "a parent loses its key": (ONE_CODE + INVOICES, "DROP INDEX one_code", MISMATCH),
    "a foreign key that never fitted": (INVOICES, "ALTER TABLE users ADD age INTEGER", set()),
    "a view of a missing column": ("", "CREATE VIEW v AS SELECT nme FROM users", {"fails-next-select-v"}),
    "a view with a string in double quotes": ("", 'CREATE VIEW v AS SELECT "yes" AS a FROM users', set()),
    "a view of the application's function": ("", "CREATE VIEW v AS SELECT slug(bio) FROM users", set()),
    "a view that never worked": ("CREATE VIEW v AS SELECT nme FROM users;", "CREATE TABLE t (a)", set()),
    "a trigger that parses our text": (
        "",
        "CREATE TRIGGER t AFTER UPDATE ON users BEGIN SELECT json_extract(new.bio, '$.a'); END",
        set(),
    ),
    "a trigger that refuses on purpose": (
        ROWS,
        "CREATE TRIGGER t BEFORE DELETE ON users BEGIN SELECT RAISE(ABORT, 'kept'); END",
        set(),
    ),
}


@pytest.mark.parametrize(("more", "sql", "found"), ON_SQLITE.values(), ids=ON_SQLITE)
def test_sqlite_checks_an_object_only_when_it_is_used(tmp_path, more, sql, found):
    run = rehearsed(tmp_path, "sqlite", USERS + more, sql)
    assert (run.exit, ids(run)) == (1 if found else 0, found)
