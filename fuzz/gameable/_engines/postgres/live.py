"""The user's real database, which is only ever read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from gameable._engines.base import Command, Question, Reply, Rows, Trouble
from gameable._engines.postgres.address import Address, Connection
from gameable._engines.postgres.failures import message
from gameable._engines.postgres.hidden import hidden_from
from gameable._engines.postgres.probing import answer
from gameable._engines.postgres.session import Terms, settings


@dataclass(frozen=True)
class LiveDatabase:
    address: Address
    connection: Connection
    terms: Terms

    def ask(self, questions: Sequence[Question]) -> Sequence[Reply]:
        return [self._reply(question) for question in questions]

    def _reply(self, question: Question) -> Reply:
        """Each query has a short transaction of its own, and sets nothing that a pooled session would keep."""
        if isinstance(question, Command):
            options = f"{os.environ.get('PGOPTIONS', '')} -c default_transaction_read_only=on"
            return self.terms.run(question.text, self.address, PGOPTIONS=options.strip())
        try:
            self.connection.execute(f"BEGIN READ ONLY; {settings('SET LOCAL')}".encode())
            reply = answer(self.connection, question, self.terms)
            return (isinstance(reply, Rows) and hidden_from(self.connection, question.sql)) or reply
        except psycopg.Error as error:
            return Trouble(message(error))
        finally:
            with suppress(psycopg.Error):
                self.connection.execute("ROLLBACK")
