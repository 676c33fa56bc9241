import pytest

from tests.support.projects import ENOUGH_ORDERS, Project


@pytest.fixture
def project(tmp_path):
    """Three orders, and a spec that wants at least three. It has no suite yet."""
    project = Project(tmp_path / "project")
    project.spec(**ENOUGH_ORDERS)
    return project
