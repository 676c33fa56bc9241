"""Keeps the values of a user's rows out of reports, which are saved, mailed and posted on pull requests."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from gameable._engines.stage import Session
from gameable._model.errors import CouldNotVerify
from hypothesis_ddl.dialects.base import dialect_named
from hypothesis_ddl.schema.model import Schema, Storage, Table

HIDDEN = "…"
_DETAILS = re.compile(r"(?im)^\s*(DETAIL|CONTEXT|\[parameters):.*\n?|(Failing row contains|Key \().*")
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]*)"|'([^']*)')(?!\w)""")
_WITH_DIGITS = re.compile(r"[\w.+@-]*(\d{3}|\d[.,:/-]\d|\w@\w)[\w.+@:/-]*")
_PLACE = re.compile(r"\S+\.(?:py|sql|go|js|ts|rb)(:\d+)*|\bline \d+|\(exit \d+\)")
_SHORTEST = 3


def without_values(
    message: str, public: str, schema: Schema, session: Callable[[], Session], tables: Iterable[Table]
) -> str:
    """An error without what it may quote of the rows.

    What is in quotes, or looks like a number or an address, stays only if the schema or the `public` SQL has it too.
    A message that the migration words itself may hold a value bare, so the tables are searched for those.
    """
    known = " ".join([public, *(each.sql for each in schema.objects)]).lower()
    known_words = set(re.findall(r"\w+", known))

    def is_public(text: str) -> bool:
        # The engine makes up names, such as `users_email_key`, from those that it is given.
        is_a_name = "_" in text and text.isidentifier() and text.partition("_")[0].lower() in known
        return is_a_name or re.search(rf"(?<!\w){re.escape(text.lower())}(?!\w)", known) is not None

    def quoted(found: re.Match[str]) -> str:
        return found[0] if is_public(found[1] or found[2] or "") else f"{found[0][0]}{HIDDEN}{found[0][0]}"

    def number(found: re.Match[str]) -> str:
        is_place = any(place.start() <= found.start() < place.end() for place in _PLACE.finditer(found.string))
        return found[0] if is_place or is_public(found[0]) else HIDDEN

    message = _DETAILS.sub("", message).strip()
    for value in sorted(_values_in(message, schema, session, tables), key=len, reverse=True):
        if value.lower() not in known_words:
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", HIDDEN, message)
    return _WITH_DIGITS.sub(number, _QUOTED.sub(quoted, message))


def _values_in(message: str, schema: Schema, session: Callable[[], Session], tables: Iterable[Table]) -> set[str]:
    dialect, found = dialect_named(schema.dialect), set[str]()
    text = dialect.literal(message.replace("\0", "").encode(errors="replace").decode())
    for table in tables:
        if table.storage is not Storage.ORDINARY:
            continue
        for column in table.columns:
            value = dialect.text(column.ref)
            is_in_it = f"length({value}) >= {_SHORTEST} AND replace({text}, {value}, '') <> {text}"
            with suppress(CouldNotVerify):
                rows = session().rows(f"SELECT DISTINCT {value} FROM {table.ref} WHERE {is_in_it}")
                found.update(str(each) for (each,) in rows)
    return found
