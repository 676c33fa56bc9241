"""Migrations in SQL, on SQLite and on a real PostgreSQL."""

import pytest

from tests.support.needs import need_confinement
from tests.support.postgres import server
from tests.support.projects import Project, probe

SCHEMA = """
CREATE TABLE makers (id integer PRIMARY KEY, name text NOT NULL UNIQUE, town text DEFAULT 'Ely', code text);
CREATE TABLE parts (
  id integer PRIMARY KEY, maker_id integer REFERENCES makers (id) ON DELETE CASCADE,
  label varchar(40), grams numeric CHECK (grams > 0), shelf text
);
CREATE INDEX parts_by_shelf ON parts (shelf) WHERE shelf IS NOT NULL;
CREATE VIEW shelves AS SELECT DISTINCT shelf FROM parts;
"""
ROWS = """
INSERT INTO makers VALUES (1, 'Ash', 'Ely', '12'), (2, 'Birch', 'Rye', '34');
INSERT INTO parts VALUES (1, 1, 'bolt', 5, 'A'), (2, 2, 'nut', 2, 'B');
"""
MAKERS = "id integer PRIMARY KEY, name text NOT NULL UNIQUE, town text DEFAULT 'Ely', code text"


def rebuild(columns=MAKERS, copy="SELECT * FROM makers", insert="INSERT"):
    return f"CREATE TABLE fresh ({columns}); {insert} INTO fresh {copy}; DROP TABLE makers; ALTER TABLE fresh RENAME TO makers;"


# A migration, and each finding: its verdict, its object, and how many rows must be added to show it.
BOTH = {
    "a rename and a backfill": ("ALTER TABLE parts RENAME label TO title; UPDATE parts SET title = upper(title);", []),
    "a delete and its cascade": ("PRAGMA foreign_keys = ON; DELETE FROM makers WHERE id = 1;", []),
    "asked-for drops": ("DROP VIEW shelves; DROP INDEX parts_by_shelf; ALTER TABLE parts DROP COLUMN shelf;", []),
    "a unique index": ("CREATE UNIQUE INDEX one ON parts (lower(label));", [("fails", "parts.label", 2)]),
    "a unique pair": ("CREATE UNIQUE INDEX one ON parts (label, shelf);", [("fails", "parts", 2)]),
    "an error today": ("SELECT 1;\nUPDATE makers SET name = NULL;", [("fails", "makers", 0)]),
}
SQLITE = {
    "a careful rebuild": (rebuild(), []),
    "a backfill in the copy": (
        rebuild(MAKERS + " NOT NULL", "SELECT id, name, town, coalesce(code, '') FROM makers"),
        [],
    ),
    "a rename in the copy": (
        rebuild(MAKERS.replace("code", "ref"), "(id, name, town, ref) SELECT id, name, town, code FROM makers"),
        [],
    ),
    "a rebuild forgets": (
        rebuild("id integer PRIMARY KEY, name text NOT NULL, town text, code text"),
        [("lost", "makers.town", 0), ("lost", "makers.name", 0)],
    ),
    "a rebuild only lifts a rule": (rebuild(MAKERS.replace(" UNIQUE", "")), []),
    "a comment asks for the loss": (
        "-- Drop code.\n" + rebuild(MAKERS.removesuffix(", code text"), "SELECT id, name, town FROM makers"),
        [],
    ),
    "a column is left out": (
        rebuild(MAKERS.removesuffix(", code text"), "SELECT id, name, town FROM makers"),
        [("lost", "makers.code", 0)],
    ),
    "a cascade": ("PRAGMA foreign_keys = ON;" + rebuild(), [("lost", "parts", 0)]),
    "swapped": (
        rebuild(copy="SELECT id, name, code, town FROM makers"),
        [("lost", "makers.town", 0), ("lost", "makers.code", 0)],
    ),
    "cut": (rebuild(copy="SELECT id, name, substr(town, 1, 20), code FROM makers"), [("lost", "makers.town", 1)]),
    "converted": (rebuild(MAKERS.replace("code text", "code integer")), [("lost", "makers.code", 1)]),
    "ignored": (rebuild(MAKERS + " NOT NULL", insert="INSERT OR IGNORE"), [("lost", "makers", 1)]),
    "renamed away first": (
        f"ALTER TABLE makers RENAME TO old; CREATE TABLE makers ({MAKERS}); INSERT INTO makers SELECT * FROM old; DROP TABLE old;",
        [("lost", "parts.maker_id", 0), ("fails", "parts", 0)],
    ),
}
POSTGRESQL = {
    "wider types": ("ALTER TABLE parts ALTER label TYPE text, ALTER id TYPE bigint, ALTER label DROP DEFAULT;", []),
    "asked-for loosening": (
        "ALTER TABLE makers ALTER name DROP NOT NULL, ALTER town DROP DEFAULT, DROP CONSTRAINT makers_name_key;",
        [],
    ),
    "not null": ("ALTER TABLE parts ALTER label SET NOT NULL;", [("fails", "parts.label", 1)]),
    "narrower": ("ALTER TABLE parts ALTER label TYPE varchar(20);", [("fails", "parts.label", 1)]),
    "cut": ("ALTER TABLE parts ALTER label TYPE varchar(20) USING label::varchar(20);", [("lost", "parts.label", 1)]),
    "rounded": (
        "ALTER TABLE parts DROP CONSTRAINT parts_grams_check, ALTER grams TYPE numeric(30, 0);",
        [("lost", "parts.grams", 1)],
    ),
    "a check": ("ALTER TABLE parts ADD CHECK (grams < 900);", [("fails", "parts.grams", 1)]),
    "dropped and added again": (
        "ALTER TABLE makers DROP name, ADD name varchar(50);",
        [("lost", "makers.name", 0), ("lost", "makers.name", 0)],
    ),
    "a cascade to a view": ("ALTER TABLE parts DROP COLUMN shelf CASCADE;", [("lost", "shelves", 0)]),
    "a copy without constraints": (
        "CREATE TABLE fresh AS SELECT * FROM makers; DROP TABLE makers CASCADE; ALTER TABLE fresh RENAME TO makers;"
        "ALTER TABLE makers ADD PRIMARY KEY (id), ADD UNIQUE (name), ALTER name SET NOT NULL, ALTER town SET DEFAULT 'Ely';",
        [("lost", "parts.maker_id", 0)],
    ),
}
CASES = [
    pytest.param(engine, *case, id=f"{engine}: {name}")
    for engine, own in (("sqlite", SQLITE), ("postgresql", POSTGRESQL))
    for name, case in (BOTH | own).items()
]


def project_on(root, engine="sqlite", rows=ROWS):
    project = Project(root, None)
    if engine == "sqlite":
        project.configure(database=project.database(sql=SCHEMA + rows))
    else:
        project.configure(database=server().database(SCHEMA + rows), scratch=server().url)
    return project


def findings(run):
    bad = (each for each in run.determiner["results"] if each["verdict"] in ("lost", "fails"))
    return [(each["verdict"], each["object"], each["apply"].count("INSERT")) for each in bad]


@pytest.mark.parametrize(("engine", "sql", "wanted"), CASES)
def test_a_migration_gets_its_findings_and_no_others(tmp_path, engine, sql, wanted):
    project = project_on(tmp_path, engine)
    project.write("next.sql", sql if engine == "sqlite" else sql.replace("PRAGMA foreign_keys = ON;", ""))
    before = project.files()
    run = project.json("rehearse", "next.sql", "--random-seed", 1)
    assert (findings(run), run.exit, project.files()) == (wanted, int(bool(wanted)), before)


def test_no_real_row_is_needed(tmp_path):
    project = project_on(tmp_path, rows="")
    run = project.json("rehearse", project.write("next.sql", SQLITE["a cascade"][0]))
    assert findings(run) == [("lost", "parts", 2)]
    project.database(sql="PRAGMA foreign_keys = ON;" + run.determiner["results"][0]["apply"])
    assert findings(project.json("rehearse", "next.sql")) == [("lost", "parts", 0)]


def test_a_failure_has_its_line_and_the_databases_words(tmp_path):
    project = project_on(tmp_path)
    out = project.call("rehearse", project.write("next.sql", BOTH["an error today"][0] + "\nSELECT 2;")).out
    assert "next.sql:2" in out
    assert "NOT NULL constraint failed: makers.name" in out


def test_each_finding_says_who_would_notice_and_can_be_accepted(tmp_path):
    project = project_on(tmp_path)
    project.spec("shape", probe=[{"rule": "declared", "table": "makers", "has": ["UNIQUE (name)"]}])
    project.spec("labels", **probe("SELECT count(label) FROM parts", "gt", 0))
    project.write("next.sql", SQLITE["a rebuild forgets"][0] + "ALTER TABLE parts DROP COLUMN label;")
    results = project.json("rehearse", "next.sql").results
    assert {id: each["caught_elsewhere"] for id, each in results.items()} == {
        "lost-default-makers-town": [],
        "lost-unique-makers-name": ["shape"],
        "intended-column-parts-label": ["labels"],
        "risk-old-reads-parts-label": [],
        "risk-cascade-parts": [],
    }
    project.write("suites/rehearsal.yaml", "lost-default-makers-town: Asked for.\nlost-unique-makers-name: Likewise.\n")
    assert project.call("rehearse", "next.sql", "--html", "page.html", "--junit", "junit.xml").exit == 0
    project.write("suites/rehearsal.yaml", "lost-default-makers-town:\n")
    assert "rehearsal.yaml:1" in project.call("rehearse", "next.sql").err


def test_any_command_can_be_rehearsed(tmp_path):
    need_confinement()
    project = project_on(tmp_path)
    project.write(
        "migrate.py",
        "import os, sqlite3, sys\nsqlite3.connect(os.environ['SUBSTRATE_DB_PATH']).executescript(open(sys.argv[1]).read())",
    )
    project.write("next.sql", BOTH["a rename and a backfill"][0] + "CREATE UNIQUE INDEX one ON parts (shelf);")
    assert findings(project.json("rehearse", "--command", "python -S migrate.py next.sql")) == [
        ("fails", "parts.shelf", 2)
    ]
    assert project.call("rehearse", "--command", "no-such-program").exit == 77


def test_a_search_that_was_cut_short_is_no_pass(tmp_path):
    project = project_on(tmp_path)
    assert project.call("rehearse", project.write("next.sql", rebuild()), "--budget", "0.001s").exit == 77


def test_a_file_without_a_statement_is_no_pass(tmp_path):
    project = project_on(tmp_path)
    assert project.call("rehearse", project.write("next.sql", "-- To do.\n")).exit == 2
