"""A PostgreSQL database with one of everything that a fault can trip over."""

CLINIC = """
CREATE EXTENSION vector;
CREATE SCHEMA lab;
CREATE TYPE triage AS ENUM ('routine', 'urgent', 'void');
CREATE TABLE wards (code char(2) PRIMARY KEY, beds smallint NOT NULL CHECK (beds > 0), "Name" varchar(7) UNIQUE);
CREATE TABLE patients (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    email text NOT NULL UNIQUE,
    ward char(2) REFERENCES wards ON DELETE SET NULL,
    insured boolean NOT NULL,
    allergies text[],
    chart jsonb,
    form json,
    born date,
    address inet,
    touched_at timestamptz NOT NULL DEFAULT now()
);
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN NEW.touched_at := now(); NEW.email = lower(trim(NEW.email)); RETURN NEW; END $$;
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE ON patients FOR EACH ROW EXECUTE FUNCTION tidy();
ALTER TABLE patients ENABLE ROW LEVEL SECURITY;
CREATE POLICY insured_only ON patients USING (insured);
CREATE TABLE visits (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    patient_id uuid NOT NULL REFERENCES patients ON DELETE CASCADE,
    triage triage NOT NULL DEFAULT 'routine',
    fee numeric(5, 2) CHECK (fee >= 0),
    taxed numeric GENERATED ALWAYS AS (fee * 1.2) STORED,
    note text,
    seen_at timestamptz NOT NULL,
    synced_at text,
    billed_at integer
);
CREATE INDEX visits_by_patient ON visits (patient_id, seen_at) WHERE triage <> 'void';
CREATE TABLE note_vectors (visit_id bigint PRIMARY KEY REFERENCES visits ON DELETE CASCADE, v vector(4), h halfvec(4));
CREATE INDEX nearest_notes ON note_vectors USING hnsw (v vector_cosine_ops);
CREATE TABLE lab.samples (id serial, taken_on date NOT NULL, level real, PRIMARY KEY (id, taken_on))
    PARTITION BY RANGE (taken_on);
CREATE TABLE lab.samples_old PARTITION OF lab.samples FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
CREATE TABLE lab.samples_new PARTITION OF lab.samples FOR VALUES FROM ('2021-01-01') TO (MAXVALUE);
CREATE TABLE pings (source text, millis integer);
CREATE TABLE staff (id serial PRIMARY KEY, name text);

INSERT INTO wards SELECT 'w' || n, 100 * n, 'Ward ' || n || 'a' FROM generate_series(1, 4) n;
INSERT INTO patients (id, email, ward, insured, allergies, chart, form, born, address)
SELECT md5(n::text)::uuid, 'p' || n || '@example.test', 'w' || 1 + n % 4, true, ARRAY['nuts ' || n],
       jsonb_build_object('weight', n), json_build_array(n), DATE '1980-01-01' + n, '10.0.0.0'::inet + n
FROM generate_series(1, 20) n;
INSERT INTO visits (patient_id, triage, fee, note, seen_at, synced_at, billed_at)
SELECT md5((1 + n % 20)::text)::uuid, (enum_range(NULL::triage))[1 + n % 2], n * 2.25, 'café note ' || n, at,
       to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), extract(epoch FROM at)
FROM generate_series(1, 40) n, LATERAL (SELECT now() - (41 - n) * interval '1 hour') t (at);
INSERT INTO note_vectors SELECT id, ARRAY[id, 1, 2, 3]::real[], ARRAY[id, 1, 2, 3]::real[] FROM visits;
INSERT INTO lab.samples (taken_on, level)
SELECT CASE WHEN n <= 10 THEN DATE '2020-06-01' + n ELSE current_date + n - 20 END, n / 4.0
FROM generate_series(1, 20) n;
INSERT INTO pings SELECT 'node ' || n % 2, CASE WHEN n % 2 = 0 THEN 0 ELSE n % 5 + 1 END FROM generate_series(1, 20) n;
INSERT INTO staff SELECT n, 'Nurse ' || n FROM generate_series(1, 6) n;
CREATE MATERIALIZED VIEW fees AS SELECT patient_id, count(*) AS visits, sum(fee) AS total FROM visits GROUP BY 1;
"""
