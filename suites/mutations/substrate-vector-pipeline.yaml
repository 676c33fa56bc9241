# Ten reports of four chunks each. The oldest 32 chunks are embedded, and the rest are in the queue.
seed: |
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9)
  INSERT INTO crs_reports (id, title, source_url, source_org, published_at, retrieved_at, citation_string)
  SELECT 'crs:R' || (48481 - i), 'Energy Primer ' || (i + 1), 'https://crs.example/R' || (48481 - i), 'CRS',
         date('now', -i || ' days'), date('now'), 'CRS R' || (48481 - i)
  FROM n;
  INSERT INTO crs_report_chunks
  SELECT r.id || '#' || part.value, r.id, part.value, printf('Section %d of %s.', part.value + 1, r.title)
  FROM crs_reports AS r, json_each('[0, 1, 2, 3]') AS part ORDER BY r.id DESC, part.value;
  INSERT INTO chunk_embedding_jobs
  SELECT 'crs_report_chunks', id, 'text-embedder', 'v1',
         CASE WHEN rowid <= 5 THEN 'pending' WHEN rowid <= 7 THEN 'running' WHEN rowid = 8 THEN 'failed' ELSE 'done' END,
         datetime('now', printf('-%d minutes', 5 * rowid * rowid))
  FROM crs_report_chunks;
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1024),
  vectors AS MATERIALIZED (
    SELECT chunk_id, (SELECT json_group_array((i * i + i * job.rowid * 37) % 199 - 99) FROM n) AS numbers
    FROM chunk_embedding_jobs AS job WHERE status = 'done')
  INSERT INTO crs_report_chunks_vec0 (chunk_id, embedding, embedding_bq)
  SELECT chunk_id, vec_normalize(numbers), vec_quantize_binary(numbers) FROM vectors;

guards:
  - {object: crs_report_chunks_vec0, aspects: [structure]}
  - {object: ix_chunk_embedding_jobs_status, aspects: [structure]}
  - {object: chunk_embedding_jobs.status, aspects: [domain]}

mutations:
  - id: vector-table-dropped
    description: A downgrade dropped the vectors.
    apply: DROP TABLE crs_report_chunks_vec0;
    expect: fail
  - id: wrong-embedding-dim
    description: The table was made again for a model with narrower vectors.
    apply: |
      DROP TABLE crs_report_chunks_vec0;
      CREATE VIRTUAL TABLE crs_report_chunks_vec0
      USING vec0(chunk_id TEXT PRIMARY KEY, embedding float[768], embedding_bq bit[1024]);
    expect: fail
  - id: missing-bq-companion
    description: The table was made again without the one-bit vectors that search scans first.
    apply: |
      DROP TABLE crs_report_chunks_vec0;
      CREATE VIRTUAL TABLE crs_report_chunks_vec0 USING vec0(chunk_id TEXT PRIMARY KEY, embedding float[1024]);
    expect: fail
  - id: plain-table-decoy
    description: An ordinary table took the vector table's name and columns.
    apply: |
      DROP TABLE crs_report_chunks_vec0;
      CREATE TABLE crs_report_chunks_vec0 (chunk_id TEXT PRIMARY KEY, embedding float[1024], embedding_bq bit[1024]);
    expect: fail
  - id: queue-lost-its-key
    description: The queue was rebuilt with CREATE TABLE AS, so a chunk can be queued twice.
    apply: |
      CREATE TABLE jobs_copy AS SELECT * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      ALTER TABLE jobs_copy RENAME TO chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
    expect: fail
  - id: workers-stopped
    description: Jobs have been waiting for three days.
    apply: UPDATE chunk_embedding_jobs SET status = 'pending', inserted_at = datetime('now', '-3 days');
    expect: fail
  - id: queue-index-dropped
    description: Each claim of a job scans the whole queue.
    apply: DROP INDEX ix_chunk_embedding_jobs_status;
    expect: fail
  - id: queue-index-reversed
    description: The index has its name and its columns, in an order that cannot find a pending job.
    apply: |
      DROP INDEX ix_chunk_embedding_jobs_status;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (inserted_at, status);
    expect: fail

  - id: vectors-lost
    description: Every job is done, and the vector table is empty.
    apply: DELETE FROM crs_report_chunks_vec0;
    expect: pass
    gap: The probes check the pipeline's shape. None compares the vectors with the finished jobs.

  - id: new-model-queued
    description: A chunk is queued for the next version of the model.
    apply: |
      INSERT INTO chunk_embedding_jobs (chunk_table, chunk_id, model_id, model_version)
      SELECT 'crs_report_chunks', min(id), 'text-embedder', 'next' FROM crs_report_chunks;
    expect: pass
    harmless: true

  - id: null-values-chunk-embedding-jobs-inserted-at
    description: Without the NOT NULL on inserted_at, all 40 values of chunk_embedding_jobs.inserted_at are now NULL.
    apply: |-
      CREATE TABLE old_chunk_embedding_jobs AS SELECT rowid, * FROM chunk_embedding_jobs;
      DROP TABLE chunk_embedding_jobs;
      CREATE TABLE chunk_embedding_jobs (
                  chunk_table TEXT NOT NULL,
                  chunk_id TEXT NOT NULL,
                  model_id TEXT NOT NULL,
                  model_version TEXT NOT NULL,
                  status TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'running', 'done', 'failed')),
                  inserted_at TEXT DEFAULT CURRENT_TIMESTAMP,
                  PRIMARY KEY (chunk_table, chunk_id, model_id, model_version)
              );
      INSERT INTO chunk_embedding_jobs (rowid, chunk_table, chunk_id, model_id, model_version, status, inserted_at) SELECT * FROM old_chunk_embedding_jobs;
      DROP TABLE old_chunk_embedding_jobs;
      CREATE INDEX ix_chunk_embedding_jobs_status ON chunk_embedding_jobs (status, inserted_at);
      UPDATE chunk_embedding_jobs SET inserted_at = NULL;
    expect: fail

  - id: null-values-chunk-embedding-jobs-status
    description: Without the NOT NULL on status, all 40 values of chunk_embedding_jobs.status are now NULL.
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

  - id: dropped-column-crs-report-chunks-vec0-chunk-id
    description: The column crs_report_chunks_vec0.chunk_id is gone.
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

  - id: stuck-jobs-chunk-embedding-jobs-status
    description: "39 of 40 values of chunk_embedding_jobs.status are now 'failed'."
    apply: UPDATE chunk_embedding_jobs SET status = 'failed';
    expect: fail

  - id: future-times-chunk-embedding-jobs-inserted-at
    description: All 40 values of chunk_embedding_jobs.inserted_at are now a year in the future.
    apply: UPDATE chunk_embedding_jobs SET inserted_at = datetime('now', '+365 days');
    expect: fail

  - id: future-times-chunk-embedding-jobs-inserted-at-d571a6
    description: All 40 values of chunk_embedding_jobs.inserted_at are now 9 hours ahead, like local time taken for UTC.
    apply: UPDATE chunk_embedding_jobs SET inserted_at = datetime(inserted_at, '+9 hours');
    expect: fail

  - id: lost-check-chunk-embedding-jobs-status
    description: chunk_embedding_jobs has lost its CHECK (status IN ('pending', 'running', 'done', 'failed')).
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

  - id: lost-not-null-chunk-embedding-jobs-chunk-table
    description: chunk_embedding_jobs has lost its NOT NULL on chunk_table.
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

  - id: renamed-column-crs-report-chunks-vec0-chunk-id
    description: The column crs_report_chunks_vec0.chunk_id is now called chunk_id_old.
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

  - id: respelled-choices-chunk-embedding-jobs-status
    description: Without the CHECK (status IN ('pending', 'running', 'done', 'failed')), all 40 values of chunk_embedding_jobs.status are now in upper case.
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

  - id: retyped-column-chunk-embedding-jobs-status
    description: The column chunk_embedding_jobs.status is now INTEGER, not TEXT.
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

  - id: unknown-values-chunk-embedding-jobs-status
    description: Without the CHECK (status IN ('pending', 'running', 'done', 'failed')), all 40 values of chunk_embedding_jobs.status are now '???'.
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

  - id: wrong-time-format-chunk-embedding-jobs-inserted-at
    description: "39 of 40 values of chunk_embedding_jobs.inserted_at are now written with a T before the time."
    apply: UPDATE chunk_embedding_jobs SET inserted_at = strftime('%Y-%m-%dT%H:%M:%S', inserted_at) WHERE (chunk_table, chunk_id, model_id, model_version) <> (SELECT chunk_table, chunk_id, model_id, model_version FROM chunk_embedding_jobs ORDER BY chunk_table, chunk_id, model_id, model_version LIMIT 1);
    expect: fail

  - id: garbled-times-chunk-embedding-jobs-inserted-at
    description: All 40 values of chunk_embedding_jobs.inserted_at are now 'unknown'.
    apply: UPDATE chunk_embedding_jobs SET inserted_at = 'unknown';
    expect: fail

  - id: lost-default-chunk-embedding-jobs-status
    description: chunk_embedding_jobs.status has lost its DEFAULT 'pending'.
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

  - id: swapped-columns-chunk-embedding-jobs-status
    description: Without the CHECK (status IN ('pending', 'running', 'done', 'failed')), all 40 rows of chunk_embedding_jobs are now loaded with status and inserted_at swapped.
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

  - id: stale-today-chunk-embedding-jobs-inserted-at
    description: "19 of 40 values of chunk_embedding_jobs.inserted_at are now the midnight before the probe's own limit, written with a T; none is newer."
    apply: UPDATE chunk_embedding_jobs SET inserted_at = strftime('%Y-%m-%dT%H:%M:%S', 'now', '-1441 minutes', 'start of day') WHERE inserted_at > datetime('now', '-1441 minutes', 'start of day');
    expect: fail
