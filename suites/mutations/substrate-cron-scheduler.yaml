# Four sources in turn, a run every three hours for two weeks. The newest is still going.
seed: |
  WITH RECURSIVE n(i) AS (SELECT 111 UNION ALL SELECT i - 1 FROM n WHERE i > 0)
  INSERT INTO ingestion_runs (source, status, triggered_by, started_at, finished_at)
  SELECT json_extract('["crs", "legislators", "votes", "saps"]', '$[' || (i % 4) || ']'),
         CASE WHEN i = 0 THEN 'running' WHEN i % 19 = 0 THEN 'failed' ELSE 'succeeded' END,
         iif(i % 11 = 5, 'manual', 'scheduler'),
         datetime('now', printf('-%d minutes', 10 + 180 * i)),
         iif(i = 0, NULL, datetime('now', printf('-%d minutes', 180 * i - i % 7)))
  FROM n;

guards:
  - {object: ingestion_runs.started_at, aspects: [freshness]}
  - {object: ingestion_runs.triggered_by, aspects: [presence]}

mutations:
  - id: scheduler-stopped
    description: Nothing has run for two days.
    apply: DELETE FROM ingestion_runs WHERE started_at > datetime('now', '-2 days');
    expect: fail
  - id: only-manual-runs
    description: The scheduler is dead, and someone keeps the corpus fresh by hand.
    apply: UPDATE ingestion_runs SET triggered_by = 'manual' WHERE started_at > datetime('now', '-2 days');
    expect: fail
  - id: every-run-fails
    description: The scheduler starts the loaders, and each of them fails.
    apply: UPDATE ingestion_runs SET status = 'failed' WHERE started_at > datetime('now', '-2 days');
    expect: fail
  - id: run-hangs
    description: The oldest run never ended.
    apply: UPDATE ingestion_runs SET status = 'running', finished_at = NULL WHERE id = (SELECT min(id) FROM ingestion_runs);
    expect: fail
  - id: clock-ran-ahead
    description: Runs are dated years ahead, where they would look recent for ever.
    apply: UPDATE ingestion_runs SET started_at = datetime(started_at, '+10 years');
    expect: fail
  - id: trigger-not-recorded
    description: A migration dropped the column that tells scheduled runs from manual ones.
    apply: ALTER TABLE ingestion_runs DROP COLUMN triggered_by;
    expect: fail

  - id: one-source-unscheduled
    description: One loader fell out of the schedule a week ago.
    apply: DELETE FROM ingestion_runs WHERE source = 'votes' AND started_at > datetime('now', '-7 days');
    expect: fail

  - id: manual-run
    description: An operator starts a run by hand.
    apply: INSERT INTO ingestion_runs (source, status, started_at) VALUES ('crs', 'running', datetime('now'));
    expect: pass
    harmless: true

  - id: null-values-ingestion-runs-triggered-by
    description: Without the NOT NULL on triggered_by, 56 of 112 values of ingestion_runs.triggered_by are now NULL.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT DEFAULT 'manual', 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT, 
      	CONSTRAINT ck_ingestion_runs_status CHECK (status IN ('running', 'succeeded', 'failed'))
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
      UPDATE ingestion_runs SET triggered_by = NULL WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM ingestion_runs));
    expect: fail

  - id: stale-groups-ingestion-runs-started-at-0e549c
    description: "84 of 112 values of ingestion_runs.started_at are now 10 years older, for every active source but one."
    apply: UPDATE ingestion_runs SET started_at = datetime(started_at, '-3650 days') WHERE source <> (SELECT source FROM ingestion_runs WHERE started_at IS NOT NULL AND source IS NOT NULL ORDER BY started_at DESC, 1 LIMIT 1) AND source IN (SELECT source FROM ingestion_runs WHERE started_at > datetime((SELECT max(started_at) FROM ingestion_runs), '-7 days'));
    expect: fail

  - id: stale-content-ingestion-runs-finished-at
    description: All 111 values of ingestion_runs.finished_at are now 30 days older, while started_at stays fresh.
    apply: UPDATE ingestion_runs SET finished_at = datetime(finished_at, '-30 days') WHERE finished_at IS NOT NULL;
    expect: fail

  - id: blank-values-ingestion-runs-triggered-by
    description: "56 of 112 values of ingestion_runs.triggered_by are now ''."
    apply: UPDATE ingestion_runs SET triggered_by = '' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM ingestion_runs));
    expect: fail

  - id: future-times-ingestion-runs-started-at
    description: "56 of 112 values of ingestion_runs.started_at are now a year in the future."
    apply: UPDATE ingestion_runs SET started_at = datetime('now', '+365 days') WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM ingestion_runs));
    expect: fail

  - id: lost-not-null-ingestion-runs-triggered-by
    description: ingestion_runs has lost its NOT NULL on triggered_by.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT DEFAULT 'manual', 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT, 
      	CONSTRAINT ck_ingestion_runs_status CHECK (status IN ('running', 'succeeded', 'failed'))
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
    expect: fail

  - id: wrong-time-format-ingestion-runs-started-at
    description: "111 of 112 values of ingestion_runs.started_at are now written with a T before the time."
    apply: UPDATE ingestion_runs SET started_at = strftime('%Y-%m-%dT%H:%M:%S', started_at) WHERE id <> (SELECT id FROM ingestion_runs ORDER BY id LIMIT 1);
    expect: fail

  - id: placeholder-values-ingestion-runs-triggered-by
    description: "56 of 112 values of ingestion_runs.triggered_by are now 'N/A'."
    apply: UPDATE ingestion_runs SET triggered_by = 'N/A' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM ingestion_runs));
    expect: fail

  - id: lost-default-ingestion-runs-triggered-by
    description: ingestion_runs.triggered_by has lost its DEFAULT 'manual'.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT NOT NULL, 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT, 
      	CONSTRAINT ck_ingestion_runs_status CHECK (status IN ('running', 'succeeded', 'failed'))
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
    expect: fail

  - id: garbled-times-ingestion-runs-started-at
    description: "56 of 112 values of ingestion_runs.started_at are now 'unknown'."
    apply: UPDATE ingestion_runs SET started_at = 'unknown' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM ingestion_runs));
    expect: fail
