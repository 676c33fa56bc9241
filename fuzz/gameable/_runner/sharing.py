"""What one worker has found out about a baseline, the other workers of the run need not work out again."""

from __future__ import annotations

import fcntl
import hashlib
import os
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from gameable._engines.base import Trouble

T = TypeVar("T")

_WORTH_SAVING_SECONDS = 0.001
"""Anything quicker costs less than its file would."""


@dataclass(frozen=True)
class SharedAnswers:
    """The answers to slow questions about one baseline, as files in a folder that lasts as long as the run."""

    folder: Path
    baseline: int
    """Tells this baseline from the others of the run."""

    def answer(self, question: str, work: Callable[[], T]) -> T:
        """The answer that some worker got, or else that of `work`. If one is at it just now, wait for it.

        Without locks or without room in the folder, each worker simply works for itself.
        """
        name = hashlib.sha256(f"{self.baseline} {question}".encode("utf-8", "surrogatepass")).hexdigest()
        file = self.folder / name
        with ExitStack() as stack:
            with suppress(OSError):
                stack.enter_context(_locked(self.folder, int(name[:7], 16)))
                saved: T = pickle.loads(file.read_bytes())
                return saved
            started = time.monotonic()
            answer = work()
            if time.monotonic() - started >= _WORTH_SAVING_SECONDS and not isinstance(answer, Trouble):
                _save(answer, file)
            return answer


@contextmanager
def _locked(folder: Path, position: int) -> Iterator[None]:
    """Lock one byte of an empty file. The lock ends with the block, or with the worker."""
    fcntl.lockf(_lock_file(folder), fcntl.LOCK_EX, 1, position)
    try:
        yield
    finally:
        fcntl.lockf(_lock_file(folder), fcntl.LOCK_UN, 1, position)


@cache
def _lock_file(folder: Path) -> int:
    """It stays open, because closing it would end the locks of all the questions that led to this one."""
    return os.open(folder / "locks", os.O_WRONLY | os.O_CREAT, 0o600)


def _save(answer: object, file: Path) -> None:
    """The file gets its name last, so that a worker which dies here leaves no half of an answer."""
    draft = file.with_suffix(".draft")
    with suppress(OSError):
        draft.write_bytes(pickle.dumps(answer))
        draft.rename(file)
