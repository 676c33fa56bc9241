import pytest

DOCS = "CREATE TABLE docs (id INTEGER PRIMARY KEY, title TEXT, body TEXT);"
EXTERNAL = "CREATE VIRTUAL TABLE docs_fts USING fts5(body, content='docs', content_rowid='id');"
FEED = (
    "CREATE TRIGGER feed AFTER INSERT ON docs BEGIN INSERT INTO docs_fts (rowid, body) VALUES (NEW.id, NEW.body); END;"
)


@pytest.mark.parametrize(
    "search",
    [
        EXTERNAL,
        EXTERNAL + FEED,
        "CREATE VIRTUAL TABLE docs_fts USING fts5(body);",
        "CREATE VIRTUAL TABLE docs_fts USING fts5(body, content='');",
        EXTERNAL.replace("'docs'", "'shown', columnsize=0") + "CREATE VIEW shown AS SELECT * FROM docs;",
    ],
)
def test_a_search_table_finds_each_row_of_its_source_once(seed, search):
    _, db = seed(DOCS + search, "docs_fts", "docs")
    found = db.execute(
        "SELECT docs.id FROM docs_fts JOIN docs ON docs.id = docs_fts.rowid WHERE docs_fts MATCH 'sample'"
    )
    assert [id for (id,) in found] == list(range(1, 31))
    db.execute("INSERT INTO docs_fts (docs_fts, rank) VALUES ('integrity-check', 1)" if "=''" not in search else "")


@pytest.mark.parametrize(
    ("key", "own"), [("id INTEGER PRIMARY KEY", ""), ("id TEXT PRIMARY KEY", "chunk_id TEXT PRIMARY KEY,")]
)
def test_each_row_has_its_own_unit_vector_and_a_companion_that_agrees(seed, key, own):
    done, db = seed(f"""CREATE TABLE chunks ({key}, lang TEXT);
        CREATE VIRTUAL TABLE chunks_vec USING vec0({own} e float[1024], bits bit[1024], lang text)""")
    join = f"chunks c JOIN chunks_vec v ON c.id = v.{'chunk_id' if own else 'rowid'} AND c.lang = v.lang"
    rows = db.execute(
        f"SELECT e, vec_distance_l2(e, zeroblob(4096)), bits = vec_quantize_binary(e) FROM {join}"
    ).fetchall()
    assert len({vector for vector, _, _ in rows}) == 30
    assert all(length == pytest.approx(1, abs=1e-4) and agrees for _, length, agrees in rows)
    assert len(done.out) < 15_000


def test_vectors_cover_a_source_that_has_rows_already(seed):
    _, db = seed(
        f"""{DOCS} INSERT INTO docs (id) VALUES (5), (8), (13);
        CREATE VIRTUAL TABLE vec_docs USING vec0(e float[3])""",
        "--rows",
        2,
    )
    assert db.execute("SELECT rowid FROM vec_docs").get == [5, 8, 13]


def test_a_blob_that_a_trigger_copies_has_the_width_of_its_vector_table(seed):
    _, db = seed("""CREATE TABLE notes (id INTEGER PRIMARY KEY, embedding BLOB NOT NULL);
        CREATE VIRTUAL TABLE nearest USING vec0(e float[24]);
        CREATE TRIGGER feed AFTER INSERT ON notes
        BEGIN INSERT INTO nearest (rowid, e) VALUES (NEW.id, NEW.embedding); END""")
    assert db.execute("SELECT count(*) FROM nearest").get == 30
