"""A run that reuses answers names the run that gave them, which a trend joins it to."""

import pytest

pytestmark = pytest.mark.files_only


def test_a_resume_and_its_rescore_both_continue_the_first_run(project):
    project.run()
    first = project.read()["origin"]
    assert "continues" not in first
    project.run("--resume", project.report)
    assert project.read()["origin"]["continues"] == first["run"]
    project.evalreg("rescore", project.report, "--suite", "suite.yaml")
    assert project.read()["origin"]["continues"] == first["run"]
