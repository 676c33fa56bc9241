"""The manual says what the product does."""

import re
import tomllib

import pytest

from tests.docs.generate import DOCS, PAGES
from tests.support.postgres import server
from tests.support.projects import CHECKOUT, Project

README = CHECKOUT / "README.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|--) ([\w/.-]+\.\w+)\n")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_generated_page_is_current(path):
    assert path.read_text("utf-8") == PAGES[path](), "Run `poe docs`."


def test_every_link_leads_to_a_file_and_the_readme_links_every_page():
    links = {
        page: {
            (page.parent / target).resolve()
            for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
        }
        for page in (README, *DOCS.glob("*.md"))
    }
    assert [target for targets in links.values() for target in targets if not target.exists()] == []
    assert set(DOCS.glob("*.md")) <= links[README]


def test_the_architecture_page_draws_the_layers_that_are_enforced():
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    rows = re.findall(r"^\| (`.*?`) \|", (DOCS / "architecture.md").read_text("utf-8").split("\n## ")[1], re.MULTILINE)
    assert [" | ".join(re.findall(r"`(\w+)`", row)) for row in rows] == contracts[0]["layers"]


@pytest.mark.parametrize(
    "page",
    [README, *(DOCS / f"{name}.md" for name in ("tutorial", "python", "hypothesis-ddl", "postgresql", "rehearsal"))],
    ids=lambda page: page.name,
)
def test_a_transcript_is_true(page, tmp_path):
    """A block that starts with a file's name is written to it. In a transcript `...` stands for anything."""
    if page.stem == "postgresql":
        server()  # It puts the server's programs on PATH, or skips.
    project = Project(tmp_path, None)
    (tmp_path / "gameable.toml").unlink()
    commands = 0
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if name := FILE_NAME.match(text):
            project.write(name[1], text)
        for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, shown = entry.replace("\\\n", "").partition("\n")
            run = project.spawn("bash", "-c", f"{command} 2>&1")
            pattern = ".*".join(re.escape(" ".join(piece.split())) for piece in shown.split("..."))
            assert re.fullmatch(pattern, " ".join(run.out.split())), f"{command}\n{run.out}"
            commands += 1
    assert commands
