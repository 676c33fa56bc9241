from dataclasses import replace

import pytest

from gameable._files.config import load_config
from gameable._model.errors import CouldNotVerify, InputError
from gameable._model.project import Config, Project, Remote, SourceKind, Subject
from gameable._model.specs import Determiner, DeterminerKind, Spec
from gameable._model.variables import require_expanded


@pytest.fixture
def load(write, tmp_path, monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    return lambda text: load_config(write("gameable.toml", text).parent)


def test_without_any_sign_of_a_project_the_start_is_the_root(tmp_path):
    assert load_config(tmp_path) == Config.default(tmp_path)


def test_the_root_is_found_from_below_past_other_tools_files(write, tmp_path):
    write("pyproject.toml", '[tool.gameable]\nschema = "db/schema.sql"')
    write("app/pyproject.toml", "[broken")
    source = load_config(write("app/alembic.ini").parent).source
    assert (source.kind, source.value) == (SourceKind.SCHEMA, str(tmp_path / "db/schema.sql"))


def test_an_existing_tree_needs_no_configuration(write, tmp_path):
    write("alembic.ini")
    write("docs/spec/mutations/a.yaml")
    config = load_config(write("docs/spec/data/a.yaml").parent)
    assert [config.specs, config.mutations, config.witnesses] == [
        tmp_path / "docs/spec" / name for name in ("data", "mutations", "witnesses")
    ]
    assert config.source.value == str(tmp_path / "alembic.ini")


def test_every_key_is_read(load, write, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", "/data")
    write("seed.sql", "\ufeffSELECT 1;\r\n")
    config = load("""
        specs = "s"
        mutations = "m/curated"
        provision = "make ${DATA}"
        seed = "seed.sql"
        tolerance = "0%"
        timeout = 5
        slice = 200_000
        clocks = {Orders = "loaded_at", "audit.log" = "at"}
        extensions = ["lib/a.so", "mod_spatialite"]
        scratch = "postgresql://localhost/x"
        candidates = ["${DATA}/a.db", "${UNSET}/b.db", "c.db"]
        [remote]
        host = "box"
        database = "${DATA}/a.db"
        ssh_options = ["-p", 22]
        wrapper = ["sudo"]
        extensions = ["vec0.so"]
        max-bytes = "10"
        scratch-dir = "tmp"
    """)
    assert (config.source.value, config.seed.sql) == ("make ${DATA}", "SELECT 1;\n")
    assert replace(config, source=None, seed=None) == Config(
        tmp_path,
        tmp_path / "s",
        tmp_path / "m/curated",
        tmp_path / "m/witnesses",
        tolerance=0,
        timeout=5,
        slice=200_000,
        clocks=(("Orders", "loaded_at"), ("audit.log", "at")),
        extensions=(str(tmp_path / "lib/a.so"), "mod_spatialite"),
        dialect="postgresql",
        scratch="postgresql://localhost/x",
        candidates=("/data/a.db", str(tmp_path / "c.db")),
        remote=Remote("box", "/data/a.db", ("-p", "22"), ("sudo",), ("vec0.so",), 10, "tmp"),
    )


@pytest.mark.parametrize(
    ("written", "value", "dialect"),
    [
        ("sqlite:///app.db", "{root}/app.db", "sqlite"),
        ("sqlite+aiosqlite:////data/app.db?timeout=3", "/data/app.db", "sqlite"),
        ("postgresql+psycopg://localhost/app", "postgresql+psycopg://localhost/app", "postgresql"),
    ],
)
def test_database_urls(load, tmp_path, written, value, dialect):
    config = load(f'database = "{written}"')
    assert (config.source.value, config.dialect) == (value.format(root=tmp_path), dialect)


def test_an_unset_variable_stops_only_what_uses_it(load):
    config = load('database = "postgresql://me:hunter2@${UNSET}/app"\nseed = "${UNSET}/seed.sql"')
    with pytest.raises(CouldNotVerify, match="`database` needs UNSET") as caught:
        require_expanded(config.source.value, "`database`")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(CouldNotVerify, match="`seed` needs UNSET"):
        Project(config, ()).seeds(Subject(Spec("a", Determiner(DeterminerKind.MANUAL))))


def test_all_mistakes_come_at_once_with_their_lines(write, tmp_path):
    lines = {
        "[project]": None,
        'timeout = "x"': None,
        "[tool.gameable]": None,
        'schema = "a.sql"': None,
        'database = "a.db"': "second baseline",
        'tolerence = "5%"': "Did you mean `tolerance`?",
        'timeout = "soon"': "not a duration",
        'seed = "gone.sql"': "names no file",
        'witnesses = "suites/mutations"': "one folder",
        "[tool.gameable.remote]": "has no `database`",
        'host = "-x"': "cannot start with a hyphen",
        'ssh-options = "-p 22"': "one word an item",
    }
    write("pyproject.toml", "\n".join(lines))
    with pytest.raises(InputError) as caught:
        load_config(tmp_path)
    wanted = [(number, words) for number, words in enumerate(lines.values(), 1) if words]
    for problem, (number, words) in zip(caught.value.problems, wanted, strict=True):
        assert (problem.location.line, words in str(problem)) == (number, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\ndatabase = "C:\\Users"', ":2: Invalid TOML.*backslash"),
        ('database =\xa0"a.db"', "U.00A0"),
        ('database = "mysql://me:hunter2@db/app"', "cannot read"),
        ('remote = "postgresql://me:hunter2@db/app"', "must be a mapping"),
        ('scratch = "host=db password=hunter2"', "not a PostgreSQL URL"),
        ('dialect = "sqlite"\ndatabase = "postgres://me:hunter2@db/app"', "`dialect` is sqlite"),
        ("slice = 0", "`slice` cannot be"),
        ('slice = "10%"', "must be a whole number"),
        ('[clocks]\norders = ["a"]', ":2: `orders` must be text"),
        ('database = "a\\u0000"', "cannot be"),
        pytest.param("a = " + "[" * 5000, "Invalid TOML", id="deep"),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)
