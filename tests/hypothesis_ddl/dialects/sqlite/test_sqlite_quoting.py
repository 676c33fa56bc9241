import math
import subprocess
import sys

import apsw
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hypothesis_ddl.dialects.sqlite.syntax import identifier, literal

seeded = settings(derandomize=True, database=None, deadline=None)
DB = apsw.Connection(":memory:")


@pytest.mark.parametrize(
    ("name", "sql"),
    [("crs_reports", "crs_reports"), ("Order", '"Order"'), ('a"b', '"a""b"'), ("1st", '"1st"'), ("a\n", '"a\n"')],
)
def test_a_name_is_quoted_only_where_it_must_be(name, sql):
    assert identifier(name) == sql


def test_every_keyword_of_sqlite_is_quoted():
    assert [word for word in apsw.keywords if identifier(word.lower()) == word.lower()] == []


@seeded
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_name_reaches_sqlite_unchanged(name):
    assert DB.execute(f"SELECT 1 AS {identifier(name)}").description[0][0] == name


@seeded
@given(st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text() | st.binary())
@example(math.inf)
@example(-math.inf)
@example("it's\0\r\n.shell")
@example("a\n" * 3000)
@example("\n" * 3000)
def test_any_value_reaches_sqlite_unchanged_on_one_line(value):
    sql = literal(value)
    read = DB.execute(f"SELECT {sql}").get
    assert (read, type(read), sql.splitlines()) == (value, type(value), [sql])


def test_booleans_and_nan_are_written_as_sqlite_stores_them():
    assert [literal(True), literal(False), literal(math.nan)] == ["1", "0", "NULL"]


def test_quoting_does_not_import_sqlglot():
    code = "import sys, hypothesis_ddl.dialects.sqlite.syntax; sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
