"""A command starts quickly because it imports only what it uses."""

import re
from pathlib import Path

import pytest

import evaluation
from registry import cli

pytestmark = pytest.mark.files_only

UNUSED_BY_A_PLAIN_RUN = """
    celery chardet django dotenv jsonschema markdown_it mpmath openpyxl platformdirs requests xml
    evaluation.blame evaluation.checks.answers evaluation.gating.testing
    evaluation.rendering.junit evaluation.rendering.markdown
    evaluation.suites.promptfoo registry.cli.approve registry.cli.blame registry.cli.push
"""


def test_a_plain_run_imports_nothing_heavy_with_or_without_a_database(project, deployment):
    deployment.start_afresh(sqlite=True)
    deployment.forks = False
    project.edit(version="v1")
    for _ in range(2):
        log = project.run(PYTHONPROFILEIMPORTTIME="1").stderr
        imported = set(re.findall(r"^import time:.* (\S+)$", log, re.MULTILINE))

        assert "evaluation.engine.engine" in imported
        assert imported & set(UNUSED_BY_A_PLAIN_RUN.split()) == set()
        project.evalreg("ingest")


def test_every_subcommand_is_listed_under_its_own_name():
    sources = [path.read_text() for path in Path(cli.__file__).parent.glob("[!_]*.py")]
    defined = sum(len(re.findall(r"^@click\.(command|group)", s, re.MULTILINE)) for s in sources)

    assert [command.name for command in cli.evalreg.commands.values()] == list(cli.NAMES)
    assert len(cli.NAMES) == defined


def test_a_mistyped_subcommand_gets_its_near_miss(project):
    assert "Did you mean 'approve'?" in project.evalreg("aprove", exits=2).stderr


def test_every_public_name_loads_and_no_other():
    assert [getattr(evaluation, name).__name__ for name in evaluation.__all__] == evaluation.__all__
    assert not hasattr(evaluation, "runs")
