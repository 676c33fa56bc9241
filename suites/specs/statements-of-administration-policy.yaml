id: statements-of-administration-policy
title: Statements of Administration Policy
category: source
status: shipped
priority: p2
why: A statement is the White House's position on a bill, and is found only through that bill.
user_stories:
  - As a researcher, I see whether a bill drew a veto threat.
acceptance_criteria:
  - At least 1,000 statements are loaded.
  - At least 95% of them name a bill of their own Congress.
  - The newest is under 120 days old.
out_of_scope:
  - Signing statements.
routine_eligible: true
success_determiner:
  kind: bash
  command: |
    # What no probe can see: whether the table's pages and indexes are sound.
    [ -f "$SUBSTRATE_DB_PATH" ] && command -v sqlite3 >/dev/null || { echo "needs sqlite3 and SUBSTRATE_DB_PATH"; exit 77; }
    said=$(sqlite3 -readonly -cmd ".timeout 5000" "$SUBSTRATE_DB_PATH" "PRAGMA integrity_check(saps)" 2>&1)
    echo "$said"
    case $said in ok) ;; *locked* | *"unable to open"* | *readonly*) exit 77 ;; *) exit 1 ;; esac
  expect: Statements are loaded, linked to bills and recent.
  probe:
    - label: loaded
      query: SELECT count(*) FROM saps
      compare: {op: gte, value: 1000}
    - label: linked to a bill
      query: SELECT 100 * total(bill_id GLOB '[hs]*[0-9]-' || congress) / count(*) AS percent FROM saps
      compare: {op: gte, value: 95}
    - label: recent
      query: SELECT julianday('now') - max(julianday(published_at)) AS days FROM saps
      compare: {op: lt, value: 120}
    - label: none was fetched before it was published
      query: SELECT id FROM saps WHERE retrieved_at < published_at
      compare: no-rows
    - {rule: not-null, table: saps, columns: [retrieved_at], strays: 3}  # held on all 1,095 rows
    - {rule: values, table: saps, columns: [congress], are: numbers}
    - {rule: unique, table: saps, columns: [title, source_url, published_at, retrieved_at, raw_sha256, citation_string],
       tolerance: 20%, strays: 1}  # held on all 1,095 rows
    - {rule: values, table: saps, columns: [published_at, retrieved_at], are: dates}  # held on all 1,095 rows
    - {rule: arrives, table: saps, within: 240d, clock: retrieved_at}  # your check wants recent rows
    - {rule: values, table: saps, columns: [published_at], ahead: 2d}  # held on all 1,095 rows
