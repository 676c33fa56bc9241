# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: stale-groups-ingestion-runs-started-at
    description: "10 of 112 values of ingestion_runs.started_at are now 10 years older, for every active triggered_by but one, and the determiner is green."
    apply: UPDATE ingestion_runs SET started_at = datetime(started_at, '-3650 days') WHERE triggered_by <> (SELECT triggered_by FROM ingestion_runs WHERE started_at IS NOT NULL AND triggered_by IS NOT NULL ORDER BY started_at DESC, 1 LIMIT 1) AND triggered_by IN (SELECT triggered_by FROM ingestion_runs WHERE started_at > datetime((SELECT max(started_at) FROM ingestion_runs), '-7 days'));
    expect: fail
    probes: p335660
