"""Roll-call votes, and how each member voted."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade():
    op.execute("""
        CREATE TABLE roll_call_votes (
            id TEXT NOT NULL PRIMARY KEY,
            chamber TEXT NOT NULL CHECK (chamber IN ('house', 'senate')),
            congress INTEGER NOT NULL,
            question TEXT NOT NULL,
            yeas INTEGER NOT NULL,
            nays INTEGER NOT NULL,
            voted_at TEXT NOT NULL,
            source_url TEXT,
            source_org TEXT,
            published_at TEXT,
            retrieved_at TEXT,
            raw_sha256 TEXT,
            citation_string TEXT NOT NULL
        )
    """)
    op.execute("""
        CREATE TABLE roll_call_member_votes (
            vote_id TEXT NOT NULL REFERENCES roll_call_votes (id) ON DELETE CASCADE,
            bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
            position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting')),
            PRIMARY KEY (vote_id, bioguide_id)
        )
    """)


def downgrade():
    op.drop_table("roll_call_member_votes")
    op.drop_table("roll_call_votes")
