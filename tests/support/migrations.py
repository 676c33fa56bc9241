"""Projects with an Alembic environment, as users have them."""

from contextlib import closing
from dataclasses import replace
from textwrap import indent

import apsw
from alembic import command
from alembic.config import Config as AlembicConfig

from gameable._engines.postgres.target import PostgresTarget
from gameable._engines.provision import build
from gameable._engines.sqlite.target import SqliteTarget
from gameable._model.project import Config, Source, SourceKind

CREATE = 'op.execute("CREATE TABLE made (a INTEGER)")'
BODY_LINE = 6
"""The line of a revision on which its body starts."""


def is_empty(address):
    return (PostgresTarget if "://" in address else SqliteTarget).is_empty(address)


class App:
    """One of Alembic's stock templates, and beside it the app's real SQLite database."""

    def __init__(self, root, url, template="generic"):
        self.root, self.url = root, url
        self.settings, self.scripts = root / "alembic.ini", root / "db"
        self.real = root / "data" / "real.db"
        self.real.parent.mkdir(parents=True)
        with closing(apsw.Connection(str(self.real))) as real:
            real.execute("CREATE TABLE precious (a); INSERT INTO precious VALUES (1)")
        config = AlembicConfig(self.settings, root / "pyproject.toml")
        command.init(config, str(self.scripts), template)

    def edit(self, path, old, new):
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))

    def set_url(self, url):
        self.edit(self.settings, "driver://user:pass@localhost/dbname", url)

    def revision(self, body=CREATE, name="one", after=None):
        head = f"import sqlalchemy as sa\nfrom alembic import op\nrevision = {name!r}\ndown_revision = {after!r}\n"
        (self.scripts / "versions" / f"{name}.py").write_text(f"{head}def upgrade():\n{indent(body, '    ')}\n")

    def env(self, opening):
        """An env.py that ignores the URL it is given: `opening` makes its `engine`."""
        (self.scripts / "env.py").write_text(
            f"import sqlalchemy as sa\nfrom alembic import context\nREAL = {str(self.real)!r}\n{opening}\n"
            "with engine.begin() as connection:\n"
            "    context.configure(connection=connection)\n"
            "    context.run_migrations()\n"
        )

    def build(self, **settings):
        """However it ends, no file of the project may change, appear or go."""
        before = self._files()
        try:
            config = replace(Config.default(self.root), **settings)
            build(Source(SourceKind.ALEMBIC, str(self.settings)), self.url, config, is_empty)
        finally:
            assert self._files() == before

    def _files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}
