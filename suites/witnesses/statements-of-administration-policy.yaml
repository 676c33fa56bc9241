# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: stale-groups-saps-published-at
    description: "365 of 1,095 values of saps.published_at are now 10 years older, for every active position but one, and the determiner is green."
    apply: UPDATE saps SET published_at = date(published_at, '-3650 days') WHERE position <> (SELECT position FROM saps WHERE published_at IS NOT NULL AND position IS NOT NULL ORDER BY published_at DESC, 1 LIMIT 1) AND position IN (SELECT position FROM saps WHERE published_at > date((SELECT max(published_at) FROM saps), '-7 days'));
    expect: fail
    probes: pc62d25
  - id: null-slips-through-saps-retrieved-at
    description: A row of saps has published_at NULL, and the determiner is green.
    apply: UPDATE saps SET published_at = NULL WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT 1);
    expect: fail
    probes: p70e12c
