# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: copied-rows-saps
    description: "547 of 1,095 rows of saps are now the same as the first row, and the determiner is green."
    apply: UPDATE saps SET bill_id = (SELECT bill_id FROM saps ORDER BY id LIMIT 1), congress = (SELECT congress FROM saps ORDER BY id LIMIT 1), title = (SELECT title FROM saps ORDER BY id LIMIT 1), position = (SELECT position FROM saps ORDER BY id LIMIT 1), source_url = (SELECT source_url FROM saps ORDER BY id LIMIT 1), source_org = (SELECT source_org FROM saps ORDER BY id LIMIT 1), published_at = (SELECT published_at FROM saps ORDER BY id LIMIT 1), retrieved_at = (SELECT retrieved_at FROM saps ORDER BY id LIMIT 1), raw_sha256 = (SELECT raw_sha256 FROM saps ORDER BY id LIMIT 1), citation_string = (SELECT citation_string FROM saps ORDER BY id LIMIT 1) WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT 547);
    expect: fail
  - id: garbled-times-saps-published-at
    description: "547 of 1,095 values of saps.published_at are now 'unknown', and the determiner is green."
    apply: UPDATE saps SET published_at = 'unknown' WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT 547);
    expect: fail
  - id: stale-groups-saps-published-at
    description: "365 of 1,095 values of saps.published_at are now 10 years older, for every active position but one, and the determiner is green."
    apply: UPDATE saps SET published_at = date(published_at, '-3650 days') WHERE position <> (SELECT position FROM saps WHERE published_at IS NOT NULL AND position IS NOT NULL ORDER BY published_at DESC, 1 LIMIT 1) AND position IN (SELECT position FROM saps WHERE published_at > date((SELECT max(published_at) FROM saps), '-7 days'));
    expect: fail
  - id: future-times-saps-published-at
    description: All 1,095 values of saps.published_at are now a year in the future, and the determiner is green.
    apply: UPDATE saps SET published_at = date('now', '+365 days');
    expect: fail
  - id: wrong-time-format-saps-published-at
    description: "547 of 1,095 values of saps.published_at are now written with slashes, and the determiner is green."
    apply: UPDATE saps SET published_at = strftime('%Y/%m/%d', published_at) WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT 547);
    expect: fail
  - id: masked-saps
    description: All 1,095 values of saps.published_at are now 10 years older, then 1 of 1,095 values of saps.published_at is now a year in the future, and the determiner is green.
    apply: |-
      UPDATE saps SET published_at = date(published_at, '-3650 days');
      UPDATE saps SET published_at = date('now', '+365 days') WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT 1);
    expect: fail
