"""Legislators with their terms, and committees with their members."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade():
    op.execute("""
        CREATE TABLE legislators (
            bioguide_id TEXT NOT NULL PRIMARY KEY,
            full_name TEXT NOT NULL,
            source_url TEXT,
            source_org TEXT,
            published_at TEXT,
            retrieved_at TEXT,
            raw_sha256 TEXT,
            citation_string TEXT NOT NULL
        )
    """)
    op.execute("""
        CREATE TABLE legislator_terms (
            id INTEGER PRIMARY KEY,
            bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id) ON DELETE CASCADE,
            chamber TEXT NOT NULL CHECK (chamber IN ('house', 'senate')),
            state TEXT NOT NULL,
            start_date TEXT NOT NULL,
            end_date TEXT NOT NULL,
            UNIQUE (bioguide_id, start_date)
        )
    """)
    op.execute("""
        CREATE TABLE committees (
            thomas_id TEXT NOT NULL PRIMARY KEY,
            name TEXT NOT NULL,
            chamber TEXT NOT NULL CHECK (chamber IN ('house', 'senate', 'joint')),
            source_url TEXT,
            source_org TEXT,
            published_at TEXT,
            retrieved_at TEXT,
            raw_sha256 TEXT,
            citation_string TEXT NOT NULL
        )
    """)
    op.execute("""
        CREATE TABLE committee_memberships (
            thomas_id TEXT NOT NULL REFERENCES committees (thomas_id) ON DELETE CASCADE,
            bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
            side TEXT NOT NULL CHECK (side IN ('majority', 'minority')),
            PRIMARY KEY (thomas_id, bioguide_id)
        )
    """)


def downgrade():
    for table in ("committee_memberships", "committees", "legislator_terms", "legislators"):
        op.drop_table(table)
