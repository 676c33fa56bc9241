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
    expect: pass
    gap: The determiner proves that the scheduler lives. A source's own spec must notice that it has gone stale.

  - id: manual-run
    description: An operator starts a run by hand.
    apply: INSERT INTO ingestion_runs (source, status, started_at) VALUES ('crs', 'running', datetime('now'));
    expect: pass
    harmless: true
