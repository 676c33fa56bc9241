"""The manual says what the product does."""

import re
import shutil

import pytest

from tests.docs.generate import DOCS, PAGES
from tests.support.needs import need, need_confinement
from tests.support.postgres import server
from tests.support.projects import CHECKOUT, Project

README = CHECKOUT / "README.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|--) ([\w/.-]+\.\w+)\n")
TRANSCRIPTS = (
    *("README", "tutorial reports", "init", "rehearsal", "specs suites", "rules", "fuzzing", "verdicts"),
    *("run", "postgresql", "safety", "python", "hypothesis-ddl"),
)
"""Pages that share an entry share a project, and run in that order."""


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_generated_page_is_current(path):
    assert path.read_text("utf-8") == PAGES[path](), "Run `poe docs`."


def links(page):
    """The file and the section of each link within the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / (file or page.name)).resolve(), section) for file, section in found]


def sections(page):
    """Its headings, as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_to_a_section_of_it():
    broken = [
        f"{page.name}: {file.name}#{section}"
        for page in (README, *DOCS.glob("*.md"))
        for file, section in links(page)
        if not file.exists() or (section and section not in sections(file))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    assert set(DOCS.glob("*.md")) <= {file for file, _ in links(README)}


def test_every_page_with_a_transcript_is_run():
    with_transcript = {page.stem for page in DOCS.glob("*.md") if "```console" in page.read_text("utf-8")}
    assert with_transcript == {name for names in TRANSCRIPTS for name in names.split()} - {"README"}


@pytest.mark.parametrize("names", TRANSCRIPTS)
def test_a_transcript_is_true(names, tmp_path):
    """A block that starts with a file's name is written to it. In a transcript `...` stands for anything."""
    pages = [README if name == "README" else DOCS / f"{name}.md" for name in names.split()]
    if names == "postgresql":
        server()  # It puts the server's programs on PATH, or skips.
    manual = "".join(page.read_text("utf-8") for page in pages)
    if "$ sqlite3 " in manual:
        need(shutil.which("sqlite3"), "the sqlite3 program is missing")
    if names == "safety":
        need_confinement()
    project = Project(tmp_path, None)
    (tmp_path / "gameable.toml").unlink()
    commands = 0
    for language, text in BLOCK.findall(manual):
        if name := FILE_NAME.match(text):
            project.write(name[1], text)
        for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, shown = entry.replace("\\\n", "").partition("\n")
            run = project.spawn("bash", "-c", f"{command} 2>&1")
            pattern = ".*".join(re.escape(" ".join(piece.split())) for piece in shown.split("..."))
            assert re.fullmatch(pattern, " ".join(run.out.split())), f"{command}\n{run.out}"
            commands += 1
    assert commands
