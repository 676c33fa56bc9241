"""Plain SQL files as determiners."""

from pathlib import Path

import pytest

from gameable._files.checks import parse_check
from gameable._model.errors import InputError
from gameable._model.specs import Compare, Op
from tests.support.projects import EMPTIED, ENOUGH_ORDERS, Project, probe

COUNT = "SELECT count(*) FROM orders"
NAMELESS = "-- Orders need a customer.\nSELECT id FROM orders WHERE customer IS NULL;\n"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, None, database="app.db", checks=["monitoring/*.sql"])
    project.database()
    project.write("monitoring/no_nameless.sql", NAMELESS)
    return project


@pytest.mark.parametrize(
    "opening",
    [
        "-- compare: gte 100\n",
        "\n-- Compare the load with last year's.\n--COMPARE : >= 100;\n\n",
        "-- compare gte 100 -- or so\n",
        "/* compare: gte 100 */ ",
        "/*\n * Enough orders.\n * compare: gte 100\n */\n",
    ],
)
def test_an_opening_comment_gives_the_assertion(opening):
    check, _ = parse_check(f"{opening}{COUNT}; -- the end\n", Path("a.sql"))
    assert (check.query, check.compare, check.no_rows) == (COUNT, (Compare(Op.GTE, 100),), False)
    assert check.location.line == opening.count("\n") + 1


@pytest.mark.parametrize(("value", "warned"), [("100 rows", [1]), ("5%", [1]), ("'5%'", []), ("100", [])])
def test_a_number_with_a_unit_is_warned_of_unless_it_is_quoted(value, warned):
    _, warnings = parse_check(f"-- compare: gte {value}\n{COUNT}", Path("a.sql"))
    assert [each.location.line for each in warnings if "is text" in each.message] == warned


def test_what_only_looks_like_a_variable_or_a_second_statement_is_sql():
    query = "SELECT a::text, b[1:n], ' :day; -- compare: eq 1', $q$ ; $q$ -- {{ ds }}; @x\nFROM t WHERE c @> d"
    check, warnings = parse_check(query, Path("a.sql"))
    assert (check.query, check.no_rows, warnings) == (query, True, ())


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("-- To do.\n", 1, "no query"),
        (f"\n-- compare: at least 5\n{COUNT}", 2, "not an assertion"),
        (f"-- compare: gte 20,000\n{COUNT}", 1, "compared as text"),
        (f"{COUNT}\n-- compare: gte 5", 2, "would not be read"),
        (f"-- compare: gte 5\n-- compare: lte 9\n{COUNT}", 2, "would not be read"),
        (f"{COUNT};\n\n{COUNT};", 3, "one query"),
        (f".headers on\n{COUNT}", 1, "`.headers on`"),
        *(
            (f"{COUNT}\nWHERE day = {written}", 2, f"variable `{name}`")
            for name in ("{{ ds }}", "${DAY}", "%(day)s", "$__timeFrom")
            for written in (name, f"'{name}'")
        ),
        *((f"{COUNT}\nWHERE day = {name}", 2, f"variable `{name}`") for name in (":day", "@day", ":'day'", "{day}")),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, says):
    with pytest.raises(InputError) as caught:
        parse_check(text, Path("a.sql"))
    (problem,) = caught.value.problems
    assert (problem.location.line, says in problem.message) == (line, True)


@pytest.mark.parametrize("pattern", ["monitoring/*.sql", "monitoring", "monitoring/*", "**/*.sql", "monitoring/**"])
def test_each_file_is_a_determiner_named_after_its_stem(project, pattern):
    project.configure(checks=[pattern, "monitoring/no_nameless.sql"])
    project.write("monitoring/Enough.SQL", f"\ufeff-- compare: gte 4\r\n{COUNT}\r\n")
    project.write("monitoring/_draft.sql", "")
    project.write("monitoring/README.md", "")
    found = project.json("run", cwd="monitoring").report["determiners"]
    assert {each["id"]: each["baseline"] for each in found} == {"Enough": "red", "no_nameless": "green"}


def test_a_yaml_spec_of_the_same_id_adds_to_it_and_a_suite_tests_both(project):
    project.spec("no_nameless", **ENOUGH_ORDERS)
    project.suite(
        "no_nameless", EMPTIED, {"id": "nameless", "apply": "UPDATE orders SET customer = NULL", "expect": "fail"}
    )
    assert project.json("verify").verdicts == {"emptied": "caught", "nameless": "caught"}
    project.spec("no_nameless", kind="manual", checklist=["Look"])
    assert project.call("run").exit == 2


def test_cures_go_to_a_yaml_spec_and_the_file_is_never_edited(project):
    project.database(
        sql="INSERT INTO orders SELECT value, 'c' || value, 5 FROM (SELECT a.id * 100 + b.id * 10 + c.id AS value FROM orders a, orders b, orders c)"
    )
    assert project.call("harden", "--write").exit == 0
    assert (project.root / "monitoring/no_nameless.sql").read_text() == NAMELESS
    assert [project.call(command).exit for command in ("verify", "lint")] == [0, 0]
    project.database(sql="UPDATE orders SET customer = ''")
    assert project.call("run").exit == 1


def test_checks_that_have_moved_or_share_a_stem_stop_the_run(project):
    project.spec(**probe("SELECT 1", "eq", 1))
    project.configure(checks=["monitoring/*.sql", "more/*.sql"])
    assert "gameable.toml:2: No file matches `more/*.sql`" in project.call("run", "orders").err
    project.write("more/no_nameless.sql", NAMELESS)
    assert "monitoring/no_nameless.sql has the same id" in project.call("run").err


def test_a_sql_file_among_the_specs_is_not_passed_over_in_silence(project):
    project.write("suites/specs/late.sql", COUNT)
    assert (
        'late.sql: This SQL file is not read. To make it a determiner, add "suites/specs/*.sql"'
        in project.call("lint", "--strict").out
    )
    project.configure(checks=["suites/specs/*.sql"])
    assert project.call("lint", "--strict").exit == 0


def test_init_offers_the_folders_that_hold_queries(project):
    (project.root / "gameable.toml").unlink()
    project.write("db/migrations/1.sql", "CREATE TABLE t (a);")
    project.write("models/orders.sql", "SELECT * FROM {{ ref('raw') }}")
    assert '  checks = ["monitoring/*.sql"]\n' in project.call("init", "--db", "app.db").out
