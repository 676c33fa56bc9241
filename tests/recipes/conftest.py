import shutil
import subprocess

import pytest

from tests.support.needs import need
from tests.support.projects import CHECKOUT, EMPTIED, ENOUGH_ORDERS, Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    project.spec(**ENOUGH_ORDERS)
    project.suite("orders", EMPTIED)
    return project


@pytest.fixture(scope="session")
def git():
    program = need(shutil.which("git"), "git is missing")
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")

    def git(folder, *args):
        return subprocess.run(
            [program, *settings, *args], cwd=folder, check=True, capture_output=True, text=True
        ).stdout

    return git


@pytest.fixture(scope="session")
def commit(git):
    def commit(folder):
        git(folder, "init", "--initial-branch=main")
        git(folder, "add", "--all")
        git(folder, "commit", "--message=Everything")
        return git(folder, "rev-parse", "HEAD").strip()

    return commit


@pytest.fixture(scope="session")
def clone(tmp_path_factory, git, commit):
    """A repository of the checkout as it is now, uncommitted work included."""
    need((CHECKOUT / ".git").exists(), "this is no git checkout")
    folder = tmp_path_factory.mktemp("clone")
    for name in git(CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    commit(folder)
    return folder


@pytest.fixture(scope="session")
def recipes():
    return (CHECKOUT / "docs" / "ci.md").read_text()
