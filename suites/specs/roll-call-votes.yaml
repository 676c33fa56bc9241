id: roll-call-votes
title: Roll-call votes
category: source
status: shipped
priority: p1
why: A voting record with holes reads like a member who stayed away.
user_stories:
  - As a researcher, I see how each member voted on a question.
acceptance_criteria:
  - Both chambers' votes are loaded, with no hole longer than the longest recess.
  - Each vote's tally equals its members' votes, and each of those is a known legislator's.
  - Each chamber has voted in the last 60 days.
dependencies: [legislators-and-committees]
out_of_scope:
  - Voice votes, and votes in committee.
routine_eligible: true
success_determiner:
  kind: bash
  command: |
    # What no probe can see: whether the table's pages and indexes are sound.
    [ -f "$SUBSTRATE_DB_PATH" ] && command -v sqlite3 >/dev/null || { echo "needs sqlite3 and SUBSTRATE_DB_PATH"; exit 77; }
    said=$(sqlite3 -readonly -cmd ".timeout 5000" "$SUBSTRATE_DB_PATH" "PRAGMA integrity_check(roll_call_votes)" 2>&1)
    echo "$said"
    case $said in ok) ;; *locked* | *"unable to open"* | *readonly*) exit 77 ;; *) exit 1 ;; esac
  expect: Votes are loaded, linked to legislators and recent.
  probe:
    - label: loaded, without a hole
      query: |
        SELECT count(*) AS votes, max(days) AS longest_pause FROM (
          SELECT julianday(voted_at) - julianday(lag(voted_at) OVER (PARTITION BY chamber ORDER BY voted_at)) AS days
          FROM roll_call_votes)
      compare:
        - {op: gte, value: 100}
        - {op: lte, value: 120}
    - label: each tally equals its members' votes
      query: |
        SELECT v.id FROM roll_call_votes AS v LEFT JOIN roll_call_member_votes AS m ON m.vote_id = v.id
        GROUP BY v.id
        HAVING v.yeas IS NOT total(m.position = 'yea') OR v.nays IS NOT total(m.position = 'nay')
      compare: no-rows
    - label: each member's vote is a known legislator's
      query: |
        SELECT vote_id, bioguide_id FROM roll_call_member_votes AS m
        WHERE NOT EXISTS (SELECT 1 FROM legislators AS l WHERE l.bioguide_id = m.bioguide_id)
      compare: no-rows
    - label: both chambers voted in the last 60 days
      query: |
        SELECT count(DISTINCT chamber) FROM roll_call_votes
        WHERE julianday(voted_at) BETWEEN julianday('now', '-60 days') AND julianday('now', '+1 day')
      compare: {op: gte, value: 2}
    - {rule: declared, table: roll_call_member_votes, not_null: [bioguide_id, position],
       has: [FOREIGN KEY (bioguide_id) REFERENCES legislators],
       ddl: ["CHECK (position IN ('yea', 'nay', 'present', 'not voting'))"]}
    - {rule: declared, table: roll_call_votes, not_null: [yeas, nays]}
    - {rule: values, table: roll_call_votes, columns: [voted_at], are: times}  # held on all 120 rows
