from pathlib import Path

import pytest

from gameable._model.errors import Location
from gameable._model.secrets import redact
from gameable._reports.safety import place
from tests.support.projects import ENOUGH_ORDERS, Project, probe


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
        ("tried /app/postgresql:/app:s3/cret@db/x", "tried /app/postgresql:/app:***@db/x"),
        ("tried /app/app:s3cret@db/x", "tried /app/app:***@db/x"),
        ("psql postgresql://app:s3cr...", "psql postgresql://app:***..."),
        ("db_password: s3cret\nport: 1", "db_password: ***\nport: 1"),
        ("curl -fsu me:s3cret --user=me:s3cret x", "curl -fsu me:*** --user=me:*** x"),
        ("curl -H Authorization: Bearer abc x?token=abc&n=1", "curl -H Authorization: Bearer *** x?token=***&n=1"),
        ("mysql -h db -P 1 -ps3cret ; sshpass -p s3cret ssh", "mysql -h db -P 1 -p*** ; sshpass -p *** ssh"),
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
        "specs/a.yaml: there is no ann@example.com",
        "psql -p 5432 -U app",
        "password authentication failed for user app",
        "All values of users.password are ''.",
    ],
)
def test_text_without_a_password_is_left_alone(text):
    assert redact(text) == text


def test_a_url_that_was_given_for_a_file_is_named_without_its_password():
    assert place(Location(Path("https://ci:s3cret@host/1.json"))) == "https:/ci:***@host/1.json"


@pytest.mark.parametrize("form", ['"postgresql://{}"', " postgresql://{}", "postgresql:/{}", "postgresql//{}", "{}"])
def test_a_mistyped_url_shows_no_password(tmp_path, form):
    project = Project(tmp_path, None, database="${URL}")
    project.spec(**ENOUGH_ORDERS)
    done = project.json("run", "orders", env={"URL": form.format(f"app:s3cret@/x?host={tmp_path}")})
    assert (done.exit, "s3cret" in done.out + done.err) == (77, False)


def test_a_label_that_ends_in_password_keeps_its_reason(tmp_path):
    project = Project(tmp_path, None, database="app.db")
    project.database()
    project.spec(**probe("SELECT 1", "eq", 0, label="has a password"))
    assert project.json("run", "orders").determiner["reason"] == "has a password: saw 1, wanted eq 0"
