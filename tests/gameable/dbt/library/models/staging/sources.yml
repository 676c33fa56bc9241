version: 2
sources:
  - name: raw
    tables:
      - name: members
      - name: loans  # The desk uploads these every two hours.
        config:
          loaded_at_field: lent_at
          freshness:
            error_after: {count: 2, period: day}
      - name: fees
