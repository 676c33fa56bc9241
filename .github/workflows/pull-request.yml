name: pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  try:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    env:
      BASE: origin/${{ github.base_ref }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      # In a dbt project, run `dbt build --full-refresh` here. Leave out the step below that you do not need.
      - run: uv run gameable fuzz --since "$BASE" --no-export --markdown comment/1-fuzz.md
      - if: ${{ !cancelled() }}
        run: uv run gameable rehearse --since "$BASE" --markdown comment/2-rehearse.md
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: comment
          path: comment
          overwrite: true

  # This job may write, so it checks nothing out and runs none of the pull request's code. A fork's token cannot write.
  comment:
    needs: try
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: comment
          path: comment
      - name: Keep one comment up to date
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          echo '<!-- gameable -->' > body.md
          for part in comment/*.md; do
            # An earlier PASSED must not stay when this run ended without a report.
            cat "$part" >> body.md || echo "gameable wrote no report. The job's log says why." >> body.md
            echo >> body.md
          done
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- gameable -->"))) | .id'
          id=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --jq "$ours" | head -n 1)
          if [ -n "$id" ]; then
            gh api --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$id" --field body=@body.md --silent
          else
            gh api --method POST "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --field body=@body.md --silent
          fi
