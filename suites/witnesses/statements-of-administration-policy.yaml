# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: null-slips-through-saps-retrieved-at
    description: A row of saps has published_at NULL, and the determiner is green.
    apply: UPDATE saps SET published_at = NULL WHERE id IN (SELECT id FROM saps ORDER BY id DESC LIMIT 1);
    expect: fail
    probes: p70e12c
