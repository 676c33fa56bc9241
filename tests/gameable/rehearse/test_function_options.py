"""A function's new definition resets, in silence, each option that it leaves out."""

from tests.support.rehearsing import ids, rehearsed


def function(name, options="", arguments="n int", body="SELECT 1"):
    return f"CREATE OR REPLACE FUNCTION {name}({arguments}) RETURNS int LANGUAGE sql {options} AS '{body}';"


def test_an_option_that_no_statement_names_is_lost(tmp_path):
    options = {
        "a": "SECURITY DEFINER SET search_path = public",
        "b": "IMMUTABLE STRICT PARALLEL SAFE",
        "c": "STABLE",
        "d": "SECURITY DEFINER",
        "e": "SECURITY DEFINER",
        "f": "",
    }
    schema = "".join(function(*each) for each in options.items())
    schema += function("d", "SECURITY DEFINER", "t text") + "REVOKE ALL ON FUNCTION f FROM PUBLIC;"
    sql = f"""{function("a")} {function("b")}
        {function("c", body="SELECT 2 AS volatile")}
        {function("d", "", "t text")}
        DROP FUNCTION e; {function("e", "", "n int, m int")}
        DROP FUNCTION f; {function("f")}
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    lost = ("a-security-definer", "a-set-search-path", "b-immutable", "b-strict", "b-parallel-safe", "c-stable")
    lost += ("d-security-definer", "e-security-definer", "f-revoke-from-public")
    assert ids(run) == {f"lost-function-option-{each}" for each in lost}
    assert run.results["lost-function-option-c-stable"]["location"]["line"] == 2


def test_an_option_that_is_kept_or_named_is_no_loss(tmp_path):
    every = "SECURITY DEFINER STABLE STRICT PARALLEL SAFE SET search_path = public"
    names = ("kept", "put_back", "altered", "opposed", "other", "dropped", "renamed")
    schema = "".join(function(name, every) for name in names) + function("plain") + function("kept", "", "t text")
    schema += "REVOKE ALL ON FUNCTION kept(int) FROM PUBLIC;"
    opposite = "SECURITY INVOKER VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path TO DEFAULT"
    sql = f"""
        {function("kept", every, body="SELECT 2")}
        {function("put_back")} ALTER FUNCTION put_back {every};
        ALTER FUNCTION altered SECURITY INVOKER RESET ALL;
        {function("opposed", opposite)}
        {function("other", "SECURITY DEFINER IMMUTABLE STRICT PARALLEL RESTRICTED SET search_path = ''")}
        DROP FUNCTION dropped;
        ALTER FUNCTION renamed RENAME TO another;
        {function("plain", every)}
    """
    run = rehearsed(tmp_path, "postgresql", schema, sql)
    assert (run.exit, ids(run)) == (0, set())
    assert "intended-function-option-altered-security-definer" in run.results
