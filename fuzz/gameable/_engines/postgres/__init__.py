"""The PostgreSQL target, on psycopg 3."""
