# Written by `gameable fuzz`: each of these breaks the database and leaves the determiner green.
# Close them with `gameable harden`, or move them into the curated suite with `gameable promote`.
mutations:
  - id: lost-rows-saps-in-recent-batches
    description: In the last 216 hours, the rows of saps are gone, and the determiner is green.
    apply: DELETE FROM saps WHERE retrieved_at >= date(unixepoch('now') - 777600 - 86400, 'unixepoch') AND unixepoch(retrieved_at) >= unixepoch('now') - 777600;
    expect: fail
    probes: p70e12c
    form: jfpod
  - id: null-values-saps-bill-id-in-newest-batch
    description: In the newest day, the values of saps.bill_id are NULL, and the determiner is green.
    apply: UPDATE saps SET bill_id = NULL WHERE retrieved_at >= date((SELECT judged FROM (SELECT newest, CASE WHEN newest < (((unixepoch('now') - 64800) + 100000051200) / 86400 - 1157408) THEN newest ELSE newest - 1 END AS judged FROM (SELECT (((max(_at)) + 100000051200) / 86400 - 1157408) AS newest FROM (SELECT (SELECT unixepoch(max(retrieved_at)) FROM saps WHERE unixepoch(retrieved_at) <= unixepoch('now')) AS _at) AS _moment) AS _last) AS _bounds) * 86400 - 86400, 'unixepoch') AND (((unixepoch(retrieved_at)) + 100000051200) / 86400 - 1157408) >= (SELECT judged FROM (SELECT newest, CASE WHEN newest < (((unixepoch('now') - 64800) + 100000051200) / 86400 - 1157408) THEN newest ELSE newest - 1 END AS judged FROM (SELECT (((max(_at)) + 100000051200) / 86400 - 1157408) AS newest FROM (SELECT (SELECT unixepoch(max(retrieved_at)) FROM saps WHERE unixepoch(retrieved_at) <= unixepoch('now')) AS _at) AS _moment) AS _last) AS _bounds);
    expect: fail
    covers: [null-values-saps-bill-id-in-newest-batch, blank-values-saps-bill-id-in-newest-batch]
    probes: p70e12c
    form: tjvsh
