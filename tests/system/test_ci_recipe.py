"""The workflow in docs/guides/ci.md, run step by step in a scratch repository."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.processes import EVALREG

PAGE = Path(__file__).parents[2] / "docs" / "guides" / "ci.md"


@pytest.mark.parametrize("folder", ["evals", "evals/team"])
def test_a_pull_request_cannot_approve_itself_or_undo_a_later_fix(project, deployment, folder):
    workflow = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", PAGE.read_text())[1])
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["gate"]["steps"]}
    root, summary = project.folder, deployment.root / "summary.md"
    project.git("init")
    (root / "suite.yaml").unlink()
    project.folder = deployment.folder = root / folder
    project.folder.mkdir(parents=True)

    def commit_approved(prompt):
        project.edit(promptText=prompt)
        project.approved().git("add", "-A")
        project.git("commit", "-m", prompt)
        return project.git("rev-parse", "HEAD").strip()

    # The pull request began before the fix, and its merge takes the fix back.
    stale = commit_approved("Be careless.")
    fixed = commit_approved("Be careful.")
    undone = commit_approved("Be careless.")
    merge = project.git(
        "commit-tree", f"{undone}^{{tree}}", "-p", fixed, "-p", undone, "-m", "Merge"
    )
    env = deployment.env | {
        "CI": "true",
        "TARGET": stale,
        "GITHUB_STEP_SUMMARY": str(summary),
        "PATH": f"{Path(EVALREG).parent}{os.pathsep}{deployment.env['PATH']}",
    }

    def step(name):
        return subprocess.run(["bash", "-ec", steps[name]], cwd=root, env=env).returncode

    assert step("Take the target branch's baselines") != 0, "only a merge has a target"
    project.git("checkout", merge.strip())
    assert step("Run the gate") == 0
    assert step("Take the target branch's baselines") == 0
    assert step("Run the gate") == 1
    assert summary.read_text().startswith("## REGRESSED")
