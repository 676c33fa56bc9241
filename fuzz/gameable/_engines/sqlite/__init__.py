"""The local SQLite target, on apsw: many builds of the standard `sqlite3` cannot load extensions."""
