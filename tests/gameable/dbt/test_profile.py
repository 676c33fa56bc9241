"""dbt_project.yml and profiles.yml: the database is the one that dbt would use, or the message says what is wrong."""

import os
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest
import yaml

from gameable._dbt import with_profile
from gameable._files.config import load_config
from gameable._model.errors import InputError

SERVER = {"type": "postgres", "host": "db.example.test", "port": 5433, "user": "zoë", "pass": "a b", "dbname": "shop"}
OUTPUTS = {"file": {"type": "duckdb", "path": "shop.duckdb"}, "server": SERVER}
URL = "postgresql://zo%C3%AB:a%20b@db.example.test:5433/shop"
MISSING = object()


@pytest.fixture
def database(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("DBT_")]:
        monkeypatch.delenv(name)

    def named_by(profiles, project="profile: shop"):
        (tmp_path / "dbt_project.yml").write_text(project, "utf-8")
        (tmp_path / "profiles.yml").write_text(profiles, "utf-8")
        return with_profile(load_config(tmp_path)).source.value.removeprefix(f"{tmp_path}/")

    return named_by


def profiles(target, path=(), junk=MISSING):
    """A sound profiles.yml, but for the value at `path`."""
    whole = deepcopy({"shop": {"target": target, "outputs": OUTPUTS}})
    if path:
        holder = reduce(getitem, path[:-1], whole)
        del holder[path[-1]]
        holder |= {} if junk is MISSING else {path[-1]: junk}
    return yaml.safe_dump(whole, sort_keys=False)


def test_each_target_names_its_database(database):
    assert (database(profiles("file")), database(profiles("server"))) == ("shop.duckdb", URL)


def test_the_last_of_two_equal_keys_counts_as_it_does_for_dbt(database):
    assert database(profiles("file") + "  target: server\n") == URL


@pytest.mark.parametrize(
    "junk", [MISSING, None, "", [], ["x"], {"a": 1}, "a\0", "{{ 1 // 0 }}", "{{ env_var(1) }}", "{%"]
)
@pytest.mark.parametrize(
    ("target", "path"),
    [
        *(("server", ("shop", "outputs", "server", key)) for key in ("type", "host", "user", "dbname")),
        *(("file", ("shop", "outputs", "file", key)) for key in ("type", "path")),
        *(("file", ("shop", *keys)) for keys in ((), ("target",), ("outputs",), ("outputs", "file"))),
    ],
)
def test_damage_to_what_names_the_database_is_refused_in_its_file(database, target, path, junk):
    with pytest.raises(InputError) as raised:
        database(profiles(target, path, junk))
    (problem,) = raised.value.problems
    assert (problem.location.path.name, bool(problem.advice)) == ("profiles.yml", True)


@pytest.mark.parametrize("port", ["54x", True, 5432.5, -1, [5432]])
def test_a_port_that_is_no_number_is_refused(database, port):
    with pytest.raises(InputError, match=r"profiles.yml:\d+: `port`"):
        database(profiles("server", ("shop", "outputs", "server", "port"), port))


@pytest.mark.parametrize("project", ["", "name: shop", "profile:", "- profile: shop"])
def test_a_project_that_names_no_profile_is_told_so(database, project):
    with pytest.raises(InputError, match=r"dbt_project.yml:1: `profile` is missing"):
        database(profiles("file"), project)
