"""The backup's command, under plain sh, against a real restic repository."""

import os
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import apsw
import pytest

from tests.support.needs import need


def restic(repository, *arguments, **variables):
    program = need(shutil.which("restic"), "no restic program")
    environment = {"RESTIC_REPOSITORY": str(repository), "RESTIC_PASSWORD": "test", **variables}
    subprocess.run([program, "--no-cache", "--quiet", *arguments], env=environment, check=True)


@pytest.fixture(scope="module")
def empty_repository(tmp_path_factory):
    path = tmp_path_factory.mktemp("restic") / "repository"
    restic(path, "init")
    return path


class Host:
    def __init__(self, folder, command):
        self.repository, self.data, self.scratch = folder / "repository", folder / "the data", folder / "tmp"
        self.database, self._command = self.data / "substrate.db", command
        self.data.mkdir()
        self.scratch.mkdir()
        with closing(apsw.Connection(str(self.database))) as connection:
            connection.execute("CREATE TABLE t (a); CREATE INDEX i ON t (a); INSERT INTO t VALUES (zeroblob(20000))")

    def back_up(self, hours_ago=1):
        """From a host nine hours ahead of UTC."""
        taken = (datetime.now(UTC) - timedelta(hours=hours_ago)).astimezone(timezone(timedelta(hours=9)))
        restic(self.repository, "backup", "--time", f"{taken:%Y-%m-%d %H:%M:%S}", self.data, TZ="Asia/Tokyo")

    def check(self, **variables):
        environment = {
            "PATH": os.environ["PATH"],
            "TMPDIR": str(self.scratch),
            "RESTIC_REPOSITORY": str(self.repository),
            "RESTIC_PASSWORD": "test",
        }
        done = subprocess.run(
            ["/bin/sh", "-c", self._command], env=environment | variables, capture_output=True, text=True
        )
        assert list(self.scratch.iterdir()) == []
        return done.returncode, done.stdout


@pytest.fixture
def host(reference, empty_repository, tmp_path):
    need(shutil.which("sqlite3"), "no sqlite3 program")
    shutil.copytree(empty_repository, tmp_path / "repository")
    return Host(tmp_path, reference.read("specs/nightly-backup.yaml")["success_determiner"]["command"])


def test_a_fresh_sound_snapshot_is_green_and_the_repository_is_only_read(host):
    host.back_up(hours_ago=23)
    before = sorted(host.repository.rglob("*"))
    code, said = host.check()
    assert (code, "restores to a sound database" in said) == (0, True)
    assert sorted(host.repository.rglob("*")) == before


@pytest.mark.parametrize("hours_ago", [None, 25, -48], ids=["none", "stale", "future"])
def test_without_a_snapshot_of_the_last_day_it_is_red(host, hours_ago):
    if hours_ago:
        host.back_up(hours_ago)
    assert host.check() == (1, "no snapshot is under 24 hours old\n")


@pytest.mark.parametrize("kept", [0, 9000], ids=["empty", "torn"])
def test_a_damaged_database_in_the_newest_snapshot_is_red(host, kept):
    host.back_up(hours_ago=5)
    os.truncate(host.database, kept)
    host.back_up()
    code, said = host.check()
    assert (code, said.startswith("substrate.db in snapshot")) == (1, True)


def test_a_snapshot_without_a_database_is_red(host):
    host.database.rename(host.data / "notes.txt")
    host.back_up()
    code, said = host.check()
    assert (code, said.endswith("holds no database\n")) == (1, True)


def test_a_rotten_repository_is_red(host):
    host.back_up()
    for pack in (host.repository / "data").glob("*/*"):
        pack.chmod(0o600)
        pack.write_bytes(bytes(byte ^ 1 for byte in pack.read_bytes()))
    code, said = host.check()
    assert (code, "missing or damaged" in said) == (1, True)


def test_a_missing_repository_is_red(host):
    shutil.rmtree(host.repository)
    code, said = host.check()
    assert (code, "missing or damaged" in said) == (1, True)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"RESTIC_PASSWORD": "another"}, "wrong password"),
        ({"RESTIC_REPOSITORY": ""}, "RESTIC_REPOSITORY is not set"),
        ({"PATH": "/nonexistent"}, "restic is not installed"),
    ],
)
def test_where_it_cannot_tell_it_could_not_verify(host, variables, words):
    code, said = host.check(**variables)
    assert (code, words in said) == (77, True)


def test_it_could_not_verify_on_a_local_target(reference):
    assert reference.report("run", "nightly-backup")["exit"] == 77
