"""A build hook: an editable install gets the bytecode that uv gives every other package.

Without it, where PYTHONDONTWRITEBYTECODE is set, each command would compile its own source again.
"""

import compileall
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileSources(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            for package in self.build_config.packages:
                compileall.compile_dir(Path(self.root, package), quiet=1)
