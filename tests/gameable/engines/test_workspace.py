import os
import subprocess
import sys
import tempfile

import pytest

from gameable._engines.workspace import need_space, workspace
from gameable._model.errors import CouldNotVerify

KILLED = """
import os
from gameable._engines.workspace import workspace
with workspace() as folder:
    (folder / "copy.db").write_text("rows")
    os.kill(os.getpid(), 9)
"""
KILLED_WHILE_REMOVING = """
import os, sys
from gameable._engines.workspace import workspace
removals = []
def die(event, arguments):
    if event in ("os.remove", "os.rmdir"):
        removals.append(event)
        if len(removals) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
with workspace() as folder:
    for name in "abcdefgh":
        (folder / name).mkdir()
        (folder / name / "rows").touch()
    sys.addaudithook(die)
"""


@pytest.fixture(autouse=True)
def _own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_the_folder_is_private_and_goes_afterwards(tmp_path):
    with workspace() as folder:
        (folder / "copy.db").touch()
        assert folder.stat().st_mode & 0o077 == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_the_folder_goes_after_a_failure(tmp_path, error):
    with pytest.raises(error), workspace():
        raise error
    assert not list(tmp_path.iterdir())


def test_a_killed_run_is_swept_but_no_live_run_and_no_stranger(tmp_path):
    stranger = tmp_path / "gameable-run-notes"
    stranger.mkdir()
    with workspace() as live:
        subprocess.run([sys.executable, "-c", KILLED], env={**os.environ, "TMPDIR": str(tmp_path)}, check=False)
        assert len(list(tmp_path.glob("*/copy.db"))) == 1
        with workspace() as second:
            assert set(tmp_path.iterdir()) == {stranger, live, second}


@pytest.mark.parametrize("removal", [2, 16])
def test_a_run_that_is_killed_while_it_cleans_up_is_swept(tmp_path, removal):
    command = [sys.executable, "-c", KILLED_WHILE_REMOVING, str(removal)]
    assert subprocess.run(command, env={**os.environ, "TMPDIR": str(tmp_path)}, check=False).returncode == -9
    with workspace() as folder:
        assert list(tmp_path.iterdir()) == [folder]


def test_no_temporary_folder_is_cnv(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(CouldNotVerify, match="TMPDIR"), workspace():
        pass


def test_too_little_space_is_cnv(tmp_path):
    need_space(tmp_path, 1)
    with pytest.raises(CouldNotVerify, match="MB free"):
        need_space(tmp_path, 2**62)
