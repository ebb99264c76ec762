"""`evaluation.run`, as a project's own tests use it."""

import os
import subprocess
import sys
import threading

import pytest

import evaluation
from evaluation.suites.sources import Sources
from tests.registry.cli.project import CASES

PROJECT_TEST = """
import django, evaluation
from django.db import connection

django.setup()

def test_orders():
    cursor = connection.cursor()
    cursor.execute("create temporary table answers as select 'NO' as status")

    def ask(case):
        cursor.execute("select status from answers")
        return {"status": cursor.fetchone()[0] if case["order"] == "late" else "OK"}

    evaluation.run("suite.yaml", target=ask).assert_holds()
"""


def good(case):
    return {"status": "OK"}


@pytest.fixture
def suite(project):
    project.edit(modelName=None, promptText=None)
    first = evaluation.run(project.folder / "suite.yaml", target=good)
    assert not first
    assert f"evalreg approve {first.report_path}" in str(first)
    project.evalreg("approve", first.report_path)
    return project.folder / "suite.yaml"


def test_it_fails_readably_in_a_project_with_its_own_django_settings(suite):
    database = "{'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}"
    (suite.parent / "config.py").write_text(f"DATABASES = {database}")
    (suite.parent / "test_orders.py").write_text(PROJECT_TEST)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "test_orders.py"],
        cwd=suite.parent,
        env=os.environ
        | {"DJANGO_SETTINGS_MODULE": "config", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout
    assert "AssertionError: REGRESSED: 1 of 3 cases got worse." in done.stdout
    assert "* late: PASSED" in done.stdout


def test_the_comparison_is_true_only_when_it_holds(suite):
    async def ask(case):
        return good(case)

    held = evaluation.run(suite, target=ask)
    assert held
    assert isinstance(held, evaluation.Comparison)

    broken = evaluation.run(suite, target=lambda case: case["missing"])
    assert (bool(broken), broken.verdict) == (False, "NO_VERDICT")
    assert "KeyError('missing')" in str(broken)


def test_concurrency_calls_the_target_on_several_threads(suite):
    together = threading.Barrier(3, timeout=30)

    def ask(case):
        together.wait()
        return good(case)

    assert evaluation.run(suite, target=ask, overrides={"concurrency": 3})


def test_an_interrupt_in_the_target_ends_the_run(suite):
    def ask(case):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluation.run(suite, target=ask)


def test_without_a_target_it_calls_the_suites_model(project, monkeypatch):
    project.approved().edit(promptText="Be careless.")
    monkeypatch.setenv("OLLAMA_BASE_URL", project.model.url)
    found = evaluation.run(project.folder / "suite.yaml")
    assert [case.name for case in found.failing] == ["late"]


def test_a_bare_assert_names_the_cases_on_one_line(suite):
    found = evaluation.run(
        suite, target=lambda case: {"status": "NO"} if "late" in case.values() else good(case)
    )
    assert repr(found).startswith("REGRESSED: 1 of 3 cases got worse. 1 case worse: 'late'.")
    assert "\n" not in repr(found)
    assert str(found).index("Fix the cause") < str(found).index("evalreg approve")
    assert "evalreg run" not in str(found), "a command cannot call the target"


def test_a_targets_baseline_is_refreshed_without_swallowing_a_regression(project, suite):
    asked = []

    def broken(case):
        asked.append(case["order"])
        return {"status": "NO"}

    cases = [CASES[0] | {"name": "soon"}, *CASES[1:]]
    project.edit(cases=cases)
    assert "1 case renamed" in project.evalreg("refresh", "suite.yaml").stdout

    project.edit(cases=[*cases, CASES[0] | {"name": "new", "inputPayload": {"order": "new"}}])
    assert "refresh=True" in project.evalreg("refresh", "suite.yaml", exits=2).stderr
    assert "refresh=True" in str(evaluation.run(suite, target=broken))
    refreshed = evaluation.run(suite, target=broken, refresh=True)
    assert (bool(refreshed), asked) == (False, ["new"])
    project.evalreg("approve", refreshed.report_path)
    failing = evaluation.run(suite, target=broken).failing
    assert [case.name for case in failing] == ["late", "lost", "soon"]


def test_the_cases_of_a_tests_report_are_found_for_view_and_push(suite):
    report = evaluation.load_report(evaluation.run(suite, target=good).report_path)
    assert [case.name for case in Sources(report).plan().suite.cases()] == ["early", "late", "lost"]
