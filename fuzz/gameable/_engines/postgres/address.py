"""Where a database is, and how to log in to it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gameable._model.errors import CouldNotVerify, InputError, Problem
from gameable._model.variables import require_expanded

Connection = psycopg.Connection[tuple[object, ...]]

_SCHEME = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_OTHER_DRIVERS_OPTION = re.compile(
    r"(?<=[?&])(?:prepared_statement_cache_size|statement_cache_size|async_fallback)=[^&]*&?"
)
_CONNECT_SECONDS = 10


def is_url(value: str) -> bool:
    return _SCHEME.match(value) is not None


@dataclass(frozen=True, repr=False)
class Address:
    parameters: tuple[tuple[str, str], ...]
    """Under libpq's names."""

    @classmethod
    def parse(cls, url: str, what: str) -> Address:
        """`what` names the setting. libpq's own complaint may quote the password, so it is never shown."""
        url = require_expanded(url, what)
        cure = "Write postgresql://USER@HOST:PORT/DATABASE, and percent-encode any of `@/?%` in a password."
        invalid = InputError(Problem(f"{what} is not a valid PostgreSQL URL.", cure))
        if not is_url(url):
            raise invalid
        url = _OTHER_DRIVERS_OPTION.sub("", _SCHEME.sub("postgresql://", url))
        try:
            given = conninfo_to_dict(re.sub(r"(?<=[?&])ssl=(?!true)", "sslmode=", url))
        except (psycopg.Error, UnicodeError):
            raise invalid from None
        known = {name: str(value) for name, value in given.items()}
        # An unescaped `@` or `/` moves a piece of the password into these, which errors do show.
        strays = "@" in known.get("host", "")[1:] or ("@" in known.get("dbname", "") and "%40" not in url)
        if strays or not re.fullmatch(r"[\d,]*", known.get("port", "")):
            raise invalid
        return cls(tuple(known.items()))

    def get(self, name: str) -> str:
        return dict(self.parameters).get(name, "")

    def but(self, **changes: str) -> Address:
        """An empty value removes its parameter."""
        return Address(tuple((name, value) for name, value in (dict(self.parameters) | changes).items() if value))

    @property
    def url(self) -> str:
        """With the password, for a child process."""
        rest = dict(self.parameters)
        user, password, name = (quote(rest.pop(key, ""), safe="") for key in ("user", "password", "dbname"))
        login = f"{user}:{password}@" if password else f"{user}@" if user else ""
        place = ""
        if re.fullmatch(r"[\w.-]+", rest.get("host", "")):
            place = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
        query = urlencode(rest, safe="/", quote_via=quote)
        return f"postgresql://{login}{place}/{name}{'?' if query else ''}{query}"

    def __repr__(self) -> str:
        return self.but(password="", sslpassword="", application_name="").url

    def connect(self) -> Connection:
        """In autocommit, with no statement ever prepared, since schemas change under it."""
        defaults = {"connect_timeout": str(_CONNECT_SECONDS), "application_name": "gameable"}
        text = make_conninfo("", **(defaults | dict(self.parameters) | {"client_encoding": "UTF8"}))
        try:
            return psycopg.connect(text, autocommit=True, prepare_threshold=None)
        except (psycopg.Error, UnicodeError) as error:
            reason = " ".join(str(error).split()).rpartition("failed: ")[2]
            raise CouldNotVerify(f"could not connect to {self!r}: {reason}") from None
