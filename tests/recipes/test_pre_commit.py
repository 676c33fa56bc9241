"""The documented hooks, under the real pre-commit."""

import re

from tests.support.projects import BLANKED


def test_the_hooks_pass_a_sound_project_and_each_stops_its_own_fault(project, clone, recipes, git, commit, tmp_path):
    settings = re.search(r"```yaml\n(repos:.*?)```", recipes, re.DOTALL)[1]
    revision = git(clone, "rev-parse", "HEAD").strip()
    project.write(".pre-commit-config.yaml", settings.replace("URL", clone.as_uri()).replace("COMMIT", f"'{revision}'"))
    commit(project.root)

    def hooks():
        git(project.root, "add", "--all")
        done = project.spawn("pre-commit", "run", env={"PRE_COMMIT_HOME": tmp_path / "hooks"})
        outcomes = dict(re.findall(r"^gameable (\w+)\.+(\w+)$", done.out, re.MULTILINE))
        assert outcomes, done.out + done.err
        return outcomes

    assert hooks() == {"lint": "Passed", "verify": "Passed"}
    spec = project.root / "suites/specs/orders.yaml"
    sound = spec.read_text()
    spec.write_text(sound + "titel: Orders\n")
    assert hooks() == {"lint": "Failed", "verify": "Passed"}
    spec.write_text(sound)
    project.suite("orders", BLANKED)
    assert hooks() == {"lint": "Passed", "verify": "Failed"}
