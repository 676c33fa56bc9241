"""A finding is about what the query asserts, and a project hears of each hole once."""

import pytest

from tests.support.fuzzing import LIBRARY, fuzz
from tests.support.projects import Project, probe


def none(where, table="loans"):
    return probe(f"SELECT count(*) FROM {table} WHERE {where}", "eq", 0)


ENOUGH = probe("SELECT count(*) FROM loans", "gte", 170)
REPEATS = {"query": "SELECT login FROM members GROUP BY login HAVING count(*) > 1", "compare": "no-rows"}
BESIDE_THE_POINT = {
    "junk in columns that it does not read": (ENOUGH, "junk-rows-loans"),
    "the scale of a value whose type it checks": (none("typeof(fee) <> 'real'"), "wrong-scale-loans-fee"),
    "a spelling that it folds": (none("lower(state) NOT IN ('out', 'back')"), "respelled-choices-loans-state"),
    "a value that is not on its list of bad ones": (none("state = 'lost'"), "unknown-values-loans-state"),
    "a plausible value within its bounds": (none("fee NOT BETWEEN 0 AND 60"), "truncated-values-loans-fee"),
    "copies that it folds": (probe("SELECT count(DISTINCT login) FROM members", "gte", 38), "repeated-rows-members"),
    "letter case where the data has only one": (REPEATS, "recased-duplicates-members-login"),
    "a NULL that a constraint prevents": (none("login = ''", "members"), "null-values-members-login"),
}


@pytest.mark.parametrize(("check", "fault"), BESIDE_THE_POINT.values(), ids=BESIDE_THE_POINT)
def test_what_the_query_does_not_assert_is_only_counted(tmp_path, check, fault):
    run = fuzz(tmp_path, LIBRARY, check)
    assert fault not in run.holes
    assert fault in {name for id in run.ids("unguarded") for name in run.results[id]["covers"]}


def test_a_search_for_bad_values_claims_no_volume_because_junk_trips_it(tmp_path):
    schema = LIBRARY + "ALTER TABLE loans ADD refund REAL; UPDATE loans SET refund = fee, fee = NULL WHERE id % 2;"
    run = fuzz(tmp_path, schema, none("fee IS NOT NULL AND refund IS NOT NULL"))
    assert {"lost-rows-loans", "copied-rows-loans"}.isdisjoint(run.holes)


def test_an_id_that_the_database_fills_is_never_missing(tmp_path):
    assert "null-values-loans-id" not in fuzz(tmp_path, LIBRARY, probe("SELECT count(id) FROM loans", "gte", 20)).holes


@pytest.mark.parametrize(("condition", "is_hole"), [("state = 'back'", False), ("id <= 100", True)])
def test_damage_to_rows_of_another_kind_than_the_query_picks_is_no_hole(tmp_path, condition, is_hole):
    schema = LIBRARY + "UPDATE loans SET state = iif(id <= 100, 'back', 'out');"
    run = fuzz(tmp_path, schema, probe(f"SELECT count(*) FROM loans WHERE {condition}", "gte", 100))
    assert ("lost-rows-loans" in run.holes) is is_hole


def test_a_guard_of_the_table_asks_for_all_its_columns(tmp_path):
    assert (
        "junk-rows-loans" in fuzz(tmp_path, LIBRARY, ENOUGH, guards=[{"object": "loans", "aspects": ["volume"]}]).holes
    )


def test_letter_case_counts_where_the_data_varies_in_it(tmp_path):
    typed = LIBRARY + "UPDATE members SET login = 'R' || login WHERE id % 2;"
    assert "recased-duplicates-members-login" in fuzz(tmp_path, typed, REPEATS).holes


def test_two_ways_through_one_hole_are_one_finding(tmp_path):
    run = fuzz(tmp_path, LIBRARY, none("state IS NULL"))
    assert run.ids() == {"emptied-loans", "blank-values-loans-state"}
    finding = run.results["blank-values-loans-state"]
    assert finding["covers"] == ["blank-values-loans-state", "placeholder-values-loans-state"]
    assert finding["objects"] == ["loans.state"]


@pytest.mark.parametrize(
    ("check", "leader", "echo"),
    [(REPEATS, "emptied-members", "null-values-members-phone"), (ENOUGH, "copied-rows-loans", "masked-loans")],
)
def test_a_finding_that_repeats_the_lesson_of_another_is_a_member_of_it(tmp_path, check, leader, echo):
    check = {**check, "query": check["query"].replace("login", "phone").replace("GROUP", "WHERE phone NOTNULL GROUP")}
    run = fuzz(tmp_path, LIBRARY, check)
    assert echo not in run.results
    assert echo in run.results[leader]["covers"]


def test_faults_that_get_past_on_the_same_rows_are_one_finding(tmp_path):
    run = fuzz(tmp_path, LIBRARY, none("id <= 100 AND (state IS NULL OR fee IS NULL OR fee NOT BETWEEN 0 AND 60)"))
    (finding,) = [run.results[id] for id in run.ids() if "100 of 200" in run.results[id]["description"]]
    assert {"wrong-scale-loans-fee", "high-values-loans-fee"} <= set(finding["covers"])


def test_at_most_one_value_in_a_group_is_no_one_sided_test(tmp_path):
    check = {"query": "SELECT 1 FROM members GROUP BY id % 2 HAVING count(DISTINCT branch) > 1", "compare": "no-rows"}
    assert not [id for id in fuzz(tmp_path, LIBRARY, check).holes if id.startswith("one-sided")]


def test_a_witness_that_must_drop_a_constraint_ranks_lower(tmp_path):
    def weight(column):
        schema = f"CREATE TABLE t (a {column}); INSERT INTO t VALUES ('x'), ('y')"
        return fuzz(tmp_path, schema, none("a IS NULL", "t")).results["blank-values-t-a"]["weight"]

    assert weight("TEXT CHECK (a <> '')") < weight("TEXT")


def test_a_finding_says_what_its_cure_leaves_open_or_why_it_has_none(tmp_path):
    few = "CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x'), ('y'), ('z')"
    finding = fuzz(tmp_path / "few", few, probe("SELECT count(*) FROM t", "gt", 0)).results["lost-rows-t"]
    assert (finding["cure"], finding["stays_open"][:8]) == (None, "No cure:")
    finding = fuzz(tmp_path / "two", LIBRARY, none("login IS NULL", "members")).results["blank-values-members-login"]
    assert finding["cure"]
    assert "leaves placeholder-values-members-login open" in finding["stays_open"]


def emptied(project, *ids):
    report = project.json("fuzz", *ids, "--jobs", 1, "--budget", "10m").report
    results = ((each["id"], result) for each in report["determiners"] for result in each["results"])
    return {id: result["verdict"] for id, result in results if result["id"] == "emptied-loans"}


def test_an_emptied_table_is_a_finding_once_and_no_longer_when_another_determiner_catches_it(tmp_path):
    project = Project(tmp_path, LIBRARY)
    project.spec("fees", **none("fee IS NULL"))
    project.spec("states", **none("state IS NULL"))
    assert emptied(project) == {"fees": "gameable", "states": "tolerated"}
    assert emptied(project, "states") == {"states": "tolerated"}

    project.spec("size", **ENOUGH)
    assert emptied(project, "fees") == {"fees": "tolerated"}
    assert "emptied-loans" not in (tmp_path / "suites/witnesses/fees.yaml").read_text()


def test_an_accepted_finding_hides_no_other_form_of_its_harm(tmp_path):
    project = Project(tmp_path, LIBRARY)
    project.spec("states", **none("state IS NULL"))
    project.suite("states", {"id": "blank-values-loans-state", "mode": "manual", "expect": "pass", "gap": "Known."})
    results = project.json("fuzz", "--jobs", 1, "--budget", "10m").results
    states = [results[f"{operator}-values-loans-state"]["state"] for operator in ("blank", "placeholder")]
    assert states == ["accepted", "new"]
