"""Which survivors matter: claims, tolerance, VACUOUS and BRITTLE."""

import pytest

from tests.support.fuzzing import LIBRARY, cell, fuzz
from tests.support.projects import probe


def none(where, table="loans"):
    return probe(f"SELECT count(*) FROM {table} WHERE {where}", "eq", 0)


ENOUGH = probe("SELECT count(*) FROM loans", "gte", 170)
FRESH = probe("SELECT max(lent_at) > datetime('now', '-1 day') FROM loans", "eq", 1)
ORPHANS = "SELECT l.id FROM loans AS l LEFT JOIN members AS m ON m.id = l.member_id WHERE m.id IS NULL"

# A check, exactly what it claims, and some of the findings that follow.
CLAIMS = {
    "a count": (ENOUGH, {("loans", "volume")}, {"copied-rows-loans", "masked-loans"}),
    "no NULL": (none("fee IS NULL"), {("loans.fee", "presence")}, {"emptied-loans", "blank-values-loans-fee"}),
    "a range": (none("fee < 0"), {("loans.fee", "domain")}, {"null-values-loans-fee", "text-in-number-loans-fee"}),
    "a literal": (none("state = 'lost'"), {("loans.state", "domain")}, {"emptied-loans"}),
    "a blank": (none("login = ''", "members"), {("members.login", "presence")}, {"placeholder-values-members-login"}),
    "freshness, not volume": (
        FRESH,
        {("loans.lent_at", "freshness")},
        {"future-times-loans-lent-at", "stale-today-loans-lent-at", "masked-loans"},
    ),
    "duplicates": (
        {"query": "SELECT login FROM members GROUP BY login HAVING count(*) > 1", "compare": "no-rows"},
        {("members.login", "uniqueness")},
        {"padded-duplicates-members-login"},
    ),
    "unique ids": (
        probe("SELECT count(id) - count(DISTINCT id) FROM loans", "eq", 0),
        {("loans.id", "uniqueness")},
        {"repeated-rows-loans", "lost-unique-loans-id"},
    ),
    "an exact count is not about duplicates": (
        probe("SELECT count(*) FROM loans", "eq", 200),
        {("loans", "volume")},
        {"copied-rows-loans"},
    ),
    "a join without a foreign key": (
        {"query": ORPHANS, "compare": "no-rows"},
        {("loans.member_id", "references"), ("loans.member_id", "presence")},
        {"emptied-loans"},
    ),
    "a count over a join is not about references": (
        probe("SELECT count(*) FROM loans JOIN members ON members.id = member_id", "gte", 170),
        {("loans", "volume")},
        {"copied-rows-loans"},
    ),
    "NOT IN": (
        none("member_id NOT IN (SELECT id FROM members)"),
        {("loans.member_id", "references")},
        {"null-values-loans-member-id"},
    ),
}


@pytest.mark.parametrize(("check", "claims", "findings"), CLAIMS.values(), ids=CLAIMS)
def test_a_determiner_claims_what_it_catches(tmp_path, check, claims, findings):
    run = fuzz(tmp_path, LIBRARY, check)
    assert run.claims == claims
    assert findings <= run.holes
    assert len(run.ids()) <= 8
    assert (run.exit, run.determiner["swept"], run.ids("vacuous"), run.ids("brittle")) == (1, True, set(), set())


@pytest.mark.parametrize(
    ("key", "guards", "is_blinded"),
    [("UNIQUE", None, True), ("PRIMARY KEY", None, False), ("PRIMARY KEY", ["pets"], True)],
)
def test_a_null_that_blinds_not_in_is_a_hole_unless_a_constraint_refuses_it(tmp_path, key, guards, is_blinded):
    schema = f"""
    CREATE TABLE owners (id INTEGER {key});
    CREATE TABLE pets (id INTEGER PRIMARY KEY, owner_id INTEGER NOT NULL REFERENCES owners (id));
    INSERT INTO owners SELECT value FROM generate_series(1, 10);
    INSERT INTO pets SELECT value, 1 + value % 10 FROM generate_series(1, 50);
    """
    run = fuzz(tmp_path, schema, none("owner_id NOT IN (SELECT id FROM owners)", "pets"), guards=guards)
    assert ("orphans-pets-owner-id" in run.holes) == is_blinded
    assert is_blinded or "masked-pets" not in run.holes


def test_a_table_that_only_exists_is_gameable_by_its_vectors(tmp_path):
    schema = "CREATE TABLE other (a); CREATE VIRTUAL TABLE v USING vec0 (e float[1024], bq bit[1024])"
    run = fuzz(tmp_path, schema, probe("SELECT count(*) FROM sqlite_master WHERE name = 'v'", "eq", 1))
    ddl = "SELECT sql FROM sqlite_master WHERE name = 'v'"
    assert cell(schema, run.results["wrong-vector-width-v-e"]["apply"], ddl).endswith("(e float[512], bq bit[1024])")
    assert cell(schema, run.results["missing-companion-v-bq"]["apply"], ddl).endswith("(e float[1024])")
    assert {run.results[id]["table"] for id in run.ids()} == {"v"}


def test_equal_counts_say_nothing_of_the_vectors_or_of_two_empty_tables(tmp_path):
    schema = """
    CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT); CREATE VIRTUAL TABLE note_vectors USING vec0 (e float[2]);
    INSERT INTO notes VALUES (1, 'a'), (2, 'b'); INSERT INTO note_vectors (rowid, e) VALUES (1, '[1,0]'), (2, '[0,1]');
    """
    run = fuzz(tmp_path, schema, probe("SELECT count(*) - (SELECT count(*) FROM notes) FROM note_vectors", "eq", 0))
    assert {
        "zero-vectors-note-vectors-e",
        "nan-vectors-note-vectors-e",
        "emptied-with-source-note-vectors",
    } <= run.ids()


def test_a_probe_for_an_index_claims_the_index_and_not_its_table(tmp_path):
    schema = "CREATE TABLE t (a TEXT, b TEXT); CREATE UNIQUE INDEX i ON t (a)"
    run = fuzz(tmp_path, schema, probe("SELECT count(*) FROM sqlite_master WHERE name = 'i'", "eq", 1))
    assert run.ids() == {"decoy-index-t-i", "weakened-index-t-i"}


def test_a_probe_for_a_constraint_claims_structure_and_not_the_values(tmp_path):
    schema = "CREATE TABLE t (a INTEGER CHECK (a > 0)); INSERT INTO t VALUES (1), (2)"
    run = fuzz(tmp_path, schema, probe("SELECT sql FROM sqlite_master WHERE name = 't'", "contains", "CHECK (a > 0"))
    assert "loosened-check-t-a" in run.ids()
    assert {aspect for _, aspect in run.claims} == {"structure"}


@pytest.mark.parametrize(("window", "found"), [("lent_at > datetime('now', '-1 day')", False), ("fee > 44", True)])
def test_a_count_of_recent_rows_promises_nothing_about_old_ones(tmp_path, window, found):
    run = fuzz(tmp_path, LIBRARY, probe(f"SELECT count(*) FROM loans WHERE {window}", "gte", 20))
    assert ("loans", "volume") in run.claims
    assert ("lost-rows-loans" in run.holes) is found


def test_claim_all_claims_the_old_rows_of_a_count_of_recent_ones(tmp_path):
    recent = probe("SELECT count(*) FROM loans WHERE lent_at > datetime('now', '-1 day')", "gte", 20)
    assert "lost-rows-loans" in fuzz(tmp_path, LIBRARY, recent, "--claim-all").holes


def test_a_check_that_is_left_nothing_to_check_says_so(tmp_path):
    results = fuzz(tmp_path, LIBRARY, none("fee < 0")).results
    said = {id for id, result in results.items() if result.get("reason", "").endswith("nothing left to check.")}
    assert "emptied-loans" in said
    assert "text-in-number-loans-fee" not in said


def test_the_margin_is_found_by_bisection(tmp_path):
    margin = fuzz(tmp_path, LIBRARY, ENOUGH).results["lost-rows-loans"]
    assert margin["verdict"] == "tolerated"
    assert margin["description"] == "30 of 200 rows of loans are gone (15%), and the determiner is green."
    assert cell(LIBRARY, margin["apply"], "SELECT count(*) FROM loans") == 170


@pytest.mark.parametrize(("tolerance", "verdict"), [("15%", "tolerated"), ("14.99%", "gameable")])
def test_a_guard_sets_the_tolerance(tmp_path, tolerance, verdict):
    run = fuzz(tmp_path, LIBRARY, ENOUGH, guards=[{"object": "LOANS", "aspects": ["volume"], "tolerance": tolerance}])
    assert run.results["lost-rows-loans"]["verdict"] == verdict


def test_what_nothing_claims_is_unguarded_until_a_guard_does(tmp_path):
    assert "blank-values-loans-state" not in fuzz(tmp_path, LIBRARY, ENOUGH).ids()
    run = fuzz(tmp_path, LIBRARY, ENOUGH, guards=[{"object": "members.login", "aspects": ["presence"]}])
    assert run.results["blank-values-members-login"]["reason"] == "Its suite guards the presence of members.login."
    assert run.results["blank-values-members-phone"]["verdict"] == "unguarded"


def test_claim_all_groups_every_survivor_by_table_and_operator(tmp_path):
    run = fuzz(tmp_path, LIBRARY, ENOUGH, "--claim-all")
    assert run.ids("unguarded") == set()
    dropped = run.results["dropped-column-loans-member-id"]
    assert dropped["objects"] == [f"loans.{name}" for name in ("member_id", "state", "fee", "lent_at", "id")]


def test_more_nulls_in_a_column_that_has_some_are_normal(tmp_path):
    run = fuzz(tmp_path, LIBRARY, probe("SELECT count(phone) FROM members", "gt", 0))
    assert ("members.phone", "presence") in run.claims
    assert "null-values-members-phone" not in run.results


def test_a_trigger_that_undoes_a_fault_is_dropped_first(tmp_path):
    schema = """
    CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, changed_at TEXT);
    CREATE TRIGGER stamp AFTER UPDATE ON t BEGIN UPDATE t SET changed_at = datetime('now') WHERE id = new.id; END;
    INSERT INTO t VALUES (1, 'a', datetime('now')), (2, 'b', datetime('now'));
    """
    run = fuzz(tmp_path, schema, probe("SELECT max(changed_at) > datetime('now', '-1 day') FROM t", "eq", 1))
    future = run.results["future-times-t-changed-at"]["apply"]
    assert cell(schema, future, "SELECT min(changed_at) > date('now', '+300 days') FROM t") == 1
    assert "dropped-trigger-t-stamp" in run.ids()


@pytest.mark.parametrize(
    "check",
    [
        none("fee = NULL"),
        none("fee < 0 AND fee > 9"),
        none("length(trim(state)) < 0"),
        probe("SELECT count(*) FROM loans", "gte", 0),
        probe("SELECT 1", "eq", 1),
    ],
    ids=lambda check: check["query"],
)
def test_a_probe_that_cannot_fail_is_vacuous(tmp_path, check):
    run = fuzz(tmp_path, LIBRARY, check)
    assert (run.exit, len(run.ids("vacuous")), run.ids()) == (1, 1, set())


@pytest.mark.parametrize(
    "check",
    [
        none("state = 'lost' AND fee > 500 AND lent_at < date('now', '-30 days')"),
        none("length(state) > 300"),
        none("instr(state, '<script') > 0"),
        none("instr(state, char(10)) > 0"),
        none("length(state) > 65536"),
        none(r"state REGEXP '\s{2}'"),
        none("typeof(state) = 'blob'"),
        none("id < 0"),
        probe("SELECT count(*) FROM sqlite_master WHERE name IN ('loans', 'members')", "gt", 0),
        probe("SELECT count(*) FROM loans", "lte", 5000),
        probe("SELECT count(*) FROM loans", "lte", 5_000_000),
        probe("SELECT count(*) FROM loans WHERE state = 'lost'", "lt", 900),
        probe("SELECT sum(fee) FROM loans", "lt", 10**12),
        probe("SELECT count(DISTINCT member_id) FROM loans", "lte", 100),
        probe("SELECT count(DISTINCT state) FROM loans", "lte", 700),
        {"query": "SELECT id FROM loans LIMIT 1 OFFSET 150000", "compare": "no-rows"},
        none("fee * member_id = 77777"),
        none("fee > 100 AND fee < 100.5"),
        none("state LIKE 'a_c_e'"),
        none("member_id % 1000 = 777"),
        none("name = 'loans_backup'", "sqlite_master"),
        none("name = 'password'", "pragma_table_info('members')"),
        probe("PRAGMA integrity_check", "eq", "ok"),
    ],
    ids=lambda check: check["query"],
)
def test_a_probe_that_rare_damage_would_trip_is_not_vacuous(tmp_path, check):
    run = fuzz(tmp_path, LIBRARY, check)
    assert (run.determiner["swept"], run.ids("vacuous")) == (True, set())


@pytest.mark.parametrize("where", ["error IS NOT NULL", "error LIKE '%timeout%'", "retries > 3", "failed_at > date()"])
def test_a_probe_of_a_column_that_is_null_so_far_is_not_vacuous(tmp_path, where):
    schema = (
        "CREATE TABLE runs (name TEXT, error TEXT, failed_at TEXT, retries INT); INSERT INTO runs (name) VALUES ('a')"
    )
    run = fuzz(tmp_path, schema, none(where, "runs"))
    assert (run.determiner["swept"], run.ids("vacuous")) == (True, set())


def test_a_look_up_of_one_row_promises_nothing_about_the_others(tmp_path):
    schema = "CREATE TABLE settings (name TEXT, value TEXT); INSERT INTO settings VALUES ('mode', 'live'), ('a', 'b'), ('c', 'd')"
    assert fuzz(tmp_path, schema, probe("SELECT value FROM settings WHERE name = 'mode'", "eq", "live")).ids() == set()


def test_a_count_of_triggers_claims_the_triggers_and_not_their_table(tmp_path):
    schema = "CREATE TABLE t (a TEXT); CREATE TABLE log (a TEXT);" + "".join(
        f"CREATE TRIGGER on_{event} AFTER {event} ON t BEGIN INSERT INTO log VALUES ('x'); END;"
        for event in ("insert", "delete")
    )
    run = fuzz(tmp_path, schema, probe("SELECT count(*) FROM sqlite_master WHERE type = 'trigger'", "gte", 1))
    assert run.ids() == {"dropped-trigger-t-on-insert"}


def test_an_empty_table_needs_a_seed_and_is_not_vacuous(tmp_path):
    run = fuzz(tmp_path, "CREATE TABLE loans (fee REAL)", none("fee < 0"))
    assert run.ids("vacuous") == set()
    assert [each["advice"] for each in run.determiner["untried"]] == ["Give the suite a seed."]


@pytest.mark.parametrize(
    ("check", "findings"),
    [
        (probe("SELECT max(id) FROM loans", "eq", 200), {"brittle-new-row-loans"}),
        (probe("SELECT sum(fee) = 5025 FROM loans", "eq", 1), {"brittle-new-row-loans"}),
        (probe("SELECT sql FROM sqlite_master WHERE name = 'loans'", "matches", r"TEXT\)$"), set()),
        (
            probe("SELECT sql FROM sqlite_master WHERE name = 'loans'", "matches", r"lent_at TEXT\)$"),
            {"brittle-new-column-loans"},
        ),
        (probe("SELECT max(name) FROM sqlite_master", "eq", "members"), {"brittle-new-table"}),
        (probe("SELECT count(*) FROM pragma_table_info('loans')", "eq", 5), set()),
        (none("id NOT IN (SELECT member_id FROM loans)", "members"), set()),
    ],
    ids=lambda value: value["query"] if isinstance(value, dict) else "",
)
def test_red_on_ordinary_life_is_brittle_unless_a_count_pins_it(tmp_path, check, findings):
    run = fuzz(tmp_path, LIBRARY, check)
    assert (run.determiner["swept"], run.ids("brittle")) == (True, findings)


def test_a_witness_whose_answer_depends_on_row_order_is_flaky(tmp_path):
    run = fuzz(tmp_path, LIBRARY, probe("SELECT fee FROM loans LIMIT 1", "gt", 0))
    assert "LIMIT without ORDER BY" in run.results["low-values-loans-fee"]["reason"]
    assert run.results["low-values-loans-fee"]["verdict"] == "flaky"


def test_a_check_of_a_generated_column_claims_what_it_is_computed_from(tmp_path):
    doubled = "ALTER TABLE loans ADD COLUMN doubled AS (fee * 2); ALTER TABLE loans ADD COLUMN due AS (doubled + 1);"
    run = fuzz(tmp_path, LIBRARY + doubled, probe("SELECT min(due) FROM loans", "gt", 0))
    assert ("loans.fee", "domain") in run.claims
    assert "text-in-number-loans-fee" in run.holes


def test_a_time_that_few_rows_have_is_no_stale_content(tmp_path):
    times = "ALTER TABLE loans ADD COLUMN lost_at TEXT; ALTER TABLE loans ADD COLUMN read_at TEXT;"
    times += "UPDATE loans SET read_at = lent_at, lost_at = iif(id % 50, NULL, lent_at);"
    holes = fuzz(tmp_path, LIBRARY + times, FRESH, guards=[{"object": "loans", "aspects": ["freshness"]}]).holes
    assert {id for id in holes if id.startswith("stale-content")} == {"stale-content-loans-read-at"}
