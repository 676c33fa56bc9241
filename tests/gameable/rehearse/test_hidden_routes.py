"""A dropped column's values must arrive, also by a route that no single statement shows."""

import sys
from itertools import product

import pytest

from tests.gameable.rehearse.test_copied_values import (
    FLAG,
    NAME,
    OTHER_TABLE,
    STATE,
    STATE_WITH_DEFAULT,
    TABLE,
    failing,
    migration,
    rehearse,
)
from tests.support.learning import project_on
from tests.support.migrations import App
from tests.support.projects import Project

USERS = TABLE.format(key="PRIMARY KEY")
CENTS = "ALTER TABLE users ADD cents BIGINT DEFAULT 0;"
FEW = "WHERE id < 10"


def kept(value, where=""):
    return f"CREATE TEMP TABLE kept AS SELECT id, {value} AS v FROM users {where};"


def back(column):
    return f"UPDATE users SET {column} = kept.v FROM kept WHERE kept.id = users.id"


# By name: a backfill in which `{}` picks rows, the column that is then dropped, and how many values FEW loses.
ROUTES = {
    "copied": (STATE + kept("status", "{}") + back("state"), "status", 291),
    "copied_over_a_default": (STATE_WITH_DEFAULT + kept("status", "{}") + back("state"), "status", 194),
    "computed": (STATE + kept("upper(status)", "{}") + back("state"), "status", 291),
    "computed_over_a_default": (CENTS + kept("price * 100.0", "{}") + back("cents"), "price", 291),
    "flag": (FLAG + kept("status = 'banned'", "{}") + back("is_banned"), "status", 97),
    "moved": (OTHER_TABLE + kept("upper(status)", "{}") + "INSERT INTO states SELECT * FROM kept", "status", 291),
    "whole_rows": (
        STATE + "CREATE TEMP TABLE kept AS SELECT * FROM users {};"
        "UPDATE users SET state = (SELECT status FROM kept WHERE kept.id = users.id)",
        "status",
        291,
    ),
    "with": (
        STATE + "WITH kept AS (SELECT id, status AS v FROM users {}) " + back("state"),
        "status",
        291,
    ),
    "subquery_in_where": (
        CENTS + "UPDATE users SET cents = price * 100.0 WHERE id IN (SELECT id FROM users {})",
        "price",
        291,
    ),
    "join_in_where": (
        CENTS + kept("2", "{}") + "UPDATE users SET cents = price * 1.0 * v FROM kept WHERE kept.id = users.id",
        "price",
        291,
    ),
    "mapping": (
        CENTS + "UPDATE users SET cents = 1 WHERE status = 'active' AND id IN (SELECT id FROM users {0});"
        "UPDATE users SET cents = 2 WHERE status = 'banned' AND id IN (SELECT id FROM users {0})",
        "status",
        194,
    ),
    "appended": (
        kept("status", "{}") + "UPDATE users SET first_name = first_name || v FROM kept WHERE kept.id = users.id",
        "status",
        291,
    ),
    "pointed_at": (
        "CREATE TABLE states (id INTEGER PRIMARY KEY, state TEXT);"
        + "ALTER TABLE users ADD state_id INTEGER REFERENCES states;"
        + kept("upper(status)", "{}")
        + "INSERT INTO states SELECT id + 500, v FROM kept;"
        + "UPDATE users SET state_id = id + 500 WHERE id IN (SELECT id FROM kept)",
        "status",
        291,
    ),
    "rest_is_filled": (
        "ALTER TABLE users ADD cents BIGINT;"
        "UPDATE users SET cents = price * 100.0 WHERE id IN (SELECT id FROM users {});"
        "UPDATE users SET cents = 0 WHERE cents IS NULL",
        "price",
        291,
    ),
}
ON_ENGINES = [
    *product(ROUTES, ["sqlite"]),
    *product(["computed_over_a_default", "flag", "moved"], ["postgresql", "duckdb"]),
]


@pytest.mark.parametrize(("name", "engine"), ON_ENGINES)
def test_the_rows_that_a_route_misses_are_counted(tmp_path, name, engine):
    backfill, dropped, lost = ROUTES[name]
    results = rehearse(tmp_path, engine, USERS, migration(backfill.format(FEW), dropped))
    assert failing(results) == {f"users.{dropped}": lost}


@pytest.mark.parametrize(("name", "engine"), ON_ENGINES)
def test_the_same_route_passes_with_all_rows(tmp_path, name, engine):
    backfill, dropped, _ = ROUTES[name]
    assert failing(rehearse(tmp_path, engine, USERS, migration(backfill.format(""), dropped))) == {}


# By name: the backfill, the column that is then dropped, and how many of its values are lost.
OTHERS = {
    "one_row": (CENTS + "UPDATE users SET cents = price * 100.0 WHERE abs(id) <> 7", "price", 1),
    "no_row": (CENTS + "UPDATE users SET cents = price * 100.0 WHERE length(first_name) > 9", "price", 300),
    "null_part": (NAME + kept("first_name || last_name") + back("name"), "first_name", 100),
    "default_for_one_value": (CENTS + "UPDATE users SET cents = (price - 1) * 100.0 WHERE price > 1", "price", 0),
    "default_as_an_answer": (CENTS + "UPDATE users SET cents = price / 100 WHERE length(first_name) > 0", "price", 0),
    "null_on_purpose": (STATE + kept("nullif(status, 'trial')") + back("state"), "status", 0),
    "flag_by_where": (FLAG + kept("true", "WHERE status = 'banned'") + back("is_banned"), "status", 0),
    "first_of_two": (NAME + kept("coalesce(last_name, first_name)") + back("name"), "first_name", 0),
    "only_picks_rows": (STATE + kept("first_name", "WHERE status = 'banned'") + back("state"), "status", 0),
    "unrelated": (
        STATE + "CREATE TEMP TABLE kept AS SELECT *, first_name AS v FROM users WHERE id < 10;" + back("state"),
        "status",
        0,
    ),
    "overruled": (
        STATE_WITH_DEFAULT
        + kept("CASE WHEN price < 50 THEN 'gone' WHEN status = 'trial' THEN 'new' ELSE 'active' END")
        + back("state"),
        "status",
        0,
    ),
    "only_counted": (STATE + "SELECT count(status) FROM users", "status", 0),
    "one_of_two_places": (
        STATE + NAME + kept("upper(status)") + f"{back('state')} AND users.id < 10; {back('name')} AND users.id >= 10",
        "status",
        0,
    ),
    "beside_random_values": (
        STATE + NAME + kept("status", FEW) + back("state") + "; UPDATE users SET name = random()",
        "status",
        291,
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_default_or_a_null_is_a_loss_only_where_it_is_no_answer(tmp_path, name):
    backfill, dropped, lost = OTHERS[name]
    results = rehearse(tmp_path, "sqlite", USERS, migration(backfill, dropped))
    assert failing(results) == ({f"users.{dropped}": lost} if lost else {})


def test_values_that_must_differ_are_exchanged_in_pairs(tmp_path):
    schema = USERS + "CREATE UNIQUE INDEX one ON users (first_name)"
    sql = NAME + kept("lower(first_name)", "WHERE id < 200") + back("name") + "; DROP INDEX one"
    assert failing(rehearse(tmp_path, "postgresql", schema, migration(sql, "first_name"))) == {"users.first_name": 101}


@pytest.mark.parametrize(("where", "found"), [("", {}), (FEW, {"users": 291})])
def test_a_whole_table_is_moved(tmp_path, where, found):
    sql = f"{OTHER_TABLE} {kept('upper(status)', where)} INSERT INTO states SELECT * FROM kept; DROP TABLE users"
    assert failing(rehearse(tmp_path, "sqlite", USERS, sql)) == found


@pytest.mark.parametrize(("last", "found"), [(300, {}), (200, {"users.price": 100})])
def test_a_block_of_code_fills_in_batches(tmp_path, last, found):
    sql = f"""{CENTS} DO $$ BEGIN FOR batch IN 1..{last} BY 100 LOOP
        UPDATE users SET cents = price * 100.0 WHERE id BETWEEN batch AND batch + 99; END LOOP; END $$"""
    assert failing(rehearse(tmp_path, "postgresql", USERS, migration(sql, "price"))) == found


def test_a_check_allows_only_some_exchanges(tmp_path):
    schema = USERS + "ALTER TABLE users ADD CHECK (price <= id)"
    sql = migration(CENTS + "UPDATE users SET cents = price * 100.0 - 100 WHERE abs(id) > 0", "price")
    assert "users.price" not in failing(rehearse(tmp_path, "postgresql", schema, sql))


ON_POSTGRESQL = {
    "function": STATE + "CREATE FUNCTION fill() RETURNS void LANGUAGE sql AS"
    f" 'UPDATE users SET state = upper(status) {FEW}'; SELECT fill(); DROP FUNCTION fill",
    "loop": STATE + f"DO $$ DECLARE u record; BEGIN FOR u IN SELECT * FROM users {FEW} LOOP"
    " UPDATE users SET state = u.status WHERE id = u.id; END LOOP; END $$",
    "default_is_dropped": "ALTER TABLE users ADD state text DEFAULT 'none';"
    " UPDATE users SET state = upper(status) WHERE abs(id) < 10; ALTER TABLE users ALTER state DROP DEFAULT",
}


@pytest.mark.parametrize("sql", ON_POSTGRESQL.values(), ids=ON_POSTGRESQL)
def test_the_servers_own_ways_are_followed(tmp_path, sql):
    assert failing(rehearse(tmp_path, "postgresql", USERS, migration(sql, "status"))) == {"users.status": 291}


@pytest.mark.parametrize("where", ["WHERE price = 5", "WHERE last_name IS NOT NULL"])
def test_without_data_a_route_that_picks_rows_is_a_risk(tmp_path, where):
    sql = migration(STATE + kept("upper(status)", where) + back("state"), "status")
    assert "risk-uncopied-users-status" in rehearse(tmp_path, "sqlite", USERS + "DELETE FROM users", sql)


NOTES = "CREATE TABLE notes (note TEXT);" + kept("upper(first_name)", "{}") + "INSERT INTO notes SELECT v FROM kept"
UNJUDGED = {
    "no_link_and_all_rows": (NOTES.format(""), 0),
    "no_link_and_some_rows": (NOTES.format(FEW), 77),
    "nothing_arrives": (NAME + kept("first_name", "WHERE id < 0") + back("name"), 77),
    "salted": (NAME + kept("first_name || random()", FEW) + back("name"), 77),
}


@pytest.mark.parametrize(("sql", "exit"), UNJUDGED.values(), ids=UNJUDGED)
def test_what_cannot_be_told_row_by_row_is_untried(tmp_path, sql, exit):
    project = project_on(tmp_path, "sqlite", USERS)
    run = project.json("rehearse", project.write("up.sql", migration(sql, "first_name")))
    untried = [each["id"] for each in run.determiner.get("untried", ())]
    assert (run.exit, untried) == (exit, ["untried-values-users-first-name"] if exit else [])


def looping(rows, value):
    return f"""bind = op.get_bind()
op.add_column('users', sa.Column('state', sa.Text))
for row in bind.execute(sa.text('SELECT * FROM users')).all(){rows}:
    bind.execute(sa.text('UPDATE users SET state = :v WHERE id = :id'), dict(v={value}, id=row.id))
op.execute('ALTER TABLE users DROP status')"""


PROGRAMS = {
    "all_rows": (looping("", "row.status.upper()"), {}, 0),
    "first_page": (looping("[:100]", "row.status.upper()"), {"users.status": 200}, 1),
    "a_gap": (looping("", "dict(active='on', banned='off').get(row.status)"), {}, 77),
    "unrelated": (looping("[:100]", "row.first_name"), {}, 0),
}


@pytest.mark.parametrize(("code", "found", "exit"), PROGRAMS.values(), ids=PROGRAMS)
def test_values_are_followed_through_a_programs_code(tmp_path, code, found, exit):
    app = App(tmp_path, "")
    app.revision("pass")
    app.revision(code, "two", after="one")
    project = Project(tmp_path, None, python=sys.executable)
    records = "CREATE TABLE alembic_version (version_num TEXT PRIMARY KEY); INSERT INTO alembic_version VALUES ('one')"
    project.configure(database=project.database(sql=USERS + records))
    run = project.json("rehearse", "--budget", "300s")
    assert (run.exit, failing(run.results)) == (exit, found)


# The numbers of the desks, and those that the visits get, are all ids of tickets too.
TICKETS = """
    CREATE TABLE tickets (id serial PRIMARY KEY, desk int NOT NULL, topic text NOT NULL, kind text NOT NULL, memo text);
    INSERT INTO tickets (desk, topic, kind, memo) VALUES
        (1, 'ink', 'call', 'a'), (2, 'paper', 'mail', 'b'), (2, 'none', 'draft', NULL),
        (1, 'toner', 'call', 'c'), (2, 'stamps', 'mail', 'd');
"""
MOVE = """
    CREATE TABLE visits (id serial PRIMARY KEY, desk int, minutes int NOT NULL DEFAULT 0, kind text);
    CREATE TABLE questions (visit int, ticket int, topic text, kind text);
    DO $$ DECLARE t record; made int; BEGIN
        FOR t IN SELECT * FROM tickets WHERE {picked} LOOP
            -- The memo is not needed any more.
            INSERT INTO visits (desk) VALUES (t.desk) RETURNING id INTO made;
            INSERT INTO questions VALUES (made, {ticket}, t.topic, t.kind);
        END LOOP;
    END $$;
    DELETE FROM tickets WHERE kind <> 'draft';
    ALTER TABLE tickets DROP topic, DROP kind, DROP memo
"""


def outcome(tmp_path, engine, schema, sql):
    """What is lost, and the ids of what is untried."""
    project = project_on(tmp_path, engine, schema)
    run = project.json("rehearse", project.write("up.sql", sql))
    return failing(run.results), [each["id"] for each in run.determiner.get("untried", ())]


@pytest.mark.parametrize("ticket", ["NULL", "t.id"])
def test_a_loop_may_move_some_rows_and_leave_the_others(tmp_path, ticket):
    sql = MOVE.format(picked="kind <> 'draft'", ticket=ticket)
    assert outcome(tmp_path, "postgresql", TICKETS, sql) == ({}, [])


@pytest.mark.parametrize("picked", ["kind = 'call'", "topic <> 'ink'"])
def test_a_loop_that_moves_other_rows_than_are_deleted_does_not_pass(tmp_path, picked):
    _, untried = outcome(tmp_path, "postgresql", TICKETS, MOVE.format(picked=picked, ticket="NULL"))
    assert "untried-values-tickets-topic" in untried


def test_rows_that_only_take_a_default_have_got_no_value(tmp_path):
    sql = "CREATE TABLE visits (user_id INTEGER REFERENCES users, minutes INTEGER DEFAULT 0);"
    sql += kept("status", "WHERE status <> 'trial' AND id < 10")
    sql += "INSERT INTO visits (user_id) SELECT id FROM kept UNION ALL SELECT id FROM kept"
    assert failing(rehearse(tmp_path, "sqlite", USERS, migration(sql, "status"))) == {}


GAPS = {
    "picked_by_value": (CENTS + "UPDATE users SET cents = price * 100.0 WHERE price > 10", "price"),
    "a_value_left_out": (STATE + kept("status", "WHERE status <> 'trial'") + back("state"), "status"),
    "with_another_input": (
        STATE + kept("status || first_name", "WHERE status <> 'trial'") + back("state"),
        "status",
    ),
}


@pytest.mark.parametrize(("backfill", "dropped"), GAPS.values(), ids=GAPS)
def test_a_value_that_arrives_from_no_row_is_untried(tmp_path, backfill, dropped):
    found = outcome(tmp_path, "sqlite", USERS, migration(backfill, dropped))
    assert found == ({}, [f"untried-values-users-{dropped}"])


CARDS = """
    CREATE TABLE cards (id INTEGER PRIMARY KEY, stamps INTEGER NOT NULL CHECK (stamps < 4), issued TEXT NOT NULL);
    INSERT INTO cards VALUES (11, 0, 'may'), (12, 3, 'june'), (13, 1, 'july'), (14, 0, 'april'), (15, 3, 'march'),
        (16, 2, 'august');
"""
STAMPS = """
    CREATE TABLE stamps (card_id INTEGER REFERENCES cards, month TEXT);
    CREATE TEMP TABLE kept AS WITH n (i) AS (VALUES (1), (2), (3))
    SELECT id, issued, stamps FROM cards, n WHERE i <= stamps {};
    INSERT INTO stamps SELECT id, issued FROM kept;
    CREATE TABLE new_cards (id INTEGER PRIMARY KEY, issued TEXT NOT NULL);
    INSERT INTO new_cards SELECT id, issued FROM cards;
    DROP TABLE cards; -- drop stamps
    ALTER TABLE new_cards RENAME TO cards
"""
COUNTERS = {
    "all_rows": ("", {}, []),
    "a_row_left_out": ("AND id <> 15", {"cards.stamps": 1}, []),
    "a_value_left_out": ("AND stamps <> 1", {}, ["untried-values-cards-stamps"]),
}


@pytest.mark.parametrize(("where", "lost", "untried"), COUNTERS.values(), ids=COUNTERS)
def test_a_counter_may_become_that_many_rows(tmp_path, where, lost, untried):
    assert outcome(tmp_path, "sqlite", CARDS, STAMPS.format(where)) == (lost, untried)


BOXES = """
    CREATE TABLE boxes (id int PRIMARY KEY, inside int, sealed boolean NOT NULL DEFAULT false);
    INSERT INTO boxes VALUES (1, NULL, false), (2, NULL, true), (3, 1, false), (4, 1, false), (5, 3, false),
        (6, 2, false), (7, 6, false), (8, 7, false), (9, 5, false);
"""
WALK = """
    ALTER TABLE boxes ADD place text NOT NULL DEFAULT '';
    CREATE TEMP TABLE kept AS WITH RECURSIVE walk AS (
        SELECT {item} AS box, id::text AS v FROM boxes b WHERE inside IS NULL {{}}
        UNION ALL SELECT {item}, v || '/' || b.id FROM walk, boxes b WHERE b.inside = {key}
    ) SELECT {key} AS id, v FROM walk;
    UPDATE boxes SET place = v FROM kept WHERE kept.id = boxes.id;
    ALTER TABLE boxes DROP inside
"""
WHOLE_ROW = WALK.format(item="b", key="(walk.box).id")
WALKS = {
    "whole_row": WHOLE_ROW,
    "join": WALK.format(item="b.id", key="walk.box").replace("walk, boxes b WHERE", "walk JOIN boxes b ON"),
    "second_reader": """
        CREATE TABLE labels (box_id int REFERENCES boxes, is_hidden boolean);
        INSERT INTO labels SELECT b.id, around.sealed FROM boxes b JOIN boxes around ON b.inside = around.id;
    """
    + WHOLE_ROW,
}


@pytest.mark.parametrize("sql", WALKS.values(), ids=WALKS)
def test_a_walk_through_a_whole_tree_passes(tmp_path, sql):
    assert outcome(tmp_path, "postgresql", BOXES, sql.format("")) == ({}, [])


@pytest.mark.parametrize("sql", WALKS.values(), ids=WALKS)
def test_a_walk_that_skips_a_branch_does_not_pass(tmp_path, sql):
    lost, untried = outcome(tmp_path, "postgresql", BOXES, sql.format("AND NOT sealed"))
    assert "boxes.inside" in lost or "untried-values-boxes-inside" in untried


def test_an_answer_that_other_values_share_does_not_make_up_for_a_gap(tmp_path):
    sql = STATE + NAME + kept("status", "WHERE status <> 'trial'") + back("state")
    sql += "; UPDATE users SET name = substr(status, 1, 1) > 'a'"
    assert outcome(tmp_path, "sqlite", USERS, migration(sql, "status")) == ({}, ["untried-values-users-status"])
