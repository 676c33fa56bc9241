"""A view's options decide which rows it shows and takes, and a new definition resets them in silence."""

from tests.support.rehearsing import ids, rehearsed

ROWS = "SELECT id FROM docs WHERE id > 0"
MORE = "SELECT id, body FROM docs WHERE id > 0"
DOCS = "CREATE TABLE docs (id int PRIMARY KEY, body text);"


def test_an_option_that_no_statement_names_is_lost(tmp_path):
    schema = f"""{DOCS}
        CREATE VIEW a WITH (security_invoker) AS {ROWS};
        CREATE VIEW b WITH (security_invoker, security_barrier) AS {ROWS};
        CREATE VIEW c AS {ROWS} WITH CHECK OPTION;
        CREATE VIEW d WITH (security_invoker = on) AS {ROWS};
    """
    sql = f"""CREATE OR REPLACE VIEW a AS {MORE};
        CREATE OR REPLACE VIEW b WITH (security_invoker) AS {MORE};
        CREATE OR REPLACE VIEW c AS {MORE};
        DROP VIEW d; CREATE VIEW d AS {MORE};
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert ids(run) == {
        "lost-view-option-security-invoker-a",
        "lost-view-option-security-barrier-b",
        "lost-view-option-check-option-c",
        "lost-view-option-security-invoker-d",
    }
    assert run.results["lost-view-option-check-option-c"]["location"]["line"] == 3


def test_an_option_that_is_kept_named_or_off_is_no_loss(tmp_path):
    names = ("kept", "put_back", "undone", "turned_off", "dropped", "renamed")
    views = "".join(f"CREATE VIEW {name} WITH (security_invoker = true) AS {ROWS};" for name in names)
    schema = f"{DOCS} {views} CREATE VIEW was_off WITH (security_invoker = false) AS {ROWS};"
    sql = f"""
        CREATE OR REPLACE VIEW kept WITH (security_invoker = on) AS {MORE};
        CREATE OR REPLACE VIEW put_back AS {MORE}; ALTER VIEW put_back SET (security_invoker);
        ALTER VIEW undone RESET (security_invoker);
        CREATE OR REPLACE VIEW turned_off WITH (security_invoker = false) AS {MORE};
        DROP VIEW dropped;
        ALTER VIEW renamed RENAME TO other;
        CREATE OR REPLACE VIEW was_off AS {MORE};
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert run.exit == 0
    assert "intended-view-option-security-invoker-undone" in run.results
