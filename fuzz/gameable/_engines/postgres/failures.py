"""Classifies the server's errors: a Refusal is about the SQL or the data, and Trouble is about neither."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from gameable._engines.base import Obstacle, Refusal, Trouble
from gameable._engines.provision.child import SERVER_LOOKUPS
from gameable._engines.sandbox import forbidden
from gameable._model.errors import CouldNotVerify
from gameable._model.secrets import redact_urls
from hypothesis_ddl.dialects.postgres.syntax import model_name

_TROUBLE = ("08", "25P03", "25P04", "28", "3D", "40", "42501", "53", "55P03", "57", "58", "72", "F0", "HV", "XX000")
"""SQLSTATEs by their beginnings: connection, login, deadlock, privilege, resources, lock, time-out, system."""

_OBSTACLES = {
    "23502": Obstacle.NOT_NULL,
    "23505": Obstacle.UNIQUE,
    "23P01": Obstacle.UNIQUE,
    "23514": Obstacle.CHECK,
    "23503": Obstacle.FOREIGN_KEY,
    "23001": Obstacle.FOREIGN_KEY,
    "42804": Obstacle.TYPE,
    "42846": Obstacle.TYPE,
}
# The server's messages may be in any language. The names of the functions that raise them are not.
_BY_ORIGIN = {
    "heap_truncate_check_FKs": Obstacle.FOREIGN_KEY,
    "ExecFindPartition": Obstacle.PARTITION,
    "ExecWithCheckOptions": None,
}
_ON_STANDBY = ("get_relation_info", "PreventCommandDuringRecovery")
_RAISED = ("exec_stmt_raise", "exec_stmt_assert")
_MISSING_SETTING = ("find_option", "GetConfigOptionByName")
_NOT_READY = ("currval_oid", "lastval", "ExecOpenScanRelation")
"""Our rows bring their own ids, so no sequence has handed one out. A materialized view may be left unfilled for now."""
_ABOUT_VALUES = ("21", "22", "23", "38", "44", "P0")
"""SQLSTATEs by their beginnings: too many rows, a bad value, a constraint, foreign code, a view's check, no row."""
_MISSING_EXTENSION = ("parse_extension_control_file", "read_extension_control_file")


def message(error: psycopg.Error) -> str:
    """The error's text without its DETAIL, which quotes the user's rows."""
    return redact_urls(error.diag.message_primary or " ".join(str(error).split()))


def classify(error: psycopg.Error) -> Refusal | Trouble:
    state, origin, reason = error.sqlstate or "", error.diag.source_function or "", message(error)
    if origin in _RAISED:
        in_do_block = "inline_code_block" in (error.diag.context or "").split("\n")[0]
        return Refusal(reason) if in_do_block else Refusal(reason, Obstacle.TRIGGER, raised=reason)
    if origin in _BY_ORIGIN:
        return _refusal(error, _BY_ORIGIN[origin])
    if origin in _MISSING_EXTENSION:
        return Trouble(f"{reason}. Install it on the server.")
    if origin == "execute_extension_script" and state == "42501":
        return Trouble(f"{reason}. Give `scratch` a superuser's login, or leave it out for a private cluster.")
    if origin == "check_enable_rls":
        return Trouble(f"{reason}. The role needs BYPASSRLS, or it would see only some of the rows.")
    if origin == "EnableDisableTrigger" and state == "42501":
        return Trouble(f"{reason}. Use DISABLE TRIGGER USER, or SET session_replication_role = replica.")
    if origin in _ON_STANDBY:
        return Trouble(f"{reason}. Run this probe on the primary server.")
    if state == "57014":
        return Trouble(f"the statement timed out or was cancelled ({reason}). `timeout` sets the limit.")
    if state.startswith(_TROUBLE) or (not state and isinstance(error, psycopg.OperationalError)):
        return Trouble(reason)
    return _refusal(error, Obstacle.TYPE if state.startswith("22") else _OBSTACLES.get(state))


def _refusal(error: psycopg.Error, obstacle: Obstacle | None) -> Refusal:
    """A refusal with the names that the server sends beside its message."""
    named = error.diag
    return Refusal(
        message(error),
        obstacle,
        constraint=named.constraint_name or "",
        table=model_name(named.schema_name, named.table_name) if named.schema_name and named.table_name else "",
        columns=(named.column_name,) if named.column_name else (),
    )


def classify_on_copy(error: psycopg.Error) -> Refusal | Trouble:
    """As `classify`, but a missing role or tablespace is put down to the sandbox: the real server may have it."""
    if error.diag.source_function in SERVER_LOOKUPS:
        return forbidden(f"{message(error)}: it belongs to the real server, and is not copied with the database")
    return classify(error)


def lacks_a_setting(error: psycopg.Error) -> bool:
    """Whether code reads a setting that we lack. An application may give each of its sessions one."""
    return error.diag.source_function in _MISSING_SETTING


def is_defect(error: psycopg.Error) -> bool:
    """Whether the schema's own code is to blame for a failure, and neither the statement nor its values."""
    if error.diag.source_function in (*_RAISED, *_NOT_READY) or error.diag.statement_position:
        return False
    # The server points into a function's text where it cannot read that, as with a label that its enum lacks.
    # SQL that is put together as the function runs may hold our values.
    is_put_together = "EXECUTE" in (error.diag.context or "").partition("\n")[0]
    if error.diag.internal_position and not is_put_together:
        return True
    return not (error.sqlstate or "").startswith(_ABOUT_VALUES)


@contextmanager
def own_work(doing: str) -> Iterator[None]:
    """Turn a failure of our own SQL into CouldNotVerify, since it says nothing about the data."""
    try:
        yield
    except psycopg.Error as error:
        raise CouldNotVerify(f"could not {doing}: {message(error)}") from None
