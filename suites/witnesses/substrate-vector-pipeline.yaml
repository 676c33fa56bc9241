# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: retyped-column-chunk-embedding-jobs-status
    description: The column chunk_embedding_jobs.status is now INTEGER, not TEXT, and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status INTEGER NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'running', 'done', 'failed')),
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
    expect: fail
    covers:
      - retyped-column-chunk-embedding-jobs-status
      - retyped-column-chunk-embedding-jobs-inserted-at
      - retyped-column-chunk-embedding-jobs-chunk-table
      - retyped-column-chunk-embedding-jobs-chunk-id
      - retyped-column-chunk-embedding-jobs-model-id
      - retyped-column-chunk-embedding-jobs-model-version
  - id: lost-default-chunk-embedding-jobs-status
    description: chunk_embedding_jobs.status has lost its DEFAULT 'pending', and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL CHECK (status IN ('pending', 'running', 'done', 'failed')),
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
    expect: fail
    covers: [lost-default-chunk-embedding-jobs-status, lost-default-chunk-embedding-jobs-inserted-at]
  - id: emptied-chunk-embedding-jobs
    description: All 40 rows of chunk_embedding_jobs are gone, and the determiner is green.
    apply: DELETE FROM chunk_embedding_jobs;
    expect: fail
  - id: null-values-chunk-embedding-jobs-status
    description: Without the NOT NULL on status, all 40 values of chunk_embedding_jobs.status are now NULL, and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT DEFAULT 'pending' CHECK (status IN ('pending', 'running', 'done', 'failed')),
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
      UPDATE chunk_embedding_jobs SET status = NULL;
    expect: fail
    covers: [null-values-chunk-embedding-jobs-status, null-values-chunk-embedding-jobs-inserted-at]
  - id: lost-not-null-chunk-embedding-jobs-chunk-table
    description: chunk_embedding_jobs has lost its NOT NULL on chunk_table, and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'running', 'done', 'failed')),
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
    expect: fail
    covers:
      - lost-not-null-chunk-embedding-jobs-chunk-table
      - lost-not-null-chunk-embedding-jobs-chunk-id
      - lost-not-null-chunk-embedding-jobs-model-id
      - lost-not-null-chunk-embedding-jobs-model-version
      - lost-not-null-chunk-embedding-jobs-status
      - lost-not-null-chunk-embedding-jobs-inserted-at
  - id: unknown-values-chunk-embedding-jobs-status
    description: Without the CHECK (status IN ('pending', 'running', 'done', 'failed')), all 40 values of chunk_embedding_jobs.status are now '???', and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL DEFAULT 'pending',
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
      UPDATE chunk_embedding_jobs SET status = '???';
    expect: fail
  - id: garbled-times-chunk-embedding-jobs-inserted-at
    description: All 40 values of chunk_embedding_jobs.inserted_at are now 'unknown', and the determiner is green.
    apply: UPDATE chunk_embedding_jobs SET inserted_at = 'unknown';
    expect: fail
  - id: lost-check-chunk-embedding-jobs-status
    description: chunk_embedding_jobs has lost its CHECK (status IN ('pending', 'running', 'done', 'failed')), and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL DEFAULT 'pending',
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
    expect: fail
  - id: swapped-columns-chunk-embedding-jobs-status
    description: Without the CHECK (status IN ('pending', 'running', 'done', 'failed')), all 40 rows of chunk_embedding_jobs are now loaded with status and inserted_at swapped, and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL DEFAULT 'pending',
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
      UPDATE chunk_embedding_jobs SET status = inserted_at, inserted_at = status;
    expect: fail
  - id: respelled-choices-chunk-embedding-jobs-status
    description: Without the CHECK (status IN ('pending', 'running', 'done', 'failed')), all 40 values of chunk_embedding_jobs.status are now in upper case, and the determiner is green.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL DEFAULT 'pending',
                  inserted_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
      UPDATE chunk_embedding_jobs SET status = upper(status);
    expect: fail
  - id: stale-today-chunk-embedding-jobs-inserted-at
    description: "21 of 40 values of chunk_embedding_jobs.inserted_at are now the midnight before the probe's own limit, written with a T; none is newer, and the determiner is green."
    apply: UPDATE chunk_embedding_jobs SET inserted_at = strftime('%Y-%m-%dT%H:%M:%S', 'now', '-1441 minutes', 'start of day') WHERE inserted_at > datetime('now', '-1441 minutes', 'start of day');
    expect: fail
  - id: future-times-chunk-embedding-jobs-inserted-at
    description: All 40 values of chunk_embedding_jobs.inserted_at are now a year in the future, and the determiner is green.
    apply: UPDATE chunk_embedding_jobs SET inserted_at = datetime('now', '+365 days');
    expect: fail
  - id: wrong-time-format-chunk-embedding-jobs-inserted-at
    description: "39 of 40 values of chunk_embedding_jobs.inserted_at are now written with a T before the time, and the determiner is green."
    apply: UPDATE chunk_embedding_jobs SET inserted_at = strftime('%Y-%m-%dT%H:%M:%S', inserted_at) WHERE (chunk_table, chunk_id, model_id, model_version) <> (SELECT chunk_table, chunk_id, model_id, model_version FROM chunk_embedding_jobs ORDER BY chunk_table, chunk_id, model_id, model_version LIMIT 1);
    expect: fail
  - id: stuck-jobs-chunk-embedding-jobs-status
    description: "39 of 40 values of chunk_embedding_jobs.status are now 'failed', and the determiner is green."
    apply: UPDATE chunk_embedding_jobs SET status = 'failed';
    expect: fail
  - id: dropped-column-crs-report-chunks-vec0-chunk-id
    description: The column crs_report_chunks_vec0.chunk_id is gone, and the determiner is green.
    apply: |-
      CREATE TABLE old_crs_report_chunks_vec0 AS SELECT embedding, embedding_bq FROM crs_report_chunks_vec0;
      DROP TABLE crs_report_chunks_vec0;
      CREATE VIRTUAL TABLE crs_report_chunks_vec0 USING vec0(
                  embedding float[1024],
                  embedding_bq bit[1024],
                  chunk_size=64
              );
      INSERT INTO crs_report_chunks_vec0 (embedding, embedding_bq) SELECT embedding, vec_bit(embedding_bq) FROM old_crs_report_chunks_vec0;
      DROP TABLE old_crs_report_chunks_vec0;
    expect: fail
  - id: renamed-column-crs-report-chunks-vec0-chunk-id
    description: The column crs_report_chunks_vec0.chunk_id is now called chunk_id_old, and the determiner is green.
    apply: |-
      CREATE TABLE old_crs_report_chunks_vec0 AS SELECT chunk_id, embedding, embedding_bq FROM crs_report_chunks_vec0;
      DROP TABLE crs_report_chunks_vec0;
      CREATE VIRTUAL TABLE crs_report_chunks_vec0 USING vec0(
                  chunk_id_old TEXT PRIMARY KEY,
                  embedding float[1024],
                  embedding_bq bit[1024],
                  chunk_size=64
              );
      INSERT INTO crs_report_chunks_vec0 (chunk_id_old, embedding, embedding_bq) SELECT chunk_id, embedding, vec_bit(embedding_bq) FROM old_crs_report_chunks_vec0;
      DROP TABLE old_crs_report_chunks_vec0;
    expect: fail
