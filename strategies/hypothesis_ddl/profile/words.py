"""Every list of words by which the name of a column or a table is understood.

A name is only ever a hint. It may back a rule that the rows obey, or cast doubt on one, and never decides alone.
"""

from __future__ import annotations

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def stems(name: str) -> tuple[str, ...]:
    """The words of a name in the singular: `OrderEntries` gives `order` and `entry`."""
    return tuple(f"{word[:-3]}y" if word.endswith("ies") else word.removesuffix("s") for word in words(name))


def words(name: str) -> list[str]:
    """The words of a name in snake or camel case, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(stems(text))


def says(name: str, known: frozenset[str]) -> bool:
    """Whether any word of the name is one of these."""
    return not known.isdisjoint(stems(name))


def is_a(name: str, known: frozenset[str]) -> bool:
    """Whether the last word of the name is one of these: `job_titles` holds no jobs."""
    return not known.isdisjoint(stems(name)[-1:])


# Timestamps.
TIMES = frozenset(
    """at on ts time timestamp date datetime epoch since until stamp mtime created updated modified changed touched seen
    expires heartbeat last synced""".split()  # noqa: SIM905
)
PAST = vocabulary("ts timestamp stamp mtime ctime heartbeat last seen sent taken written built paid sold done")
AHEAD = vocabulary(
    """expires expiry expiration expire expired due until till next scheduled schedule planned expected estimated eta
    deadline start end begin valid effective from to after before retry renew renewal remind available publish promised
    delayed snoozed locked reserved booked forecast departure arrival release delivery"""
)
"""Times that may lie in the future."""
CREATED = vocabulary("created create creation registered joined first added inserted placed ordered opened")
UPDATED = vocabulary("updated update modified changed touched edited last")
"""Times that are written again when their row changes."""
LOADED = vocabulary("loaded load extracted synced imported import ingested fetched computed batch etl")
"""The time or the id of the load that brought a row."""
BIRTH = vocabulary("birth birthday birthdate born dob")
ENDS = vocabulary("end ended finish finished complete completed to until last closed stop stopped max high")
LATER = vocabulary(
    "finish finished complete completed end ended closed deleted archived resolved shipped paid processed started last"
)
"""Values that a row only gets as it moves on, so that the newest rows often lack them."""

BEGUN = vocabulary("started start begin began claimed locked sent paid retrieved fetched ingested")
ENDED = vocabulary("finished completed ended end closed resolved done shipped delivered return to")
TOUCHED = UPDATED | vocabulary("seen synced heartbeat deleted")
"""In a seeded row, the time of its creation comes first, then those that are BEGUN, ENDED and TOUCHED."""
DEADLINES = vocabulary("expires expiry expiration due next until deadline")
"""Times that a seeded row has in the future."""
WITHDRAWN = vocabulary("deleted archived revoked cancelled canceled banned disabled removed discarded")
"""Times that most rows never get."""
MOMENTS = frozenset(
    """at ts timestamp datetime epoch mtime ctime created updated modified seen heartbeat expires until
    since""".split()  # noqa: SIM905
)
DAYS = frozenset(("date", "on", "dob", "birthday", "birthdate"))
"""A column whose name ends in one of MOMENTS or DAYS is seeded with times or dates, whatever its type."""

# Other columns.
STATES = vocabulary("status state stage phase outcome result")
KINDS = vocabulary("type kind event name topic action")
CHOICES = STATES | vocabulary("kind type category level")
SWITCHES = vocabulary("active enabled disabled deleted archived verified")
RARELY_SET = vocabulary("deleted archived disabled banned locked hidden admin failed blocked")
"""Flags that are off in most rows."""
FLAGS = RARELY_SET | vocabulary("active enabled flag verified ok")
ERRORS = vocabulary("error failure exception traceback")
OPTIONAL = vocabulary(
    """note comment remark description detail error reason message memo middle suffix prefix nickname bio extra optional
    subtitle summary alt caption output log stderr stdout result cursor etag parent previous next phone fax tag"""
)
ANYTHING = vocabulary("value val")
"""A column whose meaning differs from row to row, as in a table of keys and values."""
SIZES = vocabulary("price count size bytes length width height duration weight grams age attempts ms seconds")
SIGNED = vocabulary(
    """amount balance delta change diff offset adjustment net profit total score temp temperature lat latitude lon lng
    longitude value reading qty quantity priority code"""
)
GROWING = vocabulary("count total sum views hits seq sequence version counter balance attempts retries")
COUNTS = vocabulary("count num n")
TALLIES = vocabulary("rows records items loaded processed fetched inserted written")
"""How much a job has loaded."""
VECTORS = vocabulary("embedding emb vector vec")
DIGESTS = vocabulary("sha md hash digest checksum uuid guid")
KEYS = vocabulary("id uuid key code sku slug email login username handle url path")
IDS = vocabulary("id key ref number no code")
CASED = vocabulary("id key token hash secret code path url uri ref symbol")
"""Keys in which letter case makes a difference."""
SOURCES = vocabulary("source feed sensor device host provider region station connector pipeline")
PROGRESS = vocabulary("embedded indexed pending dirty needs deleted")
"""Columns which say that a row still waits for its search entry or its vector."""

# Tables.
TRANSIENT = vocabulary(
    """queue job outbox inbox lock lease session cache tmp temp staging pending token nonce cart error failure letter
    alert reject quarantine conflict"""
)
"""Tables that may well be empty."""
WORK = vocabulary("job run queue outbox")
LOADS = vocabulary("run job load sync import batch batche log")
QUEUES = vocabulary("job queue task outbox")
INDEX_NOISE = frozenset("vec vec0 vector vectors embedding embeddings fts fts5 idx search id".split())  # noqa: SIM905
"""What the name of a search index or a vector table adds to that of its source."""

# Values.
PLACEHOLDERS = ("N/A", "null", "None", "NULL", "unknown", "-", "undefined", "NaN", "nan", "TBD")
ARTEFACTS = ("N/A", "null", "NULL", "undefined", "NaN", "nan")
"""Placeholders that a program writes by mistake. A person may well mean `unknown` or `None`."""
RUNNING = ("running", "processing")
WAITING = ("pending", "queued", "waiting", "started", "in_progress")
BUSY = ("running", "pending", "queued", "processing", "in_progress", "started", "waiting")
FAILED = ("failed", "error", "failure")
DONE = ("done", "ok", "success", "succeeded", "completed", "complete", "finished")
UNDER_WAY = vocabulary(" ".join(RUNNING) + " pending queued new waiting started progress retrying")
GONE_WRONG = vocabulary(" ".join(FAILED) + " errored dead timeout cancelled canceled aborted skipped")
"""Words in the states of a row that has not ended yet, and of one that has ended badly."""

_BOOKKEEPING = frozenset(
    """
    alembic_version schema_migrations ar_internal_metadata django_migrations flyway_schema_history goose_db_version
    _prisma_migrations _sqlx_migrations __drizzle_migrations __diesel_schema_migrations __efmigrationshistory
    knex_migrations knex_migrations_lock databasechangelog databasechangeloglock sequelizemeta
    gorp_migrations pgmigrations play_evolutions atlas_schema_revisions refinery_schema_history
    _litestream_seq _litestream_lock
    """.split()  # noqa: SIM905
)


def is_bookkeeping(table: str) -> bool:
    """Whether a migration tool keeps its own records in this table."""
    return table.rpartition(".")[2].lower() in _BOOKKEEPING


def is_state(name: str) -> bool:
    return says(name, STATES)


def is_missing(text: str) -> bool:
    return text.strip().lower() in ("", *map(str.lower, PLACEHOLDERS))


def is_id(name: str) -> bool:
    return words(name)[-1:] == ["id"]


def is_moment(name: str) -> bool:
    """Whether it is named like `created_at`."""
    return words(name)[-1:] == ["at"]


ARRIVAL_RANK = 1
"""The highest `clock_rank` of a name that speaks of a row's arrival."""


def clock_rank(name: str) -> int:
    """From 0, for the likeliest time of a row's arrival, to 3, for a time that is written later."""
    return 0 if says(name, LOADED) else 1 if says(name, CREATED) else 3 if says(name, UPDATED | ENDS) else 2


def is_switch(name: str) -> bool:
    """Whether it is named like `is_open`, `has_tax` or `verified`."""
    return words(name)[:1] in (["is"], ["has"]) or is_a(name, SWITCHES)


def is_source(column: str, table: str) -> bool:
    """Whether the column says where a row came from, as `feed_id` does, or `name` in a table of feeds."""
    return is_a(column.removesuffix("_id").removesuffix("_name"), SOURCES) or (
        column == "name" and is_a(table, SOURCES)
    )


def sounds_past(name: str) -> bool:
    """Whether a time is named after something that has happened. One that is `published` may be scheduled."""
    return says(name, PAST) or (any(word.endswith("ed") for word in words(name)) and "published" not in words(name))
