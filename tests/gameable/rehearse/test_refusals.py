"""A migration that the sandbox refuses says nothing about the real database."""

import pytest

from tests.support.learning import project_on
from tests.support.projects import ORDERS


@pytest.mark.parametrize(
    ("engine", "refused"),
    [
        ("sqlite", {"ATTACH '{}/old.db' AS old": "ATTACH", "VACUUM INTO '{}/out'": "VACUUM INTO", ".bail on": ".bail"}),
        ("duckdb", {"ATTACH '{}/old.db'": "old.db", "SET threads = 1": "threads", ".bail on": ".bail"}),
        (
            "postgresql",
            {
                "CREATE ROLE nobody_yet": "CREATE ROLE",
                "GRANT SELECT ON orders TO nobody_yet": "nobody_yet",
                "\\connect other": "psql",
            },
        ),
    ],
)
def test_what_the_sandbox_refuses_is_cnv_and_what_the_database_refuses_fails(tmp_path, engine, refused):
    project = project_on(tmp_path, engine, ORDERS)
    for sql, named in refused.items():
        project.write("next.sql", f"ALTER TABLE orders ADD COLUMN note text;\n{sql.format(tmp_path)}\n")
        before = project.files()
        run = project.json("rehearse", "next.sql")
        (untried,) = run.determiner["untried"]
        assert (run.exit, named in untried["why"], project.files()) == (77, True, before), sql
        assert set(run.verdicts.values()) == {"intended"}
    project.write("suites/rehearsal.yaml", f"{untried['id']}: Checked by hand.")
    assert project.call("rehearse", "next.sql").exit == 0
    run = project.json("rehearse", project.write("next.sql", "ALTER TABLE gone ADD COLUMN note text;"))
    assert (run.exit, list(run.verdicts.values())) == (1, ["fails"])
