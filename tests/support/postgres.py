"""A real PostgreSQL server for tests: a private cluster for each test process, on a socket of its own."""

import atexit
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

from gameable._engines.postgres.address import Address
from gameable._engines.postgres.cluster import private_cluster
from gameable._engines.postgres.target import PostgresTarget
from gameable._model.clock import Clock
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Config, Source, SourceKind
from tests.support.needs import need

_NUMBERS = count(1)
# Held here, because Python 3.13 clears the exit handlers of a forked worker, which would then stop the server.
_RUNNING = ExitStack()


@dataclass(frozen=True)
class Server:
    address: Address
    """A superuser's, to the maintenance database."""

    @property
    def url(self):
        return self.address.url

    def run(self, sql, url=None):
        """The rows of the last statement, if it has any."""
        with closing((Address.parse(url, "the URL") if url else self.address).connect()) as connection:
            cursor = connection.execute(sql)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def database(self, sql="", options=""):
        """The URL of a new database that stands for a user's real one."""
        name = f"real_{next(_NUMBERS)}"
        self.run(f"CREATE DATABASE {name} {options}")
        url = self.address.but(dbname=name).url
        self.run(sql, url)
        return url

    def names(self):
        """Every database and role."""
        return {name for (name,) in self.run("SELECT datname FROM pg_database UNION SELECT rolname FROM pg_roles")}

    def need_pgvector(self):
        need(self.run("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"), "pgvector is missing")


@cache
def _start():
    if folder := os.environ.get("GAMEABLE_TEST_POSTGRES_BIN"):
        os.environ["PATH"] = os.pathsep.join((folder, os.environ["PATH"]))
    atexit.register(_RUNNING.close)
    try:
        return Server(_RUNNING.enter_context(private_cluster())), ""
    except CouldNotVerify as error:
        return None, f"{error} (.ci/postgres installs one, and prints what GAMEABLE_TEST_POSTGRES_BIN should be)"


def server():
    """Started at the first call. From then on its programs are first on PATH."""
    return need(*_start())


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


@contextmanager
def pgbouncer(url, **settings):
    """The URL of the same database behind a pool in transaction mode, where all clients share one session."""
    program = need(shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "pgbouncer is missing")
    real = Address.parse(url, "the URL")
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, **user)
        settings |= {"unix_socket_dir": folder, "auth_type": "any", "pool_mode": "transaction", "default_pool_size": 1}
        lines = ["[databases]", f"* = host={real.get('host')} port={real.get('port')} user={real.get('user')}"]
        lines += ["[pgbouncer]", *(f"{name} = {value}" for name, value in settings.items())]
        Path(folder, "pool.ini").write_text("\n".join(lines))
        with subprocess.Popen([program, "--quiet", f"{folder}/pool.ini"], **user) as pool:
            try:
                assert eventually(Path(folder, ".s.PGSQL.6432").exists)
                yield real.but(host=folder, port="6432").url
            finally:
                pool.kill()


def config_for(folder, schema, **changes):
    """A project whose baseline is this script, built on the tests' server."""
    (folder / "schema.sql").write_text(schema, "utf-8")
    source = Source(SourceKind.SCHEMA, str(folder / "schema.sql"))
    config = replace(Config.default(folder), dialect="postgresql", source=source, scratch=server().url)
    return replace(config, **changes)


def target_for(folder, url, **changes):
    return PostgresTarget(config_for(folder, "", **changes), Clock(), url)


def ask_live(folder, url, question):
    with target_for(folder, url).live() as live:
        return live.ask([question])[0]


def ask_copy(folder, url, question, **changes):
    with target_for(folder, url, **changes).template() as template, template.baseline(()).open() as sandbox:
        return sandbox.ask([question])[0]


@contextmanager
def sandbox_of(folder, schema, *, now=None, seeds=(), **changes):
    target = PostgresTarget(config_for(folder, schema, **changes), Clock(now), None)
    with target.template() as template, template.baseline(seeds).open() as sandbox:
        yield sandbox


RICH_SCHEMA = """
CREATE SCHEMA audit;
CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
CREATE DOMAIN price AS numeric(10, 2);
CREATE TABLE customers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    "E-mail" varchar(80) COLLATE "C" NOT NULL UNIQUE,
    mood mood DEFAULT 'sad',
    tags text[],
    profile jsonb,
    "like" integer CHECK ("like" IN (-1, 1)),
    joined timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE orders (
    id serial PRIMARY KEY,
    customer_id bigint REFERENCES customers ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    status varchar(10) NOT NULL CHECK (status IN ('open', 'paid')),
    amount price,
    doubled numeric GENERATED ALWAYS AS (amount * 2) STORED,
    note text
);
ALTER TABLE orders ADD CONSTRAINT "Positive" CHECK (amount > 0) NOT VALID;
CREATE UNIQUE INDEX ON orders (customer_id, lower(note)) WHERE status = 'open';
CREATE INDEX by_tags ON customers USING gin (tags);
CREATE TABLE audit.log (order_id integer, what text);
CREATE FUNCTION audit.keep() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.amount > 1000000 THEN RAISE EXCEPTION 'too much'; END IF;
    INSERT INTO audit.log (order_id, what) VALUES (NEW.id, TG_OP);
    RETURN NEW;
END $$;
CREATE TRIGGER keep AFTER INSERT OR UPDATE OF status, amount ON orders FOR EACH ROW EXECUTE FUNCTION audit.keep();
CREATE TABLE events (day date NOT NULL, kind text CHECK (kind <> ''), UNIQUE (day, kind)) PARTITION BY RANGE (day);
CREATE TABLE events_2025 PARTITION OF events FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
CREATE INDEX events_by_kind ON events (kind, day);
CREATE VIEW joined AS SELECT id, joined FROM customers;
CREATE VIEW first_joined AS SELECT min(joined) AS since FROM joined;
CREATE MATERIALIZED VIEW totals AS SELECT customer_id, count(*) AS orders FROM orders GROUP BY customer_id;
ALTER TABLE customers ENABLE ROW LEVEL SECURITY;
INSERT INTO customers ("E-mail", "like") VALUES ('a@example.test', 1), ('b@example.test', -1);
INSERT INTO orders (customer_id, status, amount, note) VALUES (1, 'open', 5, 'x'), (2, 'paid', 7.5, NULL);
INSERT INTO events VALUES ('2025-03-01', 'a');
"""
