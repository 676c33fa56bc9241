"""What one worker has found out about a baseline, the other workers of the run need not ask again."""

from __future__ import annotations

import fcntl
import hashlib
import pickle
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from gameable._engines.base import Reply, Trouble

_WORTH_SAVING_SECONDS = 0.002
"""A quicker query costs less than its file would."""


@dataclass(frozen=True)
class SharedReplies:
    """One baseline's replies to slow queries, as files in a folder that lasts as long as the run."""

    folder: Path
    baseline: int
    """Tells this baseline from the others of the run."""

    def reply(self, sql: str, ask: Callable[[], Reply]) -> Reply:
        """The reply that some worker got, or else that of `ask`. If one is asking just now, wait for it.

        Without locks or without room in the folder, each worker simply asks for itself.
        """
        name = hashlib.sha256(f"{self.baseline} {sql}".encode("utf-8", "surrogatepass")).hexdigest()
        file = self.folder / name
        with ExitStack() as stack:
            with suppress(OSError):
                # Each query locks one byte of this empty file. The lock ends with the block, or with the worker.
                locks = stack.enter_context((self.folder / "locks").open("ab", buffering=0))
                fcntl.lockf(locks, fcntl.LOCK_EX, 1, int(name[:7], 16))
                saved: Reply = pickle.loads(file.read_bytes())
                return saved
            started = time.monotonic()
            reply = ask()
            if time.monotonic() - started >= _WORTH_SAVING_SECONDS and not isinstance(reply, Trouble):
                _save(reply, file)
            return reply


def _save(reply: Reply, file: Path) -> None:
    """The file gets its name last, so that a worker which dies here leaves no half of a reply."""
    draft = file.with_suffix(".draft")
    with suppress(OSError):
        draft.write_bytes(pickle.dumps(reply))
        draft.rename(file)
