"""Running a program on the host: in turn, bounded in time and output on both ends.

The host's `sh` reads a script from standard input, so that no text of a user's passes through the login shell or
the wrapper. The script brackets the program's output with a random token. Without the closing bracket there is no
answer, whatever ssh or the wrapper exits with.
"""

from __future__ import annotations

import math
import re
import secrets
import shlex
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from gameable._engines.base import Exited, OutOfTime, Trouble
from gameable._engines.remote.connection import SshConnection, SshProcess, turn
from gameable._engines.shell import SIGNAL_EXITS, TAIL_BYTES
from gameable._model.errors import CouldNotVerify
from gameable._model.project import Remote

TICK = f"gameable-{secrets.token_hex(8)}"
"""A line that a job prints between statements. It starts the time-out anew."""

_TURNS_AWAITED = 10
_SLACK_SECONDS = 5
_FOREVER_SECONDS = 7 * 24 * 3600
_ARGUMENT_BYTES = 120_000
"""Linux allows 128 KiB for one argument."""
_OWN_OUTPUT_BYTES = 8_000_000

# The braces make `sh` read the whole script before it runs any, so its input is then free to signal our end.
# A guard ends the job, with any process group that it leads, when that input closes or the timer runs out.
_SCRIPT = """{{
exec 3<&0 </dev/null
echo {token}
{before}
( {run} ) 2>&1 &
job=$!
(
  sleep {seconds} & timer=$!
  ( read -r _ <&3; kill $timer ) &
  wait $timer
  strays() {{ {strays}; }}
  end() {{
    sent=
    for target in -$job $(strays); do kill -$1 $target && sent=1; done
    [ $sent ] || kill -$1 $job
  }}
  if end TERM; then sleep 1; end KILL; fi
) >/dev/null 2>&1 &
wait $job 2>/dev/null
code=$?
{after}
echo "{token} $code"
exit
}}
"""
# Lists the processes of the job's session that have left its group, as `timeout` does. Linux only.
_STRAYS = """for process in /proc/[0-9]*; do
  read -r line <$process/stat && set -- ${line##*) } && [ "$4" = $job ] && [ "$3" != $job ] && echo ${process#/proc/}
done"""


@dataclass(frozen=True)
class HostJob:
    """A program to run on the host, and its limits."""

    run: str
    """Shell code that ends in `exec`, so that the guard's signal reaches the program itself."""
    seconds: float
    before: str = ""
    after: str = ""
    """Shell code that runs however the program ends. It may set the variable `code`."""
    steps: int = 1
    """How many times it may take `seconds`, printing TICK in between."""
    what: str = "the statement"
    capped: bool = True
    """Whether `max-bytes` applies."""
    spawns: bool = False
    """Whether to look through the host's processes for its children when it is ended."""


@dataclass(frozen=True)
class JobOutput:
    code: int
    text: bytes


def shell_word(text: str) -> str:
    """`text` as one inert argument of a program."""
    if "\0" in text:
        raise CouldNotVerify("SQL or a command with a NUL character cannot be passed to the host")
    if (size := len(text.encode(errors="replace"))) > _ARGUMENT_BYTES:
        raise CouldNotVerify(
            f"a statement or command of {size:,} bytes is too long for the host, which takes {_ARGUMENT_BYTES:,}. "
            "Split it."
        )
    return shlex.quote(text)


class Host:
    def __init__(self, remote: Remote, timeout: float) -> None:
        self.remote = remote
        self.name = remote.host
        self.timeout = timeout
        self.connection = SshConnection(remote, timeout)
        self.deadline: float | None = None
        """A `time.monotonic()` value past which work raises OutOfTime."""

    def run(self, job: HostJob) -> JobOutput:
        """The job's output and exit code, or CouldNotVerify."""
        with self._turn():
            token = secrets.token_hex(16)
            session = self._start(job, token, job.seconds * job.steps + _SLACK_SECONDS)
            try:
                return self._follow(session, job, token, to_first_tick=False)
            finally:
                # The turn lasts until the program is gone.
                session.close(_SLACK_SECONDS)

    @contextmanager
    def holding(self, job: HostJob) -> Iterator[None]:
        """Keep a program running for the block. It must print TICK once it is ready, and then wait on descriptor 3."""
        with ExitStack() as stack:
            with self._turn():
                token = secrets.token_hex(16)
                session = self._start(job, token, _FOREVER_SECONDS)
                stack.callback(session.close, job.seconds)
                text = self._follow(session, job, token, to_first_tick=True).text.decode(errors="replace").strip()
            if text != TICK:
                raise CouldNotVerify(f"{job.what} failed on {self.name}: {text.replace(TICK, '').strip()}")
            yield

    def command(self, text: str, database: str) -> Exited | Trouble:
        """Run a user's shell command in the login folder, as the leader of a session where `setsid` exists."""
        try:
            run = (
                f"export SUBSTRATE_DB_PATH={shell_word(database)} DATABASE_URL={shell_word('sqlite:///' + database)}; "
                f"exec $(command -v setsid) $(command -v bash || echo sh) -c {shell_word(text)} 3<&-"
            )
            output = self.run(HostJob(run, self.timeout, what="the command", spawns=True))
        except CouldNotVerify as error:
            return Trouble(str(error))
        return Exited(output.code, output.text[-TAIL_BYTES:].decode(errors="replace").strip())

    def _turn(self) -> AbstractContextManager[None]:
        return turn(self.name, _TURNS_AWAITED * self.connection.patience)

    def _start(self, job: HostJob, token: str, seconds: float) -> SshProcess:
        strays = _STRAYS if job.spawns else ":"
        script = _SCRIPT.format(
            token=token, before=job.before, run=job.run, after=job.after, seconds=math.ceil(seconds), strays=strays
        )
        return self.connection.session(shlex.join((*self.remote.wrapper, "sh")), script.encode(errors="replace"))

    def _follow(self, session: SshProcess, job: HostJob, token: str, *, to_first_tick: bool) -> JobOutput:
        """Read a job's output up to its closing token, or with `to_first_tick` until it is ready."""
        text = self._begin(session, token)
        closing, tick = re.compile(rb"%s (\d+)\n" % token.encode()), f"{TICK}\n".encode()
        cap = self.remote.max_bytes if job.capped else _OWN_OUTPUT_BYTES
        ticks, until = 0, time.monotonic() + job.seconds
        while True:
            if (seen := text.count(tick)) > ticks:
                ticks, until = seen, time.monotonic() + job.seconds
            end = closing.search(text)
            body = text[: end.start()] if end else text
            # An unfinished line may yet turn out to be one of our own marks.
            if len(body) - ticks * len(tick) - (0 if end else len(f"{token} 255")) > cap:
                raise CouldNotVerify(f"the output was cut at max-bytes ({cap:,}). Ask for less, or raise max-bytes.")
            if end and int(end[1]) in SIGNAL_EXITS:
                raise CouldNotVerify(f"{job.what} was ended by signal {int(end[1]) - 128} on {self.name}")
            if end or (to_first_tick and ticks):
                return JobOutput(int(end[1]) if end else 0, body)
            try:
                chunk = session.read(min(until, math.inf if self.deadline is None else self.deadline))
            except TimeoutError:
                if self.deadline is not None and self.deadline < until:
                    raise OutOfTime from None
                raise CouldNotVerify(f"{job.what} timed out after {job.seconds:g} s on {self.name}") from None
            if not chunk:
                raise self._broken(session, f"the shell on {self.name} ended before its answer was complete")
            text += chunk

    def _begin(self, session: SshProcess, token: str) -> bytes:
        """Skip what login scripts and the wrapper print, and give what follows the opening bracket."""
        wrapper = f"the wrapper `{self.remote.wrapper[0]}`" if self.remote.wrapper else "the login"
        opening, text, until = f"{token}\n".encode(), b"", time.monotonic() + self.connection.patience
        while opening not in text:
            try:
                chunk = session.read(until)
            except TimeoutError:
                raise CouldNotVerify(f"{wrapper} on {self.name} gave no shell in time") from None
            if not chunk:
                hint = "" if session.errors else ". It must pass on standard input, as `docker exec -i` does."
                raise self._broken(session, f"{wrapper} on {self.name} gave no shell{hint}")
            text = text[-len(opening) :] + chunk
        return text.partition(opening)[2]

    def _broken(self, session: SshProcess, otherwise: str) -> CouldNotVerify:
        if self.connection.lost(wait=0.2):
            return CouldNotVerify(f"the connection to {self.name} was cut")
        return CouldNotVerify(f"{otherwise}: {session.errors}" if session.errors else otherwise)
