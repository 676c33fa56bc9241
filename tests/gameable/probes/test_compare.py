"""Every form of `compare`, from the spec's text to the exit code of `run`."""

import pytest

from tests.support.projects import Project, probe

GREEN, RED = 0, 1

CELLS = [
    *((cell, "eq", 5, status) for cell, status in [("5", GREEN), ("5.0", GREEN), ("4", RED), ("6", RED)]),
    *((cell, "ne", 5, status) for cell, status in [("5", RED), ("4", GREEN), ("6", GREEN)]),
    *((cell, "lt", 5, status) for cell, status in [("5", RED), ("4.9", GREEN), ("6", RED)]),
    *((cell, "lte", 5, status) for cell, status in [("5", GREEN), ("4", GREEN), ("5.1", RED)]),
    *((cell, "gt", 5, status) for cell, status in [("5", RED), ("4", RED), ("5.1", GREEN)]),
    *((cell, "gte", 5, status) for cell, status in [("5", GREEN), ("4.9", RED), ("6", GREEN)]),
    # Text that spells a number is that number.
    ("'5'", "eq", 5, GREEN),
    ("' 5 '", "eq", 5, GREEN),
    ("'1e3'", "eq", 1000, GREEN),
    ("'-.5'", "lt", 0, GREEN),
    ("'99'", "gte", 100, RED),
    ("'9007199254740993'", "eq", 9007199254740992, RED),
    ("9007199254740993", "eq", 9007199254740992, RED),
    # True is 1 and false is 0.
    ("1", "eq", True, GREEN),
    ("2", "eq", True, RED),
    ("0", "eq", False, GREEN),
    ("'true'", "eq", True, RED),
    # Text.
    ("'ok'", "eq", "ok", GREEN),
    ("'OK'", "eq", "ok", RED),
    ("'ok '", "eq", "ok", RED),
    ("'ok'", "ne", "ok", RED),
    ("'bad'", "ne", "ok", GREEN),
    ("'007'", "eq", "7", RED),
    ("'2026-02-01'", "gte", "2026-01-31", GREEN),
    ("'2026-01-30'", "gte", "2026-01-31", RED),
    ("30000", "gte", "2026-01-31", RED),
    # A threshold with a unit is no number.
    ("'42.0'", "lte", "5%", RED),
    ("'42.0'", "lte", "five", RED),
    ("500", "ne", "500 rows", RED),
    ("'500'", "ne", "$500", RED),
    ("'42%'", "lte", "5%", RED),
    ("'4.5 %'", "lte", "5%", GREEN),
    ("'1 GB'", "lte", "5 MB", RED),
    ("'2 rows'", "ne", "500 rows", GREEN),
    ("500", "ne", "", GREEN),
    # An interval orders by its length.
    ("'10 days 03:00:00.5'", "lt", "24:00:00", RED),
    ("'9:00:00'", "lt", "24:00:00", GREEN),
    ("'03:00:00'", "lt", "1 day", GREEN),
    ("'1 day 00:00:01'", "lte", "24 hours", RED),
    ("'1 mon'", "lt", "2 days", RED),
    ("'1 day -23:00:00'", "lt", "2 hours", GREEN),
    ("'10 days'", "lt", "soon", RED),
    # A quoted number still orders as a number.
    ("99", "gte", "100", RED),
    ("'99'", "gte", "100", RED),
    ("100", "eq", "100", GREEN),
    ("'float[1024]'", "contains", "[1024]", GREEN),
    ("'float[768]'", "contains", "[1024]", RED),
    ("'Done'", "contains", "done", RED),
    ("12345", "contains", 234, GREEN),
    ("'see crs:R48481'", "matches", r"R\d+$", GREEN),
    ("'see crs:R48481'", "matches", r"^R\d+", RED),
    ("3, 3", "eq_col", 1, GREEN),
    ("3, 4, 3", "eq_col", 2, GREEN),
    ("3, 4", "eq_col", 1, RED),
    ("3, '3'", "eq_col", 1, GREEN),
    ("0, 'x'", "eq_col", 1, RED),
    ("'a', 'a'", "eq_col", 1, GREEN),
    ("NULL, NULL", "eq_col", 1, RED),
    ("'a', NULL", "eq_col", 1, RED),
    ("NULL", "eq", None, GREEN),
    ("0", "eq", None, RED),
    ("''", "eq", None, RED),
    ("NULL", "ne", None, RED),
    ("0", "ne", None, GREEN),
]


@pytest.fixture
def run(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database()

    def run(**determiner):
        project.spec(**determiner)
        return project.json("run", "orders")

    return run


@pytest.mark.parametrize(("cells", "op", "value", "status"), CELLS)
def test_a_cell_is_compared_as_documented(run, cells, op, value, status):
    assert run(**probe(f"SELECT {cells}", op, value)).exit == status


@pytest.mark.parametrize("cell", ["'abc'", "''", "'5 apples'", "'nan'", "'inf'", "'1_0'", "'0x10'", "'٥'", "x'35'"])  # noqa: RUF001
def test_against_a_number_whatever_spells_none_is_red_for_every_op(run, cell):
    for op in ("eq", "ne", "lt", "lte", "gt", "gte"):
        assert run(**probe(f"SELECT {cell}", op, 5)).exit == RED, op


@pytest.mark.parametrize(
    ("op", "value"),
    [
        *((op, 0) for op in ("eq", "ne", "lt", "lte", "gt", "gte")),
        *(("ne", "x"), ("eq", "None"), ("contains", "N"), ("matches", ".*")),
    ],
)
def test_null_is_red(run, op, value):
    assert run(**probe("SELECT NULL", op, value)).exit == RED


@pytest.mark.parametrize(("cells", "status"), [("3, 'ok', 9", GREEN), ("2, 'ok'", RED), ("3, 'bad'", RED)])
def test_a_list_checks_each_column_in_order(run, cells, status):
    assert run(query=f"SELECT {cells}", compare=[{"op": "gte", "value": 3}, {"op": "eq", "value": "ok"}]).exit == status


@pytest.mark.parametrize("compare", [[{"op": "eq", "value": 1}] * 2, {"op": "eq_col", "value": 1}])
def test_a_query_with_too_few_columns_is_red(run, compare):
    done = run(query="SELECT 1", compare=compare)
    assert done.exit == RED
    assert "needs 2 columns, and the query gives 1" in done.determiner["reason"]


@pytest.mark.parametrize("each_row", [False, True])
def test_no_row_is_red(run, each_row):
    done = run(**probe("SELECT total FROM orders WHERE 0", "ne", 1, each_row=each_row))
    assert done.exit == RED
    assert "no row" in done.determiner["reason"]


@pytest.mark.parametrize(
    ("query", "status"),
    [("SELECT id FROM orders WHERE total < 0", GREEN), ("SELECT id FROM orders", RED), ("SELECT NULL", RED)],
)
def test_no_rows_is_red_on_any_row(run, query, status):
    assert run(query=query, compare="no-rows").exit == status


def test_each_row_finds_a_bad_last_row(run):
    assert run(**probe("SELECT total FROM orders ORDER BY id", "lte", 30, each_row=True)).exit == GREEN
    done = run(**probe("SELECT total FROM orders ORDER BY id", "lt", 30, each_row=True))
    assert (done.exit, done.determiner["readings"][0]["seen"]) == (RED, "30")


def test_further_rows_earn_a_warning(run):
    done = run(**probe("SELECT total FROM orders ORDER BY id", "eq", 10))
    assert done.exit == GREEN
    assert "each_row" in done.determiner["readings"][0]["warning"]


@pytest.mark.parametrize(
    ("query", "reason"),
    [("SELECT 1 FROM gone", "no such table"), ('SELECT 1 FROM orders WHERE "gone" IS NULL', "no such column")],
)
def test_a_refused_query_is_red_even_for_no_rows(run, query, reason):
    done = run(query=query, compare="no-rows")
    assert done.exit == RED
    assert reason in done.determiner["reason"]


def test_a_regex_that_never_ends_is_cnv(run, monkeypatch):
    monkeypatch.setattr("gameable._probes.compare.REGEX_SECONDS", 0.05)
    done = run(**probe(f"SELECT '{'a' * 200}!'", "matches", "^(a|aa)+$"))
    assert done.exit == 77
    assert "backtracking" in done.determiner["reason"]


@pytest.mark.parametrize("held", [[probe("SELECT 0", "eq", 1)], {"more": {"command": "false"}}, ["SELECT 1"]])
def test_probes_under_an_unknown_key_are_never_green(run, held):
    done = run(**probe("SELECT 1", "eq", 1), checks=held)
    assert (done.exit, done.determiner["reason"].startswith("checks:")) == (77, True)


def test_prose_under_an_unknown_key_changes_no_answer(run):
    assert run(**probe("SELECT 1", "eq", 1), notes=["Select a day."]).exit == GREEN


@pytest.mark.parametrize(("code", "status"), [(0, GREEN), (2, RED), (3, 77), (77, 77), (137, 77), (255, RED)])
def test_a_command_may_name_its_own_cnv_exits(run, code, status):
    command = {"command": f"exit {code}", "cnv_exits": [3]}
    assert (run(probe=[command]).exit, run(kind="bash", **command).exit) == (status, status)
