"""Embeddings of the report chunks, and the queue of chunks that wait for one."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade():
    # vec0 stores vectors in blocks, of 1,024 by default: 4 MB at this width, even for a single row.
    op.execute("""
        CREATE VIRTUAL TABLE crs_report_chunks_vec0 USING vec0(
            chunk_id TEXT PRIMARY KEY,
            embedding float[1024],
            embedding_bq bit[1024],
            chunk_size=64
        )
    """)
    op.execute("""
        CREATE TABLE chunk_embedding_jobs (
            chunk_table TEXT NOT NULL,
            chunk_id TEXT NOT NULL,
            model_id TEXT NOT NULL,
            model_version TEXT NOT NULL,
            status TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'running', 'done', 'failed')),
            inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
            PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
        )
    """)
    op.create_index("ix_chunk_embedding_jobs_status", "chunk_embedding_jobs", ["status", "inserted_at"])


def downgrade():
    op.drop_table("chunk_embedding_jobs")
    op.drop_table("crs_report_chunks_vec0")
