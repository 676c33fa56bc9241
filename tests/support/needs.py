"""Programs and servers that some tests need."""

import os

import pytest

from gameable._engines.confinement import bubblewrap


def need(found, missing):
    """Give `found`; without it skip the test, or fail it in CI, where everything must be installed."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    return found


def need_confinement():
    """Without it, `provision` and `rehearse --command` are refused."""
    need(not bubblewrap.why_unavailable(), bubblewrap.why_unavailable())
