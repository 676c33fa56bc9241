"""The insides of CREATE TABLE statements whose rules a row can satisfy, by title."""

SATISFIABLE = {
    "bounds": "a INT NOT NULL CHECK (a > 5 AND a <= 9), b REAL NOT NULL CHECK (-2.5 < b AND b < -2)",
    "share": "a REAL NOT NULL CHECK (a BETWEEN 0 AND 1), b NUMERIC(4, 2) NOT NULL CHECK (b > 0.5)",
    "lists": "a TEXT NOT NULL CHECK (a IN ('x', 'it''s')), b INT CHECK (b NOT IN (0, 1)), c TEXT CHECK (c IN (1, 2))",
    "either": "a TEXT NOT NULL CHECK (a = 'x' OR a = 'y'), b INT NOT NULL CHECK (b < 0 OR b > 1000)",
    "lengths": "a TEXT NOT NULL CHECK (length(a) = 64), b VARCHAR(3) NOT NULL CHECK (length(trim(b)) > 1)",
    "long": "title TEXT NOT NULL CHECK (length(title) >= 200), b BLOB NOT NULL CHECK (length(b) = 4096)",
    "like": "a TEXT NOT NULL CHECK (a LIKE '%_@_%._%'), b TEXT NOT NULL CHECK (b LIKE 'x!%%' ESCAPE '!')",
    "not like": "a TEXT NOT NULL CHECK (a NOT LIKE '%A%' AND a <> ''), b TEXT NOT NULL CHECK (b NOT LIKE '% %')",
    "glob": "a TEXT NOT NULL UNIQUE CHECK (a GLOB '[A-Z][0-9][0-9]-*'), b TEXT CHECK (b GLOB '[]x]?')",
    "hex": "a TEXT NOT NULL UNIQUE CHECK (length(a) = 40 AND a NOT GLOB '*[^0-9a-f]*')",
    "two shapes": "a TEXT NOT NULL CHECK (a LIKE 'crs:%' AND a LIKE '%.pdf' AND length(a) > 12)",
    "case": "a TEXT NOT NULL CHECK (a = lower(a) AND a = trim(a)), b CHAR(3) NOT NULL CHECK (b = upper(b) AND b > '')",
    "collation": "a TEXT COLLATE NOCASE NOT NULL CHECK (a <> 'AAA' AND a <> ''), b TEXT NOT NULL, CHECK (a <> b)",
    "json": "a TEXT NOT NULL CHECK (json_valid(a)), b JSON NOT NULL CHECK (json_type(b) = 'object')",
    "json list": "a TEXT NOT NULL CHECK (json_valid(a) AND json_array_length(a) > 0)",
    "json members": "a TEXT NOT NULL CHECK (a ->> 'kind' IS 'x' AND json_extract(a, '$.n') IS NOT NULL)",
    "json read by a generated column": "a TEXT NOT NULL, b AS (json_extract(a, '$.b'))",
    "order": "a INT NOT NULL, b INT NOT NULL, c INT NOT NULL, CHECK (a < b), CHECK (b < c), CHECK (a > 100)",
    "sum": "net INT NOT NULL CHECK (net > 0), tax INT NOT NULL, total INT NOT NULL, CHECK (total = net + tax)",
    "product": "price DECIMAL(8, 2) NOT NULL, qty INT NOT NULL, due DECIMAL(9, 2) NOT NULL CHECK (due = price * qty)",
    "division": "a INT NOT NULL CHECK (a % 7 = 3), b NUMERIC NOT NULL CHECK (b / 2 <> 1), c INT CHECK (abs(c) / 3 < 9)",
    "times": "created_at TEXT NOT NULL, ended DATETIME NOT NULL, day DATE NOT NULL, CHECK (ended > created_at)",
    "days": "start_date DATE NOT NULL, end_date DATE NOT NULL, CHECK (end_date > start_date)",
    "dates": "a TEXT NOT NULL CHECK (a IS date(a)), b TEXT NOT NULL CHECK (datetime(b) IS NOT NULL AND b < '2001')",
    "iso": "a TEXT NOT NULL CHECK (a IS strftime('%Y-%m-%dT%H:%M:%SZ', a))",
    "shaped time": "seen_at TEXT NOT NULL CHECK (seen_at GLOB '????-??-??T??:??:??Z')",
    "state": (
        "status TEXT NOT NULL CHECK (status IN ('pending', 'done', 'failed')), finished_at TEXT, why TEXT,"
        " CHECK ((status = 'pending') = (finished_at IS NULL)), CHECK (status <> 'failed' OR why IS NOT NULL)"
    ),
    "one of three": "a INT, b TEXT, c REAL, CHECK ((a IS NOT NULL) + (b IS NOT NULL) + (c IS NOT NULL) = 1)",
    "branches": "k INT NOT NULL, v TEXT, CHECK (CASE k WHEN 1 THEN v IS NULL ELSE coalesce(v, '') <> '' END)",
    "untyped": "a NOT NULL CHECK (typeof(a) = 'integer'), b NOT NULL CHECK (b > 3), c STRING NOT NULL, d UUID NOT NULL",
    "generated": "a INT NOT NULL, b INT, c INT AS (a - b) NOT NULL CHECK (c > 10), d AS (c * 2) CHECK (d < 100)",
    "parts": "a TEXT NOT NULL CHECK (substr(a, 1, 2) = 'ab'), b TEXT NOT NULL CHECK (instr(b, '@') > 1)",
    "flags": "a BOOLEAN NOT NULL CHECK (a IN (0, 1)), b BOOLEAN NOT NULL, CHECK (NOT (a AND b)), CHECK (a OR b)",
    "odd names": """"a b" INT NOT NULL CHECK ("A B" > 1), [order] TEXT NOT NULL CHECK (`order` IN ("x", "y")) --\n""",
}

POSTGRES = """
CREATE EXTENSION vector;
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE teams (
    id serial PRIMARY KEY, lead bigint NOT NULL, code char(3) NOT NULL UNIQUE CHECK (code ~ '^[A-Z]{3}$')
);
CREATE TABLE people (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, team int NOT NULL REFERENCES teams, token uuid NOT NULL UNIQUE,
    email varchar(80) NOT NULL CHECK (email LIKE '%@%'), mood mood NOT NULL, tags text[] NOT NULL, ip inet,
    small smallint,
    role varchar(9) NOT NULL CHECK (role IN ('admin', 'guest')), active boolean NOT NULL, photo bytea, weight real,
    profile jsonb NOT NULL CHECK (jsonb_typeof(profile) = 'object'), pay numeric(8, 2) NOT NULL CHECK (pay > 0),
    born date, created_at timestamptz NOT NULL, updated_at timestamp NOT NULL, seen_at text, a int, b int,
    twice numeric GENERATED ALWAYS AS (pay * 2) STORED CHECK (twice < 500),
    embedding vector(48) NOT NULL, bits bit(48),
    CHECK (updated_at >= '2020-01-01'), CHECK (num_nonnulls(a, b) = 1)
);
"""
