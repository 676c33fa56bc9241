"""Starts the child in any Python, also in one that has the application and not gameable.

The packages above the child are stood in for by empty ones, so that nothing of ours needs a library.
"""

import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    del sys.path[0]
    for name in ("gameable", "gameable._model", "gameable._engines", "gameable._engines.provision"):
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(Path(__file__).parents[4].joinpath(*name.split(".")))]
    from gameable._engines.provision.child.upgrading import main

    main()
