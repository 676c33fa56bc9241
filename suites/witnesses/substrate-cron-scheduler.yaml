# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: lost-default-ingestion-runs-triggered-by
    description: ingestion_runs.triggered_by has lost its DEFAULT 'manual', and the determiner is green.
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
  - id: null-values-ingestion-runs-status
    description: Without the NOT NULL on status, 56 of 112 values of ingestion_runs.status are now NULL, and the determiner is green.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT, 
      	triggered_by TEXT DEFAULT 'manual' NOT NULL, 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT, 
      	CONSTRAINT ck_ingestion_runs_status CHECK (status IN ('running', 'succeeded', 'failed'))
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
      UPDATE ingestion_runs SET status = NULL WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: null-values-ingestion-runs-triggered-by
    description: Without the NOT NULL on triggered_by, 56 of 112 values of ingestion_runs.triggered_by are now NULL, and the determiner is green.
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
      UPDATE ingestion_runs SET triggered_by = NULL WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: lost-not-null-ingestion-runs-triggered-by
    description: ingestion_runs has lost its NOT NULL on triggered_by, and the determiner is green.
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
  - id: blank-values-ingestion-runs-triggered-by
    description: "56 of 112 values of ingestion_runs.triggered_by are now '', and the determiner is green."
    apply: UPDATE ingestion_runs SET triggered_by = '' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: placeholder-values-ingestion-runs-triggered-by
    description: "56 of 112 values of ingestion_runs.triggered_by are now 'N/A', and the determiner is green."
    apply: UPDATE ingestion_runs SET triggered_by = 'N/A' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: unknown-values-ingestion-runs-status
    description: Without the CHECK (status IN ('running', 'succeeded', 'failed')), 56 of 112 values of ingestion_runs.status are now '???', and the determiner is green.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT DEFAULT 'manual' NOT NULL, 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
      UPDATE ingestion_runs SET status = '???' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: garbled-times-ingestion-runs-started-at
    description: "56 of 112 values of ingestion_runs.started_at are now 'unknown', and the determiner is green."
    apply: UPDATE ingestion_runs SET started_at = 'unknown' WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: lost-check-ingestion-runs-status
    description: ingestion_runs has lost its CHECK (status IN ('running', 'succeeded', 'failed')), and the determiner is green.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT DEFAULT 'manual' NOT NULL, 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
    expect: fail
  - id: swapped-columns-ingestion-runs-status
    description: Without the CHECK (status IN ('running', 'succeeded', 'failed')), 56 of 112 rows of ingestion_runs are now loaded with status and triggered_by swapped, and the determiner is green.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT DEFAULT 'manual' NOT NULL, 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
      UPDATE ingestion_runs SET status = triggered_by, triggered_by = status WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: respelled-choices-ingestion-runs-status
    description: Without the CHECK (status IN ('running', 'succeeded', 'failed')), 56 of 112 values of ingestion_runs.status are now in upper case, and the determiner is green.
    apply: |-
      CREATE TABLE old_ingestion_runs AS SELECT * FROM ingestion_runs;
      UPDATE sqlite_sequence SET name = 'old_ingestion_runs' WHERE name = 'ingestion_runs';
      DROP TABLE ingestion_runs;
      CREATE TABLE ingestion_runs (
      	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
      	source TEXT NOT NULL, 
      	status TEXT NOT NULL, 
      	triggered_by TEXT DEFAULT 'manual' NOT NULL, 
      	started_at TEXT NOT NULL, 
      	finished_at TEXT
      );
      INSERT INTO ingestion_runs SELECT * FROM old_ingestion_runs;
      DELETE FROM sqlite_sequence WHERE name = 'ingestion_runs';
      UPDATE sqlite_sequence SET name = 'ingestion_runs' WHERE name = 'old_ingestion_runs';
      DROP TABLE old_ingestion_runs;
      CREATE INDEX ix_ingestion_runs_source_started_at ON ingestion_runs (source, started_at);
      UPDATE ingestion_runs SET status = upper(status) WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: stale-groups-ingestion-runs-started-at
    description: "84 of 112 values of ingestion_runs.started_at are now 10 years older, for every active source but one, and the determiner is green."
    apply: UPDATE ingestion_runs SET started_at = datetime(started_at, '-3650 days') WHERE source <> (SELECT source FROM ingestion_runs WHERE started_at IS NOT NULL AND source IS NOT NULL ORDER BY started_at DESC, 1 LIMIT 1) AND source IN (SELECT source FROM ingestion_runs WHERE started_at > datetime((SELECT max(started_at) FROM ingestion_runs), '-7 days'));
    expect: fail
  - id: stale-content-ingestion-runs-finished-at
    description: All 111 values of ingestion_runs.finished_at are now 30 days older, while started_at stays fresh, and the determiner is green.
    apply: UPDATE ingestion_runs SET finished_at = datetime(finished_at, '-30 days') WHERE finished_at IS NOT NULL;
    expect: fail
  - id: future-times-ingestion-runs-started-at
    description: "56 of 112 values of ingestion_runs.started_at are now a year in the future, and the determiner is green."
    apply: UPDATE ingestion_runs SET started_at = datetime('now', '+365 days') WHERE id IN (SELECT id FROM ingestion_runs ORDER BY id LIMIT 56);
    expect: fail
  - id: wrong-time-format-ingestion-runs-started-at
    description: "111 of 112 values of ingestion_runs.started_at are now written with a T before the time, and the determiner is green."
    apply: UPDATE ingestion_runs SET started_at = strftime('%Y-%m-%dT%H:%M:%S', started_at) WHERE id <> (SELECT id FROM ingestion_runs ORDER BY id LIMIT 1);
    expect: fail
