"""The SQL dialects. Each is a package, and this line is its only mention elsewhere."""

DIALECTS = {
    "sqlite": "hypothesis_ddl.dialects.sqlite",
    "postgresql": "hypothesis_ddl.dialects.postgres",
    "duckdb": "hypothesis_ddl.dialects.duckdb",
}
"""A package has `dialect.DIALECT`. Its `operators`, if any, are its own faults."""
