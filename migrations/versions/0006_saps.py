"""Statements of Administration Policy, each on one bill."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade():
    op.execute("""
        CREATE TABLE saps (
            id TEXT NOT NULL PRIMARY KEY,
            bill_id TEXT,
            congress INTEGER NOT NULL,
            title TEXT NOT NULL,
            position TEXT NOT NULL CHECK (position IN ('supports', 'opposes', 'veto threat')),
            source_url TEXT,
            source_org TEXT,
            published_at TEXT,
            retrieved_at TEXT,
            raw_sha256 TEXT,
            citation_string TEXT NOT NULL
        )
    """)
    op.create_index("ix_saps_bill_id", "saps", ["bill_id"])


def downgrade():
    op.drop_table("saps")
