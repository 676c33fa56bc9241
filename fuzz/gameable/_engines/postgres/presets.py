"""The settings that decide what a query means, which a copy takes over from its original."""

from __future__ import annotations

import os
import re

from gameable._engines.postgres.address import Address, Connection
from gameable._model.project import Settings

_BUILT_IN = (
    *("TimeZone", "timezone_abbreviations", "DateStyle", "IntervalStyle", "lc_monetary", "lc_numeric", "lc_time"),
    *("transform_null_equals", "array_nulls", "xmloption", "xmlbinary", "quote_all_identifiers"),
)
# An application's own settings, such as `app.tenant`, are in no list of the server's. So their names are gathered from
# wherever they can be set.
_STORED_NAMES = "SELECT split_part(setting, '=', 1) FROM pg_db_role_setting, unnest(setconfig) setting"
_OPTION_NAME = re.compile(r"(?:-c\s*|--)([\w.]+)=")
_VALUES = """
    SELECT 'search_path', replace(current_setting('search_path'), '"$user"', quote_ident(current_user))
    UNION ALL SELECT name, setting FROM pg_settings
    WHERE name = 'default_text_search_config' AND starts_with(setting, 'pg_catalog.')
    UNION ALL SELECT name, current_setting(name, true) FROM unnest(%s::text[]) name
    WHERE current_setting(name, true) IS NOT NULL
"""


def presets_of(connection: Connection, address: Address) -> Settings:
    """The time zone, the search path, the order of dates, the language and the application's own settings."""
    names = {str(name) for (name,) in connection.execute(_STORED_NAMES)}
    names.update(_OPTION_NAME.findall(address.get("options") or os.environ.get("PGOPTIONS", "")))
    names.update(name for name, _ in address.settings)
    own = sorted(name for name in names if "." in name)
    rows = connection.execute(_VALUES, [[*_BUILT_IN, *own]])
    return tuple((str(name), str(value)) for name, value in rows)
