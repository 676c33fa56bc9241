"""Runs a Django project's migrations on the database in DATABASE_URL, whichever its settings name.

    python django_start.py MANAGE_PY graph|baseline|up|down [APP.NAME ...]

It runs in the project's own interpreter, so it imports nothing of ours.
"""

import json
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

_FAMILIES = {"sqlite": ("sqlite", "spatialite"), "postgresql": ("postg", "psql")}
_BACKENDS = {"sqlite": "django.db.backends.sqlite3", "postgresql": "django.db.backends.postgresql"}


def _dialect(settings: dict[str, Any]) -> str:
    engine = settings.get("ENGINE", "")
    return next((name for name, words in _FAMILIES.items() if any(word in engine for word in words)), engine)


def _redirected(settings: dict[str, Any], url: str, *, connects: bool) -> dict[str, Any]:
    if not connects and _dialect(settings) == "postgresql":
        return {**settings, "HOST": "/nowhere", "OPTIONS": {}}
    parts = urlsplit(url)
    is_own = _dialect(settings) == parts.scheme
    # The other options say how to reach the real server.
    kept = ("options", "init_command", "transaction_mode")
    options = {name: value for name, value in settings.get("OPTIONS", {}).items() if is_own and name in kept}
    return {
        **settings,
        "ENGINE": settings["ENGINE"] if is_own else _BACKENDS[parts.scheme],
        "NAME": url.partition(":///")[2] if parts.scheme == "sqlite" else unquote(parts.path[1:]),
        "USER": unquote(parts.username or ""),
        "PASSWORD": unquote(parts.password or ""),
        "HOST": parts.hostname or "",
        "PORT": parts.port or "",
        "OPTIONS": options,
    }


def _write_graph(dialect: str, answer: Path) -> None:
    graph = import_module("django.db.migrations.loader").MigrationLoader(None).graph
    revisions = [
        {
            "name": ".".join(key),
            "parents": [".".join(parent.key) for parent in graph.node_map[key].parents],
            "path": str(Path(sys.modules[type(migration).__module__].__file__ or "").absolute()),
            "is_reversible": all(operation.reversible for operation in migration.operations),
        }
        for key, migration in graph.nodes.items()
    ]
    answer.write_text(json.dumps({"dialect": dialect, "revisions": revisions}), "utf-8")


def _migrate(action: str, names: list[str]) -> None:
    connection = import_module("django.db").connection
    connection.prepare_database()
    executor = import_module("django.db.migrations.executor").MigrationExecutor(connection)
    executor.recorder.ensure_schema()
    keys = [tuple(name.split(".", 1)) for name in names]
    if action == "down":
        executor.migrate([], plan=[(executor.loader.graph.nodes[key], True) for key in keys])
        return
    state = executor.migrate(keys) if keys else None
    if action == "baseline" and state:
        # A real database has the content types and permissions that this signal creates.
        signals = import_module("django.core.management.sql")
        state.clear_delayed_apps_cache()
        signals.emit_post_migrate_signal(0, False, connection.alias, apps=state.apps, plan=[])


def main() -> None:
    _, manage, action, *names = sys.argv
    url, dialects = os.environ["DATABASE_URL"], []
    if action == "graph":
        # Ours would hide which engine the settings choose. They get it only if they cannot do without.
        del os.environ["DATABASE_URL"]
    sys.path[0] = str(Path(manage).parent)
    conf, management = import_module("django.conf"), import_module("django.core.management")
    read_settings = conf.Settings.__init__

    def read_and_redirect(settings: Any, module: str) -> None:
        try:
            read_settings(settings, module)
        except Exception:
            if "DATABASE_URL" in os.environ:
                raise
            os.environ["DATABASE_URL"] = url
            read_settings(settings, module)
        dialects.append(_dialect(settings.DATABASES.get("default", {})))
        for alias, own in settings.DATABASES.items():
            settings.DATABASES[alias] = _redirected(own, url, connects=action != "graph")

    def execute(_arguments: object = None) -> None:
        import_module("django").setup()
        if action == "graph":
            _write_graph(dialects[0], Path(names[0]))
        else:
            _migrate(action, names)

    conf.Settings.__init__ = read_and_redirect
    # The project's own script chooses its settings, and then hands over to this function.
    vars(management)["execute_from_command_line"] = execute
    sys.argv = [manage, "migrate"]
    runpy.run_path(manage, run_name="__main__")


if __name__ == "__main__":
    main()
