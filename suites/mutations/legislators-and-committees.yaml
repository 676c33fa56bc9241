# Only the 535 members in office have a term. Checksums are left out to keep the rows narrow.
seed: |
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12780)
  INSERT INTO legislators (bioguide_id, full_name, source_url, source_org, retrieved_at, citation_string)
  SELECT 'X' || (900000 + i), 'Member ' || i, 'https://bio.example/' || i, 'Bioguide', date('now'), 'Bioguide ' || i
  FROM n;
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 535)
  INSERT INTO legislator_terms (bioguide_id, chamber, state, start_date, end_date)
  SELECT 'X' || (900000 + i), iif(i <= 100, 'senate', 'house'), substr('CATXFLNYPAILOHGANCMI', i % 10 * 2 + 1, 2),
         date('now', '-1 year'), date('now', iif(i <= 100, '+5 years', '+1 year'))
  FROM n;
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 229)
  INSERT INTO committees
  SELECT printf('CM%03d', i), 'Committee ' || i, CASE WHEN i < 5 THEN 'joint' WHEN i < 95 THEN 'senate' ELSE 'house' END,
         'https://committees.example/' || i, 'Congress', date('now', '-1 year'), date('now'),
         printf('%064x', i * 2654435761), 'Committee list, entry ' || i
  FROM n;
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 3878)
  INSERT INTO committee_memberships
  SELECT printf('CM%03d', i / 17), 'X' || (900001 + iif(i / 17 < 95, i % 100, 100 + i % 435)),
         iif(i % 17 < 9, 'majority', 'minority')
  FROM n;

guards:
  - {object: legislators, aspects: [volume]}
  - {object: committees, aspects: [volume]}
  - {object: committee_memberships, aspects: [volume]}
  - {object: committee_memberships.bioguide_id, aspects: [references]}

mutations:
  - id: only-sitting-members
    description: The loader read the file of current members and skipped the historical one.
    apply: |
      DELETE FROM legislators
      WHERE bioguide_id NOT IN (SELECT bioguide_id FROM legislator_terms WHERE end_date >= date('now'));
    expect: fail
  - id: terms-ran-out
    description: A new Congress convened, and the House's new terms were never loaded.
    apply: UPDATE legislator_terms SET end_date = date('now', '-1 day') WHERE chamber = 'house' AND end_date >= date('now');
    expect: fail
  - id: senate-committees-lost
    description: One chamber's committees are gone.
    apply: DELETE FROM committees WHERE chamber = 'senate';
    expect: fail
  - id: minority-seats-lost
    description: The parser read only the first list of each committee's members.
    apply: DELETE FROM committee_memberships WHERE side = 'minority';
    expect: fail
  - id: memberships-dropped
    description: A downgrade dropped the table.
    apply: DROP TABLE committee_memberships;
    expect: fail

  - id: seats-of-nobody
    description: Ids changed their case, so no seat joins to a legislator.
    apply: UPDATE committee_memberships SET bioguide_id = lower(bioguide_id);
    expect: fail

  - id: new-committee
    description: The House sets up a select committee.
    apply: |
      INSERT INTO committees (thomas_id, name, chamber, citation_string)
      VALUES ('CM999', 'Select Committee 999', 'house', 'Committee list, entry 999');
    expect: pass
    harmless: true

  - id: null-values-committee-memberships-bioguide-id
    description: Without the NOT NULL on bioguide_id, all 3,879 values of committee_memberships.bioguide_id are now NULL.
    apply: |-
      CREATE TABLE old_committee_memberships AS SELECT rowid, * FROM committee_memberships;
      DROP TABLE committee_memberships;
      CREATE TABLE committee_memberships (
                  thomas_id TEXT NOT NULL REFERENCES committees (thomas_id) ON DELETE CASCADE,
                  bioguide_id TEXT REFERENCES legislators (bioguide_id),
                  side TEXT NOT NULL CHECK (side IN ('majority', 'minority'))
              );
      INSERT INTO committee_memberships (rowid, thomas_id, bioguide_id, side) SELECT * FROM old_committee_memberships;
      DROP TABLE old_committee_memberships;
      UPDATE committee_memberships SET bioguide_id = NULL;
    expect: fail

  - id: orphans-committee-memberships-bioguide-id
    description: All 3,879 values of committee_memberships.bioguide_id are now missing from legislators.bioguide_id.
    apply: |-
      CREATE TABLE old_committee_memberships AS SELECT rowid, * FROM committee_memberships;
      DROP TABLE committee_memberships;
      CREATE TABLE committee_memberships (
                  thomas_id TEXT NOT NULL REFERENCES committees (thomas_id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  side TEXT NOT NULL CHECK (side IN ('majority', 'minority'))
              );
      INSERT INTO committee_memberships (rowid, thomas_id, bioguide_id, side) SELECT * FROM old_committee_memberships;
      DROP TABLE old_committee_memberships;
      UPDATE committee_memberships SET bioguide_id = 'gone-' || bioguide_id;
    expect: fail

  - id: lost-parents-committee-memberships-bioguide-id
    description: The parent in legislators of the newest row of committee_memberships is gone.
    apply: DELETE FROM legislators WHERE (bioguide_id) IN (SELECT bioguide_id FROM committee_memberships WHERE bioguide_id IS NOT NULL ORDER BY thomas_id DESC, bioguide_id DESC LIMIT 1);
    expect: fail

  - id: copied-rows-committees
    description: "229 of 230 rows of committees are now the same as the first row."
    apply: UPDATE committees SET name = (SELECT name FROM committees ORDER BY thomas_id LIMIT 1), chamber = (SELECT chamber FROM committees ORDER BY thomas_id LIMIT 1), source_url = (SELECT source_url FROM committees ORDER BY thomas_id LIMIT 1), source_org = (SELECT source_org FROM committees ORDER BY thomas_id LIMIT 1), published_at = (SELECT published_at FROM committees ORDER BY thomas_id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM committees ORDER BY thomas_id LIMIT 1), raw_sha256 = (SELECT raw_sha256 FROM committees ORDER BY thomas_id LIMIT 1), citation_string = (SELECT citation_string FROM committees ORDER BY thomas_id LIMIT 1);
    expect: fail

  - id: copied-rows-legislator-terms
    description: Without the UNIQUE (bioguide_id, start_date), 534 of 535 rows of legislator_terms are now the same as the first row.
    apply: |-
      CREATE TABLE old_legislator_terms AS SELECT * FROM legislator_terms;
      DROP TABLE legislator_terms;
      CREATE TABLE legislator_terms (
                  id INTEGER PRIMARY KEY,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id) ON DELETE CASCADE,
                  chamber TEXT NOT NULL CHECK (chamber IN ('house', 'senate')),
                  state TEXT NOT NULL,
                  start_date TEXT NOT NULL,
                  end_date TEXT NOT NULL
              );
      INSERT INTO legislator_terms SELECT * FROM old_legislator_terms;
      DROP TABLE old_legislator_terms;
      UPDATE legislator_terms SET bioguide_id = (SELECT bioguide_id FROM legislator_terms ORDER BY id LIMIT 1), chamber = (SELECT chamber FROM legislator_terms ORDER BY id LIMIT 1), state = (SELECT state FROM legislator_terms ORDER BY id LIMIT 1), start_date = (SELECT start_date FROM legislator_terms ORDER BY id LIMIT 1), end_date = (SELECT end_date FROM legislator_terms ORDER BY id LIMIT 1);
    expect: fail

  - id: copied-rows-legislators
    description: "12,779 of 12,780 rows of legislators are now the same as the first row."
    apply: UPDATE legislators SET full_name = (SELECT full_name FROM legislators ORDER BY bioguide_id LIMIT 1), source_url = (SELECT source_url FROM legislators ORDER BY bioguide_id LIMIT 1), source_org = (SELECT source_org FROM legislators ORDER BY bioguide_id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM legislators ORDER BY bioguide_id LIMIT 1), citation_string = (SELECT citation_string FROM legislators ORDER BY bioguide_id LIMIT 1);
    expect: fail

  - id: lost-foreign-key-committee-memberships-bioguide-id
    description: committee_memberships has lost its FOREIGN KEY (bioguide_id).
    apply: |-
      CREATE TABLE old_committee_memberships AS SELECT rowid, * FROM committee_memberships;
      DROP TABLE committee_memberships;
      CREATE TABLE committee_memberships (
                  thomas_id TEXT NOT NULL REFERENCES committees (thomas_id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL,
                  side TEXT NOT NULL CHECK (side IN ('majority', 'minority')),
                  PRIMARY KEY (thomas_id, bioguide_id)
              );
      INSERT INTO committee_memberships (rowid, thomas_id, bioguide_id, side) SELECT * FROM old_committee_memberships;
      DROP TABLE old_committee_memberships;
    expect: fail

  - id: wrong-time-format-legislator-terms-end-date
    description: "534 of 535 values of legislator_terms.end_date are now written with slashes."
    apply: UPDATE legislator_terms SET end_date = strftime('%Y/%m/%d', end_date) WHERE id <> (SELECT id FROM legislator_terms ORDER BY id LIMIT 1);
    expect: fail

  - id: masked-committee-memberships
    description: Without the PRIMARY KEY (thomas_id, bioguide_id), 3,878 of 3,879 rows of committee_memberships are gone, then 3,878 copies of the first row are added.
    apply: |-
      CREATE TABLE old_committee_memberships AS SELECT rowid, * FROM committee_memberships;
      DROP TABLE committee_memberships;
      CREATE TABLE committee_memberships (
                  thomas_id TEXT NOT NULL REFERENCES committees (thomas_id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  side TEXT NOT NULL CHECK (side IN ('majority', 'minority'))
              );
      INSERT INTO committee_memberships (rowid, thomas_id, bioguide_id, side) SELECT * FROM old_committee_memberships;
      DROP TABLE old_committee_memberships;
      DELETE FROM committee_memberships WHERE (thomas_id, bioguide_id) <> (SELECT thomas_id, bioguide_id FROM committee_memberships ORDER BY thomas_id, bioguide_id LIMIT 1);
      WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 3878) INSERT INTO committee_memberships (thomas_id, bioguide_id, side) SELECT thomas_id, bioguide_id, side FROM _series, (SELECT * FROM committee_memberships ORDER BY thomas_id, bioguide_id LIMIT 1) AS kept;
    expect: fail

  - id: masked-committees
    description: "229 of 230 rows of committees are gone, then 229 copies of the first row are added."
    apply: |-
      DELETE FROM committees WHERE thomas_id <> (SELECT thomas_id FROM committees ORDER BY thomas_id LIMIT 1);
      WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 229) INSERT INTO committees (thomas_id, name, chamber, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT 'copy' || n || '-' || thomas_id, name, chamber, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string FROM _series, (SELECT * FROM committees ORDER BY thomas_id LIMIT 1) AS kept;
    expect: fail

  - id: masked-legislator-terms
    description: Without the UNIQUE (bioguide_id, start_date), 534 of 535 rows of legislator_terms are gone, then 534 copies of the first row are added.
    apply: |-
      CREATE TABLE old_legislator_terms AS SELECT * FROM legislator_terms;
      DROP TABLE legislator_terms;
      CREATE TABLE legislator_terms (
                  id INTEGER PRIMARY KEY,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id) ON DELETE CASCADE,
                  chamber TEXT NOT NULL CHECK (chamber IN ('house', 'senate')),
                  state TEXT NOT NULL,
                  start_date TEXT NOT NULL,
                  end_date TEXT NOT NULL
              );
      INSERT INTO legislator_terms SELECT * FROM old_legislator_terms;
      DROP TABLE old_legislator_terms;
      DELETE FROM legislator_terms WHERE id <> (SELECT id FROM legislator_terms ORDER BY id LIMIT 1);
      WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 534) INSERT INTO legislator_terms (bioguide_id, chamber, state, start_date, end_date) SELECT bioguide_id, chamber, state, start_date, end_date FROM _series, (SELECT * FROM legislator_terms ORDER BY id LIMIT 1) AS kept;
    expect: fail

  - id: masked-legislators
    description: "12,779 of 12,780 rows of legislators are gone, then 12,779 copies of the first row are added."
    apply: |-
      DELETE FROM legislators WHERE bioguide_id <> (SELECT bioguide_id FROM legislators ORDER BY bioguide_id LIMIT 1);
      WITH RECURSIVE _series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM _series WHERE n < 12779) INSERT INTO legislators (bioguide_id, full_name, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT 'copy' || n || '-' || bioguide_id, full_name, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string FROM _series, (SELECT * FROM legislators ORDER BY bioguide_id LIMIT 1) AS kept;
    expect: fail

  - id: garbled-times-legislator-terms-end-date
    description: All 535 values of legislator_terms.end_date are now 'unknown'.
    apply: UPDATE legislator_terms SET end_date = 'unknown';
    expect: fail

  - id: junk-rows-committees
    description: All 230 rows of committees are now junk in 4 columns.
    apply: UPDATE committees SET name = 'junk', source_url = 'junk', raw_sha256 = 'junk', citation_string = 'junk';
    expect: fail

  - id: junk-rows-legislators
    description: All 12,780 rows of legislators are now junk in full_name, source_url, citation_string.
    apply: UPDATE legislators SET full_name = 'junk', source_url = 'junk', citation_string = 'junk';
    expect: fail

  - id: copied-rows-legislators-a8fbed
    description: "6,390 of 12,780 rows of legislators are now the same as the first row."
    apply: UPDATE legislators SET full_name = (SELECT full_name FROM legislators ORDER BY bioguide_id LIMIT 1), source_url = (SELECT source_url FROM legislators ORDER BY bioguide_id LIMIT 1), source_org = (SELECT source_org FROM legislators ORDER BY bioguide_id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM legislators ORDER BY bioguide_id LIMIT 1), citation_string = (SELECT citation_string FROM legislators ORDER BY bioguide_id LIMIT 1) WHERE bioguide_id IN (SELECT bioguide_id FROM legislators ORDER BY bioguide_id DESC LIMIT (SELECT count(*) * 50 / 100 FROM legislators));
    expect: fail

  - id: junk-rows-legislators-267a07
    description: "6,390 of 12,780 rows of legislators are now junk in full_name, source_url, citation_string."
    apply: UPDATE legislators SET full_name = 'junk', source_url = 'junk', citation_string = 'junk' WHERE bioguide_id IN (SELECT bioguide_id FROM legislators ORDER BY bioguide_id DESC LIMIT (SELECT count(*) * 50 / 100 FROM legislators));
    expect: fail
