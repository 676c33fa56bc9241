"""Ends our own sessions on a user's server as soon as another client has to wait for them.

A reader's lock holds up only a change of schema. But once an ALTER TABLE waits for it, every later reader of that table
queues behind the ALTER TABLE, and the application stands still for as long as our copy takes.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psycopg

from gameable._engines.postgres.address import Address, Connection
from gameable._model.errors import CouldNotVerify

_LOOK_SECONDS = 0.2
_OURS = "SELECT pid FROM pg_stat_activity WHERE application_name = %s"
_WAITING_FOR_US = f"SELECT FROM pg_locks WHERE NOT granted AND pg_blocking_pids(pid) && ARRAY({_OURS})"
_END_OURS = f"SELECT pg_terminate_backend(pid) FROM ({_OURS}) ours"


class GaveWay(CouldNotVerify):
    """The copy was given up, because it held up another client."""


@contextmanager
def giving_way(address: Address) -> Iterator[Address]:
    """Give an address whose sessions are ended, and the block with them, when they hold up another client."""
    name = f"gameable copy {secrets.token_hex(4)}"
    finished, gave_way = threading.Event(), threading.Event()

    def watch(connection: Connection) -> None:
        with suppress(psycopg.Error):
            while not finished.wait(_LOOK_SECONDS):
                if connection.execute(_WAITING_FOR_US.encode(), [name]).rowcount:
                    gave_way.set()
                    connection.execute(_END_OURS.encode(), [name])

    with closing(address.connect_directly()) as connection:
        watcher = threading.Thread(target=watch, args=[connection], daemon=True)
        watcher.start()
        try:
            yield address.but(application_name=name)
        except CouldNotVerify:
            if not gave_way.is_set():
                raise
            raise GaveWay(
                f"the copy of {address!r} was given up, because a change of its schema had to wait for it."
                " Run again when that is over."
            ) from None
        finally:
            finished.set()
            watcher.join()
