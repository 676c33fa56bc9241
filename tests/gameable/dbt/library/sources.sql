-- The raw tables of a lending library, in SQL that DuckDB and PostgreSQL both run.
CREATE SCHEMA raw;
CREATE TABLE raw.members AS
SELECT i AS id, 'Member ' || i AS name, CASE i % 3 WHEN 0 THEN 'N' WHEN 1 THEN 'S' ELSE 'W' END AS branch, i % 20 = 0 AS is_staff
FROM generate_series(CAST(1 AS bigint), 120) AS t(i);
CREATE TABLE raw.loans AS
SELECT i AS id, i * i % 97 + 1 AS member_id, i * 7 % 211 + 1 AS book_id, CASE WHEN i % 13 = 0 THEN 'void' ELSE 'lent' END AS state,
  CAST(date_trunc('hour', now()) AS timestamp) - (600 - i) * INTERVAL '2 hours' AS lent_at
FROM generate_series(CAST(1 AS bigint), 600) AS t(i);
CREATE TABLE raw.fees AS
SELECT row_number() OVER (ORDER BY loans.id, n) AS id, loans.id AS loan_id, CASE n WHEN 1 THEN 'late' ELSE 'damage' END AS kind,
  (loans.id * 37 + n * 11) % 400 + 50 AS pence
FROM raw.loans, generate_series(1, 2) AS t(n)
WHERE loans.id % 3 <> 1 AND (n = 1 OR loans.id % 4 = 0);
