import errno
import os
from pathlib import Path

import pytest

from gameable.determinism import DeterminismError, scan_paths

DIRTY = {"py": "x = 1\ny = 0.5\n", "ts": "x = 1\ny = 0.5\n", "sql": "SELECT 1;\nSELECT random();\n"}


@pytest.fixture(autouse=True)
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content="x = 0.5"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def scan(*paths):
    return [str(violation) for violation in scan_paths(paths or ["."])]


def test_tests_and_installed_packages_are_left_out_but_no_lookalike_is():
    kept = [".hidden/a.py", "contest.py", "latest/a.mjs", "spec/a.cts", "testament.py"]
    tests = ["tests/a.py", "a/Test/a.py", "__tests__/a.js", "test_a.py", "a_test.py", "conftest.py", "a.spec.ts"]
    for name in [*kept, *tests, "a.test.tsx", "node_modules/a.js", "env/a.py", "env/pyvenv.cfg", "notes.txt"]:
        write(name)
    assert scan() == [f"{name}:1:0.5" for name in kept]


def test_a_path_that_is_named_is_scanned_even_below_a_test_folder():
    write("tests/app/a.py")
    write("test_a.py")
    assert scan("tests/app", "test_a.py") == ["tests/app/a.py:1:0.5", "test_a.py:1:0.5"]


def test_links_are_followed_and_each_file_is_reported_once():
    write("shared/a.py")
    write("src/b.py")
    Path("src/link").symlink_to("../shared")
    Path("src/loop").symlink_to(".")
    assert scan("src", "src/b.py") == ["src/b.py:1:0.5", "src/link/a.py:1:0.5"]


@pytest.mark.parametrize("suffix", DIRTY)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_file_as_people_save_it_reads_like_a_clean_one(suffix, encoding, newline):
    write(f"plain.{suffix}", DIRTY[suffix])
    write(f"SAVED.{suffix.upper()}", DIRTY[suffix].replace("\n", newline).encode(encoding))
    saved, plain = scan_paths(".")
    assert (saved.line, saved.token) == (2, plain.token)


def test_latin_1_is_read():
    write("a.py", b"# coding: latin-1\nx = '\xe9', 0.5")
    write("b.js", b"x = ['\xe9', 0.5]")
    assert scan() == ["a.py:2:0.5", "b.js:1:0.5"]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.py", "x = 1\ndef f(:", 2),
        ("a.py", b"x = 1\n\nx = '\xe9'", 1),
        ("a.py", "# coding: rot13", 1),
        ("a.js", "fetch()".encode("utf-16-le"), 1),
        ("a.js", "`${" * 2_000, 1),
        ("a.sql", "\nSELECT /* -- determinism: ignore -- it is fine", 2),
    ],
    ids=["syntax", "encoding", "codec", "NUL", "depth", "ignored"],
)
def test_a_file_that_cannot_be_parsed_is_a_violation(name, content, line):
    write(name, content)
    assert [(found.line, found.kind) for found in scan_paths(name)] == [(line, "unreadable")]


def test_a_broken_link_and_a_pipe_are_violations():
    Path("a.py").symlink_to("gone.py")
    os.mkfifo("b.py")
    assert scan() == [f"{name}:1:unreadable (not a regular file)" for name in ("a.py", "b.py")]


@pytest.mark.parametrize(("method", "name"), [("read_bytes", "src/a.py"), ("iterdir", "src")])
def test_what_the_system_refuses_to_read_is_a_violation(monkeypatch, method, name):
    def refuse(path):  # File modes do not stop root, as whom containers often run the tests.
        raise PermissionError(errno.EACCES, "Permission denied")

    write("src/a.py", "")
    with monkeypatch.context() as patch:
        patch.setattr(Path, method, refuse)
        assert scan("src") == [f"{name}:1:unreadable (Permission denied)"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.py", "x = 0.5  # determinism: ignore{}"),
        ("a.py", "x = 0.5  # determinism: ignore{}  # noqa: E501"),
        ("a.ts", "x = 0.5 // determinism: ignore{}"),
        ("a.ts", "x = 0.5 /* determinism: ignore{} */"),
        ("a.sql", "SELECT random(); -- determinism: ignore{}"),
    ],
)
def test_an_ignore_comment_excuses_its_own_line_and_only_with_a_reason(name, line):
    write(name, "\n".join([line.format(" -- only shown"), line.format(" -- "), line.replace("determinism", "other")]))
    token = "random()" if name == "a.sql" else "0.5"
    assert scan() == [f"{name}:2:{token}", f"{name}:2:ignore without a reason", f"{name}:3:{token}"]


def test_an_ignore_in_a_string_excuses_nothing():
    write("a.py", "x = 0.5, '# determinism: ignore -- no'")
    write("b.js", "x = [0.5, '// determinism: ignore -- no']")
    assert scan() == ["a.py:1:0.5", "b.js:1:0.5"]


def test_scanning_nothing_is_never_clean():
    write("test_a.py")
    with pytest.raises(DeterminismError, match="nothing was scanned"):
        scan()
    for missing in ("gone", ""):
        with pytest.raises(FileNotFoundError):
            scan(missing)
