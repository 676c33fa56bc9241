"""A local `ssh` process, read with a deadline."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

_ERROR_BYTES = 2048


class Child:
    """Its standard input stays open as a lifeline: the other end sees it close, however this process dies."""

    def __init__(self, arguments: Sequence[str], feed: bytes = b"") -> None:
        # In a session of its own it has no terminal to prompt on, and outlives Ctrl-C long enough to clean up.
        self._process = subprocess.Popen(
            arguments,
            bufsize=0,
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        assert self._process.stderr is not None
        self._stdin, self._stdout, self._stderr = self._process.stdin, self._process.stdout, self._process.stderr
        self._feed = feed
        self._errors = b""
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._stdout, selectors.EVENT_READ)
        self._selector.register(self._stderr, selectors.EVENT_READ)
        if feed:
            os.set_blocking(self._stdin.fileno(), False)
            self._selector.register(self._stdin, selectors.EVENT_WRITE)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def errors(self) -> str:
        """The end of its standard error so far, on one line."""
        return " ".join(self._errors.decode(errors="replace").split())

    def read(self, until: float) -> bytes:
        """More of its standard output, or nothing once both its outputs are closed. Raises TimeoutError."""
        while self._selector.get_map():
            left = until - time.monotonic()
            if left <= 0:
                raise TimeoutError
            for key, _ in self._selector.select(left):
                if key.fileobj is self._stdin:
                    self._write()
                elif not (chunk := os.read(key.fd, 65536)):
                    self._selector.unregister(key.fileobj)
                elif key.fileobj is self._stderr:
                    self._errors = (self._errors + chunk)[-_ERROR_BYTES:]
                else:
                    return chunk
        return b""

    def _write(self) -> None:
        try:
            self._feed = self._feed[os.write(self._stdin.fileno(), self._feed[:65536]) :]
        except BrokenPipeError:
            self._feed = b""
        if not self._feed:
            self._selector.unregister(self._stdin)

    def close(self, patience: float) -> None:
        """Let go of the lifeline, give the other end `patience` to wind up, and leave no process behind."""
        if self._stdin.closed:
            return
        try:
            if self._feed:
                self._selector.unregister(self._stdin)
            self._stdin.close()
            until = time.monotonic() + patience
            with suppress(TimeoutError):
                while self.read(until):
                    pass
        finally:
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._selector.close()
            self._stdout.close()
            self._stderr.close()
