import pytest

from gameable._files.text import read_text
from gameable._model.errors import InputError

TEXT = "-- Café\nSELECT 1;\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(write, encoding, newline):
    assert read_text(write("a.sql", TEXT.replace("\n", newline).encode(encoding))) == TEXT


def test_a_carriage_return_inside_a_line_is_data(write):
    assert read_text(write("a.sql", "SELECT 'a\rb';\n")) == "SELECT 'a\rb';\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n-- Caf\xe9\n", "a.sql:2: The byte 0xE9 .* Save the file as UTF-8"),
        (b"SQLite format 3\0", "a.sql:1: .* NUL"),
    ],
)
def test_what_is_not_text_is_refused_at_its_line(write, content, message):
    with pytest.raises(InputError, match=message):
        read_text(write("a.sql", content))


@pytest.mark.parametrize("name", ["missing.sql", "."])
def test_what_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read_text(tmp_path / name)


def test_a_file_past_the_limit_is_refused(write):
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_text(write("a.sql", b" " * (2**20 + 1)), max_bytes=2**20)
