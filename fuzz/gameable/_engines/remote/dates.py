"""Date formats and modifiers, which a release that does not know them answers with NULL instead of an error.

A probe such as `WHERE at < datetime('now', '-1 day', 'subsec')` would then find no bad row, ever.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

import apsw

from gameable._engines.sqlite.statements import tokens

_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "strftime"}


def date_words(select: str) -> dict[str, str]:
    """Each literal given to a date function that works here, with SQL that is NULL where it does not."""
    with closing(apsw.Connection(":memory:")) as db:
        return {word: test for word, test in _tests(select) if db.execute(f"SELECT {test} IS NOT NULL").get}


def _tests(select: str) -> Iterator[tuple[str, str]]:
    calls, found = [""], tokens(select)
    for before, token, after in zip(found, found[1:], found[2:], strict=False):
        if token == "(":
            calls.append(before.lower())
        elif token == ")" and calls[1:]:
            calls.pop()
        elif token[0] == "'" and calls[-1] in _FUNCTIONS and before in "(," and after in ",)":
            if before == ",":
                yield token, f"coalesce(datetime(2451545, {token}), datetime({token}))"
            else:
                yield token, f"strftime({token}, 2451545)" if calls[-1] == "strftime" else f"datetime({token})"
