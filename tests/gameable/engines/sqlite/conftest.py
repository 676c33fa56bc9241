import pytest

from tests.support.sqlite import open_sandbox


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    """Shared, so that every test also shows that the ones before it left no trace."""
    with open_sandbox(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox
