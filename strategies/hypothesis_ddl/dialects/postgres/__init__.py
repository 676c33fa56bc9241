"""PostgreSQL: its DDL as a schema model, and changes to that model as SQL."""
