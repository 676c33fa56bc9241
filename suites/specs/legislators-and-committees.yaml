id: legislators-and-committees
title: Legislators and committees
category: source
status: shipped
priority: p0
why: Votes and committee work are attributed through these tables, so a hole here spreads to every other source.
user_stories:
  - As a researcher, I look up who sits on a committee, and whom they represent.
acceptance_criteria:
  - At least 12,000 legislators, past and present, are loaded.
  - At least 500 of them are in office today.
  - At least 200 committees and subcommittees are loaded, with at least 3,500 seats.
out_of_scope:
  - Staff, and the committees of past Congresses.
routine_eligible: true
success_determiner:
  kind: sql
  query: |
    SELECT (SELECT count(*) FROM legislators) AS legislators,
           (SELECT count(*) FROM legislator_terms WHERE date('now') BETWEEN start_date AND end_date) AS in_office,
           (SELECT count(*) FROM committees) AS committees,
           (SELECT count(*) FROM committee_memberships) AS seats
  compare:
    - {op: gte, value: 12000}
    - {op: gte, value: 500}
    - {op: gte, value: 200}
    - {op: gte, value: 3500}
  expect: 12,000 legislators, 500 of them in office, 200 committees and 3,500 seats, or more of each.
