"""A SQLite database on another host, reached through the system's `ssh` and the host's own `sqlite3`."""
