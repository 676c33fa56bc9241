id: nightly-backup
title: Nightly backup
category: substrate
status: shipped
priority: p0
why: Loading the corpus again takes days, and a backup that was never restored is only a hope.
user_stories:
  - As an operator, I lose at most a day's data when the host's disk fails.
acceptance_criteria:
  - The restic repository holds a snapshot under 24 hours old.
  - The newest snapshot restores to a SQLite database that has tables and passes its integrity check.
out_of_scope:
  - Retention, and copies off the site.
# It reads no table of the substrate, so no local mutation can turn it red.
routine_eligible: false
success_determiner:
  kind: bash
  remote_only: true
  expect: The newest snapshot is under 24 hours old, and restores to a sound database.
  # RESTIC_REPOSITORY and its password come from the host's environment. TMPDIR needs room for one snapshot.
  command: |
    red() { echo "$*"; exit 1; }
    unknown() { echo "$*"; exit 77; }
    for program in restic sqlite3; do command -v $program >/dev/null || unknown "$program is not installed"; done
    [ -n "${RESTIC_REPOSITORY:-}${RESTIC_REPOSITORY_FILE:-}" ] || unknown "RESTIC_REPOSITORY is not set"
    work=$(mktemp -d) || unknown "there is no temporary folder"
    trap 'chmod -R u+rwX "$work"; rm -rf "$work"' EXIT
    trap 'exit 77' HUP INT TERM

    # Without a lock nothing is written to the repository. A cache could hide what the repository has lost.
    ask() {
      restic --no-lock --no-cache "$@" </dev/null >"$work/out" 2>"$work/err" && return
      said=$(tail -n 4 "$work/err")
      lost='repository does not exist|config: no such file|not found in (repository|index)'
      damaged='verification failed|invalid data|hash does not match|<data/[0-9a-f]+>.*(no such file|does not exist)'
      grep -Eq "$lost|$damaged" "$work/err" && red "the repository is missing or damaged: $said"
      unknown "restic $1 failed: $said"
    }

    ask snapshots --json
    newest=$(cd "$work" && sqlite3 :memory: "
      SELECT json_extract(value, '\$.id') FROM json_each(CAST(readfile('out') AS TEXT))
      WHERE julianday(json_extract(value, '\$.time')) BETWEEN julianday('now', '-24 hours') AND julianday('now', '+5 minutes')
      ORDER BY julianday(json_extract(value, '\$.time')) DESC LIMIT 1") || unknown "cannot read the list of snapshots"
    [ -n "$newest" ] || red "no snapshot is under 24 hours old"

    ask restore "$newest" --target "$work/restored"
    find "$work/restored" -type f \( -name '*.db' -o -name '*.sqlite' -o -name '*.sqlite3' \) >"$work/databases"
    [ -s "$work/databases" ] || red "snapshot $newest holds no database"
    while IFS= read -r database; do
      said=$(sqlite3 "$database" "PRAGMA integrity_check(5); SELECT 'no tables' WHERE NOT EXISTS (SELECT 1 FROM sqlite_master)" </dev/null 2>&1)
      [ "$said" = ok ] || red "${database##*/} in snapshot $newest is not sound: $said"
    done <"$work/databases"
    echo "snapshot $newest restores to a sound database"
