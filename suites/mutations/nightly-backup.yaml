# No SQL can break a backup. tests/reference/ breaks a real repository in these ways.
mutations:
  - id: backup-stopped
    description: Point RESTIC_REPOSITORY at a repository whose newest snapshot is two days old.
    expect: fail
    mode: manual
  - id: torn-copy
    description: Back up a database file that was cut short, into a spare repository.
    expect: fail
    mode: manual
