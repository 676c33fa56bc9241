# A statement every five days for fifteen years. One in fifty is on no numbered bill.
seed: |
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1095),
  days AS (SELECT i, date('now', (5 * i - 5477) || ' days') AS issued FROM n),
  statements AS (SELECT *, (strftime('%Y', issued) - 1787) / 2 AS congress FROM days)
  INSERT INTO saps
  SELECT 'sap:' || i, iif(i % 50, iif(i % 4, 'hr', 's') || (7 * i) || '-' || congress, NULL), congress, 'Statement ' || i,
         json_extract('["supports", "opposes", "veto threat"]', '$[' || (i % 3) || ']'),
         'https://omb.example/sap/' || i, 'OMB', issued, date(issued, '+1 day'), printf('%064x', i * 2654435761), 'SAP ' || i
  FROM statements;

guards:
  - {object: saps, aspects: [volume]}
  - {object: saps.bill_id, aspects: [presence]}
  - {object: saps.published_at, aspects: [freshness]}

mutations:
  - id: table-emptied
    description: The loader wiped the table.
    apply: DELETE FROM saps;
    expect: fail
  - id: bills-unlinked
    description: The page's layout changed, and no bill number is found.
    apply: UPDATE saps SET bill_id = NULL;
    expect: fail
  - id: bills-of-the-wrong-congress
    description: Bill numbers start again in each Congress, and the loader took all for the first.
    apply: UPDATE saps SET bill_id = replace(bill_id, '-' || congress, '-1');
    expect: fail
  - id: feed-stopped
    description: Nothing has been loaded for half a year.
    apply: DELETE FROM saps WHERE published_at > date('now', '-6 months');
    expect: fail

  # Whether this crosses the threshold depends on how many statements those years really had.
  - id: administration-archived
    description: A past administration's site moved to the archives, and a reload lost its four years.
    apply: DELETE FROM saps WHERE published_at BETWEEN date('now', '-8 years') AND date('now', '-4 years');
    expect: fail
    mode: remote-only

  - id: veto-threats-softened
    description: The classifier no longer recognises a veto threat.
    apply: UPDATE saps SET position = 'opposes' WHERE position = 'veto threat';
    expect: pass
    gap: Only a reader can tell whether a position was classified correctly.

  - id: new-statement
    description: The loader adds a statement.
    apply: |
      INSERT INTO saps (id, bill_id, congress, title, position, published_at, citation_string)
      SELECT 'sap:new', 'hr1-' || max(congress), max(congress), 'Statement on H.R. 1', 'supports', date('now'), 'SAP new' FROM saps;
    expect: pass
    harmless: true

  - id: null-values-saps-retrieved-at
    description: All 1,095 values of saps.retrieved_at are now NULL.
    apply: UPDATE saps SET retrieved_at = NULL;
    expect: fail

  - id: malformed-values-saps-congress
    description: In a few of the newest rows, saps.congress is an empty text.
    apply: UPDATE saps SET congress = '' WHERE id IN (SELECT id FROM saps ORDER BY published_at DESC, id DESC LIMIT 5);
    expect: fail

  - id: copied-rows-saps
    description: "547 of 1,095 rows of saps are now the same as the first row."
    apply: UPDATE saps SET bill_id = (SELECT bill_id FROM saps ORDER BY id LIMIT 1), congress = (SELECT congress FROM saps ORDER BY id LIMIT 1), title = (SELECT title FROM saps ORDER BY id LIMIT 1), position = (SELECT position FROM saps ORDER BY id LIMIT 1), source_url = (SELECT source_url FROM saps ORDER BY id LIMIT 1), source_org = (SELECT source_org FROM saps ORDER BY id LIMIT 1), published_at = (SELECT published_at FROM saps ORDER BY id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM saps ORDER BY id LIMIT 1), raw_sha256 = (SELECT raw_sha256 FROM saps ORDER BY id LIMIT 1), citation_string = (SELECT citation_string FROM saps ORDER BY id LIMIT 1) WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT (SELECT count(*) * 50 / 100 FROM saps));
    expect: fail

  - id: wrong-time-format-saps-published-at
    description: "547 of 1,095 values of saps.published_at are now written as epoch seconds."
    apply: UPDATE saps SET published_at = unixepoch(published_at) WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT (SELECT count(*) * 50 / 100 FROM saps));
    expect: fail

  - id: wrong-time-format-saps-retrieved-at
    description: "1,094 of 1,095 values of saps.retrieved_at are now written with slashes."
    apply: UPDATE saps SET retrieved_at = strftime('%Y/%m/%d', retrieved_at) WHERE id <> (SELECT id FROM saps ORDER BY id LIMIT 1);
    expect: fail

  - id: garbled-times-saps-retrieved-at
    description: All 1,095 values of saps.retrieved_at are now 'unknown'.
    apply: UPDATE saps SET retrieved_at = 'unknown';
    expect: fail

  - id: zero-values-saps-published-at
    description: "547 of 1,095 values of saps.published_at are now 1970-01-01."
    apply: UPDATE saps SET published_at = date(0, 'unixepoch') WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT (SELECT count(*) * 50 / 100 FROM saps));
    expect: fail
