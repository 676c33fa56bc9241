"""The settings, time limits and clock with which the user's SQL runs.

The server's clock cannot be set, so for `--now` the SQL that reads it is rewritten.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

from gameable._engines.base import Exited, Trouble
from gameable._engines.confinement import Rights, run_on_copy
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.catalogue import FUNCTIONS, definitions
from gameable._engines.sandbox import seconds_left
from gameable._engines.shell import run_shell, without_passwords
from gameable._engines.throwaway import Throwaway
from hypothesis_ddl.dialects.postgres.scripts import names, tokenize
from hypothesis_ddl.sql import Cursor, TokenKind

_LOCK_SECONDS = 5
_MAX_MILLISECONDS = 2**31 - 1
_SETTINGS = {
    # This sets how dates are written. The order in which day and month are read stays the database's own.
    "DateStyle": "ISO",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "client_min_messages": "error",
    # An error, where a policy would silently hide the bad rows.
    "row_security": "off",
    "cursor_tuple_fraction": "1",
    "synchronize_seqscans": "off",
    "jit": "off",
}


def settings(verb: str = "SET") -> str:
    """The SQL that makes a value read the same whatever the server's, the role's or the environment's defaults are."""
    return "; ".join(f"{verb} {name} = {value}" for name, value in _SETTINGS.items())


def begin_reading(connection: Connection, address: Address) -> None:
    """Start a read-only transaction on a user's database. Its settings end with it, so a pool keeps none."""
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    for name, value in address.settings:
        connection.execute("SELECT set_config(%s, %s, true)", [name, value])
    connection.execute(settings("SET LOCAL").encode())


@dataclass(frozen=True)
class SessionLimits:
    """The rights, time limits and clock of the user's SQL and commands."""

    rights: Rights
    timeout: float
    moment: datetime | None
    """Set only by `--now`. Otherwise all SQL reads the server's clock, as defaults and views have to."""
    deadline: float | None = None

    def seconds(self) -> float:
        """How long the next statement may take. Raises OutOfTime once the deadline has passed."""
        return seconds_left(self.timeout, self.deadline)

    def timeouts_sql(self, verb: str = "SET") -> str:
        """The SQL that sets the time-outs for the next statement."""
        milliseconds = min(max(math.ceil(self.seconds() * 1000), 1), _MAX_MILLISECONDS)
        return f"{verb} statement_timeout = {milliseconds}; {verb} lock_timeout = {_LOCK_SECONDS * 1000}"

    def run(self, command: str, address: Address, **variables: str) -> Exited | Trouble:
        """Run a shell command that finds the real database in DATABASE_URL, and in the variables that psql reads."""
        environment = Throwaway(address.url).variables() | variables
        # A service's settings would outrank the variables.
        unset = () if address.get("service") else ("PGSERVICE",)
        ended = run_shell(command, cwd=self.rights.root, env=environment, timeout=self.seconds(), unset=unset)
        return self._without_passwords(ended, address.url)

    def run_on_copy(self, command: str, url: str) -> Exited | Trouble:
        """Run a command probe on the throwaway database at that URL."""
        ended = run_on_copy(command, Throwaway(url), self.rights, timeout=self.seconds())
        return self._without_passwords(ended, url)

    def _without_passwords(self, ended: Exited | Trouble, url: str) -> Exited | Trouble:
        if isinstance(ended, Trouble):
            self.seconds()
            return Trouble(without_passwords(ended.reason, url))
        return Exited(ended.code, without_passwords(ended.output, url))


_CLOCKS = ("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp")
_KEYWORDS = {
    "current_timestamp": "timestamptz",
    "localtimestamp": "timestamp",
    "current_date": "date",
    "current_time": "timetz",
    "localtime": "time",
}
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_TIME_TYPES = ("date", "timestamp", "timestamptz")
_EVALUATED_AT_ONCE = ("select", "with", "values", "(", "explain", "insert", "update", "delete", "merge", "do")
_SQL_FUNCTIONS = f"{FUNCTIONS} AND oid >= 16384 AND probin IS NULL"


def pin_clock(connection: Connection, statement: Cursor, moment: datetime | None) -> str:
    """The statement's text with the moment in place of each reading of the clock. Definitions stay as written."""
    if moment is None or not statement.at(*_EVALUATED_AT_ONCE):
        return statement.text
    # `current_date` and `localtimestamp` are those of the session's zone.
    ((offset,),) = connection.execute("SELECT extract(timezone FROM %s::timestamptz)::int", [moment.isoformat()])
    moment = moment.astimezone(timezone(timedelta(seconds=int(str(offset)))))
    if not statement.at("do"):
        return _pin(statement.text, moment)
    return " ".join(
        "'" + _pin(token.value, moment).replace("'", "''") + "'"
        if token.kind is TokenKind.STRING
        else statement.source[token.start : token.end]
        for token in statement.tokens
    )


def _pin(sql: str, moment: datetime) -> str:
    for start, end, text in sorted(_readings(sql, moment), reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def _readings(sql: str, moment: datetime) -> Iterator[tuple[int, int, str]]:
    """The start and end of each reading of the clock, and the SQL that takes its place."""
    tokens = list(tokenize(sql))
    keys = [token.key for token in tokens]
    stamp = f"'{moment.isoformat(' ')}'"
    for index, token in enumerate(tokens):
        before, after = ["", "", *keys[max(index - 2, 0) : index]][-2:], [*keys[index + 1 : index + 3], "", ""][:2]
        if token.kind is TokenKind.STRING:
            word = token.value.strip().lower()
            if before[1] in _TIME_TYPES or (after[0] in ("::", "as") and after[1] in _TIME_TYPES):
                if word == "now":
                    yield token.start, token.end, stamp
                elif word in _DAYS:
                    yield token.start, token.end, f"'{moment.date() + timedelta(days=_DAYS[word])}'"
        elif before[1] == "as" or (before[1] == "." and before[0] != "pg_catalog"):
            continue
        elif token.key in _CLOCKS and after == ["(", ")"]:
            start = tokens[index - 2 if before[1] == "." else index].start
            yield start, tokens[index + 2].end, f"CAST({stamp} AS timestamptz)"
        elif token.key in _KEYWORDS:
            end = tokens[index + 3].end if after[0] == "(" and index + 3 < len(tokens) else token.end
            yield token.start, end, f"CAST({stamp} AS {_KEYWORDS[token.key]}{sql[token.end : end]})"
        elif token.key == "age" and after[0] == "(":
            arguments = Cursor(sql, tokens[index + 2 :]).until(")")
            if len(list(arguments.items())) == 1 and not any("xid" in name for name in names(arguments.text)):
                yield tokens[index + 1].end, tokens[index + 1].end, f"CAST('{moment.date()}' AS timestamp), "


def reads_real_clock(connection: Connection, query: str) -> bool:
    """Whether a pinned query still reads the server's clock, through a view or a function."""
    lines = connection.execute(f"EXPLAIN (VERBOSE, COSTS OFF) {query}".encode(), binary=True)
    plan = "\n".join(str(line) for (line,) in lines)
    return any(
        any(_readings(text, datetime.now(UTC))) for text in (plan, *definitions(connection, _SQL_FUNCTIONS, plan))
    )
