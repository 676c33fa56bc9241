from pathlib import Path

import pytest

from gameable._model.errors import Location
from gameable._model.secrets import redact
from gameable._reports.safety import place


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("postgresql://app:s3cret@db:5432/x", "postgresql://app:***@db:5432/x"),
        ("at 'postgresql+psycopg://app:s3@c/r:et@db/x' failed", "at 'postgresql+psycopg://app:***@db/x' failed"),
        ("redis://:s3cret@db", "redis://:***@db"),
        ("postgresql://app@corp:s3cret@db", "postgresql://app@corp:***@db"),
        ("postgresql://app:two words@db", "postgresql://app:***@db"),
        ("psql postgresql://app:s3cr…", "psql postgresql://app:***…"),
        ("postgresql://db/x?password=s3cret&sslmode=require", "postgresql://db/x?password=***&sslmode=require"),
        ("host=db password = 's3 \\'cret' user=app", "host=db password = *** user=app"),
        ("host=db password='s3 cr…", "host=db password=***"),
        ("PGPASSWORD=s3;cr&et psql", "PGPASSWORD=*** psql"),
        ("Server=db;Pwd={s3;cret};User Id=app", "Server=db;Pwd=***;User Id=app"),
        ("mysql --password s3cret -h db", "mysql --password *** -h db"),
        ("{'password': 's3cret', 'port': 1}", "{'password': ***, 'port': 1}"),
    ],
)
def test_a_password_is_hidden_and_hiding_twice_changes_nothing(text, hidden):
    assert redact(text) == hidden
    assert redact(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://app@db:5432/x",
        "http://db:8080 is down, tell ops@example.com",
        "sqlite:///data/app.db",
        "password authentication failed for user app",
        "All values of users.password are ''.",
    ],
)
def test_text_without_a_password_is_left_alone(text):
    assert redact(text) == text


def test_a_url_that_was_given_for_a_file_is_named_without_its_password():
    assert place(Location(Path("https://ci:s3cret@host/1.json"))) == "https://ci:***@host/1.json"
