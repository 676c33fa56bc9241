"""The PostgreSQL target: a real database, and the template and baselines that are built for a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg

from gameable._engines.base import Database, Exited, Slice, Template, Trouble
from gameable._engines.confinement import Rights
from gameable._engines.postgres.address import Address, Connection, is_url
from gameable._engines.postgres.cluster import private_cluster
from gameable._engines.postgres.failures import own_work
from gameable._engines.postgres.giving_way import GaveWay, giving_way
from gameable._engines.postgres.live import open_live
from gameable._engines.postgres.loading import Loader, Original
from gameable._engines.postgres.presets import presets_of
from gameable._engines.postgres.sandbox import PostgresBaseline
from gameable._engines.postgres.scratch import Scratch, hand_over, open_scratch
from gameable._engines.postgres.session import SessionLimits
from gameable._engines.postgres.state import Sequences
from gameable._engines.postgres.statements import ScriptFailure, commit, vet_script
from gameable._engines.provision import build
from gameable._engines.sandbox import SeededTemplate, SlicedTemplate, require_source, script_failure
from gameable._engines.shell import run_shell
from gameable._files.migrations import baseline_scripts
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify, GameableError
from gameable._model.project import Config, Source, SourceKind
from gameable._model.suites import Script
from gameable._model.variables import is_expanded, require_expanded

_COPY_TRIES = 3
_OBJECTS = """
    SELECT count(*) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relname <> 'alembic_version'
      AND nspname <> 'information_schema' AND nspname !~ '^pg_'
"""


class PostgresTarget:
    dialect = "postgresql"
    remote = shares_baselines = False

    def __init__(self, config: Config, clock: Clock, url: str | None) -> None:
        self._config = config
        self._address = None if url is None else Address.parse(url, "the target", config.settings)
        self._limits = SessionLimits(Rights.of(config), config.timeout, clock.now() if clock.given else None)
        self.name = repr(self._address) if self._address else "local"

    @staticmethod
    def is_empty(address: str) -> bool:
        """Whether a database that the user's code has built holds no table or view besides Alembic's version table."""
        with own_work("read the throwaway database"), psycopg.connect(address) as connection:
            return connection.execute(_OBJECTS).fetchone() == (0,)

    def live(self, db: str | None = None) -> AbstractContextManager[Database]:
        return open_live(self._real(db), self._limits)

    def template(self) -> AbstractContextManager[Template]:
        if self._address:
            return open_template(self._address, self._config, self._limits, seeded=False)
        source = require_source(self._config)
        origin: Source | Address = source
        if source.kind is SourceKind.DATABASE:
            origin = Address.parse(source.value, "`database`", self._config.settings)
        return open_template(origin, self._config, self._limits, seeded=True)

    def sliced(self, rows: int | None) -> PostgresTarget | None:
        small = copy(self)
        small._config = replace(self._config, slice=rows)
        return small if self._address or self._config.database else None

    def on_host(self, command: str, db: str | None = None) -> Exited | Trouble:
        try:
            address = self._real(db)
        except CouldNotVerify:
            return run_shell(command, cwd=self._config.root, env={}, timeout=self._config.timeout)
        return self._limits.run(command, address)

    def _real(self, db: str | None) -> Address:
        """The first database that is configured. No other is tried if it is down."""
        if self._address:
            return self._address
        for what, value in (("the spec's `db`", db), ("`database`", self._config.database)):
            if value and (is_url(value) or not is_expanded(value)):
                return Address.parse(value, what, self._config.settings)
        for value in self._config.candidates:
            if is_url(value) and is_expanded(value):
                return Address.parse(value, "one of `candidates`", self._config.settings)
        raise CouldNotVerify("no PostgreSQL database is named. Pass --target postgresql://…, or set `database`.")


def _seed(parent: PostgresBaseline, seeds: Sequence[Script]) -> PostgresBaseline:
    scratch, name = parent.scratch, parent.copy()
    try:
        with own_work("run a seed"), closing(scratch.connect(name)) as connection:
            for seed in seeds:
                _run(connection, seed, parent.limits)
        _finish(scratch, name)
    except GameableError:
        scratch.drop(name)
        raise
    return replace(parent, name=name)


def _run(connection: Connection, seed: Script, limits: SessionLimits) -> None:
    steps, sequences = vet_script(seed.sql), Sequences.read(connection)
    failure = steps if isinstance(steps, ScriptFailure) else commit(connection, steps, limits, sequences)
    if failure:
        raise script_failure(failure.reply, "seed", seed.location, failure.line)


@contextmanager
def open_template(
    source: Source | Address, config: Config, limits: SessionLimits, *, seeded: bool
) -> Iterator[Template]:
    """Build the template on the scratch server, or on a private one that lasts as long as the block."""
    origin = Original.inspect(source) if isinstance(source, Address) else source
    with ExitStack() as stack:
        if config.scratch:
            server = Address.parse(config.scratch, "`scratch`")
        else:
            server = stack.enter_context(private_cluster(max(13, origin.major if isinstance(origin, Original) else 0)))
        scratch = stack.enter_context(open_scratch(server, private=not config.scratch))
        cut = None
        if isinstance(origin, Original):
            scratch = scratch.with_presets(origin.presets)
            name, cut = _copy(origin, scratch, config, limits)
        else:
            scratch = scratch.with_presets(tuple(each for each in config.settings if each[0].lower() != "role"))
            name = scratch.create("TEMPLATE template0")
            _build(origin, scratch, name, config, limits)
            # The schema may have set some, with ALTER DATABASE.
            with scratch.administer("read the baseline's settings", name) as connection:
                scratch = scratch.with_presets(presets_of(connection, replace(server, settings=config.settings)))
        with scratch.administer("prepare the baseline", name) as connection:
            hand_over(connection, scratch.owner)
        _finish(scratch, name)
        template = SeededTemplate(PostgresBaseline(scratch, name, limits), _seed if seeded else None, config.seed)
        yield SlicedTemplate(template, cut) if cut else template


def _copy(original: Original, scratch: Scratch, config: Config, limits: SessionLimits) -> tuple[str, Slice | None]:
    """Make a copy of the original and give its name. One that gave way to the application is started again."""
    tries_left = _COPY_TRIES
    while True:
        name = original.create_like(scratch)
        try:
            with giving_way(original.address) as address:
                rows = _fill(replace(original, address=address), scratch, name, config, limits)
        except GaveWay:
            scratch.drop(name)
            tries_left -= 1
            if not tries_left:
                raise
        else:
            return name, Slice(rows, partial(open_live, original.address, limits)) if rows else None


def _fill(original: Original, scratch: Scratch, name: str, config: Config, limits: SessionLimits) -> dict[str, int]:
    """Fill the database of that name with the original or a slice of it, and count the rows of each cut table."""
    with scratch.administer("build the baseline", name) as connection:
        loader = Loader(scratch, connection, replace(limits, moment=None))
        if not config.slice:
            loader.copy(original)
            return {}
        from gameable._engines.postgres.slicing import open_slice

        with open_slice(original.address, config, limits) as part:
            loader.copy(original, "--section=pre-data", "--section=data", *part.dump_options())
            part.load(connection)
            loader.copy(original, "--section=post-data", *part.dump_options())
    return {table: len(ids) for table, ids in part.kept.items()}


def _build(source: Source, scratch: Scratch, name: str, config: Config, limits: SessionLimits) -> None:
    if source.kind is SourceKind.SCHEMA:
        with scratch.administer("build the baseline", name) as connection:
            loader, path = Loader(scratch, connection, limits), Path(require_expanded(source.value, "`schema`"))
            if path.is_dir():
                loader.migrations(baseline_scripts(path, source.revision))
            else:
                loader.script(path)
    else:
        build(source, scratch.url(name, as_admin=True), config, PostgresTarget.is_empty)


def _finish(scratch: Scratch, name: str) -> None:
    """Gather statistics, so that probes are planned as on a database in use, and close the database."""
    with scratch.administer("analyze the baseline", name) as connection:
        connection.execute("VACUUM (ANALYZE)")
    scratch.seal(name)
