"""A log of every run of a loader."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade():
    op.create_table(
        "ingestion_runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("triggered_by", sa.Text, nullable=False, server_default="manual"),
        sa.Column("started_at", sa.Text, nullable=False),
        sa.Column("finished_at", sa.Text),
        sa.CheckConstraint("status IN ('running', 'succeeded', 'failed')", name="ck_ingestion_runs_status"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_ingestion_runs_source_started_at", "ingestion_runs", ["source", "started_at"])


def downgrade():
    op.drop_table("ingestion_runs")
