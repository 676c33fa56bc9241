# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: join-drops-rows-roll-call-member-votes-vote-id
    description: Red when roll_call_member_votes.position is 'nay' in one row. Green again once its vote_id has no partner in roll_call_votes.
    apply: |-
      DELETE FROM roll_call_votes WHERE id IN (SELECT vote_id FROM roll_call_member_votes WHERE (vote_id, bioguide_id) IN (SELECT vote_id, bioguide_id FROM roll_call_member_votes ORDER BY vote_id DESC, bioguide_id DESC LIMIT 1));
      UPDATE roll_call_member_votes SET position = 'nay' WHERE (vote_id, bioguide_id) IN (SELECT vote_id, bioguide_id FROM roll_call_member_votes ORDER BY vote_id DESC, bioguide_id DESC LIMIT 1);
    expect: fail
    probes: p939677
