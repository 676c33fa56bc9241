"""Makes a Python program write down each statement that it runs on the file named in GAMEABLE_TRACED.

Python imports this module as it starts, because a rehearsal puts its folder on PYTHONPATH. It runs in the user's own
interpreter, so it needs only the standard library.
"""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

LOG = "statements.jsonl"


def watch(connection: Any, file: Path) -> None:
    """Have a connection write down its statements in the log beside that file, if that is the file it has opened."""

    def write(sql: str) -> None:
        # A line that starts as a comment is one of a virtual table's own statements.
        if not sql.startswith("-- ") or "\n" in sql:
            with file.with_name(LOG).open("a", encoding="ascii") as log:
                log.write(json.dumps(sql) + "\n")

    opened = connection.execute("PRAGMA database_list").fetchall()[0][2]
    if opened and Path(opened).resolve() == file.resolve():
        connection.set_trace_callback(write)


def _watch_all(file: Path) -> None:
    driver = import_module("sqlite3")
    original = driver.connect

    def connect(*args: Any, **kwargs: Any) -> Any:
        connection = original(*args, **kwargs)
        watch(connection, file)
        return connection

    for module in (driver, driver.dbapi2):
        vars(module)["connect"] = connect


def _load_the_hidden_one() -> None:
    """Run the `sitecustomize` that Python would have found without this one."""
    ours = sys.modules.pop(__name__)
    sys.path.remove(str(Path(__file__).parent))
    with suppress(ImportError):
        import_module(__name__)
    sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _load_the_hidden_one()
    with suppress(ImportError):
        _watch_all(Path(os.environ["GAMEABLE_TRACED"]))
