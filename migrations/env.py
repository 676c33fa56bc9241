"""Migrates the SQLite file in SUBSTRATE_DB_PATH, or else the one in alembic.ini."""

import os

import sqlite_vec
from alembic import context
from sqlalchemy import URL, NullPool, create_engine, event

path = os.environ.get("SUBSTRATE_DB_PATH")
url = URL.create("sqlite", database=path) if path else context.config.get_main_option("sqlalchemy.url")
engine = create_engine(url, poolclass=NullPool)


@event.listens_for(engine, "connect")
def load_sqlite_vec(connection, _record):
    connection.enable_load_extension(True)
    sqlite_vec.load(connection)
    connection.enable_load_extension(False)


with engine.connect() as connection:
    context.configure(connection=connection, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()
