# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: emptied-chunk-embedding-jobs
    description: All 40 rows of chunk_embedding_jobs are gone, and the determiner is green.
    apply: DELETE FROM chunk_embedding_jobs;
    expect: fail
    probes: pe42f98
