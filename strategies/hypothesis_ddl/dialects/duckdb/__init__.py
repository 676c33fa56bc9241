"""DuckDB: reading its DDL, changing its schemas, and the expressions in which it differs."""
