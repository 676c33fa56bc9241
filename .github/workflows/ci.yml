name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Add pgvector to the runner's own PostgreSQL
        run: sudo apt-get update && sudo apt-get install --yes postgresql-16-pgvector
      - run: .ci/run
