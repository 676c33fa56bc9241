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
  probe:
    - {rule: not-null, table: committee_memberships, columns: [bioguide_id]}
    - {rule: found-in, table: committee_memberships, columns: [bioguide_id], other: legislators, keys: [bioguide_id]}
    - {rule: unique, table: committees, columns: [name, source_url, raw_sha256, citation_string, chamber, source_org],
       tolerance: 20%, strays: 1}  # held on all 230 rows
    - {rule: unique, table: legislator_terms, columns: [bioguide_id, state, chamber, end_date, start_date],
       tolerance: 20%, strays: 1}  # held on all 535 rows
    - {rule: usual-values, table: legislators, column: full_name, repeats: 95%}  # held on all 12,780 rows
    - {rule: declared, table: committee_memberships, has: [FOREIGN KEY (bioguide_id) REFERENCES legislators]}
    - {rule: values, table: legislator_terms, columns: [end_date], are: dates}  # held on all 535 rows
    - {rule: usual-values, table: committee_memberships, column: side, repeats: 95%}  # held on all 3,879 rows
    - {rule: values, table: committees, columns: [raw_sha256], shortest: 64}  # held on all 230 rows
    - {rule: unique, table: legislators, columns: [full_name, source_url, citation_string, source_org, retrieved_at],
       tolerance: 20%, strays: 1}  # held on all 12,780 rows
