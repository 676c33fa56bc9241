id: crs-reports
title: Congressional Research Service reports
category: source
status: shipped
priority: p0
why: Reports are the corpus's main source of analysis. An answer that cites one must link to it.
user_stories:
  - As a researcher, I search reports by title and follow each hit to its source.
acceptance_criteria:
  - At least 20,000 reports are loaded.
  - Every report has a source URL.
  - Every report is in the full-text index.
out_of_scope:
  - Earlier versions of a revised report.
routine_eligible: true
success_determiner:
  kind: sql
  query: SELECT count(*) FROM crs_reports
  compare: {op: gte, value: 20000}
  expect: At least 20,000 reports are loaded, each with its source and in the search index.
  probe:
    - label: every report has a source URL
      query: SELECT count(*) FROM crs_reports WHERE source_url IS NULL
      compare: {op: eq, value: 0}
    # count(*) on crs_reports_fts itself would count crs_reports, its content table.
    - label: the search index holds every report
      query: SELECT (SELECT count(*) FROM crs_reports_fts_docsize), (SELECT count(*) FROM crs_reports)
      compare: {op: eq_col, value: 1}
    - {rule: no-gaps, table: crs_reports, clock: published_at, every: 1d}  # held on 122 of 122 days
    - {rule: batch-size, table: crs_reports, clock: published_at, every: 7d, at_least: 33%, at_most: 400%, delay: 7d}  # held on 117 of 117 weeks
    - {rule: values, table: crs_reports, columns: [source_url], are: not-blank}  # held on all 23,211 rows
    - {rule: usual-values, table: crs_reports, column: source_url, repeats: 55%, odd: 50%, length: 3,
       clock: published_at, every: 7d, delay: 7d}  # held on 119 of 119 weeks
    - {rule: each-group, table: crs_reports,
       holds: 'NOT EXISTS (SELECT 1 FROM (SELECT rowid AS _key, title AS _text FROM crs_reports ORDER BY 1 DESC LIMIT 200) WHERE _text GLOB ''*[A-Za-z][A-Za-z][A-Za-z]*'' AND NOT EXISTS (SELECT 1 FROM crs_reports_fts WHERE title MATCH ''"'' || replace(_text, ''"'', ''""'') || ''"'' AND rowid = _key))',
       means: crs_reports_fts has the present title}
    - {rule: values, table: crs_reports, columns: [source_url], are: not-placeholders}  # held on all 23,211 rows
    - {rule: arrives, table: crs_reports, within: 43h, clock: published_at}  # held on 122 of 122 days
    - {rule: unique, table: crs_reports,
       columns: [source_url, citation_string, published_at, title, status, source_org], tolerance: 20%, strays: 3,
       clock: published_at, last: 7d}  # held on all 5,000 of the newest rows
    - {rule: unique, table: crs_reports, columns: [source_url], tolerance: 20%, strays: 3}  # held on all 23,211 rows
