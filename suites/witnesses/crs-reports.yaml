# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: dropped-trigger-crs-reports-ai
    description: The trigger crs_reports_ai on crs_reports is gone, and the determiner is green.
    apply: DROP TRIGGER crs_reports_ai;
    expect: fail
    covers: [dropped-trigger-crs-reports-ai, dropped-trigger-crs-reports-ad, dropped-trigger-crs-reports-au]
  - id: copied-rows-crs-reports
    description: "23,210 of 23,211 rows of crs_reports are now the same as the first row, and the determiner is green."
    apply: UPDATE crs_reports SET title = (SELECT title FROM crs_reports ORDER BY id LIMIT 1), status = (SELECT status FROM crs_reports ORDER BY id LIMIT 1), source_url = (SELECT source_url FROM crs_reports ORDER BY id LIMIT 1), source_org = (SELECT source_org FROM crs_reports ORDER BY id LIMIT 1), published_at = (SELECT published_at FROM crs_reports ORDER BY id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM crs_reports ORDER BY id LIMIT 1), citation_string = (SELECT citation_string FROM crs_reports ORDER BY id LIMIT 1);
    expect: fail
  - id: junk-rows-crs-reports
    description: All 23,211 rows of crs_reports are now junk in title, source_url, citation_string, and the determiner is green.
    apply: UPDATE crs_reports SET title = 'junk', source_url = 'junk', citation_string = 'junk';
    expect: fail
  - id: null-values-crs-reports-title
    description: Without the NOT NULL on title, all 23,211 values of crs_reports.title are now NULL, and the determiner is green.
    apply: |-
      CREATE TABLE old_crs_reports AS SELECT rowid, * FROM crs_reports;
      DROP TABLE crs_reports;
      CREATE TABLE crs_reports (
                  id TEXT NOT NULL PRIMARY KEY,
                  title TEXT,
                  status TEXT NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'archived')),
                  source_url TEXT,
                  source_org TEXT,
                  published_at TEXT,
                  retrieved_at TEXT,
                  raw_sha256 TEXT,
                  citation_string TEXT NOT NULL
              );
      INSERT INTO crs_reports (rowid, id, title, status, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT * FROM old_crs_reports;
      DROP TABLE old_crs_reports;
      CREATE TRIGGER crs_reports_ai AFTER INSERT ON crs_reports BEGIN INSERT INTO crs_reports_fts (rowid, title) VALUES (new.rowid, new.title); END;
      CREATE TRIGGER crs_reports_ad AFTER DELETE ON crs_reports BEGIN INSERT INTO crs_reports_fts (crs_reports_fts, rowid, title) VALUES ('delete', old.rowid, old.title); END;
      CREATE TRIGGER crs_reports_au AFTER UPDATE OF title ON crs_reports BEGIN INSERT INTO crs_reports_fts (crs_reports_fts, rowid, title) VALUES ('delete', old.rowid, old.title); INSERT INTO crs_reports_fts (rowid, title) VALUES (new.rowid, new.title); END;
      UPDATE crs_reports SET title = NULL;
    expect: fail
  - id: lost-not-null-crs-reports-title
    description: crs_reports has lost its NOT NULL on title, and the determiner is green.
    apply: |-
      CREATE TABLE old_crs_reports AS SELECT rowid, * FROM crs_reports;
      DROP TABLE crs_reports;
      CREATE TABLE crs_reports (
                  id TEXT NOT NULL PRIMARY KEY,
                  title TEXT,
                  status TEXT NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'archived')),
                  source_url TEXT,
                  source_org TEXT,
                  published_at TEXT,
                  retrieved_at TEXT,
                  raw_sha256 TEXT,
                  citation_string TEXT NOT NULL
              );
      INSERT INTO crs_reports (rowid, id, title, status, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT * FROM old_crs_reports;
      DROP TABLE old_crs_reports;
      CREATE TRIGGER crs_reports_ai AFTER INSERT ON crs_reports BEGIN INSERT INTO crs_reports_fts (rowid, title) VALUES (new.rowid, new.title); END;
      CREATE TRIGGER crs_reports_ad AFTER DELETE ON crs_reports BEGIN INSERT INTO crs_reports_fts (crs_reports_fts, rowid, title) VALUES ('delete', old.rowid, old.title); END;
      CREATE TRIGGER crs_reports_au AFTER UPDATE OF title ON crs_reports BEGIN INSERT INTO crs_reports_fts (crs_reports_fts, rowid, title) VALUES ('delete', old.rowid, old.title); INSERT INTO crs_reports_fts (rowid, title) VALUES (new.rowid, new.title); END;
    expect: fail
  - id: blank-values-crs-reports-source-url
    description: All 23,211 values of crs_reports.source_url are now '', and the determiner is green.
    apply: UPDATE crs_reports SET source_url = '';
    expect: fail
  - id: placeholder-values-crs-reports-title
    description: All 23,211 values of crs_reports.title are now 'N/A', and the determiner is green.
    apply: UPDATE crs_reports SET title = 'N/A';
    expect: fail
  - id: placeholder-values-crs-reports-source-url
    description: All 23,211 values of crs_reports.source_url are now 'N/A', and the determiner is green.
    apply: UPDATE crs_reports SET source_url = 'N/A';
    expect: fail
  - id: stale-entries-crs-reports-fts
    description: Without the trigger crs_reports_au, all 23,211 values of crs_reports.title are rewritten, and crs_reports_fts still has the old, and the determiner is green.
    apply: |-
      DROP TRIGGER crs_reports_au;
      UPDATE crs_reports SET title = 'rewritten';
    expect: fail
  - id: masked-crs-reports
    description: "23,210 of 23,211 rows of crs_reports are gone, then 23,210 copies of the last row are added, and the determiner is green."
    apply: |-
      DELETE FROM crs_reports WHERE id <> (SELECT id FROM crs_reports ORDER BY id LIMIT 1);
      WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 23210) INSERT INTO crs_reports (id, title, status, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT 'copy' || n || '-' || id, title, status, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string FROM _series, (SELECT * FROM crs_reports ORDER BY id DESC LIMIT 1) AS kept;
    expect: fail
