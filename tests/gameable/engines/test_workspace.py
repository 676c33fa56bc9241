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


def test_no_temporary_folder_is_cnv(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(CouldNotVerify, match="TMPDIR"), workspace():
        pass


def test_too_little_space_is_cnv(tmp_path):
    need_space(tmp_path, 1)
    with pytest.raises(CouldNotVerify, match="MB free"):
        need_space(tmp_path, 2**62)
