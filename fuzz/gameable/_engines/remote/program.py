"""One run of the host's `sqlite3` on one file.

SQL travels as arguments that begin with a comment: on standard input, a line of it could act as a dot command.
All output goes to standard error, which is not buffered, so that marks, rows and errors arrive in order and on time.
The program exits 1 for most failures alike. It prints TICK once it has read the schema, and any failure before
that is trouble with the host, not a fact about the data.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

import apsw

from gameable._engines.base import Refusal, Trouble
from gameable._engines.remote.host import TICK, Host, HostJob, shell_word
from gameable._engines.remote.screen import BAD_SYNTAX
from gameable._engines.sqlite.failures import classify
from gameable._engines.sqlite.original import HOT_JOURNAL
from gameable._model.errors import CouldNotVerify

_NONCE = secrets.token_hex(8)
_CHANGED = 99
"""An exit code that is not one of SQLite's."""
TOO_OLD = "the host's SQLite is too old for this SQL"
MARK = f".print {TICK}"
STAMP = """stamp() { stat -Lc '%i %s %y' -- "$1" || stat -Lf '%i %z %Fm' -- "$1"; } 2>/dev/null"""
"""Defines a shell function whose output changes whenever a file is written or replaced. For GNU, BusyBox and BSD."""

# A read-only open of a closed WAL database would leave -wal and -shm files, perhaps ones that its owner cannot
# write. So such a file is read without locks, and the reading counts only if the file was not written meanwhile.
_IF_CLOSED = """{stamp}
file=$(readlink -f -- {path}) was=$(stamp "$file")
if [ -n "$was" ] && [ ! -e "$file-wal" ] && [ $(od -An -j18 -N1 -tu1 "$file") = 2 ]
then gameable_also='&immutable=1'; else was=; fi 2>/dev/null"""
_IF_WRITTEN = f"""[ -z "$was" ] || [ "$was" = "$(stamp "$file")" ] || code={_CHANGED}"""

_ERROR = re.compile(
    r"(?:Error: (?:in prepare|stepping), |(?:Parse error|Runtime error|Error)(?: (?:in|near) [^:\n]*)?: "
    r"|(?:line |<cmdline>:)\d+: )"
    r"(.*?)(?: \(\d+\))?(?:\n  .*error here.*)?",
    re.DOTALL,
)
_GAINED_FORMS = re.compile(r"wrong number of arguments to function (iif|json_valid)\(", re.IGNORECASE)
_NOT_ABOUT_DATA = re.compile(
    r"(?:.* - )?(?:database (?:schema |table )?is locked|disk I/O error|out of memory"
    r"|database or disk is full|database disk image is malformed|malformed database schema|file is not a database"
    r"|unable to open|locking protocol|interrupted|string or blob too big|access permission denied"
    r"|attempt to write a readonly database|database schema has changed)"
)


def sql(statement: str) -> str:
    """SQL as an argument of `sqlite3`. The comment keeps it from being taken for an option or a dot command."""
    return f"/**/{statement}"


def outside_safe_mode(step: str) -> tuple[str, ...]:
    """The arguments that run one step of our own outside safe mode.

    After SQL the exemption would last until the next dot command, so a harmless one is added.
    """
    return (f".nonce {_NONCE}", step, *(() if step.startswith(".") else (".headers off",)))


def dot_argument(path: str) -> str:
    """A path as the argument of a dot command."""
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def uri(path: str, options: str) -> str:
    return f"file:{'//' if path.startswith('/') else ''}{quote(path)}?{options}"


def invocation(path: str, options: str, arguments: Sequence[str]) -> str:
    """The shell code that starts `sqlite3`. `-init` skips the login's .sqliterc, and the variable adds URI options."""
    file = f'{shell_word(uri(path, options))}"$gameable_also"'
    return f"exec sqlite3 -batch -init /dev/null -safe -nonce {_NONCE} {file} {' '.join(map(shell_word, arguments))}"


def lock_holder(path: str, options: str, statements: Sequence[str]) -> str:
    """Shell code for `Host.holding`, which holds the locks that the statements take until our connection closes.

    It leaves out `-bail`, under which some releases exit after the first SQL given with `-cmd`.
    """
    steps = (*outside_safe_mode(".output stderr"), ".mode off", *map(sql, statements), MARK)
    return invocation(path, options, [part for step in steps for part in ("-cmd", step)]) + " <&3"


@dataclass(frozen=True)
class CliOutput:
    parts: Sequence[bytes]
    """What it printed after each TICK. Where it failed, the last part ends with the error."""
    failed: bool


@dataclass(frozen=True)
class SqliteCli:
    """The host's `sqlite3` program, on one file."""

    host: Host
    path: str
    live: bool = False
    before: str = ""
    """Shell code to run first."""
    capped: bool = True
    """Whether `max-bytes` applies. It does not for our own questions."""

    def read(
        self, steps: Sequence[str], *, locked: bool = False, seconds: float | None = None, what: str = "the statement"
    ) -> CliOutput:
        """Take the steps within one read transaction. With `locked`, never as an immutable file."""
        job = self._job("mode=ro", ("BEGIN",), steps, seconds, what)
        if self.live and not locked:
            closed = _IF_CLOSED.format(stamp=STAMP, path=shell_word(self.path))
            output = self.host.run(replace(job, before=f"{job.before}\n{closed}", after=_IF_WRITTEN))
            if output.code != _CHANGED:
                return self._answer(output.code, output.text)
        output = self.host.run(job)
        return self._answer(output.code, output.text)

    def write(self, steps: Sequence[str], *, after: str = "") -> CliOutput:
        assert not self.live
        job = self._job("mode=rw", ("PRAGMA synchronous = OFF",), steps, None, "the statement")
        output = self.host.run(replace(job, after=after))
        return self._answer(output.code, output.text)

    def _job(
        self, options: str, first: Sequence[str], steps: Sequence[str], seconds: float | None, what: str
    ) -> HostJob:
        host = self.host
        # Releases of the program differ in these defaults. They are set to the library's.
        settings = ("defensive off", "trusted_schema on", "dqs_ddl on", "dqs_dml on", "enable_fkey off")
        opening = (
            *outside_safe_mode(".output /dev/null"),
            *(f".dbconfig {setting}" for setting in settings),
            # Half of the time-out, so that a lock is reported as a lock. Nobody else has a claim on a copy.
            f".timeout {int(host.timeout * 500) if self.live else 0}",
            *(step for path in host.remote.extensions for step in outside_safe_mode(f".load {dot_argument(path)}")),
            *map(sql, (*first, "SELECT count(*) FROM sqlite_master")),
        )
        arguments = (
            "-bail",
            *opening,
            *outside_safe_mode(".output stderr"),
            ".mode quote",
            ".explain off",
            MARK,
            *steps,
        )
        run = invocation(self.path, options, arguments)
        ticks = arguments.count(MARK)
        return HostJob(run, seconds or host.timeout, self.before, steps=ticks + 1, what=what, capped=self.capped)

    def _answer(self, code: int, text: bytes) -> CliOutput:
        first, *parts = text.split(f"{TICK}\n".encode())
        if not parts:
            raise CouldNotVerify(self._unopened(first.decode(errors="replace").strip()))
        return CliOutput(parts, failed=code != 0)

    def _unopened(self, printed: str) -> str:
        where = f"{self.path} on {self.host.name}"
        if "Argument list too long" in printed:
            return f"the SQL is too long for {self.host.name} to pass to sqlite3. Split it."
        reason = found[1] if (found := _ERROR.fullmatch(printed)) else printed
        if "is locked" in reason:
            return f"{where} is locked by another program"
        if "readonly database" in reason:
            return f"could not read {where}: the login may not write its -shm file, or {HOT_JOURNAL}"
        if any(path in reason for path in self.host.remote.extensions):
            return f"could not load an extension on {self.host.name}: {reason}. Check `extensions` under [remote]."
        return f"could not read {where}: {reason or 'sqlite3 gave no reason'}"


def classify_output(printed: bytes) -> Refusal | Trouble:
    """Classify the error with which a step ended. The program prints no result code, so its words must do."""
    text = printed.decode(errors="replace").strip()
    if not (found := _ERROR.fullmatch(text)):
        return Trouble(f"sqlite3 on the host stopped: {text[-500:] or 'it gave no reason'}")
    reason = found[1]
    if _NOT_ABOUT_DATA.match(reason):
        return Trouble(reason)
    if BAD_SYNTAX.match(reason) or _GAINED_FORMS.match(reason):  # The syntax has passed the screen.
        return Trouble(f"{TOO_OLD}: {reason}")
    return classify(apsw.SQLError(reason))


def check_host(host: Host) -> None:
    """Raise CouldNotVerify unless the host has the database, and a `sqlite3` whose safe mode works (CVE-2022-46908)."""
    name, path = host.name, host.remote.database
    run = f"[ -f {shell_word(path)} ] || exit 90; command -v sqlite3 >/dev/null || exit 91; " + invocation(
        ":memory:", "mode=memory", (".mode off", sql("SELECT readfile('')"))
    )
    output = host.run(HostJob(run, host.connection.patience, what="sqlite3", capped=False))
    if output.code == 90:
        raise CouldNotVerify(f"there is no file {path} on {name}, or the login may not see it")
    if output.code == 91:
        raise CouldNotVerify(f"there is no sqlite3 on the PATH of {name}. Install it there.")
    if b"function in safe mode" not in output.text:
        said = " ".join(output.text.decode(errors="replace").split())
        raise CouldNotVerify(f"sqlite3 on {name} has no working safe mode. Install 3.40.1 or later. {said}".strip())
