import pytest

from hypothesis_ddl.dialects.postgres.syntax import identifier, literal
from tests.support.postgres import server


def test_every_keyword_that_the_server_quotes_is_quoted():
    words = server().run("SELECT word FROM pg_get_keywords() WHERE quote_ident(word) <> word")
    assert {identifier(word) for (word,) in words} == {f'"{word}"' for (word,) in words}


@pytest.mark.parametrize("name", ["plain", "Mixed", 'a"b', "a.b c", "é", "1st"])
def test_a_name_reaches_the_server_as_it_is(name):
    assert server().run(f"SELECT to_jsonb(t) FROM (SELECT 1 AS {identifier(name)}) t") == [({name: 1},)]


@pytest.mark.parametrize("conforming", ["on", "off"])
@pytest.mark.parametrize("value", [None, True, -3, "it's", "back\\'; --", b"\0\xff"])
def test_a_value_reaches_the_server_as_it_is(value, conforming):
    url = server().address.but(options=f"-c standard_conforming_strings={conforming}").url
    assert server().run(f"SELECT {literal(value)}", url) == [(value,)]
