name: nightly fuzz

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-fuzz

env:
  WITNESSES: suites/witnesses

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - run: uv run gameable fuzz --budget 60s --html fuzz.html
      - name: Save what was exported
        if: ${{ !cancelled() }}
        run: |
          mkdir -p "$WITNESSES"
          git add --all -- "$WITNESSES"
          git diff --cached --binary > witnesses.patch
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: fuzz
          path: |
            fuzz.html
            witnesses.patch
          overwrite: true

  # A new finding fails the job above. This one may write, so it runs none of the project's code.
  offer:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: fuzz
      - name: Offer the witnesses as a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: gameable/witnesses
        run: |
          [ -s witnesses.patch ] || exit 0
          git apply --index --include "$WITNESSES/*" witnesses.patch
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message 'Update the witnesses'
          git push --force origin "HEAD:refs/heads/$BRANCH"
          open=$(gh pr list --head "$BRANCH" --json number --jq '.[].number')
          [ -n "$open" ] || gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" --title 'Update the witnesses' \
            --body 'Each witness breaks the database and leaves its determiner green. The nightly fuzz run has the report.'
