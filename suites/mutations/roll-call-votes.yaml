# A vote a week, in each chamber in turn. A chamber has five members here.
seed: |
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9)
  INSERT INTO legislators (bioguide_id, full_name, source_url, source_org, retrieved_at, citation_string)
  SELECT 'X' || (900000 + i), 'Member ' || i, 'https://bio.example/' || i, 'Bioguide', date('now'), 'Bioguide ' || i
  FROM n;
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120),
  votes AS (SELECT i, iif(i % 2, 'house', 'senate') AS chamber, datetime('now', (7 * i - 841) || ' days') AS held FROM n)
  INSERT INTO roll_call_votes
  SELECT 'vote:' || chamber || '-' || i, chamber, (strftime('%Y', held) - 1787) / 2,
         json_extract('["On Passage", "On the Amendment", "On the Motion"]', '$[' || (i % 3) || ']'),
         1 + i % 3, 3 - i % 3, held,
         'https://votes.example/' || i, iif(i % 2, 'House Clerk', 'Senate'), date(held), datetime(held, '+6 hours'),
         printf('%064x', i * 2654435761), 'Roll call ' || i
  FROM votes;
  INSERT INTO roll_call_member_votes
  SELECT v.id, 'X' || (900000 + iif(v.chamber = 'house', 0, 5) + (seat.value + v.rowid) % 5),
         CASE WHEN seat.value < v.yeas THEN 'yea' WHEN seat.value < v.yeas + v.nays THEN 'nay' ELSE 'not voting' END
  FROM roll_call_votes AS v, json_each('[0, 1, 2, 3, 4]') AS seat;

guards:
  - {object: roll_call_votes, aspects: [volume]}
  - {object: roll_call_votes.voted_at, aspects: [freshness]}
  - {object: roll_call_member_votes.bioguide_id, aspects: [references], tolerance: 0%}

mutations:
  - id: votes-emptied
    description: The loader wiped both tables.
    apply: DELETE FROM roll_call_member_votes; DELETE FROM roll_call_votes;
    expect: fail
  - id: positions-lost
    description: The newest vote has a tally and no members.
    apply: DELETE FROM roll_call_member_votes WHERE vote_id = (SELECT id FROM roll_call_votes ORDER BY voted_at DESC, id LIMIT 1);
    expect: fail
  - id: tallies-swapped
    description: The parser took the nays for the yeas.
    apply: UPDATE roll_call_votes SET yeas = nays, nays = yeas;
    expect: fail
  - id: unknown-legislator
    description: A member's votes carry an id that no legislator has.
    apply: UPDATE roll_call_member_votes SET bioguide_id = 'S999' WHERE bioguide_id = (SELECT min(bioguide_id) FROM roll_call_member_votes);
    expect: fail
  - id: senate-feed-stopped
    description: The House's votes keep coming and hide that the Senate's have stopped.
    apply: DELETE FROM roll_call_votes WHERE chamber = 'senate' AND voted_at > datetime('now', '-90 days');
    expect: fail

  # On the seed the count alone would catch this. A loaded system keeps thousands of votes, and only the hole shows.
  - id: half-a-year-lost
    description: A backfill skipped six months.
    apply: DELETE FROM roll_call_votes WHERE voted_at BETWEEN datetime('now', '-12 months') AND datetime('now', '-6 months');
    expect: fail
    mode: remote-only

  - id: absentees-lost
    description: The parser skips the members who did not vote.
    apply: DELETE FROM roll_call_member_votes WHERE position = 'not voting';
    expect: pass
    gap: The tally has only yeas and nays, so there is nothing to compare absences with.

  - id: question-corrected
    description: The clerk corrects the wording of a question.
    apply: UPDATE roll_call_votes SET question = question || ', as Amended' WHERE id = (SELECT min(id) FROM roll_call_votes);
    expect: pass
    harmless: true
