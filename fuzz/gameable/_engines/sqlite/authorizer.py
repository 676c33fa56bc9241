"""What a probe and a script may do, enforced by SQLite's authorizer while a statement is compiled."""

from __future__ import annotations

from enum import Enum, auto

import apsw

from gameable._engines.sandbox import NeedsCopy

SCHEMA_PRAGMAS = frozenset(
    {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"}
)
_REPORTS = SCHEMA_PRAGMAS | {"integrity_check", "quick_check", "foreign_key_check"}
_ACTIONS = {"optimize", "incremental_vacuum", "wal_checkpoint", "shrink_memory"}
_OUTSIDE = {"temp_store_directory", "data_store_directory", "lock_proxy_file", "hard_heap_limit", "soft_heap_limit"}
_OUTSIDE_FUNCTIONS = {"load_extension", "fts3_tokenizer", "readfile", "writefile", "edit"}
_RESETTABLE = {"legacy_alter_table", "ignore_check_constraints", "recursive_triggers", "defer_foreign_keys"}
_LOGGABLE = _RESETTABLE | {"foreign_keys", "writable_schema", "user_version", "application_id"}
_CREATES = {
    apsw.SQLITE_CREATE_TEMP_INDEX,
    apsw.SQLITE_CREATE_TEMP_TABLE,
    apsw.SQLITE_CREATE_TEMP_TRIGGER,
    apsw.SQLITE_CREATE_TEMP_VIEW,
    apsw.SQLITE_CREATE_INDEX,
    apsw.SQLITE_CREATE_TABLE,
    apsw.SQLITE_CREATE_TRIGGER,
    apsw.SQLITE_CREATE_VIEW,
    apsw.SQLITE_CREATE_VTABLE,
}
ROW_WRITES = frozenset({apsw.SQLITE_INSERT, apsw.SQLITE_UPDATE, apsw.SQLITE_DELETE})
ONLY_READS = "a probe may only read"

Event = tuple[int, str, str, str, str]
"""The authorizer's action, its two details, the database, and the trigger or view; empty where there is none."""


class Policy(Enum):
    """Whose SQL a connection is running, which decides what it may do."""

    OWN = auto()
    PROBE = auto()
    SCRIPT = auto()
    ROLLED_BACK = auto()
    """A script that will be rolled back."""
    LOGGED = auto()
    """A script whose commits must stay in the write-ahead log, because the file itself is shared."""


class Authorizer:
    """The authorizer callback of one connection. It also records what scripts have done."""

    def __init__(self) -> None:
        self.mode = Policy.OWN
        self.verb = ""
        """The first word of the script's current statement."""
        self.denied: str | NeedsCopy | None = None
        self.switches: set[str] = set()
        """The PRAGMAs that a script has set and that a rollback does not reset. All of them start as off."""
        self.made_temp = False
        self.written: set[str] = set()
        """The tables, in lower case, that scripts or their triggers may have written."""
        self.log: list[Event] | None = None

    def __call__(self, action: int, a: str | None, b: str | None, database: str | None, source: str | None) -> int:
        if self.log is not None:
            self.log.append((action, a or "", b or "", database or "", source or ""))
        if action == apsw.SQLITE_READ or self.mode is Policy.OWN:
            return apsw.SQLITE_OK
        if denied := self._judge(action, a, b, database):
            self.denied = denied
            return apsw.SQLITE_DENY
        return apsw.SQLITE_OK

    def _judge(self, action: int, a: str | None, b: str | None, database: str | None) -> str | NeedsCopy | None:
        """Why the action is denied, or None where it is allowed."""
        # A probe's writes cannot be denied here: virtual tables compile some of their own as soon as they are read.
        if action in ROW_WRITES:
            if a and database == "main" and (a != "sqlite_sequence" or self.verb != "DROP"):
                self.written.add(a.lower())
        elif action == apsw.SQLITE_FUNCTION:
            if b and b.lower() in _OUTSIDE_FUNCTIONS:
                return f"{b}() would reach outside the sandbox"
        elif action == apsw.SQLITE_PRAGMA:
            return self._judge_pragma((a or "").lower(), b)
        elif action == apsw.SQLITE_ATTACH:
            # A plain VACUUM attaches a nameless temporary database.
            if self.verb != "VACUUM" or a != "":
                return f"{'VACUUM INTO' if self.verb == 'VACUUM' else 'ATTACH'} would reach outside the sandbox"
        elif action in (apsw.SQLITE_TRANSACTION, apsw.SQLITE_SAVEPOINT, apsw.SQLITE_ANALYZE):
            return None if self.mode is Policy.LOGGED else self._judge_lasting()
        elif action == apsw.SQLITE_ALTER_TABLE:
            self.written.add((b or "").lower())
        elif action in _CREATES:
            self.made_temp |= database == "temp"
            if a and action in (apsw.SQLITE_CREATE_TABLE, apsw.SQLITE_CREATE_VTABLE):
                self.written.add(a.lower())
        return None

    def _judge_pragma(self, name: str, value: str | None) -> str | NeedsCopy | None:
        if name in _REPORTS or (value is None and name not in _ACTIONS):
            return None
        if name in _OUTSIDE:
            return f"PRAGMA {name} would reach outside the sandbox"
        if self.mode is Policy.ROLLED_BACK:
            if name in _RESETTABLE:
                self.switches.add(name)
                return None
            if name == "foreign_keys" and str(value).lower() in ("0", "off", "no", "false"):
                return None
        return None if self.mode is Policy.LOGGED and name in _LOGGABLE else self._judge_lasting()

    def _judge_lasting(self) -> str | NeedsCopy | None:
        """Judge an action that neither a rollback nor a private log can undo."""
        if self.mode is Policy.PROBE:
            return ONLY_READS
        return NeedsCopy() if self.mode in (Policy.ROLLED_BACK, Policy.LOGGED) else None
