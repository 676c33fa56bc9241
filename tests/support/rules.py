"""One table in all three engines, and what a rule says of it in each."""

from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import apsw
import duckdb

from gameable._engines.postgres.address import Address
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.rules import Rule
from tests.support.postgres import server

BLIND = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
TYPES = {
    "sqlite": {"blind": "text COLLATE NOCASE", "time": "text"},
    "duckdb": {"blind": "text COLLATE NOCASE", "time": "timestamp"},
    "postgresql": {"blind": "text COLLATE blind", "time": "timestamp"},
}


class Engines:
    def __init__(self, connections):
        self.connections, self.zone = connections, "UTC"

    def move_to(self, zone):
        """SQLite has no zone. It answers as the others would, were their local time UTC."""
        self.zone = zone
        for name in ("duckdb", "postgresql"):
            self.connections[name].execute(f"SET TIME ZONE '{zone}'")

    def load(self, columns, rows, table="t"):
        """`columns` gives each one's type, where `blind` is text that ignores case, and `time` the usual timestamp."""
        for name, connection in self.connections.items():
            declared = ", ".join(f"{column} {TYPES[name].get(type, type)}" for column, type in columns.items())
            script = f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({declared});"
            if rows:
                values = ", ".join(f"({', '.join(_literal(name, cell) for cell in row)})" for row in rows)
                script += f"INSERT INTO {table} VALUES {values};"
            connection.execute(script)

    def problems(self, keys, now):
        """The rule's sentences in each engine, at that local time."""
        rule, found = Rule.from_keys({"table": "t", **keys}), {}
        for name, connection in self.connections.items():
            dialect, zone = dialect_named(name), UTC if name == "sqlite" else ZoneInfo(self.zone)
            seconds = int(datetime.fromisoformat(now).replace(tzinfo=zone).timestamp())
            sql = rule.sql(dialect).replace(dialect.now, f"CAST({seconds} AS BIGINT)")
            found[name] = [problem for (problem,) in connection.execute(sql).fetchall()]
        return found

    def is_red(self, keys, now):
        """The one answer of all engines."""
        found = self.problems(keys, now)
        assert all(problem for problems in found.values() for problem in problems), found
        assert len({bool(problems) for problems in found.values()}) == 1, found
        return bool(found["sqlite"])


def _literal(engine, cell):
    if cell is None:
        return "NULL"
    if engine == "sqlite" and isinstance(cell, float):
        return repr(cell).replace("inf", "9e999").replace("nan", "'NaN'")
    return dialect_named(engine).literal(str(cell))


@contextmanager
def three_engines():
    with ExitStack() as stack:
        postgres = Address.parse(server().database(BLIND), "the URL").connect()
        opened = {"sqlite": apsw.Connection(":memory:"), "duckdb": duckdb.connect(), "postgresql": postgres}
        opened["duckdb"].execute("SET threads = 1")
        yield Engines({name: stack.enter_context(closing(each)) for name, each in opened.items()})
