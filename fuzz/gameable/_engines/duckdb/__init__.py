"""A DuckDB file as a target. DuckDB only ever opens copies of it, because even a reader locks out its writers."""
