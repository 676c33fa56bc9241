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

  - id: lost-check-roll-call-member-votes-position
    description: roll_call_member_votes has lost its CHECK (position IN ('yea', 'nay', 'present', 'not voting')).
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT NOT NULL REFERENCES roll_call_votes (id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  position TEXT NOT NULL,
                  PRIMARY KEY (vote_id, bioguide_id)
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail

  - id: lost-foreign-key-roll-call-member-votes-bioguide-id
    description: roll_call_member_votes has lost its FOREIGN KEY (bioguide_id).
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT NOT NULL REFERENCES roll_call_votes (id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL,
                  position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting')),
                  PRIMARY KEY (vote_id, bioguide_id)
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail

  - id: lost-not-null-roll-call-member-votes-bioguide-id
    description: roll_call_member_votes has lost its NOT NULL on bioguide_id.
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT NOT NULL REFERENCES roll_call_votes (id) ON DELETE CASCADE,
                  bioguide_id TEXT REFERENCES legislators (bioguide_id),
                  position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting')),
                  PRIMARY KEY (vote_id, bioguide_id)
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail

  - id: lost-not-null-roll-call-votes-yeas
    description: roll_call_votes has lost its NOT NULL on yeas.
    apply: |-
      CREATE TABLE old_roll_call_votes AS SELECT rowid, * FROM roll_call_votes;
      DROP TABLE roll_call_votes;
      CREATE TABLE roll_call_votes (
                  id TEXT NOT NULL PRIMARY KEY,
                  chamber TEXT NOT NULL CHECK (chamber IN ('house', 'senate')),
                  congress INTEGER NOT NULL,
                  question TEXT NOT NULL,
                  yeas INTEGER,
                  nays INTEGER NOT NULL,
                  voted_at TEXT NOT NULL,
                  source_url TEXT,
                  source_org TEXT,
                  published_at TEXT,
                  retrieved_at TEXT,
                  raw_sha256 TEXT,
                  citation_string TEXT NOT NULL
              );
      INSERT INTO roll_call_votes (rowid, id, chamber, congress, question, yeas, nays, voted_at, source_url, source_org, published_at, retrieved_at, raw_sha256, citation_string) SELECT * FROM old_roll_call_votes;
      DROP TABLE old_roll_call_votes;
    expect: fail

  - id: wrong-time-format-roll-call-votes-voted-at
    description: "119 of 120 values of roll_call_votes.voted_at are now written with a T before the time."
    apply: UPDATE roll_call_votes SET voted_at = strftime('%Y-%m-%dT%H:%M:%S', voted_at) WHERE id <> (SELECT id FROM roll_call_votes ORDER BY id LIMIT 1);
    expect: fail

  - id: malformed-values-roll-call-votes-voted-at
    description: In a few of the newest rows, roll_call_votes.voted_at is in another format or unit.
    apply: UPDATE roll_call_votes SET voted_at = replace(voted_at, '-', '/') WHERE id IN (SELECT id FROM roll_call_votes ORDER BY voted_at DESC, id DESC LIMIT 5);
    expect: fail

  - id: swapped-columns-roll-call-votes-voted-at
    description: All 120 rows of roll_call_votes are now loaded with voted_at and published_at swapped.
    apply: UPDATE roll_call_votes SET voted_at = published_at, published_at = voted_at;
    expect: fail
