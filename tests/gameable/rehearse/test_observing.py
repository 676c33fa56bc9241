"""What a rehearsal sees by asking the engine. Each migration holds several independent harms, to keep the runs few."""

import json
import re

import pytest

from gameable._rehearse.reach import may_reach
from tests.support.postgres import server
from tests.support.projects import Project
from tests.support.rehearsing import ids, rehearsed


def numbers(last):
    return f"(WITH RECURSIVE n (value) AS (SELECT 1 UNION ALL SELECT value + 1 FROM n WHERE value < {last}) SELECT * FROM n)"


def test_a_rebuild_loses_what_only_the_catalogue_knows(tmp_path):
    schema = """
        CREATE SCHEMA old; CREATE TABLE old.rooms (id int);
        CREATE TABLE rooms (id serial PRIMARY KEY, busy int4range, "Wing" text, wing text, EXCLUDE USING gist (busy WITH &&));
        ALTER TABLE rooms ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON rooms USING (wing = current_user);
        INSERT INTO rooms (busy, "Wing", wing) VALUES ('[1,2)', 'A', 'b');
        CREATE TABLE fees (id int PRIMARY KEY, exact numeric(30, 20), paid money); INSERT INTO fees VALUES (1, 1.00000000000000000007, 1234.5);
        CREATE MATERIALIZED VIEW totals AS SELECT 1 AS n; CREATE INDEX by_n ON totals (n);
    """
    sql = """
        DROP TABLE old.rooms;
        CREATE TABLE fresh (id serial PRIMARY KEY, busy int4range, "Wing" text, wing text);
        INSERT INTO fresh SELECT * FROM rooms; DROP TABLE rooms; ALTER TABLE fresh RENAME TO rooms;
        ALTER TABLE fees ALTER exact TYPE numeric(30, 18), ALTER paid TYPE numeric;
        DROP MATERIALIZED VIEW totals; CREATE MATERIALIZED VIEW totals AS SELECT 2 AS n;
    """
    assert ids(rehearsed(tmp_path, "postgresql", schema, sql)) == {
        *("lost-exclusion-rooms-busy", "lost-row-security-rooms", "lost-policy-mine-rooms", "fails-sequence-rooms-id"),
        *("lost-values-fees-exact", "lost-index-by-n"),
    }


def test_awkward_rows_come_from_the_statements_and_one_failure_hides_no_other(tmp_path):
    schema = """
        CREATE TABLE jobs (id int PRIMARY KEY, state text NOT NULL, slot int, given varchar(400) NOT NULL, family varchar(400) NOT NULL,
                           title varchar(900) NOT NULL, options jsonb);
        CREATE TABLE hits (at date NOT NULL, page text) PARTITION BY RANGE (at);
        CREATE TABLE hits_2031 PARTITION OF hits FOR VALUES FROM ('2031-01-01') TO ('2032-01-01');
        CREATE TABLE steps (id int PRIMARY KEY, job_id int NOT NULL REFERENCES jobs, cost int);
    """
    sql = """
        ALTER TABLE jobs ADD owner int NOT NULL;
        CREATE UNIQUE INDEX one_running ON jobs (slot) WHERE state = 'running';
        ALTER TABLE jobs ALTER title TYPE varchar(700);
        ALTER TABLE jobs ADD whole varchar(600); UPDATE jobs SET whole = given || family;
        UPDATE jobs SET options = jsonb_set(options, '{retries}', '3') WHERE state = 'queued';
        ALTER TABLE hits ALTER page SET NOT NULL;
        ALTER TABLE jobs ADD price int; UPDATE jobs SET price = (SELECT cost FROM steps WHERE job_id = jobs.id);
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert ids(run) == {
        *("fails-on-jobs-owner", "fails-on-jobs-twice-state-slot", "fails-on-jobs-title", "fails-on-jobs-given-family"),
        *("fails-on-jobs-state-options", "fails-on-hits-page", "fails-on-steps-job-id-twice"),
    }
    assert "x" * 701 in run.results["fails-on-jobs-title"]["apply"]
    assert run.results["fails-on-hits-page"]["location"]["line"] == 7


def test_what_is_named_has_a_size_and_limits(tmp_path):
    schema = f"""
        CREATE TABLE keys (id INTEGER PRIMARY KEY); INSERT INTO keys SELECT value FROM {numbers(41)};
        CREATE TABLE pets (id INTEGER PRIMARY KEY, breed TEXT, tag TEXT, age INTEGER); INSERT INTO pets SELECT id, 'b' || id, 't' || id, id FROM keys;
        CREATE TABLE vets (id INTEGER PRIMARY KEY, mail TEXT, name TEXT); CREATE TABLE towns (id INTEGER PRIMARY KEY, code TEXT);
        CREATE TABLE visits (id INTEGER PRIMARY KEY, code TEXT NOT NULL);
    """
    sql = """
        DROP TABLE keys;
        ALTER TABLE pets DROP breed; ALTER TABLE pets ADD species TEXT;
        CREATE TABLE tags (tag TEXT); INSERT INTO tags SELECT tag FROM pets WHERE age > 10; ALTER TABLE pets DROP tag;
        UPDATE pets SET age = CASE WHEN age < 40 THEN age * 12 END;
        DELETE FROM vets WHERE id NOT IN (SELECT min(id) FROM vets GROUP BY mail);
        ALTER TABLE visits ADD town INTEGER; UPDATE visits SET town = (SELECT id FROM towns WHERE towns.code = visits.code);
        DELETE FROM visits WHERE town IS NULL;
    """
    run = rehearsed(tmp_path, "sqlite", schema, sql)
    assert ids(run) == {
        *(
            "lost-unmoved-pets-breed",
            "lost-uncopied-pets-tag",
            "lost-values-pets-age",
            "lost-rows-vets",
            "lost-rows-visits",
        )
    }
    assert "10 of its 41 values" in run.results["lost-uncopied-pets-tag"]["description"]
    first_intended = next(each for each in run.results.values() if each["verdict"] == "intended")
    assert first_intended["description"] == "The table keys is gone, with 41 rows."


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_every_value_of_a_large_table_is_compared(tmp_path, key):
    schema = f"CREATE TABLE t (id INTEGER {key}, price REAL); INSERT INTO t SELECT value, iif(value = 3, 1.25, 1) FROM {numbers(21000)}"
    sql = f"CREATE TABLE u (id INTEGER {key}, price REAL); INSERT INTO u SELECT id, round(price, 1) FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t"
    run = rehearsed(tmp_path, "sqlite", schema, sql)
    assert run.results["lost-values-t-price"]["description"] == "t.price has another value in 1 of 21,000 rows."


LARGE = f"""
    CREATE TABLE small (id integer PRIMARY KEY, n integer, name text); INSERT INTO small VALUES (1, 0, 'a'), (2, 0, 'b');
    CREATE TABLE large (id integer PRIMARY KEY, small_id integer REFERENCES small ON DELETE CASCADE);
    INSERT INTO large SELECT value, CASE value WHEN 1 THEN 2 ELSE 1 END FROM {numbers(10500)} AS numbers;
    CREATE VIEW total AS SELECT count(*) AS n FROM large;
"""


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize(
    ("sql", "is_cut"),
    [
        ("UPDATE small SET name = upper(name)", True),
        ("UPDATE small SET n = (SELECT n FROM total)", False),
        ("DELETE FROM small WHERE id = 2", False),
        ("ALTER TABLE large DROP COLUMN missing", False),
    ],
)
def test_a_large_table_is_copied_whole_only_if_the_migration_can_reach_it(tmp_path, monkeypatch, engine, sql, is_cut):
    project = Project(tmp_path, None, **({"scratch": server().url} if engine == "postgresql" else {}))
    project.configure(database=project.database(sql=LARGE) if engine == "sqlite" else server().database(LARGE))
    project.write("up.sql", sql)
    answers = []

    def spied(*arguments):
        answers.append(may_reach(*arguments))
        return answers[-1]

    monkeypatch.setattr("gameable._rehearse.run.may_reach", spied)
    shortcut = project.json("rehearse", "up.sql", "--random-seed", 1)
    assert answers == [not is_cut]
    monkeypatch.setattr("gameable._rehearse.plan._SLICE", None)
    plain = project.json("rehearse", "up.sql", "--random-seed", 1)
    assert (shortcut.exit, shortcut.verdicts) == (plain.exit, plain.verdicts)


def test_locks_are_those_really_taken_and_fail_only_on_request(tmp_path):
    schema = "".join(f"CREATE TABLE {name} (id int PRIMARY KEY, n int, s varchar(9));" for name in "abcd")
    sql = """CREATE INDEX ON b (n);
        ALTER TABLE a ALTER n TYPE bigint;
        ALTER TABLE c ALTER s TYPE varchar(90), ADD flag boolean NOT NULL DEFAULT false;
        ALTER TABLE d ADD CHECK (id IS NOT NULL) NOT VALID;
        CREATE TABLE e (id int); CREATE INDEX ON e (id);
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert (run.exit, ids(run, "risk")) == (0, {"risk-lock-a", "risk-lock-b"})
    (build,) = run.results["risk-lock-b"]["locks"]
    assert (build["mode"], build["blocks"], build["scans"], build["rewrites"]) == ("SHARE", "writes", True, False)
    assert "CONCURRENTLY" in run.results["risk-lock-b"]["reason"]
    held = [(each["table"], each["rewrites"], each["location"]["line"]) for each in run.results["risk-lock-a"]["locks"]]
    assert held == [("a", True, 2), ("b", False, 2)]
    assert [each["table"] for each in run.results["intended-locks"]["locks"]] == ["c", "d"]
    assert rehearsed(tmp_path, "postgresql", schema, "CREATE INDEX ON b (n)", "--fail-on", "risk").exit == 1
    assert (
        rehearsed(tmp_path, "postgresql", schema, "CREATE INDEX CONCURRENTLY ON b (n)", "--fail-on", "risk").exit == 0
    )


def test_a_dropped_index_is_listed_with_the_way_that_takes_no_lock(tmp_path):
    schema = "CREATE TABLE t (id int PRIMARY KEY); CREATE UNIQUE INDEX again ON t (id)"
    run = rehearsed(tmp_path, "postgresql", schema, "DROP INDEX again")
    assert ids(run, "intended") == {"intended-index-again", "intended-locks"}
    assert "DROP INDEX CONCURRENTLY" in run.results["intended-locks"]["description"]


def test_the_running_release_also_writes_to_a_table_that_is_made_anew(tmp_path):
    sql = "DROP TABLE t; CREATE TABLE t (a TEXT, b TEXT NOT NULL)"
    assert "risk-old-inserts-t-b" in rehearsed(tmp_path, "sqlite", "CREATE TABLE t (a TEXT)", sql).results


def test_the_database_must_work_afterwards(tmp_path):
    schema = """
        CREATE TABLE notes (id serial PRIMARY KEY, body text, seen int NOT NULL);
        CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.seen := 1; RETURN NEW; END';
        CREATE TRIGGER see BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION see();
        CREATE TABLE plans (id serial PRIMARY KEY, name text);
        CREATE TABLE rights (id int PRIMARY KEY, role text NOT NULL, level int);
        ALTER TABLE rights ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    """
    sql = """
        ALTER TABLE notes DROP seen;
        ALTER TABLE plans ADD price int NOT NULL DEFAULT 0; ALTER TABLE plans ALTER price DROP DEFAULT;
        INSERT INTO plans (name, price) VALUES ('free', 0);
        UPDATE rights SET level = 9 WHERE role = 'root';
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql, down="ALTER TABLE notes ADD seen int NOT NULL;")
    assert ids(run) == {"fails-next-update-notes", "fails-downgrade-notes", "lost-hidden-rights"}
    assert {"risk-old-reads-notes-seen", "risk-old-inserts-plans-price"} <= ids(run, "risk")


@pytest.mark.parametrize(
    ("down", "found"),
    [
        ("DROP TABLE u; CREATE UNIQUE INDEX one ON t (a);", {"risk-downgrade-later-t"}),
        ("DROP TABLE u;", {"fails-unrestored-t"}),
        ("-- There is no way down.", set()),
    ],
)
def test_a_downgrade_must_restore_the_schema(tmp_path, down, found):
    schema = "CREATE TABLE t (a TEXT); CREATE UNIQUE INDEX one ON t (a)"
    run = rehearsed(tmp_path, "sqlite", schema, "CREATE TABLE u (b); DROP INDEX one;", down=down)
    assert ids(run, "fails", "risk") == found


def test_a_table_that_takes_no_row_is_untried_until_that_is_accepted(tmp_path):
    schema = "CREATE TABLE t (a TEXT NOT NULL CHECK (hex(a) = '0'), b TEXT)"
    run = rehearsed(tmp_path, "sqlite", schema, "CREATE UNIQUE INDEX one ON t (b)")
    assert (run.exit, [each["id"] for each in run.determiner["untried"]]) == (77, ["untried-rows-t"])
    project = Project(tmp_path, None, database="app.db")
    project.write("suites/rehearsal.yaml", "untried-rows-t: It stays empty.")
    assert project.call("rehearse", "up.sql").exit == 0


def test_an_accepted_failure_on_todays_rows_is_no_pass(tmp_path):
    schema = "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 1), (1, 1)"
    run = rehearsed(tmp_path, "sqlite", schema, "CREATE UNIQUE INDEX x ON t (a);\nCREATE UNIQUE INDEX y ON t (b);")
    assert ids(run) == {"fails-today-t", "fails-today-t-line-2"}
    project = Project(tmp_path, None, database="app.db")
    project.write("suites/rehearsal.yaml", "".join(f"{id}: Only here.\n" for id in ids(run)))
    assert project.call("rehearse", "up.sql").exit == 77


def test_a_slice_owes_its_other_rows_and_is_not_blamed_for_their_lack(tmp_path):
    schema = f"""CREATE TABLE a (id INTEGER PRIMARY KEY); INSERT INTO a SELECT value FROM {numbers(300)};
        CREATE TABLE b (id INTEGER PRIMARY KEY, n INTEGER NOT NULL); INSERT INTO b VALUES (1, 5)"""
    run = rehearsed(tmp_path, "sqlite", schema, "UPDATE b SET n = (SELECT id FROM a WHERE a.id = b.n)", slice=10)
    assert (run.exit, ids(run), {each["cause"] for each in run.determiner["untried"]}) == (77, set(), {"slice"})


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE people ALTER name TYPE int USING upper(name)::int",
        "DO $$ BEGIN RAISE EXCEPTION 'cannot move %', (SELECT left(name, 5) FROM people); END $$",
    ],
)
def test_no_value_of_a_row_is_in_any_report(tmp_path, sql):
    schema = "CREATE TABLE people (name text); INSERT INTO people VALUES ('Quill \"Q\" O''Hara')"
    run = rehearsed(tmp_path, "postgresql", schema, sql, "--html", "a.html", "--junit", "a.xml")
    reports = json.dumps(run.report) + (tmp_path / "a.html").read_text() + (tmp_path / "a.xml").read_text()
    assert (ids(run), "quill" in reports.lower(), "hara" in re.findall(r"\w+", reports.lower())) == (
        {"fails-today-people"},
        False,
        False,
    )
