version: 2

models:
  # The desk's own report reads this one.
  - name: loans
    config:
      contract: {enforced: true}
    columns:
      - name: loan_id
        data_type: bigint
        constraints: [{type: primary_key}]
      - name: member_id
        data_type: bigint
        data_tests:
          - relationships:  # Staff borrow too.
              arguments: {to: "ref('stg_members')", field: member_id}
              config: {severity: warn}
      - {name: lent_at, data_type: timestamp}
      - name: fees
        data_type: decimal(10, 2)
        constraints: [{type: not_null}]

  - name: members
    columns:
      - name: member_id
        data_tests: [unique, not_null]
      - name: branch_name
        data_tests:
          - accepted_values:
              arguments: {values: [North, South, West]}
              config: {limit: 5, error_if: "> 10", warn_if: "> 10"}

unit_tests:
  - name: a_borrower_counts_once_a_day
    model: daily_loans
    overrides:
      macros: {is_incremental: false}
    given:
      - input: ref('loans')
        rows:
          - {member_id: 1, lent_at: "2024-03-01 09:00:00", fees: 1}
          - {member_id: 1, lent_at: "2024-03-01 17:00:00", fees: 2}
    expect:
      rows:
        - {borrowers: 1}

exposures:
  - name: annual_report
    type: dashboard
    owner: {name: The head librarian}
    depends_on: ["ref('members')"]
