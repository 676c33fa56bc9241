"""Congressional Research Service reports, their full-text index and their chunks."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade():
    op.execute("""
        CREATE TABLE crs_reports (
            id TEXT NOT NULL PRIMARY KEY,
            title TEXT NOT NULL,
            status TEXT NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'archived')),
            source_url TEXT,
            source_org TEXT,
            published_at TEXT,
            retrieved_at TEXT,
            raw_sha256 TEXT,
            citation_string TEXT NOT NULL
        )
    """)
    op.execute("CREATE VIRTUAL TABLE crs_reports_fts USING fts5(title, content='crs_reports')")
    add = "INSERT INTO crs_reports_fts (rowid, title) VALUES (new.rowid, new.title);"
    remove = "INSERT INTO crs_reports_fts (crs_reports_fts, rowid, title) VALUES ('delete', old.rowid, old.title);"
    op.execute(f"CREATE TRIGGER crs_reports_ai AFTER INSERT ON crs_reports BEGIN {add} END")
    op.execute(f"CREATE TRIGGER crs_reports_ad AFTER DELETE ON crs_reports BEGIN {remove} END")
    op.execute(f"CREATE TRIGGER crs_reports_au AFTER UPDATE OF title ON crs_reports BEGIN {remove} {add} END")
    op.execute("""
        CREATE TABLE crs_report_chunks (
            id TEXT NOT NULL PRIMARY KEY,
            report_id TEXT NOT NULL REFERENCES crs_reports (id) ON DELETE CASCADE,
            chunk_index INTEGER NOT NULL CHECK (chunk_index >= 0),
            body TEXT NOT NULL,
            UNIQUE (report_id, chunk_index)
        )
    """)
    op.create_index("ix_crs_reports_published_at", "crs_reports", ["published_at"])


def downgrade():
    for table in ("crs_report_chunks", "crs_reports_fts", "crs_reports"):
        op.drop_table(table)
