"""Each branch of a trigger must still work, whichever values lead into it, and on a view as on a table."""

import pytest

from tests.support.rehearsing import ids, rehearsed

RARE = "NEW.kind = 'gift' AND NEW.total > 500 AND md5(NEW.note) LIKE 'abc%'"
LOG = "INSERT INTO log (n) VALUES (NEW.id)"
OTHERS = "CREATE TABLE log (n int); CREATE TABLE rules (n int PRIMARY KEY);"
RENAME = "ALTER TABLE log RENAME n TO number"


def table(name):
    return f"CREATE TABLE {name} (id int PRIMARY KEY, kind text, total int, note text);"


def function(name, body):
    return f"""CREATE OR REPLACE FUNCTION on_{name}() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE r record; i int; BEGIN {body}; RETURN NEW; END $$;"""


def trigger(name, body, when=""):
    return f"""{table(name)} {function(name, body)}
        CREATE TRIGGER t BEFORE INSERT OR UPDATE ON {name} FOR EACH ROW {when} EXECUTE FUNCTION on_{name}();"""


BRANCHES = {
    "several": f"IF {RARE} THEN {LOG}; END IF",
    "nested": f"IF NEW.kind = 'gift' THEN IF NEW.total = 7 THEN NULL; ELSIF {RARE} THEN {LOG}; END IF; END IF",
    "otherwise": f"IF ({RARE}) IS NOT TRUE THEN NULL; ELSE {LOG}; END IF",
    "on_update": f"IF (TG_OP = 'UPDATE' AND {RARE}) THEN {LOG}; END IF",
    "after_exits": f"""IF NEW.kind IS DISTINCT FROM 'a' THEN RETURN NEW; END IF;
        IF NEW.total IS DISTINCT FROM 7 THEN RETURN NEW; END IF; {LOG}""",
    "after_a_refusal": f"IF {RARE} THEN INSERT INTO rules VALUES (1), (1); RAISE 'no'; {LOG}; END IF",
    "after_our_values": f"i := NEW.note::int; i := current_setting('app.id'); IF {RARE} THEN {LOG}; END IF",
    "after_a_declaration": f"DECLARE j int := current_setting('app.id'); BEGIN IF {RARE} THEN {LOG}; END IF; END",
    "by_an_argument": f"IF NOT (TG_NARGS > 0 OR NEW.kind IS DISTINCT FROM TG_NAME) THEN {LOG}; END IF",
    "by_case": f"CASE NEW.kind || NEW.note WHEN 'a', 'b' THEN NULL; WHEN 'cd' THEN {LOG}; ELSE NULL; END CASE",
    "searched": f"CASE WHEN NEW.total = 1 THEN NULL; WHEN {RARE} THEN {LOG}; ELSE NULL; END CASE",
    "by_other_rows": f"PERFORM FROM rules; IF FOUND THEN {LOG}; END IF",
    "for_rows": f"FOR r IN SELECT * FROM rules LOOP {LOG}; END LOOP",
    "for_numbers": f"<<each>> FOR j IN 1..coalesce(i, 0) LOOP {LOG}; END LOOP each",
    "for_items": f"FOREACH i IN ARRAY '{{}}'::int[] LOOP {LOG}; END LOOP",
    "while_so": f"WHILE {RARE} LOOP {LOG}; END LOOP",
    "handled": f"BEGIN i := 1; EXCEPTION WHEN unique_violation OR check_violation THEN {LOG}; END",
    "in_a_test": f"IF {RARE} THEN IF EXISTS (SELECT n FROM log) THEN NULL; END IF; END IF",
    "in_a_helper": f"IF {RARE} THEN PERFORM helper(NEW.id, NEW.note); END IF",
}
HELPER = """CREATE FUNCTION helper(a int, b text) RETURNS void LANGUAGE plpgsql AS $$
    #variable_conflict use_variable
    BEGIN IF a = 1 AND b = 'x' THEN INSERT INTO log (n) VALUES (a); END IF; END $$;"""
SCHEMA = (
    OTHERS + HELPER + "".join(trigger(*each) for each in BRANCHES.items()) + trigger("if_so", LOG, f"WHEN ({RARE})")
)


@pytest.mark.parametrize("sql", [RENAME, "ALTER TABLE log ADD who text NOT NULL"])
def test_a_branch_that_no_ordinary_row_takes_is_broken(tmp_path, sql):
    broken = {*BRANCHES, "if_so"} - (
        {"in_a_test", "after_our_values", "after_a_declaration"} if "who" in sql else set()
    )
    run = rehearsed(tmp_path, "postgresql", SCHEMA, sql)
    assert {run.results[id]["object"] for id in ids(run) if id.startswith("fails-next")} == broken


def test_the_same_branches_pass_a_harmless_change(tmp_path):
    run = rehearsed(tmp_path, "postgresql", SCHEMA, "ALTER TABLE log ADD who text")
    assert (run.exit, ids(run)) == (0, set())


def test_a_new_triggers_branch_is_broken(tmp_path):
    run = rehearsed(tmp_path, "postgresql", OTHERS, trigger("orders", f"IF {RARE} THEN NEW.totl := 0; END IF"))
    assert ids(run) == {"fails-next-insert-orders"}


def test_a_branch_that_cannot_be_taken_or_that_never_worked_is_no_failure(tmp_path):
    sound = {
        "shared": "IF TG_TABLE_NAME = 'another' AND NEW.id > 0 THEN NEW.missing := 1; END IF",
        "shared_case": "CASE TG_TABLE_NAME WHEN 'another' THEN NEW.missing := 1; ELSE NULL; END CASE",
        "shared_exit": "IF TG_NARGS = 0 THEN RETURN NEW; END IF; NEW.missing := 1",
        "by_variable": "i := TG_NARGS; IF i > 0 THEN NEW.missing := 1; END IF",
        "if_it_has": "IF to_jsonb(NEW) ? 'missing' THEN NEW.missing := 1; END IF",
        "if_it_is": "IF to_regclass('missing') IS NOT NULL THEN DELETE FROM missing; END IF",
        "caught": f"IF {RARE} THEN BEGIN DELETE FROM missing; EXCEPTION WHEN undefined_table THEN NULL; END; END IF",
        "recursive": f"IF {RARE} THEN UPDATE recursive SET total = 0; UPDATE recursive SET note = ''; END IF",
        "retries": "LOOP BEGIN i := 1; EXIT; EXCEPTION WHEN OTHERS THEN RAISE NOTICE '%', SQLERRM; END; END LOOP",
        "asked_twice": f"""IF {RARE} THEN SELECT 1 AS a INTO r; ELSE SELECT 2 AS b INTO r; END IF;
            IF {RARE} THEN i := r.a; ELSE i := r.b; END IF""",
        "refuses": f"IF {RARE} THEN RAISE 'no' USING ERRCODE = '42703'; END IF",
        "expression": "NEW.total := CASE WHEN NEW.total BETWEEN 1 AND 2 THEN 1 ELSE 2 END",
        "by_name": f"IF {RARE} THEN i := 1; END IF; IF i = 1 THEN EXECUTE format('SELECT %I FROM log', NEW.note); END IF",
    }
    schema = OTHERS + trigger("old", f"IF {RARE} THEN NEW.missing := 1; END IF")
    sql = "".join(trigger(*each) for each in sound.items()) + "ALTER TABLE old ADD more int;"
    sql += trigger("again", "UPDATE again SET total = 0", f"WHEN ({RARE})")
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert (run.determiner["untried"], ids(run)) == ([], set())


@pytest.mark.parametrize(
    ("sql", "untried"),
    [(RENAME, ["untried-triggers-looping", "untried-triggers-signed"]), ("ALTER TABLE log ADD a int", [])],
)
def test_code_that_no_row_of_ours_reaches_is_untried_if_it_names_what_is_gone(tmp_path, sql, untried):
    schema = OTHERS + trigger("signed", LOG).replace("BEFORE INSERT OR", "BEFORE")
    schema += trigger("looping", f"FOR r IN EXECUTE 'SELECT * FROM rules' LOOP {LOG}; END LOOP")
    schema += "ALTER TABLE signed ADD CHECK (md5(id::text) = coalesce(note, ''))"
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert sorted(each["id"] for each in run.determiner["untried"]) == untried


def test_a_condition_of_sqlite_hides_an_insert_that_lacks_a_new_column(tmp_path):
    schema = f"""{OTHERS} {table("orders")}
        CREATE TRIGGER t AFTER INSERT ON orders WHEN NEW.kind = 'gift' AND NEW.total = 7 BEGIN {LOG}; END;"""
    sql = "ALTER TABLE log ADD who text NOT NULL"
    assert "fails-next-insert-orders" in ids(rehearsed(tmp_path, "sqlite", schema, sql))


VIEW = "CREATE VIEW gifts AS SELECT id, total FROM orders WHERE kind = 'gift';"


def instead(engine, verb, body):
    if engine == "sqlite":
        return f"CREATE TRIGGER t INSTEAD OF {verb} ON gifts BEGIN {body}; END;"
    fires = f"CREATE TRIGGER t INSTEAD OF {verb} ON gifts FOR EACH ROW EXECUTE FUNCTION on_gifts();"
    return function("gifts", body) + fires


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize("verb", ["insert", "update", "delete"])
def test_a_views_trigger_writes_to_a_table_that_is_gone(tmp_path, engine, verb):
    schema = OTHERS + table("orders") + VIEW + instead(engine, verb, "INSERT INTO log (n) VALUES (1)")
    assert ids(rehearsed(tmp_path, engine, schema, "DROP TABLE log")) == {f"fails-next-{verb}-gifts"}


WRITES = "INSERT INTO orders (id, kind, total) VALUES (NEW.id, 'gift', NEW.total)"
ANEW = f"DROP VIEW gifts; {VIEW}"
OF_A_VIEW = {
    "made anew without it": (ANEW, {"lost-trigger-t"}),
    "made anew with it": (ANEW + "{trigger}", set()),
    "a column that it reads is renamed": (
        ANEW.replace("total", "total AS sum") + "{trigger}",
        {"fails-next-insert-gifts"},
    ),
    "an optional column": ("ALTER TABLE orders ADD who text", set()),
    "a required column": ("ALTER TABLE orders ADD who text NOT NULL", {"fails-next-insert-gifts"}),
    "the view is dropped": ("DROP VIEW gifts", set()),
}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize(("sql", "found"), OF_A_VIEW.values(), ids=OF_A_VIEW)
def test_a_views_trigger_is_lost_or_broken(tmp_path, engine, sql, found):
    fires = instead(engine, "INSERT", WRITES)
    run = rehearsed(tmp_path, engine, table("orders") + VIEW + fires, sql.format(trigger=fires))
    assert (run.exit, {id for id in ids(run) if not id.startswith("fails-on")}) == (1 if found else 0, found)
