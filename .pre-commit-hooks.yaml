# Both always run: a deleted spec or a changed migration matters as much as an edited suite.
- id: gameable-lint
  name: gameable lint
  description: Validate specs and suites.
  entry: gameable lint
  language: python
  pass_filenames: false
  always_run: true

- id: gameable-verify
  name: gameable verify
  description: Check that each determiner goes red on its curated mutations.
  entry: gameable verify
  language: python
  additional_dependencies: ["psycopg[binary]>=3.2,<4"]
  pass_filenames: false
  always_run: true
