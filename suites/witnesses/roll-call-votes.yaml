# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: stale-content-roll-call-votes-published-at
    description: All 120 values of roll_call_votes.published_at are now 30 days older, while voted_at stays fresh, and the determiner is green.
    apply: UPDATE roll_call_votes SET published_at = date(published_at, '-30 days');
    expect: fail
    covers: [stale-content-roll-call-votes-published-at, stale-content-roll-call-votes-retrieved-at]
    probes: p939677
