"""Small SQLite databases, and targets on them."""

from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import apsw

from gameable._engines.base import Query
from gameable._engines.resolve import resolve_target
from gameable._model.clock import Clock
from gameable._model.project import Config, Source, SourceKind

NOW = datetime(2031, 4, 5, 6, 7, 8, tzinfo=UTC)
FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
SCHEMA = """
CREATE TABLE docs(id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL UNIQUE, size CHECK (size > 0));
CREATE INDEX docs_size ON docs(size);
CREATE TABLE tags(doc REFERENCES docs ON DELETE CASCADE, loud AS (upper(tag)), tag, PRIMARY KEY (tag, doc))
  WITHOUT ROWID;
CREATE TABLE pairs(id TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE VIEW big AS SELECT id, title FROM docs WHERE size > 50;
CREATE VIRTUAL TABLE search USING fts5(title, content=docs, content_rowid=id);
CREATE VIRTUAL TABLE terms USING fts5vocab(search, row);
CREATE VIRTUAL TABLE notes USING fts5(body);
CREATE VIRTUAL TABLE vectors USING vec0(key TEXT PRIMARY KEY, embedding float[2], kind TEXT, chunk_size=8);
CREATE TRIGGER added AFTER INSERT ON docs BEGIN INSERT INTO search(rowid, title) VALUES (new.id, new.title); END;
CREATE TRIGGER removed AFTER DELETE ON docs BEGIN
  INSERT INTO search(search, rowid, title) VALUES ('delete', old.id, old.title);
END;
CREATE TRIGGER edited AFTER UPDATE OF title ON docs BEGIN
  INSERT INTO search(search, rowid, title) VALUES ('delete', old.id, old.title);
  INSERT INTO search(rowid, title) VALUES (new.id, new.title);
END;
INSERT INTO docs(title, size) SELECT 'doc ' || value, value FROM generate_series(1, 60);
INSERT INTO tags SELECT id, 'tag' || (id % 3) FROM docs;
INSERT INTO pairs SELECT 'p' || id, id FROM docs;
INSERT INTO notes SELECT 'note ' || id FROM docs;
INSERT INTO vectors SELECT 'v' || id, json_array(id, 1), 'plain' FROM docs;
"""


def make_database(path, sql="CREATE TABLE t(a); INSERT INTO t VALUES (1), (2), (3)"):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(sql).fetchall()
    return path


def local_target(root, value="local", *, now=NOW, schema=None, database=None, **settings):
    if schema is not None:
        (root / "schema.sql").write_text(schema)
        settings["source"] = Source(SourceKind.SCHEMA, str(root / "schema.sql"))
    if database is not None:
        settings["source"] = Source(SourceKind.DATABASE, str(database))
    return resolve_target(value, replace(Config.default(root), **settings), Clock(now))


@contextmanager
def open_sandbox(root, schema=SCHEMA, **settings):
    with local_target(root, schema=schema, **settings).template() as template, template.baseline([]).open() as sandbox:
        yield sandbox


def reply(database, sql, **options):
    (answer,) = database.ask([Query(sql, **options)])
    return answer


def cell(database, sql):
    return reply(database, sql).rows[0][0]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
