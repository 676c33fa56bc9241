import pytest

from hypothesis_ddl.dialects.sqlite.scripts import split

TRIGGER = "CREATE TRIGGER a AFTER INSERT ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT ';'; END"


@pytest.mark.parametrize(
    ("script", "statements"),
    [
        (" ;; -- nothing\n/* here; ", []),
        ("\ufeffSELECT 1;SELECT 2", ["SELECT 1", "SELECT 2"]),
        ("SELECT 'a'';', \";\", `;`, [;]; -- x;\n", ["SELECT 'a'';', \";\", `;`, [;]"]),
        ("SELECT 4 / 2 - 1 /* ; */ -- ;\n; END", ["SELECT 4 / 2 - 1 /* ; */ -- ;\n", "END"]),
        (f"{TRIGGER}; SELECT 1", [TRIGGER, "SELECT 1"]),
        ("SELECT 'open; SELECT 2", ["SELECT 'open; SELECT 2"]),
    ],
)
def test_a_script_splits_where_sqlite_splits_it(script, statements):
    assert [statement.sql for statement in split(script)] == statements
