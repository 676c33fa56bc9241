"""The run's one private copy of the live database, in a folder of its own in `scratch-dir`.

An idle `sqlite3` holds an exclusive lock on the folder's `owner` database, and its shell removes the folder when our
lifeline closes. If that shell is killed too, the kernel drops the lock: a folder whose `owner` is ours and can be
read is stale.
"""

from __future__ import annotations

import posixpath
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gameable._engines.remote.host import Host, Job, word
from gameable._engines.remote.program import STAMP, Program, dotted, failure, holder, sql, trusted
from gameable._model.errors import CouldNotVerify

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
class Copy:
    path: str
    """In WAL mode."""
    stamp: str
    """Of the file as it was made."""
    seconds: float
    """The time allowed for work that reads all of it."""


@contextmanager
def private_copy(host: Host, scratch: str) -> Iterator[Copy]:
    scratch = posixpath.join(".", scratch)  # So that it cannot be taken for an option.
    size = _size(host)
    _make_room(host, scratch, size)
    seconds = host.connection.patience + size // _SLOWEST_BYTES_PER_SECOND
    folder = posixpath.join(scratch, _PREFIX + secrets.token_hex(8))
    lock = holder(
        f"{folder}/owner",
        "mode=rwc",
        ("PRAGMA busy_timeout = 5000", "PRAGMA locking_mode = EXCLUSIVE", "CREATE TABLE gameable_copy(unused)"),
    )
    keeper = Job(
        f"mkdir -m 700 {word(folder)} || exit; {lock}",
        seconds,
        before=_REMOVE,
        after=f"remove {word(folder)}",
        what="making a folder in scratch-dir",
        capped=False,
    )
    with host.holding(keeper):
        path = f"{folder}/copy.db"
        yield Copy(path, _fill(host, path, seconds), seconds)


def _size(host: Host) -> int:
    program = Program(host, host.remote.database, live=True, capped=False)
    answer = program.read([sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")])
    if answer.failed:
        raise CouldNotVerify(f"could not measure the database: {failure(answer.parts[-1]).reason}")
    return int(answer.parts[-1])


def _make_room(host: Host, scratch: str, size: int) -> None:
    """Sweep, then demand room for the copy and for a mutation that rewrites all of it."""
    sweep = _SWEEP.format(scratch=word(scratch), prefix=_PREFIX)
    output = host.run(Job(sweep, 10 * host.connection.patience, _REMOVE, what="clearing scratch-dir", capped=False))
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
    """Copy within one read transaction: outside of one, the backup starts again after each write of others."""
    program = Program(host, host.remote.database, live=True, before=f"rm -f {word(path)}", capped=False)
    answer = program.read(trusted(f".backup {dotted(path)}"), seconds=seconds, what="the copy")
    if not answer.failed:
        after = f"{STAMP}; stamp {word(path)}"
        answer = Program(host, path, capped=False).write([sql("PRAGMA journal_mode = WAL")], after=after)
    if answer.failed:
        raise CouldNotVerify(f"could not copy the database to {path}: {failure(answer.parts[-1]).reason}")
    mode, _, stamp = answer.parts[-1].decode(errors="replace").strip().partition("\n")
    if mode != "'wal'" or not stamp:
        raise CouldNotVerify(f"a copy on {host.name} needs `stat`, and a scratch-dir on which SQLite can use WAL mode")
    return stamp
