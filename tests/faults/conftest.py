import pytest

from tests.support.faults import Scene


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)
