import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
_TARGETS = ("GAMEABLE_TARGET", "JOSH_SUBSTRATE_TARGET", "SUBSTRATE_DB_PATH")


class Reference:
    """A copy of the reference project, driven through the installed command."""

    def __init__(self, root):
        self.root = root
        for folder in ("migrations", "suites"):
            shutil.copytree(ROOT / folder, root / folder)
        shutil.copy(ROOT / "pyproject.toml", root)

    def report(self, *arguments):
        command = [Path(sys.executable).with_name("gameable"), *arguments, "--json"]
        inherited = {name: value for name, value in os.environ.items() if name not in _TARGETS}
        done = subprocess.run(command, cwd=self.root, env=inherited, capture_output=True, text=True)
        report = json.loads(done.stdout)
        assert report["exit"] == done.returncode
        return report

    def read(self, name):
        return yaml.safe_load((self.root / "suites" / name).read_text())

    def write(self, name, content):
        (self.root / "suites" / name).write_text(yaml.safe_dump(content))


@pytest.fixture
def reference(tmp_path):
    return Reference(tmp_path / "reference")
