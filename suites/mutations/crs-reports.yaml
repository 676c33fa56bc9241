# One report every ten hours, the newest today. Checksums are left out to keep the rows narrow.
seed: |
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 23211)
  INSERT INTO crs_reports (id, title, status, source_url, source_org, published_at, retrieved_at, citation_string)
  SELECT 'crs:R' || (25270 + i),
         json_extract('["Tariffs","Medicare","Defense","Energy","Housing","Elections","Wildfire"]', '$[' || (i % 7) || ']')
           || ' ' || json_extract('["Overview","Funding","Oversight","Primer","Trends"]', '$[' || (i % 5) || ']'),
         iif(i < 9000, 'archived', 'active'),
         'https://crs.example/R' || (25270 + i), 'CRS',
         date(julianday('now') - (23211 - i) / 2.4), date('now'), 'CRS R' || (25270 + i)
  FROM n;
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 47)
  INSERT INTO crs_report_chunks
  SELECT printf('crs:R%d#%d', 48481 - i / 4, i % 4), 'crs:R' || (48481 - i / 4), i % 4,
         printf('Section %d of report R%d.', i % 4 + 1, 48481 - i / 4)
  FROM n;

guards:
  - {object: crs_reports, aspects: [volume]}
  - {object: crs_reports.source_url, aspects: [presence], tolerance: 0%}
  - {object: crs_reports.title, aspects: [presence]}
  - {object: crs_reports_fts, aspects: [sync]}

mutations:
  - id: table-emptied
    description: The loader wiped the table and died before it loaded anything.
    apply: DELETE FROM crs_reports;
    expect: fail
  - id: table-renamed
    description: A migration renamed the table and never renamed it back.
    apply: ALTER TABLE crs_reports RENAME TO crs_reports_old;
    expect: fail
  - id: pagination-stopped-early
    description: The loader stopped paging, and the oldest 4,000 reports are gone.
    apply: DELETE FROM crs_reports WHERE rowid IN (SELECT rowid FROM crs_reports ORDER BY rowid LIMIT 4000);
    expect: fail
  - id: source-url-lost
    description: The newest report came without its source.
    apply: UPDATE crs_reports SET source_url = NULL WHERE id = (SELECT max(id) FROM crs_reports);
    expect: fail
  - id: search-index-emptied
    description: A rebuild of the search index got as far as emptying it.
    apply: INSERT INTO crs_reports_fts (crs_reports_fts) VALUES ('delete-all');
    expect: fail
  - id: insert-trigger-lost
    description: A table rebuild lost the trigger, so new reports cannot be found.
    apply: |
      DROP TRIGGER crs_reports_ai;
      INSERT INTO crs_reports (id, title, source_url, citation_string)
      VALUES ('crs:R99998', 'Spectrum Primer', 'https://crs.example/R99998', 'CRS R99998');
    expect: fail

  - id: titles-blanked
    description: The parser lost the titles of the newest reports.
    apply: UPDATE crs_reports SET title = '' WHERE id IN (SELECT id FROM crs_reports ORDER BY id DESC LIMIT 500);
    expect: pass
    gap: Titles are not checked yet.
    covers: [blank-values-crs-reports-title]

  - id: new-report
    description: The loader adds a report.
    apply: |
      INSERT INTO crs_reports (id, title, source_url, source_org, published_at, retrieved_at, citation_string)
      VALUES ('crs:R99999', 'Spectrum Overview', 'https://crs.example/R99999', 'CRS', date('now'), date('now'), 'CRS R99999');
    expect: pass
    harmless: true
