"""`run` and `verify` on PostgreSQL, through the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.postgres import server

SPEC = """
id: orders
success_determiner:
  kind: sql
  query: SELECT count(*) FROM orders WHERE amount > 0
  compare: {op: gte, value: 2}
"""
SUITE = """
seed: INSERT INTO orders (amount) VALUES (1), (2);
mutations:
  - {id: emptied, apply: TRUNCATE orders, expect: fail}
  - {id: dropped, apply: DROP TABLE orders, expect: fail}
  - {id: inflated, apply: UPDATE orders SET amount = amount * 100, expect: fail}
  - {id: idle, apply: DELETE FROM orders WHERE false, expect: fail}
"""
VERDICTS = {"emptied": "caught", "dropped": "caught", "inflated": "gameable", "idle": "error"}
TABLE = "CREATE TABLE orders (id serial PRIMARY KEY, amount numeric)"
REVISION = f"""
from alembic import op
revision, down_revision = "1", None
def upgrade():
    op.execute("{TABLE}")
"""
ENVIRONMENT = """
import asyncio
from alembic import context
from sqlalchemy import create_engine
from sqlalchemy.ext.asyncio import create_async_engine
url = context.config.get_main_option("sqlalchemy.url")
def migrate(connection):
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
async def main():
    async with create_async_engine(url).connect() as connection:
        await connection.run_sync(migrate)
"""
ENDINGS = {"sync": "with create_engine(url).connect() as c:\n    migrate(c)", "async": "asyncio.run(main())"}


def write(folder, files):
    for name, text in {"suites/specs/orders.yaml": SPEC, "suites/mutations/orders.yaml": SUITE, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def gameable(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_TARGET")}
    command = [Path(sys.executable).with_name("gameable"), *arguments, "--json"]
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    results = (result for determiner in json.loads(ended.stdout)["determiners"] for result in determiner["results"])
    return ended.returncode, {result["id"]: result["verdict"] for result in results}


@pytest.mark.parametrize("style", ENDINGS)
def test_verify_migrates_a_throwaway_database_and_not_the_projects_own(tmp_path, style):
    real = server().database()
    url = real.replace("postgresql:", "postgresql+psycopg:")
    files = {
        "gameable.toml": f'dialect = "postgresql"\nscratch = "{server().url}"',
        "alembic.ini": f"[alembic]\nscript_location = %(here)s/migrations\nsqlalchemy.url = {url}",
        "migrations/env.py": ENVIRONMENT + ENDINGS[style],
        "migrations/versions/1.py": REVISION,
    }
    write(tmp_path, files)
    assert gameable(tmp_path, "verify") == (1, VERDICTS)
    assert server().run("SELECT to_regclass('orders')", real) == [(None,)]


def test_a_real_database_is_run_and_verified_on_a_private_cluster(tmp_path):
    real = server().database(f"{TABLE}; INSERT INTO orders (amount) VALUES (3), (4)")
    write(tmp_path, {"gameable.toml": ""})
    assert gameable(tmp_path, "verify", "--target", real) == (1, VERDICTS)
    assert gameable(tmp_path, "run", "orders", "--target", real)[0] == 0
    server().run("DELETE FROM orders", real)
    assert gameable(tmp_path, "run", "orders", "--target", real)[0] == 1
    assert gameable(tmp_path, "run", "orders", "--target", server().address.but(dbname="missing").url)[0] == 77
