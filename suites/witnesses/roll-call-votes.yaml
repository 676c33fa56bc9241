# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: lost-key-action-roll-call-member-votes-vote-id
    description: The FOREIGN KEY (vote_id) of roll_call_member_votes has lost ON DELETE CASCADE, and the determiner is green.
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT NOT NULL REFERENCES roll_call_votes (id),
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting')),
                  PRIMARY KEY (vote_id, bioguide_id)
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail
  - id: lost-not-null-roll-call-member-votes-vote-id
    description: roll_call_member_votes has lost its NOT NULL on vote_id, and the determiner is green.
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT REFERENCES roll_call_votes (id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting')),
                  PRIMARY KEY (vote_id, bioguide_id)
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail
    covers:
      - lost-not-null-roll-call-member-votes-vote-id
      - lost-not-null-roll-call-member-votes-bioguide-id
      - lost-not-null-roll-call-member-votes-position
  - id: lost-unique-roll-call-member-votes-vote-id-bioguide-id
    description: roll_call_member_votes has lost its PRIMARY KEY (vote_id, bioguide_id), and the determiner is green.
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT NOT NULL REFERENCES roll_call_votes (id) ON DELETE CASCADE,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting'))
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail
  - id: lost-foreign-key-roll-call-member-votes-vote-id
    description: roll_call_member_votes has lost its FOREIGN KEY (vote_id), and the determiner is green.
    apply: |-
      CREATE TABLE old_roll_call_member_votes AS SELECT rowid, * FROM roll_call_member_votes;
      DROP TABLE roll_call_member_votes;
      CREATE TABLE roll_call_member_votes (
                  vote_id TEXT NOT NULL,
                  bioguide_id TEXT NOT NULL REFERENCES legislators (bioguide_id),
                  position TEXT NOT NULL CHECK (position IN ('yea', 'nay', 'present', 'not voting')),
                  PRIMARY KEY (vote_id, bioguide_id)
              );
      INSERT INTO roll_call_member_votes (rowid, vote_id, bioguide_id, position) SELECT * FROM old_roll_call_member_votes;
      DROP TABLE old_roll_call_member_votes;
    expect: fail
    covers: [lost-foreign-key-roll-call-member-votes-vote-id, lost-foreign-key-roll-call-member-votes-bioguide-id]
  - id: lost-check-roll-call-member-votes-position
    description: roll_call_member_votes has lost its CHECK (position IN ('yea', 'nay', 'present', 'not voting')), and the determiner is green.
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
  - id: lost-not-null-roll-call-votes-yeas
    description: roll_call_votes has lost its NOT NULL on yeas, and the determiner is green.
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
    covers: [lost-not-null-roll-call-votes-yeas, lost-not-null-roll-call-votes-nays]
  - id: swapped-columns-roll-call-votes-voted-at
    description: All 120 rows of roll_call_votes are now loaded with voted_at and published_at swapped, and the determiner is green.
    apply: UPDATE roll_call_votes SET voted_at = published_at, published_at = voted_at;
    expect: fail
  - id: stale-content-roll-call-votes-published-at
    description: All 120 values of roll_call_votes.published_at are now 30 days older, while voted_at stays fresh, and the determiner is green.
    apply: UPDATE roll_call_votes SET published_at = date(published_at, '-30 days');
    expect: fail
    covers: [stale-content-roll-call-votes-published-at, stale-content-roll-call-votes-retrieved-at]
  - id: wrong-time-format-roll-call-votes-voted-at
    description: "119 of 120 values of roll_call_votes.voted_at are now written with a T before the time, and the determiner is green."
    apply: UPDATE roll_call_votes SET voted_at = strftime('%Y-%m-%dT%H:%M:%S', voted_at) WHERE id <> (SELECT id FROM roll_call_votes ORDER BY id LIMIT 1);
    expect: fail
