import re
from uuid import UUID

import pytest
from hypothesis import given, settings

from gameable._commands.seed import seed_target
from gameable._seed.script import seed_script
from tests.support.checked import SATISFIABLE
from tests.support.projects import Project
from tests.support.schemas import connect, databases

USERS = "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL);"
SCHEMAS = {
    "child before parent": f"CREATE TABLE t (id TEXT PRIMARY KEY, owner INT NOT NULL REFERENCES users); {USERS}",
    "tree": "CREATE TABLE t (id INTEGER PRIMARY KEY, boss INT REFERENCES t CHECK (boss <> id))",
    "rootless tree": "CREATE TABLE t (id INTEGER PRIMARY KEY, boss INT NOT NULL REFERENCES t CHECK (boss <> id))",
    "chain": "CREATE TABLE t (id TEXT PRIMARY KEY, previous TEXT UNIQUE REFERENCES t)",
    "cycle": """CREATE TABLE t (id INTEGER PRIMARY KEY, u TEXT NOT NULL UNIQUE REFERENCES u);
        CREATE TABLE u (code TEXT PRIMARY KEY, t INT NOT NULL REFERENCES t)""",
    "ordered pair": f"""{USERS} CREATE TABLE t (a INT REFERENCES users, b INT REFERENCES users,
        PRIMARY KEY (a, b), CHECK (a < b))""",
    "one owner": f"""{USERS} CREATE TABLE t (a INT REFERENCES users, b INT REFERENCES users,
        CHECK ((a IS NULL) <> (b IS NULL)))""",
    "shared column": f"""{USERS}
        CREATE TABLE a (tenant INT REFERENCES users, n TEXT, PRIMARY KEY (tenant, n)) WITHOUT ROWID;
        CREATE TABLE t (tenant INT NOT NULL REFERENCES users, x TEXT NOT NULL, y TEXT NOT NULL,
        FOREIGN KEY (tenant, x) REFERENCES a, FOREIGN KEY (tenant, y) REFERENCES a)""",
    "time as a key": "CREATE TABLE d (day DATE PRIMARY KEY); CREATE TABLE t (day DATE NOT NULL REFERENCES d)",
    "unique day": "CREATE TABLE t (day DATE PRIMARY KEY, code CHAR(2) UNIQUE, country TEXT UNIQUE)",
    "unique expressions": """CREATE TABLE t (kind TEXT, live INT CHECK (live IN (0, 1)));
        CREATE UNIQUE INDEX one ON t (upper(kind) DESC); CREATE UNIQUE INDEX two ON t (live) WHERE live = 1""",
    "unknown check": "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT NOT NULL CHECK (hex(a) = hex('yes')))",
    "guard": """CREATE TABLE t (qty INT, code TEXT); CREATE TRIGGER g BEFORE INSERT ON t WHEN NEW.qty < 5000
        BEGIN SELECT RAISE(ABORT, 'few'); END; CREATE TRIGGER h BEFORE INSERT ON t BEGIN
        SELECT CASE WHEN NEW.code NOT GLOB 'X[0-9]*' THEN RAISE(ROLLBACK, 'code') END; END""",
    "guard that reads a later table": f"""CREATE TABLE t (a INT); {USERS} CREATE TRIGGER g BEFORE INSERT ON t
        WHEN NOT EXISTS (SELECT 1 FROM users) BEGIN SELECT RAISE(ABORT, 'no users'); END""",
    "parent that a trigger feeds": f"""CREATE TABLE t (a INT NOT NULL REFERENCES homes); {USERS}
        CREATE TABLE homes (id INTEGER PRIMARY KEY, user INT);
        CREATE TRIGGER g AFTER INSERT ON users BEGIN INSERT INTO homes VALUES (NEW.id + 500, NEW.id); END""",
    "log of updates": f"""{USERS} CREATE TABLE t (a);
        CREATE TRIGGER g AFTER UPDATE ON users BEGIN INSERT INTO t VALUES (1); END""",
    **{title: f"CREATE TABLE t ({inside})" for title, inside in SATISFIABLE.items()},
}


@pytest.mark.parametrize("ddl", SCHEMAS.values(), ids=SCHEMAS)
def test_a_table_gets_all_its_rows(seed, ddl):
    done, db = seed(ddl)
    assert (db.execute("SELECT count(*) FROM t").get, done.err) == (30, "")


def test_every_generated_schema_is_filled(tmp_path):
    @settings(derandomize=True, database=None, deadline=None, max_examples=40)
    @given(databases())
    def filled(script):
        ddl = re.sub(r"(?m)^(INSERT INTO|UPDATE) .*\n", "", script)
        Project(tmp_path, ddl)
        with seed_target(tmp_path, None, "local", None).template() as template, template.baseline(()).open() as sandbox:
            seeded, schema = seed_script(sandbox, rows=6), sandbox.schema()
        db = connect(f"{ddl} PRAGMA foreign_keys = ON; {seeded.sql}")
        assert seeded.problems == ()
        assert all(db.execute(f"SELECT count(*) FROM {table.ref}").get for table in schema.tables)

    filled()


def test_the_types_that_orms_use_for_a_uuid_hold_one(seed):
    _, db = seed("CREATE TABLE t (id CHAR(32) PRIMARY KEY, token char(36))")
    assert {UUID(cell).version for row in db.execute("SELECT * FROM t") for cell in row} == {4}


def test_a_parent_that_has_rows_keeps_them_and_is_pointed_at(seed):
    _, db = seed(f"{USERS} INSERT INTO users VALUES (70, 'a'), (90, 'b'); CREATE TABLE t (user INT REFERENCES users)")
    assert db.execute("SELECT count(*) FROM users").get == 2
    assert db.execute("SELECT user, count(*) FROM t GROUP BY 1").fetchall() == [(70, 15), (90, 15)]


def test_a_link_that_only_names_suggest_is_kept_too(seed):
    _, db = seed("CREATE TABLE posts (category_id TEXT); CREATE TABLE categories (id TEXT PRIMARY KEY)")
    assert db.execute("SELECT count(*) FROM posts JOIN categories ON id = category_id").get == 30


def test_a_table_with_little_room_gets_what_fits_and_a_recent_row(seed):
    _, db = seed("CREATE TABLE t (id INTEGER PRIMARY KEY CHECK (id = 1), updated_at TEXT)")
    assert db.execute("SELECT count(*), max(updated_at) > datetime('now', '-10 minutes') FROM t").get == (1, 1)


def test_values_suit_their_columns(seed):
    _, db = seed("""CREATE TABLE customers (name TEXT, contactEmail TEXT, site_url TEXT, price NUMERIC(6, 2), meta JSON,
        status TEXT CHECK (status IN ('queued', 'failed', 'paid', 'sent')), error TEXT, finished_at TEXT)""")
    name, email, url = db.execute("SELECT name, contactEmail, site_url FROM customers LIMIT 1").get
    assert (name, email, url) == ("Sample customer 1", "customer-001@example.test", "https://example.test/customer-001")
    assert db.execute(
        "SELECT min(price > 0 AND json_type(meta) = 'object'), count(DISTINCT status) FROM customers"
    ).get == (1, 4)
    assert db.execute("SELECT status FROM customers WHERE error IS NOT NULL").get == "failed"
    assert db.execute("SELECT status FROM customers WHERE finished_at IS NULL").get == "queued"


@pytest.mark.parametrize(
    ("column", "shape", "seconds"),
    [
        ("at DATETIME", r"\S{10} \S{8}", "unixepoch(at)"),
        ("at TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))", r"\S{10}T\S{12}Z", "unixepoch(at)"),
        ("at INTEGER", r"\d{10}", "at"),
        ("at INTEGER DEFAULT (unixepoch() * 1000)", r"\d{13}", "at / 1000"),
        ("at REAL DEFAULT (julianday('now'))", r"24\d{5}\.\d+", "unixepoch(at)"),
    ],
)
def test_times_count_from_now_in_the_columns_own_format(seed, column, shape, seconds):
    _, db = seed(f"CREATE TABLE t ({column})", "--now", "2001-01-01T00:00:00Z")
    newest, age = db.execute(f"SELECT max(at), unixepoch() - max({seconds}) FROM t").get
    assert re.fullmatch(shape, str(newest))
    assert 0 < age < 600


def test_a_row_is_created_before_it_is_updated_and_expires_in_the_future(seed):
    _, db = seed("CREATE TABLE t (updated_at TEXT, created_at TEXT, expires_at TEXT)")
    assert db.execute("SELECT min(created_at < updated_at AND expires_at > datetime()) FROM t").get == 1


def test_a_count_that_triggers_keep_is_right(seed):
    _, db = (
        seed("""CREATE TABLE posts (id INTEGER PRIMARY KEY, likes INT); CREATE TABLE votes (post INT REFERENCES posts);
        CREATE TRIGGER up AFTER INSERT ON votes BEGIN UPDATE posts SET likes = likes + 1 WHERE id = NEW.post; END""")
    )
    assert db.execute("SELECT sum(likes) FROM posts").get == 30


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (
            "CREATE TABLE bad (id INTEGER PRIMARY KEY, CONSTRAINT never CHECK (id <> id));",
            "CHECK constraint failed: never",
        ),
        ("CREATE TABLE bad (id INTEGER PRIMARY KEY, a TEXT NOT NULL CHECK (hex(a) = 'zz'));", "hex(a) = 'zz'"),
        (
            "CREATE TABLE bad (id INTEGER PRIMARY KEY);"
            " CREATE TRIGGER frozen BEFORE INSERT ON bad BEGIN SELECT RAISE(ABORT, 'read-only'); END;",
            "the trigger frozen refused all that were tried (read-only)",
        ),
        (
            "CREATE TABLE bad (id INTEGER PRIMARY KEY);"
            " CREATE TRIGGER mute BEFORE INSERT ON bad BEGIN SELECT RAISE(IGNORE); END;",
            "the trigger mute",
        ),
    ],
)
def test_what_cannot_be_satisfied_is_named_and_the_rest_is_printed(seed, bad, named):
    ddl = f"{bad} CREATE TABLE needy (b INT NOT NULL REFERENCES bad); CREATE TABLE free (b INT REFERENCES bad);"
    done, db = seed(ddl, exit=1)
    assert named in done.err
    assert "needy gets no rows, because bad has none." in done.err
    assert db.execute("SELECT count(*), count(b) FROM free").get == (30, 0)


def test_a_trigger_that_takes_only_some_rows_earns_a_warning(seed):
    done, db = seed("""CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TRIGGER few BEFORE INSERT ON t
        WHEN (SELECT count(*) FROM t) >= 4 BEGIN SELECT RAISE(ABORT, 'full'); END""")
    assert db.execute("SELECT count(*) FROM t").get == 4
    assert done.err == "warning: t gets only 4 rows: the database refused others (full).\n"
