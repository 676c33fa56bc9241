"""The run's private copy of the live database, in a folder of its own in `scratch-dir`, and its mutants.

An idle `sqlite3` holds an exclusive lock on the folder's `owner` database, and its shell removes the folder when our
connection closes. If that shell is killed too, the kernel drops the lock: a folder whose `owner` is ours and can be
read is stale.

The copy is in WAL mode, and its main file is the baseline. An idle reader that began on an empty WAL keeps every
checkpoint out of that file. So a mutation really commits, any program that opens the copy sees the mutant, and
deleting the WAL restores the baseline: at a cost that follows the size of the change, not that of the database.
"""

from __future__ import annotations

import posixpath
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from gameable._engines.base import (
    Access,
    Baseline,
    Exited,
    Query,
    Refusal,
    Rejected,
    Reply,
    Rows,
    Sandbox,
    Trouble,
    refuse_fuzzing,
)
from gameable._engines.remote.database import HostDatabase, parse_rows
from gameable._engines.remote.host import Host, HostJob, shell_word
from gameable._engines.remote.program import (
    MARK,
    STAMP,
    SqliteCli,
    classify_output,
    dot_argument,
    lock_holder,
    outside_safe_mode,
    sql,
    uri,
)
from gameable._engines.remote.screen import screen_script
from gameable._engines.sandbox import LEFT_OPEN, BaseMutant, BaseSandbox
from gameable._model.errors import CouldNotVerify
from gameable._model.suites import Script
from hypothesis_ddl.dialects.sqlite.scripts import Statement, words
from hypothesis_ddl.dialects.sqlite.syntax import quote

if TYPE_CHECKING:
    from hypothesis_ddl.schema.model import Schema

_PREFIX = "gameable-copy-"
_SLOWEST_BYTES_PER_SECOND = 5_000_000

# `owner` goes last, so that a removal cut short can be finished. The second try is for a dying program's last file.
_REMOVE = """remove() {
  rm -f -- "$1"/copy.db "$1"/copy.db-wal
  rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
} 2>/dev/null"""
_SWEEP = """[ -d {scratch} ] && [ -w {scratch} ] || exit 90
for folder in {scratch}/{prefix}*; do
  [ ! -L "$folder" ] && [ -O "$folder" ] && [ -f "$folder/owner" ] &&
  sqlite3 -batch -init /dev/null -readonly "$folder/owner" 'SELECT * FROM gameable_copy' && remove "$folder"
done >/dev/null 2>&1
exec df -Pk {scratch}"""


@dataclass(frozen=True)
class HostCopy:
    path: str
    """The copy's file on the host, which is in WAL mode."""
    stamp: str
    """The file's inode, size and time of change when it was made."""
    seconds: float
    """The time allowed for work that reads all of it."""


@contextmanager
def private_copy(host: Host, scratch: str) -> Iterator[HostCopy]:
    scratch = posixpath.join(".", scratch)  # So that it cannot be taken for an option.
    size = _size(host)
    _make_room(host, scratch, size)
    seconds = host.connection.patience + size // _SLOWEST_BYTES_PER_SECOND
    folder = posixpath.join(scratch, _PREFIX + secrets.token_hex(8))
    lock = lock_holder(
        f"{folder}/owner",
        "mode=rwc",
        ("PRAGMA busy_timeout = 5000", "PRAGMA locking_mode = EXCLUSIVE", "CREATE TABLE gameable_copy(unused)"),
    )
    keeper = HostJob(
        f"mkdir -m 700 {shell_word(folder)} || exit; {lock}",
        seconds,
        before=_REMOVE,
        after=f"remove {shell_word(folder)}",
        what="making a folder in scratch-dir",
        capped=False,
    )
    with host.holding(keeper):
        path = f"{folder}/copy.db"
        yield HostCopy(path, _fill(host, path, seconds), seconds)


def _size(host: Host) -> int:
    program = SqliteCli(host, host.remote.database, live=True, capped=False)
    answer = program.read([sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")])
    if answer.failed:
        raise CouldNotVerify(f"could not measure the database: {classify_output(answer.parts[-1]).reason}")
    return int(answer.parts[-1])


def _make_room(host: Host, scratch: str, size: int) -> None:
    """Remove stale copies, and then demand room for a new one and for a mutation that rewrites all of it."""
    sweep = _SWEEP.format(scratch=shell_word(scratch), prefix=_PREFIX)
    output = host.run(HostJob(sweep, 10 * host.connection.patience, _REMOVE, what="clearing scratch-dir", capped=False))
    if output.code == 90:
        raise CouldNotVerify(f"scratch-dir {scratch} is not a folder that the login may write on {host.name}")
    printed = output.text.decode(errors="replace")
    if not (columns := re.search(r" (\d+) +\d+% ", printed)):
        raise CouldNotVerify(f"could not tell the free space in {scratch} on {host.name}: {printed.strip()}")
    if (free := int(columns[1]) * 1024) < 2 * size:
        raise CouldNotVerify(
            f"a copy and its mutations need {2 * size / 1e6:,.1f} MB in {scratch} on {host.name}, which has"
            f" {free / 1e6:,.1f} MB free. Make room, or set scratch-dir to another folder."
        )


def _fill(host: Host, path: str, seconds: float) -> str:
    """Copy the database to `path`, and return the copy's stamp.

    This is done in one read transaction. Outside of one, the backup would start again after each write of others.
    """
    program = SqliteCli(host, host.remote.database, live=True, before=f"rm -f {shell_word(path)}", capped=False)
    answer = program.read(outside_safe_mode(f".backup {dot_argument(path)}"), seconds=seconds, what="the copy")
    if not answer.failed:
        after = f"{STAMP}; stamp {shell_word(path)}"
        answer = SqliteCli(host, path, capped=False).write([sql("PRAGMA journal_mode = WAL")], after=after)
    if answer.failed:
        raise CouldNotVerify(f"could not copy the database to {path}: {classify_output(answer.parts[-1]).reason}")
    mode, _, stamp = answer.parts[-1].decode(errors="replace").strip().partition("\n")
    if mode != "'wal'" or not stamp:
        raise CouldNotVerify(f"a copy on {host.name} needs `stat`, and a scratch-dir on which SQLite can use WAL mode")
    return stamp


_COLUMNS = """SELECT t.name, t.wr, c.name, c.pk FROM pragma_table_list t, pragma_table_info(t.name) c
WHERE t.schema = 'main' AND t.name IN (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage) ORDER BY 1"""
_ENTRIES = "SELECT type, name, tbl_name, sql FROM {}.sqlite_master"
_SCHEMA_DIFFERS = " OR ".join(
    f"EXISTS ({_ENTRIES.format(one)} EXCEPT {_ENTRIES.format(other)})"
    for one, other in (("main", "base"), ("base", "main"))
)
_STOP = "SELECT abs(-9223372036854775807 - 1) WHERE "
"""The start of a query that fails where its condition holds. Only an error can end `sqlite3` early."""


@dataclass(frozen=True)
class HostComparison:
    """Compares the mutant with the baseline, which is the same file without its WAL."""

    program: SqliteCli
    seconds: float

    def differs(self, script: str) -> bool:
        """Whether the mutant differs. The tables that the script names are compared first."""
        base = uri(self.program.path, "immutable=1")  # Percent-encoded, so it holds no quote.
        attach = outside_safe_mode(sql(f"ATTACH '{base}' AS base"))
        header = [sql(f"PRAGMA {db}.{name}") for name in ("user_version", "application_id") for db in ("main", "base")]
        if self._stops([*attach, *header, sql(_STOP + _SCHEMA_DIFFERS)]):
            return True
        named = set(words(script))
        tables = sorted(self._tables, key=lambda table: table[0].lower() not in named)
        return self._stops([*attach, *(sql(_STOP + differs) for _, differs in tables)])

    def _stops(self, steps: list[str]) -> bool:
        answer = self._own.read(steps, seconds=self.seconds, what="the comparison with the baseline")
        pairs, rest = parse_rows(answer.parts[-1], wrapped=False)
        if answer.failed and not isinstance(reply := classify_output(rest), Refusal):
            raise CouldNotVerify(f"could not compare the mutant with the baseline: {reply.reason}")
        return answer.failed or pairs[::2] != pairs[1::2]

    @property
    def _own(self) -> SqliteCli:
        return replace(self.program, capped=False)

    @cached_property
    def _tables(self) -> list[tuple[str, str]]:
        """Each stored table with the condition that it differs. Asked only of a mutant with the baseline's schema."""
        reply = HostDatabase(self._own).query(Query(_COLUMNS))
        if not isinstance(reply, Rows):
            raise CouldNotVerify(f"could not compare the mutant with the baseline: {reply.reason}")
        return list(_conditions(reply))


def _conditions(columns: Rows) -> Iterator[tuple[str, str]]:
    for (name, without_rowid), group in groupby(columns.rows, key=lambda row: row[:2]):
        table, fields = quote(str(name)), [(quote(str(row[2])), row[3]) for row in group]
        keys = [field for field, key in fields if key] if without_rowid else ["_rowid_"]
        found = " AND ".join(f"a.{key} IS b.{key}" for key in keys)
        # By type and byte, since 1 = 1.0, and 'a' = 'A' under NOCASE.
        a, b = (", ".join(f"typeof({t}.{field}), +{t}.{field} COLLATE BINARY" for field, _ in fields) for t in "ab")
        yield (
            str(name),
            f"(SELECT count(*) FROM main.{table}) != (SELECT count(*) FROM base.{table}) OR EXISTS (SELECT 1 FROM"
            f" main.{table} a WHERE NOT EXISTS (SELECT 1 FROM base.{table} b WHERE {found} AND ({a}) IS ({b})))",
        )


_SPOILED = "the copy is gone, or a program has written to its main file, so it is no longer the baseline"
_NOTHING_WRITTEN = "nothing-written"


class HostSandbox(BaseSandbox, BaseMutant):
    """The template, its only baseline (no seeds are run), that baseline's sandbox and the open mutant in one."""

    errors = (CouldNotVerify,)

    def __init__(self, host: Host, copy: HostCopy) -> None:
        self._host, self._copy = host, copy
        # A large sort spills beside the copy, where room was checked, and not into the host's /tmp.
        self._program = SqliteCli(
            host, copy.path, before=f"export SQLITE_TMPDIR={shell_word(posixpath.dirname(copy.path))}"
        )
        self._database = HostDatabase(self._program)
        self._comparison = HostComparison(self._program, copy.seconds)
        self._written = ""
        """The scripts that have written to the open mutant."""

    @property
    def deadline(self) -> float | None:
        return self._host.deadline

    @deadline.setter
    def deadline(self, deadline: float | None) -> None:
        self._host.deadline = deadline

    def baseline(self, seeds: Sequence[Script]) -> Baseline:
        return self

    @contextmanager
    def open(self) -> Iterator[Sandbox]:
        try:
            yield self
        finally:
            self.deadline = None

    def ways(self, *, fresh: bool, shared: bool, watch: bool) -> Iterator[AbstractContextManager[BaseMutant]]:
        """The only way. It commits, and new connections read the mutant, so it also serves for `fresh`."""
        yield self._mutant()

    def execute(self, sql: str) -> None:
        statements = screen_script(sql)
        if isinstance(statements, Refusal):
            raise Rejected(statements)
        if statements and self._apply(statements):
            self._written += f"{sql}\n;"

    def query(self, query: Query) -> Reply:
        return self._database.query(query)

    def command(self, text: str, *, last: bool) -> Exited | Trouble:
        return self._host.command(text, self._copy.path)

    def changed(self) -> bool:
        return bool(self._written) and self._comparison.differs(self._written)

    def read_schema(self) -> Schema:
        refuse_fuzzing()

    def address(self) -> str:
        refuse_fuzzing()

    def reads(self, query: str) -> Access:
        refuse_fuzzing()

    def writes(self, sql: str) -> Access:
        refuse_fuzzing()

    @contextmanager
    def _mutant(self) -> Iterator[BaseMutant]:
        """Restore the baseline, and keep checkpoints out of it. This repairs whatever the last attempt left."""
        path = shell_word(self._copy.path)
        run = (
            f'[ "$(stamp {path})" = {shell_word(self._copy.stamp)} ] || {{ echo {shell_word(_SPOILED)}; exit; }}; '
            f"rm -f {path}-wal {path}-shm || exit; "
            + lock_holder(self._copy.path, "mode=ro", ("BEGIN", "SELECT count(*) FROM sqlite_master"))
        )
        self._written = ""
        with self._host.holding(HostJob(run, self._copy.seconds, STAMP, what="restoring the baseline", capped=False)):
            yield self

    def _apply(self, statements: Sequence[Statement]) -> bool:
        """Run the statements, and return whether they wrote any page. A failure raises Rejected."""
        steps = [".mode off"]
        for statement in statements:
            # A plain VACUUM attaches a temporary database, which safe mode forbids. VACUUM INTO was screened out.
            steps += outside_safe_mode(sql(statement.sql)) if statement.verb == "VACUUM" else (sql(statement.sql),)
            steps.append(MARK)
        after = f"[ $code != 0 ] || [ -s {shell_word(self._copy.path)}-wal ] || echo {_NOTHING_WRITTEN}"
        answer = replace(self._program, capped=False).write([*steps, sql("BEGIN")], after=after)
        if not answer.failed:
            return _NOTHING_WRITTEN.encode() not in answer.parts[-1]
        reply = classify_output(answer.parts[-1])
        if isinstance(reply, Refusal) and len(answer.parts) > len(statements):
            reply = LEFT_OPEN
        elif isinstance(reply, Trouble) and "is locked" in reply.reason:
            reply = Trouble("the remote target cannot try SQL that changes the journal mode or the locking mode")
        raise Rejected(reply)
