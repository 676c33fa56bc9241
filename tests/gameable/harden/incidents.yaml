# Model-written. `check` is green before and after `break`. `harmless` is ordinary life.
- id: cascade-lost
  schema: |
    CREATE TABLE lists(id INTEGER PRIMARY KEY, title TEXT NOT NULL);
    CREATE TABLE cards(id INTEGER PRIMARY KEY, list_id INTEGER NOT NULL REFERENCES lists(id) ON DELETE CASCADE, note TEXT);
    INSERT INTO lists VALUES (1,'Home'),(2,'Work'); INSERT INTO cards VALUES (1,1,'milk'),(2,2,'slides'),(3,2,'call');
  check: {query: "SELECT count(*) FROM pragma_foreign_key_list('cards')", compare: {op: eq, value: 1}}
  break: |
    CREATE TABLE c2(id INTEGER PRIMARY KEY, list_id INTEGER NOT NULL REFERENCES lists(id), note TEXT);
    INSERT INTO c2 SELECT * FROM cards; DROP TABLE cards; ALTER TABLE c2 RENAME TO cards;
  harmless: |
    INSERT INTO lists VALUES (3,'Home'); INSERT INTO cards VALUES (4,1,NULL),(5,1,''),(6,1,'milk');
    DELETE FROM cards WHERE list_id = 2; DELETE FROM lists WHERE id = 2;
- id: nocase-lost
  schema: |
    CREATE TABLE users(id INTEGER PRIMARY KEY, email TEXT NOT NULL COLLATE NOCASE UNIQUE, name TEXT COLLATE NOCASE);
    INSERT INTO users VALUES (1,'ann@example.test','Ann'),(2,'bob@example.test','Bob');
  check: {query: "SELECT count(*) - count(DISTINCT email) FROM users", compare: {op: eq, value: 0}}
  break: |
    CREATE TABLE u2(id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, name TEXT COLLATE NOCASE);
    INSERT INTO u2 SELECT * FROM users; DROP TABLE users; ALTER TABLE u2 RENAME TO users;
  harmless: INSERT INTO users VALUES (3,'Cy@Example.test','ann'),(4,'di@example.test',NULL);
- id: rebuilt-alike
  schema: |
    CREATE TABLE bins(id INTEGER PRIMARY KEY, code varchar(8) NOT NULL, qty INT DEFAULT 0 CHECK(qty>=0), UNIQUE(code));
    CREATE INDEX by_qty ON bins(qty); INSERT INTO bins VALUES (1,'a1',4),(2,'b2',9);
  check: {query: "SELECT count(*) FROM bins", compare: {op: gt, value: 0}}
  break: PRAGMA ignore_check_constraints = ON; UPDATE bins SET qty = -1 WHERE id = 2;
  harmless: |
    CREATE TABLE b2("id" INTEGER NOT NULL, "code" VARCHAR(40) NOT NULL, "qty" INTEGER DEFAULT (1), PRIMARY KEY ("id"),
      CONSTRAINT ck CHECK ("qty" >= 0));
    INSERT INTO b2 SELECT * FROM bins; DROP TABLE bins; ALTER TABLE b2 RENAME TO bins;
    CREATE UNIQUE INDEX uq ON bins(code); CREATE INDEX ix_bins_qty ON bins(qty); INSERT INTO bins VALUES (3,'c3',90000);
- id: orphans-behind-a-null
  schema: |
    CREATE TABLE teams(code TEXT UNIQUE, city TEXT); CREATE TABLE players(id INTEGER PRIMARY KEY, team TEXT);
    INSERT INTO teams VALUES ('red','Oslo'),('blue','Bern'); INSERT INTO players VALUES (1,'red'),(2,'red'),(3,'blue'),(9,NULL);
  check: {query: "SELECT count(*) FROM players WHERE team NOT IN (SELECT code FROM teams)", compare: {op: eq, value: 0}}
  break: UPDATE teams SET code = NULL WHERE code = 'blue';
  harmless: INSERT INTO teams VALUES ('green','Oslo'); INSERT INTO players VALUES (4,NULL),(5,'red');
- id: orphans-never-joined
  schema: |
    CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE orders(id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers(id), total REAL NOT NULL);
    INSERT INTO customers VALUES (1,'Ann'),(2,'Bob'); INSERT INTO orders VALUES (1,1,9.5),(2,2,20),(3,2,4.25);
  check: {query: "SELECT count(*) FROM orders WHERE customer_id IS NULL AND total > 100", compare: {op: eq, value: 0}}
  break: DELETE FROM customers WHERE id = 1;
  harmless: INSERT INTO customers VALUES (3,'Ann'); INSERT INTO orders VALUES (4,NULL,-9.5),(5,3,25000),(6,2,0);
- id: epoch-milliseconds
  schema: |
    CREATE TABLE pings(id INTEGER PRIMARY KEY, seen INTEGER NOT NULL, expires_at INTEGER NOT NULL);
    INSERT INTO pings VALUES (1,unixepoch()-7200,unixepoch()-3600),(2,unixepoch()-600,unixepoch()-60);
  check: {query: "SELECT max(seen) > unixepoch() - 86400 FROM pings", compare: {op: eq, value: 1}}
  break: INSERT INTO pings VALUES (3,unixepoch()*1000,unixepoch());
  harmless: INSERT INTO pings VALUES (3,unixepoch()+30,unixepoch()+365*86400),(4,unixepoch()-90*86400,unixepoch());
- id: case-duplicates
  schema: |
    CREATE TABLE signups(id INTEGER PRIMARY KEY, email TEXT NOT NULL, plan TEXT);
    INSERT INTO signups VALUES (1,'ann@example.test','free'),(2,'bob@example.test','pro');
  check: {query: "SELECT count(*) FROM (SELECT 1 FROM signups GROUP BY email HAVING count(*) > 1)", compare: {op: eq, value: 0}}
  break: INSERT INTO signups VALUES (3,'Ann@example.test','free');
  harmless: INSERT INTO signups VALUES (3,'Cy@example.test','free'),(4,'di@example.test',NULL);
- id: stuck-job
  schema: |
    CREATE TABLE jobs(id INTEGER PRIMARY KEY, status TEXT NOT NULL, started_at TEXT NOT NULL, finished_at TEXT);
    INSERT INTO jobs VALUES (1,'done',datetime('now','-3 hours'),datetime('now','-2 hours')),
      (2,'done',datetime('now','-1 hour'),datetime('now','-50 minutes'));
  check: {query: "SELECT count(*) FROM jobs WHERE status = 'failed'", compare: {op: eq, value: 0}}
  break: INSERT INTO jobs VALUES (3,'running',datetime('now','-3 days'),NULL);
  harmless: INSERT INTO jobs VALUES (3,'running',datetime('now','-5 minutes'),NULL),(4,'queued',datetime('now'),NULL);
- id: queue-drains
  schema: |
    CREATE TABLE outbox(id INTEGER PRIMARY KEY, payload TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0);
    INSERT INTO outbox VALUES (1,'{"to":"a"}',0),(2,'{"to":"b"}',1);
  check: {query: "SELECT count(*) FROM outbox WHERE attempts > 5", compare: {op: eq, value: 0}}
  break: UPDATE outbox SET payload = substr(payload, 1, 6) WHERE id = 2;
  harmless: DELETE FROM outbox;
- id: json-encoded-twice
  schema: |
    CREATE TABLE profiles(id INTEGER PRIMARY KEY, prefs TEXT NOT NULL);
    INSERT INTO profiles VALUES (1,'{"theme":"dark"}'),(2,'{"theme":"light","beta":true}'),(3,'{"theme":"dark"}');
  check: {query: "SELECT count(*) FROM profiles WHERE NOT json_valid(prefs)", compare: {op: eq, value: 0}}
  break: UPDATE profiles SET prefs = json_quote(prefs || '') WHERE id = 2;
  harmless: INSERT INTO profiles VALUES (4,'{}'),(5,'{"theme":"dark","font":12}');
- id: json-key-renamed
  schema: |
    CREATE TABLE quotes(id INTEGER PRIMARY KEY, body TEXT NOT NULL);
    INSERT INTO quotes VALUES (1,'{"price":4,"sku":"a"}'),(2,'{"price":7,"sku":"b"}');
  check: {query: "SELECT count(*) FROM quotes WHERE json_extract(body, '$.price') < 0", compare: {op: eq, value: 0}}
  break: INSERT INTO quotes VALUES (3,'{"cost":5,"sku":"c"}');
  harmless: INSERT INTO quotes VALUES (3,'{"price":5000,"note":"x"}');
- id: stale-search-words
  schema: |
    CREATE TABLE notes(id INTEGER PRIMARY KEY, title TEXT NOT NULL, body TEXT NOT NULL);
    CREATE VIRTUAL TABLE notes_fts USING fts5(title, body, content='notes', content_rowid='id', tokenize='porter');
    INSERT INTO notes VALUES (1,'Trip','pack the tent'),(2,'Food','buy lentils'),(3,'Work','send slides');
    INSERT INTO notes_fts(notes_fts) VALUES ('rebuild');
  check: {query: "SELECT (SELECT count(*) FROM notes) - (SELECT count(*) FROM notes_fts_docsize)", compare: {op: eq, value: 0}}
  break: UPDATE notes SET body = 'buy rice' WHERE id = 2;
  harmless: |
    INSERT INTO notes VALUES (4,'?!','say "hello" OR NOT, don''t * run'),(5,'Café','naïve 東京');
    UPDATE notes SET body = 'buy rice' WHERE id = 2; INSERT INTO notes_fts(notes_fts) VALUES ('rebuild');
- id: own-content-search-behind
  schema: |
    CREATE TABLE pages(slug TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE VIRTUAL TABLE pages_search USING fts5(slug UNINDEXED, body);
    INSERT INTO pages VALUES ('home','welcome home'),('faq','common questions'),('team','who we are');
    INSERT INTO pages_search SELECT * FROM pages;
  check: {query: "SELECT count(*) FROM pages_search WHERE pages_search MATCH 'welcome'", compare: {op: gt, value: 0}}
  break: UPDATE pages SET body = 'rare questions' WHERE slug = 'faq';
  harmless: |
    UPDATE pages SET body = 'rare questions' WHERE slug = 'faq'; DELETE FROM pages_search WHERE slug = 'faq';
    INSERT INTO pages_search VALUES ('faq','rare questions');
- id: orphaned-vector
  schema: &vectors |
    CREATE TABLE passages(id TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE VIRTUAL TABLE passage_vectors USING vec0(passage_id TEXT PRIMARY KEY, embedding float[3]);
    INSERT INTO passages VALUES ('p1','tide'),('p2','dune'),('p3','reef');
    INSERT INTO passage_vectors VALUES ('p1','[1,0,0]'),('p2','[0,1,0]'),('p3','[0,0,1]');
  check: &has-vectors {query: "SELECT count(*) FROM passage_vectors", compare: {op: gt, value: 0}}
  break: DELETE FROM passages WHERE id = 'p2';
  harmless: &vectors-live |
    INSERT INTO passages VALUES ('p4','tide'); INSERT INTO passage_vectors VALUES ('p4','[30,-2,0.001]');
    DELETE FROM passages WHERE id = 'p1'; DELETE FROM passage_vectors WHERE passage_id = 'p1';
- id: nan-vector
  schema: *vectors
  check: *has-vectors
  break: UPDATE passage_vectors SET embedding = x'0000803f0000c07f00000000' WHERE passage_id = 'p2';
  harmless: *vectors-live
- id: blob-vector-of-another-width
  schema: |
    CREATE TABLE photos(id INTEGER PRIMARY KEY, embedding BLOB);
    INSERT INTO photos VALUES (1,vec_f32('[1,0,0]')),(2,vec_f32('[0,1,0]')),(3,vec_f32('[0,0,1]'));
  check: {query: "SELECT count(embedding) FROM photos", compare: {op: gt, value: 0}}
  break: INSERT INTO photos VALUES (4,vec_f32('[1,0,0,0]'));
  harmless: INSERT INTO photos VALUES (4,vec_f32('[-0.6,0.8,0]')),(5,NULL);
- id: mojibake
  schema: |
    CREATE TABLE towns(id INTEGER PRIMARY KEY, name TEXT NOT NULL);
    INSERT INTO towns VALUES (1,'Zürich'),(2,'Málaga'),(3,'Leeds');
  check: {query: "SELECT count(*) FROM towns WHERE name = ''", compare: {op: eq, value: 0}}
  break: INSERT INTO towns VALUES (4,'OrlÃ©ans');
  harmless: INSERT INTO towns VALUES (4,'SÃO PAULO'),(5,'« Besançon café »'),(6,'東京'),(7,'Å'),(8,'Leeds');
- id: one-stale-source
  schema: |
    CREATE TABLE readings(id INTEGER PRIMARY KEY, source TEXT NOT NULL, taken_at TEXT NOT NULL, value REAL);
    INSERT INTO readings VALUES (1,'north',datetime('now','-2 hours'),1.5),(2,'south',datetime('now','-1 hour'),2.5),
      (3,'north',datetime('now','-5 minutes'),1.25);
  check: {query: "SELECT max(taken_at) > datetime('now','-6 hours') FROM readings", compare: {op: eq, value: 1}}
  break: UPDATE readings SET taken_at = datetime(taken_at,'-3 days') WHERE source = 'south';
  harmless: INSERT INTO readings VALUES (4,'east',datetime('now'),-40),(5,'south',datetime('now','-40 days'),NULL);
- id: counter-drift
  schema: |
    CREATE TABLE topics(id INTEGER PRIMARY KEY, reply_count INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE replies(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, body TEXT);
    CREATE TRIGGER up AFTER INSERT ON replies BEGIN UPDATE topics SET reply_count = reply_count + 1 WHERE id = new.topic_id; END;
    CREATE TRIGGER down AFTER DELETE ON replies BEGIN UPDATE topics SET reply_count = reply_count - 1 WHERE id = old.topic_id; END;
    INSERT INTO topics(id) VALUES (1),(2); INSERT INTO replies VALUES (1,1,'a'),(2,1,'b'),(3,2,'c');
  check: &no-negative {query: "SELECT count(*) FROM topics WHERE reply_count < 0", compare: {op: eq, value: 0}}
  break: UPDATE replies SET topic_id = 2 WHERE id = 1;
  harmless: INSERT INTO topics(id) VALUES (3); INSERT INTO replies VALUES (4,2,'d'); DELETE FROM replies WHERE id = 1;
- id: counter-kept-by-the-application
  schema: |
    CREATE TABLE topics(id INTEGER PRIMARY KEY, reply_count INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE replies(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL REFERENCES topics(id));
    INSERT INTO topics VALUES (1,2),(2,1); INSERT INTO replies VALUES (1,1),(2,1),(3,2);
  check: *no-negative
  break: INSERT INTO replies VALUES (4,2);
  harmless: INSERT INTO replies VALUES (4,2); UPDATE topics SET reply_count = 2 WHERE id = 2; INSERT INTO topics VALUES (3,0);
- id: mixed-time-formats
  schema: |
    CREATE TABLE visits(id INTEGER PRIMARY KEY, at TEXT NOT NULL, path TEXT NOT NULL);
    INSERT INTO visits VALUES (1,datetime('now','-2 hours'),'/a'),(2,datetime('now','-1 hour'),'/b');
  check: {query: "SELECT count(*) FROM visits WHERE at > datetime('now','-1 day')", compare: {op: gt, value: 0}}
  break: INSERT INTO visits VALUES (3,strftime('%Y-%m-%dT%H:%M:%SZ','now'),'/a');
  harmless: INSERT INTO visits VALUES (3,strftime('%Y-%m-%d %H:%M:%f','now'),'/a'),(4,datetime('now'),'/a');
- id: loaded-twice
  schema: |
    CREATE TABLE lines(id INTEGER PRIMARY KEY, memo TEXT NOT NULL, cents INTEGER NOT NULL);
    INSERT INTO lines VALUES (1,'rent',90000),(2,'coffee',350),(3,'books',2400);
  check: {query: "SELECT count(*) FROM lines", compare: {op: gte, value: 3}}
  break: INSERT INTO lines(memo,cents) SELECT memo,cents FROM lines;
  harmless: INSERT INTO lines(memo,cents) VALUES ('coffee',350),('',-350);
- id: cents-for-dollars
  schema: |
    CREATE TABLE products(id INTEGER PRIMARY KEY, title TEXT NOT NULL, price REAL NOT NULL, colour TEXT);
    WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 150)
    INSERT INTO products SELECT n, 'Product number ' || n, 20.5 + n % 60, 'shade ' || (n % 4) FROM s;
  check: {query: "SELECT count(*) FROM products WHERE price <= 0", compare: {op: eq, value: 0}}
  break: UPDATE products SET price = price * 100;
  harmless: |
    INSERT INTO products VALUES (151,'Product number 1',250000,NULL),(152,'X',0.01,'teal'); DELETE FROM products WHERE id < 12;
- id: source-renumbered
  schema: |
    CREATE TABLE memos(id INTEGER PRIMARY KEY, body TEXT); INSERT INTO memos VALUES (1,'a b'),(2,'c d'),(3,'e f');
    CREATE VIRTUAL TABLE memo_vec USING vec0(embedding float[2]);
    INSERT INTO memo_vec(rowid,embedding) VALUES (1,'[1,0]'),(2,'[0,1]'),(3,'[0.6,0.8]');
  check: {query: "SELECT (SELECT count(*) FROM memos) = (SELECT count(*) FROM memo_vec)", compare: {op: eq, value: 1}}
  break: DELETE FROM memos WHERE id = 1; INSERT INTO memos VALUES (9,'new');
  harmless: INSERT INTO memos VALUES (4,'g'); INSERT INTO memo_vec(rowid,embedding) VALUES (4,'[0.8,0.6]');
- id: distance-metric-lost
  schema: |
    CREATE VIRTUAL TABLE points USING vec0(v float[2] distance_metric=cosine); INSERT INTO points(v) VALUES ('[1,0]');
  check: {query: "SELECT count(*) FROM points", compare: {op: gt, value: 0}}
  break: |
    DROP TABLE points; CREATE VIRTUAL TABLE points USING vec0(v float[2]); INSERT INTO points(v) VALUES ('[1,0]');
  harmless: |
    DROP TABLE points; CREATE VIRTUAL TABLE points USING vec0(v FLOAT[2] distance_metric = cosine, +note TEXT);
    INSERT INTO points(v) VALUES ('[0,1]');
- id: links-all-set-to-null
  schema: |
    CREATE TABLE teams(id INTEGER PRIMARY KEY); INSERT INTO teams VALUES (1),(2);
    CREATE TABLE players(id INTEGER PRIMARY KEY, team_id INTEGER REFERENCES teams(id) ON DELETE SET NULL);
    INSERT INTO players VALUES (1,1),(2,2),(3,2);
  check: {query: "SELECT count(*) FROM pragma_foreign_key_check", compare: {op: eq, value: 0}}
  break: UPDATE players SET team_id = NULL;
  harmless: INSERT INTO players VALUES (4,NULL),(5,NULL); UPDATE players SET team_id = NULL WHERE team_id = 2;
- id: orphans-behind-an-integrity-check
  schema: |
    CREATE TABLE teams(id INTEGER PRIMARY KEY); INSERT INTO teams VALUES (1),(2);
    CREATE TABLE players(id INTEGER PRIMARY KEY, team_id INTEGER REFERENCES teams(id)); INSERT INTO players VALUES (1,1),(2,2);
  check: {query: "SELECT * FROM pragma_integrity_check", compare: {op: eq, value: ok}}
  break: DELETE FROM teams WHERE id = 2;
  harmless: INSERT INTO teams VALUES (3); INSERT INTO players VALUES (3,1);
- id: stamped-and-never-migrated
  schema: |
    CREATE TABLE alembic_version(version_num TEXT PRIMARY KEY); INSERT INTO alembic_version VALUES ('b7');
    CREATE TABLE users(id INTEGER PRIMARY KEY, zone TEXT); INSERT INTO users VALUES (1,'UTC');
  check: {query: "SELECT count(*) FROM alembic_version WHERE version_num = 'b7'", compare: {op: eq, value: 1}}
  break: ALTER TABLE users DROP COLUMN zone;
  harmless: INSERT INTO users VALUES (2,NULL);
