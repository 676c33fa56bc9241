"""A failed upgrade says what failed and where, with no traceback and no password."""

import pytest

from gameable._model.errors import BaselineError, CouldNotVerify, InputError
from tests.support.migrations import BODY_LINE, CREATE


def failure(app, kind=BaselineError, **settings):
    with pytest.raises(kind) as raised:
        app.build(**settings)
    assert "Traceback" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("template", ["generic", "async"])
def test_the_databases_own_error_comes_with_the_revisions_line(make_app, monkeypatch, template):
    app = make_app(template)
    app.revision()
    app.revision("op.execute('SELECT 1')\nop.execute('DROP TABLE absent')", "two", after="one")
    monkeypatch.chdir(app.root)
    expected = f"db/versions/two.py:{BODY_LINE + 1}: Alembic failed: no such table: absent\n  in: DROP TABLE absent"
    cause, _, other_ways = failure(app).partition("\nIf these migrations cannot start")
    assert cause == expected
    assert 'database = "app.db"' in other_ways


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("op.execute(", "SyntaxError"),
        ("import absent_models", "No module named 'absent_models'. Set `python` to the interpreter"),
        ("raise SystemExit('not today')", "not today"),
        ("raise ValueError('bad postgresql://app:hunter2@db/app')", "ValueError: bad postgresql://app:***@db/app"),
    ],
)
def test_a_mistake_in_python_is_placed_too(app, body, words):
    app.revision(body)
    said = failure(app)
    assert f"one.py:{BODY_LINE}: " in said
    assert words in said


def test_a_broken_history_names_the_revision_that_is_missing(app):
    app.revision(after="lost")
    assert "alembic.ini: Alembic failed: a revision follows 'lost', which no file holds." in failure(app)


def test_no_revisions_is_an_error(app):
    assert "left the throwaway database empty" in failure(app)


def test_migrating_a_database_in_memory_is_an_error(app):
    app.env("engine = sa.create_engine('sqlite://')")
    app.revision()
    assert "left the throwaway database empty" in failure(app)


@pytest.mark.parametrize("leaving", ["raise SystemExit(0)", "import os; os._exit(0)", "import os; os._exit(3)"])
def test_an_upgrade_that_exits_half_way_is_no_baseline(app, leaving):
    app.revision()
    app.revision(leaving, "two", after="one")
    assert "exit" in failure(app).lower()


def test_a_hung_upgrade_could_not_verify(app):
    app.revision(f"{CREATE}\nimport time; time.sleep(60)")
    assert "timed out after 0.4 s" in failure(app, CouldNotVerify, timeout=0.02)


def test_missing_settings_are_a_wrong_call(app):
    app.settings.unlink()
    assert "There is no file" in failure(app, InputError)


def test_a_byte_order_mark_is_named(app):
    app.settings.write_text(app.settings.read_text(), "utf-8-sig")
    assert "alembic.ini:1: The file starts with a byte order mark" in failure(app, InputError)
