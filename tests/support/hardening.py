"""A database with an object of every kind, for `harden` and `init`."""

SEARCH = """
CREATE TABLE authors (
  id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT NOT NULL COLLATE NOCASE UNIQUE, name TEXT
) STRICT;
CREATE TABLE docs (
  id INTEGER PRIMARY KEY, author_id INTEGER NOT NULL REFERENCES authors (id) ON DELETE CASCADE, body TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'draft' CHECK (status IN ('draft', 'live')), meta TEXT, created_at TEXT NOT NULL
);
CREATE INDEX docs_by_author ON docs (author_id, created_at DESC);
CREATE UNIQUE INDEX one_live ON docs (lower(body)) WHERE status = 'live';
CREATE VIEW live_docs AS SELECT id, body FROM docs WHERE status = 'live';
CREATE VIRTUAL TABLE docs_fts USING fts5(body, content='docs', content_rowid='id');
CREATE TRIGGER docs_in AFTER INSERT ON docs BEGIN INSERT INTO docs_fts (rowid, body) VALUES (new.id, new.body); END;
CREATE TRIGGER docs_out AFTER DELETE ON docs BEGIN
  INSERT INTO docs_fts (docs_fts, rowid, body) VALUES ('delete', old.id, old.body);
END;
CREATE TRIGGER docs_edit AFTER UPDATE OF body ON docs BEGIN
  INSERT INTO docs_fts (docs_fts, rowid, body) VALUES ('delete', old.id, old.body);
  INSERT INTO docs_fts (rowid, body) VALUES (new.id, new.body);
END;
CREATE VIRTUAL TABLE docs_vec USING vec0(doc_id INTEGER PRIMARY KEY, embedding float[4]);
"""
SEARCH_ROWS = """
INSERT INTO authors (email, name) VALUES ('ann@example.test', 'Ann'), ('bo@example.test', 'Bö');
INSERT INTO docs VALUES
  (1, 1, 'tidal pools', 'live', '{"lang":"en"}', datetime('now', '-3 hours')),
  (2, 1, 'night trains', 'draft', '{"lang":"en"}', datetime('now', '-2 hours')),
  (3, 2, 'café tables', 'live', '{"lang":"fr"}', datetime('now', '-1 hour'));
INSERT INTO docs_vec VALUES (1, '[1,0,0,0]'), (2, '[0,1,0,0]'), (3, '[0,0,0.6,0.8]');
"""
