"""A dropped column's values must arrive, row by row, where the migration sends them."""

import re
from itertools import product
from pathlib import Path

import pytest

from gameable._rehearse import contents
from tests.support.learning import project_on

ENGINES = ("sqlite", "postgresql", "duckdb")

# A third of the 300 rows has each status, and the active third has no last name.
TABLE = """
    CREATE TABLE users (id INTEGER {key}, status TEXT NOT NULL, first_name TEXT NOT NULL, last_name TEXT, price INTEGER);
    INSERT INTO users
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
    SELECT i, CASE i % 3 WHEN 0 THEN 'active' WHEN 1 THEN 'banned' ELSE 'trial' END,
           'F' || i, CASE WHEN i % 3 > 0 THEN 'L' || i END, i
    FROM n;
"""
STATE = "ALTER TABLE users ADD state TEXT;"
STATE_WITH_DEFAULT = "ALTER TABLE users ADD state TEXT DEFAULT 'active';"
NAME = "ALTER TABLE users ADD name TEXT;"
FLAG = "ALTER TABLE users ADD is_banned BOOLEAN DEFAULT false;"
OTHER_TABLE = "CREATE TABLE states (user_id INTEGER, state TEXT);"
LIST = """
    CREATE TABLE states (id INTEGER PRIMARY KEY, state TEXT);
    INSERT INTO states SELECT min(id), status FROM users GROUP BY status;
    ALTER TABLE users ADD state_id INTEGER;
"""
LOOKUP = "UPDATE users SET state_id = (SELECT s.id FROM states s WHERE s.state = users.status)"
FETCH = """
    INSERT INTO states SELECT id, 'active' FROM users;
    UPDATE states SET state = u.status FROM users u WHERE u.id = states.user_id
"""

# By name: the backfill, the columns that are then dropped, and how many values of the first one are lost.
LOSSES = {
    "some_rows": (STATE + "UPDATE users SET state = status WHERE id < 10", "status", 291),
    "rest_has_default": (STATE_WITH_DEFAULT + "UPDATE users SET state = status WHERE id < 10", "status", 194),
    "rest_is_filled": (
        STATE + "UPDATE users SET state = status WHERE id < 10; UPDATE users SET state = 'active' WHERE state IS NULL",
        "status",
        194,
    ),
    "no_row": (STATE + "UPDATE users SET state = 'blocked' WHERE status = 'Banned'", "status", 300),
    "no_row_has_default": (
        STATE_WITH_DEFAULT + "UPDATE users SET state = 'blocked' WHERE status = 'Banned'",
        "status",
        200,
    ),
    "computed_for_some": (STATE + "UPDATE users SET state = upper(status) WHERE id < 10", "status", 291),
    "computed_has_default": (
        "ALTER TABLE users ADD cents BIGINT DEFAULT 0; UPDATE users SET cents = price * 100.0 WHERE id < 10",
        "price",
        291,
    ),
    "case_with_a_gap": (
        STATE + "UPDATE users SET state = CASE status WHEN 'active' THEN 'on' WHEN 'banned' THEN 'off' END",
        "status",
        100,
    ),
    "updates_with_a_gap": (
        STATE
        + "UPDATE users SET state = 'on' WHERE status = 'active'; UPDATE users SET state = 'off' WHERE status = 'x'",
        "status",
        200,
    ),
    "some_moved": (OTHER_TABLE + "INSERT INTO states SELECT id, status FROM users WHERE id < 10", "status", 291),
    "some_fetched": (OTHER_TABLE + FETCH + "AND u.id < 10", "status", 194),
    "some_looked_up": (LIST + LOOKUP + " WHERE id < 10", "status", 291),
    "null_part": (NAME + "UPDATE users SET name = first_name || ' ' || last_name", "first_name last_name", 100),
    "null_part_covered_up": (
        NAME + "UPDATE users SET name = coalesce(first_name || ' ' || last_name, 'unknown')",
        "first_name last_name",
        100,
    ),
    "null_factor": (
        "ALTER TABLE users ADD total BIGINT; UPDATE users SET total = price * 1.0 * length(last_name)",
        "price",
        100,
    ),
    "null_part_moved": (
        OTHER_TABLE + "INSERT INTO states SELECT id, first_name || ' ' || last_name FROM users",
        "first_name last_name",
        100,
    ),
}

# By name: the backfill, and the columns that are then dropped.
SOUND = {
    "whole_copy": (STATE + "UPDATE users SET state = status", "status"),
    "batches": (
        STATE
        + "UPDATE users SET state = upper(status) WHERE id < 9; UPDATE users SET state = upper(status) WHERE id >= 9",
        "status",
    ),
    "all_but_default": (STATE_WITH_DEFAULT + "UPDATE users SET state = status WHERE status <> 'active'", "status"),
    "changed_later": (
        STATE + "UPDATE users SET state = status; UPDATE users SET state = 'trial' WHERE id = 3",
        "status",
    ),
    "changed_first": (
        STATE + "UPDATE users SET status = 'trial' WHERE id = 3; UPDATE users SET state = status",
        "status",
    ),
    "deleted_first": (STATE + "DELETE FROM users WHERE id > 200; UPDATE users SET state = status", "status"),
    "whole_case": (
        STATE
        + "UPDATE users SET state = CASE status WHEN 'active' THEN 'a' WHEN 'banned' THEN 'b' WHEN 'trial' THEN 'a' END",
        "status",
    ),
    "null_on_purpose": (STATE + "UPDATE users SET state = nullif(status, 'trial')", "status"),
    "flag": (FLAG + "UPDATE users SET is_banned = (status = 'banned')", "status"),
    "flag_by_where": (FLAG + "UPDATE users SET is_banned = true WHERE status = 'banned'", "status"),
    "flag_for_nobody": (FLAG + "UPDATE users SET is_banned = true WHERE status = 'expelled'", "status"),
    "flag_or_null": (
        "ALTER TABLE users ADD banned_on DATE; UPDATE users SET banned_on = '2020-01-01' WHERE status = 'banned'",
        "status",
    ),
    "moved": (OTHER_TABLE + "INSERT INTO states SELECT id, status FROM users", "status"),
    "moved_but_null": (
        OTHER_TABLE + "INSERT INTO states SELECT id, last_name FROM users WHERE last_name IS NOT NULL",
        "last_name",
    ),
    "fetched": (OTHER_TABLE + FETCH, "status"),
    "looked_up": (LIST + LOOKUP, "status"),
    "coalesced": (
        NAME + "UPDATE users SET name = first_name || coalesce(' ' || last_name, '')",
        "first_name last_name",
    ),
    "trimmed": (
        NAME + "UPDATE users SET name = trim(coalesce(first_name, '') || ' ' || coalesce(last_name, ''))",
        "first_name last_name",
    ),
    "first_of_two": (NAME + "UPDATE users SET name = coalesce(last_name, first_name)", "first_name last_name"),
}


def rehearse(root: Path, engine: str, schema: str, sql: str) -> dict[str, dict]:
    """The results, by their id."""
    project = project_on(root, engine, schema)
    project.write("up.sql", sql)
    run = project.json("rehearse", "up.sql", "--random-seed", 1)
    assert run.exit in (0, 1)
    return run.results


def migration(backfill: str, dropped: str) -> str:
    drops = "".join(f"ALTER TABLE users DROP {column};" for column in dropped.split())
    return f"{backfill};{drops}"


def failing(results: dict[str, dict]) -> dict[str, int | None]:
    """For the object of each finding that fails the run, how many values it says are lost."""
    found = {}
    for result in results.values():
        if result["verdict"] in ("lost", "fails"):
            number = re.search(r"but (\d+) of its", result["description"])
            found[result["object"]] = int(number[1]) if number else None
    return found


def engines_and_keys(cases: dict) -> list[tuple[str, str, str]]:
    with_key = [(name, engine, "PRIMARY KEY") for name in cases for engine in ENGINES]
    # A join on ids that may repeat has faults of its own.
    without_join = [name for name in cases if not name.endswith(("looked_up", "fetched"))]
    return with_key + [(name, "sqlite", "") for name in without_join]


@pytest.mark.parametrize(("name", "engine", "key"), engines_and_keys(LOSSES))
def test_each_row_whose_value_does_not_arrive_is_counted(tmp_path, name, engine, key):
    backfill, dropped, lost = LOSSES[name]
    results = rehearse(tmp_path, engine, TABLE.format(key=key), migration(backfill, dropped))
    assert failing(results) == {f"users.{dropped.split()[0]}": lost}


@pytest.mark.parametrize(("name", "engine", "key"), engines_and_keys(SOUND))
def test_a_sound_migration_passes(tmp_path, name, engine, key):
    results = rehearse(tmp_path, engine, TABLE.format(key=key), migration(*SOUND[name]))
    assert failing(results) == {}


def test_a_flag_that_no_row_gets_is_a_risk(tmp_path):
    sql = migration(*SOUND["flag_for_nobody"])
    assert "risk-unmatched-users-status" in rehearse(tmp_path, "sqlite", TABLE.format(key=""), sql)


def test_a_null_part_is_found_although_no_row_has_one_today(tmp_path):
    schema = "CREATE TABLE users (id INTEGER PRIMARY KEY, first_name TEXT NOT NULL, last_name TEXT)"
    backfill, dropped, _ = LOSSES["null_part"]
    results = rehearse(tmp_path, "sqlite", schema, migration(backfill, dropped))
    assert failing(results) == {"users.first_name": 1}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_migration_passes_without_data(tmp_path, name):
    schema = TABLE.format(key="PRIMARY KEY") + "DELETE FROM users"
    assert failing(rehearse(tmp_path, "sqlite", schema, migration(*SOUND[name]))) == {}


def test_values_are_followed_through_a_rebuild(tmp_path):
    sql = """
        -- drop first_name, drop last_name
        CREATE TABLE fresh (id INTEGER PRIMARY KEY, status TEXT NOT NULL, name TEXT, price INTEGER);
        INSERT INTO fresh SELECT id, status, first_name || ' ' || last_name, price FROM users;
        DROP TABLE users; ALTER TABLE fresh RENAME TO users;
    """
    results = rehearse(tmp_path, "sqlite", TABLE.format(key="PRIMARY KEY"), sql)
    assert failing(results) == {"users.first_name": 100}


def test_rows_that_are_alike_are_each_counted(tmp_path):
    schema = "CREATE TABLE votes (choice TEXT); INSERT INTO votes VALUES ('yes'), ('yes'), ('yes'), ('no')"
    sql = "CREATE TABLE ballots (choice TEXT); INSERT INTO ballots SELECT choice FROM votes WHERE rowid > 2; DROP TABLE votes"
    assert failing(rehearse(tmp_path, "sqlite", schema, sql)) == {"votes": 2}


def test_a_made_up_parent_without_children_does_not_fail_a_move_into_them(tmp_path):
    schema = """
        CREATE TABLE orders (id INTEGER PRIMARY KEY, currency TEXT NOT NULL CHECK (currency IN ('eur', 'usd')));
        CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders);
        INSERT INTO orders VALUES (1, 'eur'), (2, 'usd'); INSERT INTO lines VALUES (1, 1), (2, 1), (3, 2);
    """
    sql = """
        ALTER TABLE lines ADD currency TEXT;
        UPDATE lines SET currency = (SELECT o.currency FROM orders o WHERE o.id = lines.order_id);
        ALTER TABLE orders DROP currency;
    """
    assert failing(rehearse(tmp_path, "sqlite", schema, sql)) == {}


def test_a_filter_on_a_label_that_is_then_renamed_is_no_error(tmp_path):
    schema = """
        CREATE TYPE kind AS ENUM ('old', 'other');
        CREATE TABLE items (id int PRIMARY KEY, kind kind NOT NULL, price int);
        INSERT INTO items VALUES (1, 'old', 5), (2, 'other', NULL);
    """
    sql = """
        ALTER TABLE items ADD cents numeric; UPDATE items SET cents = price * 100.0 WHERE kind = 'old';
        ALTER TABLE items DROP price; ALTER TYPE kind RENAME VALUE 'old' TO 'new';
    """
    assert "items.price" not in failing(rehearse(tmp_path, "postgresql", schema, sql))


@pytest.mark.parametrize("value", ["status", "upper(status)", "status || '!'"])
@pytest.mark.parametrize(("where", "found"), [("", {}), ("WHERE id <> 7", {"users.status": 1})])
def test_one_row_of_a_large_table_is_missed(tmp_path, value, where, found):
    schema = TABLE.format(key="PRIMARY KEY").replace("i < 300", "i < 21000")
    sql = migration(f"{STATE} UPDATE users SET state = {value} {where}", "status")
    assert failing(rehearse(tmp_path, "sqlite", schema, sql)) == found


@pytest.mark.parametrize(
    ("name", "engine"), [*((name, "sqlite") for name in LOSSES), *product(["null_part"], ENGINES[1:])]
)
def test_page_by_page_the_same_rows_are_counted(tmp_path, monkeypatch, name, engine):
    monkeypatch.setattr(contents, "HELD_ROWS", 100)
    monkeypatch.setattr(contents, "_PAGE", 40)
    backfill, dropped, lost = LOSSES[name]
    results = rehearse(tmp_path, engine, TABLE.format(key="PRIMARY KEY"), migration(backfill, dropped))
    assert failing(results) == {f"users.{dropped.split()[0]}": lost}


PLANTS = """
    CREATE TABLE plants (id INTEGER PRIMARY KEY, bed TEXT);
    INSERT INTO plants VALUES (1, 'north'), (2, 'south'), (3, 'north'), (4, NULL);
"""
REBUILD_WITH_LOOKUP = """
    CREATE TABLE beds (id INTEGER PRIMARY KEY, name TEXT UNIQUE, size INTEGER);
    INSERT INTO beds SELECT min(id), bed, 1 FROM plants WHERE {kept} GROUP BY bed;
    ALTER TABLE plants RENAME TO old_plants;
    CREATE TABLE plants (id INTEGER PRIMARY KEY, place INTEGER);
    INSERT INTO plants (id, place) SELECT p.id, beds.{taken} FROM old_plants p LEFT JOIN beds ON beds.name = p.bed;
    DROP TABLE old_plants
"""
LOOKUPS = {
    "each_row_finds_its_key": ("bed IS NOT NULL", "id", set()),
    "a_value_is_not_listed": ("bed = 'north'", "id", {"plants.bed"}),
    "no_key_is_taken": ("bed IS NOT NULL", "size", {"plants.bed"}),
}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize(("kept", "taken", "lost"), LOOKUPS.values(), ids=LOOKUPS)
def test_a_rebuild_may_replace_a_value_by_its_key_in_another_table(tmp_path, engine, kept, taken, lost):
    sql = REBUILD_WITH_LOOKUP.format(kept=kept, taken=taken)
    assert failing(rehearse(tmp_path, engine, PLANTS, sql)).keys() == lost
