"""A DuckDB file as a target. DuckDB never opens it directly, because even a reader's lock shuts out writers."""
