id: substrate-cron-scheduler
title: Scheduled ingestion
category: substrate
status: shipped
priority: p1
why: When the scheduler stops, nothing fails. The corpus only grows old, and a run started by hand hides even that.
user_stories:
  - As an operator, I learn within a day that the loaders are no longer being started.
acceptance_criteria:
  - A run that the scheduler started in the last 24 hours has succeeded.
  - No run has been going for more than 6 hours.
out_of_scope:
  - Retrying a failed run.
routine_eligible: true
success_determiner:
  kind: sql
  query: |
    SELECT count(*) FROM ingestion_runs
    WHERE triggered_by = 'scheduler' AND status = 'succeeded'
      AND julianday(started_at) BETWEEN julianday('now', '-24 hours') AND julianday('now', '+5 minutes')
  compare: {op: gte, value: 1}
  expect: The scheduler started a successful run in the last 24 hours, and no run hangs.
  probe:
    - label: no run hangs
      query: |
        SELECT id, source, started_at FROM ingestion_runs
        WHERE status = 'running' AND julianday(started_at) < julianday('now', '-6 hours')
      compare: no-rows
    - {rule: not-null, table: ingestion_runs, columns: [triggered_by]}  # held on all 112 rows
    - {rule: arrives, table: ingestion_runs, within: 2d, clock: started_at, per: source}  # your check wants recent rows
    - {rule: each-row, table: ingestion_runs, holds: started_at <= finished_at}  # held on all 111 rows
    - {rule: values, table: ingestion_runs, columns: [triggered_by], are: not-blank}  # held on all 112 rows
    - {rule: values, table: ingestion_runs, columns: [started_at], ahead: 30m}  # held on all 112 rows
    - {rule: declared, table: ingestion_runs, not_null: [triggered_by], has: [triggered_by DEFAULT]}
    - {rule: values, table: ingestion_runs, columns: [started_at], are: times}  # held on all 112 rows
    - {rule: values, table: ingestion_runs, columns: [triggered_by], are: not-artefacts}  # held on all 112 rows
