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
  - {object: crs_reports.source_url, aspects: [presence], tolerance: 0%}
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

  - id: new-report
    description: The loader adds a report.
    apply: |
      INSERT INTO crs_reports (id, title, source_url, source_org, published_at, retrieved_at, citation_string)
      VALUES ('crs:R99999', 'Spectrum Overview', 'https://crs.example/R99999', 'CRS', date('now'), date('now'), 'CRS R99999');
    expect: pass
    harmless: true

  - id: missing-day-crs-reports
    description: One day of the last week is missing from crs_reports.
    apply: DELETE FROM crs_reports WHERE (unixepoch(published_at)) / 86400 = ((SELECT unixepoch(max(published_at)) FROM crs_reports WHERE published_at < date(unixepoch('now') + 172800, 'unixepoch'))) / 86400 - 3;
    expect: fail

  - id: short-batch-crs-reports
    description: The newest complete week of crs_reports has one row.
    apply: DELETE FROM crs_reports WHERE (unixepoch(published_at)) / 604800 = (SELECT judged FROM (SELECT newest, CASE WHEN newest < (unixepoch('now') - 604800) / 604800 THEN newest ELSE newest - 1 END AS judged FROM (SELECT ((SELECT unixepoch(max(published_at)) FROM crs_reports WHERE published_at < date(unixepoch('now') + 172800, 'unixepoch'))) / 604800 AS newest) AS _last) AS _bounds) AND id NOT IN (SELECT id FROM crs_reports WHERE (unixepoch(published_at)) / 604800 = (SELECT judged FROM (SELECT newest, CASE WHEN newest < (unixepoch('now') - 604800) / 604800 THEN newest ELSE newest - 1 END AS judged FROM (SELECT ((SELECT unixepoch(max(published_at)) FROM crs_reports WHERE published_at < date(unixepoch('now') + 172800, 'unixepoch'))) / 604800 AS newest) AS _last) AS _bounds) ORDER BY id LIMIT 1);
    expect: fail

  - id: blank-values-crs-reports-source-url
    description: All 23,211 values of crs_reports.source_url are now ''.
    apply: UPDATE crs_reports SET source_url = '';
    expect: fail

  - id: stuck-value-crs-reports-source-url
    description: In the newest week, crs_reports.source_url has one value throughout.
    apply: UPDATE crs_reports SET source_url = (SELECT source_url FROM crs_reports ORDER BY id LIMIT 1) WHERE unixepoch(published_at) >= (SELECT judged FROM (SELECT newest, CASE WHEN newest < (unixepoch('now') - 604800) / 604800 THEN newest ELSE newest - 1 END AS judged FROM (SELECT ((SELECT unixepoch(max(published_at)) FROM crs_reports WHERE published_at < date(unixepoch('now') + 172800, 'unixepoch'))) / 604800 AS newest) AS _last) AS _bounds) * 604800;
    expect: fail

  - id: stale-entries-crs-reports-fts-f87f9d
    description: Without the trigger crs_reports_au, all 23,211 values of crs_reports.title are rewritten, and crs_reports_fts still has the old.
    apply: |-
      DROP TRIGGER crs_reports_au;
      UPDATE crs_reports SET title = 'rewritten';
    expect: fail

  - id: copied-rows-crs-reports
    description: "23,210 of 23,211 rows of crs_reports are now the same as the first row."
    apply: UPDATE crs_reports SET title = (SELECT title FROM crs_reports ORDER BY id LIMIT 1), status = (SELECT status FROM crs_reports ORDER BY id LIMIT 1), source_url = (SELECT source_url FROM crs_reports ORDER BY id LIMIT 1), source_org = (SELECT source_org FROM crs_reports ORDER BY id LIMIT 1), published_at = (SELECT published_at FROM crs_reports ORDER BY id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM crs_reports ORDER BY id LIMIT 1), citation_string = (SELECT citation_string FROM crs_reports ORDER BY id LIMIT 1);
    expect: fail

  - id: placeholder-values-crs-reports-source-url
    description: All 23,211 values of crs_reports.source_url are now 'N/A'.
    apply: UPDATE crs_reports SET source_url = 'N/A';
    expect: fail

  - id: masked-crs-reports
    description: "23,210 of 23,211 rows of crs_reports are gone, then 23,210 copies of the first row are added."
    apply: |-
      DELETE FROM crs_reports WHERE id <> (SELECT id FROM crs_reports ORDER BY id LIMIT 1);
      WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 23210) INSERT INTO crs_reports (id, title, status, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT 'copy' || n || '-' || id, title, status, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string FROM _series, (SELECT * FROM crs_reports ORDER BY id LIMIT 1) AS kept;
    expect: fail

  - id: junk-rows-crs-reports
    description: All 23,211 rows of crs_reports are now junk in title, source_url, citation_string.
    apply: UPDATE crs_reports SET title = 'junk', source_url = 'junk', citation_string = 'junk';
    expect: fail

  - id: copied-rows-crs-reports-befcb9
    description: "11,604 of 23,211 rows of crs_reports are now the same as the first row."
    apply: UPDATE crs_reports SET title = (SELECT title FROM crs_reports ORDER BY id LIMIT 1), status = (SELECT status FROM crs_reports ORDER BY id LIMIT 1), source_url = (SELECT source_url FROM crs_reports ORDER BY id LIMIT 1), source_org = (SELECT source_org FROM crs_reports ORDER BY id LIMIT 1), published_at = (SELECT published_at FROM crs_reports ORDER BY id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM crs_reports ORDER BY id LIMIT 1), citation_string = (SELECT citation_string FROM crs_reports ORDER BY id LIMIT 1) WHERE id IN (SELECT id FROM crs_reports ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM crs_reports));
    expect: fail

  - id: junk-rows-crs-reports-153b9a
    description: "11,605 of 23,211 rows of crs_reports are now junk in title, source_url, citation_string."
    apply: UPDATE crs_reports SET title = 'junk', source_url = 'junk', citation_string = 'junk' WHERE id IN (SELECT id FROM crs_reports ORDER BY id LIMIT (SELECT count(*) * 50 / 100 FROM crs_reports));
    expect: fail
