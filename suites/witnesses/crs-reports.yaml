# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: stale-entries-crs-reports-fts
    description: Without the trigger crs_reports_au, 11,605 of 23,211 values of crs_reports.title are rewritten, and crs_reports_fts still has the old, and the determiner is green.
    apply: |-
      DROP TRIGGER crs_reports_au;
      UPDATE crs_reports SET title = 'rewritten' WHERE id IN (SELECT id FROM crs_reports ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM crs_reports));
    expect: fail
    probes: pbc1328
