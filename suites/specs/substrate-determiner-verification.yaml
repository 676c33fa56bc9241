id: substrate-determiner-verification
title: Determiners go red when they should
category: substrate
status: shipped
priority: p0
why: A check that cannot fail is worse than none, because it is believed.
user_stories:
  - As a maintainer, I trust a green determiner because its suite has seen it go red.
acceptance_criteria:
  - Every baseline is green on fresh migrations and its seed.
  - Every curated break is caught, and no harmless change is.
out_of_scope:
  - Breaks that nobody has written down. The fuzzer looks for those.
# The gate cannot mutate itself, so it has no suite. Its negative control is in tests/reference/.
routine_eligible: false
success_determiner:
  kind: bash
  command: |
    command -v gameable >/dev/null || { echo "gameable is not installed here"; exit 77; }
    gameable verify --target local
  expect: The gate exits 0.
