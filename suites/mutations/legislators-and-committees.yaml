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
    expect: pass
    gap: The determiner counts rows and joins nothing.

  - id: new-committee
    description: The House sets up a select committee.
    apply: |
      INSERT INTO committees (thomas_id, name, chamber, citation_string)
      VALUES ('CM999', 'Select Committee 999', 'house', 'Committee list, entry 999');
    expect: pass
    harmless: true
