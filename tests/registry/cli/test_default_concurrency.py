"""How many calls a suite makes at a time when it does not say."""

import sys

import pytest

from evaluation.suites.suite import load_suite
from tests.evaluation.test_auto_concurrency import Busy
from tests.model_server import Status
from tests.registry.cli.project import CASES

MANY = [CASES[0] | {"name": f"c{n}"} for n in range(40)]
ALONE = """
import os, time

def check(answer, case):
    os.mkdir("in-use")
    time.sleep(0.01)
    os.rmdir("in-use")
    return True
"""


@pytest.mark.files_only
@pytest.mark.parametrize(
    ("keys", "of_model", "of_judge"),
    [
        ({"provider": "OPENAI"}, "auto", "auto"),
        ({"provider": "ANTHROPIC", "judge": {"modelName": "j"}}, "auto", 1),
        ({"provider": "OPENAI_COMPATIBLE", "endpoint": "gateway"}, "auto", "auto"),
        ({"provider": "OPENAI", "concurrency": 1}, 1, 1),
        ({"provider": "OLLAMA"}, 1, 1),
        ({"provider": "OLLAMA", "concurrency": "auto"}, "auto", "auto"),
        ({"provider": "HTTP", "endpoint": "app", "promptText": None}, 1, 1),
        ({"judge": {"provider": "OPENAI", "modelName": "j"}}, 1, "auto"),
        ({"judge": {"provider": "OPENAI", "modelName": "j"}, "concurrency": 3}, 3, 3),
    ],
)
def test_the_model_and_the_judge_each_go_by_their_provider(project, keys, of_model, of_judge):
    project.edit(**keys)
    experiment = load_suite(project.folder / "suite.yaml").experiment

    assert experiment.model_concurrency == of_model
    assert (experiment.judge_concurrency or experiment.concurrency) == of_judge


def test_a_run_at_its_defaults_loses_nothing_to_a_small_server(project, model):
    model.answer = busy = Busy(3, Status(503))
    project.edit(provider="OPENAI", cases=MANY)
    project.run()

    assert {case["status"] for case in project.read()["cases"]} == {"PASSED"}
    assert busy.most > 1


@pytest.mark.files_only
def test_python_checks_still_run_one_at_a_time(project):
    (project.folder / "checks.py").write_text(ALONE)
    checks = [{"type": "python", "function": "checks.py:check"}]
    project.edit(provider="OPENAI", cases=MANY, checks=checks, python=sys.executable)
    project.run()

    assert {case["status"] for case in project.read()["cases"]} == {"PASSED"}


@pytest.mark.files_only
def test_set_gives_auto_to_any_provider(project, model):
    model.answer = busy = Busy()
    project.edit(cases=MANY)
    project.run("--set", "concurrency=auto")

    assert busy.most > 1
