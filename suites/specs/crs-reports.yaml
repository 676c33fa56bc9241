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
