from itertools import product

import pytest

from hypothesis_ddl.dialects.sqlite.parse import parse
from hypothesis_ddl.valid_rows.limits import RowLimits
from hypothesis_ddl.valid_rows.values import Unsure
from tests.support.schemas import connect

DDL = "CREATE TABLE t (i INT, n NUMERIC, s TEXT, c TEXT COLLATE NOCASE)"
VALUES = {
    "i": [None, 0, 1, -7, 10, 2**63 - 1],
    "n": [None, 3.0, -2.25],
    "s": [None, "", " Ab\n", "ab", "10", "é_%", "2024-02-29 10:00:00", "[1]", '{"k":2}'],
    "c": [None, "AB"],
}
EXPRESSIONS = """
    i > 0 AND n > 0; i > 0 OR n > 0; NOT i; i IS NULL; i IS NOT n; i IS TRUE; i IS NOT FALSE; i NOTNULL; NOT i = 1
    i IN (1, NULL); i NOT IN (1, '10'); s IN (10, 'ab'); i NOT BETWEEN -7 AND n; s > 5; i = s; i <> ''; s < n
    c = s; s = c; s = 'AB' COLLATE NOCASE; c IN ('ab'); lower(c) = 'AB'; i + n * 2; i - 1 - 1; -i; i / 2; n / 2; i % 3
    i / 0 IS NULL OR 1; 2 * i % 4; i & 2 | 1; abs(i); round(n); max(i, n); min(i, 2); s || i; length(s); upper(s)
    trim(s); ltrim(s, ' A'); rtrim(s); substr(s, 2); substr(s, 1, 2); instr(s, 'b'); replace(s, 'b', 'xx')
    s LIKE 'A_'; s NOT LIKE '%b'; s LIKE '_!_!%' ESCAPE '!'; s GLOB '[^A-Z]?'; s GLOB '*b'; typeof(n); ifnull(i, 4)
    nullif(i, 1); iif(i, 'y', 'n'); CASE i WHEN 1 THEN s WHEN 0 THEN c END; CAST(s AS INTEGER); CAST(i AS TEXT)
    CAST(i AS REAL) / 4; date(s); datetime(s, '+1 day'); date(s, '-2 days'); strftime('%Y', s); unixepoch(s)
    date(i, 'unixepoch'); json_valid(s); json_type(s); json_array_length(s); (i > 0) + (n > 0); i = n IS NULL
    s ->> 'k'; length(n)
"""


@pytest.mark.parametrize(
    "expression", [part.strip() for line in EXPRESSIONS.strip().split("\n") for part in line.split(";")]
)
def test_whatever_the_evaluator_is_sure_of_sqlite_agrees_with(expression):
    schema, db = parse(DDL), connect(DDL)
    limits, rows = RowLimits(schema, schema.tables[0]), list(product(*VALUES.values()))
    tree, sure = limits.read(expression), 0
    db.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    for rowid, row in enumerate(rows, 1):
        try:
            value = limits.value(tree, dict(zip(VALUES, row, strict=True)))
        except Unsure:
            continue
        assert value == db.execute(f"SELECT {expression} FROM t WHERE rowid = {rowid}").get, row
        sure += value is not None
    assert sure
