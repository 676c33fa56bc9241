"""A PostgreSQL database, or a project's recipe for one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from gameable._engines.base import Database, Exited, Template, Trouble
from gameable._engines.postgres.address import Address, is_url
from gameable._engines.postgres.live import LiveDatabase
from gameable._engines.postgres.session import Terms
from gameable._engines.postgres.template import open_template
from gameable._engines.shell import run_shell
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Config, SourceKind
from gameable._model.variables import is_expanded


class PostgresTarget:
    remote = False

    def __init__(self, config: Config, clock: Clock, url: str | None) -> None:
        self._config = config
        self._address = None if url is None else Address.parse(url, "the target")
        self._terms = Terms(config.root, config.timeout, clock.now() if clock.given else None)
        self.name = repr(self._address) if self._address else "local"

    @contextmanager
    def live(self, db: str | None = None) -> Iterator[Database]:
        address = self._real(db)
        with closing(address.connect()) as connection:
            yield LiveDatabase(address, connection, self._terms)

    def template(self) -> AbstractContextManager[Template]:
        if self._address:
            return open_template(self._address, self._config, self._terms, seeded=False)
        source = self._config.source
        if source is None:
            cure = "Set one of `alembic`, `schema`, `database` or `provision`, or pass --target."
            raise CouldNotVerify(f"there is nothing to build a baseline from. {cure}")
        origin = Address.parse(source.value, "`database`") if source.kind is SourceKind.DATABASE else source
        return open_template(origin, self._config, self._terms, seeded=True)

    def on_host(self, command: str, db: str | None = None) -> Exited | Trouble:
        try:
            address = self._real(db)
        except CouldNotVerify:
            return run_shell(command, cwd=self._config.root, env={}, timeout=self._config.timeout)
        return self._terms.run(command, address)

    def _real(self, db: str | None) -> Address:
        """The first database that is named. If it is down, another one's health would say nothing about it."""
        if self._address:
            return self._address
        source = self._config.source
        database = source.value if source and source.kind is SourceKind.DATABASE else None
        for what, value in (("the spec's `db`", db), ("`database`", database)):
            if value and (is_url(value) or not is_expanded(value)):
                return Address.parse(value, what)
        for value in self._config.candidates:
            if is_url(value) and is_expanded(value):
                return Address.parse(value, "one of `candidates`")
        raise CouldNotVerify("no PostgreSQL database is named. Pass --target postgresql://…, or set `database`.")
