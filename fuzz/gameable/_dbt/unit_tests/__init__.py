"""dbt unit tests: a few made-up rows for a model's parents that tell the model from its mutants.

No real row is read. The rows come from the parents' types and tests, and from the model's own joins and literals.
Start reading at `making`, and then `search`.
"""
