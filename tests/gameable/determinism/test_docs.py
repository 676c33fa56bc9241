import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gameable.determinism import _equality, _harness

PAGE = Path(__file__).parents[3] / "docs" / "determinism.md"


def test_the_example_passes_in_a_users_own_pytest(tmp_path):
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        (tmp_path / name).write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert "4 passed" in result.stdout


@pytest.mark.parametrize("module", [_equality, _harness])
def test_the_examples_in_the_docstrings_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


def test_the_package_imports_nothing_heavy():
    code = "import sys, gameable.determinism._sql; print({'hypothesis', 'sqlglot', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
