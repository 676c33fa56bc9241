"""Migrations get their extensions, whether or not this Python's sqlite3 can load any."""

import shutil
import subprocess

import pytest

from gameable._model.errors import CouldNotVerify
from tests.support.needs import need

VECTORS = 'op.execute("CREATE VIRTUAL TABLE vectors USING vec0(embedding float[4])")'
ANSWER = """
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT1
static void answer(sqlite3_context *context, int count, sqlite3_value **values) { sqlite3_result_int(context, 42); }
int sqlite3_extension_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  SQLITE_EXTENSION_INIT2(api);
  return sqlite3_create_function(db, "answer", 0, SQLITE_UTF8, 0, answer, 0, 0);
}
"""
ENABLE = "raw = op.get_bind().connection.driver_connection\nraw.enable_load_extension(True)\n"


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    library = tmp_path_factory.mktemp("extension") / "answer.so"
    compiler = need(shutil.which("cc"), "no C compiler")
    done = subprocess.run([compiler, "-shared", "-fPIC", "-x", "c", "-", "-o", library], input=ANSWER, text=True)
    need(done.returncode == 0, "no sqlite3ext.h: install libsqlite3-dev")
    return str(library)


@pytest.mark.parametrize(
    ("template", "loading"),
    [
        ("generic", ""),
        ("async", ""),
        ("generic", f"{ENABLE}import sqlite_vec\nsqlite_vec.load(raw)\nraw.enable_load_extension(False)\n"),
        ("generic", f"{ENABLE}raw.load_extension('only/in/production/vec0.so')\n"),
    ],
    ids=["by-us", "by-us-async", "by-the-migration", "from-a-production-path"],
)
def test_vec0_is_there(make_app, built, template, loading):
    app = make_app(template)
    app.revision(loading + VECTORS)
    app.build()
    assert "vectors_rowids" in built()


@pytest.mark.parametrize("configured", [True, False])
def test_another_extension_is_loaded_by_the_setting_or_by_the_migration(app, built, extension, configured):
    loading = "" if configured else f"{ENABLE}raw.load_extension({extension!r})\n"
    app.revision(f"{loading}op.execute('CREATE TABLE made AS SELECT answer() AS a')")
    app.build(extensions=(extension,) if configured else ())
    assert built("SELECT a FROM made") == [42]


def test_a_configured_extension_that_is_missing_could_not_verify(app, tmp_path):
    app.revision()
    with pytest.raises(CouldNotVerify, match=r"cannot load the extension .*absent\.so"):
        app.build(extensions=(str(tmp_path / "absent.so"),))


def test_a_module_that_no_extension_gives_could_not_verify(app):
    app.revision("op.execute('CREATE VIRTUAL TABLE words USING spellfix1')")
    with pytest.raises(CouldNotVerify, match=r"(?s)no such module: spellfix1.*`extensions`"):
        app.build()
