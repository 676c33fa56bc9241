import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gameable._files.config import load_config
from gameable._files.editing import FileEdit, commit, editing
from gameable._files.project import load_project
from gameable._model.errors import GameableError

SUITE = "suites/mutations/a.yaml"
PRELUDE = f"""
import os, resource, signal, sys
from pathlib import Path
from gameable._files.config import load_config
from gameable._files.editing import *
from gameable._model.errors import GameableError
from gameable._model.suites import Mutation
suite = Path({SUITE!r}).absolute()
"""


@pytest.fixture
def suite(write):
    write("suites/specs/a.yaml", "id: a\nsuccess_determiner: {kind: manual}")
    return write(SUITE, "# Mine.\n")


def start(root, code):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code], cwd=root, stderr=subprocess.PIPE, text=True)


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_mode_and_links_are_kept_and_folders_are_made(write, tmp_path):
    real, link, new = write("real/a.yaml", "old"), tmp_path / "link.yaml", tmp_path / "x/y/b.yaml"
    real.chmod(0o640)
    link.symlink_to(real)
    commit([FileEdit(link, "old", "new"), FileEdit(new, None, "made")])
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert files(tmp_path) == {real: b"new", link: b"new", new: b"made"}


def test_an_edit_that_changes_nothing_touches_nothing(suite):
    before = suite.stat().st_ino
    commit([FileEdit(suite, "# Mine.\n", "# Mine.\n")])
    assert suite.stat().st_ino == before


def test_one_file_changed_since_it_was_read_stops_them_all(suite, tmp_path):
    before = files(tmp_path)
    with pytest.raises(GameableError, match="changed since it was read"):
        commit([FileEdit(tmp_path / "new.yaml", None, "x"), FileEdit(suite, "# Stale.\n", "x")])
    assert files(tmp_path) == before


def test_a_read_only_file_stays_as_it_is(suite, tmp_path):
    before = files(tmp_path)
    suite.chmod(0o444)
    with pytest.raises(GameableError, match="It is read-only"):
        commit([FileEdit(suite, "# Mine.\n", "x")])
    assert files(tmp_path) == before


def test_a_read_only_folder_gets_a_cure():
    # Not tmp_path: root ignores modes, so the child becomes nobody, who must still reach the folder.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        code = """
if os.geteuid() == 0:
    os.setuid(65534)
try:
    commit([FileEdit(Path("a.yaml"), None, "x")])
except GameableError as error:
    sys.exit(str(error))
"""
        assert "Make it and its folder writable" in start(folder, code).communicate()[1]
        assert files(Path(folder)) == {}


def test_running_out_of_space_loses_nothing_and_leaves_nothing(suite, tmp_path):
    before = files(tmp_path)
    code = """
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    commit([FileEdit(suite.with_stem("b"), None, "fits"), add_mutations(suite, [Mutation("big", "x" * 9000)])])
except GameableError as error:
    sys.exit(str(error))
"""
    assert "Free some space" in start(tmp_path, code).communicate()[1]
    assert files(tmp_path) == before


def test_kill_9_leaves_the_old_file_and_the_next_run_sweeps_up(suite, tmp_path):
    before = files(tmp_path)
    code = """
sys.addaudithook(lambda event, _: event == "os.rename" and os.kill(os.getpid(), signal.SIGKILL))
with editing(load_config(Path())):
    commit([add_mutations(suite, [Mutation("new", "x")])])
"""
    child = start(tmp_path, code)
    child.communicate()
    assert child.returncode == -signal.SIGKILL
    assert len(files(tmp_path)) == len(before) + 1
    assert load_project(tmp_path).subjects[0].suite.mutations == ()
    with editing(load_config(tmp_path)):
        assert files(tmp_path) == before


def test_two_runs_at_once_lose_no_edit(suite, tmp_path):
    before = files(tmp_path)
    code = """
for n in range(25):
    with editing(load_config(Path())):
        commit([add_mutations(suite, [Mutation(f"m{os.getpid()}-{n}", "x")])])
"""
    children = [start(tmp_path, code) for _ in range(2)]
    assert [child.communicate()[1] for child in children] == ["", ""]
    assert len(load_project(tmp_path).subjects[0].suite.mutations) == 50
    assert files(tmp_path).keys() == before.keys()


def test_a_run_does_not_wait_for_its_own_lock(tmp_path):
    with editing(load_config(tmp_path)):
        commit([FileEdit(tmp_path / "gameable.toml", None, "# New.")])
    assert (tmp_path / "gameable.toml").read_text() == "# New."
