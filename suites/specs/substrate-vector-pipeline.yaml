id: substrate-vector-pipeline
title: Embeddings for semantic search
category: substrate
status: shipped
priority: p0
why: Search scans the one-bit vectors and ranks by the full ones. It needs both, at the model's width.
user_stories:
  - As a researcher, I find a report by what it is about, in my own words.
acceptance_criteria:
  - Chunks have a float[1024] embedding and a bit[1024] companion.
  - The queue holds one job for each chunk and model version, and none waits for more than a day.
  - Workers find the oldest pending job through an index.
dependencies: [crs-reports]
out_of_scope:
  - The quality of the ranking.
routine_eligible: true
success_determiner:
  kind: bash
  command: |
    # What no probe can see: whether the table's pages and indexes are sound.
    [ -f "$SUBSTRATE_DB_PATH" ] && command -v sqlite3 >/dev/null || { echo "needs sqlite3 and SUBSTRATE_DB_PATH"; exit 77; }
    said=$(sqlite3 -readonly -cmd ".timeout 5000" "$SUBSTRATE_DB_PATH" "PRAGMA integrity_check(chunk_embedding_jobs)" 2>&1)
    echo "$said"
    case $said in ok) ;; *locked* | *"unable to open"* | *readonly*) exit 77 ;; *) exit 1 ;; esac
  expect: The vector table, the queue and its index have the shape that the workers rely on, and the queue moves.
  probe:
    # An empty vec0 table shows its widths nowhere but in its declaration.
    - label: both vector columns are 1,024 wide
      query: SELECT sql, sql FROM sqlite_master WHERE name = 'crs_report_chunks_vec0'
      compare:
        - {op: matches, value: '(?is)using\s+vec0.*\bembedding\s+float\[1024\]'}
        - {op: matches, value: '(?i)\bembedding_bq\s+bit\[1024\]'}
    - label: the queue has its key, and moves
      query: |
        SELECT (SELECT count(*) FROM pragma_table_info('chunk_embedding_jobs')
                WHERE pk AND name IN ('chunk_table', 'chunk_id', 'model_id', 'model_version')) AS key_columns,
               (SELECT count(*) FROM chunk_embedding_jobs
                WHERE status IN ('pending', 'running') AND inserted_at < datetime('now', '-1 day')) AS stuck
      compare:
        - {op: eq, value: 4}
        - {op: eq, value: 0}
    - label: the queue is indexed by status and age
      query: |
        SELECT count(*) FROM pragma_index_list('chunk_embedding_jobs') AS i
        WHERE (SELECT name FROM pragma_index_info(i.name) WHERE seqno = 0) = 'status'
          AND (SELECT name FROM pragma_index_info(i.name) WHERE seqno = 1) = 'inserted_at'
      compare: {op: gte, value: 1}
    - {rule: not-null, table: chunk_embedding_jobs, columns: [inserted_at, status]}  # held on all 40 rows
    - {rule: declared, table: crs_report_chunks_vec0, columns: [chunk_id]}
    - {rule: each-group, table: chunk_embedding_jobs,
       holds: count(*) <= 2 OR count(*) FILTER (WHERE status = 'failed') < count(*), means: not every row has failed}  # held on all 40 rows
    - {rule: values, table: chunk_embedding_jobs, columns: [inserted_at], ahead: 2d}  # held on all 40 rows
    - {rule: values, table: chunk_embedding_jobs, columns: [inserted_at], ahead: 30m}  # held on all 40 rows
    - {rule: declared, table: chunk_embedding_jobs,
       columns: [status TEXT, inserted_at TEXT, chunk_table TEXT, chunk_id TEXT, model_id TEXT, model_version TEXT],
       not_null: [chunk_table, chunk_id, model_id, model_version, status, inserted_at],
       has: [status DEFAULT, inserted_at DEFAULT], ddl: ["CHECK (status IN ('pending', 'running', 'done', 'failed'))"]}
    - {rule: values, table: chunk_embedding_jobs, columns: [status], are: lower-case}  # held on all 40 rows
    - {rule: each-row, table: chunk_embedding_jobs, holds: "status IN ('pending', 'running', 'done', 'failed')"}
    - {rule: values, table: chunk_embedding_jobs, columns: [inserted_at], are: times}  # held on all 40 rows
